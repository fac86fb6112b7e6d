"""A trial as reports keep it: its outcome, and a trace that has been redacted and shortened."""

from typing import Literal

from msgspec import Struct

FailureReason = Literal["timeout", "exception", "partial_completion", "wrong_output"]
Outcome = Literal["passed", "failed", "error"]

# Only `round` and `sample` trials are asked for whatever their case's outcomes, so only they can estimate a rate.
# A `sample` starts a record afresh, `confirm` follows up a surprise, and `extend` firms up a doubtful record.
Purpose = Literal["round", "confirm", "sample", "extend"]


class Value(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Part of a report. Unknown keys are ignored, so a field with a default can be added within a format."""


class Call(Value, frozen=True):
    name: str
    args: str = ""
    result: str = ""
    failed: bool = False


class Trace(Value, frozen=True):
    """`calls` is None when the agent's calls cannot be seen. `tool_calls` also counts those left out of `calls`."""

    output: str | None = None
    earlier_outputs: tuple[str, ...] = ()
    calls: tuple[Call, ...] | None = None
    tool_calls: int = 0
    tokens: int | None = None
    seconds: float = 0.0
    log: str = ""
    traceback: str = ""


class CheckResult(Value, frozen=True):
    check: str
    outcome: Outcome
    message: str = ""


class Trial(Value, frozen=True):
    """An `error` says nothing about the agent: it is an outage or a broken check, and is not counted as a trial."""

    outcome: Outcome
    purpose: Purpose = "round"
    failure_reason: FailureReason | None = None
    message: str = ""
    checks: tuple[CheckResult, ...] = ()
    trace: Trace = Trace()
    retries: int = 0
