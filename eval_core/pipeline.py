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
from eval_core.gate.base import never_answered, plan_base
from eval_core.gate.compare import compare, require_same_suite
from eval_core.gate.decide import decide
from eval_core.gate.plan import Request, plan, with_trials
from eval_core.job import Job, Live, selected_cases
from eval_core.model.case import Case
from eval_core.model.report import Report
from eval_core.model.run import Mode, Obstacle, Run
from eval_core.model.suite import Suite
from eval_core.model.text import printable
from eval_core.model.trial import Trial
from eval_core.runner.briefing import secret_variables
from eval_core.runner.definitions import new_run
from eval_core.runner.environment import Environment
from eval_core.runner.redaction import Redactor
from eval_core.runner.scheduler import Budget, Scheduler


def run_job(job: Job) -> Report:
    return decide(asyncio.run(_Pipeline(job).run()))


def unjudged(job: Job, why: CannotJudge) -> Report:
    """The report of a job that could not start."""
    return decide(_Pipeline(job).stopped(why))


class _Pipeline:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._selected = {case.name for case in selected_cases(job)}
        self._redact = Redactor({**os.environ, **job.environment.variables}, secret_variables(job.suite))
        self._budget = Budget(job.suite.limits.max_calls)
        self._began = time.monotonic()
        self._run: Run | None = None
        self._done = self._planned = 0

    async def run(self) -> Run:
        most_seconds = self._job.suite.limits.max_run_sec
        try:
            with _cancelled_by_signals(), contextlib.ExitStack() as schedulers:
                async with asyncio.timeout(most_seconds):
                    return self._timed(await self._gather(schedulers))
        except TimeoutError:
            return self.stopped(CannotJudge(f"the run reached its cap of {most_seconds:g} s"))
        except asyncio.CancelledError:
            return self.stopped(CannotJudge("the run was cancelled"))
        except CannotJudge as why:
            return self.stopped(why)

    def stopped(self, why: CannotJudge) -> Run:
        """With the trials that had finished. One that stopped before its validators were read is not compared."""
        run = self._run or self._narrowed(self._define(self._job.suite, self._job.mode, {}))
        obstacle = Obstacle(printable(self._redact(why.reason)), printable(self._redact(why.detail)))
        return self._timed(replace(run, obstacles=(obstacle,)))

    def _timed(self, run: Run) -> Run:
        return replace(run, seconds=round(time.monotonic() - self._began, 3))

    def _scheduler(self, suite: Suite, environment: Environment, schedulers: contextlib.ExitStack) -> Scheduler:
        scheduler = Scheduler(replace(suite, limits=self._job.suite.limits), environment, self._redact, self._budget)
        schedulers.callback(scheduler.close)
        return scheduler

    async def _gather(self, schedulers: contextlib.ExitStack) -> Run:
        job, baseline = self._job, self._job.baseline
        scheduler = self._scheduler(job.suite, job.environment, schedulers)
        whole = self._define(job.suite, job.mode, await scheduler.start())
        if isinstance(baseline, Live):
            return await self._gather_against(whole, scheduler, baseline, schedulers)
        if baseline:
            if baseline.source:
                require_same_suite(whole, baseline.report, baseline.source)
            whole = compare(whole, baseline.report, baseline.origin)
        self._run = self._narrowed(whole)
        while requests := plan(self._run):
            await self._advance(scheduler, requests)
        return self._run

    async def _gather_against(
        self, whole: Run, scheduler: Scheduler, live: Live, schedulers: contextlib.ExitStack
    ) -> Run:
        base_scheduler = self._scheduler(live.suite, live.environment, schedulers)
        with _blaming_the_base(live):
            base = replace(self._define(live.suite, "record", await base_scheduler.start()), commit=live.commit)
        self._run = self._narrowed(compare(whole, decide(base), live.origin))
        while True:
            if names := plan_base(self._run, base):
                with _blaming_the_base(live):
                    base = await self._record_base(base, names, base_scheduler, live.suite)
                trials = {case.name: list(case.attempts) for case in self._run.cases}
                recorded = decide(base)
                compared = self._narrowed(compare(whole, recorded, live.origin))
                self._run = replace(with_trials(compared, trials), base_calls=recorded.summary.agent_calls)
            elif never_answered(base):
                self._run = replace(self._narrowed(whole), base_calls=self._run.base_calls)
                with _blaming_the_base(live):
                    raise CannotJudge(next(case.attempts[0].message for case in base.cases if case.attempts))
            elif requests := plan(self._run):
                await self._advance(scheduler, requests)
            else:
                return self._run

    async def _record_base(self, base: Run, names: set[str], scheduler: Scheduler, suite: Suite) -> Run:
        part = replace(base, partial=True, cases=tuple(case for case in base.cases if case.name in names))
        while requests := plan(part):
            trials: dict[str, list[Trial]] = defaultdict(list)
            await self._try(scheduler, suite, requests, trials)
            if errors := [trial for done in trials.values() for trial in done if trial.outcome == "error"]:
                raise CannotJudge(errors[0].message)
            part = with_trials(part, trials)
        return with_trials(base, {case.name: list(case.attempts) for case in part.cases})

    async def _advance(self, scheduler: Scheduler, requests: list[Request]) -> None:
        assert self._run is not None
        trials: dict[str, list[Trial]] = defaultdict(list)
        try:
            await self._try(scheduler, self._job.suite, requests, trials)
        finally:
            self._run = with_trials(self._run, trials)

    async def _try(
        self, scheduler: Scheduler, suite: Suite, requests: list[Request], trials: dict[str, list[Trial]]
    ) -> None:
        def finished(case: Case, trial: Trial) -> None:
            trials[case.name].append(trial)
            self._done += 1
            self._job.progress(self._done, self._planned)

        cases = {case.name: case for case in suite.cases}
        # Round by round, so that a run that is cut short has seen as many cases as it could.
        rounds = range(max(request.trials for request in requests))
        jobs = [(cases[r.case], r.purpose) for number in rounds for r in requests if number < r.trials]
        self._planned += len(jobs)
        self._job.progress(self._done, self._planned)
        await scheduler.run(jobs, finished)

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


@contextlib.contextmanager
def _blaming_the_base(live: Live) -> Iterator[None]:
    try:
        yield
    except (CannotJudge, UsageError) as why:
        detail = why.detail if isinstance(why, CannotJudge) else ""
        reason = why.reason if isinstance(why, CannotJudge) else str(why)
        raise CannotJudge(
            f"the comparison with {live.origin.label} is refused, since it cannot be run: {reason}", detail
        ) from None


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
