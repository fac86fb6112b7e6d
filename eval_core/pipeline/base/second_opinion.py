"""Answering the gate's questions about the base commit, whether or not there is a stored baseline beside it."""

from collections import Counter
from collections.abc import Callable, Collection

from msgspec.structs import replace

from eval_core.errors import CannotJudge
from eval_core.gate.base_menus import with_base_menus
from eval_core.gate.compare import compare, require_same_suite, with_base_edits
from eval_core.gate.controls import with_audits
from eval_core.gate.distrust import reason_to_distrust
from eval_core.log import log
from eval_core.model.run import CaseRun, Run
from eval_core.model.tally import Audit
from eval_core.model.text import quote
from eval_core.model.trace import Trace
from eval_core.model.trial import Trial
from eval_core.pipeline.base.audit import Auditor, Oldest, oldest_of
from eval_core.pipeline.base.base_commit import ReadyCommit, blaming_the_base
from eval_core.pipeline.base.rival import Rival, Rivals
from eval_core.pipeline.sides import Shared
from eval_core.pipeline.wave import Opponent, Wave
from eval_core.render.excerpts import excerpt_of
from eval_core.store.recordings import Shelf
from eval_core.store.reports import StoredBaseline
from eval_core.store.traces import redacted_trace

# Each has been retried already, so after this many of a case it is no use asking again.
MOST_ERRORS_IN_A_ROW = 2


class SecondOpinion:
    """This one is for a run with no baseline and no base commit. `whole` is all of this change's suite."""

    def __init__(self, shared: Shared, whole: Run) -> None:
        self._shared = shared
        self._whole = whole
        self._rivals = Rivals(shared, whole)
        self._errors_in_a_row = Counter[str]()

    async def compared(self) -> Run:
        log.info("There is no baseline, so every case is new")
        return self._whole

    async def can_run(self) -> bool:
        """Only now is it fetched and installed."""
        return False

    async def audited(self, run: Run, names: Collection[str]) -> Run:
        return replace(run, can_ask_base=False)

    async def opponent(self, name: str) -> Opponent | None:
        """None if it lacks the case."""
        return None

    def after(self, wave: Wave, run: Run) -> Run:
        """The run with the wave's trials, however far that got."""
        return wave.added_to(run)

    def require_judged(self, wave: Wave) -> None:
        """Going on without the base commit would count its trouble against the change, or for it."""
        for name, trial in wave.theirs:
            self._errors_in_a_row[name] = self._errors_in_a_row[name] + 1 if trial.outcome == "error" else 0
        for name, trial in reversed(wave.theirs):
            if self._errors_in_a_row[name] >= MOST_ERRORS_IN_A_ROW:
                self._give_up(trial.message)

    def require_trusted(self, run: Run) -> None:
        """Once the gate wants no more."""

    def _give_up(self, why: str) -> None:
        raise CannotJudge(f"the base commit had to be asked, and could not be judged: {why}")


class BesideBaseline(SecondOpinion):
    """The baseline has its record, so it is run only where that cannot tell whose fault a failure is."""

    def __init__(self, shared: Shared, whole: Run, stored: StoredBaseline, shelf: Callable[[], Shelf | None]) -> None:
        super().__init__(shared, whole)
        self._stored = stored
        self._auditor = Auditor(shelf, shared)
        self._base: Rival | None = None
        self._oldest: Oldest | None = None

    async def compared(self) -> Run:
        stored, earlier = self._stored, self._stored.report
        name = stored.source or stored.origin.label
        log.info("The baseline is %s: commit %s, recorded %s", name, earlier.commit or "unknown", earlier.created)
        if stored.source:
            require_same_suite(self._whole, earlier, stored.source)
        run = compare(self._whole, earlier, stored.origin, stored.accepted_since)
        self._oldest = oldest_of(run)
        if not run.is_ahead_of_baseline:
            return replace(run, can_ask_base=stored.base is not None)
        # Where the baseline is behind, only the base commit shows which edits are this change's.
        base = await self._started()
        return replace(with_base_edits(run, base.compared.edits), can_ask_base=True) if base else run

    async def can_run(self) -> bool:
        return await self._started() is not None

    async def audited(self, run: Run, names: Collection[str]) -> Run:
        cases = [case for case in run.cases if case.name in names]
        if self._is_to_show_drift:
            for case in cases:
                self._auditor.refuse(case.name, "this run is there to show drift")
        elif base := await self._started():
            await self._auditor.audit(cases, base)
            for case in cases if self._oldest else ():
                if self._auditor.clears(case.name) and (why := await self._why_not_the_oldests(case)):
                    self._auditor.refuse(case.name, why)
        else:
            return replace(run, can_ask_base=False)
        return with_audits(run, self._auditor.audits)

    async def opponent(self, name: str) -> Opponent | None:
        oldest = self._oldest if self._auditor.clears(name) else None
        rival = await (self._started_oldest() if oldest else self._started())
        if rival is None or (case := rival.case_for(name)) is None:
            return None

        def seen(trial: Trial, trace: Trace) -> Trial:
            self._auditor.watch(name, oldest, trial, trace)
            return trial

        return Opponent(rival.side, case, seen)

    def after(self, wave: Wave, run: Run) -> Run:
        lacks_nothing = not (self._base and self._base.lacks)
        run = wave.added_to(run, lambda name: lacks_nothing or self._auditor.clears(name))
        return with_audits(run, self._auditor.audits) if self._auditor.audits else run

    @property
    def _is_to_show_drift(self) -> bool:
        job = self._shared.job
        is_scheduled = job.workflow is not None and job.workflow.event.name == "schedule"
        return is_scheduled or (job.mode != "check" and job.commit == self._stored.report.commit)

    async def _why_not_the_oldests(self, case: CaseRun) -> str:
        assert self._oldest is not None
        commit = f"commit {quote((self._oldest.point.commit or '')[:7])}, at which the records begin,"
        if not case.before or case.before.record.pushes < self._oldest.pushes:
            return f"{commit} is older than this case's record"
        if not self._auditor.had_these_surroundings(self._oldest.point):
            return f"{commit} was recorded with other variables or configuration"
        if (oldest := await self._started_oldest()) is None:
            return f"{commit} cannot be run"
        if oldest.lacks:
            return f"{commit} lacks {oldest.lacks[0]}"
        return "" if oldest.has_same(case.name) else f"{commit} does not have the same case"

    async def _started(self) -> Rival | None:
        self._base = await self._rivals.get("base", self._stored.base, self._stored.find_commit)
        return self._base

    async def _started_oldest(self) -> Rival | None:
        return await self._rivals.get("oldest", self._oldest and self._oldest.point.commit, self._stored.find_commit)


class InPlaceOfBaseline(SecondOpinion):
    """With `--against` or a missing baseline. It is the only reference, so it clears whatever it can run."""

    def __init__(self, shared: Shared, whole: Run, ready: ReadyCommit) -> None:
        super().__init__(shared, whole)
        self._ready = ready

    async def compared(self) -> Run:
        with blaming_the_base(self._ready.origin, self._ready.lacks):
            self._base = await self._rivals.start("base", self._ready)
        return replace(self._base.compared, can_ask_base=True)

    async def can_run(self) -> bool:
        return True

    async def audited(self, run: Run, names: Collection[str]) -> Run:
        return with_audits(run, {name: Audit(can_run=self._base.has_same(name)) for name in names})

    async def opponent(self, name: str) -> Opponent | None:
        case = self._base.case_for(name)
        return None if case is None else Opponent(self._base.side, case, self._with_text)

    def after(self, wave: Wave, run: Run) -> Run:
        return with_base_menus(wave.added_to(run), self._base.side.menus.for_report())

    def _with_text(self, trial: Trial, trace: Trace) -> Trial:
        """The report shows one such trial, in place of a baseline's example."""
        excerpt = excerpt_of(redacted_trace(trace, self._shared.redact), trial.trace)
        return replace(trial, trace=replace(excerpt, log="", traceback=""))

    def require_trusted(self, run: Run) -> None:
        lacks = self._ready.lacks
        if reason := reason_to_distrust(run, lacks):
            self._give_up(reason if lacks else f"{reason}; it may lack a file that git does not track")

    def _give_up(self, why: str) -> None:
        with blaming_the_base(self._ready.origin, self._ready.lacks):
            raise CannotJudge(why)


def second_opinion_for(
    shared: Shared, whole: Run, baseline: StoredBaseline | ReadyCommit | None, shelf: Callable[[], Shelf | None]
) -> SecondOpinion:
    if isinstance(baseline, StoredBaseline):
        return BesideBaseline(shared, whole, baseline, shelf)
    return InPlaceOfBaseline(shared, whole, baseline) if baseline else SecondOpinion(shared, whole)
