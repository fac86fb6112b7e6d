"""A case's definition: the keys that decide whether its trials pass, as JSON text that reports keep.

A value that is long, or holds a secret, stands there as its digest.
"""

import re
from typing import Any

from eval_core.model.text import as_json

MOCK_PREFIX = "mock_tools."
DIGEST_PREFIX = "digest:"

_UNORDERED = {"forbidden_tools", "ignore_tools"}
_UNORDERED |= {"expected_contains", "expected_not_contains", "expected_tool_output_contains"}
# A turn that sets one of these overrides its case, so they say nothing only in the case itself.
_AS_IF_UNSET = {"tool_match": "exact", "ignore_tools": [], "ignore_failed_calls": False, "ignore_case": False}


def is_digest(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(rf"{DIGEST_PREFIX}\w+", value))


def normalised(keys: dict[str, Any]) -> dict[str, Any]:
    """The same for spellings that mean the same, and with a key for each mock."""
    mocks = {MOCK_PREFIX + name: mock for name, mock in (keys.get("mock_tools") or {}).items()}
    set_keys = {key: value for key, value in keys.items() if key not in _AS_IF_UNSET or value != _AS_IF_UNSET[key]}
    return {key: _ordered(key, value) for key, value in set_keys.items() if key != "mock_tools"} | mocks


def _ordered(key: str, value: Any) -> Any:
    if not isinstance(value, list):
        return value
    if key == "turns":
        return [{name: _ordered(name, item) for name, item in turn.items()} for turn in value]
    return sorted(value, key=as_json) if key in _UNORDERED else value
