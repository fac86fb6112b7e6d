"""Whatever an agent returns, as an answer, calls and usage. A framework's objects and their JSON read the same."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from eval_core.portable.calls import Gaps
from eval_core.portable.failure import Failing
from eval_core.portable.shapes.entries import is_conversation, is_entry, is_only_reply, read_entries, read_turn
from eval_core.portable.shapes.fields import code, get, named
from eval_core.portable.shapes.runs import read_run
from eval_core.portable.shapes.signs import ANY_SIGN, CALL, RESULT, find_sign, find_sign_in_answer
from eval_core.portable.shapes.transcript import Reply, Transcript
from eval_core.portable.values import parsed

__all__ = ["ONLY_REPLY", "Reply", "read_output", "read_result"]

ONLY_REPLY = "only a reply, not the whole list of messages from the prompt on"

_PLAIN_TRACE = {"output", "tool_calls", "usage"}
_TRACE_KEYS = {*_PLAIN_TRACE, "messages", "structured_response", "intermediate_steps"}


def read_output(text: str, since_prompt: str | None) -> Reply:
    """A result in JSON, if the text, its last line or its lines together are one. Otherwise the text is the answer."""
    text = text.rstrip("\r\n")
    if not text.rstrip().endswith(("}", "]")):
        return Reply(text)
    if not isinstance(data := parsed(text), (dict, list)):
        *earlier, last = text.split("\n")
        if not isinstance(data := parsed(last), (dict, list)):
            return Reply(text)
        if earlier and isinstance(data, dict) and (is_entry(data) or not _is_trace(data)):
            # Other lines are a program's logs, unless they are entries or events themselves.
            rows = [row for line in earlier if line.startswith("{") and isinstance(row := parsed(line), dict)]
            data = [*rows, data] if is_conversation(rows) or find_sign(rows, ANY_SIGN) else data
    reply = read_result(data, since_prompt)
    return reply._replace(output=text) if reply.output is data else reply


def read_result(result: Any, since_prompt: str | None = None, first_prompt: str | None = None) -> Reply:
    """With `since_prompt`, messages before that prompt belong to earlier turns and are passed over.

    In a first turn, `first_prompt` tells the history that a run was given from what the turn has added to it.
    """
    if result is None or isinstance(result, (str, int, float)):
        return Reply(result)
    if hasattr(result, "interrupts") and hasattr(result, "value"):
        return read_result(result.value, since_prompt, first_prompt)  # LangGraph's `version="v2"`
    transcript = Transcript(since_prompt, first_prompt)
    if type(result) is dict and "tool_calls" in result and result.keys() <= _PLAIN_TRACE:
        return _trace(result, transcript)
    if is_conversation(result):
        read_turn(result, transcript)
        return _reply_of_messages(result, transcript)
    if isinstance(result, (list, tuple)) and result and all(map(_is_state, result)):
        return _last_state(result, transcript)
    if not _is_trace(result) and (reply := read_run(result, transcript)):
        return reply
    if is_entry(result):
        # A lone message is usually the last of several, so having no calls proves nothing.
        read_entries([result], transcript)
        return transcript.reply(shows_calls=bool(transcript.calls) or transcript.is_whole_run)
    if _is_trace(result):
        return _trace(result, transcript)
    sign = find_sign_in_answer(result, ANY_SIGN)
    return Reply(result, gaps=Gaps(sign, sign, sign) if sign else None)


def _is_trace(result: Any) -> bool:
    if not isinstance(result, Mapping):
        return False
    return "tool_calls" in result or _has_messages(result) or ("intermediate_steps" in result and "output" in result)


def _has_messages(trace: Mapping[str, Any]) -> bool:
    messages = trace.get("messages")
    return messages is not None and (is_conversation(messages) or (messages == [] and "output" in trace))


def _is_state(value: Any) -> bool:
    return isinstance(value, Mapping) and is_conversation(value.get("messages"))


def _last_state(states: Sequence[Mapping[str, Any]], transcript: Transcript) -> Reply:
    """LangGraph's `stream_mode="values"` gives the whole state after each step."""
    last = states[-1]["messages"]
    if any(state["messages"] != last[: len(state["messages"])] for state in states[:-1]):
        what = "several states, the last of which lacks messages of the others"
        return Reply(states, gaps=Gaps(what, what, what))
    return _trace(states[-1], transcript)


def _reply_of_messages(messages: Sequence[Any], transcript: Transcript) -> Reply:
    """A reply with no calls may be the last of several, in a list as much as on its own."""
    if transcript.calls or transcript.is_whole_run or not is_only_reply(messages):
        return transcript.reply()
    transcript.may_hide_calls(ONLY_REPLY)
    return transcript.reply(shows_calls=bool(transcript.other_calls))


def _trace(trace: Mapping[str, Any], transcript: Transcript) -> Reply:
    listed = trace.get("tool_calls")
    if "intermediate_steps" in trace and "output" in trace:
        steps = trace["intermediate_steps"]
        listed = [{"name": get(action, "tool"), "args": get(action, "tool_input"), "result": r} for action, r in steps]
    if has_messages := _has_messages(trace):
        read_turn(trace["messages"], transcript)
    elif "messages" in trace and (sign := find_sign(trace["messages"], (CALL, RESULT))):
        transcript.may_hide_calls(f"{sign} in `messages`")
    if listed is None:
        _read_other_fields(trace, transcript)
    elif isinstance(listed, (list, tuple)):
        transcript.other_calls += transcript.calls
        transcript.calls = []
        for index, entry in enumerate(listed):
            transcript.add_listed_call(entry, index)
    else:
        raise Failing("error", "the trace's `tool_calls` must be a list", str(listed))
    if "output" in trace or "structured_response" in trace:
        transcript.state_answer(trace["output" if "output" in trace else "structured_response"])
    elif transcript.answer is None and (others := {key: 0 for key in trace if key not in _TRACE_KEYS}):
        transcript.answer_gap = named("no `output`, but a mapping", others)
    transcript.state_usage(trace.get("usage"))
    if has_messages and listed is None:
        return _reply_of_messages(trace["messages"], transcript)
    return transcript.reply(shows_calls=listed is not None)


def _read_other_fields(state: Mapping[str, Any], transcript: Transcript) -> None:
    """A graph's state may keep a sub-agent's messages beside the main ones."""
    for key, value in state.items():
        if key in _TRACE_KEYS:
            continue
        if is_conversation(value):
            aside = Transcript(transcript.since_prompt)
            read_turn(value, aside)
            transcript.add_aside(aside.calls, aside.calls_gap)
        elif find_sign(value, (CALL, RESULT)):
            transcript.may_hide_calls(f"the field {code(key)}")
