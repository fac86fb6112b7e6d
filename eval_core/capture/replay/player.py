"""Answering an agent from a recording. It is we who decide what differs, since an agent may swallow any error."""

import asyncio
import time
from collections.abc import Callable, Sequence

from eval_core.capture.exchange import Landed, Received, Sent
from eval_core.capture.replay.canonical import canonical, ids_in
from eval_core.capture.replay.ending import checks_of, ending_of
from eval_core.capture.replay.restating import restated
from eval_core.capture.replay.scene import Scene
from eval_core.capture.replay.telling import ASKED_LESS, Divergence, of_checks, of_ending, of_request
from eval_core.model.recording import Entry, Recording
from eval_core.model.text import as_json
from eval_core.model.trace import Trace
from eval_core.model.trial import Trial

# For a reply that came first in the recording: the longest wait for its request, and its head start.
_LONGEST_WAIT_SECONDS = 1
_HEAD_START_SECONDS = 0.02


class Player:
    """`loading` entries may be used any number of times while the agent `is_loading`.

    With no `recording`, other requests go to the provider.

    `given` is what the case tells the agent. `stop` is called at the first difference. For the first `paced_seconds`,
    replies take as long as they did.
    """

    def __init__(
        self, loading: Sequence[Entry], recording: Recording | None, given: str, redact: Callable[[str], str]
    ) -> None:
        self.scene = Scene(redact)
        self.stop: Callable[[], object] = lambda: None
        self.is_loading: Callable[[], bool] = lambda: True
        self.divergence: Divergence | None = None
        self.has_played = False
        self.paced_seconds = self.waited = 0.0
        self._loading = loading
        self._recording = recording
        self._unused = list(recording.entries if recording else ())
        self._issued = ids_in(entry.body for entry in self._unused)
        self._given = [given]

    @property
    def is_strict(self) -> bool:
        return self._recording is not None

    async def answer(self, sent: Sent) -> Received | None:
        """Each entry is used once, in any order."""
        if self.divergence:
            return None
        text = canonical(sent, self._issued, self.scene.keys)
        loading = self._loading if self.is_loading() else ()
        matches = self.scene.matcher(text, self._is_given)
        if self._recording and (entry := next((each for each in self._unused if matches(each.request)), None)):
            self._unused.remove(entry)
            self.has_played = True
            places = self._recording.places.items()
            swaps = {old: new for name, old in places if (new := self.scene.places.get(name, old)) != old}
            body = restated(entry.body, entry.headers.get("content-type", ""), swaps)
            if not (seconds := min(entry.ended - entry.began, max(self.paced_seconds - entry.began, 0))):
                await self._let_pass(entry)
            self.waited += seconds
            return Received(entry.status, entry.headers, body, is_split=entry.is_split, seconds=seconds)
        if entry := next((each for each in loading if matches(each.request)), None):
            return Received(entry.status, entry.headers, entry.body)
        if self._recording:
            self.stop_for(*of_request(self._shown(text), [e.request.shown for e in (*self._unused, *loading)]))
        return None

    async def _let_pass(self, entry: Entry) -> None:
        """Parallel replies end in the order in which they did."""
        assert self._recording is not None
        overtaking = [other for other in self._recording.entries if entry.began < other.ended < entry.ended]
        deadline = time.monotonic() + min(entry.ended - entry.began, _LONGEST_WAIT_SECONDS)
        while any(other in self._unused for other in overtaking) and time.monotonic() < deadline:
            await asyncio.sleep(_HEAD_START_SECONDS / 4)
        if overtaking:
            await asyncio.sleep(min(len(overtaking) * _HEAD_START_SECONDS, _LONGEST_WAIT_SECONDS))

    def note(self, landed: Landed) -> None:
        if reply := landed.call and landed.call.reply:
            self._given += [reply.text, as_json([call.args for call in reply.calls])]

    def stop_for(self, what: str, lines: str = "") -> None:
        if self.is_strict and not self.divergence:
            self.divergence = Divergence(what, lines)
            self.stop()

    def divergence_in(self, trace: Trace, trial: Trial) -> Divergence | None:
        """Once the trial is over. An agent that stopped early has sent no wrong request."""
        assert self._recording is not None
        is_short = any(not entry.is_optional for entry in self._unused)
        for part, text in ending_of(trace, bool(self._recording.rulings)).items():
            if not self.scene.matcher(text, self._is_given)(imprint := self._recording.ending[part]):
                return of_ending(part, imprint.shown, self._shown(text), is_short)
        if is_short:
            return Divergence(ASKED_LESS)
        return of_checks(self._recording.checks, checks_of(trial))

    def _is_given(self, text: str) -> bool:
        return any(text in each for each in self._given)

    def _shown(self, text: str) -> str:
        return self.scene.imprint(text, time.time()).shown
