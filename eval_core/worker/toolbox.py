"""Tracking and mocking a project's tools in place.

Frameworks take hold of the functions when the agent's module is imported, before we can touch the map. So a plain
function has its own code redirected: whoever holds it is tracked, and cannot get round a mock.
"""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import MutableMapping
from types import FunctionType
from typing import Any

from eval_core.worker.project import SuiteProblem
from eval_core.worker.tracker import Tool, ToolCallTracker, argument_binder, is_async
from eval_core.worker.values import first_difference, plain

# Where LangChain's and Pydantic AI's tool objects keep the function that they wrap.
_WRAPPED = ("func", "coroutine", "function")


class MockedError(Exception):
    """What a mock with `error` raises."""


class Toolbox:
    def __init__(self, reference: str, tools: Any) -> None:
        if not isinstance(tools, MutableMapping):
            raise SuiteProblem(
                f"agent.tools: {reference} must be a dict of names to functions, not {type(tools).__name__}."
            )
        self.tools = tools
        self.mocks: dict[str, list[dict[str, Any]]] = {}
        self.tracker = ToolCallTracker(tools)
        self._originals: dict[FunctionType, FunctionType] = {}
        ToolCallTracker.in_use = True
        for name, tool in list(tools.items()):
            inner = [function for key in _WRAPPED if inspect.isfunction(function := getattr(tool, key, None))]
            if inner and not isinstance(tool, functools.partial):
                for function in inner:
                    self._redirect(name, function)
            elif callable(tool):
                original = self._redirect(name, tool) if inspect.isfunction(tool) else tool
                tools[name] = self.tracker.track(name, self._mockable(name, original))
            else:
                raise SuiteProblem(
                    f"agent.tools: {name} is a {type(tool).__name__}, which cannot be tracked or mocked. "
                    "Put the plain function in the map, and make the framework's tool from it."
                )

    def _redirect(self, name: str, function: Any) -> Tool:
        """Send calls of `function` through the tracker. Returns a copy that still does what it did."""
        if getattr(function, "__tracked__", False):
            function = function.__wrapped__
            if not inspect.isfunction(function):
                return function  # type: ignore[no-any-return]
        if function not in self._originals:
            original = FunctionType(
                function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
            )
            original.__kwdefaults__ = function.__kwdefaults__
            functools.update_wrapper(original, function)
            vars(original).pop("__wrapped__")
            original.__signature__ = function.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
            target = self.tracker.track(name, self._mockable(name, original), direct=True)
            function.__code__ = _forwarding_code(len(function.__closure__ or ()), is_async(original))
            function.__defaults__, function.__kwdefaults__ = None, {"_goldgate_target": target}
            function.__wrapped__ = original  # so that inspect.getsource finds what the project wrote
            self._originals[function] = original
        return self._originals[function]

    def _mockable(self, name: str, tool: Tool) -> Tool:
        bind = argument_binder(tool)

        def canned(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            named = plain(bind(args, kwargs))
            for mock in self.mocks[name]:
                if first_difference(named, mock.get("when") or {}) is None:
                    if mock.get("error"):
                        raise MockedError(mock["error"])
                    return copy.deepcopy(mock["result"])
            raise MockedError(f"no mock of {name} matches the arguments {named}")

        def mockable(*args: Any, **kwargs: Any) -> Any:
            return canned(args, kwargs) if name in self.mocks else tool(*args, **kwargs)

        async def mockable_async(*args: Any, **kwargs: Any) -> Any:
            return canned(args, kwargs) if name in self.mocks else await tool(*args, **kwargs)

        return functools.wraps(tool)(mockable_async if is_async(tool) else mockable)


@functools.cache
def _forwarding_code(free_variables: int, awaits: bool) -> Any:
    """A function's code can only be replaced by code with as many free variables."""
    names = ", ".join(f"_{index}" for index in range(free_variables))
    source = f"""
def outer({names}):
    {"async " * awaits}def forward(*args, _goldgate_target, **kwargs):
        [{names}] if not _goldgate_target else None
        return {"await " * awaits}_goldgate_target(*args, **kwargs)
    return forward
"""
    scope: dict[str, Any] = {}
    exec(compile(source, __file__, "exec"), scope)
    return scope["outer"](*[None] * free_variables).__code__
