"""The arithmetic behind a report's figures."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from eval_core.model.tally import Tally

LARGEST_K = 8


def mean_rate(tallies: Iterable[Tally]) -> float | None:
    """Every case weighs the same, however many trials it had."""
    rates = [tally.passes / tally.trials for tally in tallies if tally.trials]
    return round(math.fsum(rates) / len(rates), 12) if rates else None


def wilson_interval(rate: float, cases: int) -> tuple[float, float]:
    """At 95%. Trials of one case are alike, so the sample size is the number of cases."""
    if not cases:
        return 0.0, 1.0
    z2 = 1.96**2 / cases
    centre, half = rate + z2 / 2, math.sqrt(z2 * rate * (1 - rate) + z2**2 / 4)
    return round(max(0.0, (centre - half) / (1 + z2)), 4), round((centre + half) / (1 + z2), 4)


def pass_hat_k(tallies: list[Tally]) -> dict[int, float]:
    """For each k that every case has trials for, the chance that k trials of a case all pass."""
    kinds = Counter(tally for tally in tallies if tally.trials)
    largest = min((tally.trials for tally in kinds), default=0)
    return {
        k: round(sum(math.comb(t.passes, k) / math.comb(t.trials, k) * n for t, n in kinds.items()) / kinds.total(), 6)
        for k in range(1, min(largest, LARGEST_K) + 1)
    }


def lead_over(pairs: Sequence[tuple[Tally, Tally]], risk: float) -> tuple[float, float]:
    """How far the first of each pair is ahead on average, and the margin that luck exceeds at that `risk`.

    Luck is how a case's passes would fall between the two if they were alike. As in Wilson's interval, the margin
    also allows for a few surprises that no trial has shown, so that it is never zero.
    """
    from statistics import NormalDist

    lead = variance = step = 0.0
    for one, other in pairs:
        trials, passes = one.trials + other.trials, one.passes + other.passes
        lead += one.rate - other.rate
        variance += passes * (trials - passes) / ((trials - 1) * one.trials * other.trials)
        step = max(step, 1 / min(one.trials, other.trials))
    z = NormalDist().inv_cdf(1 - risk / 2)
    return round(lead / len(pairs), 12), z * math.sqrt(variance + (z * step) ** 2) / len(pairs)


def luck_of_lead(leader: Tally, other: Tally) -> float:
    """The chance that so many of the passes fall to the leader, if the two are alike: Fisher's exact test."""
    passes = leader.passes + other.passes
    shares = range(leader.passes, min(passes, leader.trials) + 1)
    ways = sum(math.comb(leader.trials, share) * math.comb(other.trials, passes - share) for share in shares)
    return ways / math.comb(leader.trials + other.trials, passes)
