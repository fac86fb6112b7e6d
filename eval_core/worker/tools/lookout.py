"""Watching for calls of banned tools that `agent.tools` does not list.

It is only an extra witness against the agent. So it refuses nothing, and keeps quiet when it is not sure.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Container, Sequence
from typing import Any

from eval_core.portable import wire
from eval_core.portable.calls import ToolCall
from eval_core.portable.misspelling import Ban
from eval_core.worker.channel import Channel
from eval_core.worker.tools.layers import Anatomy, Layer
from eval_core.worker.tools.redirects import CodeSite, Redirects
from eval_core.worker.tools.stream import recorded
from eval_core.worker.tools.tracker import ToolCallTracker


class Lookout:
    """It knows the code of all the frameworks' `tools`, but takes over only that of banned ones."""

    def __init__(self, tools: Sequence[Any], tracked: Container[str], channel: Channel) -> None:
        self._channel, self._pid = channel, os.getpid()
        self._redirects = Redirects(self._enter)
        self._layers: dict[Any, list[Layer]] = {}
        self._taken: set[Any] = set()
        self.banned: set[str] = set()
        for tool in tools:
            with contextlib.suppress(Exception):  # one that is half made, or that cannot be taken apart
                if isinstance(tool.name, str) and tool.name not in tracked:
                    self._learn(Anatomy(tool.name, tool))

    def begin_trial(self, forbidden: Sequence[str]) -> None:
        names = {layer.name for layers in self._layers.values() for layer in layers}
        self.banned = {name for name in names if any(Ban(glob).covers(name) for glob in forbidden)}
        for function, layers in self._layers.items():
            if function not in self._taken and any(layer.name in self.banned for layer in layers):
                self._taken.add(function)
                with contextlib.suppress(Exception):
                    self._redirects.add(layers[0])

    def _learn(self, anatomy: Anatomy) -> None:
        for layer in anatomy.layers:
            if layer.role != "suspect":
                self._layers.setdefault(layer.function, []).append(layer)

    def _enter(self, _: CodeSite, function: Any, real: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # Only during a turn, and not in a forked child, whose messages would mix with the host's.
        if ToolCallTracker.observer and os.getpid() == self._pid:
            with contextlib.suppress(Exception):  # watching a call must never make it fail
                self._report(function, args, kwargs)
        return real(*args, **kwargs)

    def _report(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        fitting = [layer for layer in self._layers[function] if _fits(layer, layer.binder.named(args, kwargs))]
        # If an allowed tool has the same code, the call may be of that one.
        if all(layer.name in self.banned for layer in fitting):
            for layer in fitting:
                named = {
                    key: value for key, value in layer.binder.named(args, kwargs).items() if key not in layer.marks
                }
                call = ToolCall(layer.name, recorded(layer.binder.shown(named)), seen_by=("tracker",))
                self._channel.send(wire.CallSpotted(call))


def _fits(layer: Layer, named: dict[str, Any]) -> bool:
    """Whether the call has all that the tool has bound. Another instance will do if it bears the tool's name."""
    found = ((named.get(key), mark) for key, mark in layer.marks.items())
    return all(value is mark or getattr(value, "name", None) == layer.name for value, mark in found)
