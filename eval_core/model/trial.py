"""A trial as reports keep it: how it was graded, and an excerpt of its trace."""

from typing import Literal

from eval_core.model.bill import Bill
from eval_core.model.value import Value

FailureReason = Literal["timeout", "exception", "partial_completion", "wrong_output"]
Outcome = Literal["passed", "failed", "error"]

# Only `round` and `sample` trials are asked for whatever their case's outcomes, so only they can estimate a rate.
# A `sample` starts a record afresh. The budget pays for the `search` for a regression, and for the `duel` once one is
# suspected. Other rules ask to `confirm` a surprise. Only reports of earlier releases have `extend`.
# A `control` is a trial of the base commit, and is never among a case's attempts. An `audit` is no trial: see `Audit`.
Purpose = Literal["round", "search", "confirm", "sample", "extend", "duel", "control", "audit"]

# Stands among a trial's checks for the agent's own failure to answer.
AGENT_CHECK = "agent"


class CallExcerpt(Value, frozen=True):
    """`digests` are of its whole arguments and result, and are empty for a text that is short and kept as it is."""

    name: str
    args: str = ""
    result: str = ""
    failed: bool = False
    digests: tuple[str, ...] = ()


class TurnExcerpt(Value, frozen=True, array_like=True):
    """It made so many `calls`, or None could be seen. The digests cover what an excerpt leaves out.

    A turn with no answer may have ended in an `error`, which `answer_digest` then covers.
    """

    calls: int | None = None
    calls_digest: str = ""
    answer_digest: str = ""
    error: str = ""


class Excerpt(Value, frozen=True):
    """What a reader needs of a trace. `calls` is None when they cannot be seen, and `tool_calls` counts them all.

    `ignored` are the places, among all the calls, of those that only bans look at. With `figures_only`, the report had
    no room for its text. Excerpts of format 1 have neither `turns` nor digests.
    """

    output: str | None = None
    earlier_outputs: tuple[str, ...] = ()
    calls: tuple[CallExcerpt, ...] | None = None
    tool_calls: int = 0
    tokens: int | None = None
    seconds: float = 0.0
    log: str = ""
    traceback: str = ""
    figures_only: bool = False
    bill: Bill | None = None
    turns: tuple[TurnExcerpt, ...] = ()
    ignored: tuple[int, ...] = ()


class CheckResult(Value, frozen=True):
    """A check that both demands and forbids says whether what it found `is_prohibited`.

    So does a crash that left a critical case's prohibitions unchecked. `turn` counts from 1, and is 0 for a check on
    the whole trial.
    """

    check: str
    outcome: Outcome
    message: str = ""
    is_prohibited: bool = False
    turn: int = 0


class Trial(Value, frozen=True):
    """An `error` says nothing about the agent: it is an outage or a broken check, and is not counted as a trial.

    `tools` are the names of those that it called. It `met_outage` if the agent's provider, or the judge's, failed.
    It `lacks_key` if it had to ask the model, in a run that has no key for that.
    `missing` are the signs, such as ENOENT, that its exception came of a file or a module that was not found.
    """

    outcome: Outcome
    purpose: Purpose = "round"
    failure_reason: FailureReason | None = None
    message: str = ""
    checks: tuple[CheckResult, ...] = ()
    trace: Excerpt = Excerpt()
    retries: int = 0
    tools: tuple[str, ...] = ()
    met_outage: bool = False
    lacks_key: bool = False
    missing: tuple[str, ...] = ()

    @property
    def was_checked(self) -> bool:
        """The agent got far enough for some check to have a result."""
        return any(check.check != AGENT_CHECK for check in self.checks)
