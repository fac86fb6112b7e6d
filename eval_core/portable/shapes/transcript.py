"""What has been read of a result so far, and what could not be."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from eval_core.portable.calls import Gaps, ReportedReply, ToolCall, Usage, total_usage
from eval_core.portable.shapes.fields import get, named, word
from eval_core.portable.shapes.signs import OPAQUE, RESULT, find_sign_in_answer
from eval_core.portable.shapes.tokens import count_tokens
from eval_core.portable.shapes.tool_results import is_error_result
from eval_core.portable.values import parsed, plain

# A framework's own way to give the answer.
BOOKKEEPING = re.compile(r"final_answer|final_result(_\w+)?|set_model_response")
_UNCOUNTED = "a model's reply without its token counts"


class Reply(NamedTuple):
    """`calls` is None when the result cannot tell us, which is not the same as no calls."""

    output: Any
    calls: tuple[ToolCall, ...] | None = None
    usage: Usage | None = None
    model_calls: tuple[ReportedReply, ...] = ()
    gaps: Gaps | None = None


class _Waiting(NamedTuple):
    """A call that has no result yet. Bookkeeping has no `place` among the calls."""

    identity: str
    name: str
    place: int | None


def name_and_args(call: Any) -> tuple[str, Any]:
    name, args = name_and_raw_args(call)
    return name, plain(parsed(args))


def name_and_raw_args(call: Any) -> tuple[str, Any]:
    if isinstance(call, str):
        return call, None
    details = get(call, "function", "custom", "function_call", "tool_use")
    details = call if details is None or isinstance(details, str) else details
    args = get(details, "args", "arguments", "input", "action", "parameters", "tool_input")
    return word(details, "name", "tool_name", "tool"), {} if isinstance(args, str) and not args else args


def identity_of(part: Any) -> str:
    identity = get(part, "tool_call_id", "tool_use_id", "call_id", "id")
    return "" if identity is None else str(identity)


class Transcript:
    """With `since_prompt`, messages before that prompt belong to earlier turns. A first turn has `first_prompt`."""

    def __init__(self, since_prompt: str | None = None, first_prompt: str | None = None) -> None:
        self.since_prompt = since_prompt
        self.first_prompt = first_prompt
        self.answer: Any = None
        self.calls: list[ToolCall] = []
        # Seen somewhere besides the main sequence, which may or may not repeat them.
        self.other_calls: list[ToolCall] = []
        self.model_calls: list[ReportedReply] = []
        self.total: Usage | None = None
        self.step = 0
        # The last text was a piece of a reply, and more may follow.
        self.is_streaming = False
        # A stream's pieces have running counts, so only the latest is kept.
        self.last_piece: Any = None
        # One message or response is usually the last of several, but some hold a whole run.
        self.is_whole_run = False
        self.answer_gap = self.calls_gap = self.usage_gap = ""
        self._is_answer_foreign = False
        self._waiting: list[_Waiting] = []
        self._identities: set[str] = set()

    def not_understood(self, what: str) -> None:
        """It may hold a call or the answer. A later answer settles only the second."""
        self.answer_gap = what
        self.may_hide_calls(what)

    def may_hide_calls(self, what: str) -> None:
        self.calls_gap = self.calls_gap or what

    def lacks_messages(self, what: str) -> None:
        """Their calls and tokens are missing with them."""
        self.may_hide_calls(what)
        self.usage_gap = what

    def say(self, text: str) -> None:
        if self.is_streaming:
            self.answer = (self.answer or "") + text
        else:
            self.answer, self.answer_gap = text, ""

    def state_answer(self, answer: Any) -> None:
        """The result says which value is the answer. That may be a plan of calls, but not what they gave back."""
        self.answer = answer
        self.answer_gap = "" if isinstance(answer, str) else find_sign_in_answer(answer, (OPAQUE, RESULT))
        self._is_answer_foreign = bool(self.answer_gap)

    def state_usage(self, usage: Any) -> None:
        """The result gives the total, so that the replies need not."""
        if usage is None:
            return
        counted = count_tokens(usage)
        if counted.is_whole or not self.model_calls:
            self.total = counted.usage
            self.usage_gap = "" if counted.is_whole else named("usage", usage)

    def add_model_call(self, usage: Any, model: str = "") -> None:
        counted = count_tokens(usage)
        if counted.usage and counted.usage.total_tokens:
            self.model_calls.append(ReportedReply(model or None, counted.usage))
        if not counted.is_spent:
            self.usage_gap = self.usage_gap or _UNCOUNTED

    def add_call(self, call: Any, fallback_name: str = "") -> None:
        name, args = name_and_args(call)
        if not (name := name or fallback_name):
            self.may_hide_calls(named("a nameless tool call", call))
            return
        is_real = not BOOKKEEPING.fullmatch(name)
        self._waiting.append(_Waiting(identity_of(call), name, len(self.calls) if is_real else None))
        self._identities.add(identity_of(call))
        if is_real:
            self.calls.append(ToolCall(name, args, step=self.step))

    def add_listed_call(self, entry: Any, index: int) -> None:
        """An entry of a trace's `tool_calls`, which carries its own result. Those that share a `step` are parallel."""
        name, args = name_and_args(entry)
        if not name:
            self.may_hide_calls(named("a nameless tool call", entry))
        elif not BOOKKEEPING.fullmatch(name):
            step, error, result = get(entry, "step"), get(entry, "error"), get(entry, "result", "output")
            failed = bool(error or get(entry, "failed", "is_error")) or (result is not None and is_error_result(result))
            result = plain(result if result is not None or not error else error)
            self.calls.append(ToolCall(name, args, result, failed, True, step if isinstance(step, int) else index))

    def knows(self, identity: str) -> bool:
        return bool(identity) and identity in self._identities

    def add_result(self, identity: str, name: str, result: Any, failed: bool) -> None:
        """Ids may repeat, or be missing, so it goes to the earliest call that it fits."""
        fitting = (call for call in self._waiting if call.identity == identity and identity)
        guessed = (call for call in self._waiting if not (call.identity and identity) and name in ("", call.name))
        failed = failed or is_error_result(result)
        if waiting := next(fitting, None) or next(guessed, None):
            self._waiting.remove(waiting)
            if (place := waiting.place) is not None:
                self.calls[place] = replace(self.calls[place], result=plain(result), failed=failed, answered=True)
        elif not self.knows(identity) and not BOOKKEEPING.fullmatch(name):
            self.may_hide_calls("a tool's result without its call")
            if name:
                self.calls.append(ToolCall(name, None, plain(result), failed, True, self.step, nested=True))

    def add_aside(self, calls: Iterable[ToolCall], gap: str) -> None:
        self.other_calls += calls
        self.may_hide_calls(gap)

    def _answered_aside(self, call: ToolCall) -> ToolCall:
        twins = (other for other in self.other_calls if (other.name, other.args) == (call.name, call.args))
        return next((replace(twin, step=call.step) for twin in twins if twin.answered), call)

    def reply(self, shows_calls: bool = True) -> Reply:
        calls = self.calls
        if self.other_calls:
            # The main sequence stands, but a call that it lacks may still be forbidden.
            names = {call.name for call in calls}
            calls = [call if call.answered else self._answered_aside(call) for call in calls]
            calls = calls + [replace(call, nested=bool(names)) for call in self.other_calls if call.name not in names]
        usage = self.total or total_usage([call.usage for call in self.model_calls])
        # That no reply has any counts is plain from `usage` itself.
        usage_gap = "" if usage is None and self.usage_gap == _UNCOUNTED else self.usage_gap
        gaps = None
        if self.answer_gap or self.calls_gap or usage_gap:
            is_partial = bool(self.answer_gap) and not self._is_answer_foreign
            gaps = Gaps(self.answer_gap, self.calls_gap, usage_gap, is_partial)
        return Reply(self.answer, tuple(calls) if shows_calls else None, usage, tuple(self.model_calls), gaps)
