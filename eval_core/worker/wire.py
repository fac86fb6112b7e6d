"""Lines of JSON to and from goldgate's own process."""

from __future__ import annotations

import json
import socket
import threading
from typing import Any

MAX_TRIAL_BYTES = 32 << 20
PLACEHOLDERS = ("prompt", "input", "history", "messages", "session")

LAUNCH, KILL, PRELOAD = b"L", b"K", b"P"

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._lines = connection.makefile("rb")
        self._held: list[str] = []
        self._lock = threading.Lock()

    def receive(self) -> Any:
        line = self._lines.readline()
        return json.loads(line.decode()) if line else None

    def hold(self, message: dict[str, Any]) -> None:
        """Send this with the next message, in one write."""
        line = _encode(message) + "\n"
        with self._lock:
            self._held.append(line)

    def flush(self) -> None:
        with self._lock:
            lines, self._held = self._held, []
            self._connection.sendall("".join(lines).encode(errors="replace"))

    def send(self, message: dict[str, Any]) -> None:
        self.hold(message)
        self.flush()
