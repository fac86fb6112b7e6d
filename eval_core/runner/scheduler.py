"""Runs the trials that are asked for, concurrently, through outages and within the run's budget."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import NamedTuple

from eval_core.errors import CannotJudge
from eval_core.log import log
from eval_core.model.case import Case
from eval_core.model.trace import Trace
from eval_core.model.trial import Purpose, Trial
from eval_core.runner.backoff import BACKOFF_SECONDS, wait_after
from eval_core.runner.budget import Budget
from eval_core.runner.crowd import Crowd
from eval_core.runner.pool import Slot
from eval_core.runner.tracer import Tracer

# After this many trials in a row are lost to the provider, the rest would be too.
MOST_LOST_IN_A_ROW = 8


class Assignment(NamedTuple):
    case: Case
    purpose: Purpose


# Grades a trace that was taken after so many retries. It gives the trace back with the judge's rulings.
Examine = Callable[[Assignment, Trace, int], Awaitable[tuple[Trial, Trace]]]
Finished = Callable[[Case, Trial, Trace], None]


class Scheduler:
    def __init__(self, tracer: Tracer, examine: Examine, budget: Budget) -> None:
        self._tracer = tracer
        self._examine = examine
        self._budget = budget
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
                if not self._budget.take():
                    self._stop = self._budget.exhausted()
                    return
                finished(assignment.case, *await self._trial(slot, assignment))

        await self._tracer.pool.in_each_slot(work, most=len(assignments))
        if self._stop:
            raise self._stop

    async def _trial(self, slot: Slot, assignment: Assignment) -> tuple[Trial, Trace]:
        case = assignment.case
        for retries, backoff in enumerate((*BACKOFF_SECONDS, None)):
            trial, trace = await self._attempt(slot, assignment, retries)
            wait = wait_after(trace.failure, backoff)
            if trial.outcome != "error" or wait is None or self._stop or not self._budget.take():
                break
            log.info("Trying %s again in %.1f s: %s", case.name, wait, trial.message)
            await asyncio.sleep(wait)
        # A case is often quarantined for this very trouble, which then says nothing about the others.
        if not (case.quarantine and datetime.now(UTC).date() <= case.quarantine.until):
            is_lost = trial.outcome == "error" and trace.failure is not None
            self._lost_in_a_row = self._lost_in_a_row + 1 if is_lost else 0
        if self._lost_in_a_row >= MOST_LOST_IN_A_ROW:
            self._stop = self._stop or CannotJudge(
                f"the run stopped after {MOST_LOST_IN_A_ROW} trials in a row were lost: {trial.message}"
            )
        return trial, trace

    async def _attempt(self, slot: Slot, assignment: Assignment, retries: int) -> tuple[Trial, Trace]:
        if not self._is_timed:
            return await self._examine(assignment, await self._tracer.trace(slot, assignment.case), retries)
        name = assignment.case.name
        async with self._crowd.place_for(name) as place:
            trace = await self._tracer.trace(slot, assignment.case)
        trial, trace = await self._examine(assignment, trace, retries)
        if self._crowd.may_have_slowed(name, place, trial) and self._budget.take():
            log.info("Timing %s alone from now on: it missed `max_seconds` beside other trials", name)
            return await self._attempt(slot, assignment, retries + 1)
        return trial, trace
