"""One trial's model traffic, gathered as it passes."""

import contextlib
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from eval_core.capture.dialogue import mended, sharing
from eval_core.capture.exchange import MAX_BODY_BYTES, Address, Landed, Received, Sent
from eval_core.model.model_call import UNANSWERED, ModelCall
from eval_core.model.suite import Price
from eval_core.model.text import quote
from eval_core.portable.failure import Failure

if TYPE_CHECKING:
    from eval_core.capture.replay.player import Player
    from eval_core.capture.replay.tape import Tape

UNREACHED = Failure("outage", "the provider could not be reached")
_QUEUED = Failure("outage", "the provider is unavailable (HTTP 429)", status=429)
_SHORTEST_TIMEOUT = 0.45
BROKE = Failure("outage", "the connection to the provider broke")


class CallWatcher(Protocol):
    def model_asked(self, call: ModelCall) -> None: ...

    def model_answered(self, call: ModelCall) -> None: ...


class Flight:
    """A request to a model. Until its reply begins, `trouble` is what keeps it from the provider."""

    def __init__(self, tap: "Tap", sent: Sent) -> None:
        self._tap = tap
        self._sent: Sent | None = sent
        self._head: Received | None = None
        self._body = bytearray()
        self._is_split = False
        self._at = time.time()
        self.began = self._heard_at = time.monotonic()
        self.trouble: Failure | None = _QUEUED
        self.call: ModelCall | None = None

    def begin_reply(self, head: Received) -> None:
        self._head, self._body, self.trouble = head, bytearray(head.body), None

    def add(self, pieces: list[bytes]) -> None:
        self._heard_at = time.monotonic()
        if self._sent and len(self._body) <= MAX_BODY_BYTES:
            self._body += b"".join(pieces)
            self._is_split |= not all(piece.endswith(b"\n") for piece in pieces)

    def give_up(self) -> None:
        """The agent hung up. It may have no more use for the reply, as when another has just decided the matter."""
        now = time.monotonic()
        ends = [other.began + other.call.seconds for other in self._tap.flights if other.call and other.call.reply]
        is_waiting = self._head is None or self._head.status < 300
        if is_waiting and self.trouble is None and now - max([self._heard_at, *ends]) >= _SHORTEST_TIMEOUT:
            self.trouble = UNANSWERED
        self.land()

    def land(self, is_whole: bool = False, broke: bool = False) -> None:
        """With what has come. Only the first landing counts."""
        from eval_core.capture.formats import read_call

        if (sent := self._sent) is None:
            return
        if len(self._body) > MAX_BODY_BYTES:
            self._tap.miss(too_large("reply from", sent.address))
            self._head = None
        received = self._head and self._head._replace(
            body=bytes(self._body), is_whole=is_whole, is_split=self._is_split
        )
        if self in self._tap.flights:
            call = read_call(sent, received, self._tap.prices)
            is_answered = call.reply is not None and not call.unread
            failure = call.failure or (None if is_answered else self.trouble or (BROKE if broke else None))
            call = replace(call, failure=failure, seconds=round(time.monotonic() - self.began, 6))
            self.call = sharing(call, [flight.call for flight in self._tap.flights if flight.call])
            if self._tap.watcher:
                self._tap.watcher.model_answered(self.call)
        self._sent, self._body = None, bytearray()
        if listener := self._tap.player or self._tap.tape:
            listener.note(Landed(sent, received, self.call, self._at))


class Tap:
    """`interference` is why the trial did not go as it would have without us.

    `silent` are the addresses at which the agent shook hands with us, and hung up with no request.
    """

    def __init__(
        self, prices: Mapping[str, Price] | None, tape: "Tape | None" = None, player: "Player | None" = None
    ) -> None:
        self.prices = prices
        self.tape = tape
        self.player = player
        self.watcher: CallWatcher | None = None
        self.flights: list[Flight] = []
        self.interference = ""
        self.silent: set[Address] = set()
        self._missed: dict[str, None] = {}
        self._held = 0
        self._held_since = self._held_before = 0.0

    def depart(self, sent: Sent, is_model_call: bool) -> Flight:
        """Other requests, such as to count tokens, matter only to a recording."""
        flight = Flight(self, sent)
        if not is_model_call:
            return flight
        self.flights.append(flight)
        if self.watcher:
            from eval_core.capture.formats import read_call

            self.watcher.model_asked(read_call(sent, None))
        return flight

    def miss(self, why: str) -> None:
        self._missed[why] = None
        if self.player:
            self.player.stop_for(why)

    @contextlib.contextmanager
    def holding(self, requests: int) -> Iterator[None]:
        """Meanwhile, so many more requests are waiting for a rate limit. That time is not the agent's."""
        self._count_held(requests)
        try:
            yield
        finally:
            self._count_held(-requests)

    def _count_held(self, change: int) -> None:
        self._held_before, self._held_since = self.held_seconds(), time.monotonic()
        self._held += change

    def held_seconds(self) -> float:
        return self._held_before + (time.monotonic() - self._held_since if self._held else 0)

    @property
    def is_waiting(self) -> bool:
        """For a reply to end."""
        return not all(flight.call for flight in self.flights)

    def take_missed(self) -> str:
        """The first reason why traffic went unseen, since the last time that this was asked."""
        if not self._missed:
            return ""
        why = next(iter(self._missed), "")
        self._missed.clear()
        return why

    def take(self, origin: float, until: float = float("inf")) -> list[ModelCall]:
        """The calls that were begun by then, timed from `origin`. Any still under way are taken as they are."""
        if not self.flights:
            return []
        taken = [flight for flight in self.flights if flight.began < until]
        for flight in taken:
            flight.land()
        del self.flights[: len(taken)]
        return mended([replace(f.call, started=round(f.began - origin, 6)) for f in taken if f.call])


def too_large(what: str, address: Address) -> str:
    return f"a {what} {quote(str(address))} was over {MAX_BODY_BYTES >> 20} MB, and was passed on unread"
