"""Which tools some unfinished work could call, going by what it holds and what its code names."""

from __future__ import annotations

import gc
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from eval_core.portable.launch import PACKAGE_FOLDER
from eval_core.worker.installed import is_library_file

if TYPE_CHECKING:
    from eval_core.worker.tools.toolbox import Toolbox

# These lead to all that goes on in the process, and not just to this work.
_HUBS = {"AbstractEventLoop", "Task", "Future", "Context", "Logger", "frame", "traceback"}
_CALLED_UNNAMED = {"__call__", "__enter__", "__exit__", "__aenter__", "__aexit__", "__iter__", "__aiter__"}


def is_project_file(file: str) -> bool:
    return not (is_library_file(file) or file.startswith((PACKAGE_FOLDER + "/", "<")))


def frames_of(coroutine: Any) -> Iterator[FrameType]:
    """Its own, and those of all that it awaits."""
    while frame := getattr(coroutine, "cr_frame", None) or getattr(coroutine, "gi_frame", None):
        yield frame
        coroutine = getattr(coroutine, "cr_await", None) or getattr(coroutine, "gi_yieldfrom", None)


def tools_in_reach(toolbox: Toolbox, roots: Iterable[Any], most_objects: int = sys.maxsize) -> Iterator[str]:
    """`roots` are frames, or what is about to be called. A name may come more than once."""
    return _Search(toolbox, roots).tools(most_objects)


class _Search:
    """A library may use all that it is given. The project's code uses only the globals and attributes that it names."""

    def __init__(self, toolbox: Toolbox, roots: Iterable[Any]) -> None:
        self._aliases = toolbox.aliases
        self._taken = toolbox.redirects.taken()
        self._queue: deque[Any] = deque()
        self._seen: dict[int, Any] = {}
        self._names = set(_CALLED_UNNAMED)
        self._unnamed: dict[str, list[Any]] = {}  # attributes that no code has named so far
        self._found: list[str] = []
        for root in roots:
            if type(root) is not FrameType:
                self._add([root])
            elif not root.f_code.co_filename.startswith(PACKAGE_FOLDER + "/"):
                self._add(root.f_locals.values())
                self._read(root.f_code, root.f_globals)

    def tools(self, most_objects: int) -> Iterator[str]:
        while self._found or (self._queue and len(self._seen) < most_objects):
            if self._found:
                yield self._found.pop()
            else:
                self._open(self._queue.popleft())

    def _add(self, values: Iterable[Any]) -> None:
        for value in list(values):
            if gc.is_tracked(value) and id(value) not in self._seen:
                self._seen[id(value)] = value
                self._queue.append(value)

    def _open(self, value: Any) -> None:
        # By its type alone, since asking a proxy or a lazy module anything would run its code.
        kind = type(value)
        if kind is FunctionType:
            code, tools = self._taken.get(value, (value.__code__, []))
            self._found += tools
            self._read(code, value.__globals__)
            self._add([value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)])
        elif issubclass(kind, ModuleType):
            if is_project_file(_fields(value).get("__file__") or "<"):
                self._offer(_fields(value))
        elif issubclass(kind, type):
            if "<locals>" in value.__qualname__:  # smolagents makes a class around each function
                self._add(vars(value).values())
            for base in filter(_is_project_class, value.__mro__):
                # A framework calls the methods of its subclasses by names that we never read.
                self._add(vars(base).values() if _extends_library(value) else [vars(base).get("__init__")])
                self._offer(dict(vars(base)))
        elif _is_project_class(kind) and not _extends_library(kind) and "__slots__" not in vars(kind):
            self._offer(_fields(value))
            for base in filter(_is_project_class, kind.__mro__):
                self._offer(dict(vars(base)))
        elif not _file_of(kind).startswith(PACKAGE_FOLDER + "/") and not _HUBS & {it.__name__ for it in kind.__mro__}:
            self._add(gc.get_referents(value))

    def _read(self, code: CodeType, scope: dict[str, Any]) -> None:
        if not is_project_file(code.co_filename):
            return
        words = {*code.co_names, *code.co_freevars, *(each for each in code.co_consts if type(each) is str)}
        self._found += [name for name, alias in self._aliases.items() if {name, alias} & {code.co_name, *words}]
        self._names |= words
        self._add(scope.values() if "globals" in words else [scope.get(name) for name in code.co_names])
        package = scope.get("__package__")
        self._add(sys.modules.get(module) for name in code.co_names for module in (name, f"{package}.{name}"))
        self._follow_names()
        for inner in code.co_consts:
            if type(inner) is CodeType:
                self._read(inner, scope)

    def _offer(self, attributes: dict[str, Any]) -> None:
        for name, value in list(attributes.items()):
            self._unnamed.setdefault(name, []).append(value)
        self._follow_names()

    def _follow_names(self) -> None:
        for name in list(self._unnamed) if "getattr" in self._names else self._names & self._unnamed.keys():
            self._add(self._unnamed.pop(name))


def _fields(value: Any) -> dict[str, Any]:
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return {}


def _file_of(kind: type) -> str:
    module = sys.modules.get(str(kind.__module__))
    try:
        return object.__getattribute__(module, "__dict__").get("__file__") or "<"
    except AttributeError:
        return "<"


def _is_project_class(kind: type) -> bool:
    return is_project_file(_file_of(kind))


def _extends_library(kind: type) -> bool:
    plain = ("builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol", "threading.Thread")
    return not all(_is_project_class(base) or f"{base.__module__}.{base.__name__}" in plain for base in kind.__mro__)
