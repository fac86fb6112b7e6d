"""Messages are plain sentences, in which all text from users and agents stands in `code spans`."""

import math
import re
from typing import Any

import msgspec

SPAN = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)")

_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_SHOWN_SPAN = 200
# Far beyond what is shown, so that no secret is cut in two before it has been redacted.
_QUOTED_SPAN = 20_000


def printable(text: str) -> str:
    """Without colour codes, and with other control characters spelled out."""
    if text.isprintable():
        return text
    text = _COLOURS.sub("", text).replace("\r\n", "\n")
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def fenced(text: str, least: int = 1) -> tuple[str, str]:
    """The text, and a run of backticks longer than any in it. Markdown renderers give up on very long runs."""
    text = re.sub("`{20,}", "```…```", text)
    return text, "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def quote(text: object) -> str:
    # What takes no room goes first, or the cut could come to lie within what is shown.
    kept = _COLOURS.sub("", str(text)).lstrip()[:_QUOTED_SPAN]
    line = printable(kept).replace("\n", " ").strip()
    if "`" not in line:
        return f"`{line or '(empty)'}`"
    line, fence = fenced(line)
    return f"{fence} {line} {fence}"


def as_json(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def as_text(value: Any) -> str:
    """A null answer has no text. It is never the word None."""
    return value if isinstance(value, str) else "" if value is None else as_json(value)


def show(value: Any) -> str:
    return quote(as_json(value))


def show_answer(answer: Any) -> str:
    return "no answer" if answer is None else quote(as_text(answer))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more characters)"


def shorten_spans(message: str) -> str:
    def cut(span: re.Match[str]) -> str:
        return span[0] if len(span[2]) <= _SHOWN_SPAN else quote(span[2][:_SHOWN_SPAN] + "…")

    return message if len(message) <= _SHOWN_SPAN else SPAN.sub(cut, message)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: list[str], most: int = 3) -> str:
    shown = ", ".join(quote(shorten(name, _SHOWN_SPAN)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def dollars(amount: float, digits: int = 2) -> str:
    """In cents, or finer where that takes this many significant `digits`."""
    places = max(2, digits - 1 - math.floor(math.log10(amount))) if 0 < amount < math.inf else 2
    whole, _, fraction = f"{amount:,.{places}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def percent(rate: float) -> str:
    return f"{rate * 100:.1f}".removesuffix(".0") + "%"
