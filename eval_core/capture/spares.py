"""Idle connections to providers. Most trials are new processes, and would each wait for a handshake."""

import asyncio
from collections import defaultdict

from eval_core.capture.exchange import Address
from eval_core.capture.pipe import Pipe

# Well within the 5 s after which some servers hang up, maybe just as a request is on its way.
_IDLE_SECONDS = 2


class Spares:
    def __init__(self) -> None:
        self._expiries: dict[Address, dict[Pipe, asyncio.TimerHandle]] = defaultdict(dict)
        self._is_closed = False

    def keep(self, address: Address, pipe: Pipe) -> None:
        if self._is_closed:
            pipe.abort()
            return
        loop = asyncio.get_running_loop()
        self._expiries[address][pipe] = loop.call_at(pipe.heard_at + _IDLE_SECONDS, self._drop, address, pipe)

    def take(self, address: Address) -> Pipe | None:
        while self._expiries[address]:
            pipe, expiry = self._expiries[address].popitem()
            expiry.cancel()
            if pipe.is_quiet and expiry.when() > asyncio.get_running_loop().time():
                return pipe
            pipe.abort()
        return None

    def _drop(self, address: Address, pipe: Pipe) -> None:
        self._expiries[address].pop(pipe).cancel()
        pipe.abort()

    def close(self) -> None:
        self._is_closed = True
        for address, pipes in self._expiries.items():
            for pipe in list(pipes):
                self._drop(address, pipe)
