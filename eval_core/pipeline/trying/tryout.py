"""One trial in the foreground. It is run, retried and graded by the same code as any other."""

import contextlib
import os
from typing import NamedTuple

from eval_core.capture.replay.telling import Divergence
from eval_core.errors import CannotJudge
from eval_core.log import redacting
from eval_core.model.case import Case
from eval_core.model.spending import Spending
from eval_core.model.trace import Trace
from eval_core.model.trial import Trial
from eval_core.pipeline.job import Job
from eval_core.pipeline.sides import Shared, Side
from eval_core.pipeline.supervision import Cancelled, supervise
from eval_core.pipeline.trying.commentary import Commentary
from eval_core.project.site import Site
from eval_core.runner.pool import Pool
from eval_core.runner.scheduler import Assignment
from eval_core.runner.server_process import ServerProcess
from eval_core.store.redaction import Redactor
from eval_core.store.reports import StoredBaseline
from eval_core.store.traces import redacted_trace


class Tried(NamedTuple):
    """The `trace` is not redacted."""

    trial: Trial
    trace: Trace
    spending: Spending
    from_main: list[Divergence]


class Tryout:
    def __init__(self, job: Job, case: Case, commentary: Commentary, redact: Redactor) -> None:
        self._job = job
        self._case = case
        self._commentary = commentary
        self._redact = redact
        self._baseline = job.baseline if isinstance(job.baseline, StoredBaseline) else None
        self._shelf = self._baseline.recordings() if self._baseline and job.suite.replay else None
        self._shared = Shared(job, Site(job.environment), redact, lambda done, planned: None)
        self._from_main: list[Divergence] = []
        self._finished: list[tuple[Trial, Trace]] = []

    def run(self, server: ServerProcess | None) -> Tried:
        """Raises `CannotJudge` if no trial came to its end."""
        try:
            with redacting(self._redact):
                supervise(lambda cleanup: self._attend(server, cleanup), most_seconds=None)
        except Cancelled:
            if not self._commentary.loan.was_quit:
                raise CannotJudge("the trial was interrupted") from None
            raise CannotJudge("the debugger was quit" + ("" if os.isatty(0) else ", or its input ended")) from None
        trial, trace = self._finished[0]
        if self._baseline:
            from eval_core.pipeline.trying.contrast import SAME, by_traces

            if self._from_main in ([], [SAME]):
                self._from_main.append(by_traces(self._baseline, self._case.name, redacted_trace(trace, self._redact)))
        return Tried(trial, trace, self._shared.budget.meter.spending(self._redact), self._from_main)

    async def _attend(self, server: ServerProcess | None, cleanup: contextlib.ExitStack) -> None:
        job, shared, commentary = self._job, self._shared, self._commentary
        cleanup.push(shared.cleanup)
        cleanup.callback(commentary.catch_up)
        async with commentary.loan.open() as address:

            def prepare(pool: Pool) -> None:
                pool.briefing = pool.briefing._replace(terminal=address)
                pool.onlooker = commentary
                pool.preloads &= self._shelf is not None
                commentary.credentials = lambda: pool.proxy.credentials if pool.proxy else {}

            side = await Side.start(job.suite, job.environment, shared, server, self._shelf, prepare)
            await self._replay(side)
            assignment = Assignment(side, self._case, "round", lambda _, *ending: self._finished.append(ending))
            await shared.scheduler.run([[assignment]])

    async def _replay(self, side: Side) -> None:
        """Unseen, under the case's timeout, and with no stop at breakpoints."""
        if self._shelf is None:
            return
        from eval_core.pipeline.trying.contrast import by_recordings

        pool, loan = side.tracer.pool, self._commentary.loan
        pool.onlooker, reasons, loan.reasons = None, loan.reasons, set()
        if found := await by_recordings(side.tracer, self._shelf, self._case, self._redact):
            self._from_main.append(found)
        pool.onlooker, loan.reasons, pool.preloads = self._commentary, reasons, False
