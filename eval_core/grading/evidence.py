"""What every check, validator and judge looks at: one turn of a trace, or all of them as one."""

import dataclasses
from typing import Any

from msgspec import Struct

from eval_core.model.case import Case, ToolMatch
from eval_core.model.trace import Ruling, Trace, TurnTrace
from eval_core.portable.calls import ToolCall, Usage, total_usage


class Evidence(Struct, frozen=True, kw_only=True, gc=False):
    """`turns` are those to be judged, and `earlier` led up to them. The rest is how the case wants them compared."""

    turns: tuple[TurnTrace, ...]
    earlier: tuple[TurnTrace, ...]
    rulings: dict[str, Ruling]
    tool_match: ToolMatch
    ignore_tools: tuple[str, ...]
    ignore_failed_calls: bool
    ignore_case: bool

    @property
    def answer(self) -> Any:
        return self.turns[-1].answer

    @property
    def files(self) -> dict[str, str | None]:
        return self.turns[-1].files

    @property
    def seconds(self) -> float:
        return sum(turn.seconds for turn in self.turns)

    @property
    def usage(self) -> Usage | None:
        return total_usage(turn.usage for turn in self.turns)

    @property
    def calls(self) -> tuple[ToolCall, ...] | None:
        """None if those of any turn cannot be seen."""
        if len(self.turns) == 1:
            return self.turns[0].tool_calls
        return None if any(turn.tool_calls is None for turn in self.turns) else self.seen_calls

    @property
    def seen_calls(self) -> tuple[ToolCall, ...]:
        """Each turn numbers its steps afresh, but comes after all the steps of the turn before."""
        calls: list[ToolCall] = []
        for turn in self.turns:
            offset = max((call.step + 1 for call in calls), default=0)
            calls += [dataclasses.replace(call, step=call.step + offset) for call in turn.tool_calls or ()]
        return tuple(calls)


class Miss(Struct, frozen=True, gc=False):
    """A failed check. It is `partial` if the agent was on its way to passing."""

    message: str
    partial: bool = False


class BrokenCheck(Exception):
    """The check cannot be made, which says nothing about the agent."""


def evidence_at(place: int, case: Case, trace: Trace) -> Evidence:
    """For the checks at that place in `case.all_checks`."""
    checks = case.all_checks[place]
    is_whole = checks is case

    return Evidence(
        turns=trace.turns if is_whole else trace.turns[place : place + 1],
        earlier=() if is_whole else trace.turns[:place],
        rulings={ruling.check: ruling for ruling in trace.rulings if ruling.place == place},
        tool_match=checks.tool_match or case.tool_match or "exact",
        ignore_tools=(case.ignore_tools if checks.ignore_tools is None else checks.ignore_tools) or (),
        ignore_failed_calls=bool(
            case.ignore_failed_calls if checks.ignore_failed_calls is None else checks.ignore_failed_calls
        ),
        ignore_case=bool(case.ignore_case if checks.ignore_case is None else checks.ignore_case),
    )


def in_turn(case: Case, place: int, message: str) -> str:
    return f"turn {place + 1}: {message}" if place < len(case.turns) else message
