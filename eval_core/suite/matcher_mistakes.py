"""Mistakes in matchers and patterns, above all those that would leave a check unable to fail."""

import re
from collections.abc import Iterator
from typing import Any

from eval_core.model.case import MODIFIERS
from eval_core.model.text import quote
from eval_core.portable.matchers import OPERANDS, matcher_in
from eval_core.portable.misspelling import is_misspelling

_OTHER_NAMES = {"anyof": "any", "oneof": "any", "icontains": "contains"}
_IF_MEANT = "If the value really is that mapping, put it in `{exactly: ...}`."


def field_mistakes(fields: dict[str, Any] | None, path: str = "", in_worker: bool = False) -> Iterator[str]:
    """Of `args`, `expected_fields` or, `in_worker`, a mock's `when`."""
    for key, expected in (fields or {}).items():
        yield from _mistakes(expected, f"{path}.{key}" if path else key, in_worker, is_field=True)


def pattern_mistakes(pattern: str, in_worker: bool = False) -> Iterator[str]:
    """A worker has only the standard library's patterns."""
    import regex

    try:
        (re if in_worker else regex).compile(pattern)
    except (re.error, regex.error, OverflowError, RecursionError) as error:
        yield f"{quote(pattern)} is not a valid regular expression: {error}."
    if "\b" in pattern:
        yield f"in double quotes, the `\\b` of {quote(pattern)} is a backspace. Put the pattern in single quotes."


def _mistakes(expected: Any, path: str, in_worker: bool, is_field: bool) -> Iterator[str]:
    name, operand = matcher_in(expected)
    if cause := _own_mistake(expected, name, operand, is_field):
        yield f"at {quote(path)}, {cause} {_IF_MEANT}"
    elif name == "regex":
        yield from (f"at {quote(path)}, {cause}" for cause in pattern_mistakes(str(operand), in_worker))
    elif name == "any":
        for option in operand:
            yield from _mistakes(option, path, in_worker, is_field)
    elif name in ("optional", "contains"):
        yield from _mistakes(operand, path, in_worker, is_field=name == "optional")
    elif isinstance(expected, list):
        for index, item in enumerate(expected):
            yield from _mistakes(item, f"{path}[{index}]", in_worker, is_field=False)
    elif isinstance(expected, dict) and not name:
        yield from field_mistakes(expected, path, in_worker)


def _own_mistake(expected: Any, name: str, operand: Any, is_field: bool) -> str:
    if name == "contains" and isinstance(operand, list) and ("" in operand or None in operand):
        return "`contains` has an empty item."
    if name in ("any", "contains", "regex") and operand in (None, "", [], (), {}):
        return f"`{name}` is empty. Give it something to look for."
    if name == "absent" and not is_field:
        return "`absent` is for a key, and an item cannot be absent."
    if name or not isinstance(expected, dict):
        return ""
    names = [key for key in expected if key in OPERANDS]
    if len(names) == len(expected) > 1:
        return f"a matcher has one key, but this has `{names[0]}` and `{names[1]}`. Nest them, or keep one."
    if names and (modifiers := [key for key in expected if key in MODIFIERS]):
        return f"`{modifiers[0]}` belongs in the case, not in a matcher."
    return _misuse(*next(iter(expected.items()))) if len(expected) == 1 else ""


def _misuse(key: str, operand: Any) -> str:
    if key == "any" and (operand is None or isinstance(operand, str)):
        return "`any` takes a list, such as `{any: [EUR, euro]}`."
    if key == "regex" and (operand is None or isinstance(operand, list)):
        return "`regex` takes one pattern. One that starts with a bracket needs quotes."
    if key in OPERANDS or key.lower() in ("number", "numbers") or isinstance(operand, dict):
        return ""  # likely a real key, as in Elasticsearch's `{regexp: {user: ...}}`
    word = re.sub(r"[\s_-]", "", key.lower())
    meant = _OTHER_NAMES.get(word) or next((name for name in OPERANDS if is_misspelling(word, name)), "")
    return f"there is no matcher {quote(key)}. Did you mean `{meant}`?" if matcher_in({meant: operand})[0] else ""
