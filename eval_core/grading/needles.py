"""Looking for text, patterns and numbers."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from eval_core.grading.evidence import BrokenCheck
from eval_core.model.case import Needle
from eval_core.model.text import as_text, quote
from eval_core.portable.values import parsed

REGEX_SECONDS = 1.0

# A dash after a letter or digit joins a range or a code, and is no sign. Digits in a word or version are no number.
_NUMBER = re.compile(
    r"(?P<sign>(?<![A-Za-z\d])[-−][$€£¥]?)?(?<![A-Za-z\d_])(?<!\d\.)"
    r"(?P<digits>(?>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)(?>[eE][-+]?\d{1,3}(?!\w))?)(?!\.\d)"
)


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


def find(needle: Needle, text: str, ignore_case: bool) -> str | None:
    """What in the text matches, if anything."""
    if isinstance(needle, str):
        wanted = unicodedata.normalize("NFC", needle)
        return needle if (wanted.casefold() in text.casefold() if ignore_case else wanted in text) else None
    if needle.any:
        return next((option for option in needle.any if find(option, text, ignore_case) is not None), None)
    if needle.regex:
        return search(needle.regex, text, ignore_case)
    number = Decimal(str(needle.number))
    return next((match[0] for match in _NUMBER.finditer(text) if _value(match) == number), None)


def _value(match: re.Match[str]) -> Decimal:
    return Decimal(("-" if match["sign"] else "") + match["digits"].replace(",", ""))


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


def missing(needles: tuple[Needle, ...], text: str, ignore_case: bool) -> str:
    return " and ".join([describe(needle) for needle in needles if find(needle, text, ignore_case) is None])


def present(needles: tuple[Needle, ...], text: str, ignore_case: bool) -> str:
    found = [find(needle, text, ignore_case) for needle in needles]
    return " and ".join([quote(match) for match in found if match is not None])
