"""Applying a suite's present checks to saved traces. The agent is never loaded."""

import contextlib
from itertools import groupby

from msgspec.structs import replace

from eval_core.errors import CannotJudge, UsageError
from eval_core.gate.compare import require_same_suite
from eval_core.gate.controls import without_slow_hour
from eval_core.gate.decide import decide
from eval_core.gate.edits import changes_in
from eval_core.grading.validators import validations
from eval_core.log import redacting
from eval_core.model.case import Case
from eval_core.model.report import CaseResult, Report
from eval_core.model.run import CaseRun, Regrading, Run, Tally
from eval_core.model.text import quote
from eval_core.model.trace import Ruling, Trace
from eval_core.model.trial import Trial
from eval_core.pipeline.definitions import Loaded, new_run
from eval_core.pipeline.examiner import Examiner
from eval_core.pipeline.job import Job
from eval_core.pipeline.results import Results, results_of
from eval_core.pipeline.staleness import NeedsRun, require_evidence, require_same_input
from eval_core.pipeline.supervision import obstacle_of, redactor_for, supervise
from eval_core.portable.misspelling import misspelt_ban
from eval_core.project.fixtures import Fixtures
from eval_core.project.workspace_files import file_digests
from eval_core.render.excerpts import with_excerpts
from eval_core.runner.pool import Slot
from eval_core.runner.scheduler import Assignment
from eval_core.runner.tracer import Tracer
from eval_core.store.traces import TRACES, SavedTrace, TraceFile
from eval_core.suite.fingerprints import judge_question, validator_question


def require_traces(saved: Report, traces: TraceFile | None, source: str) -> TraceFile:
    if saved.shard:
        raise UsageError(f"{source}: this is one shard. Merge them all with `goldgate report`, and regrade that.")
    if saved.traces is None:
        raise UsageError(f"{source}: this report was saved without whole traces. Make a new one with `goldgate run`.")
    if traces is None:
        raise UsageError(
            f"{source}: the {TRACES} of this run is not beside it, or is damaged. "
            "Put it there, or make a new report with `goldgate run`."
        )
    return traces


def regrade(job: Job, saved: Report, traces: TraceFile, source: str) -> Results:
    regrader = _Regrader(job, saved, traces, source)
    obstacles = saved.obstacles
    with redacting(regrader.redact):
        try:
            supervise(regrader.work, job.suite.limits.max_run_sec)
        except CannotJudge as why:
            obstacles += (obstacle_of(why, regrader.redact),)
    report = decide(without_slow_hour(replace(regrader.run(), obstacles=obstacles)))
    with contextlib.closing(regrader.examiner.spool) as spool:
        return results_of(with_excerpts(report, spool.trace), spool.seal(case.name for case in report.cases))


class _Regrader:
    def __init__(self, job: Job, saved: Report, traces: TraceFile, source: str) -> None:
        self._job = job
        self._saved = saved
        self._traces = traces
        self._source = source
        self._earlier = {case.name: case for case in saved.cases}
        self._cases = {case.name: case for case in job.suite.cases if not case.skip}
        self.redact = redactor_for(job)
        self._tracer = Tracer(job.suite, job.environment, self.redact, with_agent=False)
        self._today = new_run(job.suite, saved.mode, None, self.redact, job.folder)
        workspace = self._tracer.briefing.workspace
        self.examiner = Examiner(job.suite, workspace, file_digests(workspace), self.redact)
        self._done: dict[str, tuple[list[Trial], Regrading]] = {}

    async def work(self, cleanup: contextlib.ExitStack) -> None:
        cleanup.callback(self._tracer.close)
        if self._tracer.briefing.modules:
            await self._tracer.start()
        tracer, job = self._tracer, self._job
        tools = list(self._saved.tools.tracked) if self._saved.tools else []
        if mistake := misspelt_ban(tracer.briefing.forbidden, tools, job.suite.agent.tools or "the agent"):
            raise UsageError(f"{job.suite.file}: {mistake}")
        loaded = Loaded(tracer.validators, tools, Fixtures(job.suite, {}, tracer.validators))
        self._today = new_run(job.suite, self._saved.mode, loaded, self.redact, job.folder)
        if not self._saved.partial:
            require_same_suite(self._today, self._saved, self._source, "report")
        fingerprints = {case.name: case.fingerprint for case in self._today.cases}
        by_case = ((name, list(group)) for name, group in groupby(self._traces.traces(), lambda saved: saved.case))

        async def regrade_cases(slot: Slot) -> None:
            for name, traces in by_case:
                if (case := self._cases.get(name)) and (earlier := self._earlier.get(name)):
                    is_same = (fingerprints[name], self._today.harness) == (earlier.fingerprint, self._saved.harness)
                    self._done[name] = await self._regrade_case(slot, case, earlier, traces, is_same)

        await self._tracer.pool.in_each_slot(regrade_cases, most=len(self._cases))

    def run(self) -> Run:
        """The saved run as it would have gone with today's suite, beside the baseline that it had."""
        saved = self._saved
        cases = (case for case in self._today.cases if case.name in self._earlier or not saved.partial)
        return replace(
            self._today,
            regraded=True,
            commit=saved.commit,
            partial=saved.partial,
            sharded=saved.sharded,
            introduces_suite=saved.introduces_suite,
            baseline=saved.baseline,
            edits=saved.edits,
            cases=tuple(map(self._case_run, cases)),
        )

    def _case_run(self, case: CaseRun) -> CaseRun:
        earlier = self._earlier.get(case.name)
        before = earlier and earlier.before
        if earlier and before and not all(change.keeps_record for change in changes_in(case, earlier)):
            before = replace(before, edited=True)
        if case.skip:
            return replace(case, before=before)
        lacking = "it was not regraded" if earlier and earlier.attempts else "the report has no trial of it"
        trials, regrading = self._done.get(case.name) or ([], Regrading(needs_run=lacking))
        return replace(
            case, before=before, control=earlier and earlier.control, attempts=tuple(trials), regrading=regrading
        )

    async def _regrade_case(
        self, slot: Slot, case: Case, earlier: CaseResult, traces: list[SavedTrace], is_same: bool
    ) -> tuple[list[Trial], Regrading]:
        tally = Tally(earlier.passes, earlier.trials)
        if not earlier.attempts or len(traces) != len(earlier.attempts):
            return [], Regrading(tally, needs_run="not all of its traces were saved")
        graded = []
        try:
            for trial, saved in zip(earlier.attempts, traces, strict=True):
                require_same_input(self.examiner.given(case), saved)
                if saved.redacted and is_same:
                    graded.append((trial, saved.trace))  # the same checks saw more then than they could now
                    continue
                require_evidence(case, saved)
                trace = replace(saved.trace, rulings=await self._rulings(slot, case, saved.trace))
                graded.append(await self.examiner.examine(Assignment(case, trial.purpose), trace, trial.retries))
        except NeedsRun as why:
            return [], Regrading(tally, needs_run=str(why))
        for (_, trace), saved in zip(graded, traces, strict=True):
            self.examiner.keep(case, trace, saved.redacted)
        trials = [trial for trial, _ in graded]
        changed = sum(_gist(now) != _gist(then) for now, then in zip(trials, earlier.attempts, strict=True))
        return trials, Regrading(tally, changed)

    async def _rulings(self, slot: Slot, case: Case, trace: Trace) -> tuple[Ruling, ...]:
        """Validators are asked again where they can be. The judge costs money, so its earlier rulings stand."""
        if trace.failure:
            return ()
        earlier = {(ruling.place, ruling.question): ruling for ruling in trace.rulings if not ruling.failure}
        judge, rulings, to_ask = self._job.suite.judge, [], []
        for place, checks in enumerate(case.all_checks):
            if judge and checks.judge and (ruling := earlier.get((place, judge_question(judge, checks.judge)))):
                rulings.append(ruling)
        for place, request in validations(case, trace):
            facts = self._tracer.validators[request.reference]
            if not facts.uses_workspace and trace.turns[request.turn].answer_is_data:
                to_ask.append((place, request))
            elif ruling := earlier.get((place, validator_question(request.reference, facts.digest, request.expected))):
                rulings.append(ruling)
            else:
                needed = "the trial's directory" if facts.uses_workspace else "the agent's own object as the answer"
                raise NeedsRun(f"the validator {quote(request.reference)} needs {needed}, which was not kept")
        return (*rulings, *(await self._tracer.validate_saved(slot, case, to_ask) if to_ask else ()))


def _gist(trial: Trial) -> tuple[str, list[str]]:
    return trial.outcome, [check.check for check in trial.checks if check.outcome != "passed"]
