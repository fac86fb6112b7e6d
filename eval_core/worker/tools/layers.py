"""Taking a tool apart: the functions that a call of it goes through, any of which the agent might call itself."""

from __future__ import annotations

import contextlib
import dis
import functools
import inspect
import os
from types import CodeType, FunctionType
from typing import Any, Literal, NamedTuple

from eval_core.portable.launch import PACKAGE_FOLDER
from eval_core.worker.installed import is_library_file
from eval_core.worker.tools.arguments import Binder
from eval_core.worker.tools.discovery import descendants
from eval_core.worker.tools.trampolines import PLAIN, kind_of, parameter_names

# Where LangChain's, Pydantic AI's and OpenAI Agents' tool objects keep their function, and which methods do the work
# in LangChain's and smolagents' tool classes.
_HELD = ("func", "coroutine", "function", "__wrapped__")
_METHODS = ("_run", "_arun", "forward")
# A wrapper that uses one of these is taken to wait for what it wraps.
_WAITS = {"run", "run_until_complete", "run_sync", "result", "list", "tuple", "join", "next"}


class Layer(NamedTuple):
    """`marks` are the arguments that the tool has bound, and `kind` is what a caller gets back.

    The code of a `core` is the tool wherever it runs. That of a `wrapper` serves others too, so only this very
    function is. A `suspect` may be what a wrapper wraps, or just its helper.
    """

    name: str
    function: FunctionType
    role: Literal["core", "wrapper", "suspect"]
    marks: dict[str, Any]
    binder: Binder
    kind: int
    is_inner: bool


class Binding(NamedTuple):
    """What was gathered on the way in to a function."""

    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = {}  # noqa: RUF012
    takes_json: bool = False
    is_inner: bool = False


class Anatomy:
    """A tool's `layers`, outermost first, and its `caches`, each with the layer behind it.

    `methods` are those that a subclass could override: the class, the attribute, and how it is bound.
    """

    def __init__(self, name: str, tool: Any, binding: Binding = Binding()) -> None:  # noqa: B008
        self.name = name
        self.layers: list[Layer] = []
        self.caches: list[tuple[Any, Layer]] = []
        self.methods: list[tuple[type, str, Binding]] = []
        self._seen: dict[int, Any] = {}
        self._open(tool, binding)

    def _open(self, tool: Any, binding: Binding) -> None:
        if id(tool) in self._seen:
            return
        self._seen[id(tool)] = tool
        if isinstance(tool, functools.partial):
            bound = binding._replace(args=(*tool.args, *binding.args), kwargs={**tool.keywords, **binding.kwargs})
            self._open(tool.func, bound)
        elif inspect.ismethod(tool):
            bound = binding._replace(args=(tool.__self__, *binding.args))
            self._open(tool.__func__, bound)
            owner = class_of(tool.__self__)
            self._open_family(owner, _attribute_of(owner, tool.__func__), bound)
        elif isinstance(tool, (staticmethod, classmethod)):
            self._open(tool.__func__, binding)
        elif inspect.isfunction(tool):
            self._open_function(tool, binding)
        elif hasattr(type(tool), "cache_clear") and hasattr(tool, "__wrapped__"):
            place = len(self.layers)
            self._open(tool.__wrapped__, binding)
            self.caches += [(tool, inner) for inner in self.layers[place : place + 1]]
        elif not inspect.isclass(tool):
            self._open_object(tool, binding)

    def _open_function(self, function: FunctionType, binding: Binding) -> None:
        inner, suspects = self._wrapped_by(function)
        place, file = len(self.layers), function.__code__.co_filename
        for wrapped in inner:
            self._open(wrapped, binding._replace(is_inner=binding.is_inner or not file.startswith(PACKAGE_FOLDER)))
        # We use the standard library ourselves, so its functions are left alone.
        if not file.startswith(PACKAGE_FOLDER) and (inner or not _is_standard(file)):
            is_shared = inner or (is_library_file(file) and "<locals>" in function.__qualname__)
            self._add(function, "wrapper" if is_shared else "core", binding, place)
        for suspect in suspects:
            self._add(suspect, "suspect", Binding(is_inner=True), len(self.layers))
        owner = function.__globals__.get(function.__qualname__.rpartition(".")[0])
        if inspect.isclass(owner) and not binding.args:
            self._open_family(owner, function.__name__, binding)

    def _wrapped_by(self, function: FunctionType) -> tuple[list[Any], list[Any]]:
        """What it surely wraps, and what it might."""
        if wrapped := vars(function).get("__wrapped__"):
            return [wrapped, *getattr(function, "registry", {}).values()], []  # singledispatch has a registry
        code, closure = function.__code__, closure_of(function)
        cells = list(closure.values())
        used = [*cells, function.__globals__.get(self.name) if self.name in code.co_names else None]
        if named := [held for held in used if _is_code(held) and _name(held) == self.name and held is not function]:
            return named, []
        if code.co_name == self.name:
            return [], []
        own = parameter_names(code)
        held = [cell for cell in cells if _is_code(cell) and cell is not function]
        if not code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            held = [cell for cell in held if inspect.isfunction(cell) and parameter_names(cell.__code__) == own]
        if len(cells) == 1:
            return held, []
        forwarded = [closure.get(name) for name in _forwarded_to(code)]
        if surely := [cell for cell in held if any(cell is each for each in forwarded)]:
            return surely, []
        functions = [cell for cell in held if inspect.isfunction(cell)]
        return [], [cell for cell in functions if not is_library_file(cell.__code__.co_filename)]

    def _open_object(self, tool: Any, binding: Binding) -> None:
        place, call = len(self.layers), inspect.getattr_static(type(tool), "__call__", None)
        is_own = inspect.isfunction(call) and not is_library_file(call.__code__.co_filename)
        held = [function for key in _HELD if _is_code(function := getattr(tool, key, None))]
        if is_own and not held:  # a decorator that is a class
            held = [each for each in getattr(tool, "__dict__", {}).values() if _name(each) == self.name]
        methods = [key for key in _METHODS if _is_code(getattr(tool, key, None))]
        bound = binding._replace(args=(tool, *binding.args))
        if held:
            for function in held:
                self._open(function, binding._replace(is_inner=is_own))
            if is_own:
                self._add(call, "wrapper", bound, place)
        elif invoke := getattr(tool, "on_invoke_tool", None):
            if function := _decorated_by_openai(invoke):
                self._open(function, binding)
            else:
                self._open(invoke, binding._replace(takes_json=True))
        elif methods and not is_own:
            for key in methods:
                # LangChain's own `_arun` only calls `_run`, for every tool there is.
                if getattr(getattr(tool, key), "__qualname__", "") == f"BaseTool.{key}":
                    self._open_family(type(tool), key, bound)
                else:
                    self._open(getattr(tool, key), binding)
        elif inspect.isfunction(call):
            self._open(call.__get__(tool), binding)

    def _open_family(self, owner: type, attribute: str, binding: Binding) -> None:
        """The same method in the classes below, and in the project's classes above."""
        if any((owner, attribute) == method[:2] for method in self.methods):
            return
        self.methods.append((owner, attribute, binding))
        for base in owner.__mro__:
            code = getattr(method := vars(base).get(attribute), "__code__", None)
            if code and not is_library_file(code.co_filename):
                self._open(method, binding)
        for subclass in descendants(owner):
            if method := override_in(subclass, owner, attribute):
                self._open(method, binding)

    def _add(self, function: Any, role: Any, binding: Binding, place: int) -> None:
        """The layers from `place` on are those that it wraps."""
        code, kind = function.__code__, kind_of(function)
        names, rest = code.co_varnames[: code.co_argcount], "args"
        if code.co_flags & inspect.CO_VARARGS:
            rest = code.co_varnames[code.co_argcount + code.co_kwonlyargcount]
        if inner := next(iter(self.layers[place:]), None):
            if code.co_flags & inspect.CO_VARARGS:
                # An object that wraps a function has a `self`, which that function lacks.
                shared = len(names) - (code.co_name == "__call__")
                names, rest = (*names, *inner.binder.names[shared:]), inner.binder.rest
            if kind == PLAIN and not _WAITS.intersection(code.co_names):
                kind = inner.kind
        binder = Binder((*names, *map(str, range(len(names), len(binding.args)))), rest, binding.takes_json)
        marks = binder.named(binding.args, binding.kwargs)
        self.layers.insert(place, Layer(self.name, function, role, marks, binder, kind, binding.is_inner))


def override_in(subclass: type, owner: type, attribute: str) -> Any:
    """It may come from a mixin."""
    method = inspect.getattr_static(subclass, attribute, None)
    return None if method is inspect.getattr_static(owner, attribute, None) else method


def class_of(value: Any) -> type:
    return value if isinstance(value, type) else type(value)


def closure_of(function: Any) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # it is empty
            values[name] = cell.cell_contents
    return values


def _forwarded_to(code: CodeType) -> list[str]:
    """The free variables that it calls as `f(*args, ...)`, with nothing of its own put first."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "PUSH_NULL"]
    return [
        function.argval
        for function, args, after in zip(steps, steps[1:], steps[2:])
        if function.argval in code.co_freevars
        and args.argval in parameter_names(code)
        and after.opname in ("BUILD_MAP", "CALL_FUNCTION_EX")
    ]


def _is_code(value: Any) -> bool:
    is_cache = hasattr(type(value), "cache_clear") and callable(value)
    return is_cache or inspect.isfunction(value) or inspect.ismethod(value) or isinstance(value, functools.partial)


def _name(value: Any) -> str | None:
    return getattr(value, "__name__", None) if _is_code(value) else None


def _is_standard(file: str) -> bool:
    return file.startswith(("<frozen", os.path.dirname(os.__file__))) and "-packages" not in file


def _attribute_of(owner: type, function: Any) -> str:
    """A decorator may have cost the method its name."""
    keys = (key for base in owner.__mro__ for key, value in vars(base).items() if value is function)
    return next(keys, getattr(function, "__name__", ""))


def _decorated_by_openai(invoke: Any, depth: int = 3) -> Any:
    """Versions of `function_tool` that offer no `__wrapped__` keep the function in a closure, a few levels down."""
    held = closure_of(invoke) if inspect.isfunction(invoke) else getattr(invoke, "__dict__", {})
    found = (_decorated_by_openai(inner, depth - 1) for inner in held.values() if depth and inspect.isfunction(inner))
    return held.get("the_func") or next(filter(None, found), None)
