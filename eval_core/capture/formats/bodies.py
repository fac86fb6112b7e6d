"""From a body's bytes to its JSON, or to the events of its stream."""

import base64
import json
import re
import struct
import zlib
from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from eval_core.capture.exchange import MAX_BODY_BYTES
from eval_core.portable.shapes.fields import code
from eval_core.portable.streams.server_sent import DONE, blocks_in
from eval_core.portable.values import MAX_DEPTH

readable_encodings = ("gzip", "deflate", "identity")

_SSE = re.compile(rb"\s*(data|event|id|retry)?:")
BETWEEN_ITEMS = re.compile(r"[\s,]*")
AWS_PRELUDE = struct.Struct(">III")
# The sizes of a header's value, by its type. The others, bytes and text, begin with their length.
_AWS_VALUE_SIZES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}


class NotRead(Exception):
    """Its text reads on from "the model's reply has"."""


def unpacked(body: bytes, headers: dict[str, str]) -> bytes:
    """As much as there is, if it was cut short."""
    for encoding in reversed(headers.get("content-encoding", "").lower().replace(",", " ").split()):
        if encoding not in readable_encodings:
            raise NotRead(f"the encoding {code(encoding)}")
        if encoding != "identity":
            body = _inflated(body)
    if len(body) > MAX_BODY_BYTES:
        raise NotRead(f"more than {MAX_BODY_BYTES >> 20} MB")
    return body.removeprefix(b"\xef\xbb\xbf")


def _inflated(body: bytes) -> bytes:
    # With a header of gzip or zlib or, as some servers send `deflate`, with none.
    for window in (32 + zlib.MAX_WBITS, -zlib.MAX_WBITS):
        inflater = zlib.decompressobj(window)
        try:
            inflated = inflater.decompress(body, MAX_BODY_BYTES + 1)
        except zlib.error:
            continue
        if not inflater.unused_data:
            return inflated
    raise NotRead("compressed data that could not be read")


def loaded(text: bytes | str, otherwise: Any = None) -> Any:
    """JSON as data that a report can store."""
    try:
        try:
            value = msgspec.json.decode(text)
        except ValueError:
            # Clients take NaN, broken UTF-8 and half a surrogate pair, which msgspec does not.
            lenient = json.loads(text if isinstance(text, str) else text.decode(errors="replace"), parse_constant=str)
            value = msgspec.json.decode(json.dumps(lenient, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return otherwise
    return value if len(text) < 2 * MAX_DEPTH or _is_shallow(value) else otherwise


def _is_shallow(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if type(outer) is dict else outer)
            if type(inner) is dict or type(inner) is list
        ]
        if not level:
            return True
    return False


def stream_kind(body: bytes, content_type: str) -> Literal["aws", "array", "sse"] | None:
    if "amazon.eventstream" in content_type:
        return "aws"
    if body[:64].lstrip().startswith(b"["):
        return "array"
    if _SSE.match(body) or ("event-stream" in content_type and not body.lstrip().startswith(b"{")):
        return "sse"
    return None


def events_in(body: bytes, content_type: str) -> list[Any] | None:
    """None if it is no stream. An event that cannot be read is None, and one that was cut short is left out."""
    kind = stream_kind(body, content_type)
    if kind == "aws":
        return list(_aws_events(body))
    if kind == "array":
        return list(_array_items(body.decode(errors="replace")))
    return list(_server_sent_events(body)) if kind else None


def _server_sent_events(body: bytes) -> Iterator[Any]:
    body, brace, error = body.partition(b"\n{")  # Gemini may end with a bare error
    for name, data, is_ended in blocks_in(body):
        event = _event(name, data.strip())
        if data.strip() if is_ended else event:
            yield event
    if brace:
        yield loaded(b"{" + error)


def _event(name: bytes, data: bytes) -> Any:
    if data == b"[DONE]":
        return DONE
    event = loaded(data)
    if name == b"error" and not (isinstance(event, dict) and event.get("error")):
        return {"error": event or data.decode(errors="replace")}
    return event


def _array_items(text: str) -> Iterator[Any]:
    """Without `alt=sse`, Gemini streams one JSON array."""
    decoder, end = json.JSONDecoder(), text.index("[") + 1
    while (gap := BETWEEN_ITEMS.match(text, end)) and not text.startswith("]", gap.end()):
        try:
            _, end = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            if text.rstrip().endswith("]"):
                yield None
            return
        yield loaded(text[gap.end() : end])


def _aws_events(body: bytes) -> Iterator[Any]:
    start = 0
    while start + AWS_PRELUDE.size <= len(body):
        size, headers_size, checksum = AWS_PRELUDE.unpack_from(body, start)
        if checksum != zlib.crc32(body[start : start + 8]) or size < headers_size + 16:
            yield None
            return
        if start + size > len(body):
            return
        content = body[start + AWS_PRELUDE.size : start + size - 4]
        yield _aws_event(_aws_headers(content[:headers_size]), loaded(content[headers_size:]))
        start += size


def _aws_headers(data: bytes) -> dict[str, str]:
    headers, at = {}, 0
    while at < len(data):
        name_end = at + 1 + data[at]
        name, size, at = data[at + 1 : name_end], _AWS_VALUE_SIZES.get(data[name_end]), name_end + 1
        if size is None:
            size, at = int.from_bytes(data[at : at + 2], "big"), at + 2
        headers[name.decode(errors="replace")] = data[at : at + size].decode(errors="replace")
        at += size
    return headers


def _aws_event(headers: dict[str, str], payload: Any) -> Any:
    fields = payload if isinstance(payload, dict) else {}
    if error := headers.get(":exception-type") or headers.get(":error-code"):
        return {"error": {"type": error, "message": fields.get("message") or headers.get(":error-message")}}
    if headers.get(":event-type") == "chunk":
        return loaded(base64.b64decode(fields.get("bytes", "")))  # an event in the model's own format
    return {**fields, "type": headers.get(":event-type")} if payload is fields else None
