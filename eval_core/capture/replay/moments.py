"""Dates and times in a text that are the moment of its own trial, so that it can be replayed on a later day.

A stamp's spelling is a zone and a notation, such as `local %Y-%m-%d`. A date and the time, weekday and year close to it
are a phrase, which must be one moment in one zone. Each stamp of a phrase but the first has `&` before its spellings.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from eval_core.capture.replay.clocks import FIXED_ZONES, HOME_ZONES, Span, Window, windows_in, zone_at
from eval_core.capture.replay.notations import (
    DAYS,
    MONTHS,
    PACKED_TIME,
    YEARLESS,
    clocked,
    end_of_now,
    label_of,
)
from eval_core.capture.replay.sightings import (
    Sighting,
    dates_in,
    is_of_a_date,
    times_in,
    times_like,
    weekdays_in,
)
from eval_core.model.recording import Stamp

__all__ = ["Span", "masked", "rewound", "stamps_in"]

# Within how many characters of a date its time must begin, and its weekday must end.
_TIME_REACH, _WEEKDAY_REACH = 40, 33
_JOINED = "&"
_STATED_ZONE = re.compile(
    r"(?: ?(?:UTC|GMT)| |(?=\+)|(?<=:[0-9]{2}:[0-9]{2})|(?<=[0-9]{3}))"
    r"(?P<sign>[+-])(?P<hours>[01][0-9]):?(?P<minutes>[0-9]{2})"
    r"|(?:Z| ?UTC| ?GMT)(?![A-Za-z+-])"
)
# `ctime` and `date` put the year after the time.
_LATE_YEAR = re.compile(r",?(?: [0-9:]{4,8}(?: [AP]M)?(?: [A-Z]{2,5}| [+-][0-9]{2,4})?)? ([0-9]{4})(?![0-9])")


class _Part(NamedTuple):
    """A stamp to be: its place, and its notations in each window in which it is now."""

    start: int
    end: int
    notations: dict[Window, Sequence[str]]


def stamps_in(text: str, span: Span) -> tuple[Stamp, ...]:
    """Each date or time that is now within the span, in the text's order."""
    home = [window for zone in HOME_ZONES for window in windows_in(zone, span)]
    if not home:
        return ()
    phrases = list(_dated_phrases(text, span, home))
    for time in times_like(text, home):
        if not is_of_a_date(time):
            phrases.append([_time_part(time, _stated_windows(time, span, home))])

    stamps: list[Stamp] = []
    taken = 0
    for phrase in sorted(phrases, key=lambda phrase: phrase[0].start):
        windows = _shared_windows(phrase)
        if windows and phrase[0].start >= taken:
            stamps += (_stamp(text, part, windows, is_joined=part is not phrase[0]) for part in phrase)
            taken = phrase[-1].end
    return tuple(stamps)


def rewound(text: str, stamps: Sequence[Stamp], span: Span, given: Callable[[str], bool]) -> str | None:
    """The text as it would have been when the stamps were recorded, or None if a stamp's place does not hold now.

    A phrase may instead still have its recorded text, if all of that was `given` to the agent.
    """
    pieces: list[str] = []
    at = recorded_at = 0
    for phrase in _phrases(stamps):
        start = at + phrase[0].offset - recorded_at
        readings = list(_readings_as_now(text, start, phrase, span))
        if (unchanged := _reading_as_recorded(text, start, phrase)) and all(given(stamp.text) for stamp in phrase):
            readings.append(unchanged)
        if not readings:
            return None
        # The longest, since "May 2" is also how "May 21" begins.
        for stamp, end in zip(phrase, max(readings), strict=True):
            pieces += text[at : at + stamp.offset - recorded_at], stamp.text
            at, recorded_at = end, stamp.offset + len(stamp.text)
    return "".join(pieces) + text[at:]


def masked(text: str, stamps: Sequence[Stamp]) -> str:
    """For people to read: each stamp gives way to the name of its format."""
    pieces: list[str] = []
    at = 0
    for stamp in stamps:
        pieces += text[at : stamp.offset], label_of(next(iter(stamp.spellings), "").partition(" ")[2])
        at = stamp.offset + len(stamp.text)
    return "".join(pieces) + text[at:]


def _dated_phrases(text: str, span: Span, home: list[Window]) -> Iterator[list[_Part]]:
    """An epoch is a date too. No phrase reaches over another date."""
    dates, taken = dates_in(text, span), 0
    for date, limit in zip(dates, [*(each.start for each in dates[1:]), len(text)], strict=False):
        phrase = _phrase_around(text, date, range(taken, limit), span, home)
        if phrase:
            yield phrase
        taken = phrase[-1].end if phrase else date.end


def _phrase_around(text: str, date: Sighting, room: range, span: Span, home: list[Window]) -> list[_Part]:
    """Empty unless it is now."""
    time = _time_near(text, date, room, span, home) if date.notation in DAYS else None
    windows = list(time.notations) if time else [window for window in home if window.day in date.meanings]
    parts = [_day_part(date, windows), *filter(None, [time])]
    if date.notation in YEARLESS and (year := _LATE_YEAR.match(text, date.end, room.stop)):
        parts.append(_Part(*year.span(1), {window: ["%Y"] for window in windows if window.day.year == int(year[1])}))
    if not (windows := _shared_windows(parts)):
        return []

    start = max(room.start, min(part.start for part in parts) - _WEEKDAY_REACH)
    end = min(room.stop, max(part.end for part in parts) + _WEEKDAY_REACH)
    days = () if date.notation in MONTHS else dict.fromkeys(window.day for window in windows)
    if weekdays := [weekday for day in days for weekday in weekdays_in(text, start, end, day)]:
        parts.append(_day_part(min(weekdays, key=lambda each: _gap(date, each.start, each.end)), windows))
    return sorted(parts, key=lambda part: part.start)


def _time_near(text: str, date: Sighting, room: range, span: Span, home: list[Window]) -> _Part | None:
    """The nearest that is now on that date: at home if there is one, and else in any zone."""
    before = times_in(text, max(room.start, date.start - _TIME_REACH - len("00:00:00")), date.start)
    times = [time for time in before if time.end() <= date.start and not is_of_a_date(time)]
    for time in times_in(text, date.end, date.end + _TIME_REACH):
        if time.end() <= room.stop and (time.start() - date.end <= len(", ") or not is_of_a_date(time)):
            times.append(time)
    packed = PACKED_TIME.match(text, date.end + text.startswith(("T", "_", "-", " "), date.end))
    if packed and packed.end() <= room.stop:
        times.append(packed)
    times.sort(key=lambda time: _gap(date, *time.span()))

    for is_abroad in (False, True):
        for time in times:
            windows = _stated_windows(time, span, _windows_abroad(time, span) if is_abroad else home)
            part = _time_part(time, [window for window in windows if window.day in date.meanings])
            if part.notations:
                return part
    return None


def _windows_abroad(time: re.Match[str], span: Span) -> list[Window]:
    shown, seconds = clocked(time).seconds, span.seconds
    # Nearly every time is ruled out by its minutes, since all zones differ by quarters of an hour.
    if (shown[-1] - seconds[0]) % 900 >= len(seconds) + len(shown) - 1:
        return []
    return [window for zone in FIXED_ZONES for window in windows_in(zone, span)]


def _stated_windows(time: re.Match[str], span: Span, otherwise: list[Window]) -> list[Window]:
    """A time that names its offset is wrong in any other zone."""
    if not (stated := _STATED_ZONE.match(time.string, time.end())):
        return otherwise
    offset = int(stated["hours"] or 0) * 3600 + int(stated["minutes"] or 0) * 60
    return windows_in(zone_at(-offset if stated["sign"] == "-" else offset), span)


def _gap(date: Sighting, start: int, end: int) -> int:
    return max(start - date.end, date.start - end)


def _day_part(sighting: Sighting, windows: list[Window]) -> _Part:
    start, end, meanings = sighting
    return _Part(start, end, {window: meanings[window.day] for window in windows if window.day in meanings})


def _time_part(time: re.Match[str], windows: list[Window]) -> _Part:
    read = clocked(time)
    return _Part(*time.span(), {window: read.notations for window in windows if read.is_in(window)})


def _shared_windows(phrase: list[_Part]) -> list[Window]:
    return [window for window in phrase[0].notations if all(window in part.notations for part in phrase)]


def _stamp(text: str, part: _Part, windows: list[Window], is_joined: bool) -> Stamp:
    mark = _JOINED if is_joined else ""
    spellings = (f"{mark}{window.zone} {notation}" for window in windows for notation in part.notations[window])
    return Stamp(part.start, text[part.start : part.end], tuple(dict.fromkeys(spellings)))


def _phrases(stamps: Sequence[Stamp]) -> list[list[Stamp]]:
    phrases: list[list[Stamp]] = []
    for stamp in stamps:
        if phrases and any(spelling.startswith(_JOINED) for spelling in stamp.spellings):
            phrases[-1].append(stamp)
        else:
            phrases.append([stamp])
    return phrases


def _notations_by_zone(stamp: Stamp) -> dict[str, list[str]]:
    notations: dict[str, list[str]] = {}
    for spelling in stamp.spellings:
        zone, _, notation = spelling.removeprefix(_JOINED).partition(" ")
        notations.setdefault(zone, []).append(notation)
    return notations


def _readings_as_now(text: str, start: int, phrase: list[Stamp], span: Span) -> Iterator[list[int]]:
    """A reading is where each of the phrase's stamps ends in the live text."""
    notations = [_notations_by_zone(stamp) for stamp in phrase]
    for window in (window for zone in notations[0] for window in windows_in(zone, span)):
        ends, shift = [], start - phrase[0].offset
        for stamp, by_zone in zip(phrase, notations, strict=True):
            found = (
                end_of_now(text, stamp.offset + shift, each, window, span) for each in by_zone.get(window.zone, ())
            )
            if not (end := max(filter(None, found), default=None)):
                break
            ends.append(end)
            shift = end - stamp.offset - len(stamp.text)
        else:
            yield ends


def _reading_as_recorded(text: str, start: int, phrase: list[Stamp]) -> list[int] | None:
    shift = start - phrase[0].offset
    if all(text.startswith(stamp.text, stamp.offset + shift) for stamp in phrase):
        return [stamp.offset + shift + len(stamp.text) for stamp in phrase]
    return None
