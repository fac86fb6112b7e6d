"""Telling a structured answer from the record of a run in some format that we cannot read."""

from __future__ import annotations

import enum
import numbers
import re
from collections.abc import Iterator, Mapping
from typing import Any

from eval_core.portable.shapes.fields import code, named, set_fields, snake
from eval_core.portable.values import COLLECTIONS, declared_fields

OPAQUE, RESULT, CALL, TALK = "opaque", "result", "call", "talk"
ANY_SIGN = (OPAQUE, RESULT, CALL, TALK)

_TAGS = ("type", "kind", "part_kind", "block_type", "event", "event_type", "object")
# Two words each, since `tool`, `call` and `event` alone are also things that shops, phones and calendars have.
_TAG_PATTERNS = {
    RESULT: r"(tool|function)_(calls?_)?(result|return|output|response|message|end|error|execution|completed?)s?",
    CALL: r"(tool|function)_(call|called|use|start|started|invocation|request|input)s?|command_execution",
    TALK: r"(text|content|message|block|part)_delta|(message|completion)_chunk|(agent|assistant)_message"
    r"|(run|turn|chain|model)_(start|started|stream)|^(thinking|thought)$",
}
_KEYS = {
    RESULT: {"tool_call_id", "tool_use_id", "tool_result", "tool_results", "tool_output", "tool_outputs"}
    | {"function_response", "intermediate_steps"},
    CALL: {"tool_call", "tool_calls", "tool_use", "tool_invocations", "function_call", "function_calls"},
}
_DECISION = {"type", "kind", "name", "tool", "args", "arguments", "input", "parameters", "result", "reason"}
_SPEAKERS = ("user", "assistant", "model", "tool", "human", "ai")
_SPEECH = {"content", "contents", "parts", "blocks", "text", "message"}


def find_sign_in_answer(answer: Any, signs: tuple[str, ...]) -> str:
    """One call that is the whole answer is the agent's decision, not the record of a run."""
    fields = None if isinstance(answer, COLLECTIONS) else _fields(answer)
    is_decision = fields and fields.keys() <= _DECISION and not fields.keys().isdisjoint(("name", "tool"))
    return find_sign(list(fields.values()) if fields and is_decision else answer, signs)


def find_sign(value: Any, signs: tuple[str, ...]) -> str:
    """Names the first thing in the value that is one of these signs, if any is."""
    pending, seen = [value], {}
    while pending:
        item = pending.pop()
        if item is None or isinstance(item, (str, bytes, bytearray, numbers.Number, enum.Enum)) or id(item) in seen:
            continue
        seen[id(item)] = item  # held, or its id could be used again
        if isinstance(item, COLLECTIONS):
            pending += reversed(list(item))
        elif (fields := _fields(item)) is not None:
            for sign, name in _signs_in(item, set_fields(fields)):
                if sign in signs:
                    return name
            pending += reversed(list(fields.values()))
        elif OPAQUE in signs and _is_opaque(item):
            return f"an object of class {code(type(item).__name__)}"
    return ""


def _fields(value: Any) -> Mapping[Any, Any] | None:
    """As `plain` would show them."""
    if isinstance(value, Mapping):
        return value
    if hasattr(type(value), "model_dump"):
        return dumped if isinstance(dumped := value.model_dump(), Mapping) else {"root": dumped}
    return declared_fields(value)


def _signs_in(record: Any, fields: dict[str, Any]) -> Iterator[tuple[str, str]]:
    tags = [tag for tag in (*map(fields.get, _TAGS), type(record).__name__) if isinstance(tag, str) and len(tag) < 80]
    for sign, pattern in _TAG_PATTERNS.items():
        for tag in tags:
            if tag != "dict" and re.search(rf"(^|_)({pattern})(_|$)", snake(tag)):
                yield sign, f"an item of type {code(tag)}"
    for sign, keys in _KEYS.items():
        for key in sorted(keys & fields.keys()):
            if _is_filled(fields[key]):
                yield sign, f"the field {code(key)}"
    if {"tool", "tool_name"} & fields.keys() and {"result", "output", "observation"} & fields.keys():
        yield RESULT, named("an item", record)
    # An envelope, whatever its kinds are called. A calendar's events have no payload.
    is_event = isinstance(fields.get("event"), str) or (type(record).__name__.endswith("Event") and len(tags) > 1)
    if is_event and {"payload", "data", "delta", "content"} & fields.keys():
        yield TALK, named("an event", record)
    speaker = fields.get("role", fields.get("type"))
    speakers = _SPEAKERS if "role" in fields else ("human", "ai")
    if isinstance(speaker, str) and speaker in speakers and _SPEECH & fields.keys():
        yield RESULT if speaker == "tool" else TALK, named("a message", record)


def _is_filled(value: Any) -> bool:
    """A count of calls, or an empty list of them, holds none."""
    return len(value) > 0 if isinstance(value, (str, Mapping, *COLLECTIONS)) else not isinstance(value, numbers.Number)


def _is_opaque(value: Any) -> bool:
    """Its only text is a repr, which may show what is not the answer and hide what is."""
    if not any("__str__" in vars(kind) for kind in type(value).__mro__[:-1]):
        return True
    return str(value) == repr(value) and bool(re.match(r"<|[\w.]+\(", repr(value)))
