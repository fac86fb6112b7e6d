"""Run, plan more trials, run them, decide."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from eval_core.errors import CannotJudge
from eval_core.gate.base import plan_base, reason_to_distrust
from eval_core.gate.base_bills import bills_wanted, with_base_bills
from eval_core.gate.compare import compare, require_same_suite
from eval_core.gate.decide import decide
from eval_core.gate.plan import plan, with_trials
from eval_core.gate.replays import why_live, with_replays
from eval_core.gate.standing import Request
from eval_core.log import log, redacting
from eval_core.model.run import Obstacle, Replay, Run
from eval_core.model.spending import Spending
from eval_core.model.suite import Suite
from eval_core.pipeline.base_commit import LiveBase, blaming_the_base, prepare_base
from eval_core.pipeline.definitions import new_run, sources_of
from eval_core.pipeline.examiner import redacted_again
from eval_core.pipeline.job import Job
from eval_core.pipeline.results import Results, results_of
from eval_core.pipeline.second_opinion import SecondOpinion
from eval_core.pipeline.sides import Shared, Side, TrialsByCase
from eval_core.pipeline.supervision import Cancelled, obstacle_of, redactor_for, supervise
from eval_core.project.checkout import BaseCommit
from eval_core.project.environment import Environment
from eval_core.project.site import Site
from eval_core.render.excerpts import with_excerpts
from eval_core.runner.server_process import ServerProcess
from eval_core.store.recordings import Shelf
from eval_core.store.reports import StoredBaseline
from eval_core.store.traces import Spool

if TYPE_CHECKING:
    from eval_core.pipeline.archivist import Archivist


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
        self._shared = Shared(job, self.redact, overlap.progress)
        self._began = time.monotonic()
        self._sources = sources_of(job.suite) if job.shard else ""
        self._introduces_suite = False
        self._run: Run | None = None
        self._spool: Spool | None = None
        self._archivist: Archivist | None = None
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
        job = self._job
        run = self._run or self._narrowed(new_run(job.suite, job.mode, None, self.redact, job.folder))
        run = with_replays(run, self._archivist.replays) if self._archivist else run
        run = replace(redacted_again(run, self.redact), spending=self._spending())
        obstacles: tuple[Obstacle, ...] = (obstacle_of(stopped, self.redact),) if stopped else ()
        report = decide(replace(run, obstacles=obstacles, seconds=round(time.monotonic() - self._began, 3)))
        with contextlib.closing(self._spool or Spool(self.redact)) as spool:
            report, traces = with_excerpts(report, spool.trace), spool.seal(case.name for case in report.cases)
        results = results_of(report, traces, self._archivist.seal() if self._archivist else None)
        return results._replace(signal=stopped.signal) if isinstance(stopped, Cancelled) else results

    async def _gather(
        self,
        suite: Suite,
        environment: Environment,
        baseline: StoredBaseline | LiveBase | None,
        cleanup: contextlib.ExitStack,
    ) -> None:
        asyncio.get_running_loop().call_soon(self._overlap.while_starting)
        job, stored = self._job, baseline if isinstance(baseline, StoredBaseline) else None
        uses_recordings = suite.replay and suite.capture is not False and not job.is_live and job.mode != "release"
        shelf = stored.recordings() if stored and uses_recordings else None
        # A run that records has no use for stand-in keys, or for yesterday's answers to the agent's first calls.
        replayed = shelf if job.mode == "check" else None
        head = await Side.start(suite, environment, self._shared, cleanup, self._overlap.server, replayed)
        self._spool = head.examiner.spool
        uses_recordings &= head.tracer.pool.proxy is not None
        if uses_recordings and job.mode == "record":
            from eval_core.pipeline.archivist import Archivist

            self._archivist = head.archivist = Archivist(head.tracer, shelf, self.redact)
        if isinstance(baseline, LiveBase):
            await self._gather_against(head, baseline, cleanup)
        else:
            base = await self._compare(head, stored, cleanup)
            if uses_recordings and job.mode == "check" and stored and any(c.replay for c in stored.report.cases):
                await self._replay(head, shelf)
            await self._gather_beside(head, base)
        self._has_its_trials = True
        if self._archivist and self._run:
            tried = [case for case in self._run.cases if case.attempts]
            await self._archivist.check([head.cases[c.name] for c in tried], {c.name: c.fingerprint for c in tried})

    async def _compare(self, head: Side, stored: StoredBaseline | None, cleanup: contextlib.ExitStack) -> SecondOpinion:
        compared = whole = head.define(self._job.mode)
        base = SecondOpinion(stored and stored.find_base, self._site, self._shared, cleanup)
        if stored:
            earlier, name = stored.report, stored.source or stored.origin.label
            log.info("The baseline is %s: commit %s, recorded %s", name, earlier.commit or "unknown", earlier.created)
            if stored.source:
                require_same_suite(whole, earlier, stored.source)
            compared = await base.on_edits(whole, compare(whole, earlier, stored.origin, stored.accepted_since))
        else:
            log.info("There is no baseline, so every case is new")
        self._run = replace(self._narrowed(compared), can_ask_base=base.is_available)
        return base

    async def _replay(self, head: Side, shelf: Shelf | None) -> None:
        """The first round, in which a case that is the same as on main is spared its trial."""
        from eval_core.pipeline.replaying import StandIn

        run = self._run
        assert run is not None
        stand_in = StandIn(head.tracer, shelf, run, self.redact)
        for name, why in why_live(run).items():
            if why := why or stand_in.why_live(head.cases[name]):
                stand_in.replays[name] = Replay(why_live=why)
        requests = [r if r.case in stand_in.replays else r._replace(trials=1) for r in plan(run)]
        trials: TrialsByCase = {}
        try:
            await head.run(requests, trials, stand_in)
        finally:
            self._run = with_replays(with_trials(run, trials), stand_in.replays)

    async def _gather_beside(self, head: Side, base: SecondOpinion) -> None:
        assert self._run is not None
        while requests := plan(self._run):
            if requests[0].purpose == "control":
                self._run = await base.on_cases(self._run, requests)
            else:
                await self._advance(self._run, head, requests)

    async def _gather_against(self, head: Side, live: LiveBase, cleanup: contextlib.ExitStack) -> None:
        with blaming_the_base(live.origin, live.lacks):
            side = await Side.start(live.suite, live.environment, self._shared, cleanup)
        cleanup.callback(side.examiner.spool.close)
        whole, base = head.define(self._job.mode), replace(side.define("record"), commit=live.commit)
        self._run = self._narrowed(compare(whole, decide(base), live.origin))
        billed: TrialsByCase = {}
        while True:
            if names := plan_base(self._run, base):
                with blaming_the_base(live.origin, live.lacks):
                    base = with_trials(base, await _record_base(base, names, side))
                recorded = with_excerpts(decide(replace(base, spending=self._spending())), side.examiner.spool.trace)
                compared = self._narrowed(compare(whole, recorded, live.origin))
                self._run = replace(
                    with_base_bills(with_trials(compared, _trials_of(self._run)), billed),
                    base_calls=recorded.summary.agent_calls + sum(map(len, billed.values())),
                )
            elif reason := reason_to_distrust(self._run, base, live.lacks):
                with blaming_the_base(live.origin, live.lacks):
                    raise CannotJudge(reason if live.lacks else f"{reason}; it may lack a file that git does not track")
            elif wanted := bills_wanted(self._run, billed):
                with blaming_the_base(live.origin, live.lacks):
                    await _run_base(side, wanted, billed)
                base_calls = self._run.base_calls + sum(request.trials for request in wanted)
                self._run = replace(with_base_bills(self._run, billed), base_calls=base_calls)
            elif requests := plan(self._run):
                await self._advance(self._run, head, requests)
            else:
                return

    async def _advance(self, run: Run, side: Side, requests: Sequence[Request]) -> None:
        trials: TrialsByCase = {}
        try:
            await side.run(requests, trials)
        finally:
            self._run = with_trials(run, trials)

    def _spending(self) -> Spending:
        return self._shared.budget.meter.spending(self.redact)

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


async def _record_base(base: Run, names: set[str], side: Side) -> TrialsByCase:
    log.info("Turning to the base commit")
    part = replace(base, partial=True, cases=tuple(case for case in base.cases if case.name in names))
    while requests := plan(part):
        await _run_base(side, requests, trials := TrialsByCase())
        part = with_trials(part, trials)
    return _trials_of(part)


async def _run_base(side: Side, requests: Sequence[Request], trials: TrialsByCase) -> None:
    await side.run(requests, trials)
    if errors := [trial for done in trials.values() for trial in done if trial.outcome == "error"]:
        raise CannotJudge(errors[0].message)


def _trials_of(run: Run) -> TrialsByCase:
    return {case.name: list(case.attempts) for case in run.cases}
