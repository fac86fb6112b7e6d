"""Sending each tracked call home at once, so that a trial that is killed keeps them."""

from __future__ import annotations

import itertools
import time
from typing import Any

from eval_core.portable import wire
from eval_core.portable.calls import ToolCall
from eval_core.portable.values import plain
from eval_core.worker.channel import Channel


class CallStream:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._numbers = itertools.count()
        self._running: dict[int, float] = {}
        self._step = 0
        self._turn_began = 0.0

    def start_turn(self) -> None:
        self._running.clear()
        self._turn_began = time.perf_counter()

    def began(self, name: str, alias: str, args: dict[str, Any], depth: int, direct: bool) -> int:
        number, now = next(self._numbers), time.perf_counter()
        # Calls that overlap were asked for together, unless one is a sub-agent's and the others are waiting for it.
        self._step += len(self._running) <= depth
        self._running[number] = now
        call = ToolCall(
            name,
            _recorded(args),
            step=self._step,
            nested=direct and depth > 0,
            seen_by=("tracker",),
            started=round(now - self._turn_began, 6),
        )
        self._channel.send(wire.CallBegan(number, call, alias))
        return number

    def ended(self, number: int, result: Any, error: BaseException | None) -> None:
        seconds = round(time.perf_counter() - self._running.pop(number, self._turn_began), 6)
        recorded = _recorded(result) if error is None else f"{type(error).__name__}: {error}"
        self._channel.send(wire.CallEnded(number, recorded, error is not None, seconds))


def _recorded(value: Any) -> Any:
    try:
        return plain(value)
    except Exception as error:  # watching a call must never make it fail
        return f"(could not be recorded: {error})"
