"""Someone who watches a trial as it happens. With one, no timeout cuts a trial short."""

from collections.abc import Callable
from typing import Protocol

from eval_core.capture.tap import CallWatcher
from eval_core.model.trace import TurnTrace
from eval_core.portable import wire


class Onlooker(CallWatcher, Protocol):
    """`read_output` is set by each host in turn: it makes `printed` get all that the host has written so far."""

    read_output: Callable[[], None]

    @property
    def paused_seconds(self) -> float:
        """Spent in a debugger so far."""

    def sent(self, request: wire.HostRequest) -> None: ...

    def heard(self, message: wire.FromWorker) -> None: ...

    def printed(self, data: bytes) -> None: ...

    def turn_ended(self, turn: TurnTrace) -> None: ...
