"""What a run could have caught: how often this record and budget would block a reliable case's fall to half."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from eval_core.gate.weighing import budgeting
from eval_core.gate.weighing.assessing import ODDS_TO_CONVICT, ODDS_TO_SUSPECT
from eval_core.gate.weighing.chances import CHANCES, Spread, dot, read, spread_of
from eval_core.gate.weighing.contest import Contender, Terms
from eval_core.gate.weighing.stories import Stories, odds_per_factor
from eval_core.model.tally import Tally

_RELIABLE = [chance >= 0.95 for chance in CHANCES]
_SAMPLE = 100  # cases that stand for a larger suite
_RECORDS_TRIED = 4  # that stand for the reliable cases
_NEGLIGIBLE = 0.001  # the chance of a course of events that is not followed


class Foresight(NamedTuple):
    caught: float  # the share of such falls, with this budget
    larger_budget: int
    caught_with_larger: float


def reach(contenders: Sequence[Contender], terms: Terms) -> Foresight | None:
    """None if no case is likely to be reliable. It reads the records and the budget, not this run's trials."""
    step = max(len(contenders) / _SAMPLE, 1)
    sample = [contenders[int(i * step)] for i in range(min(len(contenders), _SAMPLE))]
    sample = [case for case in sample if case.record.trials and not case.is_edited]
    spread = spread_of(case.record for case in sample)
    weights = [dot(spread.belief(case.record), _RELIABLE) for case in sample]
    if not terms.has_record or sum(weights) < 0.5:
        return None
    ranked = sorted(zip(weights, (case.record for case in sample), strict=True), key=lambda pair: pair[0])
    heights = list(accumulate(weight for weight, _ in ranked))
    records = [ranked[bisect(heights, heights[-1] * (i + 0.5) / _RECORDS_TRIED)][1] for i in range(_RECORDS_TRIED)]

    def caught(budget: int) -> float:
        spare = _spare_trials(sample, weights, spread, round(budget * len(sample) / len(contenders)))
        scene = replace(terms, budget=budget)
        return math.fsum(_caught(record, spare, spread, len(contenders), scene) for record in records) / len(records)

    larger = max(3 * len(contenders), 2 * terms.budget)
    now = caught(terms.budget)
    return Foresight(now, larger, max(now, caught(larger)))


def _spare_trials(sample: Sequence[Contender], weights: Sequence[float], spread: Spread, budget: int) -> float:
    """What a reliable case gets after passing its first trial, on average, when the first round goes as usual."""
    passes = [0, *map(round, accumulate(case.record.rate for case in sample))]
    cases = [
        Contender(case.record, case.capability, Tally(after - before, 1))
        for case, (before, after) in zip(sample, pairwise(passes), strict=True)
    ]
    stories = Stories([read(spread, c.record, c.search, False) for c in cases], [c.capability for c in cases])
    _, wave = budgeting.search_wave(cases, stories, Terms(budget, calls=len(cases), waves=1))
    passing = [weight * case.search.passes for weight, case in zip(weights, cases, strict=True)]
    return dot(passing, (wave[i].change if i in wave else 0 for i in range(len(cases)))) / (sum(passing) or 1)


@lru_cache(maxsize=64)
def _caught(record: Tally, spare: float, spread: Spread, cases: int, terms: Terms) -> float:
    """Follows the chance of every course that the search of one halved case can take. A duel is taken as lost."""
    to_catch = (ODDS_TO_SUSPECT if terms.has_base else ODDS_TO_CONVICT) / terms.share
    per_factor, thrift = odds_per_factor(cases), budgeting.thrift(cases, terms.budget)
    courses, caught, waves = {(record, Tally(0, 1)): 0.5, (record, Tally(1, 1)): 0.5}, 0.0, 1
    while courses:
        following: defaultdict[tuple[Tally, Tally], float] = defaultdict(float)
        for (before, now), chance in courses.items():
            reading = read(spread, before, now, False)
            odds = per_factor * reading.factor
            if odds >= to_catch:
                caught += chance
                continue
            least = budgeting.least_lead(waves if odds < ODDS_TO_SUSPECT else 0, cases) * thrift
            more = budgeting.trials_to_settle(cases * per_factor * reading.promise, least) if now.failures else 0
            sizes = {more: 1.0} if more and now.trials < budgeting.MOST_TRIALS else {}
            if waves == 1 and now.passes:
                sizes = {int(spare): 1 - spare % 1, int(spare) + 1: spare % 1}
            control = budgeting.base_trials(before, now, more, reading.factor, cases) if terms.has_base else 0
            for size, share in sizes.items():
                for passes in range(size + 1):
                    course = before + Tally(control, control), now + Tally(passes, size)
                    following[course] += chance * share * math.comb(size, passes) / 2**size
        courses, waves = {course: chance for course, chance in following.items() if chance > _NEGLIGIBLE}, waves + 1
    return caught
