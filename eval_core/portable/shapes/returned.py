"""Whatever an agent returns, as an answer, calls and usage. A framework's objects and their JSON read the same."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from eval_core.portable.calls import Gaps, ModelCall, ToolCall, Usage
from eval_core.portable.failure import Failing
from eval_core.portable.shapes.messages import Transcript, get, is_message, read_listed_call, usage_in
from eval_core.portable.values import parsed


class Reply(NamedTuple):
    """`calls` is None when the result cannot tell us, which is not the same as no calls."""

    output: Any
    calls: tuple[ToolCall, ...] | None = None
    usage: Usage | None = None
    model_calls: tuple[ModelCall, ...] = ()
    gaps: Gaps | None = None


def read_output(text: str, since_prompt: str | None) -> Reply:
    """A trace, if the text or its last line is one in JSON. Otherwise the text is the answer."""
    text = text.rstrip("\r\n")
    for candidate in (text, text.rpartition("\n")[2]):
        if isinstance(data := parsed(candidate), (dict, list)):
            reply = read_result(data, since_prompt)
            if reply.output is not data:
                return reply
    return Reply(text)


def read_result(result: Any, since_prompt: str | None = None) -> Reply:
    """With `since_prompt`, messages before that prompt belong to earlier turns and are passed over."""
    if result is None or isinstance(result, (str, int, float)):
        return Reply(result)
    transcript = Transcript()
    if _are_messages(result):
        transcript.read(result, since_prompt)
        return _reply(transcript.answer, transcript)
    if is_message(result):
        # A lone message is usually the last of several, so having no calls proves nothing.
        transcript.read([result], None)
        return _reply(transcript.answer, transcript, shows_calls=bool(transcript.calls))
    if isinstance(result, Mapping):
        return _trace(result, transcript, since_prompt)
    if hasattr(result, "new_items") and hasattr(result, "final_output"):
        return _openai_agents(result, transcript)
    if hasattr(result, "new_messages") and hasattr(result, "output"):
        transcript.read(result.new_messages(), None)
        return _reply(result.output, transcript)
    if hasattr(result, "steps") and hasattr(result, "token_usage"):
        return _smolagents(result, transcript, since_prompt)
    return Reply(result)


def _reply(output: Any, transcript: Transcript, usage: Any = None, shows_calls: bool = True) -> Reply:
    calls = tuple(transcript.calls) if shows_calls else None
    return Reply(output, calls, usage_in(usage) or transcript.usage, tuple(transcript.model_calls))


def _are_messages(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and bool(value) and all(map(is_message, value))


def _trace(result: Mapping[str, Any], transcript: Transcript, since_prompt: str | None) -> Reply:
    messages, listed = result.get("messages"), result.get("tool_calls")
    has_messages = _are_messages(messages) or (messages == [] and "output" in result)
    if "intermediate_steps" in result and "output" in result:
        listed = [
            {"name": get(a, "tool"), "args": get(a, "tool_input"), "result": r} for a, r in result["intermediate_steps"]
        ]
    elif not has_messages and "tool_calls" not in result:
        return Reply(result)
    if has_messages:
        transcript.read(result["messages"], since_prompt)
    if listed is not None:
        if not isinstance(listed, (list, tuple)):
            raise Failing("error", "the trace's `tool_calls` must be a list", str(listed))
        calls = [call for index, entry in enumerate(listed) if (call := read_listed_call(entry, index))]
        # Where both tell, the list is the sequence, but a call that only the messages have may still be forbidden.
        names = {call.name for call in calls}
        unlisted = [replace(call, nested=bool(names)) for call in transcript.calls if call.name not in names]
        transcript.calls = calls + unlisted
    output = next((result[key] for key in ("output", "structured_response") if key in result), transcript.answer)
    return _reply(output, transcript, result.get("usage"), shows_calls=has_messages or listed is not None)


def _openai_agents(result: Any, transcript: Transcript) -> Reply:
    transcript.read([item.raw_item for item in result.new_items], None)
    return _reply(result.final_output, transcript, result.context_wrapper.usage)


def _smolagents(result: Any, transcript: Transcript, since_prompt: str | None) -> Reply:
    tasks = [index for index, step in enumerate(result.steps) if get(step, "task") is not None]
    steps = result.steps[tasks[-1] if tasks and since_prompt is not None else 0 :]
    for number, step in enumerate(steps):
        error = get(step, "error")
        calls = get(step, "tool_calls")
        # A step that fails keeps no calls, though the model's message still has what it tried.
        for call in calls or get(get(step, "model_output_message"), "tool_calls") or ():
            transcript.step = number
            transcript.add_call(call)
            transcript.add_result(get(call, "id"), get(error, "message") or get(step, "observations"), bool(error))
    # A CodeAgent reports only that it ran code, not which tools the code called.
    ran_code = any(call.name == "python_interpreter" for call in transcript.calls)
    return _reply(result.output, transcript, result.token_usage, shows_calls=not ran_code)
