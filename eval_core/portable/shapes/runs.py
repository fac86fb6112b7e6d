"""The objects in which frameworks hand back a whole run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from eval_core.portable.shapes.entries import is_conversation, read_entries, read_turn
from eval_core.portable.shapes.fields import get, has, items, kind_of, word
from eval_core.portable.shapes.messages import read_message
from eval_core.portable.shapes.parts import read_tool_result
from eval_core.portable.shapes.tokens import count_tokens
from eval_core.portable.shapes.transcript import Reply, Transcript, identity_of


def read_run(result: Any, transcript: Transcript) -> Reply | None:
    """None if it is no framework's."""
    if hasattr(result, "new_items") and hasattr(result, "final_output"):
        return _openai_agents(result, transcript)
    if hasattr(result, "new_messages") and hasattr(result, "output"):
        read_entries(result.new_messages(), transcript)
        transcript.state_answer(result.output)
        return transcript.reply()
    if has(result, "steps") and has(result, "token_usage") and has(result, "output"):
        return _smolagents(result, transcript)
    if hasattr(result, "stop_reason") and hasattr(get(result, "metrics"), "traces"):
        return _strands(result, transcript)
    if has(result, "app_name") and is_conversation(events := get(result, "events")):
        read_turn(events, transcript)  # a session of Google ADK
        return transcript.reply()
    return _vercel(result, transcript)


def _openai_agents(result: Any, transcript: Transcript) -> Reply:
    read_entries([item.raw_item for item in result.new_items], transcript)
    transcript.state_answer(result.final_output)
    if count_tokens(result.context_wrapper.usage).is_spent:
        transcript.state_usage(result.context_wrapper.usage)
        for response in items(result, "raw_responses"):
            transcript.add_model_call(get(response, "usage"))
    return transcript.reply()


def _smolagents(result: Any, transcript: Transcript) -> Reply:
    steps = items(result, "steps")
    tasks = [index for index, step in enumerate(steps) if get(step, "task") is not None]
    for number, step in enumerate(steps[tasks[-1] if tasks and transcript.since_prompt is not None else 0 :]):
        error = get(step, "error")
        # A step that fails keeps no calls, though the model's message still has what it tried.
        for call in items(step, "tool_calls") or items(get(step, "model_output_message"), "tool_calls"):
            transcript.step = number
            transcript.add_call(call)
            outcome = get(error, "message") or get(step, "observations")
            transcript.add_result(identity_of(call), "", outcome, bool(error))
    transcript.state_answer(get(result, "output"))
    if count_tokens(usage := get(result, "token_usage")).is_spent:
        transcript.state_usage(usage)
    # A CodeAgent reports only that it ran code, not which tools the code called.
    return transcript.reply(shows_calls=not any(call.name == "python_interpreter" for call in transcript.calls))


def _strands(result: Any, transcript: Transcript) -> Reply:
    """Its metrics keep each cycle's messages, for as long as the agent has lived."""
    traces = result.metrics.traces
    if cycles := items(next(reversed(items(result.metrics, "agent_invocations")), None), "cycles"):
        traces = traces[-len(cycles) :]
    elif transcript.since_prompt is not None:
        traces = []
    messages = list(_messages_in(traces))
    read_entries(messages or [result.message], transcript)
    if cycles and all(count_tokens(get(cycle, "usage")).is_spent for cycle in cycles):
        transcript.state_usage(result.metrics.agent_invocations[-1].usage)
    if (structured := get(result, "structured_output")) is not None:
        transcript.state_answer(structured)
        # It was asked for as a tool that is named after its class.
        transcript.calls = [call for call in transcript.calls if call.name != type(structured).__name__]
    else:
        # A hook may have rewritten the last message since.
        final = Transcript()
        read_message(result.message, "assistant", final)
        transcript.answer, transcript.answer_gap = final.answer, final.answer_gap
    return transcript.reply(shows_calls=bool(messages))


def _messages_in(traces: Sequence[Any]) -> Iterator[Any]:
    for trace in traces:
        if message := get(trace, "message"):
            yield message
        yield from _messages_in(items(trace, "children"))


def _vercel(result: Any, transcript: Transcript) -> Reply | None:
    """The result of `generateText`, its steps, or some of its fields."""
    steps = result if isinstance(result, (list, tuple)) else items(result, "steps")
    messages = get(get(result, "response"), "messages")
    if steps and all(map(_is_vercel_step, steps)):
        for step in steps:
            _read_vercel_step(step, transcript)
    elif is_conversation(messages) and has(result, "text"):
        read_entries(messages, transcript)
        # Since version 5, `usage` is the last step's alone.
        transcript.state_usage(get(result, "total_usage"))
    elif isinstance(result, dict) and "text" in result and "toolCalls" in result:
        _read_vercel_step(result, transcript)
        transcript.calls_gap = transcript.usage_gap = "only the last step, without `steps`"
        transcript.state_usage(get(result, "total_usage"))
    else:
        return None
    answer = get(result, "output", "_output", "experimental_output", "resolvedOutput", "text")
    # If it is just the last step's text, what was not understood there is missing from it too.
    if answer is not None and answer != transcript.answer:
        transcript.state_answer(answer)
    return transcript.reply()


def _is_vercel_step(step: Any) -> bool:
    is_typed = isinstance(get(step, "content"), list) and all(map(kind_of, items(step, "content")))
    return isinstance(step, dict) and "finishReason" in step and (is_typed or "toolCalls" in step)


def _read_vercel_step(step: Any, transcript: Transcript) -> None:
    if isinstance(content := get(step, "content"), list):
        read_message({"content": content}, "assistant", transcript)
    else:
        read_message({"content": get(step, "text"), "tool_calls": get(step, "tool_calls")}, "assistant", transcript)
        for result in items(step, "tool_results"):
            read_tool_result(result, transcript)
    transcript.add_model_call(get(step, "usage"), word(get(step, "response"), "model_id"))
