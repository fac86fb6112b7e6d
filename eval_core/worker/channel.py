"""The worker's end of a socket to goldgate."""

from __future__ import annotations

import json
import socket
import threading
from typing import Any, get_args

from eval_core.portable import wire

_TYPES = {kind.__name__.encode(): kind for kind in get_args(wire.ToWorker)}
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False, default=vars).encode


def encode(message: wire.FromWorker) -> bytes:
    return f"{type(message).__name__} {_encode(message)}\n".encode(errors="replace")


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lines = connection.makefile("rb")
        self._lock = threading.RLock()  # a tool's generator may be collected, and report, in mid-send

    def receive(self) -> Any:
        """None once goldgate has closed its end."""
        name, _, fields = self._lines.readline().partition(b" ")
        return _TYPES[name](*json.loads(fields.decode())) if name else None

    def send(self, message: wire.FromWorker) -> None:
        line = encode(message)
        with self._lock:
            self._connection.sendall(line)
