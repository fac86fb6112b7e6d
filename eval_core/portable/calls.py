"""An agent's calls to tools and to models, in the one form that workers, checks and stored traces share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

Witness = Literal["tracker", "result", "model"]


@dataclass(frozen=True)
class ToolCall:
    """Calls with the same `step` have no order among themselves. A `nested` one was made by another tool's own code.

    `args` is what the model asked for. `received` is what the tool got instead, if the framework converted any.
    Only the tracker knows the times: `started` counts from the start of the turn, and `seconds` is None until it ends.
    """

    name: str
    args: Any = None
    result: Any = None
    failed: bool = False
    answered: bool = False
    step: int = 0
    nested: bool = False
    seen_by: tuple[Witness, ...] = ("result",)
    started: float | None = None
    seconds: float | None = None
    received: Any = None

    @property
    def forms(self) -> tuple[Any, ...]:
        """Of its arguments."""
        return (self.args,) if self.received is None else (self.args, self.received)


@dataclass(frozen=True)
class Usage:
    """The parts are None where only the total was reported. Input includes what was read from a cache."""

    total_tokens: int
    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(frozen=True)
class ReportedReply:
    """One reply of a model, as the agent's result shows it."""

    model: str | None = None
    usage: Usage | None = None


@dataclass(frozen=True)
class Gaps:
    """What in an agent's result was not understood, and might have held the answer, a call or some usage.

    Each reads on from "the result has". With `answer_is_partial`, the answer is the agent's own words, but maybe not
    all of them. Otherwise a gap in the answer means that it is the unread thing itself.
    """

    answer: str = ""
    calls: str = ""
    usage: str = ""
    answer_is_partial: bool = False


def total_usage(usages: Iterable[Usage | None]) -> Usage | None:
    """Of those that are known, so it is only a lower bound if any is None."""
    known = [usage for usage in usages if usage]
    if len(known) < 2:
        return known[0] if known else None
    return Usage(
        sum(usage.total_tokens for usage in known),
        _sum_if_known([usage.input_tokens for usage in known]),
        _sum_if_known([usage.output_tokens for usage in known]),
    )


def _sum_if_known(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))
