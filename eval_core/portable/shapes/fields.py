"""The fields of a framework's object and of its JSON, in snake_case or camelCase, read in one way."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from eval_core.portable.values import declared_fields

# What a reader raises where JSON has another shape than its API's.
MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
# The Claude Agent SDK tells its objects apart by their class alone.
_KINDS_BY_CLASS = {
    "AssistantMessage": "assistant",
    "UserMessage": "user",
    "SystemMessage": "system",
    "ResultMessage": "result",
    "StreamEvent": "stream_event",
    "RateLimitEvent": "rate_limit_event",
    "TextBlock": "text",
    "ThinkingBlock": "thinking",
    "ToolUseBlock": "tool_use",
    "ToolResultBlock": "tool_result",
    "ServerToolUseBlock": "tool_use",
    "ServerToolResultBlock": "tool_result",
}


@cache
def _spellings(names: tuple[str, ...]) -> tuple[str, ...]:
    camel = [first + "".join(map(str.title, rest)) for first, *rest in (name.split("_") for name in names)]
    return tuple(dict.fromkeys(spelling for pair in zip(names, camel) for spelling in pair))


@lru_cache(maxsize=1024)
def snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()


def get(value: Any, *names: str) -> Any:
    """The first of these keys or attributes that is set."""
    if isinstance(value, (dict, Mapping)):
        for name in _spellings(names):
            if name in value and (found := value[name]) is not None:
                return found
    elif value is not None:
        for name in _spellings(names):
            if (found := getattr(value, name, None)) is not None:
                return found
    return None


def has(value: Any, *names: str) -> bool:
    """Whether any of them is there, even as None."""
    if type(value) is dict:
        return not value.keys().isdisjoint(_spellings(names))  # as below, but quicker
    if isinstance(value, Mapping):
        return any(name in value for name in _spellings(names))
    return any(hasattr(value, name) for name in _spellings(names))


def word(value: Any, *names: str) -> str:
    found = get(value, *names)
    return found if isinstance(found, str) else ""


def items(value: Any, *names: str) -> Sequence[Any]:
    found = get(value, *names)
    return found if isinstance(found, (list, tuple)) else ()


def kind_of(value: Any) -> str:
    if type(value) is dict and "part_kind" not in value and "partKind" not in value:
        return kind if isinstance(kind := value.get("type"), str) else ""  # as below, but quicker
    return word(value, "part_kind", "type") or _KINDS_BY_CLASS.get(type(value).__name__, "")


def set_fields(value: Any) -> dict[str, Any]:
    """Those that are not None, by their names in snake_case."""
    if isinstance(value, Mapping):
        fields = value
    elif (declared := declared_fields(value)) is not None:
        fields = declared
    else:
        fields = {**getattr(value, "__dict__", {}), **(get(value, "model_extra") or {})}
    return {snake(str(name)): item for name, item in fields.items() if item is not None}


def code(name: object) -> str:
    """For a message. It is the agent's text, so it is kept to what a name would be."""
    return "`" + re.sub(r"[^\w.:/-]", "?", str(name)[:60]) + "`"


def named(noun: str, value: Any) -> str:
    """As in "a part of type `hologram`": enough to find it by, and none of its content."""
    for tag in ("role", "part_kind", "type", "kind", "event", "object"):
        if kind := word(value, tag):
            return f"{noun} {'with the role' if tag == 'role' else 'of type'} {code(kind)}"
    if isinstance(value, Mapping) and value:
        return f"{noun} with {', '.join(map(code, list(value)[:4]))}"
    return f"{noun} of class {code(type(value).__name__)}"
