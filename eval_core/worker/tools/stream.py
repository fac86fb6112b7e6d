"""Sending each tracked call home at once, so that a trial that is killed keeps them."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Iterable
from typing import Any, Callable

from eval_core.portable import wire
from eval_core.portable.calls import ToolCall
from eval_core.portable.values import plain
from eval_core.worker.channel import Channel


class CallStream:
    """`from_children` gives the events that other processes have reported since it was last asked."""

    def __init__(self, channel: Channel) -> None:
        self.from_children: Callable[[], Iterable[list[Any]]] = tuple
        self._channel = channel
        self._numbers = itertools.count()
        self._lock = threading.RLock()
        self._starts: dict[int, float] = {}
        self._running: set[int] = set()
        self._step = 0
        self._turn_began = 0.0

    def start_turn(self) -> None:
        self._running.clear()
        self._starts.clear()
        self._turn_began = time.time()  # the one clock that all processes share on every system

    def began(self, name: str, alias: str, args: dict[str, Any], depth: int, direct: bool) -> int:
        number, shown = next(self._numbers), recorded(args)
        with self._lock:
            self.catch_up()
            self._send_began(number, time.time(), name, alias, shown, depth, direct)
        return number

    def renamed(self, number: int, args: dict[str, Any]) -> None:
        self._channel.send(wire.CallRenamed(number, recorded(args)))

    def ended(self, number: int, result: Any, error: BaseException | None) -> None:
        now, ending = time.time(), outcome(result, error)
        with self._lock:
            self.catch_up()
            self._send_ended(number, now, *ending)

    def refused(self, summary: str, detail: str) -> None:
        self._channel.send(wire.Refused(summary, detail))

    def catch_up(self) -> None:
        with self._lock:
            for kind, *fields in self.from_children():
                send: Any = {"began": self._send_began, "ended": self._send_ended}.get(kind) or getattr(self, kind)
                send(*fields)

    def _send_began(self, number: int, now: float, name: str, alias: str, args: Any, depth: int, direct: bool) -> None:
        # Calls that overlap were asked for together, unless one is a sub-agent's and the others are waiting for it.
        self._step += len(self._running) <= depth
        self._running.add(number)
        self._starts[number] = now
        started = round(max(now - self._turn_began, 0), 6)
        call = ToolCall(name, args, step=self._step, nested=direct and depth > 0, seen_by=("tracker",), started=started)
        self._channel.send(wire.CallBegan(number, call, alias))

    def _send_ended(self, number: int, now: float, result: Any, failed: bool) -> None:
        self._running.discard(number)
        seconds = round(max(now - self._starts.get(number, self._turn_began), 0), 6)
        self._channel.send(wire.CallEnded(number, result, failed, seconds))


def outcome(result: Any, error: BaseException | None) -> tuple[Any, bool]:
    return (recorded(result), False) if error is None else (f"{type(error).__name__}: {error}", True)


def recorded(value: Any) -> Any:
    try:
        return plain(value)
    except Exception as error:  # watching a call must never make it fail
        return f"(could not be recorded: {error})"
