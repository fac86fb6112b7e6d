"""The objects in which frameworks hand back a whole run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from eval_core.portable.shapes.entries import UNPLACED_CALLS, is_conversation, places_of, read_entries, read_turn
from eval_core.portable.shapes.fields import get, has, items, kind_of, snake, word
from eval_core.portable.shapes.messages import read_message, role_of
from eval_core.portable.shapes.parts import read_tool_result
from eval_core.portable.shapes.tokens import count_tokens
from eval_core.portable.shapes.transcript import Reply, Transcript, identity_of, name_and_args
from eval_core.portable.values import plain

UNFINISHED = "a streamed run that was not read to its end"


def read_run(result: Any, transcript: Transcript) -> Reply | None:
    """None if it is no framework's."""
    if hasattr(result, "new_items") and hasattr(result, "final_output"):
        return _openai_agents(result, transcript)
    if hasattr(result, "new_messages") and hasattr(result, "output"):
        return _pydantic_ai(result, transcript)
    if hasattr(result, "new_messages") and hasattr(result, "is_complete"):
        return _pydantic_ai_stream(result, transcript)
    if has(result, "steps") and has(result, "token_usage") and has(result, "output"):
        return _smolagents(result, transcript)
    if hasattr(result, "stop_reason") and hasattr(get(result, "metrics"), "traces"):
        return _strands(result, transcript)
    if has(result, "app_name") and is_conversation(events := get(result, "events")):
        read_turn(events, transcript)  # a session of Google ADK
        return transcript.reply()
    return _vercel(result, transcript)


def _openai_agents(result: Any, transcript: Transcript) -> Reply:
    new = _raw_items(result.new_items)
    earlier = _earlier_in_turn(items(result, "input"), new, transcript)
    read_entries([*earlier, *new], transcript)
    transcript.state_answer(result.final_output)
    if count_tokens(result.context_wrapper.usage).is_spent:
        transcript.state_usage(result.context_wrapper.usage)
        for response in items(result, "raw_responses"):
            transcript.add_model_call(get(response, "usage"))
    if any(role_of(item) not in ("user", "system") for item in earlier):
        transcript.usage_gap = "the messages of an earlier run, but not its token counts"
    # A stream that was cancelled calls itself complete too.
    has_ended = result.final_output is not None or items(result, "interruptions") or (new and role_of(new[-1]))
    if hasattr(result, "is_complete") and not (result.is_complete and has_ended):
        return _unfinished(transcript)
    return transcript.reply()


def _raw_items(run_items: Sequence[Any]) -> list[Any]:
    """A request for approval repeats its call, unless the call is a sub-agent's."""
    made = {identity_of(item.raw_item) for item in run_items if kind_of(item) == "tool_call_item"}
    return [
        item.raw_item
        for item in run_items
        if kind_of(item) != "tool_approval_item" or identity_of(item.raw_item) not in made
    ]


def _earlier_in_turn(history: Sequence[Any], new: Sequence[Any], transcript: Transcript) -> Sequence[Any]:
    """What belongs to this turn of the history that a run was given, since it may follow up on another run."""
    entries = [*history, *new]
    if transcript.since_prompt is None:
        return history[min(places_of(transcript.first_prompt, entries), default=0) :]
    if places := places_of(transcript.since_prompt, entries):
        return history[max(places) :]
    unplaced = Transcript()
    read_entries(history, unplaced)
    if unplaced.calls:
        transcript.may_hide_calls(UNPLACED_CALLS)
    return ()


def _unfinished(transcript: Transcript) -> Reply:
    transcript.lacks_messages(UNFINISHED)
    transcript.answer_gap = UNFINISHED
    return transcript.reply()


def _pydantic_ai(result: Any, transcript: Transcript) -> Reply:
    new = _read_pydantic_ai_messages(result, transcript)
    transcript.state_answer(result.output)
    if new and _ran_output_function(new, result.output):
        transcript.may_hide_calls("an answer that an output function made, whose call it does not name")
    return transcript.reply()


def _pydantic_ai_stream(result: Any, transcript: Transcript) -> Reply:
    try:
        settled = result.result
    except Exception:  # it has no output yet, or it is of a version that keeps none
        _read_pydantic_ai_messages(result, transcript)
        if not result.is_complete:
            return _unfinished(transcript)
        transcript.answer_gap = "a streamed run that does not keep its output"
        return transcript.reply()
    return _pydantic_ai(settled, transcript)


def _read_pydantic_ai_messages(result: Any, transcript: Transcript) -> Sequence[Any]:
    """Returns those of the last run."""
    new: Sequence[Any] = result.new_messages()
    everything = result.all_messages() if hasattr(result, "all_messages") else new
    turn = [*_earlier_in_turn(everything[: len(everything) - len(new)], new, transcript), *new]
    read_entries(turn, transcript)
    usage = get(result, "usage")
    if callable(usage) and not hasattr(usage, "requests"):  # once a method; for a while both, with a warning if called
        usage = usage()
    requests, calls = get(usage, "requests") or 0, get(usage, "tool_calls") or 0
    # The count is the last run's, unless the turn's runs share one.
    lacks_replies = requests > len(_replies(new)) and requests != len(_replies(turn))
    if lacks_replies or calls > len(transcript.calls):
        transcript.lacks_messages("usage that counts more requests or tool calls than its messages show")
    return new


def _replies(messages: Sequence[Any]) -> list[Any]:
    return [message for message in messages if role_of(message) == "assistant"]


def _ran_output_function(messages: Sequence[Any], output: Any) -> bool:
    """A function is called as `final_result` just as a type is, but a type's answer is made of the call's arguments."""
    calls = [name_and_args(part) for reply in _replies(messages)[-1:] for part in items(reply, "parts")]
    finals = [args for name, args in calls if name.startswith("final_result") and isinstance(args, dict)]
    return bool(finals) and not any(_is_made_of(args, output) for args in finals)


def _is_made_of(args: dict[str, Any], output: Any) -> bool:
    if args.keys() == {"response"}:
        return True  # the wrapper of a type that has no fields
    fields = plain(output)
    # Validators may change the values, and aliases the spelling.
    return isinstance(fields, dict) and (not args or not set(map(snake, args)).isdisjoint(map(snake, fields)))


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
        _read_vercel_total(result, transcript)
    elif isinstance(result, dict) and "text" in result and "toolCalls" in result:
        _read_vercel_step(result, transcript)
        transcript.calls_gap = transcript.usage_gap = "only the last step, without `steps`"
        _read_vercel_total(result, transcript)
    else:
        return None
    answer = get(result, "output", "_output", "experimental_output", "resolvedOutput", "text")
    # If it is just the last step's text, what was not understood there is missing from it too.
    if answer is not None and answer != transcript.answer:
        transcript.state_answer(answer)
    return transcript.reply()


def _read_vercel_total(result: Any, transcript: Transcript) -> None:
    """Zeros would make a model's reply look free."""
    counted = count_tokens(usage := get(result, "total_usage"))
    if counted.is_spent or not counted.is_whole:
        transcript.state_usage(usage)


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
