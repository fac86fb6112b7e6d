"""The arithmetic behind the verdict.

Both tests ask the same thing: given how often a case passed in all, were its failures dealt fairly between the
baseline's trials and this run's? That needs no assumption about how noisy the agent is.
"""

import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from eval_core.model.run import Tally

Pair = tuple[Tally, Tally]

# The sizes of broad drop to try, and pass chances that a case may have. They decide the test's power, not its validity.
_DROPS = (0.03, 0.06, 0.12, 0.24)
_PASS_CHANCES = (0.003, 0.03, 0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.9, 0.96, 0.99, 0.998)
_LEAST_KEPT = 0.2


@lru_cache(maxsize=65_536)
def chance_of_decline(before: Tally, now: Tally) -> float:
    """Fisher's exact test, one-sided: how often luck alone leaves this run with so few of the passes."""
    passes, trials = before.passes + now.passes, before.trials + now.trials
    ways = sum(math.comb(passes, k) * math.comb(trials - passes, now.trials - k) for k in range(now.passes + 1))
    return ways / math.comb(trials, now.trials)


def odds_of_drop(pairs: Iterable[Pair]) -> float:
    """How many times likelier these (before, now) results are after the best-fitting drop than after none.

    A failure of a case that nearly always passes weighs far more than one of a case that often fails.
    """
    kinds = Counter(pair for pair in pairs if pair[0].trials and pair[1].trials)
    rate = sum((before + now).rate * count for (before, now), count in kinds.items()) / max(kinds.total(), 1)
    if not rate:
        return 1.0
    shares_kept = (max(round(1 - drop / rate, 2), _LEAST_KEPT) for drop in _DROPS)
    best = max(sum(_log_odds(*pair, kept) * count for pair, count in kinds.items()) for kept in shares_kept)
    return math.exp(min(best, 100))


@lru_cache(maxsize=65_536)
def _log_odds(before: Tally, now: Tally, kept: float) -> float:
    """For one case whose pass chance was multiplied by `kept`, given its total number of passes."""
    both = before + now

    def log_likelihood(passes_now: int) -> float:
        passes_before = both.passes - passes_now
        return _log_sum(
            _log_chance(chance, passes_before, before.trials) + _log_chance(chance * kept, passes_now, now.trials)
            for chance in _PASS_CHANCES
        )

    splits = range(max(0, both.passes - before.trials), min(now.trials, both.passes) + 1)
    all_splits = _log_sum(
        math.log(math.comb(now.trials, k) * math.comb(before.trials, both.passes - k)) + log_likelihood(k)
        for k in splits
    )
    return log_likelihood(now.passes) - all_splits + math.log(math.comb(both.trials, both.passes))


def _log_chance(chance: float, passes: int, trials: int) -> float:
    return passes * math.log(chance) + (trials - passes) * math.log1p(-chance)


def _log_sum(logs: Iterable[float]) -> float:
    terms = list(logs)
    top = max(terms)
    return top + math.log(sum(math.exp(term - top) for term in terms))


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


def pass_hat_k(tallies: list[Tally], most: int = 8) -> dict[int, float]:
    """For each k that every case has trials for, the chance that k trials of a case all pass."""
    kinds = Counter(tally for tally in tallies if tally.trials)
    largest = min((tally.trials for tally in kinds), default=0)
    return {
        k: round(sum(math.comb(t.passes, k) / math.comb(t.trials, k) * n for t, n in kinds.items()) / kinds.total(), 6)
        for k in range(1, min(largest, most) + 1)
    }
