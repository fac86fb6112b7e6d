"""goldgate's end of `portable.wire`. The project's code can write to a host's socket, so what we read is validated."""

from functools import cache
from typing import Any, get_args

import msgspec

from eval_core.portable import wire

_TYPES = {kind.__name__.encode(): kind for kind in get_args(wire.FromWorker)}
_encode = msgspec.json.Encoder().encode


def encode(message: wire.ToWorker) -> bytes:
    return b"%s %s\n" % (type(message).__name__.encode(), _encode(message))


def decode(line: bytes | bytearray) -> wire.FromWorker:
    """Raises ValueError for anything else."""
    name, _, fields = line.partition(b" ")
    return _decoder(bytes(name)).decode(fields)  # type: ignore[no-any-return]


@cache
def _decoder(name: bytes) -> msgspec.json.Decoder[Any]:
    if name not in _TYPES:
        raise ValueError("no such message")
    return msgspec.json.Decoder(_TYPES[name])
