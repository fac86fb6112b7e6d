"""Run, plan more trials, run them, decide."""

import asyncio
import contextlib
import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from eval_core.errors import CannotJudge, UsageError
from eval_core.gate.base import plan_base, reason_to_distrust
from eval_core.gate.compare import compare, require_same_suite
from eval_core.gate.decide import decide
from eval_core.gate.plan import Request, plan, with_trials
from eval_core.job import Job, Live, refusal, selected_cases
from eval_core.model.case import Case
from eval_core.model.report import Report
from eval_core.model.run import Mode, Obstacle, Run
from eval_core.model.suite import Suite
from eval_core.model.text import printable
from eval_core.model.trial import Trial
from eval_core.paths import folders_up
from eval_core.runner.briefing import secret_variables
from eval_core.runner.definitions import new_run
from eval_core.runner.environment import Environment
from eval_core.runner.redaction import Redactor
from eval_core.runner.scheduler import Budget, Scheduler

Trials = dict[str, list[Trial]]


def run_job(job: Job) -> Report:
    pipeline = _Pipeline(job)
    asyncio.run(pipeline.run())
    return pipeline.report()


def unjudged(job: Job, why: CannotJudge) -> Report:
    """The report of a job that could not start."""
    pipeline = _Pipeline(job)
    pipeline.stop(why)
    return pipeline.report()


class _Pipeline:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._selected = {case.name for case in selected_cases(job)}
        self._redact = Redactor({**os.environ, **job.environment.variables}, secret_variables(job.suite))
        self._redact.learn_from_files(folders_up(job.suite.root))
        self._budget = Budget(job.suite.limits.max_calls)
        self._schedulers = contextlib.ExitStack()
        self._began = time.monotonic()
        self._run: Run | None = None
        self._obstacles: tuple[Obstacle, ...] = ()
        self._done = self._planned = 0

    async def run(self) -> None:
        most_seconds = self._job.suite.limits.max_run_sec
        asyncio.get_running_loop().call_soon(self._job.while_starting)
        try:
            with _cancelled_by_signals(), self._schedulers:
                async with asyncio.timeout(most_seconds):
                    await self._gather()
        except TimeoutError:
            self.stop(CannotJudge(f"the run reached its cap of {most_seconds:g} s"))
        except asyncio.CancelledError:
            self.stop(CannotJudge("the run was cancelled"))
        except CannotJudge as why:
            self.stop(why)

    def stop(self, why: CannotJudge) -> None:
        self._obstacles = (
            Obstacle(printable(self._redact(why.reason)), printable(self._redact(why.detail)), why.in_agent),
        )

    def report(self) -> Report:
        """With the trials that finished. A run that stopped before its validators were read is not compared."""
        run = self._run or self._narrowed(self._define(self._job.suite, self._job.mode, {}))
        return decide(replace(run, obstacles=self._obstacles, seconds=round(time.monotonic() - self._began, 3)))

    async def _gather(self) -> None:
        job, baseline = self._job, self._job.baseline
        scheduler = self._scheduler(job.suite, job.environment)
        whole = self._define(job.suite, job.mode, await scheduler.start())
        if isinstance(baseline, Live):
            await self._gather_against(whole, scheduler, baseline)
            return
        if baseline:
            if baseline.source:
                require_same_suite(whole, baseline.report, baseline.source)
            whole = compare(whole, baseline.report, baseline.origin)
        self._run = self._narrowed(whole)
        while requests := plan(self._run):
            await self._advance(self._run, scheduler, requests)

    async def _gather_against(self, whole: Run, scheduler: Scheduler, live: Live) -> None:
        with _blaming_the_base(live):
            base_scheduler = self._scheduler(live.suite, live.environment)
            base = replace(self._define(live.suite, "record", await base_scheduler.start()), commit=live.commit)
        self._run = self._narrowed(compare(whole, decide(base), live.origin))
        while True:
            if names := plan_base(self._run, base):
                with _blaming_the_base(live):
                    base = with_trials(base, await self._record_base(base, names, base_scheduler))
                recorded = decide(base)
                compared = self._narrowed(compare(whole, recorded, live.origin))
                self._run = replace(
                    with_trials(compared, _trials_of(self._run)), base_calls=recorded.summary.agent_calls
                )
            elif reason := reason_to_distrust(self._run, base):
                raise refusal(live.origin, f"{reason}; it may lack a file that git does not track")
            elif requests := plan(self._run):
                await self._advance(self._run, scheduler, requests)
            else:
                return

    async def _record_base(self, base: Run, names: set[str], scheduler: Scheduler) -> Trials:
        part = replace(base, partial=True, cases=tuple(case for case in base.cases if case.name in names))
        while requests := plan(part):
            await self._try(scheduler, requests, trials := defaultdict[str, list[Trial]](list))
            if errors := [trial for done in trials.values() for trial in done if trial.outcome == "error"]:
                raise CannotJudge(errors[0].message)
            part = with_trials(part, trials)
        return _trials_of(part)

    async def _advance(self, run: Run, scheduler: Scheduler, requests: list[Request]) -> None:
        trials: Trials = defaultdict(list)
        try:
            await self._try(scheduler, requests, trials)
        finally:
            self._run = with_trials(run, trials)

    async def _try(self, scheduler: Scheduler, requests: list[Request], trials: Trials) -> None:
        def finished(case: Case, trial: Trial) -> None:
            trials[case.name].append(trial)
            self._done += 1
            self._job.progress(self._done, self._planned)

        # Round by round, so that a run that is cut short has seen as many cases as it could.
        rounds = range(max(request.trials for request in requests))
        jobs = [(r.case, r.purpose) for number in rounds for r in requests if number < r.trials]
        self._planned += len(jobs)
        self._job.progress(self._done, self._planned)
        await scheduler.run(jobs, finished)

    def _scheduler(self, suite: Suite, environment: Environment) -> Scheduler:
        scheduler = Scheduler(replace(suite, limits=self._job.suite.limits), environment, self._redact, self._budget)
        self._schedulers.callback(scheduler.close)
        return scheduler

    def _define(self, suite: Suite, mode: Mode, digests: dict[str, str]) -> Run:
        return new_run(suite, mode, digests, self._redact, self._job.folder)

    def _narrowed(self, whole: Run) -> Run:
        job = self._job
        return replace(
            whole,
            commit=job.commit,
            introduces_suite=job.introduces_suite,
            partial=bool(job.tags or job.names),
            shard=job.shard,
            sharded=job.shard is not None,
            least_trials=job.trials,
            cases=tuple(case for case in whole.cases if case.name in self._selected),
        )


def _trials_of(run: Run) -> Trials:
    return {case.name: list(case.attempts) for case in run.cases}


@contextlib.contextmanager
def _blaming_the_base(live: Live) -> Iterator[None]:
    try:
        yield
    except CannotJudge as why:
        raise refusal(live.origin, why.reason, why.detail) from None
    except UsageError as error:
        raise refusal(live.origin, "its suite has mistakes", str(error)) from None


@contextlib.contextmanager
def _cancelled_by_signals() -> Iterator[None]:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    if task is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = {
        number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(task.cancel))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
