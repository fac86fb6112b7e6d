"""An answer as data: models and commands give JSON as text, often in a code fence."""

import re
from typing import Any

from eval_core.grading.evidence import BrokenCheck
from eval_core.model.text import quote
from eval_core.portable.values import MISSING, equal, parsed

_FENCE = re.compile(r"(`{3,}|~{3,})")
_OBJECT = re.compile(r'\{\s*"[^"\n]*"\s*:')
_LANGUAGE = re.compile(r"\A[ \t]*(?:[a-z][^\n{\[]*\n(?=\s*\S)|json[c5]?\b)", re.IGNORECASE)


def structured(answer: Any) -> Any:
    """Text that holds no JSON comes back as it is, and so does text with two values that may disagree."""
    if not isinstance(answer, str):
        return answer
    text = answer.strip().lstrip("\ufeff")
    if (data := parsed(text.strip("`"))) != text.strip("`"):
        return data
    parts = _FENCE.split(text)
    # A string in the JSON may have a fence of its own, so the outermost pair comes first.
    found = _data_in(["".join(parts[2:-2])]) or _data_in(parts[2::4])
    if len(parts) > 3 and _OBJECT.search(parts[0] + parts[-1]):
        return answer  # the fence may be only an example
    if len(parts) > 2 and (parts[0] or (len(parts) > 3 and parts[-1])):
        found = [data for data in found if isinstance(data, dict | list)]  # amid prose, a number is only quoted
    return found[0] if found and all(equal(data, found[0]) for data in found) else answer


def _data_in(blocks: list[str]) -> list[Any]:
    bodies = [_LANGUAGE.sub("", block) for block in blocks]
    is_broken = any(body.lstrip().startswith("{") and parsed(body) == body for body in bodies)
    return [] if is_broken else [data for body in bodies if (data := parsed(body)) != body]


def field_at(data: dict[str, Any], path: str) -> Any:
    """Where no key has that name, `items[0].id` and `items.0.id` are paths."""
    if path in data:
        return data[path]
    value: Any = data
    for step in re.sub(r"\[(\d+)\]", r".\1", path).split("."):
        if isinstance(value, list) and not step.isdecimal():
            raise BrokenCheck(f"the path {quote(path)} leads into a list; give an item's number, or use `contains`")
        items = {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value
        value = items.get(step, MISSING) if isinstance(items, dict) else MISSING
    return value
