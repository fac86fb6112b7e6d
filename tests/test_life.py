"""Over a repository's life, a change that breaks a working case is never green, and an innocent one never blamed."""

import os
import random
from datetime import UTC, datetime

import msgspec
import pytest
from msgspec.structs import replace

from benchmarks.simulation import answer
from eval_core import Suite
from eval_core.gate.compare import compare, with_base_edits
from eval_core.gate.decide import decide
from eval_core.gate.plan import plan
from eval_core.gate.replays import why_live, with_replays
from eval_core.model.run import Origin, Replay
from eval_core.model.tally import Audit
from eval_core.model.trial import CheckResult, Trial
from eval_core.pipeline.definitions import new_run
from eval_core.store.redaction import Redactor
from tests.fake_runner import Runner
from tests.life import Life

pytestmark = pytest.mark.warm(concurrency=2)

TRIALS = {
    "ok": Trial("passed"),
    "wrong": Trial("failed", failure_reason="wrong_output", checks=(CheckResult("expected_contains", "failed"),)),
    "timeout": Trial("failed", failure_reason="timeout", checks=(CheckResult("agent", "failed"),)),
    "outage": Trial("error", message="the provider is down"),
}


def settings_of(commit):
    cases = [{"name": name, "timeout_sec": commit.timeout_sec, **case} for name, case in commit.cases.items()]
    accept = [{"what": what, "why": why} for what, why in commit.accept]
    return {"cases": cases, "accept": accept, "gate": {"budget": 1}}


class GateAlone:
    """The gate's own functions, fed as the action feeds them. It is quick enough for hundreds of lives."""

    days_a_change = 1
    last_words = ""
    main = baseline = recorded = None
    unrecorded = 0

    def define(self, commit, mode, today):
        suite = msgspec.convert({"agent": {"python": "a:run"}, **settings_of(commit)}, Suite)
        run = new_run(suite, mode, None, Redactor({}), "")
        return replace(run, created=datetime.combine(today, datetime.min.time(), UTC))

    def replayed(self, run, commit):
        return run

    def judge(self, commit, mode, hour, today):
        run = whole = self.define(commit, mode, today)
        if self.baseline:
            base = self.define(self.main, "record", today)
            run = compare(whole, self.baseline, Origin(commits_behind=self.unrecorded), base.accept)
            if run.unaccepted_edits and run.is_ahead_of_baseline:
                run = with_base_edits(run, compare(whole, decide(base), Origin()).edits)
            run = self.replayed(replace(run, can_ask_base=True), commit)

        def trials_of(side):
            def trials(request):
                trial = replace(TRIALS[side.outcome(request.case, hour)], purpose=request.purpose)
                return [trial] * request.trials * (request.case in side.cases)

            return trials

        def audit(name):
            if self.main.cases.get(name, {}).keys() != commit.cases[name].keys():
                return Audit(can_run=False, why_not_clear="it does not have the same case")
            replays = self.main.outcome(name, "good") == self.recorded.outcome(name, "good") != "timeout"
            return Audit(why_not_clear="" if replays else "it no longer behaves as it was recorded")

        while requests := plan(run):
            run = answer(run, requests, trials_of(commit), trials_of(self.main), audit)
        report = decide(run)
        self.last_words = "\n".join([*report.verdict.reasons, *(f"{c.name} {c.explanation}" for c in report.cases)])
        return report

    def pull_request(self, commit, hour, today):
        return self.judge(commit, "check", hour, today).verdict.status

    def push(self, commit, hour, today):
        report = self.judge(commit, "record", "outage" if hour == "cancelled" else hour, today)
        self.main, self.unrecorded = commit, 0 if report.recorded else self.unrecorded + 1
        if report.recorded:
            self.baseline, self.recorded = report, commit
        return report.verdict.status, report.recorded


class GateWithReplay(GateAlone):
    """A case diverges unless the agent does just what it did in its last five recorded trials that finished."""

    def __init__(self):
        self.recordings = {}

    def replayed(self, run, commit):
        def replay(name, why):
            kept = self.recordings.get(name, [])
            return Replay(len(kept), why or "it diverged" * (set(kept) != {commit.outcome(name, "good")}), is_late=True)

        return (
            run if run.records else with_replays(run, {name: replay(name, why) for name, why in why_live(run).items()})
        )

    def push(self, commit, hour, today):
        status, is_recorded = super().push(commit, hour, today)
        for case in self.baseline.cases if is_recorded else ():
            now = commit.outcome(case.name, "good")
            earlier = [outcome for outcome in self.recordings.get(case.name, []) if outcome == now]
            self.recordings[case.name] = (earlier + [now for trial in case.attempts if _finished(trial)])[-5:]
        replays = {name: Replay(len(kept)) for name, kept in self.recordings.items()}
        self.baseline = with_replays(self.baseline, replays)
        return status, is_recorded


def _finished(trial):
    return trial.outcome != "error" and trial.failure_reason != "timeout"


AGENT = """
    import os

    def run(prompt):
        if os.environ["HOUR"] == "outage":
            raise RuntimeError("MODEL_API_KEY is not set")
        if prompt in {hangs} or (os.environ["HOUR"] == "slow" and int(prompt[1:]) % 3):
            raise TimeoutError
        return "wrong" if prompt in {wrong} else "ok"
"""


class ThroughTheAction:
    """Real commits, runs and artifacts, on the loopback GitHub. The date cannot be moved here."""

    days_a_change = 0
    last_words = ""

    def __init__(self, runner):
        self.runner, self.project = runner, runner.project

    def write(self, commit):
        if (self.project.root / ".git").exists():
            self.project.git("checkout", "-q", "main")
        self.project.agent(AGENT.format(hangs=sorted(commit.hangs), wrong=sorted(commit.wrong)))
        settings = {"agent": {"python": "agent:run", "isolation": "reuse"}, **settings_of(commit)}
        self.project.write("goldgate.yaml", msgspec.json.encode(settings).decode())

    def act(self, hour):
        result = self.runner.action(env={"HOUR": hour})
        self.last_words = result.output
        return result.report

    def pull_request(self, commit, hour, today):
        self.write(commit)
        self.runner.pull_request()
        return self.act(hour)["verdict"]["status"]

    def push(self, commit, hour, today):
        self.write(commit)
        self.runner.push()
        if hour == "cancelled":
            return "inconclusive", False
        report = self.act(hour)
        return report["verdict"]["status"], report["recorded"]


@pytest.mark.rig
@pytest.mark.parametrize("seed", range(1, 10))
def test_a_life_through_the_action(project, serve, seed):
    Life(random.Random(seed), ThroughTheAction(Runner(project, serve))).live(changes=25)


@pytest.mark.parametrize("batch", [0, 1, *(pytest.param(n, marks=pytest.mark.rig) for n in (2, 3))])
def test_many_lives_of_the_gate(batch):
    lives = int(os.environ.get("LIVES", 12))
    for seed in range(batch * lives, (batch + 1) * lives):
        Life(random.Random(seed), GateAlone()).live(changes=30)


def test_many_lives_with_replay():
    for seed in range(int(os.environ.get("LIVES", 6))):
        Life(random.Random(seed), GateWithReplay()).live(changes=30)
