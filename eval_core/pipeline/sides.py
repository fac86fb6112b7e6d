"""One commit's agent, started: this change's, or the base's."""

import contextlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Self

from msgspec.structs import replace

from eval_core.gate.standing import Request
from eval_core.log import log
from eval_core.model.case import Case
from eval_core.model.run import Mode, Run
from eval_core.model.suite import Suite
from eval_core.model.text import counted, listed
from eval_core.model.trace import Trace
from eval_core.model.trial import Trial
from eval_core.pipeline.definitions import Loaded, new_run
from eval_core.pipeline.examiner import Examiner
from eval_core.pipeline.job import Job
from eval_core.project.environment import Environment
from eval_core.project.fixtures import Fixtures
from eval_core.runner.admission import Admission
from eval_core.runner.budget import Budget
from eval_core.runner.scheduler import Assignment, Scheduler
from eval_core.runner.server_process import ServerProcess
from eval_core.runner.tracer import Tracer
from eval_core.store.redaction import Redactor

TrialsByCase = dict[str, list[Trial]]


class Shared:
    """What the sides of one job have in common. `progress` gets the trials done and planned so far."""

    def __init__(self, job: Job, redact: Redactor, progress: Callable[[int, int], None]) -> None:
        self.job = job
        self.redact = redact
        self.budget = Budget(job.suite.limits.max_calls, job.suite.limits.max_cost)
        self.admission = Admission()
        self._progress = progress
        self._done = self._planned = 0

    def count(self, done: int = 0, planned: int = 0) -> None:
        self._done += done
        self._planned += planned
        self._progress(self._done, self._planned)


class Side:
    def __init__(self, tracer: Tracer, shared: Shared) -> None:
        suite = self._suite = tracer.suite
        self._shared = shared
        self._loaded = Loaded(
            tracer.validators, tracer.tools, Fixtures(suite, tracer.briefing.workspace, tracer.validators)
        )
        self.cases = {case.name: case for case in suite.cases}
        self.examiner = Examiner(suite, tracer.briefing.workspace, self._loaded.fixtures.digests, shared.redact)
        self._scheduler = Scheduler(tracer, self._examine, shared.budget, shared.admission)

    @classmethod
    async def start(
        cls,
        suite: Suite,
        environment: Environment,
        shared: Shared,
        cleanup: contextlib.ExitStack,
        spare: ServerProcess | None = None,
    ) -> Self:
        tracer = Tracer(replace(suite, limits=shared.job.suite.limits), environment, shared.redact, spare=spare)
        cleanup.callback(tracer.close)
        await tracer.start()
        return cls(tracer, shared)

    async def _examine(self, assignment: Assignment, trace: Trace, retries: int) -> tuple[Trial, Trace]:
        """Every attempt comes through here, the retried ones too."""
        try:
            trial, trace = await self.examiner.examine(assignment, trace, retries)
        finally:
            self._shared.budget.meter.add_trace(trace)
        return trial, trace

    def define(self, mode: Mode) -> Run:
        return new_run(self._suite, mode, self._loaded, self._shared.redact, self._shared.job.folder)

    async def run(self, requests: Sequence[Request], trials: TrialsByCase) -> None:
        """Adds to `trials` as it goes, so that they outlast a run that is cut short."""

        def finished(case: Case, trial: Trial, trace: Trace) -> None:
            trials.setdefault(case.name, []).append(trial)
            if trial.purpose != "control":
                self.examiner.keep(case, trace)
            self._shared.count(done=1)

        # Round by round, so that a run that is cut short has seen as many cases as it could.
        rounds = range(max((request.trials for request in requests), default=0))
        assignments = [Assignment(self.cases[r.case], r.purpose) for n in rounds for r in requests if n < r.trials]
        for purpose, count in Counter(assignment.purpose for assignment in assignments).items():
            log.info("Running %s of %s", counted(count, f"`{purpose}` trial"), listed([r.case for r in requests]))
        self._shared.count(planned=len(assignments))
        await self._scheduler.run(assignments, finished)
