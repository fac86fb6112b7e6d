"""What every check, validator and judge looks at: one turn of a trace, or all of them as one."""

import dataclasses
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from eval_core.grading.causes import text_of_error
from eval_core.model.case import Case, ToolMatch
from eval_core.model.text import listed
from eval_core.model.trace import Ruling, Trace, TurnTrace
from eval_core.model.trial import CheckResult
from eval_core.portable.calls import ToolCall, Usage, total_usage
from eval_core.portable.reasoning import without_reasoning
from eval_core.portable.shapes import is_error_result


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
        """The last turn's, without reasoning. A check on one that was not understood cannot be made."""
        require_no(answer_doubt(self.turns[-1]))
        return without_reasoning(self.turns[-1].answer)

    @property
    def files(self) -> dict[str, str | None]:
        return self.turns[-1].files

    @property
    def seconds(self) -> float:
        return sum(turn.seconds for turn in self.turns)

    @property
    def known_usage(self) -> Usage | None:
        """The least that was used."""
        return total_usage(turn.usage for turn in self.turns)

    @property
    def usage_doubt(self) -> str:
        """Why more may have been used than is known. Empty if all is known."""
        for number, turn in enumerate(self.turns, 1):
            if turn.gaps and turn.gaps.usage:
                return (
                    f"the tokens cannot all be counted, since {self._result(number)} has {turn.gaps.usage}; "
                    "return a trace with their total as `usage`"
                )
            if turn.usage is None and turn.error:
                return "the agent raised, so it reported no token usage, and its model calls were not seen"
            if turn.usage is None:
                return (
                    f"the agent reports no token usage{self._in_turn(number)}; "
                    "return `usage` in its trace, or the framework's result"
                )
        return ""

    @property
    def calls(self) -> tuple[ToolCall, ...] | None:
        """None unless all of them were seen."""
        return None if self.calls_doubt() else self.seen_calls

    @property
    def seen_calls(self) -> tuple[ToolCall, ...]:
        """Each turn numbers its steps afresh, but comes after all the steps of the turn before."""
        calls = calls_of(self.turns[0]) if self.turns else ()
        for turn in self.turns[1:]:
            offset = max((call.step + 1 for call in calls), default=0)
            calls += tuple(dataclasses.replace(call, step=call.step + offset) for call in calls_of(turn))
        return calls

    @property
    def calls_for_bans(self) -> tuple[ToolCall, ...]:
        """A call may be among them twice."""
        return (*self.seen_calls, *(call for turn in self.turns for call in turn.spotted_calls))

    def calls_doubt(self, names: Collection[str] = ()) -> str:
        """Why a call of these tools, or of any if none is named, may have gone unseen. Empty if none can have."""
        for number, turn in enumerate(self.turns, 1):
            if turn.gaps and turn.gaps.calls:
                untracked = [name for name in names if name not in (turn.tracked_tools or ())]
                if untracked or not names:
                    tools = f"calls of {listed(untracked)}" if untracked else "the agent's tool calls"
                    return (
                        f"{tools} cannot all be seen, since {self._result(number)} has {turn.gaps.calls}; "
                        "return a trace with `tool_calls`, or only the answer and name the tools in `agent.tools`"
                    )
            elif turn.tool_calls is None and turn.error:
                return "the agent raised, so it reported no tool calls; name its tools in `agent.tools`"
            elif turn.tool_calls is None:
                return (
                    f"the agent's tool calls cannot be seen{self._in_turn(number)}{_why_unseen(turn)}; "
                    "return its messages or a trace with `tool_calls`, or name its tools in `agent.tools`"
                )
        return ""

    def bans_doubt(self, bans: Collection[str]) -> str:
        """Why one of these names or globs could not have matched whatever the agent did. Empty if each could."""
        for number, turn in enumerate(self.turns, 1):
            known = list(turn.tracked_tools or ())
            if turn.offered_tools:
                known += [*self.offered_tools, *turn.watched_tools]
            blind = [ban for ban in bans if ban not in known and not any(fnmatchcase(name, ban) for name in known)]
            if blind and turn.tracker_only and turn.offered_tools:
                return (
                    f"the model was offered no tool that matches {listed(blind)}, only {listed([*turn.offered_tools])}"
                    "; correct the ban or, if the tool is withheld or runs elsewhere, name it in `agent.tools`"
                )
            if blind and turn.tracker_only:
                return (
                    f"no tracked tool matches {listed(blind)} and {self._result(number)} shows no calls, so a call "
                    "would go unseen; add the tool to `agent.tools`, or drop the ban"
                )
        return ""

    @property
    def offered_tools(self) -> dict[str, tuple[str, ...] | None]:
        turns = (*self.earlier, *self.turns)
        return {name: parameters for turn in turns for name, parameters in (turn.offered_tools or {}).items()}

    def _in_turn(self, number: int) -> str:
        return f" in turn {number}" if len(self.turns) > 1 else ""

    def _result(self, number: int) -> str:
        return f"the result{self._in_turn(number)}"


def calls_of(turn: TurnTrace) -> tuple[ToolCall, ...]:
    """The tracker knows only whether a tool raised, and a tool may also report its failure."""
    return tuple(
        [
            dataclasses.replace(call, failed=True) if not call.failed and is_error_result(call.result) else call
            for call in turn.tool_calls or ()
        ]
    )


def _why_unseen(turn: TurnTrace) -> str:
    """Why its model calls do not show them, if it was seen to have any."""
    unread = next((f"a model's reply has {call.unread}" for call in turn.model_calls if call.unread), "")
    has_text_only = any(call.api for call in turn.model_calls) and "it offers its model none"
    return f", as {why}" if (why := turn.unobserved or unread or has_text_only) else ""


def answer_doubt(turn: TurnTrace) -> str:
    """Empty if the answer was understood."""
    if not (turn.gaps and turn.gaps.answer):
        return ""
    return (
        f"the answer cannot be read, since the result has {turn.gaps.answer}; "
        "return the answer itself, or a trace with it as `output`"
    )


def require_no(doubt: str) -> None:
    if doubt:
        raise BrokenCheck(doubt)


class Miss(Struct, frozen=True, gc=False):
    """A failed check. It is `partial` if the agent was on its way to passing."""

    message: str
    partial: bool = False
    is_prohibited: bool = False


class BrokenCheck(Exception):
    """The check cannot be made, which says nothing about the agent."""


def evidence_at(place: int, case: Case, trace: Trace) -> Evidence:
    """For the checks at that place in `case.all_checks`."""
    checks = case.all_checks[place]
    is_whole = checks is case
    turns = trace.turns if is_whole else trace.turns[place : place + 1]
    if turns and (error := turns[-1].error):
        # Users may be shown the error, so bans on text look through it.
        turns = (*turns[:-1], replace(turns[-1], answer=text_of_error(error)))
    return Evidence(
        turns=turns,
        earlier=() if is_whole else trace.turns[:place],
        rulings={ruling.check: ruling for ruling in trace.rulings if ruling.place == place} if trace.rulings else {},
        tool_match=checks.tool_match or case.tool_match or "exact",
        ignore_tools=(case.ignore_tools if checks.ignore_tools is None else checks.ignore_tools) or (),
        ignore_failed_calls=bool(
            case.ignore_failed_calls if checks.ignore_failed_calls is None else checks.ignore_failed_calls
        ),
        ignore_case=bool(case.ignore_case if checks.ignore_case is None else checks.ignore_case),
    )


def has_finished(place: int, case: Case, trace: Trace) -> bool:
    """Whether the agent answered every turn that the checks at that place are about."""
    needed = len(case.prompts) if case.all_checks[place] is case else place + 1
    return len(trace.turns) >= needed and trace.turns[needed - 1].finished


def in_turn(case: Case, place: int, result: CheckResult) -> CheckResult:
    """The result of a check at that place, saying which turn it is about, if it is about one."""
    if place >= len(case.turns):
        return result
    return replace(result, turn=place + 1, message=result.message and f"turn {place + 1}: {result.message}")
