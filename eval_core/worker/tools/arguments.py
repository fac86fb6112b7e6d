"""Giving a call's arguments their names."""

from __future__ import annotations

import inspect
from typing import Any, NamedTuple

from eval_core.portable.values import parsed

# Frameworks pass these in beside the model's arguments. They hold clients, keys and the whole conversation.
INJECTED = {"RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime", "Runtime"}
INJECTED |= {"CallbackManager", "AsyncCallbackManager", "CallbackManagerForToolRun", "AsyncCallbackManagerForToolRun"}


class Binder(NamedTuple):
    """It names even a call that does not fit the signature. With `takes_json`, the last argument holds all of them."""

    names: tuple[str, ...] = ()
    rest: str = "args"
    takes_json: bool = False

    def named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        extra = {self.rest: list(args[len(self.names) :])} if len(args) > len(self.names) else {}
        return {**dict(zip(self.names, args)), **extra, **kwargs}

    def shown(self, named: dict[str, Any]) -> dict[str, Any]:
        if self.takes_json and named and isinstance(data := parsed([*named.values()][-1] or "{}"), dict):
            return data
        return {name: value for name, value in named.items() if not _is_injected(value)}


def binder_of(tool: Any) -> Binder:
    try:
        parameters = list(inspect.signature(tool).parameters.values())
    except (TypeError, ValueError, NameError):
        return Binder()
    names = tuple(p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))
    return Binder(names, next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args"))


def _is_injected(value: Any) -> bool:
    is_langchain_config = type(value) is dict and "configurable" in value and "callbacks" in value
    return is_langchain_config or type(value).__name__ in INJECTED
