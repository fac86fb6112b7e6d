"""Over a repository's life, a change that breaks a working case is never green, and an innocent one never blamed."""

import os
import random
from datetime import UTC, datetime

import msgspec
import pytest
from msgspec.structs import replace

from eval_core import Suite
from eval_core.gate.compare import compare, with_base_edits
from eval_core.gate.controls import with_controls
from eval_core.gate.decide import decide
from eval_core.gate.plan import plan, with_trials
from eval_core.model.run import Origin
from eval_core.model.trial import CheckResult, Trial
from eval_core.pipeline.definitions import new_run
from eval_core.store.redaction import Redactor
from tests.life import Life

TRIALS = {
    "ok": Trial("passed"),
    "wrong": Trial("failed", failure_reason="wrong_output", checks=(CheckResult("expected_contains", "failed"),)),
    "timeout": Trial("failed", failure_reason="timeout", checks=(CheckResult("agent", "failed"),)),
    "outage": Trial("error", message="the provider is down"),
}


def settings_of(commit):
    cases = [{"name": name, "timeout_sec": commit.timeout_sec, **case} for name, case in commit.cases.items()]
    return {"cases": cases, "accept": [{"what": what, "why": why} for what, why in commit.accept]}


class GateAlone:
    """The gate's own functions, fed as the action feeds them. It is quick enough for hundreds of lives."""

    days_a_change = 1
    last_words = ""
    main = baseline = None
    unrecorded = 0

    def define(self, commit, mode, today):
        suite = msgspec.convert({"agent": {"python": "a:run"}, **settings_of(commit)}, Suite)
        run = new_run(suite, mode, None, Redactor({}), "")
        return replace(run, created=datetime.combine(today, datetime.min.time(), UTC))

    def judge(self, commit, mode, hour, today):
        run = whole = self.define(commit, mode, today)
        if self.baseline:
            base = self.define(self.main, "record", today)
            run = compare(whole, self.baseline, Origin(commits_behind=self.unrecorded), base.accept)
            if run.unaccepted_edits and run.is_ahead_of_baseline:
                run = with_base_edits(run, compare(whole, decide(base), Origin()).edits)
            run = replace(run, can_ask_base=True)
        while requests := plan(run):
            is_control = requests[0].purpose == "control"
            side = self.main if is_control else commit
            trials = {
                name: [replace(TRIALS[side.outcome(name, hour)], purpose=purpose)] * count * (name in side.cases)
                for name, purpose, count in requests
            }
            run = (with_controls if is_control else with_trials)(run, trials)
        report = decide(run)
        self.last_words = "\n".join([*report.verdict.reasons, *(f"{c.name} {c.explanation}" for c in report.cases)])
        return report

    def pull_request(self, commit, hour, today):
        return self.judge(commit, "check", hour, today).verdict.status

    def push(self, commit, hour, today):
        report = self.judge(commit, "record", "outage" if hour == "cancelled" else hour, today)
        self.main, self.unrecorded = commit, 0 if report.recorded else self.unrecorded + 1
        self.baseline = report if report.recorded else self.baseline
        return report.verdict.status, report.recorded


@pytest.mark.parametrize("batch", range(4))
def test_many_lives_of_the_gate(batch):
    lives = int(os.environ.get("LIVES", 25))
    for seed in range(batch * lives, (batch + 1) * lives):
        Life(random.Random(seed), GateAlone()).live(changes=30)
