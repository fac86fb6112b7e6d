"""Whether an agent's output is a stream, and the events in it. Services mislabel streams, so the text decides."""

from __future__ import annotations

import re
from typing import Any, Literal, NamedTuple

from eval_core.portable.failure import Failing
from eval_core.portable.streams.server_sent import DONE, blocks_in
from eval_core.portable.values import parsed

_FIELD = re.compile(r"(data|event|id|retry)(:|$)|:")
_JSON_DATA = re.compile(r'data: ?[{\["]')
# Version 4 of the Vercel AI SDK writes a code for the event's kind, and then JSON.
_CODED = re.compile(r'[03g]:"|[28]:\[|[9a-fh-k]:\{')
# A command's logs may have one line that looks like an event.
_FEWEST_AMONG_LOGS = 2


class StreamEvent(NamedTuple):
    name: str
    data: Any


class Split(NamedTuple):
    """`stray` is the first line after the stream's start that is no event. One that `is_cut` ends inside an event."""

    framing: Literal["sse", "lines", "coded"]
    events: list[StreamEvent]
    stray: str = ""
    is_cut: bool = False


def unassembled(why: str, detail: str = "") -> Failing:
    return Failing("error", f"the agent's stream cannot be assembled, since {why}", detail)


def cut_off(detail: str = "") -> Failing:
    return Failing("error", "the agent's stream was cut off before its end", detail)


def split(text: str, is_declared: bool) -> Split | None:
    """None if it is no stream. It `is_declared` one by its content type or by the suite."""
    text = text.removeprefix("\ufeff")
    lines = [line for line in re.split(r"[\r\n]+", text) if line.strip()]
    if not lines:
        return Split("sse", [], is_cut=True) if is_declared else None
    if _is_server_sent(lines, text, is_declared):
        return _server_sent(lines, text)
    if _are_events(lines, _CODED) and (len(lines) > 1 or parsed(data := lines[0][2:]) is not data):
        return _line_by_line("coded", lines, _CODED)
    if len(lines) == 1 and not is_declared and "}{" not in text:
        return None
    if isinstance(whole := parsed(text), (dict, list)):
        return Split("lines", [StreamEvent("", whole)]) if is_declared and isinstance(whole, dict) else None
    if _has_fence(lines):
        return None
    if len(lines) == 1 and text.startswith("{"):
        lines = re.split(r'(?<=\})(?=\{")', text)  # the service forgot the line breaks
    found = _line_by_line("lines", lines, re.compile(r"\{"))
    return found if len(found.events) + found.is_cut > 1 or (is_declared and found.events) else None


def _has_fence(lines: list[str]) -> bool:
    """As an answer that explains a stream would."""
    return any(line.startswith("```") for line in lines)


def _are_events(lines: list[str], start: re.Pattern[str]) -> bool:
    if start.match(lines[0]):
        return True
    return sum(bool(start.match(line)) for line in lines) >= _FEWEST_AMONG_LOGS and not _has_fence(lines)


def _is_server_sent(lines: list[str], text: str, is_declared: bool) -> bool:
    count = sum(line.startswith("data:") for line in lines)
    if _FIELD.match(lines[0]):
        # `data: 5 rows` alone may be an answer.
        has_framing = count > 1 or any(map(_JSON_DATA.match, lines)) or text.endswith(("\n\n", "\r\n\r\n"))
        return is_declared or (count > 0 and has_framing)
    return _are_events(lines, _JSON_DATA) or (is_declared and count > 0)


def _server_sent(lines: list[str], text: str) -> Split:
    start = next(place for place, line in enumerate(lines) if _FIELD.match(line))
    stray = next((line for line in lines[start:] if not _FIELD.match(line)), "")
    events, is_cut = [], False
    for name, raw, is_ended in blocks_in(text.encode(errors="replace")):
        data = _data_of(raw.decode(errors="replace"))
        # Services often leave out the last blank line. JSON that is whole shows that nothing else is missing.
        if is_ended or not isinstance(data, str):
            events.append(StreamEvent(name.decode(errors="replace"), data))
        else:
            is_cut = True
    return Split("sse", events, stray, is_cut)


def _data_of(text: str) -> Any:
    """A piece of plain text such as ` 12` stays text."""
    if text.strip() == "[DONE]":
        return DONE
    return parsed(text) if text.lstrip().startswith(("{", "[", '"')) else text


def _line_by_line(framing: Literal["lines", "coded"], lines: list[str], start: re.Pattern[str]) -> Split:
    events: list[StreamEvent] = []
    stray, is_cut = "", False
    for line in lines:
        name, payload = (line[0], line[2:]) if framing == "coded" else ("", line)
        data = parsed(payload) if start.match(line) else payload
        is_cut = data is payload and bool(start.match(line))
        if data is not payload:
            events.append(StreamEvent(name, data))
        elif is_cut or events:
            stray = stray or line
    return Split(framing, events, stray, is_cut)
