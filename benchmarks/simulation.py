"""Simulated agents, each a pass chance per case, put through the product's own `plan` and `decide`."""

import math
from datetime import UTC, datetime

from msgspec.structs import replace

from eval_core.gate.compare import compare
from eval_core.gate.decide import decide
from eval_core.gate.plan import plan, with_trials
from eval_core.gate.replays import why_live, with_replays
from eval_core.gate.shards import belongs_to, merge
from eval_core.model.run import CaseRun, Origin, Replay, Run, Shard
from eval_core.model.trial import Trial

# Tasks by their number of passing trials, and the Beta(a, b) fitted to them. The first row is from
# sierra-research/tau-bench and the rest from laude-institute/terminal-bench-leaderboard; the results are their
# submitters'.
TAU_BENCH = [((14, 12, 10, 4, 10), 0.66, 0.87)]
TERMINAL_BENCH = [
    ((29, 7, 4, 5, 8, 27), 0.22, 0.22),
    ((48, 6, 4, 7, 5, 10), 0.14, 0.43),
    ((25, 2, 6, 2, 10, 35), 0.19, 0.14),
    ((28, 9, 2, 3, 10, 28), 0.19, 0.19),
    ((27, 5, 3, 7, 12, 26), 0.25, 0.25),
    ((35, 6, 2, 3, 8, 26), 0.12, 0.16),
    ((39, 4, 4, 3, 6, 24), 0.11, 0.16),
    ((30, 2, 2, 1, 7, 38), 0.09, 0.07),
    ((37, 7, 4, 3, 4, 25), 0.12, 0.16),
    ((34, 11, 5, 9, 9, 12), 0.28, 0.50),
    ((34, 6, 10, 5, 7, 18), 0.22, 0.33),
]
RELIABLE = 0.95


def real_agent(rng, rows):
    tasks_by_passes, a, b = rng.choice(rows)
    trials = len(tasks_by_passes) - 1
    return [rng.betavariate(a + k, b + trials - k) for k, tasks in enumerate(tasks_by_passes) for _ in range(tasks)]


def stable_agent(rng, cases):
    return [rng.betavariate(1.2, 0.12) for _ in range(cases)]


def with_chance(agent, index, chance):
    return [chance if i == index else p for i, p in enumerate(agent)]


def scaled_down(agent, points):
    kept = 1 - points * len(agent) / math.fsum(agent)
    return [p * kept for p in agent]


def start(cases, baseline=None, mode="check", accept=(), least_trials=None):
    run = Run(
        suite="simulated",
        created=datetime(2027, 1, 1, tzinfo=UTC),
        mode=mode,
        suite_size=cases,
        accept=accept,
        cases=tuple(
            CaseRun(
                name=str(i),
                severity="medium",
                fingerprint=str(i),
                position=i,
                min_trials=(least_trials or {}).get(i, 1),
            )
            for i in range(cases)
        ),
    )
    return compare(run, baseline, Origin()) if baseline else run


def finish(run, agent, rng):
    while requests := plan(run):
        outcomes = Trial("failed", requests[0].purpose, "wrong_output"), Trial("passed", requests[0].purpose)
        run = with_trials(
            run, {r.case: [outcomes[rng.random() < agent[int(r.case)]] for _ in range(r.trials)] for r in requests}
        )
    return decide(run)


def finish_in_shards(run, agent, rng, count):
    def part(shard):
        cases = tuple(case for case in run.cases if belongs_to(case.name, shard))
        return finish(replace(run, shard=shard, sharded=True, cases=cases), agent, rng)

    return decide(merge([part(Shard(index + 1, count)) for index in range(count)]))


def with_recordings(baseline, trials):
    return replace(baseline, cases=tuple(replace(case, replay=Replay(trials)) for case in baseline.cases))


def replayed(run, diverging, is_late):
    """The cases with these indices go live, and the others are the same as main."""

    def replay(case, why):
        why = why or "it diverged" * (case.position in diverging)
        return Replay(case.before.showing.replay.trials, why, is_late=is_late and bool(why))

    reasons = why_live(run)
    return with_replays(run, {case.name: replay(case, reasons[case.name]) for case in run.cases})


def record(agent, rng, baseline=None, accept=()):
    return finish(start(len(agent), baseline, "record", accept), agent, rng)
