"""How often the gate is wrong, and what it costs: python -m benchmarks.verdict. See docs/accuracy.md.

Unless a row says otherwise: 100 cases, a baseline 20 pushes old, the default budget, and a base commit that can be run.
"red" is blocked or inconclusive, "named" is blocked with the case named, and calls are those of both commits.
"""

import argparse
import math
import os
import sys
from contextlib import nullcontext
from functools import cache, partial
from multiprocessing import Pool
from statistics import fmean

from benchmarks.scenarios import halved, mean_of, outcomes
from benchmarks.targets import SECTIONS

SHARES = ("red", "blocked", "named", "forecast error")
QUICK_CASES = 250


def measure(scenario, options, mapper):
    # A history of erosion is a dozen runs or so.
    work = scenario.team.size * (12 if scenario.erodes else 1)
    runs = options.runs * (min(QUICK_CASES / work, 1) if options.quick else 1)
    seeds = [f"{options.seed} {number}" for number in range(math.ceil(runs / scenario.runs_a_baseline))]
    return [outcome for found in mapper(partial(outcomes, scenario), seeds) for outcome in found]


def figure_of(row, measured):
    """And the runs that it rests on."""
    found = [outcome for scenario in row.scenarios for outcome in measured(scenario)]
    if row.figure == "most budgets":
        return max(outcome.budgets for outcome in found), len(found)
    if row.figure == "forecast error":
        foreseen = [mean_of("foreseen", measured(scenario)) for scenario in row.scenarios]
        caught = [mean_of("blocked", measured(scenario._replace(change=halved))) for scenario in row.scenarios]
        return fmean(abs(said - seen) for said, seen in zip(foreseen, caught, strict=True)), len(found)
    return mean_of(row.figure, found), len(found)


def is_met(value, target):
    bound = float(target[1:].removesuffix("%")) / (100 if target.endswith("%") else 1)
    return value <= bound if target.startswith("≤") else value >= bound


def print_section(name, rows, measured):
    """Gives the titles of the rows that miss their target."""
    print(f"\n## {name}\n\n| Scenario | Figure | Measured | Target | Met | Released rule | Runs |\n{'|---' * 7}|")
    for row in rows:
        value, runs = figure_of(row, measured)
        met = row.target and ("yes" if is_met(value, row.target) else "NO")
        shown = format(value, ".2%" if row.figure in SHARES else ".1f")
        print(
            "|", " | ".join([row.title, row.figure, shown, row.target, met, row.released, f"{runs:,}"]), "|", flush=True
        )
        if met == "NO":
            yield row.title


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000, help="pull requests for each row")
    parser.add_argument("--quick", action="store_true", help="fewer runs of the slowest rows")
    parser.add_argument("--only", nargs="+", default=[""], help="the rows whose section or title holds any of these")
    parser.add_argument("--seed", default="bench", help="another word gives other agents and other luck")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes")
    options = parser.parse_args(arguments)
    chosen = {
        name: [row for row in rows() if any(words.lower() in f"{name} {row.title}".lower() for words in options.only)]
        for name, rows in SECTIONS.items()
    }
    if not any(chosen.values()):
        parser.error("no row has such a name")
    with Pool(options.jobs) if options.jobs > 1 else nullcontext() as pool:
        measured = cache(partial(measure, options=options, mapper=pool.map if pool else map))
        missed = [title for name, rows in chosen.items() if rows for title in print_section(name, rows, measured)]
    if missed:
        sys.exit("\n".join(["\nMissed:", *missed]))


if __name__ == "__main__":
    main()
