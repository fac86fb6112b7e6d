"""A small, seeded run of the simulation, and the arithmetic under it."""

import random

import pytest

from benchmarks import simulation as sim
from eval_core.gate.statistics import pass_hat_k, wilson_interval
from eval_core.model.tally import Tally
from eval_core.store.reports import encode_report


@pytest.mark.parametrize("pushes", [0, 5])
def test_the_gate_on_a_noisy_agent(pushes):
    # The bounds leave room for luck; the benchmark holds the real ones.
    rng = random.Random(pushes)
    agent = sim.stable_agent(rng, 80)
    baseline = sim.record(agent, rng)
    for _ in range(pushes):
        baseline = sim.record(agent, rng, baseline, base=agent)
    run, worse, best = sim.start(80, baseline), sim.scaled_down(agent, 0.1), agent.index(max(agent))

    def reports(here, there, runs=10, why_not_clear=""):
        return [sim.finish(run, here, rng, there, why_not_clear) for _ in range(runs)]

    def count(status, reports):
        return sum(report.verdict.status == status for report in reports)

    unchanged = reports(agent, agent, runs=40)
    assert count("passed", unchanged) >= 39
    assert sum(report.summary.agent_calls for report in unchanged) / 40 <= (1.8 if pushes else 2.5) * 80
    assert {report.cases[best].change for report in reports(sim.with_chance(agent, best, 0), agent)} == {"regressed"}
    assert count("blocked", reports(worse, agent)) >= 8
    assert count("blocked", reports(worse, worse)) <= 1
    assert count("blocked", reports(worse, worse, why_not_clear="another model")) >= 8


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
