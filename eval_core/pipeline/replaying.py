"""Trying a case against its recordings before it is tried live."""

from itertools import cycle, islice

from msgspec.structs import replace

from eval_core.capture.replay.ending import UNMEASURED
from eval_core.capture.replay.player import Player
from eval_core.capture.replay.telling import Divergence
from eval_core.gate.findings import trials_for
from eval_core.gate.replays import why_live
from eval_core.grading.evidence import evidence_at
from eval_core.grading.grade import grade
from eval_core.log import log
from eval_core.model.case import Case
from eval_core.model.recording import Entry, Recording
from eval_core.model.run import CaseRun, Replay, Run
from eval_core.model.text import as_json, printable
from eval_core.model.trace import Trace
from eval_core.pipeline.sides import Side
from eval_core.render.excerpts import brief
from eval_core.runner.pool import Slot
from eval_core.runner.tracer import Tracer
from eval_core.store.recordings import Shelf
from eval_core.store.redaction import Redactor
from eval_core.suite.fingerprints import judge_question

# The proxy may have to learn how the agent's client comes to trust it.
_MOST_ATTEMPTS = 3
# The agent may have a deadline of its own, which instant replies would always meet.
MOST_PACED_SECONDS = 30
NEW_DEADLINE = "the agent has a new deadline, which a recorded reply misses"
_MAY_BE_SLOW = f"with the model's recorded time, the agent may be over `{UNMEASURED}`"


class Replayer:
    """`loading` are the calls that the agent makes as it is loaded.

    If it `heeds_time`, a replay differs unless it would meet `max_seconds` with a model as quick as it was.
    """

    def __init__(self, tracer: Tracer, loading: tuple[Entry, ...], redact: Redactor, heeds_time: bool = False) -> None:
        self._heeds_time = heeds_time
        self._tracer = tracer
        self._loading = loading
        self._redact = redact

    async def replay(
        self, slot: Slot, case: Case, recording: Recording, paced_seconds: float = 0
    ) -> tuple[Replay | None, Trace]:
        """How it differs, if it does."""
        for _ in range(_MOST_ATTEMPTS):
            player = Player(self._loading, recording, as_json([case.handed_over, case.mock_tools]), self._redact)
            player.paced_seconds = paced_seconds
            trace = await self._tracer.trace(slot, case, player=player)
            if not (slot.inlet and slot.inlet.tap.interference):
                break
        if (divergence := player.divergence or self._divergence(player, case, recording, trace)) is None:
            return None, trace
        await slot.retire_host()  # whatever it has cached must not answer for the model
        what, lines = brief(self._redact(divergence.what)), printable(self._redact(divergence.lines))
        log.info("%s differs from a recording: %s", case.name, what)
        return Replay(why_live=what, lines=lines, is_late=player.has_played), trace

    def _divergence(self, player: Player, case: Case, recording: Recording, trace: Trace) -> Divergence | None:
        """The judge was asked about the same answer and calls, so its rulings stand if it is the same judge."""
        judge = self._tracer.suite.judge
        for ruling in recording.rulings:
            rubric = case.all_checks[ruling.place].rubrics[ruling.index]
            if not judge or ruling.question != judge_question(judge, rubric.wording):
                return Divergence("the judge changed")
        trial = grade(case, replace(trace, rulings=(*trace.rulings, *recording.rulings)))
        if divergence := player.divergence_in(trace, trial):
            return divergence
        not_waited = recording.model_seconds - player.waited
        if self._heeds_time and _may_be_slow(case, trace, not_waited):
            return Divergence(_MAY_BE_SLOW)
        if any(check.check == UNMEASURED and check.outcome == "failed" for check in trial.checks):
            return Divergence(f"the agent is over `{UNMEASURED}` even with no model to wait for")
        if trace.seconds + not_waited > case.timeout_sec:
            return Divergence("with the model's own time, the agent would not finish within `timeout_sec`")
        return None


class StandIn:
    """For a pull request: `replays` has what came of each case, as far as that is known yet.

    The slowest recording of the slowest case is replayed at its real pace. `why_all_live` may be known from the
    start, or be found that way.
    """

    def __init__(self, head: Side, shelf: Shelf | None, run: Run, redact: Redactor, why_all_live: str) -> None:
        tracer, self._menus = head.tracer, head.menus
        self._shelf = shelf
        self._why_all_live = why_all_live
        self._fingerprints = {case.name: case.fingerprint for case in run.cases}
        self._trials = {case.name: trials_for(case, run) for case in run.cases}
        stand_ins = tracer.pool.proxy.stand_ins if tracer.pool.proxy else {}
        used_keys = set(shelf.suite.used_keys if shelf else ())
        self._has_keys = not used_keys or not used_keys <= stand_ins.keys()
        self._replayer = Replayer(tracer, shelf.suite.loading if shelf else (), redact, heeds_time=self._has_keys)
        self._passed_on_main = {
            case.name
            for case in run.cases
            if case.before and case.before.showing and case.before.showing.status == "passed"
        }
        reasons, cases = why_live(run), {case.name: case for case in tracer.suite.cases}
        replayable = [c for c in run.cases if reasons.get(c.name) == "" and not self.why_live(cases[c.name])]
        self._slowest = max(replayable, key=_seconds_on_main).name if replayable else None
        self.replays: dict[str, Replay] = {}

    def why_live(self, case: Case) -> str:
        """Whatever its recordings may show."""
        if not case.replay:
            return "the suite says `replay: false`"
        if self._has_keys and _is_timed(case) and case.name not in self._passed_on_main:
            return f"`{UNMEASURED}` needs the model's real time, unless main passed every trial"
        return self._why_all_live

    async def is_same(self, slot: Slot, case: Case) -> bool:
        self.replays[case.name] = await self._tried(slot, case)
        if self._why_all_live:
            same_so_far = [name for name, replay in self.replays.items() if not replay.why_live]
            self.replays |= dict.fromkeys(same_so_far, Replay(why_live=self._why_all_live))
        return not self.replays[case.name].why_live

    async def _tried(self, slot: Slot, case: Case) -> Replay:
        if self._why_all_live:
            return Replay(why_live=self._why_all_live)
        if not (kept := self._shelf and self._shelf.of(case.name)) or not kept.recordings:
            return Replay(why_live="the recordings are missing or damaged")
        if kept.fingerprint != self._fingerprints[case.name]:
            return Replay(why_live="the recordings are of another version of the case")
        # The agent's own code may fail by chance, so it runs no less often than it would live.
        times = max(len(kept.recordings), self._trials[case.name])
        slowest_first = sorted(kept.recordings, key=lambda recording: -recording.model_seconds)
        for number, recording in enumerate(islice(cycle(slowest_first), times)):
            paced_seconds = MOST_PACED_SECONDS if case.name == self._slowest and not number else 0
            difference, trace = await self._replayer.replay(slot, case, recording, paced_seconds)
            if difference:
                may_be_deadline = paced_seconds and difference.is_late and difference.why_live != _MAY_BE_SLOW
                if may_be_deadline and not (await self._replayer.replay(slot, case, recording))[0]:
                    self._why_all_live = NEW_DEADLINE
                    difference = replace(difference, why_live=NEW_DEADLINE)
                return replace(difference, trials=len(kept.paths), is_late=difference.is_late or number > 0)
            self._menus.add(case.name, trace)
        return Replay(len(kept.paths), unmeasured=(UNMEASURED,) if _is_timed(case) and not self._has_keys else ())


def _seconds_on_main(case: CaseRun) -> float:
    return case.before.cost.seconds if case.before and case.before.cost else 0


def _may_be_slow(case: Case, trace: Trace, model_seconds: float) -> bool:
    """A recording does not say in which turn the model took its time, so each turn is charged all of it."""
    return any(
        evidence_at(place, case, trace).seconds + model_seconds > checks.max_seconds
        for place, checks in enumerate(case.all_checks)
        if checks.max_seconds
    )


def _is_timed(case: Case) -> bool:
    return any(checks.max_seconds for checks in case.all_checks)
