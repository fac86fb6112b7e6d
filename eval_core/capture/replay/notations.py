"""The ways to write a date or a time. They are stored, so a directive never changes its meaning.

Directives are those of `strftime`, always in English, and: `%o` 2nd, `%3f` three digits of a fraction, `%f` any number
of them, `%P` pm, `%q` p.m., `%K` 六 and `%J` 土 for the weekday, and `%s` epoch seconds.
"""

import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from eval_core.capture.replay.clocks import Span, Window

_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_DIRECTIVE = re.compile(r"%[-\d]?[A-Za-z]")

_NUMERIC: tuple[str, ...] = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y. %m. %d",
    "%m/%d/%Y",
    "%d/%m/%Y",
    "%m-%d-%Y",
    "%d-%m-%Y",
)
_NUMERIC += ("%d.%m.%Y", "%m/%d/%y", "%d/%m/%y", "%Y年%m月%d日", "%Y 年 %m 月 %d 日", "%Y년 %m월 %d일")
# As `json.dumps` leaves it in a tool's result, which is then put in JSON again.
_NUMERIC += (r"%Y\\u5e74%m\\u6708%d\\u65e5",)
_NAMED = [
    order.format(month=month, day=day)
    for month in ("%B", "%b")
    for day in ("%d", "%-d", "%o")
    for order in ("{month} {day}", "{day} {month}")
]
COMPACT = "%Y%m%d"
YEARLESS = (*_NAMED, "%b %e", "%B %e", "%o of %B")
DAYS = (
    *_NUMERIC,
    *(notation.replace("%m", "%-m").replace("%d", "%-d") for notation in _NUMERIC),
    *(start + year for start in YEARLESS for year in (" %Y", ", %Y")),
    *("%d-%b-%Y", "%d/%b/%Y", "%Y_%m_%d", COMPACT),
    *YEARLESS,
)
MONTHS = ("%B %Y", "%b %Y", "%B, %Y", "%Y年%m月", "%Y年%-m月")
WEEKDAYS = ("%A", "%a", "星期%K", "周%K", "%J曜日", "(%J)", "（%J）")

TIME = re.compile(
    r"""(?P<hour>[0-9]{1,2})
    (?: :(?P<minute>[0-5][0-9]) (?: :(?P<second>[0-5][0-9]) (?:\.(?P<fraction>[0-9]{1,9}))? )? (?![0-9])
        (?: [ \u202f\xa0]? (?P<half>[AP]M|[ap]m|[ap]\.m\.) (?![A-Za-z]) )?
      | [时時点](?P<minute_>[0-5][0-9])分 (?:(?P<second_>[0-5][0-9])秒)? )""",
    re.VERBOSE,
)
# As in a file's name. It is a time only right after a date.
PACKED_TIME = re.compile(r"(?P<hour>[0-9]{2})([-_]?)(?P<minute>[0-5][0-9])\2(?P<second>[0-5][0-9])(?![0-9])")
EPOCH = re.compile(r"(?P<seconds>[0-9]{10})(?:(?P<fraction>(?:[0-9]{3}){1,3})|(?P<float>\.[0-9]{1,9}))?(?![0-9])")

_LABELS = {"%Y": "YYYY", "%y": "YY", "%m": "MM", "%-m": "M", "%d": "DD", "%-d": "D", "%e": "_D", "%o": "Dth"}
_LABELS |= {"%B": "Month", "%b": "Mon", "%A": "Weekday", "%a": "Wkd", "%K": "W", "%J": "W"}
_LABELS |= {"%H": "HH", "%-H": "H", "%I": "hh", "%-I": "h", "%M": "mm", "%S": "ss"}
_LABELS |= {"%p": "AM/PM", "%P": "am/pm", "%q": "a.m./p.m."} | {f"%{n}f": "f" * n for n in range(1, 10)}
_EPOCH_UNITS = {"%s": "seconds", "%s.%f": "seconds with a fraction", "%s%3f": "ms", "%s%6f": "µs", "%s%9f": "ns"}


class Clocked(NamedTuple):
    """A time of day that was read: the `seconds` since midnight that it stands for, and its `notations`."""

    seconds: range
    notations: tuple[str, ...]

    def is_in(self, window: Window) -> bool:
        return self.seconds.start < window.seconds.stop and window.seconds.start < self.seconds.stop


@lru_cache(maxsize=2048)
def written(notation: str, day: date) -> str:
    month, weekday = _MONTHS.split()[day.month - 1], _WEEKDAYS.split()[day.weekday()]
    ending = "th" if 11 <= day.day <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
    values = {"%Y": f"{day.year}", "%y": f"{day.year % 100:02}", "%m": f"{day.month:02}", "%-m": f"{day.month}"}
    values |= {"%d": f"{day.day:02}", "%-d": f"{day.day}", "%e": f"{day.day:2}", "%o": f"{day.day}{ending}"}
    values |= {"%B": month, "%b": month[:3], "%A": weekday, "%a": weekday[:3]}
    values |= {"%K": "一二三四五六日"[day.weekday()], "%J": "月火水木金土日"[day.weekday()]}
    return _filled(notation, values)


def clocked(time: re.Match[str]) -> Clocked:
    """From a match of `TIME` or `PACKED_TIME`. An hour that no clock shows is in no window."""
    parts = {name: text for name, text in time.groupdict().items() if text}
    rest, at = "", time.end("hour")
    for name, text in list(parts.items())[1:]:
        directive = {"m": "%M", "s": "%S", "f": f"%{len(text)}f"}.get(name[0])
        rest += time.string[at : time.start(name)] + (
            directive or ("%q" if "." in text else "%P" if "m" in text else "%p")
        )
        at = time.end(name)
    rest += time.string[at : time.end()]

    hour, letter = int(parts["hour"]), "I" if "half" in parts else "H"
    paddings = ("", "-") if hour >= 10 else ("",) if len(parts["hour"]) == 2 else ("-",)
    if "half" in parts:
        hour = hour % 12 + 12 * (parts["half"][0] in "Pp") if 1 <= hour <= 12 else 24
    second = parts.get("second") or parts.get("second_")
    start = hour * 3600 + int(parts.get("minute") or parts["minute_"]) * 60 + int(second or 0)
    return Clocked(range(start, start + (1 if second else 60)), tuple(f"%{pad}{letter}{rest}" for pad in paddings))


def epoch_notation(epoch: re.Match[str]) -> str:
    return "%s.%f" if epoch["float"] else f"%s%{len(epoch['fraction'])}f" if epoch["fraction"] else "%s"


def end_of_now(text: str, at: int, notation: str, window: Window, span: Span) -> int | None:
    """Where it ends, if the text at that place is a moment of the window in this notation."""
    if notation.startswith("%s"):
        epoch = EPOCH.match(text, at)
        is_now = epoch and epoch_notation(epoch) == notation and int(epoch["seconds"]) in span.seconds
        return epoch.end() if epoch and is_now else None
    if "%M" in notation:
        time = TIME.match(text, at) or PACKED_TIME.match(text, at)
        is_now = time and (read := clocked(time)).is_in(window) and notation in read.notations
        return time.end() if time and is_now else None
    today = written(notation, window.day)
    return at + len(today) if today and text.startswith(today, at) else None


def label_of(notation: str) -> str:
    if notation in _EPOCH_UNITS:
        return f"⟨now as epoch {_EPOCH_UNITS[notation]}⟩"
    return f"⟨{'now' if '%M' in notation else 'today'} as {_filled(notation, _LABELS)}⟩"


def _filled(notation: str, values: dict[str, str]) -> str:
    return _DIRECTIVE.sub(lambda directive: values.get(directive[0], directive[0]), notation)
