"""Simpler gates to compare with. Each says whether it blocks, which cases it names, and how many calls it made."""

import math
from functools import partial

from eval_core.model.tally import Tally


def passes(rng, chance, trials):
    return sum(rng.random() < chance for _ in range(trials))


def any_new_failure(before, after, rng, retries=0):
    calls, named = len(after), set()
    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        if passes(rng, old, 1) & (not passes(rng, new, 1)):
            tries = next((n + 1 for n in range(retries) if passes(rng, new, 1)), None)
            calls += tries or retries
            named |= set() if tries else {index}
    return bool(named), named, calls


def rate_down(before, after, rng):
    lost = sum(passes(rng, old, 1) - passes(rng, new, 1) for old, new in zip(before, after, strict=True))
    return lost / len(after) > 0.05, set(), len(after)


def chance_of_decline(before, now):
    """Fisher's exact test, one-sided."""
    passes, trials = before.passes + now.passes, before.trials + now.trials
    ways = sum(math.comb(passes, k) * math.comb(trials - passes, now.trials - k) for k in range(now.passes + 1))
    return ways / math.comb(trials, now.trials)


def ten_a_side(before, after, rng):
    old, new = ([Tally(passes(rng, chance, 10), 10) for chance in agent] for agent in (before, after))
    named = {i for i in range(len(new)) if chance_of_decline(old[i], new[i]) <= 0.01 / len(new)}
    variance = sum((a + b).rate * (1 - (a + b).rate) * 100 / 19 for a, b in zip(old, new, strict=True))
    lost = (sum(old, Tally()).passes - sum(new, Tally()).passes) / 2
    return bool(named) or lost > 2.8 * variance**0.5, named, 10 * len(new)


NAIVE_RULES = {
    "any pass that now fails": any_new_failure,
    "the same, with two retries": partial(any_new_failure, retries=2),
    "pass rate down over 5 points": rate_down,
    "10 trials a side, Fisher": ten_a_side,
}
