"""A job from start to end: find its baseline, start the agent, gather trials, and decide."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from msgspec.structs import replace

from eval_core.errors import CannotJudge
from eval_core.gate.decide import decide
from eval_core.gate.replays import with_replays
from eval_core.log import log, redacting
from eval_core.model.run import Obstacle, Run
from eval_core.model.suite import Suite
from eval_core.pipeline.base.base_commit import ReadyCommit, prepare_base
from eval_core.pipeline.base.routes import route_through
from eval_core.pipeline.base.second_opinion import second_opinion_for
from eval_core.pipeline.definitions import new_run, sources_of
from eval_core.pipeline.examiner import redacted_again
from eval_core.pipeline.gathering import Gathering
from eval_core.pipeline.job import Job
from eval_core.pipeline.results import Results, results_of
from eval_core.pipeline.sides import Shared, Side
from eval_core.pipeline.supervision import Cancelled, obstacle_of, redactor_for, supervise
from eval_core.project.base.checkout import BaseCommit
from eval_core.project.environment import Environment
from eval_core.project.site import Site
from eval_core.render.excerpts import with_excerpts
from eval_core.runner.server_process import ServerProcess
from eval_core.store.reports import StoredBaseline
from eval_core.store.traces import Spool


class Overlap(NamedTuple):
    """What goes on beside a run. `progress` gets the trials done and planned so far.

    `server` was started ahead of time in the job's environment, and `while_starting` is done as it gets ready.
    """

    progress: Callable[[int, int], None] = lambda done, planned: None
    while_starting: Callable[[], None] = lambda: None
    server: ServerProcess | None = None


def run_job(job: Job, overlap: Overlap | None = None, site: Site | None = None) -> Results:
    site = site or Site(job.environment)
    pipeline = _Pipeline(job, overlap or Overlap(), site)
    with contextlib.closing(site), redacting(pipeline.redact):
        try:
            pipeline.run()
        except CannotJudge as why:
            return pipeline.results(why)
        except KeyboardInterrupt:
            return pipeline.results(Cancelled())
        return pipeline.results()


def unjudged(job: Job, why: CannotJudge) -> Results:
    """Of a job that could not start."""
    return _Pipeline(job, Overlap(), Site(job.environment)).results(why)


class _Pipeline:
    def __init__(self, job: Job, overlap: Overlap, site: Site) -> None:
        self._job = job
        self._overlap = overlap
        self._site = site
        self.redact = redactor_for(job)
        self._shared = Shared(job, site, self.redact, overlap.progress)
        self._began = time.monotonic()
        self._sources = sources_of(job.suite) if job.shard else ""
        self._introduces_suite = False
        self._head: Side | None = None
        self._gathering: Gathering | None = None
        self._has_its_trials = False

    def run(self) -> None:
        job, found = self._job, self._job.baseline
        if job.workflow:
            from eval_core.ci.lookup import look_up_baseline

            found = look_up_baseline(job.workflow, job.mode)
        baseline = prepare_base(found, job.suite, self._site) if isinstance(found, BaseCommit) else found
        self._introduces_suite = baseline is None and bool(job.workflow or found)
        suite, environment = self._site.ready_head(job.suite)
        self._began = time.monotonic()
        try:
            supervise(partial(self._gather, suite, environment, baseline), job.suite.limits.max_run_sec)
        except CannotJudge as why:
            if isinstance(why, Cancelled) or not self._has_its_trials:
                raise
            log.info("Not all the recordings were checked, so their cases will run live: %s", why.reason)
        self._shared.budget.require_enforced()

    def results(self, stopped: CannotJudge | None = None) -> Results:
        """With the trials that finished. A run that stopped before its validators were read is not compared."""
        job, head = self._job, self._head
        if self._gathering:
            run = self._gathering.run
        else:
            run = self._narrowed(new_run(job.suite, job.mode, None, self.redact, job.folder))
        archivist = head.archivist if head else None
        run = with_replays(run, archivist.replays) if archivist else run
        meter, routes = self._shared.budget.meter, tuple(sorted(head.routes if head else ()))
        if archivist and archivist.surroundings:
            routes = (route_through(archivist.surroundings), *routes)
        spending, models = meter.spending(self.redact), meter.models_that_answered(self.redact)
        run = replace(redacted_again(run, self.redact), spending=spending, routes=routes, models=models)
        run = replace(run, menus=head.menus.for_report()) if head else run
        obstacles: tuple[Obstacle, ...] = (obstacle_of(stopped, self.redact),) if stopped else ()
        report = decide(replace(run, obstacles=obstacles, seconds=round(time.monotonic() - self._began, 3)))
        with contextlib.closing(head.examiner.spool if head else Spool(self.redact)) as spool:
            report, traces = with_excerpts(report, spool.trace), spool.seal(case.name for case in report.cases)
        results = results_of(report, traces, archivist.seal() if archivist else None)
        return results._replace(signal=stopped.signal) if isinstance(stopped, Cancelled) else results

    async def _gather(
        self,
        suite: Suite,
        environment: Environment,
        baseline: StoredBaseline | ReadyCommit | None,
        cleanup: contextlib.ExitStack,
    ) -> None:
        asyncio.get_running_loop().call_soon(self._overlap.while_starting)
        job, shared = self._job, self._shared
        cleanup.push(shared.cleanup)
        stored = baseline if isinstance(baseline, StoredBaseline) else None
        can_replay = suite.replay and suite.capture is not False and job.mode != "release"
        # The audit needs them even in a run that is live.
        recordings = cache(stored.recordings if stored and can_replay else lambda: None)
        uses_recordings = can_replay and not job.is_live
        shelf = recordings() if uses_recordings else None
        # A run that records has no use for stand-in keys, or for yesterday's answers to the agent's first calls.
        replayed = shelf if job.mode == "check" else None
        head = self._head = await Side.start(suite, environment, shared, self._overlap.server, replayed)
        uses_recordings &= head.tracer.pool.proxy is not None
        if uses_recordings and job.mode == "record":
            from eval_core.pipeline.archivist import Archivist

            head.archivist = Archivist(head.tracer, shelf, self.redact)

        base = second_opinion_for(shared, head.define(job.mode), baseline, recordings)
        gathering = self._gathering = Gathering(self._narrowed(await base.compared()), head, base, shared)
        if uses_recordings and job.mode == "check" and stored and any(c.replay for c in stored.report.cases):
            await gathering.replay(shelf)
        await gathering.finish()
        self._has_its_trials = True
        if head.archivist:
            tried = [case for case in gathering.run.cases if case.attempts]
            cases, fingerprints = [head.cases[c.name] for c in tried], {c.name: c.fingerprint for c in tried}
            await head.archivist.check(cases, fingerprints, shared.surveyor.survey)

    def _narrowed(self, whole: Run) -> Run:
        job = self._job
        selected = {case.name for case in job.cases}
        return replace(
            whole,
            commit=job.commit,
            sources=self._sources,
            introduces_suite=self._introduces_suite,
            partial=job.is_partial,
            shard=job.shard,
            sharded=job.shard is not None,
            least_trials=job.trials,
            cases=tuple(case for case in whole.cases if case.name in selected),
        )
