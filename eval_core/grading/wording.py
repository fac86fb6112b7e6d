"""In words, how a value differs from what was expected."""

import unicodedata
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from eval_core.model.text import quote, show
from eval_core.portable.lookalikes import plain_characters, without_emphasis
from eval_core.portable.matchers import Mismatch, matcher_in
from eval_core.portable.values import MISSING

_LONGEST_SEARCHED = 20_000
# Cyrillic and Greek letters that are drawn like Latin ones.
_TWINS = str.maketrans("аеіјорсѕухАВЕІКМНОРСТХοΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", "aeijopcsyxABEIKMHOPCTXoABEZHIKMNOPTYX")
_UNNAMED = {"\n": "a line break", "\t": "a tab", " ": "a space"}


def mismatch_in_words(mismatch: Mismatch) -> str:
    """It reads on from "expected"."""
    path, found, expected = mismatch
    name, operand = matcher_in(expected)
    if not name or (isinstance(found, dict) and name in found):
        wanted, options = f"= {show(expected)}", [expected]
    else:
        wanted, options = _demand(name, operand), {"any": operand, "regex": []}.get(name, [operand])
    hints = (unseen_difference(found, option, is_part=name == "contains") for option in options)
    return f"{quote(path)} {wanted}, found {'none' if found is MISSING else show(found)}{next(filter(None, hints), '')}"


def _demand(name: str, operand: Any) -> str:
    if name == "any":
        return "to be any of " + ", ".join(map(show, operand))
    if name == "absent":
        return "to be absent" if operand else "to be given"
    if name == "regex":
        return f"to match {quote(operand)}"
    verb = {"contains": "contain", "number": "have the number", "exactly": "be exactly"}[name]
    return f"to {verb} {show(operand)}"


def unseen_difference(found: Any, expected: Any, is_part: bool = False) -> str:
    """A clause for the end of a message, if the two texts differ only in what is hard to see."""
    if not (isinstance(found, str) and isinstance(expected, str)) or len(found) + len(expected) > _LONGEST_SEARCHED:
        return ""
    # Look-alikes are to blame only where nothing else is, as with `exactly`.
    plain_found, plain_expected = (without_emphasis(plain_characters(text)).strip() for text in (found, expected))
    if not (plain_expected in plain_found if is_part else plain_expected == plain_found):
        found, expected = plain_found, plain_expected
    shapes, wanted = list(map(_shape, found)), "".join(map(_shape, expected))
    start = "".join(shapes).find(wanted)
    if start < 0 or not (wanted if is_part else "".join(shapes) == wanted):
        return ""
    if is_part:
        places = [place for place, shape in enumerate(shapes) for _ in shape]
        found, expected = found[places[start] :][: len(expected)], expected.strip()
    for place, (has, wants) in enumerate(zip_longest(found, expected, fillvalue=""), 1):
        if has != wants and (wants or not is_part):
            return f"; at character {place} of the expected text, it {_change(has, wants)}"
    return ""


def _change(found: str, expected: str) -> str:
    if found and expected and _shape(found) == _shape(expected):
        return f"has {_named(found)} in place of {_named(expected)}"
    return f"adds {_named(found)}" if found and not _shape(found) else f"lacks {_named(expected)}"


@lru_cache(maxsize=1 << 14)
def _shape(character: str) -> str:
    if character.isspace() or unicodedata.category(character) in ("Cc", "Cf"):
        return ""
    return character if character.isascii() else plain_characters(character).translate(_TWINS)


def _named(character: str) -> str:
    return _UNNAMED.get(character) or f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
