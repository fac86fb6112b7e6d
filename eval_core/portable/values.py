"""An agent's values as JSON data, and how such data compares."""

from __future__ import annotations

import dataclasses
import enum
import json
import math
from collections import deque
from collections.abc import Mapping
from typing import Any

MAX_DEPTH = 100
MISSING = object()
COLLECTIONS = (list, tuple, set, frozenset, deque)


def plain(value: Any, containers: tuple[int, ...] = ()) -> Any:
    """Any object as JSON data. What JSON has no form for becomes its text."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, enum.Enum):
        return plain(value.value, containers)
    if isinstance(value, (int, float)):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, (bytes, bytearray)):
        return value.decode(errors="replace")
    if id(value) in containers:
        return "(itself)"
    if len(containers) >= MAX_DEPTH:
        raise ValueError(f"the agent's data is nested more than {MAX_DEPTH} levels deep")
    within = (*containers, id(value))
    if isinstance(value, Mapping):
        return {str(key): plain(item, within) for key, item in value.items()}
    if isinstance(value, COLLECTIONS):
        return [plain(item, within) for item in value]
    if hasattr(type(value), "model_dump"):
        return plain(value.model_dump(), within)
    if (fields := declared_fields(value)) is not None:
        return {name: plain(item, within) for name, item in fields.items()}
    return str(value)


def declared_fields(value: Any) -> dict[str, Any] | None:
    """Of a dataclass, an attrs class or a msgspec struct."""
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(value)]
    elif hasattr(kind, "__attrs_attrs__"):
        names = [field.name for field in kind.__attrs_attrs__]
    elif hasattr(kind, "__struct_fields__"):
        names = kind.__struct_fields__
    else:
        return None
    return {name: getattr(value, name) for name in names}


def is_data(value: Any) -> bool:
    """Whether JSON holds it as it is."""
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if type(item) in (dict, list) and id(item) not in seen:
            seen.add(id(item))
            if type(item) is dict and not all(type(key) is str for key in item):
                return False
            pending += item.values() if type(item) is dict else item
        elif not (item is None or type(item) in (str, int, bool, dict, list) or _is_finite_float(item)):
            return False
    return True


def _is_finite_float(value: Any) -> bool:
    return type(value) is float and math.isfinite(value)


def _plain_float(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else str(number)


_DECODER = json.JSONDecoder(parse_float=_plain_float, parse_constant=_plain_float)


def parsed(value: Any) -> Any:
    """Text that is JSON as its data, and anything else unchanged."""
    if not isinstance(value, str):
        return value
    try:
        data = _DECODER.decode(value)
        may_be_too_deep = value.count("{") + value.count("[") > MAX_DEPTH
        return plain(data) if may_be_too_deep else data
    except (ValueError, RecursionError):
        return value


def equal(found: Any, expected: Any) -> bool:
    """As JSON sees it: 3 is 3.0, but true is not 1."""
    if isinstance(expected, dict) and isinstance(found, dict):
        return found.keys() == expected.keys() and all(equal(found[key], expected[key]) for key in expected)
    if isinstance(expected, list) and isinstance(found, list):
        return len(found) == len(expected) and all(map(equal, found, expected))
    return bool(found == expected) and isinstance(found, bool) == isinstance(expected, bool)
