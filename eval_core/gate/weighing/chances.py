"""What one case's trials say: how much likelier they are after each kind of fall than after none."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import mul

from eval_core.model.tally import Tally

Vector = Sequence[float]

# The pass chances that a case may have. They crowd near 1, where one failure says most.
CHANCES = (0.002, 0.03, 0.12, 0.25, 0.4, 0.55, 0.68, 0.78, 0.86, 0.92, 0.96, 0.985, 0.998)
# With no record: most cases are reliable, and some never pass. A wrong guess costs calls, as only the duel convicts.
_USUAL_SPREAD = (0.08, 0.02, 0.02, 0.02, 0.02, 0.02, 0.03, 0.03, 0.04, 0.05, 0.07, 0.15, 0.45)
_IMAGINARY_CASES = 4  # spread evenly, so that a small suite rules out no pass chance
_FITTING_ROUNDS = 20


def _scaled(kept: float) -> Vector:
    return [chance * kept for chance in CHANCES]


def _harder(times: float) -> Vector:
    """The odds of failing are multiplied, which spares the most reliable cases."""
    return [chance / (chance + (1 - chance) * times) for chance in CHANCES]


# What a regression may make of the pass chances, and how likely each fall is in each story. These decide what is
# caught soonest, not how often an innocent change is blocked.
_FALLS = (_scaled(0.02), _scaled(0.25), _scaled(0.5), _scaled(0.7), _scaled(0.88), _scaled(0.95), _harder(4))
FALLS_OF_A_CASE = (0.35, 0.15, 0.4, 0.1)
FALLS_OF_A_CAPABILITY = (0.05, 0.1, 0.25, 0.6)
FALLS_OF_EVERYTHING = (0.01, 0.01, 0.03, 0.2, 0.4, 0.1, 0.25)

_AFTER = (CHANCES, *_FALLS)
_LOGS = [[(math.log(chance), math.log1p(-chance)) for chance in row] for row in _AFTER]
_TINY = 1e-150  # keeps every ratio finite


@dataclass(frozen=True, slots=True, eq=False)
class Reading:
    logs: Vector  # for each fall, the log of its Bayes factor
    telling: Vector  # for each fall, how well the next trial tells it from none (squared Hellinger distance)
    factor: float  # the Bayes factor of "this case was singled out"
    promise: float  # that factor, times how well the next trial tests it


_SILENT = (0.0,) * len(_FALLS)
IGNORED = Reading(_SILENT, _SILENT, 1.0, 0.0)


def dot(left: Iterable[float], right: Iterable[float]) -> float:
    total: float = sum(map(mul, left, right))
    return total


@lru_cache(maxsize=8192)
def _fits(tally: Tally, rows: int) -> list[Vector]:
    """The likelihood of a tally at each pass chance, in the first rows of `_AFTER`, scaled so that the best is 1."""
    passes, failures = tally.passes, tally.failures
    logs = [[passes * up + failures * down for up, down in row] for row in _LOGS[:rows]]
    best = max(map(max, logs))
    return [[math.exp(log - best) for log in row] for row in logs]


@lru_cache(maxsize=2048)
def _fits_and_next_pass(tally: Tally) -> list[tuple[Vector, Vector]]:
    return [(fit, list(map(mul, fit, row))) for fit, row in zip(_fits(tally, len(_AFTER)), _AFTER, strict=True)]


@dataclass(frozen=True, eq=False)
class Spread:
    """How pass chances are spread over a suite: what is believed of a case before its own record is read."""

    shares: Vector

    def belief(self, before: Tally) -> Vector:
        weights = list(map(mul, self.shares, _fits(before, 1)[0]))
        total = sum(weights)
        return [weight / total for weight in weights]


_USUAL = Spread(_USUAL_SPREAD)


def spread_of(records: Iterable[Tally]) -> Spread:
    kinds = Counter(records)
    del kinds[Tally()]
    return _fitted(tuple(kinds.items())) if kinds else _USUAL


@lru_cache(maxsize=16)
def _fitted(kinds: tuple[tuple[Tally, int], ...]) -> Spread:
    """By expectation maximisation."""
    fits, counts = [_fits(record, 1)[0] for record, _ in kinds], [count for _, count in kinds]
    columns, cases = list(zip(*fits, strict=True)), sum(counts) + _IMAGINARY_CASES
    shares, imaginary = [1 / len(CHANCES)] * len(CHANCES), _IMAGINARY_CASES / len(CHANCES)
    for _ in range(_FITTING_ROUNDS):
        weights = [count / dot(fit, shares) for fit, count in zip(fits, counts, strict=True)]
        shares = [(s * dot(column, weights) + imaginary) / cases for s, column in zip(shares, columns, strict=True)]
    return Spread(shares)


@lru_cache(maxsize=32_768)
def read(spread: Spread, before: Tally, now: Tally, is_edited: bool) -> Reading:
    if is_edited and now.passes:
        return Reading(_SILENT, _SILENT, 0.0, 0.0)
    belief = spread.belief(before)
    (unchanged, usual), *falls = [
        (total := sum(map(mul, belief, fit)) + _TINY, sum(map(mul, belief, passing)) / total)
        for fit, passing in _fits_and_next_pass(now)
    ]
    factors = [total / unchanged for total, _ in falls]
    telling = [1 - math.sqrt(usual * then) - math.sqrt((1 - usual) * (1 - then)) for _, then in falls]
    own = list(map(mul, FALLS_OF_A_CASE, factors))
    if is_edited:
        return Reading(_SILENT, _SILENT, own[0], own[0] * telling[0])
    return Reading(list(map(math.log, factors)), telling, sum(own), dot(own, telling))
