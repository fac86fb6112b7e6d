"""The odds that a change made the agent worse, rather than left it alone.

They are a Bayes factor, so every trial counts however it was chosen, and they may be looked at after every wave: if
the spread fits, an unchanged agent ever reaches N to 1 in at most one run of N (Ville's inequality).
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, cached_property

from eval_core.gate.weighing.chances import FALLS_OF_A_CAPABILITY, FALLS_OF_EVERYTHING, Reading, dot
from eval_core.gate.weighing.contest import Story

# How a regression is expected to look, before any trial.
SOME_CASES, A_CAPABILITY, EVERYTHING = 0.5, 0.2, 0.3
CASES_HIT = 1.5  # in the first story, each of N cases is hit with chance 1.5 / N
# One suspect makes a second likelier. This limits how much, or one lead would send the whole suite round again.
_MOST_CONTAGION = 2.0
_LARGEST_LOG = 200.0  # keeps exp() in range


def hit_chance(cases: int) -> float:
    return min(CASES_HIT / cases, 0.5)


@cache
def odds_per_factor(cases: int) -> float:
    """The odds, before any trial, that a given case was singled out."""
    hit = hit_chance(cases)
    return SOME_CASES * hit / (1 - (1 - hit) ** cases)


class Stories:
    """The three stories over some cases, each given by its reading and its capability."""

    def __init__(self, readings: Sequence[Reading], capabilities: Sequence[str | None]) -> None:
        self.readings, self._capabilities, self._kinds = readings, capabilities, Counter(readings)
        self._hit = hit_chance(len(readings))
        members = defaultdict(list)
        for reading, capability in zip(readings, capabilities, strict=True):
            members[capability].append(reading.logs)
        sums = {name: list(map(sum, zip(*logs, strict=True))) for name, logs in members.items()}
        groups = {name: logs for name, logs in sums.items() if name and 1 < len(members[name]) < len(readings)}
        whole = list(map(sum, zip(*sums.values(), strict=True)))
        self._log_some = sum(n * math.log1p(self._hit * (kind.factor - 1)) for kind, n in self._kinds.items())

        # Everything below is divided by exp(excess), which is 1 unless the odds are astronomical.
        excess = max(0.0, max(self._log_some, *whole, *map(max, groups.values())) - _LARGEST_LOG)

        def odds(story: float, falls: Sequence[float], logs: Sequence[float]) -> list[float]:
            return [story * fall * math.exp(log - excess) for fall, log in zip(falls, logs, strict=False)]

        none_hit = (1 - self._hit) ** len(readings)
        self._some = (
            SOME_CASES / (1 - none_hit) * max(math.exp(self._log_some - excess) - none_hit * math.exp(-excess), 0.0)
        )
        self._groups = {
            name: odds(A_CAPABILITY / len(groups), FALLS_OF_A_CAPABILITY, logs) for name, logs in groups.items()
        }
        self._whole = odds(EVERYTHING, FALLS_OF_EVERYTHING, whole)
        scaled = self._some + sum(map(sum, self._groups.values())) + sum(self._whole)
        self.log_odds = math.log(max(scaled, 1e-300)) + excess

    @property
    def odds(self) -> float:
        return math.exp(min(self.log_odds, _LARGEST_LOG))

    def own_odds(self, index: int) -> float:
        """That this case was singled out, by its own trials."""
        return self.readings[index].factor * odds_per_factor(len(self.readings))

    def likeliest(self) -> tuple[Story, str | None]:
        told: dict[tuple[Story, str | None], float] = {("cases", None): self._some}
        told["everything", None] = sum(self._whole)
        told |= {("capability", name): sum(odds) for name, odds in self._groups.items()}
        return max(told, key=told.__getitem__)

    # A trial is worth the odds of each story that touches its case, times how well it tells that story from
    # "unchanged", times the number of cases. So the first trial of a reliable case is worth about 0.4 in any suite.

    @cached_property
    def own_worth(self) -> list[float]:
        """Of one more trial of each case, to the story that it was singled out."""
        scale = len(self.readings) * odds_per_factor(len(self.readings))

        def contagion(kind: Reading) -> float:
            log_others = self._log_some - math.log1p(self._hit * (kind.factor - 1))
            return math.exp(min(log_others, math.log(_MOST_CONTAGION)))

        worth = {kind: scale * kind.promise * contagion(kind) for kind in self._kinds}
        return [worth[reading] for reading in self.readings]

    @cached_property
    def shared_worth(self) -> list[float]:
        """Of one more trial of each case, to the stories of its capability and of everything."""
        cases, groups = len(self.readings), self._groups
        whole = {kind: dot(self._whole, kind.telling) for kind in self._kinds}
        return [
            cases * (whole[reading] + dot(groups.get(capability or "", ()), reading.telling))
            for reading, capability in zip(self.readings, self._capabilities, strict=True)
        ]
