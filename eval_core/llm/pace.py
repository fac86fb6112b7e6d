"""Sending requests to one endpoint as fast as its rate limit allows.

A throttled request loses nothing but time, so the pace stays a little above the limit and resends what is refused.
"""

import asyncio
import math
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from typing import TypeVar
from weakref import WeakKeyDictionary

from eval_core.llm.turnstile import Turnstile, now
from eval_core.portable.failure import Failure

Response = TypeVar("Response")

LONGEST_WAIT_SECONDS = 60
# How long an endpoint may answer nothing but 429: before its first success, and after, to outlast a minute's window.
FIRST_PATIENCE_SECONDS = 4
PATIENCE_SECONDS = 75
# A request that is refused for this long while others get through is too large for the limit.
LONGEST_HOLD_SECONDS = 150

# Tuned with benchmarks/rate_limit_simulation.py.
FIRST_GAP_SECONDS = 0.05
LONGEST_GAP_SECONDS = 1.2
SLOWING = 1.3
QUICKENING = 0.04
QUICKENING_BY_STREAK = 0.02


class Pace:
    """Shared by all who call the endpoint, in one event loop."""

    def __init__(self) -> None:
        self._turnstile = Turnstile(lambda: self._sent_at + self._gap, self._note_sending)
        self._gap = 0.0
        self._sent_at = -math.inf
        self._streak = 0  # requests sent since one was throttled
        self._in_flight: list[float] = []  # when each was sent, oldest first
        self._has_succeeded = False
        self._refusing_since = math.inf
        self._has_given_up = False

    async def send(
        self, attempt: Callable[[], Awaitable[Response]], throttle_in: Callable[[Response], Failure | None]
    ) -> Response:
        """The first response that is not throttled, or the last one if waiting is of no use.

        The others are dropped, so `attempt` must not leave a throttled response holding a connection.
        """
        ticket = self._turnstile.ticket()
        first_refused = math.inf
        while True:
            await self._turnstile.wait(ticket)
            sent_at = now()
            self._in_flight.append(sent_at)
            try:
                response = await attempt()
            finally:
                self._in_flight.remove(sent_at)
            throttle = throttle_in(response)
            if throttle is None:
                self._note_success()
                return response
            first_refused = min(first_refused, now())
            held, asked = now() - first_refused, throttle.retry_after or 0
            self._note_throttle(sent_at)
            if held + asked > LONGEST_HOLD_SECONDS or not await self._wait_out(asked, held):
                return response

    def _note_sending(self) -> None:
        """The longer nothing is throttled, the faster the gap closes."""
        self._sent_at = now()
        self._streak += 1
        self._gap *= max(0, 1 - QUICKENING - QUICKENING_BY_STREAK * self._streak)

    def _note_success(self) -> None:
        self._has_succeeded, self._refusing_since, self._has_given_up = True, math.inf, False
        # If the limit is on requests at once, there is room for the next right now.
        self._sent_at = -math.inf
        self._turnstile.look_again()

    def _note_throttle(self, sent_at: float) -> None:
        self._refusing_since = min(self._refusing_since, now())
        patience = PATIENCE_SECONDS if self._answers(sent_at) else FIRST_PATIENCE_SECONDS
        self._has_given_up |= now() - self._refusing_since >= patience
        slower = min(max(self._gap * SLOWING, FIRST_GAP_SECONDS), LONGEST_GAP_SECONDS)
        self._gap, self._streak = 0 if self._has_given_up else slower, 0
        self._turnstile.look_again()

    def _answers(self, moment: float) -> bool:
        """Refusals come quickly, so a request from well before that moment is probably being answered."""
        return self._has_succeeded or (bool(self._in_flight) and self._in_flight[0] < moment - 1)

    async def _wait_out(self, asked: float, held: float) -> bool:
        """False if sending again is of no use."""
        if self._has_given_up or asked > LONGEST_WAIT_SECONDS:
            return False
        if asked > FIRST_PATIENCE_SECONDS and now() + asked > self._refusing_since + PATIENCE_SECONDS:
            return False
        # One that is refused again and again steps aside, or from the front of the queue it would keep all others out.
        until = now() + max(asked, held / 10) + random.uniform(0, self._gap / 2)
        if asked > FIRST_PATIENCE_SECONDS and not self._has_succeeded:
            await asyncio.sleep(FIRST_PATIENCE_SECONDS)
            self._has_given_up |= not self._answers(now())
        if not self._has_given_up:
            await asyncio.sleep(until - now())
        return not self._has_given_up


_PACES: WeakKeyDictionary[asyncio.AbstractEventLoop, defaultdict[Hashable, Pace]] = WeakKeyDictionary()


def pace_for(endpoint: Hashable, model: str) -> Pace:
    """A run has one event loop, so the commits that it runs all share this."""
    return _PACES.setdefault(asyncio.get_running_loop(), defaultdict(Pace))[endpoint, model]
