"""How often `max_cost_increase: 0.5` is wrong: python -m benchmarks.cost [--runs N]. See docs/cost.md."""

import argparse
import random
from datetime import UTC, datetime
from statistics import fmean

from eval_core.gate.compare import compare
from eval_core.gate.decide import decide
from eval_core.gate.plan import plan, with_trials
from eval_core.model.bill import Basis, Bill
from eval_core.model.policy import Policy
from eval_core.model.run import CaseRun, Origin, Run
from eval_core.model.trial import Excerpt, Trial

# The standard deviation of the logarithm of a task's tokens, over gpt-4o's four trials of each of tau-bench's 50
# airline tasks, at every tenth percentile from the 5th. Tokens were estimated from the messages' lengths.
TAU_BENCH_SPREADS = (0.16, 0.22, 0.28, 0.36, 0.46, 0.63, 0.76, 0.87, 1.05, 1.36)
SPREAD_BETWEEN_TASKS = 1.0
COLD_CACHE = 4
# Each has the spreads that a case may have, and the chance that a trial loops and takes ten times the tokens.
NOISE = {"steady": ((0.1,), 0), "steady, 3% loop": ((0.1,), 0.03), "tau-bench": (TAU_BENCH_SPREADS, 0)}
SIZES = (1, 3, 20, 100)
RISES = (1, 1.25, 2, 3, 7.6)
PUSHES = 3


def play(agent, loops, rng, mode, baseline=None, rise=1):
    """In half of the runs, a case's first trial finds the provider's cache cold."""
    is_cold = rng.random() < 0.5

    def trial(case, purpose, is_first):
        size, spread = agent[case]
        tokens = rise * size * rng.lognormvariate(0, spread) * (10 if rng.random() < loops else 1)
        dollars = tokens / 1e6 * (COLD_CACHE if is_cold and is_first else 1)
        return Trial("passed", purpose, trace=Excerpt(bill=Bill(Basis.SEEN, round(tokens), dollars)))

    cases = tuple(CaseRun(name=name, severity="medium", fingerprint=name) for name in agent)
    policy = Policy(max_cost_increase=0.5)
    run = Run(suite="", created=datetime.now(UTC), mode=mode, suite_size=len(cases), policy=policy, cases=cases)
    run = compare(run, baseline, Origin()) if baseline else run
    is_first = True
    while requests := plan(run):
        trials = {r.case: [trial(r.case, r.purpose, is_first and not n) for n in range(r.trials)] for r in requests}
        run, is_first = with_trials(run, trials), False
    return decide(run)


def row(noise, size, runs):
    spreads, loops = NOISE[noise]
    rng = random.Random(f"{noise} {size}")
    reports = {rise: [] for rise in RISES}
    for number in range(runs):
        if number % 4 == 0:
            sizes = (10_000 * rng.lognormvariate(0, SPREAD_BETWEEN_TASKS) for _ in range(size))
            agent = {f"c{n}": (tokens, rng.choice(spreads)) for n, tokens in enumerate(sizes)}
            baseline = None
            for _ in range(1 + rng.randrange(PUSHES + 1)):
                baseline = play(agent, loops, rng, "record", baseline)
        for rise in RISES if number % 4 == 0 else RISES[:1]:
            report = play(agent, loops, rng, "check", baseline, rise)
            reports[rise].append((report.verdict.status, report.summary.agent_calls / size))
    red = [f"{fmean(status != 'passed' for status, _ in reports[rise]):.1%}" for rise in RISES]
    return f"| {noise} | {size} | {' | '.join(red)} | {fmean(calls for _, calls in reports[1]):.2f} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="unchanged pull requests for each row")
    runs = parser.parse_args().runs
    print(f"| Noise | Cases | Unchanged | {' | '.join(f'{rise} times' for rise in RISES[1:])} | Calls |")
    print("|---" * (len(RISES) + 3) + "|")
    for noise in NOISE:
        for size in SIZES:
            print(row(noise, size, runs), flush=True)


if __name__ == "__main__":
    main()
