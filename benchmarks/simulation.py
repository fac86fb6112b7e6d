"""Simulated agents, each a pass chance per case, put through the product's own `plan` and `decide`."""

import math
from collections import defaultdict
from datetime import UTC, datetime
from typing import get_args

from msgspec.structs import replace

from eval_core.gate.compare import compare
from eval_core.gate.controls import with_audits, with_controls, with_duels
from eval_core.gate.decide import decide
from eval_core.gate.plan import plan, with_trials
from eval_core.gate.replays import why_live, with_replays
from eval_core.gate.shards import belongs_to, merge
from eval_core.model.policy import Policy
from eval_core.model.run import CaseRun, Origin, Replay, Run, Shard
from eval_core.model.tally import Audit
from eval_core.model.trial import Purpose, Trial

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

_OUTCOMES = {use: (Trial("failed", use, "wrong_output"), Trial("passed", use)) for use in get_args(Purpose)}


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


def start(cases, baseline=None, mode="check", accept=(), least_trials=None, critical=(), budget=None):
    """Ten cases make a capability. `critical` are indices."""
    run = Run(
        suite="simulated",
        created=datetime(2027, 1, 1, tzinfo=UTC),
        mode=mode,
        suite_size=cases,
        accept=accept,
        policy=Policy(budget=budget),
        cases=tuple(
            CaseRun(
                name=str(i),
                severity="critical" if i in critical else "medium",
                capability=f"capability {i // 10}",
                fingerprint=str(i),
                position=i,
                min_trials=(least_trials or {}).get(i, 1),
            )
            for i in range(cases)
        ),
    )
    return compare(run, baseline, Origin()) if baseline else run


def start_against(cases, **settings):
    """With no stored baseline, so that the base commit is the only reference."""
    return compare(start(cases, **settings), decide(start(cases, mode="record", **settings)), Origin(is_live=True))


def answer(run, requests, ours, theirs, audit):
    """One wave. `ours` and `theirs` give trials for a request, of this change and of the base commit."""
    trials, controls, pairs, audits = defaultdict(list), defaultdict(list), defaultdict(list), {}
    for request in requests:
        if request.purpose == "audit":
            audits[request.case] = audit(request.case)
        elif request.purpose == "control":
            controls[request.case] += theirs(request)
        elif request.is_paired:
            pairs[request.case] += zip(ours(request), theirs(request._replace(purpose="control")), strict=False)
        else:
            trials[request.case] += ours(request)
    return with_duels(with_controls(with_trials(with_audits(run, audits), trials), controls), pairs)


def drawing(agent, rng):
    def trials(request):
        outcomes, chance = _OUTCOMES[request.purpose], agent[int(request.case)]
        return [outcomes[rng.random() < chance] for _ in range(request.trials)]

    return trials


def finish(run, agent, rng, base=None, why_not_clear=""):
    """`base` is the base commit's agent, if that can be run. The report's `waves` are those of this change alone."""
    run, audit = replace(run, can_ask_base=base is not None), Audit(why_not_clear=why_not_clear)
    while requests := plan(run):
        run = answer(run, requests, drawing(agent, rng), drawing(base, rng), lambda _: audit)
    return decide(run)


def finish_in_shards(run, agent, rng, count, base=None):
    def part(shard):
        cases = tuple(case for case in run.cases if belongs_to(case.name, shard))
        return finish(replace(run, shard=shard, sharded=True, cases=cases), agent, rng, base)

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


def record(agent, rng, baseline=None, accept=(), base=None, **settings):
    return finish(start(len(agent), baseline, "record", accept, **settings), agent, rng, base)
