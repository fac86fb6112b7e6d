"""How often the gate is wrong, and what it costs: python -m benchmarks.verdict [--runs N]. See docs/verdict.md."""

import argparse
import math
import random
from collections import defaultdict
from functools import partial
from multiprocessing import Pool
from statistics import fmean

from benchmarks import simulation as sim
from eval_core.model.policy import Accept
from eval_core.model.run import Tally

NOISE = {
    "tau-bench, 50": partial(sim.real_agent, rows=sim.TAU_BENCH),
    "Terminal-Bench, 80": partial(sim.real_agent, rows=sim.TERMINAL_BENCH),
    "stable, 20": partial(sim.stable_agent, cases=20),
    "stable, 100": partial(sim.stable_agent, cases=100),
    "stable, 1,000": partial(sim.stable_agent, cases=1000),
}
# Unlike the noise above, in which most cases nearly always pass or nearly always fail.
OTHER_NOISE = {
    "all at 90%, 100": lambda rng: [0.9] * 100,
    "all at 70%, 100": lambda rng: [0.7] * 100,
    "all at 50%, 100": lambda rng: [0.5] * 100,
    "uniform, 100": lambda rng: [rng.random() for _ in range(100)],
    "stable, 5": partial(sim.stable_agent, cases=5),
}
PUSHES = 20
CASES_FOR_A_DROP = 80
COLUMNS = ("unchanged blocked", "one broken named", "10 points caught", "calls", "record calls")
SHARE_LIVE = 0.3
REPLAY_COLUMNS = (
    *("random", "passed, of 1", "passed, of 5", "failed, of 1", "failed, of 5"),
    *("one broken, of 1", "one broken, of 5", "30% broken", "calls"),
)


def first_baseline(agent, rng, noise):
    baseline = sim.record(agent, rng)
    return agent, baseline, [baseline], None


def many_pushes(agent, rng, noise, changes=None):
    reports = [sim.record(agent, rng)]
    for push in range(PUSHES):
        agent = (changes or {}).get(push, lambda same: same)(agent)
        report = sim.record(agent, rng, reports[-1])
        reports += [report] if report.recorded else []
    return agent, reports[-1], reports[1:], None


def main_changed(agent, rng, noise):
    """One push fixes the worst case and another breaks the best. Pull requests then break the fixed one again."""
    worst, best = agent.index(min(agent)), agent.index(max(agent))
    fix, damage = rng.sample(range(PUSHES), 2)
    changes = {
        fix: partial(sim.with_chance, index=worst, chance=rng.uniform(sim.RELIABLE, 1)),
        damage: partial(sim.with_chance, index=best, chance=0),
    }
    return *many_pushes(agent, rng, noise, changes)[:3], worst


def model_swap(agent, rng, noise):
    _, baseline, _, _ = many_pushes(agent, rng, noise)
    swapped = noise(rng)
    baseline = sim.record(swapped, rng, baseline, (Accept("suite", "another model"),))
    return swapped, baseline, [baseline], None


HISTORIES = {
    "first baseline": first_baseline,
    f"after {PUSHES} pushes": many_pushes,
    "main fixed one, broke one": main_changed,
    "after an accepted swap": model_swap,
    "first baseline, 4 shards": first_baseline,
}


def pull_requests(agent, rng, target=None):
    """The agent unchanged, with one reliable case broken, and 10 points worse, wherever each applies."""
    reliable = [index for index, chance in enumerate(agent) if chance >= sim.RELIABLE]
    yield "unchanged blocked", agent, None
    if reliable:
        broken = rng.choice(reliable) if target is None else target
        yield "one broken named", sim.with_chance(agent, broken, 0), broken
    if len(agent) >= CASES_FOR_A_DROP:
        yield "10 points caught", sim.scaled_down(agent, 0.10), None


def measure_gate(noise_name, history_name, per_baseline, seed):
    rng, noise = random.Random(f"{noise_name} {history_name} {seed}"), (NOISE | OTHER_NOISE)[noise_name]
    agent, baseline, recordings, target = HISTORIES[history_name](noise(rng), rng, noise)
    finish = partial(sim.finish_in_shards, count=4) if "shards" in history_name else sim.finish
    run = sim.start(len(agent), baseline, accept=baseline.accept)
    figures = [("record calls", fmean(report.summary.agent_calls for report in recordings) / len(agent))]
    for _ in range(per_baseline):
        for column, changed, broken in pull_requests(agent, rng, target):
            report = finish(run, changed, rng)
            is_named = broken is None or report.cases[broken].change == "regressed"
            if changed is agent:
                figures.append((column, report.verdict.status != "passed"))
                figures.append(("calls", report.summary.agent_calls / len(agent)))
            else:
                figures.append((column, report.verdict.status == "blocked" and is_named))
    return figures


def measure_halved(noise_name, history_name, per_baseline, seed):
    """One reliable case falls to passing half the time, and has `trials: N`."""
    rng, noise = random.Random(f"halved {seed}"), NOISE[noise_name]
    agent, baseline, _, _ = HISTORIES[history_name](noise(rng), rng, noise)
    figures = []
    for trials in (1, 5, 20) * per_baseline:
        halved = rng.choice([index for index, chance in enumerate(agent) if chance >= sim.RELIABLE])
        run = sim.start(len(agent), baseline, least_trials={halved: trials})
        report = sim.finish(run, sim.with_chance(agent, halved, 0.5), rng)
        figures.append((f"trials: {trials}", report.cases[halved].change == "regressed"))
    return figures


def measure_replay(noise_name, history_name, per_baseline, seed):
    """Harmless changes, by which cases they send live, and breaks. A case's recordings are its last trials."""
    rng, noise = random.Random(f"replay {noise_name} {history_name} {seed}"), NOISE[noise_name]
    agent, baseline, _, _ = HISTORIES[history_name](noise(rng), rng, noise)
    runs = {kept: sim.start(len(agent), sim.with_recordings(baseline, kept)) for kept in (1, 5)}
    reliable = [index for index, chance in enumerate(agent) if chance >= sim.RELIABLE]

    def finish(changed, live, kept=5, is_late=False):
        return sim.finish(sim.replayed(runs[kept], live, is_late), changed, rng)

    def recorded(outcome, kept):
        return {case.position for case in baseline.cases if outcome in case.record.history[-kept:]}

    figures = []
    for _ in range(per_baseline):
        some = set(rng.sample(range(len(agent)), round(SHARE_LIVE * len(agent))))
        report = finish(agent, some)
        figures += [("random", report.verdict.status != "passed"), ("calls", report.summary.agent_calls / len(agent))]
        for kept in runs:
            for word, outcome in (("passed", "1"), ("failed", "0")):
                report = finish(agent, recorded(outcome, kept), kept, is_late=True)
                figures.append((f"{word}, of {kept}", report.verdict.status != "passed"))
        if reliable:
            broken = rng.choice(reliable)
            for kept in runs:
                report = finish(sim.with_chance(agent, broken, 0), {broken}, kept, is_late=True)
                is_named = report.verdict.status == "blocked" and report.cases[broken].change == "regressed"
                figures.append((f"one broken, of {kept}", is_named))
        report = finish([0 if index in some else chance for index, chance in enumerate(agent)], some)
        figures.append(("30% broken", report.verdict.status == "blocked"))
    return figures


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


def measure_naive(noise_name, rule_name, per_baseline, seed):
    rng, figures = random.Random(f"{noise_name} {rule_name} {seed}"), []
    agent = NOISE[noise_name](rng)
    for _ in range(per_baseline):
        for column, changed, broken in pull_requests(agent, rng):
            blocked, named, calls = NAIVE_RULES[rule_name](agent, changed, rng)
            figures.append((column, blocked and (broken is None or broken in named)))
            figures += [("calls", calls / len(agent))] if changed is agent else []
    return figures


def averages(measure, noise_name, variant, runs, per_baseline=1, mapper=map):
    samples = defaultdict(list)
    for figures in mapper(partial(measure, noise_name, variant, per_baseline), range(runs // per_baseline)):
        for column, value in figures:
            samples[column].append(value)
    return {column: fmean(values) for column, values in samples.items()}


def print_row(titles, row, columns):
    cells = [format(row[c], ".2f" if "calls" in c else ".1%") if c in row else "" for c in columns]
    print("|", " | ".join([*titles, *cells]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="pull requests of each kind in each row")
    parser.add_argument("--only", default="", help="only the rows whose name holds this")
    options = parser.parse_args()
    rows = [(measure_gate, noise, history) for noise in NOISE for history in HISTORIES]
    rows += [(measure_gate, noise, "first baseline") for noise in OTHER_NOISE]
    rows += [(measure_naive, noise, rule) for noise in ("Terminal-Bench, 80", "stable, 100") for rule in NAIVE_RULES]
    print("| Noise, cases | Baseline or rule |", " | ".join(COLUMNS), "|")
    with Pool() as pool:
        for measure, noise, variant in rows:
            if options.only in f"{noise} {variant}":
                # A long history is slow to build, so several pull requests share one.
                per_baseline = 20 if "1,000" in noise else 1 if variant.startswith("first") else 5
                row = averages(measure, noise, variant, options.runs, per_baseline, pool.map)
                print_row([noise, variant], row, COLUMNS)
        if noises := [noise for noise in NOISE if "1,000" not in noise and options.only in f"replay {noise}"]:
            print("| Noise, cases, with replay |", " | ".join(REPLAY_COLUMNS), "|")
        for noise in noises:
            row = averages(measure_replay, noise, f"after {PUSHES} pushes", options.runs, 5, pool.map)
            print_row([noise], row, REPLAY_COLUMNS)
        if options.only in "halved":
            caught = averages(measure_halved, "stable, 100", f"after {PUSHES} pushes", options.runs, 10, pool.map)
            print("A halved case is caught:", ", ".join(f"{share:.0%} with {key}" for key, share in caught.items()))


if __name__ == "__main__":
    main()
