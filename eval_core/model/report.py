"""A report: a run, and what the gate made of it. See docs/report-format.md."""

from typing import Literal

from eval_core.errors import EXIT_BLOCKED, EXIT_INCONCLUSIVE
from eval_core.model.bill import Bill
from eval_core.model.run import CaseRun, CaseStatus, Cost, OpenRegression, Point, Run
from eval_core.model.tally import Record, Tally
from eval_core.model.trial import FailureReason, Trial
from eval_core.model.value import Value

# 2 added kinds of trial and of change, which a reader of 1 would take for damage. Any report of 1 is also one of 2.
FORMAT = 2

Status = Literal["passed", "blocked", "inconclusive"]
Change = Literal["regressed", "suspect", "drifted", "accepted", "fixed", "new", "edited", "unchanged"]


class Ground(Value, frozen=True):
    """Why a run did not pass, as data: see render/advice.py for each `kind`. Unless it `blocks`, it leaves a doubt."""

    kind: str
    cases: tuple[str, ...] = ()
    blocks: bool = False


class Verdict(Value, frozen=True):
    """`reasons` come worst first, and are empty when the gate passed. `notes` never affect the status."""

    status: Status
    reasons: tuple[str, ...]
    notes: tuple[str, ...] = ()
    grounds: tuple[Ground, ...] = ()


class CaseResult(CaseRun, frozen=True, kw_only=True):
    """`passes` and `trials` count every judged trial; `rounds` only those that give an unbiased rate.

    A case that is the `same` as main has none of them, and main's status.
    """

    status: CaseStatus
    change: Change
    passes: int
    trials: int
    failure_reason: FailureReason | None
    rounds: Tally
    blocks: bool = False
    quarantined: bool = False
    same: bool = False
    explanation: str = ""
    record: Record | None = None
    last_good: Record | None = None
    fails_by: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    bills: tuple[Bill, ...] = ()

    @property
    def rated(self) -> Tally:
        """What it brings to a pass rate."""
        return self.before.record.unbiased if self.same and self.before else self.rounds

    @property
    def seen(self) -> Tally:
        """All its judged trials, or main's if it was replayed."""
        return self.before.record.tally if self.same and self.before else Tally(self.passes, self.trials)

    @property
    def example(self) -> Trial | None:
        """The trial that best shows the case's status."""
        wanted = {"passed": "passed", "error": "error"}.get(self.status, "failed")
        return next((trial for trial in self.attempts if trial.outcome == wanted), None)


class Capability(Value, frozen=True):
    """So many of its cases are `unrated`. If all are, it has no rate."""

    total: int
    passed: int
    completion_rate: float | None
    rate_before: float | None = None
    unrated: int = 0


class RoundCost(Value, frozen=True):
    """One trial of each of so many `cases`. Unless it `is_whole`, more was spent than could be counted."""

    cases: int
    tokens: float
    dollars: float | None = None
    tokens_before: float | None = None
    dollars_before: float | None = None
    is_whole: bool = True


class Reach(Value, frozen=True):
    """How often a run like this one catches a reliable case's fall to half, and how often it would with more calls."""

    caught: float
    larger_budget: int
    caught_with_larger: float


class Summary(Value, frozen=True, kw_only=True):
    """So many cases are the `same` as main, and `saved` is about what their trials would have cost."""

    total: int
    passed: int
    failed: int
    flaky: int
    errors: int
    skipped: int
    completion_rate: float | None
    interval: tuple[float, float]
    pass_k: dict[int, float]
    failure_reasons: dict[str, int]
    triage: dict[str, int]
    capabilities: dict[str, Capability]
    agent_calls: int
    retries: int
    cost: Cost
    rate_before: float | None = None
    cost_before: Cost | None = None
    round_cost: RoundCost | None = None
    same: int = 0
    saved: RoundCost | None = None

    @property
    def rate(self) -> float | None:
        """None if no case was judged, where format 1 has a `completion_rate` of 0."""
        return self.completion_rate if self.pass_k or self.same else None

    def point(self, run: Run, restarts: bool = False) -> Point:
        """The run's place in the trend. It has a cost only if that covers every case."""
        cost = self.round_cost if self.round_cost and self.round_cost.cases == self.total - self.skipped else None
        tokens, dollars = (cost.tokens, cost.dollars) if cost else (None, None)
        return Point(run.created, self.rate or 0.0, run.commit, restarts, run.routes, tokens, dollars)


class Report(Run, frozen=True, kw_only=True):
    """A report can be a baseline only if it is `recorded`. `traces` and `recordings` are the SHA-256s of those files.

    `waivers_wanted` are subjects of `accept`, other than cases and edits, that would settle one of its reasons.
    """

    format: int
    verdict: Verdict
    summary: Summary
    recorded: bool
    traces: str | None = None
    recordings: str | None = None
    broad_drop: bool = False
    drifted: bool = False
    reach: Reach | None = None
    collapsed: bool = False
    strange_tools: tuple[str, ...] = ()
    waivers_wanted: tuple[str, ...] = ()
    trend: tuple[Point, ...] = ()
    open_regressions: tuple[OpenRegression, ...] = ()
    cases: tuple[CaseResult, ...]


def exit_code(report: Report) -> int:
    """A shard has no verdict of its own: the merge gives it."""
    return (
        0
        if report.shard
        else {"passed": 0, "blocked": EXIT_BLOCKED, "inconclusive": EXIT_INCONCLUSIVE}[report.verdict.status]
    )
