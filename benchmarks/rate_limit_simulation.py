"""Runs against many rate limits in virtual time: `python -m benchmarks.rate_limit_simulation [SEED] [RUNS]`.

A run's ideal is the time that it takes when each call is made at the very moment that the limit allows.
The constants in `llm/pace.py` and `runner/admission.py` were tuned on seed 0.
"""

import asyncio
import math
import random
import sys
from collections import defaultdict
from statistics import median
from typing import NamedTuple

from eval_core.llm.pace import Pace
from eval_core.llm.turnstile import now
from eval_core.portable.failure import Failure
from eval_core.runner.admission import Admission, Applicant
from tests.rate_limits import AtOnce, Bucket, FixedWindow, Limit, SlidingWindow
from tests.virtual_time import run_virtually

LIMITS = {
    "bucket, 1 s": lambda regime: Bucket(regime.rate, max(1, regime.rate)),
    "bucket, 10 s": lambda regime: Bucket(regime.rate, regime.rate * 10),
    "fixed window, 10 s": lambda regime: FixedWindow(round(regime.rate * 10), 10),
    "fixed window, 60 s": lambda regime: FixedWindow(round(regime.rate * 60), 60),
    "sliding window, 60 s": lambda regime: SlidingWindow(round(regime.rate * 60), 60),
    "tokens a minute": lambda regime: Bucket(regime.rate, regime.rate * 60),
    "requests at once": lambda regime: AtOnce(max(1, round(regime.rate * regime.latency))),
}


class Regime(NamedTuple):
    limit: str
    rate: float
    latency: float
    calls: int
    trials: int
    concurrency: int
    says_when: bool
    client_retries: int
    seed: float


class Result(NamedTuple):
    seconds: float
    lost: int
    refused: int


def between(chance, low, high):
    return math.exp(chance.uniform(math.log(low), math.log(high)))


def regimes(seed, count):
    """Each comes with its ideal. In all of them the limit matters, and one trial alone can get through it."""
    chance = random.Random(seed)
    for n in range(count):
        while True:
            regime = Regime(
                limit=list(LIMITS)[n % len(LIMITS)],
                rate=between(chance, 0.3, 50),
                latency=between(chance, 0.2, 10),
                calls=chance.choice((1, 2, 3, 5, 8, 12)),
                trials=chance.choice((30, 60, 150)),
                concurrency=chance.choice((8, 8, 32)),
                says_when=chance.random() < 0.5,
                client_retries=chance.choice((0, 2)),
                seed=chance.random(),
            )
            if simulate(regime._replace(trials=1, client_retries=0), "unseen").refused:
                continue
            ideal = simulate(regime, "ideal").seconds
            if ideal > 1.2 * simulate(regime, "unlimited").seconds:
                yield regime, ideal
                break


def simulate(regime, way):
    random.seed(regime.seed)
    return run_virtually(Simulation(regime, way).run())


class Simulation:
    def __init__(self, regime, way):
        self.regime, self.way = regime, way
        self.limit = Limit() if way == "unlimited" else LIMITS[regime.limit](regime)
        self.pace, self.admission = Pace(), Admission()
        self.lost = self.refused = 0

    async def run(self):
        regime, chance = self.regime, random.Random(self.regime.seed)

        def call():
            cost = chance.uniform(0.2, 1.8) if regime.limit == "tokens a minute" else 1
            return regime.latency * chance.uniform(0.7, 1.3), cost

        trials = iter([[call() for _ in range(regime.calls)] for _ in range(regime.trials)])
        await asyncio.gather(*(self.work(trials) for _ in range(regime.concurrency)))
        return Result(now(), self.lost, self.refused)

    async def work(self, trials):
        for calls in trials:
            applicant = Applicant()
            while True:
                async with self.admission.stay(applicant):
                    started = now()
                    applicant.failure = await self.trial(calls)
                    applicant.seconds = now() - started
                if not applicant.is_requeued:
                    break
            self.lost += applicant.failure is not None

    async def trial(self, calls):
        await asyncio.sleep(0.01)
        for latency, cost in calls:
            if failure := await self.client(latency, cost):
                return failure
        return None

    async def client(self, latency, cost):
        """It retries as OpenAI's does."""
        for retry in range(self.regime.client_retries + 1):
            if self.way == "captured":
                failure = await self.pace.send(lambda: self.request(latency, cost), lambda failure: failure)
            else:
                failure = await self.request(latency, cost)
            if failure is None or retry == self.regime.client_retries:
                break
            await asyncio.sleep(failure.retry_after or 0.5 * 2**retry * random.uniform(0.75, 1))
        return failure

    async def request(self, latency, cost):
        while (wait := self.limit.refuse(now(), cost)) is not None:
            if self.way != "ideal":
                self.refused += 1
                await asyncio.sleep(0.04)
                return Failure("outage", status=429, retry_after=math.ceil(wait) if self.regime.says_when else None)
            await asyncio.sleep(wait)
        await asyncio.sleep(latency)
        self.limit.leave()
        return None


def main(seed=1, count=700):
    runs = list(regimes(seed, count))
    for way in ("captured", "unseen"):
        rows = defaultdict(list)
        for regime, ideal in runs:
            result = simulate(regime, way)
            for name in (regime.limit, "all"):
                rows[name].append((result.seconds / ideal, result.lost, result.refused / regime.trials / regime.calls))
        print(
            f"\n| {way} | Median | 90th centile | Within 1.25 | Runs that lost a trial | 429s a call |\n|{'---|' * 6}"
        )
        for name in (*LIMITS, "all"):
            ratios = sorted(ratio for ratio, lost, _ in rows[name] if not lost)
            within = sum(ratio <= 1.25 for ratio in ratios) / len(rows[name])
            print(
                f"| {name} | {median(ratios):.2f} | {ratios[len(ratios) * 9 // 10]:.2f} | {within:.0%}"
                f" | {len(rows[name]) - len(ratios)} of {len(rows[name])} | {median(r[2] for r in rows[name]):.2f} |"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
