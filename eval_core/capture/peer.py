"""One end of an HTTP/1.1 connection."""

from collections.abc import Sequence

import h11

from eval_core.capture.pipe import READ_BYTES, Pipe

_LONGEST_HEAD = 1 << 20
# What the other end did, or failed to do.
BROKEN = (OSError, h11.ProtocolError)


class Peer:
    def __init__(self, pipe: Pipe, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        """`role` is ours."""
        self.pipe = pipe
        self.http = h11.Connection(role, _LONGEST_HEAD)

    async def next(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.pipe.read(READ_BYTES))
        return event

    async def pieces(self) -> tuple[list[bytes], bool]:
        """All of a body that has come so far, and whether that is the end of it. Some agents count on its chunks."""
        pieces, event = [], await self.next()
        while isinstance(event, h11.Data):
            pieces.append(bytes(event.data))
            event = self.http.next_event()
        return pieces, isinstance(event, h11.EndOfMessage)

    async def send(self, head: h11.Event | None, pieces: Sequence[bytes] = (), is_last: bool = False) -> None:
        """In one write."""
        events: list[h11.Event] = [head] if head else []
        events += [h11.Data(piece) for piece in pieces if piece]
        if is_last:
            events.append(h11.EndOfMessage())
        await self.pipe.write(b"".join([self.http.send(event) or b"" for event in events]))

    def goes_on(self) -> bool:
        """To another request, if both ends have finished and neither is closing."""
        if self.http.our_state is h11.DONE and self.http.their_state is h11.DONE:
            self.http.start_next_cycle()
        return self.http.our_state is h11.IDLE and self.http.their_state is h11.IDLE and not self.pipe.is_gone

    def can_be_asked(self) -> bool:
        """A server that has said more than its answer would seem to answer the next request with that."""
        return self.goes_on() and self.pipe.is_quiet and not self.http.trailing_data[0]


def headers_of(head: h11.Request | h11.Response) -> dict[str, str]:
    return {name.decode(): value.decode("latin-1") for name, value in head.headers}
