"""A queue that lets one through at a time, no sooner than its owner allows."""

import asyncio
import heapq
import itertools
import math
from collections.abc import Callable


class Turnstile:
    """`opens_at` gives the loop's time at which the next may pass, and `passed` hears of each that does."""

    def __init__(self, opens_at: Callable[[], float], passed: Callable[[], None]) -> None:
        self._opens_at = opens_at
        self._passed = passed
        self._tickets = itertools.count()
        self._waiting: list[tuple[int, asyncio.Event]] = []

    def ticket(self) -> int:
        """Whoever comes back with an old ticket goes before those who came later."""
        return next(self._tickets)

    async def wait(self, ticket: int) -> None:
        if self._waiting or self._opens_at() > now():
            await self._queue(ticket)
        self._passed()

    def look_again(self) -> None:
        """Call this when it may open sooner than it said."""
        if self._waiting:
            self._waiting[0][1].set()

    async def _queue(self, ticket: int) -> None:
        woken = asyncio.Event()
        place = (ticket, woken)
        heapq.heappush(self._waiting, place)
        try:
            while (opens_at := self._opens_at() if self._waiting[0] is place else math.inf) > now() + 1e-6:
                woken.clear()
                timer = asyncio.get_running_loop().call_at(opens_at, woken.set) if opens_at < math.inf else None
                await woken.wait()
                if timer:
                    timer.cancel()
        finally:
            self._waiting.remove(place)
            heapq.heapify(self._waiting)
            self.look_again()


def now() -> float:
    return asyncio.get_running_loop().time()
