"""Runs the trials that are asked for, concurrently, through outages and rate limits and within the run's budget."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, Protocol

from eval_core.errors import CannotJudge
from eval_core.log import log
from eval_core.model.case import Case
from eval_core.model.trace import Trace
from eval_core.model.trial import Purpose, Trial
from eval_core.portable.failure import Failure
from eval_core.portable.refusals import is_throttle
from eval_core.runner.admission import Admission, Applicant
from eval_core.runner.backoff import BACKOFF_SECONDS, wait_after
from eval_core.runner.budget import Budget
from eval_core.runner.crowd import Crowd, Place
from eval_core.runner.pool import Slot, together

# After this many trials in a row are lost to the provider, the rest would be too.
MOST_LOST_IN_A_ROW = 8


class Subject(Protocol):
    """One commit's agent. `is_timed` if any of its cases has a `max_seconds`."""

    is_timed: bool

    def slot(self, lane: int) -> Slot: ...

    def take(self, slot: Slot, case: Case) -> Awaitable[Trace]: ...

    async def examine(self, assignment: "Assignment", trace: Trace, retries: int) -> tuple[Trial, Trace]:
        """Grades a trace that was taken after so many retries, and gives it back with the judge's rulings."""


class Assignment(NamedTuple):
    """`is_spared` is asked first, and may find that the trial is not needed."""

    subject: Subject
    case: Case
    purpose: Purpose
    finished: Callable[[Slot, Trial, Trace], None]
    is_spared: Callable[[Slot, Case], Awaitable[bool]] | None = None


# One trial, or a pair that starts at the same moment.
Heat = Sequence[Assignment]


class Scheduler:
    """One for a whole run, so that all its commits share the concurrency, the budget and the provider's patience."""

    def __init__(self, concurrency: int, budget: Budget) -> None:
        self._concurrency = concurrency
        self._budget = budget
        self._admission = Admission()
        self._crowd = Crowd()
        self._is_timed = False
        self._lost_in_a_row = Counter[Subject]()
        self._stop: CannotJudge | None = None

    async def run(self, heats: Sequence[Heat]) -> None:
        starts = [(assignment, line) for heat in heats for line in [self._line_for(heat)] for assignment in heat]
        self._is_timed = any(assignment.subject.is_timed for assignment, _ in starts)
        queue = iter(starts)

        async def work(lane: int) -> None:
            # It goes through the queue even after a stop, since another lane may be waiting at a line.
            for assignment, line in queue:
                if line:
                    await line.wait()
                if not self._stop:
                    await self._carry_out(assignment.subject.slot(lane), assignment)

        await together(map(work, range(min(self._concurrency, len(starts)))))
        if self._stop:
            raise self._stop

    def _line_for(self, heat: Heat) -> asyncio.Barrier | None:
        """With too few lanes, its trials follow each other."""
        return asyncio.Barrier(len(heat)) if 1 < len(heat) <= self._concurrency else None

    async def _carry_out(self, slot: Slot, assignment: Assignment) -> None:
        if assignment.is_spared:
            async with self._place_for(assignment.case):
                if await assignment.is_spared(slot, assignment.case):
                    return
        if self._budget.take():
            assignment.finished(slot, *await self._trial(slot, assignment))
        else:
            self._stop = self._budget.exhausted()

    async def _trial(self, slot: Slot, assignment: Assignment) -> tuple[Trial, Trace]:
        subject, case = assignment.subject, assignment.case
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
        if not (is_quarantined or (trace.failure and trace.failure.lacks_key)):
            is_lost = trial.outcome == "error" and trace.failure is not None
            self._lost_in_a_row[subject] = self._lost_in_a_row[subject] + 1 if is_lost else 0
        if self._lost_in_a_row[subject] >= MOST_LOST_IN_A_ROW:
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
                trace = await assignment.subject.take(slot, assignment.case)
            applicant.failure, applicant.seconds = _hindrance(trace), _headway(trace)
        trial, trace = await assignment.subject.examine(assignment, trace, retries)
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
