"""One chat message, in any provider's or framework's spelling."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from eval_core.portable.shapes.fields import code, get, has, items, kind_of, named, set_fields, word
from eval_core.portable.shapes.parts import read_invocation, read_part, read_tool_result
from eval_core.portable.shapes.signs import CALL, RESULT, find_sign
from eval_core.portable.shapes.transcript import Transcript, identity_of

_ROLES = dict.fromkeys(("assistant", "ai", "AIMessageChunk"), "assistant")
_ROLES.update(user="user", human="user", tool="tool", function="tool", system="system", developer="system")
_PLAIN_ROLES = ("user", "assistant", "tool", "system")
_PYDANTIC_AI_ROLES = {"request": "user", "response": "assistant"}
_CALL_LISTS = ("tool_calls", "invalid_tool_calls")
_CALL_FIELDS = (*_CALL_LISTS, "function_call", "tool_invocations")
_READ_FIELDS = {*_CALL_FIELDS, "content", "parts", "tool_call_chunks"}


def role_of(message: Any) -> str:
    """Empty for what is not a message."""
    if type(message) is dict and "content" in message and (said := message.get("role")) in _PLAIN_ROLES:
        return str(said)  # as below, but quicker
    said = word(message, "role")
    if role := "assistant" if said == "model" else _ROLES.get(said or kind_of(message)):
        # A product may be of type `tool` and have parts.
        has_parts = has(message, "parts") and has(message, "role")
        return role if has_parts or has(message, "content", *_CALL_FIELDS) else ""
    return _PYDANTIC_AI_ROLES.get(word(message, "kind"), "") if has(message, "parts") else ""


def parts_of(message: Any) -> Sequence[Any]:
    content = items(message, "parts") or get(message, "content", "refusal")
    content = get(get(message, "audio"), "transcript") if content is None else content
    return content if isinstance(content, (list, tuple)) else () if content is None else [content]


def prompt_in(message: Any) -> str:
    """What the user wrote. Tool results also come as user messages, and are left out."""
    if role_of(message) != "user":
        return ""
    parts = [get(part, "content") if kind_of(part) == "user-prompt" else part for part in parts_of(message)]
    return "".join(part if isinstance(part, str) else word(part, "text") for part in parts)


def read_message(message: Any, role: str, transcript: Transcript) -> None:
    transcript.step += not transcript.is_streaming
    if role == "assistant":
        _read_assistant(message, transcript)
        return
    transcript.is_streaming = False
    if role == "tool" and not _has_result_parts(message):
        read_tool_result(message, transcript)
        return
    for part in parts_of(message):
        if read_part(part, transcript) is None and find_sign(part, (CALL, RESULT)):
            transcript.may_hide_calls(named("a part", part))


def _has_result_parts(message: Any) -> bool:
    """A tool's message is one result or, for Vercel and Gemini, a list of them."""
    parts = parts_of(message)
    is_wrapped = (kind_of(part).startswith("tool-") or has(part, "function_response") for part in parts)
    return not has(message, "tool_call_id") and any(is_wrapped)


def _read_assistant(message: Any, transcript: Transcript) -> None:
    listed = _listed_calls(message)
    for call in listed:
        transcript.add_call(call)
    if not items(message, "parts"):
        for invocation in items(message, "tool_invocations"):
            read_invocation(invocation, transcript)
    # LangChain repeats the provider's own call blocks in the content.
    repeats = {identity_of(call) for call in listed} - {""}
    parts = [part for part in parts_of(message) if not _repeats(part, repeats)]
    calls_before = len(transcript.calls)
    for number, step in enumerate(_steps(parts)):
        transcript.step += bool(number)
        _read_step(step, transcript, has_calls=bool(listed))
    check_other_fields(message, transcript, has_calls=bool(listed) or len(transcript.calls) > calls_before)
    transcript.is_whole_run |= any(kind_of(part) == "step-start" for part in parts)


def _listed_calls(message: Any) -> list[Any]:
    calls = [call for name in _CALL_LISTS for call in items(message, name)]
    older = get(message, "function_call") or get(get(message, "additional_kwargs"), "function_call")
    return calls or ([older] if older else [])


def _repeats(part: Any, identities: set[str]) -> bool:
    return bool(identities) and identity_of(get(part, "tool_use") or part) in identities


def _steps(parts: Sequence[Any]) -> list[list[Any]]:
    """A UI message of the Vercel AI SDK holds all of a run's steps."""
    steps: list[list[Any]] = [[]]
    for part in parts:
        if kind_of(part) == "step-start" and steps[-1]:
            steps.append([])
        steps[-1].append(part)
    return steps


def _read_step(parts: Sequence[Any], transcript: Transcript, has_calls: bool) -> None:
    calls_before = len(transcript.calls)
    texts = [read_part(part, transcript) for part in parts]
    text = "".join(filter(None, texts))
    only_calls = has_calls or (len(transcript.calls) > calls_before and transcript.answer is not None)
    if text or not only_calls:
        transcript.say(text)
    if None in texts:
        transcript.not_understood(named("a part", parts[texts.index(None)]))


def check_other_fields(message: Any, transcript: Transcript, has_calls: bool) -> None:
    for name, value in set_fields(message).items():
        if _hides_calls(name, value, has_calls):
            transcript.may_hide_calls(f"the field {code(name)} of a message")


def _hides_calls(name: str, value: Any, has_calls: bool) -> bool:
    """Whether a field seems to hold calls that were not read. Beside calls that were, raw copies of them are usual."""
    if name in _CALL_LISTS:
        return bool(value) and not isinstance(value, (list, tuple))
    if name in _READ_FIELDS or isinstance(value, (str, int, float)):
        return False
    if isinstance(value, (list, tuple, Mapping)) and value and re.search("tool|function|call", name):
        return True
    return not has_calls and bool(find_sign(value, (CALL, RESULT)))
