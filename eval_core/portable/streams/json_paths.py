"""Paths into JSON, such as `choices.0.text` and `item[type=message].content.*.text`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from eval_core.portable.values import MISSING

_STEP = re.compile(r"\[([^\[\]=]+)=([^\[\]]*)\]|([^.\[\]$]+)")


def reply_paths(http: dict[str, Any]) -> dict[str, str]:
    """Those that `agent.http` gives for the parts of a reply."""
    return {key: http[key] for key in ("output", "tool_calls", "usage") if key in http}


def values_at(data: Any, path: str) -> list[Any]:
    found = [data]
    for field, wanted, key in _STEP.findall(path):
        if key:
            found = [inner for value in found for inner in _inside(value, key)]
        else:
            candidates = (item for value in found for item in (value if isinstance(value, list) else [value]))
            found = [item for item in candidates if _has(item, field, wanted)]
    return found


def value_at(data: Any, path: str) -> Any:
    """Several are given as a list, and none as `MISSING`."""
    found = values_at(data, path)
    if not found:
        return MISSING
    return found if len(found) > 1 else found[0]


def _inside(value: Any, key: str) -> Iterator[Any]:
    if isinstance(value, dict) and key in value:
        yield value[key]
    elif isinstance(value, list) and key == "*":
        yield from value
    elif isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", key) and -len(value) <= int(key) < len(value):
        yield value[int(key)]


def _has(item: Any, field: str, wanted: str) -> bool:
    choices = [choice.strip(" '\"") for choice in wanted.split("|")]
    spellings = (
        str(value).lower() if isinstance(value, bool) else str(value) for value in values_at(item, field.strip())
    )
    return any(spelling in choices for spelling in spellings)
