"""Runs side by side, as `goldgate compare` shows them. See docs/compare.md."""

from typing import Literal

from eval_core.model.report import CaseResult
from eval_core.model.value import Value

Omission = Literal["missing", "edited", "unjudged"]


class Lead(Value, frozen=True):
    """How far a run's pass rate is above the first run's, give or take the `margin` that noise could explain."""

    size: float
    margin: float

    @property
    def is_noise(self) -> bool:
        return abs(self.size) <= self.margin


class Score(Value, frozen=True):
    """The first run has no `lead`."""

    rate: float
    lead: Lead | None = None


class Outlay(Value, frozen=True):
    """What one trial takes. Unless it `is_whole`, more tokens and dollars were spent than could be counted."""

    usual_seconds: float
    slow_seconds: float | None
    tool_calls: float
    tokens: float | None
    dollars: float | None
    is_whole: bool


class Entrant(Value, frozen=True, kw_only=True):
    """One run, on the cases that all runs judged. It had so many `trials` of them.

    `weaker_critical` are the critical cases that it passes less often than the first run. It fails every trial of the
    `lost` cases, which the first run always passes. So many trials were `cut_short` by an exception or a timeout, and
    so many cases were `replayed`.
    """

    label: str
    source: str
    models: tuple[str, ...]
    trials: int
    overall: Score
    capabilities: dict[str, Score]
    outlay: Outlay
    weaker_critical: tuple[str, ...]
    lost: tuple[str, ...]
    cut_short: int
    replayed: int


class Lineup(Value, frozen=True, kw_only=True):
    """`capabilities` has each one's number of cases, and `splits` each run's result of a case on which they differ.

    `idle` are the reports that judged nothing. The `settings` are keys of the suite in which the runs differ.
    `bystanders` are models that every run used alike, and that no label names.
    """

    entrants: tuple[Entrant, ...]
    cases: int
    capabilities: dict[str, int]
    splits: tuple[tuple[CaseResult, ...], ...]
    left_out: dict[Omission, list[str]]
    idle: tuple[str, ...]
    settings: tuple[str, ...]
    bystanders: tuple[str, ...] = ()
