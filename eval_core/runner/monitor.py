"""The proxy's view of one trial, taken turn by turn."""

import asyncio
import time
from typing import TYPE_CHECKING

from msgspec.structs import replace

from eval_core.capture.dialogue import compacted
from eval_core.capture.exchange import Address
from eval_core.model.model_call import ModelCall
from eval_core.model.trace import TurnTrace
from eval_core.portable.failure import Failure
from eval_core.portable.wire import LINGER_SECONDS
from eval_core.runner.host_link import HostLink
from eval_core.runner.observation import observed

if TYPE_CHECKING:
    from eval_core.capture.proxy import Inlet
    from eval_core.capture.replay.player import Player
    from eval_core.capture.replay.tape import Tape

CLEAN_UP_SECONDS = 3
_POLL_SECONDS = 0.005


class Monitor:
    """With no `inlet` it sees nothing, and may know `why_not`."""

    def __init__(
        self,
        inlet: "Inlet | None",
        host: HostLink,
        why_not: str = "",
        tape: "Tape | None" = None,
        player: "Player | None" = None,
    ) -> None:
        self._inlet = inlet
        self._host = host
        self._why_not = why_not
        self._others: list[ModelCall] = []
        self._origin = time.monotonic()
        self._held = self._paused = 0.0
        if inlet:
            host.held_seconds = inlet.begin_trial(tape, player).held_seconds
            inlet.tap.watcher = host.onlooker
        if inlet and (listener := tape or player):
            scene = listener.scene
            scene.began, scene.places, scene.keys = host.born_at, host.places, set(inlet.proxy.secrets.values())
        if player:
            # The agent gets an error, and time to clean up after it: the live trial may need what it holds.
            player.stop = lambda: asyncio.get_running_loop().call_later(CLEAN_UP_SECONDS, host.discard)
            player.is_loading = lambda: host.begun_at is None

    @property
    def has_diverged(self) -> bool:
        return bool(self._inlet and self._inlet.tap.player and self._inlet.tap.player.divergence)

    def begin_turns(self, loaded_at: float | None) -> None:
        """Calls before that were made while the agent was loaded."""
        if self._host.onlooker:
            self._paused = self._host.onlooker.paused_seconds
        if self._inlet and loaded_at:
            self._others += self._inlet.tap.take(self._origin, until=loaded_at)
            self._origin, self._held = loaded_at, self._inlet.tap.held_seconds()
            if tape := self._inlet.tap.tape:
                tape.loaded_at = time.time() - (time.monotonic() - loaded_at)

    async def let_calls_end(self) -> None:
        """The agent has answered, but a thread of its may be about to act on a reply."""
        if self._inlet is None or not self._inlet.tap.is_waiting:
            return
        deadline = time.monotonic() + LINGER_SECONDS
        while self._inlet.tap.is_waiting and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        if self._inlet.tap.is_waiting:
            self._inlet.miss(f"a model call was still under way {LINGER_SECONDS} s after the agent had answered")

    def of_turn(self, turn: TurnTrace) -> TurnTrace:
        turn = self._with_model_calls(turn)
        if onlooker := self._host.onlooker:
            paused_before, self._paused = self._paused, onlooker.paused_seconds
            turn = replace(turn, seconds=max(turn.seconds - (self._paused - paused_before), 0))
            onlooker.turn_ended(turn)
        return turn

    def _with_model_calls(self, turn: TurnTrace) -> TurnTrace:
        if (inlet := self._inlet) is None:
            return replace(turn, unobserved=self._why_not) if self._why_not else turn
        if self._host.has_stragglers and turn.finished and turn.tool_calls is None:
            inlet.miss(f"the agent left work running for over {LINGER_SECONDS} s, which may yet ask a model")
        for host, port in self._host.dialled:
            inlet.note_direct(Address(host, port))
        origin, self._origin = self._origin, time.monotonic()
        held_before, self._held = self._held, inlet.tap.held_seconds()
        return observed(turn, inlet.tap.take(origin), inlet.tap.take_missed(), self._held - held_before)

    def finish(self, complaint: str = "") -> tuple[tuple[ModelCall, ...], Failure | None]:
        """The calls outside the turns, and an outage if our being in the way spoiled the trial."""
        if (inlet := self._inlet) is None:
            return (), None
        if inlet.tap.silent:
            inlet.settle()
        inlet.proxy.note_failure(complaint, inlet)
        self._others += inlet.tap.take(self._origin)
        why = inlet.tap.interference
        return compacted(self._others) if self._others else (), Failure("outage", why, retry_after=0) if why else None
