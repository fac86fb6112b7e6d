"""One commit's agent, started: this change's, or the base's."""

import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Self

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
from eval_core.runner.pool import Slot
from eval_core.runner.scheduler import Assignment, Scheduler
from eval_core.runner.server_process import ServerProcess
from eval_core.runner.tracer import Tracer
from eval_core.store.recordings import Shelf
from eval_core.store.redaction import Redactor

if TYPE_CHECKING:
    from eval_core.pipeline.archivist import Archivist
    from eval_core.pipeline.replaying import StandIn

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
    """With an `archivist`, its trials are recorded."""

    def __init__(self, tracer: Tracer, shared: Shared) -> None:
        suite = self._suite = tracer.suite
        self.tracer = tracer
        self.archivist: Archivist | None = None
        self._shared = shared
        self._loaded = Loaded(
            tracer.validators, tracer.tools, Fixtures(suite, tracer.briefing.workspace, tracer.validators)
        )
        self.cases = {case.name: case for case in suite.cases}
        self.examiner = Examiner(suite, tracer.briefing.workspace, self._loaded.fixtures.digests, shared.redact)
        self._scheduler = Scheduler(tracer, self._take, self._examine, shared.budget, shared.admission)

    @classmethod
    async def start(
        cls,
        suite: Suite,
        environment: Environment,
        shared: Shared,
        cleanup: contextlib.ExitStack,
        spare: ServerProcess | None = None,
        shelf: Shelf | None = None,
    ) -> Self:
        """With a `shelf` of recordings, it can be loaded without a key."""
        suite, keys = replace(suite, limits=shared.job.suite.limits), shelf.suite.keys if shelf else ()
        tracer = Tracer(suite, environment, shared.redact, spare=spare, keys=keys)
        cleanup.callback(tracer.close)
        player = None
        if shelf and shelf.suite.loading:
            from eval_core.capture.replay.player import Player

            player = Player(shelf.suite.loading, None, "", shared.redact)
        try:
            await tracer.start(player)
        finally:
            for call in tracer.probe_calls:
                shared.budget.meter.add(call)
        return cls(tracer, shared)

    def _take(self, slot: Slot, case: Case) -> Awaitable[Trace]:
        return self.tracer.trace(slot, case, self.archivist.tape_for(slot) if self.archivist else None)

    async def _examine(self, assignment: Assignment, trace: Trace, retries: int) -> tuple[Trial, Trace]:
        """Every attempt comes through here, the retried ones too."""
        try:
            trial, trace = await self.examiner.examine(assignment, trace, retries)
        finally:
            self._shared.budget.meter.add_trace(trace)
        return trial, trace

    def define(self, mode: Mode) -> Run:
        return new_run(self._suite, mode, self._loaded, self._shared.redact, self._shared.job.folder)

    async def run(self, requests: Sequence[Request], trials: TrialsByCase, stand_in: "StandIn | None" = None) -> None:
        """Adds to `trials` as it goes, so that they outlast a run that is cut short.

        A case of which the `stand_in` has said nothing yet is replayed first. Its trial follows at once if it differs,
        so that replays fill the waits for the model.
        """

        async def is_spared(slot: Slot, case: Case) -> bool:
            is_same = stand_in is not None and await stand_in.is_same(slot, case)
            self._shared.count(done=is_same)
            return is_same

        def assign(request: Request) -> Assignment:
            replays = stand_in is not None and request.case not in stand_in.replays
            return Assignment(self.cases[request.case], request.purpose, is_spared if replays else None)

        def finished(slot: Slot, case: Case, trial: Trial, trace: Trace) -> None:
            trials.setdefault(case.name, []).append(trial)
            if trial.purpose != "control":
                self.examiner.keep(case, trace)
            if self.archivist:
                self.archivist.add(slot, case, trial, trace)
            self._shared.count(done=1)

        # Round by round, so that a run that is cut short has seen as many cases as it could.
        rounds = range(max((request.trials for request in requests), default=0))
        assignments = [assign(request) for n in rounds for request in requests if n < request.trials]
        for purpose, count in Counter(assignment.purpose for assignment in assignments).items():
            log.info("Running %s of %s", counted(count, f"`{purpose}` trial"), listed([r.case for r in requests]))
        self._shared.count(planned=len(assignments))
        await self._scheduler.run(assignments, finished)
