"""A small, seeded run of benchmarks/verdict.py, and the arithmetic under it."""

import itertools
import math
import random

import pytest

from benchmarks import simulation as sim
from benchmarks.verdict import averages, measure_gate
from eval_core.gate.statistics import _log_odds, chance_of_decline, pass_hat_k, wilson_interval
from eval_core.model.run import Tally
from eval_core.store.reports import encode_report


@pytest.mark.parametrize(
    ("noise", "history", "most_record_calls"),
    [
        ("Terminal-Bench, 80", "first baseline", 7),
        ("tau-bench, 50", "after 20 pushes", 2),
        ("stable, 20", "main fixed one, broke one", 2),
        ("stable, 100", "after an accepted swap", 7),
    ],
)
def test_the_gate_meets_its_targets(noise, history, most_record_calls):
    # With 200 runs, the bounds on rates leave room for luck; the benchmark holds the real ones.
    row = averages(measure_gate, noise, history, runs=200, per_baseline=10)
    assert row["unchanged blocked"] <= 0.02
    assert row["one broken named"] >= 0.98
    assert row.get("10 points caught", 1) >= 0.9
    assert row["calls"] <= 1.35
    assert row["record calls"] <= most_record_calls


def test_a_certain_break_blocks_in_a_suite_too_large_for_the_threshold():
    rng, agent = random.Random(0), [1.0] * 3000
    report = sim.finish(sim.start(3000, sim.record(agent, rng)), sim.with_chance(agent, 7, 0), rng)
    assert (report.cases[7].change, report.summary.agent_calls) == ("regressed", 3029)


def test_a_baseline_stays_bounded_over_1000_records():
    rng, agent, report, sizes = random.Random(0), [1.0, 1.0, 0.9, 0.5, 0.0], None, []
    for _ in range(1000):
        report = sim.record(agent, rng, report)
        sizes.append(len(encode_report(report)))
    assert max(sizes[500:]) < 1.3 * min(sizes[100:200])


def test_fishers_test_counts_the_arrangements():
    arrangements = set(itertools.permutations([1] * 5 + [0] * 3))
    as_bad = sum(sum(arrangement[5:]) <= 1 for arrangement in arrangements)
    assert chance_of_decline(Tally(4, 5), Tally(1, 3)) == pytest.approx(as_bad / len(arrangements))


@pytest.mark.parametrize("passes", range(9))
def test_the_odds_average_one_when_nothing_changed(passes):
    splits = range(max(0, passes - 5), min(3, passes) + 1)
    mean = sum(
        math.comb(3, k) * math.comb(5, passes - k) * math.exp(_log_odds(Tally(passes - k, 5), Tally(k, 3), 0.8))
        for k in splits
    )
    assert mean / math.comb(8, passes) == pytest.approx(1)


def test_pass_hat_k_gives_tau_benchs_published_figures():
    tallies = [Tally(passes, 4) for passes, tasks in enumerate(sim.TAU_BENCH[0][0]) for _ in range(tasks)]
    assert [round(chance, 3) for chance in pass_hat_k(tallies).values()] == [0.42, 0.273, 0.22, 0.2]


def test_wilsons_interval():
    assert wilson_interval(0.8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
