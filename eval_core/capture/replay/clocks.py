"""What the clocks of each zone showed during a trial."""

import time
from bisect import bisect_left
from datetime import date
from typing import NamedTuple

DAY = 86400
_EPOCH = date(1970, 1, 1).toordinal()
_UNEVEN_HOURS = (-9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.75, 9.5, 10.5, 12.75, 13.75)
_OFFSETS = sorted(int(hours * 3600) for hours in (*range(-12, 15), *_UNEVEN_HOURS))


class Span(NamedTuple):
    """Epoch seconds, from the start of the agent's process to when the text was seen."""

    began: float
    ended: float

    @property
    def seconds(self) -> range:
        """The last day's at most, or yesterday would be now."""
        return range(int(max(self.began, self.ended - DAY + 1)), int(self.ended) + 1)


class Window(NamedTuple):
    """The part of a span that lies in one `day` of a zone, in `seconds` since its midnight."""

    zone: str
    day: date
    seconds: range


def zone_at(offset: int) -> str:
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"


HOME_ZONES = ("UTC", "local")
FIXED_ZONES = {zone_at(offset): offset for offset in _OFFSETS}


def windows_in(zone: str, span: Span) -> list[Window]:
    """There are none in a zone that is not known."""
    seconds = span.seconds
    if not seconds:
        return []
    if zone != "local":
        return _windows(zone, seconds, FIXED_ZONES[zone]) if zone in FIXED_ZONES else []
    before, after = _local_offset(seconds[0]), _local_offset(seconds[-1])
    change = 0 if before == after else bisect_left(seconds, True, key=lambda at: _local_offset(at) == after)
    return _windows(zone, seconds[:change], before) + _windows(zone, seconds[change:], after)


def days_anywhere(span: Span) -> tuple[date, ...]:
    seconds = span.seconds
    first, last = (seconds.start + _OFFSETS[0]) // DAY, (seconds.stop + _OFFSETS[-1]) // DAY
    return tuple(date.fromordinal(_EPOCH + day) for day in range(first, last + 1))


def _local_offset(moment: int) -> int:
    return time.localtime(moment).tm_gmtoff


def _windows(zone: str, seconds: range, offset: int) -> list[Window]:
    windows, start, stop = [], seconds.start + offset, seconds.stop + offset
    while start < stop:
        day, second = divmod(start, DAY)
        windows.append(Window(zone, date.fromordinal(_EPOCH + day), range(second, min(DAY, stop - day * DAY))))
        start = (day + 1) * DAY
    return windows
