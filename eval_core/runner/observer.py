"""The proxy's view of one trial, taken turn by turn."""

import time
from typing import TYPE_CHECKING

from msgspec.structs import replace

from eval_core.capture.dialogue import compacted
from eval_core.capture.exchange import Address
from eval_core.model.model_call import ModelCall
from eval_core.model.trace import TurnTrace
from eval_core.portable.failure import Failure
from eval_core.runner.host_link import HostLink
from eval_core.runner.observation import observed

if TYPE_CHECKING:
    from eval_core.capture.proxy import Line


class Observer:
    """With no `line` it sees nothing, and may know `why_not`."""

    def __init__(self, line: "Line | None", host: HostLink, why_not: str = "") -> None:
        self._line = line
        self._host = host
        self._why_not = why_not
        self._others: list[ModelCall] = []
        self._origin = time.monotonic()
        self._held = 0.0
        if line:
            host.held_seconds = line.begin_trial().held_seconds

    def begin_turns(self, loaded_at: float | None) -> None:
        """Calls before that were made while the agent was loaded."""
        if self._line and loaded_at:
            self._others += self._line.tap.take(self._origin, until=loaded_at)
            self._origin, self._held = loaded_at, self._line.tap.held_seconds()

    def of_turn(self, turn: TurnTrace) -> TurnTrace:
        if (line := self._line) is None:
            return replace(turn, unobserved=self._why_not) if self._why_not else turn
        for host, port in self._host.dialled:
            line.note_direct(Address(host, port))
        origin, self._origin = self._origin, time.monotonic()
        held_before, self._held = self._held, line.tap.held_seconds()
        return observed(turn, line.tap.take(origin), line.tap.take_missed(), self._held - held_before)

    def finish(self) -> tuple[tuple[ModelCall, ...], Failure | None]:
        """The calls outside the turns, and an outage if our being in the way spoiled the trial."""
        if (line := self._line) is None:
            return (), None
        line.settle()
        self._others += line.tap.take(self._origin)
        why = line.tap.interference
        return compacted(self._others), Failure("outage", why, retry_after=0) if why else None
