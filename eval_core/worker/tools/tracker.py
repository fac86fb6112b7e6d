"""Seeing an agent's tool calls as they happen."""

from __future__ import annotations

import contextvars
import functools
import inspect
from collections.abc import Mapping
from typing import Any, Callable, ClassVar, Protocol

Tool = Callable[..., Any]

_enclosing_calls = contextvars.ContextVar("enclosing_calls", default=0)
# Frameworks pass these in beside the model's arguments. They hold clients, keys and the whole conversation.
_INJECTED = {"RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime", "Runtime"}


class Observer(Protocol):
    def began(self, name: str, alias: str, args: dict[str, Any], depth: int, direct: bool) -> int: ...
    def ended(self, number: int, result: Any, error: BaseException | None) -> None: ...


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

    def track(self, name: str, tool: Tool, direct: bool = False) -> Tool:
        """A `direct` wrapper stands in for the function itself, which another tool may use as a mere helper."""
        ToolCallTracker.known = {**(ToolCallTracker.known or {}), name: None}
        alias = getattr(tool, "__name__", name)
        bind = argument_binder(tool)
        # A tool that is already tracked reports itself.
        is_reported = getattr(tool, "__tracked__", False)

        def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[Any, BaseException | None], None]:
            entry: list[Any] = [name, named := bind(args, kwargs), None]
            self._log.append(entry)
            observer = None if is_reported else ToolCallTracker.observer
            number = observer.began(name, alias, named, _enclosing_calls.get(), direct) if observer else 0
            token = _enclosing_calls.set(_enclosing_calls.get() + (not is_reported))

            def end(result: Any, error: BaseException | None) -> None:
                _enclosing_calls.reset(token)
                entry[2] = result if error is None else error
                if observer:
                    observer.ended(number, result, error)

            return end

        def tracked(*args: Any, **kwargs: Any) -> Any:
            end = begin(args, kwargs)
            try:
                result = tool(*args, **kwargs)
            except BaseException as error:
                end(None, error)
                raise
            end(result, None)
            return result

        async def tracked_async(*args: Any, **kwargs: Any) -> Any:
            end = begin(args, kwargs)
            try:
                result = await tool(*args, **kwargs)
            except BaseException as error:
                end(None, error)
                raise
            end(result, None)
            return result

        wrapper: Any = functools.wraps(tool)(tracked_async if is_async(tool) else tracked)
        wrapper.__tracked__ = True
        return wrapper  # type: ignore[no-any-return]


def is_async(tool: Tool) -> bool:
    return inspect.iscoroutinefunction(tool) or inspect.iscoroutinefunction(type(tool).__call__)


def argument_binder(tool: Tool) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    """Gives positional arguments their names, even in a call that does not fit the signature."""
    try:
        parameters = list(inspect.signature(tool).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")

    def bind(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        extra = {rest: list(args[len(names) :])} if len(args) > len(names) else {}
        named = {**dict(zip(names, args)), **extra, **kwargs}
        return {name: value for name, value in named.items() if type(value).__name__ not in _INJECTED}

    return bind
