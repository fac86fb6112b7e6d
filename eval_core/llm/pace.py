"""Sending requests to one endpoint as fast as its rate limit allows.

A throttled request loses nothing but time, so the pace stays a little above the limit and resends what is refused.
"""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from eval_core.llm.turnstile import Turnstile, now
from eval_core.portable.failure import Failure

Response = TypeVar("Response")

LONGEST_WAIT_SECONDS = 60
# How long an endpoint may answer nothing but 429: before its first success, and after, to outlast a minute's window.
FIRST_PATIENCE_SECONDS = 4
PATIENCE_SECONDS = 75
# A request that is refused for this long while others get through is too large for the limit.
LONGEST_HOLD_SECONDS = 150

SHORTEST_GAP_SECONDS = 0.02
LONGEST_GAP_SECONDS = 2
SLOWING = 1.3
QUICKENING = 0.02


class Pace:
    """Shared by all who call the endpoint, in one event loop."""

    def __init__(self) -> None:
        self._turnstile = Turnstile(lambda: self._sent_at + self._gap, self._note_sending)
        self._gap = 0.0
        self._sent_at = -math.inf
        self._sent_since_throttle = 0
        self._in_flight: list[float] = []  # when each was sent, oldest first
        self._has_succeeded = False
        self._refusing_since: float | None = None
        self._has_given_up = False

    async def send(
        self, attempt: Callable[[], Awaitable[Response]], throttle_in: Callable[[Response], Failure | None]
    ) -> Response:
        """The first response that is not throttled, or the last one if waiting is of no use.

        The others are dropped, so `attempt` must not leave a throttled response holding a connection.
        """
        ticket = self._turnstile.ticket()
        deadline = math.inf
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
                self._has_succeeded, self._refusing_since, self._has_given_up = True, None, False
                return response
            deadline = min(deadline, now() + LONGEST_HOLD_SECONDS)
            wait = self._wait_after(throttle, sent_at)
            if wait is None or now() + wait > deadline:
                return response
            await asyncio.sleep(wait)

    def _note_sending(self) -> None:
        """The longer nothing is throttled, the faster the gap closes."""
        self._sent_at = now()
        self._sent_since_throttle += 1
        self._gap *= max(0.5, 1 - QUICKENING * self._sent_since_throttle)
        if self._gap < SHORTEST_GAP_SECONDS / 20:
            self._gap = 0

    def _wait_after(self, throttle: Failure, sent_at: float) -> float | None:
        if self._refusing_since is None:
            self._refusing_since = now()
        refused_for = now() - self._refusing_since
        # Refusals come quickly, so a request that this one overtook is probably being answered.
        is_answering = self._has_succeeded or (bool(self._in_flight) and self._in_flight[0] < sent_at - 1)
        patience = PATIENCE_SECONDS if is_answering else FIRST_PATIENCE_SECONDS
        if self._has_given_up or refused_for >= patience:
            self._has_given_up, self._gap = True, 0
            self._turnstile.look_again()
            return None
        self._gap = min(max(self._gap * SLOWING, SHORTEST_GAP_SECONDS), LONGEST_GAP_SECONDS)
        self._sent_since_throttle = 0
        asked = throttle.retry_after or 0
        if asked > min(patience, LONGEST_WAIT_SECONDS):
            return None
        return asked + random.uniform(0, self._gap)
