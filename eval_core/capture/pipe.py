"""A TCP connection in asyncio, as one object that knows when its other end has gone."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Callable, Iterable, Iterator
from typing import Self, SupportsIndex, cast

from eval_core.capture.exchange import Address

READ_BYTES = 1 << 16
# As in the clients themselves, so that a dead IPv6 route does not hold up a call.
_HAPPY_EYEBALLS_SECONDS = 0.25


class Pipe(asyncio.StreamReader):
    def __init__(self, carrier: "Pipe | None" = None) -> None:
        super().__init__()
        self._carrier = carrier  # held, since a writer that is collected closes its connection
        self.is_gone = False
        self.heard_at = asyncio.get_running_loop().time()
        self.when_gone: Callable[[], object] | None = None
        self.protocol = asyncio.StreamReaderProtocol(self)

    def attach(self, transport: asyncio.BaseTransport) -> Self:
        self.transport = cast(asyncio.Transport, transport)
        self.writer = asyncio.StreamWriter(self.transport, self.protocol, self, asyncio.get_running_loop())
        return self

    @property
    def is_quiet(self) -> bool:
        """Open, with nothing unread."""
        return not self.is_gone and not self._buffer  # type: ignore[attr-defined]

    def feed_data(self, data: Iterable[SupportsIndex]) -> None:
        super().feed_data(data)
        self.heard_at = asyncio.get_running_loop().time()

    def feed_eof(self) -> None:
        super().feed_eof()
        self._note_gone()

    def set_exception(self, exc: BaseException | type[BaseException]) -> None:
        super().set_exception(exc)  # type: ignore[arg-type]
        self._note_gone()

    def _note_gone(self) -> None:
        self.is_gone = True
        if self.when_gone:
            self.when_gone()

    async def write(self, data: bytes) -> None:
        self.writer.write(data)
        await self.writer.drain()

    async def peek(self) -> bytes:
        """At what comes next, which stays unread. Reading must have been paused before it was sent."""
        loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
        with self.transport.get_extra_info("socket").dup() as twin:
            loop.add_reader(twin, is_readable.set)
            try:
                await is_readable.wait()
            finally:
                loop.remove_reader(twin)
            return bytes(twin.recv(READ_BYTES, socket.MSG_PEEK))

    async def secured(self, context: ssl.SSLContext, host: str | None) -> "Pipe":
        """The same connection under TLS. With no `host`, we are the server."""
        secure, loop = Pipe(carrier=self), asyncio.get_running_loop()
        with self.closed_on_error():
            side = {"server_side": host is None, "server_hostname": host}
            transport = await loop.start_tls(self.transport, secure.protocol, context, **side)  # type: ignore[arg-type]
        assert transport is not None
        secure.protocol.connection_made(transport)
        return secure.attach(transport)

    @contextlib.contextmanager
    def closed_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.abort()
            raise

    def close(self) -> None:
        """Once all that was written has gone out."""
        self.transport.close()

    def abort(self) -> None:
        self.transport.abort()


async def connect(address: Address) -> Pipe:
    pipe, loop = Pipe(), asyncio.get_running_loop()
    transport, _ = await loop.create_connection(
        lambda: pipe.protocol, *address, happy_eyeballs_delay=_HAPPY_EYEBALLS_SECONDS
    )
    return pipe.attach(transport)


async def adopt(connection: socket.socket) -> Pipe:
    pipe, loop = Pipe(), asyncio.get_running_loop()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    transport, _ = await loop.connect_accepted_socket(lambda: pipe.protocol, connection)
    return pipe.attach(transport)


async def splice(near: Pipe, far: Pipe, on_sending: Callable[[], object] = lambda: None) -> None:
    """Both ways, untouched, until both ends are done."""

    async def copy(source: Pipe, sink: Pipe) -> None:
        try:
            while data := await source.read(READ_BYTES):
                if source is near:
                    on_sending()
                await sink.write(data)
            sink.writer.write_eof() if sink.writer.can_write_eof() else sink.close()
        except OSError:
            source.abort()
            sink.close()

    with contextlib.closing(far):
        await asyncio.gather(copy(near, far), copy(far, near))
