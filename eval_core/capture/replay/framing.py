"""Takes a stream apart so that some of its events can be changed, and all other bytes kept."""

import base64
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from eval_core.capture.formats.bodies import AWS_PRELUDE, BETWEEN_ITEMS, stream_kind
from eval_core.portable.shapes.fields import MISSHAPEN

_DATA_LINES = re.compile(rb"(?<![^\r\n])(data: ?)([^\r\n]*(?:(?:\r\n?|\n)data:[^\r\n]*)*)")
_NEXT_DATA_LINE = re.compile(rb"(?:\r\n?|\n)data:")


class Segment(NamedTuple):
    """Some of a stream's bytes. If they hold an `event`, `wrap` makes them again around other JSON."""

    raw: bytes
    event: Any = None
    wrap: Callable[[bytes], bytes] = bytes

    def holding(self, event: Any) -> bytes:
        return self.wrap(_dumped(event))


def segments_of(body: bytes, content_type: str) -> list[Segment]:
    """Joined, they are the body. One that is no stream is a single segment without an event."""
    kind = stream_kind(body, content_type.lower())
    return list({"aws": _frames, "array": _items, "sse": _data_lines}[kind](body)) if kind else [Segment(body)]


def _parsed(data: bytes) -> Any:
    # Not `loaded`, which mends what it reads: half a surrogate pair has its other half in the next event.
    try:
        return json.loads(data.decode(errors="surrogateescape"))
    except (ValueError, RecursionError):
        return None


def _dumped(event: Any) -> bytes:
    return json.dumps(event, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def _data_lines(body: bytes) -> Iterator[Segment]:
    at = 0
    for lines in _DATA_LINES.finditer(body):
        yield Segment(body[at : lines.start(2)])
        yield Segment(lines[2], _parsed(_NEXT_DATA_LINE.sub(b"\n", lines[2])))
        at = lines.end()
    yield Segment(body[at:])


def _items(body: bytes) -> Iterator[Segment]:
    text = body.decode("latin-1")  # so that places in it are places in the body
    decoder, at, end = json.JSONDecoder(), 0, text.index("[") + 1
    with suppress(ValueError, RecursionError):
        while gap := BETWEEN_ITEMS.match(text, end):
            _, end = decoder.raw_decode(text, gap.end())
            yield Segment(body[at : gap.end()])
            yield Segment(body[gap.end() : end], _parsed(body[gap.end() : end]))
            at = end
    yield Segment(body[at:])


def _frames(body: bytes) -> Iterator[Segment]:
    at = 0
    while at + AWS_PRELUDE.size <= len(body):
        size, headers_size, _ = AWS_PRELUDE.unpack_from(body, at)
        raw, payload_at = body[at : at + size], AWS_PRELUDE.size + headers_size
        headers, payload = raw[AWS_PRELUDE.size : payload_at], raw[payload_at:-4]
        if _frame(headers, payload) != raw:
            break  # damaged or cut short, and so it stays
        segment = Segment(raw, _parsed(payload), partial(_frame, headers))
        with suppress(*MISSHAPEN):
            segment = Segment(raw, _parsed(base64.b64decode(segment.event["bytes"])), partial(_chunk, segment))
        yield segment
        at += size
    yield Segment(body[at:])


def _frame(headers: bytes, payload: bytes) -> bytes:
    sizes = (AWS_PRELUDE.size + len(headers) + len(payload) + 4, len(headers))
    frame = AWS_PRELUDE.pack(*sizes, zlib.crc32(AWS_PRELUDE.pack(*sizes, 0)[:8])) + headers + payload
    return frame + zlib.crc32(frame).to_bytes(4, "big")


def _chunk(outer: Segment, payload: bytes) -> bytes:
    """An event in the model's own format, within one of AWS's."""
    return outer.holding(outer.event | {"bytes": base64.b64encode(payload).decode()})
