"""Applying a suite's present checks to saved traces. The agent is never called."""

import contextlib
from itertools import groupby

from msgspec.structs import replace

from eval_core.errors import CannotJudge, UsageError
from eval_core.gate.compare import require_same_suite
from eval_core.gate.controls import without_slow_hour
from eval_core.gate.decide import decide
from eval_core.gate.edits import changes_in
from eval_core.grading.validators import validations
from eval_core.log import log, redacting
from eval_core.model.case import Case
from eval_core.model.policy import WHOLE_SUITE
from eval_core.model.report import CaseResult, Report
from eval_core.model.run import CaseRun, Obstacle, Regrading, Run
from eval_core.model.tally import Audit, Tally
from eval_core.model.text import listed, quote
from eval_core.model.trace import Ruling, Trace
from eval_core.model.trial import Trial
from eval_core.pipeline.definitions import Loaded, new_run
from eval_core.pipeline.examiner import Examiner
from eval_core.pipeline.job import Job
from eval_core.pipeline.results import Results, results_of
from eval_core.pipeline.staleness import (
    NeedsRun,
    changed_file,
    is_as_replayed,
    link_to_trial,
    overtaken_edits,
    require_evidence,
    require_no_stragglers,
    require_same_input,
    require_same_prices,
)
from eval_core.pipeline.supervision import obstacle_of, redactor_for, supervise
from eval_core.portable.tool_facts import ToolFacts
from eval_core.portable.wire import Validate
from eval_core.project.fixtures import Fixtures
from eval_core.render.excerpts import with_excerpts
from eval_core.runner.bans import require_sound_bans
from eval_core.runner.meter import Meter
from eval_core.runner.pool import Slot
from eval_core.runner.tracer import Tracer
from eval_core.store.sealed import SealedFile
from eval_core.store.traces import TRACES, SavedTrace, read_traces
from eval_core.suite.fingerprints import judge_question, validator_question

_GRADED_OTHERWISE = Audit(can_run=False, why_not_clear="its traces were not saved for today's checks to grade")


def require_traces(saved: Report, traces: SealedFile | None, source: str) -> SealedFile:
    if saved.regraded:
        raise UsageError(f"{source}: this report was itself regraded. Pass the original, which `goldgate run` made.")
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


def regrade(job: Job, saved: Report, traces: SealedFile, source: str) -> Results:
    regrader = _Regrader(job, saved, traces, source)
    obstacles = saved.obstacles
    with redacting(regrader.redact):
        log.info("Regrading with the suite %s", job.suite.root / job.suite.file)
        log.info("The traces are those saved with %s, whose SHA-256 is %s", source, traces.digest)
        try:
            supervise(regrader.work, job.suite.limits.max_run_sec)
        except CannotJudge as why:
            obstacles += (_with_python_hint(obstacle_of(why, regrader.redact), job),)
    report = decide(without_slow_hour(regrader.run(obstacles)))
    with contextlib.closing(regrader.examiner.spool) as spool:
        return results_of(with_excerpts(report, spool.trace), spool.seal(case.name for case in report.cases))


def _with_python_hint(obstacle: Obstacle, job: Job) -> Obstacle:
    """A report does not say which interpreter its run was given."""
    if job.environment.python or "ModuleNotFoundError" not in obstacle.reason:
        return obstacle
    return replace(obstacle, reason=f"{obstacle.reason}; if the run was given `--python`, pass it here too")


class _Regrader:
    def __init__(self, job: Job, saved: Report, traces: SealedFile, source: str) -> None:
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
        self._fixtures = Fixtures(job.suite, workspace, {})
        self._tools = list(saved.tools.tracked) if saved.tools else []
        self.examiner = Examiner(self._tracer, self._fixtures.digests, self.redact)
        self._newly_accepted = {entry.what for entry in job.suite.accept if entry not in saved.accept}
        # A base that was never asked cannot be asked now, and the records must do.
        self._had_base = saved.had_base and any(case.audit or case.control for case in saved.cases)
        self._meter = Meter()
        self._is_finished = False
        self._done: dict[str, tuple[list[Trial], Regrading]] = {}

    async def work(self, cleanup: contextlib.ExitStack) -> None:
        cleanup.callback(self._tracer.close)
        if self._tracer.briefing.modules:
            await self._tracer.start()
        tracer, job, tools = self._tracer, self._job, self._tools
        require_sound_bans(job.suite, dict.fromkeys(tools, ToolFacts()))
        if tracer.validators:
            self._fixtures = Fixtures(job.suite, tracer.briefing.workspace, tracer.validators)
        loaded = Loaded(tracer.validators, tools, self._fixtures)
        self._today = new_run(job.suite, self._saved.mode, loaded, self.redact, job.folder)
        if not self._saved.partial:
            require_same_suite(self._today, self._saved, self._source, "report")
        defined = {case.name: case for case in self._today.cases}
        by_case = ((name, list(group)) for name, group in groupby(read_traces(self._traces), lambda one: one.case))

        async def regrade_cases(slot: Slot) -> None:
            for name, traces in by_case:
                if (case := self._cases.get(name)) and (earlier := self._earlier.get(name)):
                    self._done[name] = await self._regrade_case(slot, case, defined[name], earlier, traces)

        await self._tracer.pool.in_each_slot(regrade_cases, most=len(self._cases))
        self._is_finished = True

    def run(self, obstacles: tuple[Obstacle, ...]) -> Run:
        """The saved run as it would have gone with today's suite, beside the baseline that it had."""
        saved = self._saved
        cases = (case for case in self._today.cases if case.name in self._earlier or not saved.partial)
        run = replace(
            self._today,
            regraded=True,
            commit=saved.commit,
            models=saved.models,
            menus=saved.menus,
            partial=saved.partial,
            sharded=saved.sharded,
            shard_count=saved.shard_count,
            waves=saved.waves,
            had_base=self._had_base,
            introduces_suite=saved.introduces_suite,
            baseline=saved.baseline,
            edits=saved.edits,
            spending=self._meter.spending(self.redact),
            cases=tuple(map(self._case_run, cases)),
        )
        overtaken = overtaken_edits(saved, self._today)
        if subjects := sorted({edit.what for edit in run.unaccepted_edits if edit in overtaken}):
            doubt = f"only `goldgate run` can tell whether the edits to {listed(subjects)} must still be accepted"
            obstacles += (Obstacle(doubt),)
        return replace(run, obstacles=obstacles, edits=tuple(edit for edit in saved.edits if edit not in overtaken))

    def _case_run(self, case: CaseRun) -> CaseRun:
        earlier = self._earlier.get(case.name)
        before = earlier and earlier.before
        if earlier and before and not all(change.keeps_record for change in changes_in(case, earlier)):
            before = replace(before, edited=True)
        if case.skip:
            return replace(case, before=before)
        if earlier and earlier.same:
            if is_as_replayed(case, earlier, self._saved, self._today):
                return replace(case, before=before, replay=earlier.replay, regrading=Regrading())
            why = "it was replayed, so it left no trace for the changed suite to grade"
            return replace(case, before=before, regrading=Regrading(needs_run=why))
        # Why it ran live also decides which record it is held against.
        replay = earlier.replay if earlier and earlier.replay and earlier.replay.why_live else None
        trials, regrading = self._done.get(case.name) or ([], Regrading(needs_run=self._why_not_done(earlier)))
        if self._newly_accepted & {case.name, WHOLE_SUITE}:
            regrading = replace(regrading, accepted=True)
        if earlier:
            audit = _GRADED_OTHERWISE if regrading.changed_trials and self._had_base else earlier.audit
            case = replace(case, control=earlier.control, audit=audit)
        return replace(case, before=before, replay=replay, attempts=tuple(trials), regrading=regrading)

    def _why_not_done(self, earlier: CaseResult | None) -> str:
        if not (earlier and earlier.attempts):
            return "the report has no trial of it"
        if self._is_finished:
            return f"its traces are missing, as when a shard is merged without its {TRACES}"
        return "regrading stopped before it got this far"

    async def _regrade_case(
        self, slot: Slot, case: Case, defined: CaseRun, earlier: CaseResult, traces: list[SavedTrace]
    ) -> tuple[list[Trial], Regrading]:
        tally = Tally(earlier.passes, earlier.trials)
        if not earlier.attempts or len(traces) != len(earlier.attempts):
            return [], Regrading(tally, needs_run="not all of its traces were saved")
        is_same = (defined.fingerprint, self._today.harness) == (earlier.fingerprint, self._saved.harness)
        edited_file = self._changed_file(case)
        graded = []
        try:
            for trial, saved in zip(earlier.attempts, traces, strict=True):
                require_same_input(self.examiner.given(case), saved)
                require_same_prices(case, self._saved, self._today)
                if saved.redacted and is_same and not edited_file:
                    log.info("%s: the saved grade stands, since its trace was redacted", case.name)
                    graded.append((trial, saved.trace))  # the same checks saw more then than they could now
                    continue
                require_evidence(case, saved)
                require_no_stragglers(defined, earlier, saved)
                trace = replace(saved.trace, rulings=await self._rulings(slot, case, saved.trace, edited_file))
                graded.append(await self.examiner.examine(case, trial.purpose, trace, trial.retries))
                for call in graded[-1][1].other_calls[len(trace.other_calls) :]:  # the judge's, if it was asked anew
                    self._meter.add(call)
        except NeedsRun as why:
            return [], Regrading(tally, needs_run=str(why))
        for (_, trace), saved in zip(graded, traces, strict=True):
            self.examiner.keep(case, trace, saved.redacted)
        trials = [trial for trial, _ in graded]
        changed = sum(_gist(now) != _gist(then) for now, then in zip(trials, earlier.attempts, strict=True))
        return trials, Regrading(tally, changed)

    def _changed_file(self, case: Case) -> str | None:
        """One that its validators name, such as a golden answer."""
        facts = [self._tracer.validators[checks.validator] for checks in case.all_checks if checks.validator]
        texts = [text for found in facts for text in (*found.texts, *found.patterns)]
        return (
            changed_file(self._fixtures.of(case), texts, self._job.suite, self._saved, self._today) if facts else None
        )

    async def _rulings(self, slot: Slot, case: Case, trace: Trace, edited_file: str | None) -> tuple[Ruling, ...]:
        """Validators are asked again where they can be. The judge costs money, so its earlier rulings stand."""
        earlier = {(ruling.place, ruling.question): ruling for ruling in trace.rulings if not ruling.failure}
        judge, rulings, to_ask = self._job.suite.judge, [], []
        for place, checks in enumerate(case.all_checks):
            for index, rubric in enumerate(checks.rubrics):
                if judge and (ruling := earlier.get((place, judge_question(judge, rubric.wording)))):
                    log.info("%s: the judge's saved ruling stands", case.name)
                    rulings.append(replace(ruling, index=index))
        for place, request in validations(case, trace):
            if trace.failure and not any(ruled == place for ruled, _ in earlier):
                continue  # the trial broke off before it could be asked
            facts = self._tracer.validators[request.reference]
            ruling = earlier.get((place, validator_question(request.reference, facts.digest, request.expected)))
            stands = ruling is not None and not edited_file
            if not (hindrance := self._hindrance(case, trace, request, stands)):
                to_ask.append((place, request))
            elif ruling and stands:
                log.info("%s: the saved ruling of %s stands, since it %s", case.name, request.reference, hindrance)
                rulings.append(ruling)
            else:
                cause = f"{quote(edited_file)} changed, and " if edited_file else ""
                raise NeedsRun(f"{cause}the validator {quote(request.reference)} {hindrance}")
        asked = await self._tracer.validate_saved(slot, case, to_ask) if to_ask else ()
        for (place, request), now in zip(to_ask, asked, strict=True):
            then = earlier.get((place, now.question))
            if then and not edited_file and (now.failure or now.value != then.value):
                raise NeedsRun(
                    f"the validator {quote(request.reference)} is unchanged but rules otherwise on the same trace, "
                    "so it depends on something that was not kept"
                )
        return (*rulings, *asked)

    def _hindrance(self, case: Case, trace: Trace, request: Validate, has_ruled: bool) -> str | None:
        """Why this validator cannot be asked outside a trial. If it `has_ruled`, a wrong answer would be noticed."""
        facts = self._tracer.validators[request.reference]
        if facts.uses_workspace:
            return "needs the trial's directory, which was not kept"
        if not trace.turns[request.turn].answer_is_data:
            return "needs the agent's own object as the answer, which was not kept"
        link = link_to_trial(request.reference, facts, self._job.suite, self._tools)
        if link and case.mock_tools:
            return f"uses {quote(link)}, and so might call a tool that is mocked only in a trial"
        if link and not has_ruled:
            return f"uses {quote(link)}, and so might read what a trial leaves behind"
        return None


def _gist(trial: Trial) -> tuple[str, list[str]]:
    return trial.outcome, [check.check for check in trial.checks if check.outcome != "passed"]
