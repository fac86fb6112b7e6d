"""Run, plan more trials, run them, decide."""

import asyncio
import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from eval_core.errors import CannotJudge
from eval_core.gate.base import plan_base, reason_to_distrust
from eval_core.gate.compare import compare, require_same_suite
from eval_core.gate.decide import decide
from eval_core.gate.plan import plan, with_trials
from eval_core.gate.standing import Request
from eval_core.log import log, redacting
from eval_core.model.case import Case
from eval_core.model.run import Mode, Obstacle, Run
from eval_core.model.suite import Suite
from eval_core.model.trace import Trace
from eval_core.model.trial import Trial
from eval_core.pipeline.base_commit import LiveBase, blaming_the_base, prepare_base
from eval_core.pipeline.definitions import new_run
from eval_core.pipeline.examiner import Examiner
from eval_core.pipeline.job import Job
from eval_core.pipeline.results import Results, results_of
from eval_core.pipeline.supervision import CANCELLED, obstacle_of, redactor_for, supervise
from eval_core.project.checkout import BaseCommit, refusal
from eval_core.project.environment import Environment
from eval_core.project.site import Site
from eval_core.render.excerpts import with_excerpts
from eval_core.runner.scheduler import Assignment, Budget, Scheduler
from eval_core.runner.tracer import Tracer
from eval_core.store.reports import StoredBaseline
from eval_core.store.traces import Spool

TrialsByCase = dict[str, list[Trial]]


class Onlooker(NamedTuple):
    """`progress` gets the trials done and planned so far. `while_starting` is done while the first worker starts."""

    progress: Callable[[int, int], None] = lambda done, planned: None
    while_starting: Callable[[], None] = lambda: None


def run_job(job: Job, onlooker: Onlooker | None = None, site: Site | None = None) -> Results:
    pipeline = _Pipeline(job, onlooker or Onlooker())
    with contextlib.closing(site or Site(job.environment)) as site, redacting(pipeline.redact):
        try:
            pipeline.run(site)
        except CannotJudge as why:
            return pipeline.results(why)
        except KeyboardInterrupt:
            return pipeline.results(CannotJudge(CANCELLED))
        return pipeline.results()


def unjudged(job: Job, why: CannotJudge) -> Results:
    """Of a job that could not start."""
    return _Pipeline(job, Onlooker()).results(why)


class _Side(NamedTuple):
    """One commit's agent, started."""

    cases: dict[str, Case]
    digests: Mapping[str, str]
    scheduler: Scheduler
    examiner: Examiner


class _Pipeline:
    def __init__(self, job: Job, onlooker: Onlooker) -> None:
        self._job = job
        self._onlooker = onlooker
        self.redact = redactor_for(job)
        self._budget = Budget(job.suite.limits.max_calls)
        self._began = time.monotonic()
        self._introduces_suite = False
        self._run: Run | None = None
        self._spool: Spool | None = None
        self._done = self._planned = 0

    def run(self, site: Site) -> None:
        job, found = self._job, self._job.baseline
        if job.workflow:
            from eval_core.ci.lookup import look_up_baseline

            found = look_up_baseline(job.workflow, job.mode)
            self._introduces_suite = found is None
        baseline = prepare_base(found, job.suite, site) if isinstance(found, BaseCommit) else found
        suite, environment = site.ready_head(job.suite)
        self._began = time.monotonic()
        supervise(partial(self._gather, suite, environment, baseline), job.suite.limits.max_run_sec)

    def results(self, stopped: CannotJudge | None = None) -> Results:
        """With the trials that finished. A run that stopped before its validators were read is not compared."""
        run = self._run or self._narrowed(self._define(self._job.suite, self._job.mode, {}))
        obstacles: tuple[Obstacle, ...] = (obstacle_of(stopped, self.redact),) if stopped else ()
        report = decide(replace(run, obstacles=obstacles, seconds=round(time.monotonic() - self._began, 3)))
        with contextlib.closing(self._spool or Spool(self.redact)) as spool:
            return results_of(with_excerpts(report, spool.trace), spool.seal(case.name for case in report.cases))

    async def _gather(
        self,
        suite: Suite,
        environment: Environment,
        baseline: StoredBaseline | LiveBase | None,
        cleanup: contextlib.ExitStack,
    ) -> None:
        asyncio.get_running_loop().call_soon(self._onlooker.while_starting)
        head = await self._start(suite, environment, cleanup)
        self._spool = head.examiner.spool
        whole = self._define(suite, self._job.mode, head.digests)
        if isinstance(baseline, LiveBase):
            await self._gather_against(whole, head, baseline, cleanup)
            return
        if baseline:
            earlier = baseline.report
            log.info(
                "The baseline is %s: commit %s, recorded %s",
                baseline.source or baseline.origin.label,
                earlier.commit or "unknown",
                earlier.created,
            )
            if baseline.source:
                require_same_suite(whole, earlier, baseline.source)
            whole = compare(whole, earlier, baseline.origin)
        else:
            log.info("There is no baseline, so every case is new")
        self._run = self._narrowed(whole)
        while requests := plan(self._run):
            await self._advance(self._run, head, requests)

    async def _gather_against(self, whole: Run, head: _Side, live: LiveBase, cleanup: contextlib.ExitStack) -> None:
        with blaming_the_base(live.origin):
            side = await self._start(live.suite, live.environment, cleanup)
        cleanup.callback(side.examiner.spool.close)
        base = replace(self._define(live.suite, "record", side.digests), commit=live.commit)
        self._run = self._narrowed(compare(whole, decide(base), live.origin))
        while True:
            if names := plan_base(self._run, base):
                with blaming_the_base(live.origin):
                    base = with_trials(base, await self._record_base(base, names, side))
                recorded = with_excerpts(decide(base), side.examiner.spool.trace)
                compared = self._narrowed(compare(whole, recorded, live.origin))
                self._run = replace(
                    with_trials(compared, _trials_of(self._run)), base_calls=recorded.summary.agent_calls
                )
            elif reason := reason_to_distrust(self._run, base):
                raise refusal(live.origin, f"{reason}; it may lack a file that git does not track")
            elif requests := plan(self._run):
                await self._advance(self._run, head, requests)
            else:
                return

    async def _record_base(self, base: Run, names: set[str], side: _Side) -> TrialsByCase:
        log.info("Turning to the base commit")
        part = replace(base, partial=True, cases=tuple(case for case in base.cases if case.name in names))
        while requests := plan(part):
            await self._try(side, requests, trials := defaultdict[str, list[Trial]](list))
            if errors := [trial for done in trials.values() for trial in done if trial.outcome == "error"]:
                raise CannotJudge(errors[0].message)
            part = with_trials(part, trials)
        return _trials_of(part)

    async def _advance(self, run: Run, side: _Side, requests: Sequence[Request]) -> None:
        trials: TrialsByCase = defaultdict(list)
        try:
            await self._try(side, requests, trials)
        finally:
            self._run = with_trials(run, trials)

    async def _try(self, side: _Side, requests: Sequence[Request], trials: TrialsByCase) -> None:
        def finished(case: Case, trial: Trial, trace: Trace) -> None:
            trials[case.name].append(trial)
            side.examiner.keep(case, trace)
            self._done += 1
            self._onlooker.progress(self._done, self._planned)

        # Round by round, so that a run that is cut short has seen as many cases as it could.
        rounds = range(max(request.trials for request in requests))
        assignments = [Assignment(side.cases[r.case], r.purpose) for n in rounds for r in requests if n < r.trials]
        for purpose, count in Counter(assignment.purpose for assignment in assignments).items():
            log.info("Running %d `%s` trials, of %d cases", count, purpose, len(requests))
        self._planned += len(assignments)
        self._onlooker.progress(self._done, self._planned)
        await side.scheduler.run(assignments, finished)

    async def _start(self, suite: Suite, environment: Environment, cleanup: contextlib.ExitStack) -> _Side:
        tracer = Tracer(replace(suite, limits=self._job.suite.limits), environment, self.redact)
        cleanup.callback(tracer.close)
        await tracer.start()
        examiner = Examiner(suite, tracer.briefing.workspace, self.redact)
        cases = {case.name: case for case in suite.cases}
        return _Side(cases, tracer.digests, Scheduler(tracer, examiner.examine, self._budget), examiner)

    def _define(self, suite: Suite, mode: Mode, digests: Mapping[str, str]) -> Run:
        return new_run(suite, mode, digests, self.redact, self._job.folder)

    def _narrowed(self, whole: Run) -> Run:
        job = self._job
        selected = {case.name for case in job.cases}
        return replace(
            whole,
            commit=job.commit,
            introduces_suite=self._introduces_suite,
            partial=job.is_partial,
            shard=job.shard,
            sharded=job.shard is not None,
            least_trials=job.trials,
            cases=tuple(case for case in whole.cases if case.name in selected),
        )


def _trials_of(run: Run) -> TrialsByCase:
    return {case.name: list(case.attempts) for case in run.cases}
