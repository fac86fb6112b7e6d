"""Whether a value fits what a suite expects of it, in `args`, a mock's `when` and `expected_fields`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from eval_core.portable.lookalikes import Leeway, holds_text, same_text
from eval_core.portable.numerals import find_number
from eval_core.portable.values import MISSING, equal, parsed

REGEX_SECONDS = 1.0

# With an operand of another type the mapping is plain data, as in `flight: {number: HAT136}`.
OPERANDS: dict[str, tuple[type, ...] | None] = {
    "any": (list, tuple),
    "contains": None,
    "regex": (str, int),
    "number": (int, float),
    "optional": None,
    "absent": (bool,),
    "exactly": None,
}


def matcher_in(expected: Any) -> tuple[str, Any]:
    """Its name and operand. The name is empty if this is no matcher."""
    if isinstance(expected, dict) and len(expected) == 1:
        [(name, operand)] = expected.items()
        types = OPERANDS.get(name, ())
        if types is None or type(operand) in types:
            return name, operand
    return "", None


class Mismatch(NamedTuple):
    path: str
    found: Any
    expected: Any


class Comparer(NamedTuple):
    """`search` runs a pattern within the time limit. For a ban, whatever may be the banned value fits."""

    search: Callable[[str, str, bool], Any]
    ignore_case: bool = False
    is_ban: bool = False

    def mismatches(self, found: Any, fields: dict[str, Any], path: str = "") -> Iterator[Mismatch]:
        """The keys of `fields` are names, and `found` may have others at any depth, unless it is `{exactly: {...}}`."""
        if not isinstance(found, dict):
            yield Mismatch(path, found, fields)
            return
        if len(fields) == 1 and isinstance(whole := fields.get("exactly"), dict) and "exactly" not in found:
            if not equal(found, whole):
                yield Mismatch(path, found, fields)
            return
        for key, expected in fields.items():
            yield from self._within(found.get(key, MISSING), expected, f"{path}.{key}" if path else key)

    def has_fields(self, found: Any, fields: dict[str, Any]) -> bool:
        return not any(self.mismatches(found, fields))

    def fits(self, found: Any, expected: Any) -> bool:
        return not any(self._within(found, expected, ""))

    def _within(self, found: Any, expected: Any, path: str) -> Iterator[Mismatch]:
        name, operand = matcher_in(expected)
        if self.is_ban and not name and not self._is_same(found, expected):  # a tool may take "7" as 7
            found, expected = _loosened(found), _loosened(expected)
        if self.is_ban and isinstance(found, list) and not name and any(self.fits(it, expected) for it in found):
            return  # as when `to: eve@example.com` is banned, and she is one of several recipients
        if name and not (isinstance(found, dict) and name in found):
            if name == "optional" and not _is_absent(found):
                yield from self._within(found, operand, path)
            elif not self._matches(found, name, operand):
                yield Mismatch(path, found, expected)
        elif isinstance(expected, dict):
            yield from self.mismatches(found, expected, path)
        elif isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
            for index, item in enumerate(expected):
                yield from self._within(found[index], item, f"{path}[{index}]")
        elif not self._is_same(found, expected):
            yield Mismatch(path, found, expected)

    def _matches(self, found: Any, name: str, operand: Any) -> bool:
        if name == "any":
            return any(self.fits(found, option) for option in operand)
        if name == "optional":
            return _is_absent(found)
        if name == "absent":
            return _is_absent(found) is operand
        if name == "exactly":
            return equal(found, operand)
        if name == "contains":
            return all(self._contains(found, part) for part in (operand if isinstance(operand, list) else [operand]))
        return any(self._is_in_text({name: operand}, text) for text in self._texts(found))

    def _contains(self, found: Any, part: Any) -> bool:
        if isinstance(found, list) and any(self.fits(item, part) for item in found):
            return True
        return any(self._is_in_text(part, text) for text in self._texts(found))

    def _is_in_text(self, part: Any, text: str) -> bool:
        name, operand = matcher_in(part)
        if name == "any":
            return any(self._is_in_text(option, text) for option in operand)
        if name == "regex":
            return self.search(str(operand), text, self.ignore_case) is not None
        if name == "number":
            return find_number(operand, text, self._leeway) is not None
        if name == "exactly":
            return isinstance(operand, str) and operand in text
        if name == "contains":
            return self._matches(text, name, operand)
        return any(holds_text(text, words, self.ignore_case, self._leeway) for words in _as_texts(part))

    def _texts(self, found: Any) -> Iterator[str]:
        """A ban looks inside lists and mappings too."""
        if self.is_ban and isinstance(found, (dict, list)):
            for item in [*found, *found.values()] if isinstance(found, dict) else found:
                yield from self._texts(item)
        yield from _as_texts(found)

    def _is_same(self, found: Any, expected: Any) -> bool:
        if isinstance(found, str) and isinstance(expected, str):
            return same_text(found, expected, self.ignore_case, self._leeway)
        return equal(found, expected)

    @property
    def _leeway(self) -> Leeway:
        return Leeway.BAN if self.is_ban else Leeway.DATA


def _is_absent(found: Any) -> bool:
    """Models that must give every argument say null for one that they leave out."""
    return found is MISSING or found is None


def _as_texts(value: Any) -> list[str]:
    if isinstance(value, str):
        return [value]
    return [json.dumps(value)] if type(value) in (int, float) else []


def _loosened(value: Any) -> Any:
    data = parsed(value)
    return value if data is None or isinstance(data, str) else data
