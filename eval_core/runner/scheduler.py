"""Runs the trials that are asked for, concurrently, through outages and rate limits and within the run's budget."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import NamedTuple

from eval_core.errors import CannotJudge
from eval_core.log import log
from eval_core.model.case import Case
from eval_core.model.run import NEEDS_KEY
from eval_core.model.trace import Trace
from eval_core.model.trial import Purpose, Trial
from eval_core.portable.failure import Failure
from eval_core.portable.refusals import is_throttle
from eval_core.runner.admission import Admission, Applicant
from eval_core.runner.backoff import BACKOFF_SECONDS, wait_after
from eval_core.runner.budget import Budget
from eval_core.runner.crowd import Crowd, Place
from eval_core.runner.pool import Slot
from eval_core.runner.tracer import Tracer

# After this many trials in a row are lost to the provider, the rest would be too.
MOST_LOST_IN_A_ROW = 8


class Assignment(NamedTuple):
    """`is_spared` is asked first, and may find that the trial is not needed."""

    case: Case
    purpose: Purpose
    is_spared: Callable[[Slot, Case], Awaitable[bool]] | None = None


# Grades a trace that was taken after so many retries. It gives the trace back with the judge's rulings.
Examine = Callable[[Assignment, Trace, int], Awaitable[tuple[Trial, Trace]]]
Take = Callable[[Slot, Case], Awaitable[Trace]]
Finished = Callable[[Slot, Case, Trial, Trace], None]


class Scheduler:
    def __init__(self, tracer: Tracer, take: Take, examine: Examine, budget: Budget, admission: Admission) -> None:
        self._tracer = tracer
        self._take = take
        self._examine = examine
        self._budget = budget
        self._admission = admission
        self._crowd = Crowd()
        self._is_timed = any(checks.max_seconds for case in tracer.suite.cases for checks in case.all_checks)
        self._lost_in_a_row = 0
        self._stop: CannotJudge | None = None

    async def run(self, assignments: list[Assignment], finished: Finished) -> None:
        queue = iter(assignments)

        async def work(slot: Slot) -> None:
            for assignment in queue:
                if self._stop:
                    return
                if assignment.is_spared:
                    async with self._place_for(assignment.case):
                        if await assignment.is_spared(slot, assignment.case):
                            continue
                if not self._budget.take():
                    self._stop = self._budget.exhausted()
                    return
                finished(slot, assignment.case, *await self._trial(slot, assignment))

        await self._tracer.pool.in_each_slot(work, most=len(assignments))
        if self._stop:
            raise self._stop

    async def _trial(self, slot: Slot, assignment: Assignment) -> tuple[Trial, Trace]:
        case = assignment.case
        applicant, backoffs, retries = Applicant(), iter(BACKOFF_SECONDS), 0
        while True:
            trial, trace = await self._attempt(slot, assignment, applicant, retries)
            if trace.failure and is_throttle(trace.failure):
                wait = 0.0 if applicant.is_requeued else None  # it waits to be admitted
            else:
                wait = wait_after(trace.failure, next(backoffs, None))
            if trial.outcome != "error" or wait is None or self._stop or not self._budget.take():
                break
            log.info("Trying %s again%s: %s", case.name, f" in {wait:.1f} s" if wait else "", trial.message)
            retries = trial.retries + 1
            await asyncio.sleep(wait)
        # A case is often quarantined for this very trouble, which then says nothing about the others.
        # For lack of a key nothing is spent, and the cases after it may need none.
        is_quarantined = case.quarantine and datetime.now(UTC).date() <= case.quarantine.until
        if not (is_quarantined or (trace.failure and trace.failure.summary.startswith(NEEDS_KEY))):
            is_lost = trial.outcome == "error" and trace.failure is not None
            self._lost_in_a_row = self._lost_in_a_row + 1 if is_lost else 0
        if self._lost_in_a_row >= MOST_LOST_IN_A_ROW:
            self._stop = self._stop or CannotJudge(
                f"the run stopped after {MOST_LOST_IN_A_ROW} trials in a row were lost: {trial.message}"
            )
        return trial, trace

    async def _attempt(
        self, slot: Slot, assignment: Assignment, applicant: Applicant, retries: int
    ) -> tuple[Trial, Trace]:
        name = assignment.case.name
        async with self._admission.stay(applicant):
            async with self._place_for(assignment.case) as place:
                trace = await self._take(slot, assignment.case)
            applicant.failure, applicant.seconds = _hindrance(trace), _headway(trace)
        trial, trace = await self._examine(assignment, trace, retries)
        if place and self._crowd.may_have_slowed(name, place, trial) and self._budget.take():
            log.info("Timing %s alone from now on: it missed `max_seconds` beside other trials", name)
            return await self._attempt(slot, assignment, applicant, retries + 1)
        return trial, trace

    def _place_for(self, case: Case) -> contextlib.AbstractAsyncContextManager[Place | None]:
        return self._crowd.place_for(case.name) if self._is_timed else contextlib.nullcontext()


def _hindrance(trace: Trace) -> Failure | None:
    """A rate limit that the agent did not get past, whatever it made of that, or else its own failure."""
    lasting = [call.failure for turn in trace.turns for call in turn.model_calls if call.failure and not call.mended]
    return next(filter(is_throttle, lasting), trace.failure)


def _headway(trace: Trace) -> float:
    """The seconds for which the provider may have served it. The time that a refused call was held is not that."""
    seen = [call for turn in trace.turns for call in turn.model_calls if call.api]
    return sum([call.seconds for call in seen if not call.failure]) if seen else trace.seconds
