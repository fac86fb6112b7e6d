"""Whether another commit may clear this change.

It shares the job's variables and services, so a change to those makes both fail alike. It may clear a case only where
it is shown to behave as when it was recorded.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from eval_core.log import log
from eval_core.model.case import Case
from eval_core.model.recording import Surroundings
from eval_core.model.run import CaseRun, Point, Run
from eval_core.model.tally import Audit
from eval_core.model.text import quote
from eval_core.model.trace import Trace
from eval_core.model.trial import Trial
from eval_core.pipeline.base.rival import Rival
from eval_core.pipeline.base.routes import answered_calls, models_behind_gateways, route_through, routes_in
from eval_core.pipeline.sides import Shared
from eval_core.runner.pool import Slot
from eval_core.store.recordings import Shelf


class Oldest(NamedTuple):
    """The commit at which the records begin, so many `pushes` ago."""

    point: Point
    pushes: int


def oldest_of(run: Run) -> Oldest | None:
    """The rival of a push, since against its parent slow erosion wins every duel. None where the parent must do."""
    if run.mode != "record" or run.baseline is None or run.inherited_accepts:
        return None
    longest = max((case.before.record.pushes for case in run.cases if case.before), default=0)
    known = list(takewhile(lambda point: point.commit and point.routes, reversed(run.baseline.trend)))[:longest]
    pushes = next((age for age, point in enumerate(known, 1) if point.restarts), len(known))
    return Oldest(known[pushes - 1], pushes) if pushes > 1 else None


class Auditor:
    """`audits` has what is known of each case so far. A live trial may still take back what a replay showed."""

    def __init__(self, shelf: Callable[[], Shelf | None], shared: Shared) -> None:
        self._shelf = shelf
        self._shared = shared
        self._redact = shared.redact
        self._recorded_models: dict[str, set[tuple[str | None, str | None]]] = {}
        self.audits: dict[str, Audit] = {}

    def clears(self, name: str) -> bool:
        return name in self._recorded_models and not self.audits[name].why_not_clear

    async def audit(self, cases: Sequence[CaseRun], base: Rival) -> None:
        """By replay, which shows that the endpoint, the model, every request and every tool's result are unchanged."""
        from eval_core.pipeline.replaying import MOST_PACED_SECONDS, Replayer

        shelf, queue = self._shelf(), iter(cases)
        replayer = Replayer(base.side.tracer, shelf.suite.loading if shelf else (), self._redact)
        fingerprints = {case.name: case.fingerprint for case in base.untried.cases}

        async def why_not_clear(slot: Slot, case: CaseRun, there: Case) -> str:
            if not (there.replay and base.side.tracer.suite.replay):
                return "`replay: false` keeps it from showing that it behaves as it did"
            kept = shelf and case.before and base.side.tracer.pool.proxy and shelf.of(case.before.name)
            if not kept or not kept.recordings or kept.fingerprint != fingerprints[there.name]:
                return "there are no recordings to show that it behaves as it did"
            if self._change_around:
                return self._change_around
            models: set[tuple[str | None, str | None]] = set()
            for recording in kept.recordings:
                difference, trace = await replayer.replay(slot, there, recording)
                if difference:
                    return f"it no longer behaves as it was recorded ({difference.why_live})"
                limits = [checks.max_seconds for checks in there.all_checks if checks.max_seconds]
                if limits and trace.seconds + recording.model_seconds > min(limits):
                    return "it misses `max_seconds` even with a model as quick as it was"
                models |= models_behind_gateways(trace)
            if not all(served_by for _, served_by in models):
                return "the gateway's replies do not name their model"
            slowest = max(kept.recordings, key=lambda recording: recording.model_seconds)
            if difference := (await replayer.replay(slot, there, slowest, MOST_PACED_SECONDS))[0]:
                return f"at the model's real pace, it no longer behaves as it was recorded ({difference.why_live})"
            self._recorded_models[case.name] = models
            return ""

        async def work(slot: Slot) -> None:
            for case in queue:
                if (there := base.case_for(case.name)) is None or not base.has_same(case.name):
                    self.refuse(case.name, "it does not have the same case")
                elif (why := await why_not_clear(slot, case, there)) and base.lacks:
                    self.refuse(case.name, f"it lacks {base.lacks[0]}")
                else:
                    self._note(case.name, Audit(why_not_clear=why))

        await base.side.tracer.pool.in_each_slot(work, most=len(cases))

    def had_these_surroundings(self, point: Point) -> bool:
        """Once a case is cleared, the baseline's are known to be today's."""
        return self._surroundings is not None and route_through(self._surroundings) in point.routes

    @property
    def _surroundings(self) -> Surroundings | None:
        return shelf.suite.surroundings if (shelf := self._shelf()) else None

    @cached_property
    def _change_around(self) -> str:
        """A replay misses one that matters only on a path which no recording took, or inside the model's server."""
        if (recorded := self._surroundings) is None:
            return "the recordings do not say what its variables were"
        return self._shared.surveyor.changed_files(recorded) or self._shared.surveyor.changed_variables(recorded)

    def refuse(self, name: str, why: str) -> None:
        self._note(name, Audit(can_run=False, why_not_clear=why))

    def watch(self, name: str, oldest: Oldest | None, trial: Trial, trace: Trace) -> None:
        """A live trace of the base commit, or else of the `oldest`."""
        if not self.clears(name):
            return
        if why := _strayed(trial, trace, oldest.point) if oldest else self._repointed(name, trace):
            self._note(name, Audit(why_not_clear=why))

    def _repointed(self, name: str, trace: Trace) -> str:
        """A replay never reaches the gateway, so only a live reply shows that it leads elsewhere now."""
        if strange := models_behind_gateways(trace) - self._recorded_models[name]:
            served_by = self._redact(min(served_by or "no model" for _, served_by in strange))
            return f"the gateway's replies now name {quote(served_by)}, which they did not when it was recorded"
        return ""

    def _note(self, name: str, audit: Audit) -> None:
        self.audits[name] = audit
        if audit.why_not_clear:
            log.info("The base commit cannot show whether %s has drifted: %s", name, audit.why_not_clear)


def _strayed(trial: Trial, trace: Trace, point: Point) -> str:
    """The oldest commit's own recordings are gone, so it is held to the routes that were stored for it."""
    commit = quote((point.commit or "")[:7])
    if trial.failure_reason == "exception":
        return f"commit {commit} may no longer work here"
    if any(turn.unobserved for turn in trace.turns) or not (trace.failure or answered_calls(trace)):
        return f"the model calls of commit {commit} were not seen"
    if not routes_in(trace) <= set(point.routes):
        return f"commit {commit} now uses another endpoint, model or settings than when it was recorded"
    return ""
