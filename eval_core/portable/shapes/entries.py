"""A conversation's entries: messages, Responses items, and the responses and events that wrap them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Callable

from eval_core.portable.shapes.fields import code, get, has, items, kind_of, named, word
from eval_core.portable.shapes.messages import parts_of, prompt_in, read_message, role_of
from eval_core.portable.shapes.parts import read_part
from eval_core.portable.shapes.transcript import Transcript

Reader = Callable[[Any, Transcript], None]

UNPLACED_CALLS = "calls in its history, but not the prompt that shows where this turn starts"

# Any `*_call` is read in a conversation, but only these show a list to be one: a `sales_call` may be a record.
_TOOLS = ["function", "custom_tool", "mcp", "web_search", "file_search", "code_interpreter", "image_generation"]
_TOOLS += ["computer", "shell", "local_shell", "apply_patch", "tool_search"]
_ITEMS = {f"{tool}_call{ending}" for tool in _TOOLS for ending in ("", "_output")}
_ITEMS |= {"tool_use", "server_tool_use", "mcp_tool_use", "tool-call", "builtin-tool-call", "mcp_approval_request"}
_PLAIN_KEYS = {"role", "content", "name", "tool_calls", "tool_call_id"}


class LaterPrompt(str):
    """The user may have said the same before. Those times must not be taken for this one, which may be wrapped."""

    times_before: int

    @classmethod
    def after(cls, history: Sequence[Any], text: str) -> LaterPrompt:
        prompt = cls(text)
        prompt.times_before = sum(prompt_in(message) == text for message in history)
        return prompt


def is_entry(value: Any) -> bool:
    return bool(_reader_for(value)) or kind_of(value) in _ITEMS


def is_conversation(value: Any) -> bool:
    """One sure entry is enough, and the rest are then read or named as gaps."""
    if not isinstance(value, (list, tuple)) or not value:
        return False
    return any(map(_is_sure, value)) or all(map(is_entry, value))


def _is_sure(entry: Any) -> bool:
    if not is_entry(entry):
        return False
    # Records have types too, such as `user` and `tool`.
    is_ambiguous = role_of(entry) in ("user", "tool", "system") and not has(entry, "role", "tool_call_id", "parts")
    return not is_ambiguous


def read_turn(entries: Sequence[Any], transcript: Transcript) -> None:
    """Those of a conversation that belong to this turn."""
    turn = entries[_start_of_turn(entries, transcript) :]
    read_entries(turn, transcript)
    if _is_summarised(turn):
        transcript.lacks_messages("a summary in place of earlier messages")


def _start_of_turn(entries: Sequence[Any], transcript: Transcript) -> int:
    """The agent may have rewritten the prompt. Calls before the user's last words are then of no known turn."""
    if (places := places_of(transcript.since_prompt, entries)) or transcript.since_prompt is None:
        return max(places, default=0)
    if len(said := places_of("", entries)) < 2:
        return 0
    unplaced = Transcript()
    read_entries(entries[: said[-1]], unplaced)
    if not unplaced.calls:
        return 0
    transcript.lacks_messages(UNPLACED_CALLS)
    return said[-1]


def places_of(prompt: str | None, entries: Sequence[Any]) -> list[int]:
    """Where the user says it. The agent may have wrapped the prompt."""
    if prompt is None:
        return []
    texts = [said_by_user(entry) for entry in entries]
    holding = [index for index, text in enumerate(texts) if text and prompt in text]
    exact = [index for index in holding if texts[index] == prompt]
    return exact if len(exact) > getattr(prompt, "times_before", 0) else holding


def said_by_user(entry: Any) -> str:
    """Empty for any other entry."""
    if _is_plain_message(entry):
        return prompt_in(entry)
    if _is_adk_event(entry):
        return prompt_in(get(entry, "content"))
    return prompt_in(get(entry, "message") if kind_of(entry) == "user" and has(entry, "message") else entry)


def _is_summarised(turn: Sequence[Any]) -> bool:
    if any(word(get(entry, "additional_kwargs"), "lc_source") == "summarization" for entry in turn):
        return True
    # A provider's compaction is added to the list. Only when it comes first was anything dropped for it.
    return any(kind_of(part) == "compaction" for first in turn[:1] for part in (first, *parts_of(first)))


def is_only_reply(entries: Sequence[Any]) -> bool:
    """Whether no prompt, event or stream of pieces shows that these messages go back to the start of the turn."""
    messages = [entry for entry in entries if _reader_for(entry)]
    return all(
        _reader_for(message) is _read_bare and role_of(message) == "assistant" and kind_of(message) != "AIMessageChunk"
        for message in messages
    )


def read_entries(entries: Sequence[Any], transcript: Transcript) -> None:
    for entry in entries:
        if reader := _reader_for(entry):
            reader(entry, transcript)
        elif not _read_item(entry, transcript):
            transcript.usage_gap = transcript.usage_gap or named("an item", entry)
        elif kind_of(entry).endswith("_call"):
            transcript.add_model_call(None)  # it is out of the response that had the counts
    if transcript.last_piece is not None:
        _count(transcript.last_piece, transcript)


def _read_item(item: Any, transcript: Transcript) -> bool:
    """Whether it is understood. Text that stands outside a message is not: it could be anyone's."""
    kind = kind_of(item)
    if kind == "system" and has(item, "subtype"):
        return True  # a notice of the Claude Agent SDK
    if not kind or read_part(item, transcript) != "":
        transcript.not_understood(named("an item", item))
        return False
    transcript.step += kind.endswith(("output", "result", "return", "mcp_call"))
    return True


def _reader_for(entry: Any) -> Reader | None:
    if entry is None or isinstance(entry, (str, int, float, list, tuple)):
        return None
    if _is_plain_message(entry):
        return _read_bare
    if word(entry, "object") == "response":
        return _read_responses
    if word(entry, "object") == "chat.completion" or role_of(get(_first(entry, "choices"), "message")):
        return _read_completion
    has_parts = has(get(_first(entry, "candidates"), "content"), "parts")
    if has_parts or (has(entry, "usage_metadata") and has(entry, "candidates", "prompt_feedback")):
        return _read_gemini
    if _is_adk_event(entry):
        return _read_adk_event
    if kind_of(entry) == "result" and has(entry, "subtype") and has(entry, "is_error"):
        return _read_claude_result
    if role_of(entry):
        return _read_bare
    return _read_wrapped if _wrapped_in(entry) is not None else None


def _is_plain_message(entry: Any) -> bool:
    """The commonest entry, which is spared the look for every other kind."""
    return type(entry) is dict and entry.keys() <= _PLAIN_KEYS and bool(role_of(entry))


def _first(entry: Any, name: str) -> Any:
    return next(iter(items(entry, name)), None)


def _wrapped_in(entry: Any) -> Any:
    """The message in a response of Bedrock Converse, Strands or Ollama, or in a line of Claude Code's output."""
    message = get(get(entry, "output"), "message") or get(entry, "message")
    is_response = has(entry, "stop_reason", "finish_reason", "done") or has(get(entry, "output"), "message")
    return message if role_of(message) and (is_response or kind_of(entry) == role_of(message)) else None


def _count(entry: Any, transcript: Transcript, *inner: Any) -> None:
    holders = (entry, get(entry, "metadata"), get(entry, "response_metadata"), *inner)
    holders = tuple([holder for holder in holders if holder is not None])
    usage = next((found for holder in holders if (found := get(holder, "usage_metadata", "usage")) is not None), None)
    models = (word(holder, "model", "model_name", "model_version") for holder in holders)
    transcript.add_model_call(usage, next(filter(None, models), ""))
    transcript.last_piece = None


def _read_bare(message: Any, transcript: Transcript) -> None:
    role, is_piece = role_of(message), kind_of(message) == "AIMessageChunk"
    transcript.is_streaming &= is_piece
    read_message(message, role, transcript)
    transcript.is_streaming = is_piece and word(message, "chunk_position") != "last"
    has_usage = get(message, "usage_metadata", "usage") is not None
    if (role == "assistant" and not is_piece) or (has_usage and word(message, "kind") != "request"):
        _count(message, transcript)


def _read_wrapped(entry: Any, transcript: Transcript) -> None:
    message = _wrapped_in(entry)
    read_message(message, role_of(message), transcript)
    # Ollama streams whole responses, each with a piece of the text.
    transcript.is_streaming = get(entry, "done") is False
    if role_of(message) == "assistant" and not transcript.is_streaming:
        _count(entry, transcript, message, get(message, "metadata"))


def _read_completion(completion: Any, transcript: Transcript) -> None:
    if (message := get(_first(completion, "choices"), "message")) is None:
        transcript.not_understood("a completion with no message")
    else:
        read_message(message, "assistant", transcript)
    _count(completion, transcript)


def _read_responses(response: Any, transcript: Transcript) -> None:
    transcript.step += 1
    for item in items(response, "output"):
        if role := role_of(item):
            read_message(item, role, transcript)
        else:
            _read_item(item, transcript)
    _count(response, transcript)


def _read_gemini(response: Any, transcript: Transcript) -> None:
    # The client runs Python tools itself, and keeps the steps here. Each piece of a stream repeats them.
    if len(history := items(response, "automatic_function_calling_history")) > 1:
        if transcript.calls or transcript.is_streaming:
            earlier = Transcript(transcript.since_prompt)
            read_turn(history, earlier)
            transcript.add_aside(earlier.calls, earlier.calls_gap)
        else:
            read_turn(history, transcript)
        transcript.is_whole_run = True
    candidate = _first(response, "candidates")
    _read_content(candidate, transcript)
    # Of a stream's pieces, only the last has a reason.
    transcript.is_streaming = candidate is not None and get(candidate, "finish_reason") is None
    if transcript.is_streaming:
        transcript.last_piece = response
    else:
        _count(response, transcript)


def _read_content(holder: Any, transcript: Transcript) -> str:
    """Of a Gemini candidate or an ADK event. Returns its role."""
    if queries := items(get(holder, "grounding_metadata"), "web_search_queries"):
        transcript.add_call({"name": "google_search", "args": {"queries": queries}})
    elif items(get(holder, "grounding_metadata"), "grounding_chunks") or get(holder, "url_context_metadata"):
        transcript.may_hide_calls("what Gemini's own tools looked up")
    content = get(holder, "content")
    if not items(content, "parts"):
        return ""
    role = role_of(content) or "assistant"
    # Results of tools may come under the model's role.
    if all(get(part, "function_response") for part in items(content, "parts")):
        role = "user"
    read_message(content, role, transcript)
    return role


def _is_adk_event(entry: Any) -> bool:
    return has(entry, "author") and (has(entry, "invocation_id") or has(get(entry, "content"), "parts"))


def _read_adk_event(event: Any, transcript: Transcript) -> None:
    if get(event, "partial"):
        # A whole event repeats the pieces, unless the stream broke off.
        piece = Transcript()
        _read_content(event, piece)
        transcript.add_aside(piece.calls, piece.calls_gap)
        transcript.say(piece.answer or "")
        transcript.answer_gap = transcript.answer_gap or piece.answer_gap
        transcript.is_streaming, transcript.last_piece = True, event
        return
    was_streaming = transcript.is_streaming
    transcript.is_streaming = False
    role = _read_content(event, transcript)
    transcript.is_streaming = was_streaming and not role
    if role == "assistant" or get(event, "usage_metadata") is not None:
        _count(event, transcript)
    if not role and (output := get(event, "output")) is not None:
        transcript.state_answer(output)
    if not role and (error := word(event, "error_code")):
        transcript.not_understood(f"an event with the error {code(error)}")


def _read_claude_result(result: Any, transcript: Transcript) -> None:
    """The Claude Agent SDK ends with the answer and the total usage."""
    transcript.state_usage(get(result, "usage"))
    if get(result, "is_error"):
        transcript.not_understood(f"a result that is an error ({code(word(result, 'subtype'))})")
    elif (answer := get(result, "structured_output", "result")) is not None:
        transcript.state_answer(answer)
