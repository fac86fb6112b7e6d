"""Finds what may be today's date, or the time, among a text's many other numbers.

Each search begins with a literal, which `re` skips to quickly. One that began with any digit would take ten times as
long.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from eval_core.capture.replay.clocks import Span, Window, days_anywhere
from eval_core.capture.replay.notations import (
    COMPACT,
    DAYS,
    EPOCH,
    MONTHS,
    PACKED_TIME,
    TIME,
    WEEKDAYS,
    YEARLESS,
    epoch_notation,
    written,
)

Meanings = dict[date, list[str]]

# The last letter or digit of an escape is no part of the word after it.
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=\\u[0-9a-fA-F]{4})"
_WORD_START = re.compile(rf"(?<![0-9A-Za-z])|{_AFTER_ESCAPE}")
_WORD_END = re.compile(r"(?![0-9A-Za-z])")
_NUMBER_START = re.compile(rf"(?<![0-9])(?<![0-9][./:])|{_AFTER_ESCAPE}")
_NUMBER_END = re.compile(r"(?<![0-9])|(?![0-9])")
# Not the minutes of another time, an offset from UTC, or the time of some other date.
_TIME_START = re.compile(rf"(?<![0-9+])(?<![0-9]:)(?<![0-9CT]-)|{_AFTER_ESCAPE}")
_AFTER_DATE = re.compile(r"(?<=[-/][0-9]{2}[T ])|(?<=[-/. ][0-9]{4} )|(?<=[-/. ][0-9]{4}, )")
_DAY_BEFORE = re.compile(r"[0-9](?:st|nd|rd|th|\.)?(?: of)?[ -]\Z")
_DAY_AFTER = re.compile(r" ?[0-9]")


class Sighting(NamedTuple):
    """`meanings` has each day that the text may stand for, with the notations in which it does."""

    start: int
    end: int
    meanings: Meanings

    @property
    def notation(self) -> str:
        """One of them. The others are of its kind."""
        return next(iter(self.meanings.values()))[0]


class _DateSearch(NamedTuple):
    """`pattern` begins with what all the `texts` hold. They are listed with its place in them, longest first."""

    pattern: re.Pattern[str]
    texts: list[tuple[str, int, Meanings]]


def dates_in(text: str, span: Span) -> list[Sighting]:
    """The span's epochs, and its days and months in any zone, in the text's order. None overlaps another."""
    days = days_anywhere(span)
    found = [
        Sighting(*epoch.span(), {day: [epoch_notation(epoch)] for day in days}) for epoch in _epochs_in(text, span)
    ]
    for pattern, texts in _searches(days):
        for hit in pattern.finditer(text):
            at = hit.start()
            for each, lead, meanings in texts:
                if at >= lead and text.startswith(each, at - lead):
                    sighting = Sighting(at - lead, at - lead + len(each), meanings)
                    if _stands_alone(text, sighting):
                        found.append(sighting)
                        break
    dates: list[Sighting] = []
    for sighting in sorted(found, key=lambda each: (each.start, -each.end)):
        if not dates or dates[-1].end <= sighting.start:
            dates.append(sighting)
    return dates


def weekdays_in(text: str, start: int, end: int, day: date) -> Iterator[Sighting]:
    for notation in WEEKDAYS:
        name = written(notation, day)
        at = start - 1
        while (at := text.find(name, at + 1, end)) >= 0:
            if not name.isascii() or (_WORD_START.match(text, at) and _WORD_END.match(text, at + len(name))):
                yield Sighting(at, at + len(name), {day: [notation]})


def times_in(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Those that begin between these places."""
    for time in TIME.finditer(text, start, end + len("00:00:00.000000000 a.m. ")):
        if time.start() <= end and _TIME_START.match(text, time.start()):
            yield time


def is_of_a_date(time: re.Match[str]) -> bool:
    return bool(_AFTER_DATE.match(time.string, time.start()))


def times_like(text: str, windows: list[Window]) -> Iterator[re.Match[str]]:
    """Every time with a colon that is in one of the windows, and a few more."""
    minutes = {(window.seconds[0] // 60, window.seconds[-1] // 60) for window in windows}
    for hit in _minutes_search(frozenset(minutes)).finditer(text):
        for start in (hit.start() - 2, hit.start() - 1):
            if start >= 0 and _TIME_START.match(text, start) and (time := TIME.match(text, start)):
                yield time
                break


def _epochs_in(text: str, span: Span) -> Iterator[re.Match[str]]:
    seconds = span.seconds
    beginnings = range(seconds[0] // 10_000, seconds[-1] // 10_000 + 1)
    for hit in re.finditer("|".join(map(str, beginnings)), text):
        epoch = EPOCH.match(text, hit.start())
        if epoch and int(epoch["seconds"]) in seconds and _NUMBER_START.match(text, hit.start()):
            yield epoch


def _stands_alone(text: str, sighting: Sighting) -> bool:
    start, end, _ = sighting
    is_word = text[start].isalpha() or sighting.notation == COMPACT
    if not (_WORD_START if is_word else _NUMBER_START).match(text, start):
        return False
    if sighting.notation in MONTHS:
        other_day = _DAY_BEFORE.search(text, max(0, start - 8), start) if is_word else _DAY_AFTER.match(text, end)
        if other_day:
            return False
    if sighting.notation in YEARLESS:
        return bool(_WORD_END.match(text, end))
    return bool(_NUMBER_END.match(text, end) or (sighting.notation == COMPACT and PACKED_TIME.match(text, end)))


@lru_cache(maxsize=8)
def _searches(days: tuple[date, ...]) -> list[_DateSearch]:
    anchored: dict[str, dict[str, Meanings]] = defaultdict(dict)
    for day in days:
        for notation in (*DAYS, *MONTHS):
            anchor = "%b" if "%b" in notation.lower() else "%Y" if "%Y" in notation else "/%y"
            meanings = anchored[written(anchor, day)].setdefault(written(notation, day), {})
            meanings.setdefault(day, []).append(notation)
    return [_search(anchor, texts) for anchor, texts in anchored.items()]


def _search(anchor: str, texts: dict[str, Meanings]) -> _DateSearch:
    """It looks at what follows the anchor where that tells the day, and else at what comes before."""
    longest_first = sorted(texts, key=len, reverse=True)
    ahead: set[str] = set()
    behind: dict[int, set[str]] = defaultdict(set)
    for text in texts:
        before, _, after = text.rpartition(anchor)
        if before:
            behind[len(before)].add(re.escape(before))
        else:
            ahead.add(re.escape(after))
    # `re` looks behind only by a fixed width.
    choices = [f"(?<=(?:{'|'.join(sorted(befores))}){anchor})" for befores in behind.values()]
    pattern = re.compile(f"{anchor}(?={'|'.join(sorted(ahead) + choices)})")
    return _DateSearch(pattern, [(text, text.rindex(anchor), texts[text]) for text in longest_first])


@lru_cache(maxsize=64)
def _minutes_search(spans: frozenset[tuple[int, int]]) -> re.Pattern[str]:
    times = {divmod(minute, 60) for first, last in spans for minute in range(first, last + 1)}
    hour_ends = {str(shown)[-1] for hour, _ in times for shown in (hour, hour % 12 or 12)}
    minutes = {f"{minute:02}" for _, minute in times}
    return re.compile(f":(?={'|'.join(sorted(minutes))})(?<=[{''.join(sorted(hour_ends))}]:)")
