"""Starting trials no faster than the provider's rate limit lets them finish.

A throttled trial wastes the calls that it had made, so this is more careful than `llm/pace.py`. It steers by the load:
how many trials run at once, on average. At a load of 0.5, one runs for about half of the time.
"""

import contextlib
import math
import random
from collections.abc import AsyncIterator
from dataclasses import dataclass

from eval_core.llm.pace import LONGEST_WAIT_SECONDS
from eval_core.llm.turnstile import Turnstile, now
from eval_core.log import log
from eval_core.portable.failure import Failure
from eval_core.portable.refusals import is_throttle
from eval_core.runner.drought import Drought

# A trial that is throttled this often while others finish is too large for the limit.
MOST_OVERTAKINGS = 20
# After this many trials in a row were not throttled, the limit has lifted.
LONGEST_STREAK = 60
# A drought's later tries run alone, so it is never given up while a trial may still finish.
MOST_TRIES_IN_COMPANY = 2

# Tuned with benchmarks/rate_limit_simulation.py.
FIRST_CUT = 0.5
CUT = 0.8
FEWEST_SURVIVORS = 2
GROWTH = 0.01
GROWTH_BY_STREAK = 0.003
SPACING = 0.9


@dataclass
class Applicant:
    """One trial, through all its attempts. Its owner sets `failure` and `seconds` before each stay ends."""

    failure: Failure | None = None
    seconds: float = 0.0
    is_requeued: bool = False
    overtakings: int = 0
    finished_before: int = 0


class Admission:
    """It holds back nothing until a trial is throttled."""

    def __init__(self) -> None:
        self._turnstile = Turnstile(self._opens_at, self._note_start)
        self._load = math.inf
        self._running = self._finished = self._streak = 0
        self._usual_seconds = 0.0
        self._next_start = self._paused_until = self._cut_at = -math.inf
        self._limited_at = 0.0
        self._served_seconds = 0.0  # what finished trials have run for since then
        self._drought: Drought | None = None

    @contextlib.asynccontextmanager
    async def stay(self, applicant: Applicant) -> AsyncIterator[None]:
        # Each attempt joins the back, or a trial that is always throttled would keep all others out.
        await self._turnstile.wait(self._turnstile.ticket())
        started = now()
        try:
            yield
        finally:
            self._running -= 1
            self._turnstile.look_again()
        failure = applicant.failure
        if failure and is_throttle(failure):
            applicant.is_requeued = self._requeues(applicant, failure.retry_after or 0, started)
            return
        applicant.is_requeued = False
        if failure is None:
            self._note_finish(started)
        elif self._drought:
            self._drought.tries = 0
        if started >= self._cut_at:
            self._quicken()

    def _opens_at(self) -> float:
        drought = self._drought
        if drought and drought.is_hopeless:
            return -math.inf
        most = 1 if drought and drought.tries > MOST_TRIES_IN_COMPANY else self._load
        return max(self._paused_until, self._next_start) if self._running < most else math.inf

    def _note_start(self) -> None:
        self._running += 1
        self._next_start = now() + SPACING * self._usual_seconds / self._load * random.uniform(0.9, 1.1)

    def _note_finish(self, started: float) -> None:
        self._drought = None
        self._finished += 1
        self._usual_seconds += (now() - started - self._usual_seconds) / min(self._finished, 8)
        self._served_seconds += now() - max(started, self._limited_at)

    def _quicken(self) -> None:
        self._streak += 1
        self._load *= 1 + GROWTH + GROWTH_BY_STREAK * self._streak if self._streak < LONGEST_STREAK else math.inf

    def _requeues(self, applicant: Applicant, asked: float, started: float) -> bool:
        applicant.overtakings += self._finished > applicant.finished_before
        applicant.finished_before = self._finished
        if asked > LONGEST_WAIT_SECONDS or applicant.overtakings > MOST_OVERTAKINGS:
            return False
        drought = self._drought = self._drought or Drought(has_answered=self._finished > 0)
        self._slow_down(drought, started)
        drought.note_trial(applicant.seconds)
        if not self._finished:
            self._usual_seconds = drought.longest_trial
        if not drought.is_hopeless:
            self._paused_until = max(self._paused_until, now() + drought.pause(asked))
        return not drought.is_hopeless

    def _slow_down(self, drought: Drought, started: float) -> None:
        survivors = max(self._running + 1, FEWEST_SURVIVORS)
        load = min(self._load, survivors)
        if self._load == math.inf:
            load = survivors * FIRST_CUT
            self._limited_at, self._served_seconds = now(), 0
        elif started >= self._cut_at:  # one that started earlier says nothing about the present load
            # As a drought goes on, its pauses take over.
            load = min(survivors, max(self._load * CUT, min(self._load, 1) if drought.tries else 0))
        if started >= self._cut_at:
            drought.tries += 1
            self._cut_at, self._streak = now(), 0
        # Some providers throttle at random. Without this floor, those would bring the run to a standstill.
        served_load = self._served_seconds / max(now() - self._limited_at, 1e-3)
        self._load = min(self._load, max(load, served_load))
        log.info("The provider is throttling, so about %.1f trials now run at once", self._load)
