"""Looking for text, patterns and numbers."""

import unicodedata
from collections.abc import Iterator
from typing import Any

from eval_core.grading.evidence import BrokenCheck
from eval_core.grading.wording import unseen_difference
from eval_core.model.case import Needle
from eval_core.model.text import as_text, quote
from eval_core.portable.lookalikes import Leeway, holds_text
from eval_core.portable.matchers import REGEX_SECONDS
from eval_core.portable.numerals import find_number
from eval_core.portable.values import parsed


def searchable(value: Any) -> str:
    """The value's text and, where JSON's escapes would hide something, the strings inside it."""
    text = as_text(value)
    if "\\" in text and not isinstance(data := parsed(value), str):
        text = "\n".join([text, *_strings(data)])
    return unicodedata.normalize("NFC", text)


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for item in [*data, *data.values()] if isinstance(data, dict) else data:
            yield from _strings(item)


def find(needle: Needle, text: str, ignore_case: bool, leeway: Leeway) -> str | None:
    """What in the text matches, if anything."""
    if isinstance(needle, str):
        return needle if holds_text(text, needle, ignore_case, leeway) else None
    if needle.any:
        return next((option for option in needle.any if holds_text(text, option, ignore_case, leeway)), None)
    if needle.regex:
        return search(needle.regex, text, ignore_case)
    return None if needle.number is None else find_number(needle.number, text, leeway)


def search(pattern: str, text: str, ignore_case: bool = False) -> str | None:
    import regex

    try:
        match = regex.search(pattern, text, regex.IGNORECASE if ignore_case else 0, timeout=REGEX_SECONDS)
    except TimeoutError:
        raise BrokenCheck(f"the pattern {quote(pattern)} ran for over {REGEX_SECONDS:g} s; simplify it") from None
    return match[0] if match else None


def describe(needle: Needle) -> str:
    if isinstance(needle, str):
        return quote(needle)
    if needle.any:
        return "any of " + ", ".join(map(quote, needle.any))
    return f"a match for {quote(needle.regex)}" if needle.regex else f"the number {needle.number}"


def missing(needles: tuple[Needle, ...], text: str, ignore_case: bool, leeway: Leeway = Leeway.PROSE) -> list[Needle]:
    return [needle for needle in needles if find(needle, text, ignore_case, leeway) is None]


def lack(lacking: list[Needle], text: str, where: str, found: str) -> str:
    """The message for those that are `missing` from the text, which is shown as `found`."""
    options = [option for needle in lacking for option in ([needle] if isinstance(needle, str) else needle.any or ())]
    hint = next(filter(None, (unseen_difference(text, option, is_part=True) for option in options)), "")
    return f"expected {' and '.join(map(describe, lacking))} {where}, found {found}{hint}"


def present(banned: tuple[Needle, ...], text: str, ignore_case: bool) -> str:
    found = [find(needle, text, ignore_case, Leeway.BAN) for needle in banned]
    return " and ".join([quote(match) for match in found if match is not None])
