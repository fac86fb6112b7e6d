"""Taking over a piece of code: in the functions that have it, and in those that will be made from it.

Frameworks take hold of the functions when the agent's module is imported, before we can touch the map. So each
function has its own code replaced, and whoever holds it comes to us.
"""

from __future__ import annotations

import functools
import gc
import inspect
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import CellType, CodeType, FunctionType
from typing import Any, Callable

from eval_core.worker.tools import trampolines
from eval_core.worker.tools.copies import original_of
from eval_core.worker.tools.layers import Layer

NOT_IMPORTED = "the agent ran a tool's file without importing it, where it cannot be tracked"


class CodeSite:
    """One `def` in the source, and the tools' layers that run it."""

    def __init__(self) -> None:
        self.layers: list[Layer] = []

    @property
    def covers_copies(self) -> bool:
        return any(layer.role != "wrapper" for layer in self.layers)


class Redirects:
    """`enter` gets the site, the function that was called if we know it, its untouched twin, and the arguments."""

    def __init__(self, enter: Callable[..., Any]) -> None:
        self._enter = enter
        self._sites: dict[str, dict[CodeType, CodeSite]] = {}
        self._taken: dict[FunctionType, CodeSite] = {}
        self._file_of = functools.cache(lambda file: original_of(file, self._sites))

    @property
    def files(self) -> list[str]:
        return list(self._sites)

    def taken(self) -> dict[FunctionType, tuple[CodeType, list[str]]]:
        """Each function's own code, and the tools that it is."""
        codes = {site: code for sites in self._sites.values() for code, site in sites.items()}
        return {it: (codes[site], [layer.name for layer in site.layers]) for it, site in self._taken.copy().items()}

    def add(self, layer: Layer) -> None:
        function: Any = layer.function
        code = function.__code__
        if function not in self._taken:
            if any(isinstance(constant, trampolines.Hook) for constant in code.co_consts):
                return  # it was made from code that is already ours
            self._take(
                function, self._sites.setdefault(self._file_of(code.co_filename), {}).setdefault(code, CodeSite())
            )
        self._taken[function].layers.append(layer)

    def cover_copies(self, refuse: Callable[[str, str], None]) -> None:
        """Other closures, and what a module makes when it is loaded again."""
        for function in [each for each in gc.get_objects() if type(each) is FunctionType]:
            code = function.__code__
            if function not in self._taken and self._file_of(code.co_filename) in self._sites:
                if site := self._site_of(code):
                    self._take(function, site)
                else:
                    function.__code__ = self._rewritten(code)
        get_code = SourceFileLoader.get_code

        def rewriting(loader: SourceFileLoader, name: str) -> CodeType | None:
            code = get_code(loader, name)
            return code and self._rewritten(code)

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event == "exec" and type(code := arguments[0]) is CodeType and self._rewritten(code) is not code:
                refuse(NOT_IMPORTED, code.co_filename)

        SourceFileLoader.get_code = rewriting  # type: ignore[assignment, method-assign]
        sys.addaudithook(audit)

    def _site_of(self, code: CodeType) -> CodeSite | None:
        site = self._sites.get(self._file_of(code.co_filename), {}).get(code)
        return site if site and site.covers_copies else None

    def _take(self, function: Any, site: CodeSite) -> None:
        self._taken[function] = site
        code = function.__code__

        def enter(_: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            twin = FunctionType(self._rewritten(code), function.__globals__, None, None, function.__closure__)
            twin.__defaults__, twin.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
            twin.__name__, twin.__qualname__ = function.__name__, function.__qualname__
            return self._enter(site, function, twin, args, kwargs)

        try:
            _keep_signature(function)
        except NameError:  # an annotation that only type checkers can resolve
            function.__code__ = trampolines.with_same_parameters(code, enter)
        else:
            function.__code__ = trampolines.taking_anything(code, enter)

    def _rewritten(self, code: CodeType) -> CodeType:
        """With the tools that are defined in it taken over. The very same object, if there are none."""
        if self._file_of(code.co_filename) not in self._sites:
            return code
        constants = tuple(self._stand_in(each) if type(each) is CodeType else each for each in code.co_consts)
        is_same = all(new is old for new, old in zip(constants, code.co_consts))
        return code if is_same else code.replace(co_consts=constants)

    def _stand_in(self, code: CodeType) -> CodeType:
        inner = self._rewritten(code)
        if not (site := self._site_of(code)):
            return inner

        def enter(scope: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            twin = FunctionType(inner, scope.__globals__, None, None, scope.__closure__)
            return self._enter(site, None, twin, args, kwargs)

        return trampolines.with_same_parameters(code, enter)


class _Attributes(dict[str, Any]):
    """Hides our `__signature__` from `functools.wraps`, which would give a bound method's wrapper a `self`."""

    def __iter__(self) -> Iterator[str]:
        return (key for key in super().__iter__() if key != "__signature__")

    def keys(self) -> Any:
        return list(self)


def _keep_signature(function: Any) -> None:
    if not (hasattr(function, "__wrapped__") or hasattr(function, "__signature__")):
        function.__dict__ = _Attributes(vars(function), __signature__=inspect.signature(function))


def on_subclass(owner: Any, notice: Callable[[type], None]) -> None:
    earlier = vars(owner).get("__init_subclass__")

    def init_subclass(subclass: Any, /, **options: Any) -> None:
        (earlier.__get__(None, subclass) if earlier else super(owner, subclass).__init_subclass__)(**options)
        notice(subclass)

    type.__setattr__(owner, "__init_subclass__", classmethod(init_subclass))


def replace_everywhere(old: Any, new: Any) -> None:
    """For what has no code to take over. Tuples and objects written in C keep the old one."""
    address = id(old)  # or the comprehensions would keep it in a cell, which would be replaced too
    classes = [each for each in gc.get_objects() if issubclass(type(each), type)]
    for owner, key in [(each, key) for each in classes for key, value in vars(each).items() if id(value) == address]:
        type.__setattr__(owner, key, new)
    for holder in gc.get_referrers(old):
        if type(holder) is CellType:
            holder.cell_contents = new
        elif type(holder) is list:
            holder[:] = [new if id(item) == address else item for item in holder]
        elif type(fields := holder if type(holder) is dict else getattr(holder, "__dict__", None)) is dict:
            keys = [key for key, value in fields.items() if id(value) == address and key != "__wrapped__"]
            fields.update(dict.fromkeys(keys, new))
