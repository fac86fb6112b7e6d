"""One commit's agent, started: this change's, or the base's."""

import contextlib
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from eval_core.model.case import Case
from eval_core.model.run import Mode, Run
from eval_core.model.suite import Suite
from eval_core.model.trace import Trace
from eval_core.model.trial import Trial
from eval_core.pipeline.base.routes import MOST_ROUTES, routes_in
from eval_core.pipeline.definitions import Loaded, new_run
from eval_core.pipeline.examiner import Examiner
from eval_core.pipeline.job import Job
from eval_core.pipeline.menus import Menus
from eval_core.project.environment import Environment
from eval_core.project.fixtures import Fixtures
from eval_core.project.site import Site
from eval_core.runner.budget import Budget
from eval_core.runner.pool import Pool, Slot
from eval_core.runner.scheduler import Assignment, Scheduler
from eval_core.runner.server_process import ServerProcess
from eval_core.runner.tracer import Tracer
from eval_core.store.recordings import Shelf
from eval_core.store.redaction import Redactor

if TYPE_CHECKING:
    from eval_core.pipeline.archivist import Archivist
    from eval_core.pipeline.base.surroundings import Surveyor


class Shared:
    """What the sides of one job have in common. `progress` gets the trials done and planned so far.

    `cleanup` ends the sides, and must be closed while the event loop still runs.
    """

    def __init__(self, job: Job, site: Site, redact: Redactor, progress: Callable[[int, int], None]) -> None:
        self.job = job
        self.site = site
        self.redact = redact
        self.cleanup = contextlib.ExitStack()
        self.budget = Budget(job.suite.limits.max_calls, job.suite.limits.max_cost, job.share)
        self.scheduler = Scheduler(job.suite.limits.concurrency, self.budget)
        self._progress = progress
        self._done = self._planned = 0

    @cached_property
    def surveyor(self) -> "Surveyor":
        from eval_core.pipeline.base.surroundings import Surveyor

        return Surveyor(self.job.suite, self.job.environment.variables, self.redact)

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
        self.examiner = Examiner(tracer, self._loaded.fixtures.digests, shared.redact)
        self.is_timed = any(checks.max_seconds for case in suite.cases for checks in case.all_checks)
        self.routes: set[str] = set()
        self.menus = Menus(suite, shared.redact)

    @classmethod
    async def start(
        cls,
        suite: Suite,
        environment: Environment,
        shared: Shared,
        spare: ServerProcess | None = None,
        shelf: Shelf | None = None,
        prepare: Callable[[Pool], None] = lambda pool: None,
    ) -> Self:
        """With a `shelf` of recordings, it can be loaded without a key. `prepare` comes before any worker is used."""
        suite, keys = replace(suite, limits=shared.job.suite.limits), shelf.suite.keys if shelf else ()
        tracer = Tracer(suite, environment, shared.redact, spare=spare, keys=keys)
        shared.cleanup.callback(tracer.close)
        prepare(tracer.pool)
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

    def slot(self, lane: int) -> Slot:
        return self.tracer.pool.slots(lane + 1)[lane]

    def take(self, slot: Slot, case: Case) -> Awaitable[Trace]:
        return self.tracer.trace(slot, case, self.archivist.tape_for(slot) if self.archivist else None)

    async def examine(self, assignment: Assignment, trace: Trace, retries: int) -> tuple[Trial, Trace]:
        """Every attempt comes through here, the retried ones too."""
        try:
            trial, trace = await self.examiner.examine(assignment.case, assignment.purpose, trace, retries)
        finally:
            self._shared.budget.meter.add_trace(trace)
        self.menus.add(assignment.case.name, trace)
        return trial, trace

    def define(self, mode: Mode) -> Run:
        return new_run(self._suite, mode, self._loaded, self._shared.redact, self._shared.job.folder)

    def keep(self, slot: Slot, case: Case, trial: Trial, trace: Trace) -> None:
        """Of a trial of this change."""
        self.examiner.keep(case, trace)
        self._shared.budget.meter.add_answers(trace)
        if self.archivist:
            self.archivist.add(slot, case, trial, trace)
        if self._shared.job.mode == "record" and len(self.routes) < MOST_ROUTES:
            self.routes |= routes_in(trace)
