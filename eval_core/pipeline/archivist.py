"""Making a baseline's recordings. Each is replayed before it is kept, so a pull request differs only by its change."""

import time
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from eval_core.capture.replay.keys import keys_in, providers_keys
from eval_core.capture.replay.restating import joined_texts
from eval_core.capture.replay.tape import Tape, Unrecordable
from eval_core.log import log
from eval_core.model.case import Case
from eval_core.model.recording import (
    MOST_RECORDINGS,
    CaseRecordings,
    Entry,
    Imprint,
    Recording,
    SuiteRecordings,
    Surroundings,
)
from eval_core.model.run import Replay
from eval_core.model.trace import Trace
from eval_core.model.trial import Trial
from eval_core.pipeline.replaying import Replayer
from eval_core.render.excerpts import brief
from eval_core.runner.pool import Slot
from eval_core.runner.tracer import Tracer
from eval_core.store.recordings import Packer, Pending, Shelf
from eval_core.store.redaction import Redactor
from eval_core.store.sealed import SealedFile

MOST_LOADING_BYTES = 32 << 20
HOLDS_A_SECRET = "a model's reply holds a secret, which is not stored"


class Archivist:
    """`replays` says of each case how many recordings were kept, or why none was."""

    def __init__(self, tracer: Tracer, earlier: Shelf | None, redact: Redactor) -> None:
        self._tracer = tracer
        self._earlier = earlier
        self._redact = redact
        self._tapes: dict[Slot, Tape] = {}
        self._pending = Pending()
        self._packer: Packer | None = None
        self._unrecordable: dict[str, str] = {}
        self._keys: set[str] = set()
        self._loading: dict[str, Entry] = {}
        self._suite = SuiteRecordings()
        self._model_hosts: set[str] = set()
        self.replays: dict[str, Replay] = {}
        self.surroundings: Surroundings | None = None

    def tape_for(self, slot: Slot) -> Tape:
        self._tapes[slot] = Tape(self._redact)
        return self._tapes[slot]

    def add(self, slot: Slot, case: Case, trial: Trial, trace: Trace) -> None:
        """Whatever its outcome, if it was not itself chosen by an outcome."""
        tape = self._tapes.pop(slot)
        self._model_hosts |= {landed.sent.address.host for landed in tape.landings}
        if trial.purpose not in ("round", "sample") or trial.outcome == "error" or trial.failure_reason == "timeout":
            return
        if tape.landings:
            self._learn_from(tape)
        try:
            if not case.replay:
                raise Unrecordable("the suite says `replay: false`")
            self._pending.add(case.name, tape.recording(trace, trial, time.time()))
        except Unrecordable as why:
            self._unrecordable[case.name] = str(why)

    def _learn_from(self, tape: Tape) -> None:
        assert self._tracer.pool.proxy is not None
        for sent in {landed.sent.address: landed.sent for landed in tape.landings}.values():
            self._keys |= keys_in(sent, self._tracer.pool.proxy.secrets)
        room = MOST_LOADING_BYTES - sum(len(entry.body) + len(shown) for shown, entry in self._loading.items())
        for entry in tape.loading() if room > 0 else ():
            self._loading.setdefault(entry.request.shown, entry)

    async def check(
        self, cases: list[Case], fingerprints: Mapping[str, str], survey: Callable[[set[str]], Surroundings]
    ) -> None:
        """Once the live trials are over, and so every secret is known."""
        if not self._model_hosts:
            return
        loading = [self._redacted_entry(entry) for entry in self._loading.values() if not self._holds_a_secret(entry)]
        keys = self._keys | providers_keys(self._tracer.pool.proxy.secrets if self._tracer.pool.proxy else ())
        self.surroundings = survey(self._model_hosts)
        self._suite = SuiteRecordings(tuple(sorted(keys)), tuple(loading), tuple(sorted(self._keys)), self.surroundings)
        packer = self._packer = Packer()
        replayer, queue = Replayer(self._tracer, self._suite.loading, self._redact), iter(cases)
        log.info("Checking that the recordings replay")

        async def work(slot: Slot) -> None:
            for case in queue:
                kept = await self._checked(slot, case, fingerprints[case.name], replayer)
                if isinstance(kept, CaseRecordings):
                    packer.add(case.name, kept)
                self.replays[case.name] = Replay(len(kept.paths)) if isinstance(kept, CaseRecordings) else kept

        await self._tracer.pool.in_each_slot(work, most=len(cases))

    async def _checked(self, slot: Slot, case: Case, fingerprint: str, replayer: Replayer) -> CaseRecordings | Replay:
        """Newest first. A new one that differs shows what varies, and an old one that the agent has changed since."""
        new = self._pending.of(case.name)
        if case.name in self._unrecordable or not new:
            why = self._unrecordable.get(case.name, "none of its trials could be recorded")
            return Replay(why_live=brief(self._redact(why)))
        old = self._earlier and self._earlier.of(case.name)
        by_path = {each.path: each for each in old.recordings} if old and old.fingerprint == fingerprint else {}
        trials = [*(by_path[path] for path in (old.paths if old else ()) if path in by_path), *new]
        kept: dict[str, Recording] = {}
        paths: list[str] = []
        for age, recording in enumerate(reversed(trials[-MOST_RECORDINGS:])):
            if recording.path not in kept:
                recording = self._redacted(recording)
                is_secret = any(map(self._holds_a_secret, recording.entries))
                difference = (
                    Replay(why_live=HOLDS_A_SECRET) if is_secret else (await replayer.replay(slot, case, recording))[0]
                )
                if difference and age < len(new):
                    return difference
                if difference:
                    break
                kept[recording.path] = recording
            paths.insert(0, recording.path)
        return CaseRecordings(fingerprint, tuple(paths), tuple(kept.values()))

    def _holds_a_secret(self, entry: Entry) -> bool:
        """A stream may split one, so its texts are also looked at as they are joined."""
        joined = joined_texts(entry.body, entry.headers.get("content-type", ""))
        text = "\n".join([entry.body.decode(errors="replace"), *entry.headers.values(), *joined])
        return self._redact(text) != text

    def _redacted(self, recording: Recording) -> Recording:
        entries = tuple(map(self._redacted_entry, recording.entries))
        ending = {part: self._redacted_imprint(imprint) for part, imprint in recording.ending.items()}
        return replace(recording, entries=entries, ending=ending)

    def _redacted_entry(self, entry: Entry) -> Entry:
        return replace(entry, request=self._redacted_imprint(entry.request))

    def _redacted_imprint(self, imprint: Imprint) -> Imprint:
        return replace(imprint, shown=self._redact(imprint.shown))

    def seal(self) -> SealedFile | None:
        """With the cases that have been checked."""
        self._pending.close()
        return self._packer.seal(self._suite) if self._packer else None
