"""Seeing an agent's tool calls as they happen."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, Callable, ClassVar, Protocol

Tool = Callable[..., Any]


class Observer(Protocol):
    def began(self, name: str, alias: str, args: dict[str, Any], depth: int, direct: bool) -> int: ...
    def renamed(self, number: int, args: dict[str, Any]) -> None: ...
    def ended(self, number: int, result: Any, error: BaseException | None) -> None: ...
    def refused(self, summary: str, detail: str) -> None: ...


class ToolCallTracker:
    """Wraps a name-to-function map, and notes each call.

    `calls` holds the names in order. `arguments` and `results` line up with it; the result of a call that raised is
    the exception. During a goldgate trial, the calls of every tracker are also part of the trace.
    """

    observer: ClassVar[Observer | None] = None
    known: ClassVar[dict[str, None] | None] = None  # the names of all tracked tools, once there is a tracker

    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self._tools = tools
        self._log: list[list[Any]] = []

    @property
    def calls(self) -> list[str]:
        return [name for name, _, _ in self._log]

    @property
    def arguments(self) -> list[dict[str, Any]]:
        return [args for _, args, _ in self._log]

    @property
    def results(self) -> list[Any]:
        return [result for _, _, result in self._log]

    def reset(self) -> None:
        self._log.clear()

    def build_tracked(self) -> dict[str, Tool]:
        """The same map, each function keeping its name, docstring, signature and async-ness."""
        return {name: self.track(name, tool) for name, tool in self._tools.items()}

    def track(self, name: str, tool: Tool) -> Tool:
        # Imported here, since most agents track nothing.
        from eval_core.worker.tools.arguments import binder_of
        from eval_core.worker.tools.following import OpenCall, WithinCall, follow, passing_through
        from eval_core.worker.tools.trampolines import in_front_of

        ToolCallTracker.known = {**(ToolCallTracker.known or {}), name: None}
        alias, binder = getattr(tool, "__name__", name), binder_of(tool)

        def enter(_: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            entry: list[Any] = [name, named := binder.shown(binder.named(args, kwargs)), None]
            self._log.append(entry)

            def note(result: Any, error: BaseException | None) -> None:
                entry[2] = result if error is None else error

            place = passing_through(enter)
            if not (place and place.call.name == name):
                # A tool that is already tracked reports itself.
                place = WithinCall(OpenCall(name, alias, named, is_reported=not hasattr(tool, "__tracked__")))
            return follow(place, enter, functools.partial(tool, *args, **kwargs), note)

        tracked = in_front_of(tool, enter)
        tracked.__tracked__ = True
        return tracked  # type: ignore[no-any-return]
