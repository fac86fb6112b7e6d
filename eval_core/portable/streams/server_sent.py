"""The framing of server-sent events."""

from __future__ import annotations

from collections.abc import Iterator

DONE = {"type": "[DONE]"}


def blocks_in(body: bytes) -> Iterator[tuple[bytes, bytes, bool]]:
    """Each event's name and data, and whether the blank line that ends it came."""
    name, data = b"", []
    for line in body.splitlines():
        field, _, value = line.partition(b":")
        if field == b"data":
            data.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.strip()
        elif not line:
            if name or data:
                yield name, b"\n".join(data), True
            name, data = b"", []
    if name or data:
        yield name, b"\n".join(data), False
