"""What checks look at: a trace in full, as the worker sent it."""

from typing import Any

import msgspec
from msgspec import Struct

from eval_core.model.case import ToolMatch
from eval_core.model.text import quote


class ToolCall(Struct, frozen=True, gc=False):
    """Calls with the same `step` have no order among themselves. A `nested` one was made by another tool's own code."""

    name: str
    args: Any = None
    result: Any = None
    failed: bool = False
    step: int = 0
    nested: bool = False
    number: int | None = None


class Reply(Struct, frozen=True, gc=False):
    """The outcome of one turn. `calls` is None when they cannot be seen; a file that is absent is None."""

    output: Any = None
    calls: list[ToolCall] | None = None
    tokens: int | None = None
    seconds: float = 0.0
    files: dict[str, str | None] = {}


class Evidence(Struct, frozen=True, kw_only=True, gc=False):
    """A turn or a whole trial, with how to compare it. `validation` is what its validator returned."""

    reply: Reply
    outputs: list[Any]
    tool_match: ToolMatch
    ignore_tools: tuple[str, ...]
    ignore_failed_calls: bool
    ignore_case: bool
    validation: Any = None


class Miss(Struct, frozen=True, gc=False):
    """A failed check. It is `partial` if the agent was on its way to passing."""

    message: str
    partial: bool = False


class BrokenCheck(Exception):
    """The check cannot be made, which says nothing about the agent."""


def as_text(value: Any) -> str:
    """A null answer has no text. It is never the word None."""
    return value if isinstance(value, str) else "" if value is None else as_json(value)


def as_json(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def show(value: Any) -> str:
    return quote(as_json(value))
