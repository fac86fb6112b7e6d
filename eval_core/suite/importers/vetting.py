"""The loader's own verdict on part of a case, so that nothing is printed that would not load."""

import re
from itertools import repeat
from typing import Any

from eval_core.model.case import Case
from eval_core.model.policy import ACCEPT_KEYWORDS
from eval_core.suite.decode import build, decode_fields
from eval_core.suite.nodes import MAX_DEPTH, Node, Problems
from eval_core.suite.validate import LONGEST_NAME, case_mistakes

# What keeps a pattern's digits from being found inside a longer number.
NUMBER_STARTS, NUMBER_ENDS = r"(?<!\d[.,])", r"(?![.,]0*[1-9])"

_WORDS = re.compile(rf"\\b({re.escape(NUMBER_STARTS)})?[\w %-]+(\\b)?({re.escape(NUMBER_ENDS)})?")
_VERDICTS: dict[str, str] = {}


def mistake_in(keys: dict[str, Any]) -> str:
    """What the loader would say against these keys of a case, if anything."""
    if all(_is_plainly_right(key, value) for key, value in keys.items()):
        return ""
    # Schemas are slow to check, and tend to be the same in every case.
    is_slow = "expected_schema" in keys
    if is_slow and (known := _VERDICTS.get(repr(keys))) is not None:
        return known
    problems = Problems("")
    try:
        node = _node({"name": "this", "skip": "-", **({} if "turns" in keys else {"prompt": ""}), **keys}, 2)
    except RecursionError:
        return "it is nested too deeply."
    case = build(Case, decode_fields(Case, node, "cases", problems), node, "cases", problems)
    mistake = problems.found[0].cause if problems.found else next(case_mistakes(case, None), ("", ""))[1]
    if is_slow:
        _VERDICTS[repr(keys)] = mistake
    return mistake


def _is_plainly_right(key: str, value: Any) -> bool:
    """Most values are a text or a few, and asking the loader about each would take most of the time."""
    if key.endswith("contains") or key == "judge":
        return isinstance(value, list) and all(map(_is_plain_item, value, repeat(key)))
    if key == "metadata":
        return _is_flat(value)
    if key == "expected_tool" and isinstance(value, str):
        return value.isidentifier()
    if key == "expected_tool" and isinstance(value, dict) and value.keys() == {"name", "args"}:
        return _is_text(value["name"]) and _is_flat(value["args"])
    if key == "expected_tools_called":
        return isinstance(value, list) and not value
    if key == "name":
        return _is_text(value) and len(value) <= LONGEST_NAME and value.isprintable() and value not in ACCEPT_KEYWORDS
    return key in ("prompt", "description", "capability") and _is_text(value)


def _is_plain_item(item: Any, key: str) -> bool:
    if not isinstance(item, dict):
        return _is_text(item)
    if key == "judge":
        return item.keys() == {"rubric", "reference"} and all(map(_is_text, item.values()))
    is_number = (
        isinstance(number := item.get("number"), int | float) and type(number) is not bool and abs(number) < 1e15
    )
    return len(item) == 1 and (is_number or _WORDS.fullmatch(str(item.get("regex"))) is not None)


def _is_flat(mapping: Any) -> bool:
    return isinstance(mapping, dict) and all(
        key.strip() and isinstance(v, str | int | float) for key, v in mapping.items()
    )


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _node(value: Any, depth: int) -> Node:
    if isinstance(value, str):
        return Node(value, 0)
    # Two levels are kept free for a turn, and two for joining schemas.
    if depth > MAX_DEPTH - 5:
        raise RecursionError
    if isinstance(value, dict):
        return Node({key: _node(item, depth + 1) for key, item in value.items()}, 0)
    if isinstance(value, list):
        return Node([_node(item, depth + 1) for item in value], 0)
    return Node("null" if value is None else str(value), 0, bare=True)
