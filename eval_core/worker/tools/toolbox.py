"""Tracking and mocking a project's tools in place.

Frameworks take hold of the functions when the agent's module is imported, before we can touch the map. So each
function has its own code redirected: whoever holds it is tracked, and cannot get round a mock.
"""

from __future__ import annotations

import copy
import functools
import inspect
import operator
import os
from collections.abc import MutableMapping
from types import FunctionType
from typing import Any, cast

from eval_core.portable.failure import Failing
from eval_core.portable.values import first_difference, plain
from eval_core.worker.tools.tracker import Tool, ToolCallTracker, argument_binder, is_async

# Where LangChain's, Pydantic AI's and smolagents' tool objects, and functools' caches, keep their function.
_WRAPPED = ("func", "coroutine", "function", "forward", "__wrapped__")


class MockedError(Exception):
    """What a mock with `error` raises."""


class Toolbox:
    def __init__(self, reference: str, tools: Any) -> None:
        if not isinstance(tools, MutableMapping):
            raise Failing(
                "mistake", f"agent.tools: {reference} must be a dict of names to functions, not {type(tools).__name__}."
            )
        self.tools = tools
        self.mocks: dict[str, list[dict[str, Any]]] = {}
        self.tracker = ToolCallTracker(tools)
        self._redirects: dict[FunctionType, _Redirect] = {}
        ToolCallTracker.known = ToolCallTracker.known or {}
        for name, tool in list(tools.items()):
            if inner := _held_functions(tool):
                for function in inner:
                    self._intercept(name, function)
            elif callable(tool):
                tools[name] = self.tracker.track(name, self._intercept(name, tool))
            else:
                raise Failing(
                    "mistake",
                    f"agent.tools: {name} is a {type(tool).__name__}, which cannot be tracked or mocked. "
                    "Put the plain function in the map, and make the framework's tool from it.",
                )

    def _intercept(self, name: str, tool: Any) -> Tool:
        """Track the tool wherever it is called from. Returns a form of it that is mockable but not tracked."""
        tool = inspect.unwrap(tool, stop=lambda wrapper: not getattr(wrapper, "__tracked__", False))
        function, args, kwargs = _underlying(tool)
        if function is None:
            return self._mockable(name, tool)
        redirect = self._redirects.get(function) or self._redirects.setdefault(function, _Redirect(function))
        untracked = functools.partial(redirect.original, *args, **kwargs) if args or kwargs else redirect.original
        if isinstance(untracked, functools.partial):
            vars(untracked).update(__name__=getattr(tool, "__name__", name), __doc__=tool.__doc__)
        mockable = self._mockable(name, untracked)
        redirect.routes.append((args, kwargs, self.tracker.track(name, mockable, direct=True)))
        return mockable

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


def _held_functions(tool: Any) -> list[Any]:
    """What a tool object calls. The object itself stays in the map, since a framework may need its other parts."""
    if (inspect.isroutine(tool) and not hasattr(tool, "cache_info")) or isinstance(tool, functools.partial):
        return []
    held = [function for key in _WRAPPED if inspect.isroutine(function := getattr(tool, key, None))]
    return held or ([tool] if callable(tool) and _underlying(tool)[0] else [])


def _underlying(tool: Any) -> tuple[FunctionType | None, tuple[Any, ...], dict[str, Any]]:
    """The Python function that a call ends in, and the arguments that the tool has bound to it."""
    if isinstance(tool, functools.partial):
        function, args, kwargs = _underlying(tool.func)
        return function, (*args, *tool.args), {**kwargs, **tool.keywords}
    if inspect.ismethod(tool):
        return _underlying(functools.partial(tool.__func__, tool.__self__))
    if not inspect.isfunction(tool):
        call = type(tool).__call__
        return _underlying(functools.partial(call, tool)) if inspect.isfunction(call) else (None, (), {})
    # We use the standard library ourselves, so its functions are left alone.
    file = tool.__code__.co_filename
    is_standard = file.startswith(("<frozen", os.path.dirname(os.__file__))) and "-packages" not in file
    return None if is_standard else tool, (), {}


class _Redirect:
    """Takes over a function. A call goes to the first route whose bound arguments it has, or else on as before."""

    def __init__(self, function: Any) -> None:
        self.routes: list[tuple[tuple[Any, ...], dict[str, Any], Tool]] = []
        code, scope = function.__code__, function.__globals__
        self.original = cast(Any, FunctionType(code, scope, None, function.__defaults__, function.__closure__))
        self.original.__kwdefaults__ = function.__kwdefaults__
        functools.update_wrapper(self.original, function)
        del self.original.__wrapped__
        self.original.__signature__ = function.__signature__ = inspect.signature(function)
        function.__code__ = _forwarding_code(len(function.__closure__ or ()), is_async(self.original))
        function.__defaults__, function.__kwdefaults__ = None, {"_goldgate_target": self._dispatch}
        function.__wrapped__ = self.original  # so that inspect.getsource finds what the project wrote

    def _dispatch(self, /, *args: Any, **kwargs: Any) -> Any:
        for bound, named, target in self.routes:
            has_bound = len(args) >= len(bound) and all(map(operator.is_, args, bound))
            if has_bound and all(key in kwargs and kwargs[key] is value for key, value in named.items()):
                return target(*args[len(bound) :], **{k: v for k, v in kwargs.items() if k not in named})
        return self.original(*args, **kwargs)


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
