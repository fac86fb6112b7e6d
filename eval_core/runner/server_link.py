"""Our end of the worker's server, which hands out keepers."""

import asyncio
import contextlib
import socket

from eval_core.errors import CannotJudge
from eval_core.portable import wire
from eval_core.runner import protocol
from eval_core.runner.server_process import ServerProcess


class ServerLink:
    def __init__(self, server: ServerProcess, briefing: wire.Briefing, is_borrowed: bool) -> None:
        self._server = server
        self._is_borrowed = is_borrowed
        self.briefing = briefing._replace(scratch=server.scratch)

    @property
    def is_alive(self) -> bool:
        return self._server.process.poll() is None

    async def brief(self) -> None:
        if await self._ask(self._server.control, self.briefing) is None:
            raise CannotJudge(
                "the project's Python could not run a worker, which needs 3.9 or later",
                f"{self._server.python}\n{self._server.said()}",
            )

    async def preload(self, steps: list[wire.Step]) -> wire.Preloaded:
        with self._connect(wire.PRELOAD) as connection:
            connection.setblocking(False)
            try:
                async with asyncio.timeout(self.briefing.startup_sec):
                    reply = await self._ask(connection, wire.Preload(steps))
            except TimeoutError:
                self._server.process.kill()
                reply = None
        return reply if isinstance(reply, wire.Preloaded) else wire.Preloaded(0, "importing killed or hung the worker")

    def keeper(self) -> socket.socket:
        return self._connect(wire.LAUNCH)

    def close(self) -> None:
        """The owner of a borrowed one waits for it to end, after the reports have been written."""
        if self._is_borrowed:
            self._server.stop()
        else:
            self._server.close()

    def _connect(self, command: bytes) -> socket.socket:
        near, far = socket.socketpair()
        with far, contextlib.suppress(ConnectionError):  # then `near` reads as closed, which its user handles
            socket.send_fds(self._server.control, [command], [far.fileno()])
        return near

    async def _ask(self, connection: socket.socket, message: wire.ToWorker) -> wire.FromWorker | None:
        loop = asyncio.get_running_loop()
        try:
            await loop.sock_sendall(connection, protocol.encode(message))
            return protocol.decode(await loop.sock_recv(self._server.control, 4096))
        except (ConnectionError, ValueError):
            return None
