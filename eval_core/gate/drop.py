"""Whether the suite as a whole does worse than its record."""

from typing import NamedTuple

from eval_core.gate.findings import Finding
from eval_core.gate.statistics import mean_rate, odds_of_drop

# Doubled with each extra round, so that rounds stop unless the evidence keeps growing.
ODDS_TO_LOOK_AGAIN = 2
ODDS_TO_BLOCK = 150
# One failing case is never a broad drop; it is followed up on its own.
LEAST_CASES_IN_A_DROP = 2
FEW_SUSPECTS = 8


class Drop(NamedTuple):
    """The rates are over the `cases` that could be compared, of which the `worse` fell below their record."""

    odds: float = 0.0
    is_proven: bool = False
    rate_before: float = 0.0
    rate_now: float = 0.0
    cases: int = 0
    worse: tuple[Finding, ...] = ()


def measure_drop(counted: list[Finding], failing: list[Finding], is_shard: bool) -> Drop:
    worse = [f for f in failing if f.is_compared and f.rounds.rate < f.record.unbiased.rate]
    if sum(not f.regressed for f in worse) < LEAST_CASES_IN_A_DROP:
        return Drop()
    # A base commit that was run only where this run failed would make any run look worse.
    if any(f.case.before and f.case.before.pending for f in counted):
        return Drop()
    compared = [f for f in counted if f.is_compared and not f.regressed and f.rounds.trials]
    odds = odds_of_drop((f.record.unbiased, f.rounds) for f in compared)
    # When a few cases may explain it all, find out first: a named case is more use than a lower rate.
    suspects = sum(bool(f.decline.more_trials) for f in failing)
    same = sum(f.same is not None for f in counted)
    has_few_suspects = 0 < suspects <= min(FEW_SUSPECTS, (len(compared) + same) // 2)
    return Drop(
        odds=odds,
        is_proven=odds >= ODDS_TO_BLOCK and not has_few_suspects and not is_shard,
        rate_before=mean_rate(f.record.unbiased for f in compared) or 0.0,
        rate_now=mean_rate(f.rounds for f in compared) or 0.0,
        cases=len(compared),
        worse=tuple(worse),
    )
