"""A small, seeded run of benchmarks/verdict.py, and the arithmetic under it."""

import random

import pytest

from benchmarks import simulation as sim
from benchmarks.verdict import averages, measure_gate
from eval_core.gate.statistics import pass_hat_k, wilson_interval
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


def test_a_baseline_stays_bounded_over_300_records():
    rng, agent, report, sizes = random.Random(0), [1.0, 1.0, 0.9, 0.5, 0.0], None, []
    for _ in range(300):
        report = sim.record(agent, rng, report)
        sizes.append(len(encode_report(report)))
    assert max(sizes[200:]) < 1.1 * max(sizes[100:200])


def test_pass_hat_k_gives_tau_benchs_published_figures():
    tallies = [Tally(passes, 4) for passes, tasks in enumerate(sim.TAU_BENCH[0][0]) for _ in range(tasks)]
    assert [round(chance, 3) for chance in pass_hat_k(tallies).values()] == [0.42, 0.273, 0.22, 0.2]


def test_wilsons_interval():
    assert wilson_interval(0.8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
