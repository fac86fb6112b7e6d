"""Text that looks the same to a reader is the same.

What a suite asks for is read as `DATA`, or else as `CODE`. What the agent wrote has more spellings the wider the
`Leeway`.
"""

from __future__ import annotations

import contextlib
import enum
import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache


class Leeway(enum.IntEnum):
    CODE = 0  # a curly quote is a mistake, and a star is an operator
    DATA = 1  # a program may read it, so `*.py*` is a glob
    PROSE = 2  # italics too
    BAN = 3  # also where it is unsure: in code, and around `__names__`


_TYPOGRAPHY = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc\u2032", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u2033", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe58", "-"),
    **dict.fromkeys("\u2028\u2029", "\n"),
    **dict.fromkeys("\u00ad\u034f\u061c\u180e\u200b\u200c\u200d\u200e\u200f\u2060\ufe0e\ufe0f\ufeff", ""),
}
# Unicode also calls x² a form of x2, and 2½ of 21/2. A reader does not, so only these kinds count.
_FORMS = ("<wide>", "<narrow>", "<small>", "<font>", "<initial>", "<medial>", "<final>", "<isolated>")
_LIGATURES = "\u00b5\u0132\u0133\u2026\ufb00\ufb01\ufb02\ufb03\ufb04\ufb05\ufb06"

_JSON_STRING = re.compile(r'(?<!\\)"[^"\\\n]*(?:\\.[^"\\\n]*)*"')
_APOSTROPHE = re.compile(r"(?<=\w)\u2019(?=\w)")
_CODE = re.compile(r"(```.*?```|~~~.*?~~~|`[^`\n]+`)", re.DOTALL)
# As in `print("a")`, `b = 'a'`, `["a"]`, `"a": 1` and `ls -a`.
_SIGN_OF_CODE = re.compile(r"""\w\(["']|[={\[] ?["']|": ?["\d{\[]|[a-z] --?[a-z]""")
# Emphasis stands apart from words, paths and sums, which rules out `2*3*4`, `a_b_c`, `**/x/**` and `f(*a, **b)`.
_BEFORE, _AFTER = r"(?<![A-Za-z0-9*/\\=^])", r"(?![A-Za-z0-9*/(=]|\.[A-Za-z])"
_BOLD = re.compile(rf"{_BEFORE}(\*\*\*?)(?![\s/]|\*\*)((?:[^*\n]|\*(?!\*)|\*(?=\*\*))+?)(?<![\s/])\1{_AFTER}")
_ITALIC = re.compile(rf"{_BEFORE}(?<![.)\]])(\*)(?![\s/.])([^*\n]+)(?<![\s/(])\1{_AFTER}")
_UNDERSCORED = re.compile(
    rf"{_BEFORE}(?<![\w.])(?!__(?:[a-z\d]+|[A-Z\d]+)__)(_{{1,3}})(?!\s)([^_\n]+)(?<!\s)\1(?!\w){_AFTER}"
)
_ANY_MARK = re.compile(r"(?<![\w*])[*_]+(?=[^\s*_])|(?<=[^\s*_])[*_]+(?![\w*])|(?<![\d*])\*\*+|\*\*+(?![\d*])|`")


def same_text(found: str, expected: str, ignore_case: bool, leeway: Leeway) -> bool:
    if found == expected:
        return True
    if leeway != Leeway.PROSE and not expected.strip():
        return False  # white space alone is a value, such as a separator
    wanted, leeway = _as_sought(expected, leeway)
    wanted = _cased(wanted.strip(), ignore_case)
    return any(_cased(text.strip(), ignore_case) == wanted for text in spellings(found, leeway))


def holds_text(text: str, part: str, ignore_case: bool, leeway: Leeway) -> bool:
    if part in text:
        return True
    wanted, leeway, before, after = _as_part(part, ignore_case, leeway)
    for each in (text, *_unescaped(text, leeway)):
        for form in spellings(each, leeway):
            if wanted in f"{before}{_cased(form, ignore_case)}{after}":
                return True
    return False


@lru_cache(maxsize=1024)  # many cases and trials ban the same words
def _as_part(part: str, ignore_case: bool, leeway: Leeway) -> tuple[str, Leeway, str, str]:
    """With the white space around its words, which marks their ends as the ends of the text do."""
    # Signs alone are about typography itself: a ban on a long dash is not one on hyphens.
    is_words = any(map(str.isalnum, part))
    wanted, leeway = _as_sought(part, leeway) if is_words else (part.rstrip("\ufe0f") or part, leeway)
    wanted = _cased(wanted, ignore_case)
    before, _, after = wanted.partition(wanted.strip()) if is_words else ("", "", "")
    return wanted, leeway, before, after


def _unescaped(text: str, leeway: Leeway) -> list[str]:
    """What the text's JSON strings say, where an escape hides it, as in a code fence."""
    if leeway < Leeway.PROSE or "\\" not in text:
        return []
    strings = []
    for literal in _JSON_STRING.findall(text):
        if "\\" in literal:
            with contextlib.suppress(ValueError):
                strings.append(json.loads(literal))
    return ["\n".join(strings)] if strings else []


def _as_sought(expected: str, leeway: Leeway) -> tuple[str, Leeway]:
    """What is plainly code needs no backticks to be compared as code."""
    if leeway == Leeway.CODE or (leeway != Leeway.BAN and _SIGN_OF_CODE.search(_CODE.sub("", expected))):
        return _as_code(expected), Leeway.CODE
    return _as_data(expected), leeway


def spellings(text: str, leeway: Leeway) -> Iterator[str]:
    """From the text as it is to its plainest form."""
    yield text
    if text.isascii() and "*" not in text and "_" not in text and "\r" not in text and "`" not in text:
        return
    yield from _plainer(text, leeway)


@lru_cache(maxsize=8)  # each item of a check looks through the same text
def _plainer(text: str, leeway: Leeway) -> tuple[str, ...]:
    forms = [_as_code(text) if leeway == Leeway.CODE else _as_data(text)]
    if leeway >= Leeway.PROSE:
        forms.append(without_emphasis(forms[0]))
    if leeway >= Leeway.BAN:
        invisible = {ord(character): None for character in set(text) if unicodedata.category(character) == "Cf"}
        forms.append(plain_characters(text.translate(invisible)))
        forms.append(_ANY_MARK.sub("", forms[-1]))
    return tuple(form for form in dict.fromkeys(forms) if form != text)


def _as_code(text: str) -> str:
    text = text.replace("\r\n", "\n").lstrip("\ufeff")
    return text if text.isascii() else _APOSTROPHE.sub("'", unicodedata.normalize("NFC", text))


def _as_data(text: str) -> str:
    text = _as_code(text)
    if not text.isascii():
        text = _outside_code(plain_characters, text)
    return _outside_code(lambda prose: _BOLD.sub(r"\2", prose), text) if "**" in text else text


def without_emphasis(text: str) -> str:
    def unmarked(prose: str) -> str:
        return _UNDERSCORED.sub(r"\2", _ITALIC.sub(r"\2", _BOLD.sub(r"\2", prose)))

    return _outside_code(unmarked, text) if "*" in text or "_" in text else text


def _outside_code(change: Callable[[str], str], text: str) -> str:
    return "".join([part if place % 2 else change(part) for place, part in enumerate(_CODE.split(text))])


def plain_characters(text: str) -> str:
    table = {ord(character): _plain_character(character) for character in set(text)}
    return unicodedata.normalize("NFC", text.translate(table))


@lru_cache(maxsize=1 << 14)
def _plain_character(character: str) -> str:
    if character in _TYPOGRAPHY:
        return _TYPOGRAPHY[character]
    if unicodedata.category(character) == "Zs":
        return " "
    is_form = character in _LIGATURES or unicodedata.decomposition(character).startswith(_FORMS)
    return unicodedata.normalize("NFKC", character) if is_form else character


def _cased(text: str, ignore_case: bool) -> str:
    return text.casefold() if ignore_case else text
