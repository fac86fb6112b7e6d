"""Following up one case whose trials disagree with its record."""

from functools import lru_cache
from typing import NamedTuple

from eval_core.gate.statistics import chance_of_decline
from eval_core.model.run import Tally

RELIABLE_RATE = 0.7
CERTAIN_RECORD = 5
MOST_TRIALS = 30
LEAST_CONTRARY_TRIALS = 4
# Shared by all the cases of a suite. Fisher's test is cautious, so far less than this is really spent.
FALSE_REGRESSION_BUDGET = 0.01
# A needless fresh record costs five trials and blocks nothing, so each case has this much to itself.
FALSE_FIX_BUDGET = 0.05
# A case with mixed results is followed up only while luck explains them less often than this.
DOUBT = 0.12


class Inquiry(NamedTuple):
    proven: bool = False
    more_trials: int = 0


def is_reliable(record: Tally) -> bool:
    return record.rate >= RELIABLE_RATE


@lru_cache(maxsize=65_536)
def inquire_decline(record: Tally, now: Tally, suite_size: int, edited: bool) -> Inquiry:
    # The record of an edited case is of a different question, so it convicts only one that never passes.
    if edited and now.passes:
        return Inquiry()
    inquiry = _inquire(record, now, FALSE_REGRESSION_BUDGET / suite_size)
    if not is_reliable(record):
        # It fails too often on the baseline for each failure to be worth following up.
        return Inquiry(proven=inquiry.proven and not edited)
    if record.trials >= CERTAIN_RECORD and now.trials and not now.passes and inquiry == Inquiry():
        # In a large suite the threshold is out of reach, but mostly passing and never passing still differ.
        return Inquiry(True) if now.trials >= MOST_TRIALS else Inquiry(False, _step(now, MOST_TRIALS - now.trials))
    return inquiry


@lru_cache(maxsize=65_536)
def inquire_fix(record: Tally, now: Tally) -> Inquiry:
    if is_reliable(record):
        return Inquiry()
    return _inquire(Tally(record.failures, record.trials), Tally(now.failures, now.trials), FALSE_FIX_BUDGET)


def _inquire(record: Tally, now: Tally, threshold: float) -> Inquiry:
    def is_proof(tally: Tally) -> bool:
        return tally.failures >= LEAST_CONTRARY_TRIALS and chance_of_decline(record, tally) <= threshold

    if not now.failures or not record.passes:
        return Inquiry()
    if is_proof(now):
        return Inquiry(proven=True)
    if now.passes and chance_of_decline(record, now) > DOUBT:
        return Inquiry()
    to_proof = (more for more in range(1, MOST_TRIALS - now.trials + 1) if is_proof(now + Tally(0, more)))
    return Inquiry(more_trials=_step(now, next(to_proof, 0)))


def _step(now: Tally, needed: int) -> int:
    """A false alarm usually ends at the next trial, so start with one. Then grow, so that trials run concurrently."""
    return min(needed, max(1, now.failures - now.passes - 1))
