"""The noise that the verdict is measured on: a suite's pass chances, and the weather of one run.

A weather takes an agent and a random generator, and gives its pass chances in this run. Both commits get a generator
with the same seed, so they see the same weather.
"""

import math
from collections import Counter, defaultdict
from functools import partial

from benchmarks import simulation as sim

CRITICAL_CASES = range(0, 100, 5)
TWINS, SHARED_DRAWS = 5, 0.7


def with_critical_cases(rng):
    return [rng.uniform(0.97, 1) if i in CRITICAL_CASES else p for i, p in enumerate(sim.stable_agent(rng, 100))]


SUITES = {
    **{f"{n:,} cases": partial(sim.stable_agent, cases=n) for n in (5, 20, 30, 50, 100, 1000, 10_000)},
    "tau-bench": partial(sim.real_agent, rows=sim.TAU_BENCH),
    "Terminal-Bench": partial(sim.real_agent, rows=sim.TERMINAL_BENCH),
    "20 of 100 critical": with_critical_cases,
    "the first at 60%": lambda rng: [0.6, *sim.stable_agent(rng, 99)],
    "twins": lambda rng: [chance for chance in sim.stable_agent(rng, 100 // TWINS) for _ in range(TWINS)],
    "100 cases at 90%": lambda rng: [0.9] * 100,
    "100 cases at 50%": lambda rng: [0.5] * 100,
}


def shifted(chance, log_odds):
    return chance / (chance + (1 - chance) * math.exp(-log_odds))


def calm(agent, rng):
    return agent


def measured_shocks(agent, rng):
    """As between MCPMark's repeated runs: the whole run moves a little, and each fifth of the suite more."""
    whole, fifths = rng.gauss(0, 0.14), [rng.gauss(0, 0.35) for _ in range(5)]
    return [shifted(chance, whole + fifths[5 * i // len(agent)]) for i, chance in enumerate(agent)]


def point_shocks(agent, rng):
    """Every run loses something, with a standard deviation of one point."""
    kept = 1 - abs(rng.gauss(0, 0.0166)) / 0.91  # the mean pass chance of a stable agent
    return [chance * kept for chance in agent]


def ailing_service(agent, rng):
    """In one run in five, one capability's service fails 20% to 80% of its trials."""
    ailing, kept = rng.randrange(5 * len(agent) // 10), rng.uniform(0.2, 0.8)
    return [chance * kept if i // 10 == ailing else chance for i, chance in enumerate(agent)]


def moody_cases(agent, rng):
    """Each case has good and bad days of its own, so its trials within a run are not independent."""
    return [shifted(chance, rng.gauss(0, 1)) for chance in agent]


class TwinDraws:
    """Draws for near-duplicate cases: the nth trials of five neighbours mostly share their luck."""

    def __init__(self, agent, rng):
        self.agent, self.rng = agent, rng
        self.shared, self.tried = defaultdict(rng.random), Counter()

    def __call__(self, request):
        index, trials = int(request.case), []
        for _ in range(request.trials):
            self.tried[index] += 1
            is_shared = self.rng.random() < SHARED_DRAWS
            luck = self.shared[index // TWINS, self.tried[index]] if is_shared else self.rng.random()
            trials += sim.drawing({index: luck < self.agent[index]}, self.rng)(request._replace(trials=1))
        return trials
