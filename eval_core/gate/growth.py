"""How much more a round costs than it did, and how much of that could be luck."""

import math
from collections.abc import Sequence
from typing import NamedTuple

# Of the logarithm of a trial's cost. It stands in for one observation, so that two like trials prove no steadiness.
USUAL_VARIANCE = 0.25
# A case's own trials are few, so the suite's variance counts for this many more.
WEIGHT_OF_THE_SUITE = 2
# In standard errors: a rise must be far beyond luck, and clear of the limit.
BEYOND_LUCK = 3.0
CLEAR_OF_THE_LIMIT = 1.0
LEAST_MOVE = math.log(1.1)

Samples = Sequence[float]


class Growth(NamedTuple):
    """`before` and `now` are the cost of a round. `error` is the standard error of the logarithm of their ratio."""

    before: float
    now: float
    error: float

    def seems_over(self, allowed: float) -> bool:
        return self.now > self.before * (1 + allowed) and not math.isclose(self.now, self.before * (1 + allowed))

    def is_over(self, allowed: float, caution: float = 1) -> bool:
        error = self.error * caution
        bar = max(BEYOND_LUCK * error, math.log1p(allowed) + CLEAR_OF_THE_LIMIT * error)
        return self.now > self.before * math.exp(bar)

    @property
    def has_moved(self) -> bool:
        """Up or down."""
        low, high = sorted((self.before, self.now))
        return high > low * math.exp(max(BEYOND_LUCK * self.error, LEAST_MOVE))


def growth_of(cases: Sequence[tuple[Samples, Samples]]) -> Growth:
    """From each case's trials, before and now. Cost varies by factors, so its spread is taken in logarithms."""
    squares = [_squares(before) + _squares(now) for before, now in cases]
    freedoms = [len(before) + len(now) - 2 for before, now in cases]
    pooled = (sum(squares) + USUAL_VARIANCE) / (sum(freedoms) + 1)
    variances = [
        (own + WEIGHT_OF_THE_SUITE * pooled) / (freedom + WEIGHT_OF_THE_SUITE)
        for own, freedom in zip(squares, freedoms, strict=True)
    ]
    before, error_before = _round([before for before, _ in cases], variances)
    now, error_now = _round([now for _, now in cases], variances)
    few_trials = 1 + 2 / (sum(freedoms) + 1)  # much as Student's t widens the normal
    return Growth(before, now, math.hypot(error_before, error_now) * few_trials)


def _squares(samples: Samples) -> float:
    if len(samples) < 2 or not (logs := [math.log(sample) for sample in samples if sample > 0]):
        return 0.0
    mean = sum(logs) / len(logs)
    return sum([(value - mean) ** 2 for value in logs])


def _round(cases: list[Samples], variances: list[float]) -> tuple[float, float]:
    """Its cost, and the relative error of that."""
    means = [sum(samples) / len(samples) for samples in cases]
    parts = zip(means, variances, cases, strict=True)
    error = math.sqrt(sum([mean * mean * variance / len(samples) for mean, variance, samples in parts]))
    total = sum(means)
    return total, error / total if total else 0.0
