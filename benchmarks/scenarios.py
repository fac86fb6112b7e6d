"""A team's suite and history, a change to its agent, and what the product's own `plan` and `decide` make of it."""

import random
from collections.abc import Callable
from functools import lru_cache, partial
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from benchmarks import noise
from benchmarks import simulation as sim
from benchmarks.naive_rules import NAIVE_RULES
from eval_core.gate.decide import decide
from eval_core.gate.hearings import budget_of
from eval_core.gate.plan import plan
from eval_core.model.policy import Accept
from eval_core.model.tally import Audit

PUSHES = 20
FIRST, LONG, NO_RECORD = "first baseline", f"{PUSHES} pushes", "no record"
MENDED, SWAPPED = "main fixed one, broke one", "after an accepted swap"
CLEARS, CANNOT_CLEAR, NO_BASE = "clears", "cannot clear", "no base"
EROSION, ERODING_PUSHES = 0.0025, 30


class Team(NamedTuple):
    suite: str = "100 cases"
    history: str = LONG
    weather: Callable = noise.calm

    @property
    def critical(self):
        return noise.CRITICAL_CASES if "critical" in self.suite else ()

    @property
    def size(self):
        return len(noise.SUITES[self.suite](random.Random(0)))


def unchanged(agent, rng):
    """A change gives the new agent, and the case that should be named for it, if any."""
    return agent, None


def reliable_cases_fall(agent, rng, to, count=1):
    if not (reliable := [index for index, chance in enumerate(agent) if chance >= sim.RELIABLE]):
        return None, None
    fallen = rng.sample(reliable, count)
    return [to if index in fallen else chance for index, chance in enumerate(agent)], fallen[0]


def first_case_falls(agent, rng, to):
    return sim.with_chance(agent, 0, to), 0


def capability_loses(agent, rng, points):
    first = 10 * rng.randrange(len(agent) // 10)
    return [*agent[:first], *sim.scaled_down(agent[first : first + 10], points), *agent[first + 10 :]], None


def suite_loses(agent, rng, points):
    return sim.scaled_down(agent, points), None


class Scenario(NamedTuple):
    team: Team = Team()
    change: Callable = unchanged
    drift: float = 0  # the points that both commits have lost since the baseline
    base: str = CLEARS
    budget: int | None = None
    shards: int = 1
    mode: str = "check"
    live: str = ""  # with replay, which cases diverge: see `_replayed`
    recordings: int = 5
    naive_rule: str = ""
    erodes: bool = False

    @property
    def runs_a_baseline(self):
        """A long history is slow to build, so many runs share one, unless its own luck decides the outcome."""
        return 4 if self.team.history in (FIRST, NO_RECORD, MENDED) else 20


class Outcome(NamedTuple):
    red: bool  # blocked or inconclusive
    blocked: bool
    named: bool
    calls: int = 0  # on both commits
    budgets: float = 0  # those calls, as a multiple of the budget
    waves: int = 0
    foreseen: float | None = None  # the report's line on what it could have caught


def play(team, run, agent, base, rng, why_not_clear=""):
    """The report, and the waves of trials on either commit."""
    day, draws = rng.random(), noise.TwinDraws if team.suite == "twins" else sim.drawing
    ours, theirs = (draws(side and team.weather(side, random.Random(day)), rng) for side in (agent, base))
    run, audit, waves = replace(run, can_ask_base=base is not None), Audit(why_not_clear=why_not_clear), 0
    while requests := plan(run):
        run = sim.answer(run, requests, ours, theirs, lambda _: audit)
        waves += any(request.trials for request in requests)
    return decide(run), waves


def push(team, baseline, agent, rival, rng, accept=()):
    return play(team, sim.start(len(agent), baseline, "record", accept, critical=team.critical), agent, rival, rng)[0]


@lru_cache(maxsize=600)
def history_of(team, seed):
    """The agent on main and its baseline. Where main mended a case, that is the first."""
    rng = random.Random(f"history {team.suite} {team.history} {team.weather.__name__} {seed}")
    agent = noise.SUITES[team.suite](rng)
    if team.history == NO_RECORD:
        return agent, None
    changes = {}
    if team.history == MENDED:
        worst = agent.index(min(agent))
        agent[0], agent[worst] = agent[worst], agent[0]
        fix, damage = rng.sample(range(PUSHES), 2)
        changes = {fix: (0, rng.uniform(sim.RELIABLE, 1)), damage: (agent.index(max(agent)), 0)}
    oldest, baseline = agent, push(team, None, agent, None, rng)
    for number in range(0 if team.history == FIRST else PUSHES):
        agent = sim.with_chance(agent, *changes[number]) if number in changes else agent
        report = push(team, baseline, agent, oldest, rng)
        baseline = report if report.recorded else baseline
    if team.history == SWAPPED:
        agent = noise.SUITES[team.suite](rng)
        baseline = push(team, baseline, agent, oldest, rng, (Accept("suite", "another model"),))
    return agent, baseline


def outcomes(scenario, seed):
    """Of the runs that share one baseline."""
    (agent, baseline), rng = history_of(scenario.team, seed), random.Random(f"runs {scenario.team.suite} {seed}")
    judge = _erode if scenario.erodes else _judge_naively if scenario.naive_rule else _judge
    base = sim.scaled_down(agent, scenario.drift) if scenario.drift else agent
    found = []
    for _ in range(scenario.runs_a_baseline):
        changed, culprit = scenario.change(agent, rng)
        if changed:
            changed = sim.scaled_down(changed, scenario.drift) if scenario.drift else changed
            found.append(judge(scenario, baseline, changed, base, culprit, rng))
    return found


def _judge(scenario, baseline, agent, base, culprit, rng):
    run, base = _start(scenario, baseline, len(agent)), None if scenario.base == NO_BASE else base
    run = _replayed(run, scenario, baseline, culprit, rng) if scenario.live else run
    if scenario.shards > 1:
        report, waves = sim.finish_in_shards(run, agent, rng, scenario.shards, base), 0
    else:
        report, waves = play(scenario.team, run, agent, base, rng, "another model" * (scenario.base == CANNOT_CLEAR))
    blocked, case = report.verdict.status == "blocked", None if culprit is None else report.cases[culprit]
    calls = report.summary.agent_calls
    return Outcome(
        red=report.verdict.status != "passed",
        blocked=blocked,
        named=blocked
        and case is not None
        and (case.change == "regressed" or (case.severity == "critical" and case.blocks)),
        calls=calls,
        budgets=calls / budget_of(run),
        waves=waves,
        foreseen=report.reach and report.reach.caught,
    )


def _start(scenario, baseline, cases):
    settings = {"critical": scenario.team.critical, "budget": scenario.budget}
    if baseline is None:
        return sim.start_against(cases, **settings)
    stored = sim.with_recordings(baseline, scenario.recordings) if scenario.live else baseline
    return sim.start(cases, stored, scenario.mode, baseline.accept, **settings)


def _replayed(run, scenario, baseline, culprit, rng):
    """A case's recordings are its last trials."""
    if scenario.live == "a random 30%":
        return sim.replayed(run, set(rng.sample(range(run.suite_size), round(0.3 * run.suite_size))), is_late=False)
    if scenario.live == "the broken case":
        return sim.replayed(run, {culprit}, is_late=True)
    mark = {"those that passed": "1", "those that failed": "0"}[scenario.live]
    rounds = {case.position: [m for m in case.record.history if m in "01"] for case in baseline.cases}
    return sim.replayed(run, {i for i, marks in rounds.items() if mark in marks[-scenario.recordings :]}, is_late=True)


def _erode(scenario, baseline, agent, oldest, culprit, rng):
    """Main loses a little with every push, until one is red."""
    for number in range(1, ERODING_PUSHES + 1):
        baseline = push(scenario.team, baseline, sim.scaled_down(agent, EROSION * number), oldest, rng)
        if (status := baseline.verdict.status) != "passed":
            break
    return Outcome(red=status != "passed", blocked=status == "blocked", named=False)


def _judge_naively(scenario, baseline, agent, base, culprit, rng):
    blocked, named, calls = NAIVE_RULES[scenario.naive_rule](base, agent, rng)
    return Outcome(blocked, blocked, blocked and culprit in named, calls)


def mean_of(field, found):
    return fmean(value for outcome in found if (value := getattr(outcome, field)) is not None)


broken = partial(reliable_cases_fall, to=0)
halved = partial(reliable_cases_fall, to=0.5)
three_halved = partial(reliable_cases_fall, to=0.5, count=3)
weak_capability = partial(capability_loses, points=0.3)
ten_points = partial(suite_loses, points=0.1)
