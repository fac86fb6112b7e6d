"""Making a recording of a live trial."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from eval_core.capture.exchange import Landed
from eval_core.capture.formats.bodies import NotRead, unpacked
from eval_core.capture.replay.canonical import canonical, ids_in
from eval_core.capture.replay.ending import checks_of, ending_of
from eval_core.capture.replay.restating import lean
from eval_core.capture.replay.scene import Scene
from eval_core.model.recording import Entry, Recording
from eval_core.model.trace import Trace
from eval_core.model.trial import Trial
from eval_core.suite.fingerprints import digest

MOST_BYTES = 64 << 20
# Those that an agent may read, and in which no cookie or account's name can be.
_KEPT_HEADER = re.compile(
    r"content-type|.*(errortype|ratelimit|request-?id|processing-ms|latency|model|cost|tokens?-count).*"
)


class Unrecordable(Exception):
    """Its text says why."""


class Tape:
    """Calls that began before `loaded_at` were made as the agent was loaded, and are not the trial's own."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self.scene = Scene(redact)
        self.loaded_at = 0.0
        self.landings: list[Landed] = []
        self._bytes = 0

    def note(self, landed: Landed) -> None:
        self._bytes += len(landed.sent.body) + len(landed.received.body if landed.received else b"")
        if self._bytes <= MOST_BYTES:
            self.landings.append(landed)

    def loading(self) -> list[Entry]:
        try:
            return self._entries([each for each in self.landings if each.at < self.loaded_at])
        except Unrecordable:
            return []

    def recording(self, trace: Trace, trial: Trial, ended: float) -> Recording:
        if why := next((turn.unobserved for turn in trace.turns if turn.unobserved), ""):
            raise Unrecordable(why)
        if any(call.failure and call.mended != "retry" for turn in trace.turns for call in turn.model_calls):
            raise Unrecordable("the provider refuses one of the agent's requests")
        if self._bytes > MOST_BYTES:
            raise Unrecordable(f"its model calls come to over {MOST_BYTES >> 20} MB")
        own = sorted((each for each in self.landings if each.at >= self.loaded_at), key=lambda each: each.at)
        if not any(call.api for turn in trace.turns for call in turn.model_calls):
            raise Unrecordable("no model call was seen")
        entries = self._entries(own)
        calls = [each.call for each in own if each.call and not each.call.failure]
        rulings = tuple([replace(ruling, reason="") for ruling in trace.rulings if ruling.check == "judge"])
        ending = {part: self.scene.imprint(text, ended) for part, text in ending_of(trace, bool(rulings)).items()}
        replies = [call.reply and (call.reply.text, [(c.name, c.args) for c in call.reply.calls]) for call in calls]
        opening = [entry.request.shown for entry in entries[:1]]
        path = [
            opening,
            self.scene.placeless(repr(replies)),
            [part.shown for part in ending.values()],
            checks_of(trial),
        ]
        return Recording(
            path=digest(path),
            entries=tuple(entries),
            ending=ending,
            checks=checks_of(trial),
            rulings=rulings,
            places=dict(self.scene.places),
            model_seconds=round(sum(call.seconds for call in calls), 3),  # a change may end their overlap
        )

    def _entries(self, landings: list[Landed]) -> list[Entry]:
        # What the provider failed at, the agent sent again.
        answered = [(each, _body_of(each)) for each in landings if not (each.call and each.call.failure)]
        issued = ids_in(body for _, body in answered)
        return [
            Entry(
                self.scene.imprint(canonical(sent, issued, self.scene.keys), at),
                received.status,
                {name: value for name, value in received.headers.items() if _KEPT_HEADER.fullmatch(name)},
                body,
                is_optional=call is None,
                is_split=received.is_split,
                began=round(at - landings[0].at, 3),
                ended=round(at - landings[0].at + (call.seconds if call else 0), 3),
            )
            for (sent, received, call, at), body in answered
            if received
        ]


def _body_of(landed: Landed) -> bytes:
    _, received, call, _ = landed
    if received is None or not (received.is_whole or (call and not call.unread)):
        raise Unrecordable("the agent does not wait for one of its model calls to end")
    try:
        return lean(unpacked(received.body, received.headers), received.headers.get("content-type", ""))
    except NotRead as why:
        raise Unrecordable(f"a model's reply has {why}") from None
