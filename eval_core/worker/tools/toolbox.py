"""Tracking and mocking a project's tools in place."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Iterator, Mapping, MutableMapping
from fnmatch import fnmatchcase
from types import SimpleNamespace
from typing import Any, Callable, NamedTuple, NoReturn

from eval_core.portable.failure import Failing
from eval_core.portable.tool_facts import ToolFacts
from eval_core.worker.tools import mocks
from eval_core.worker.tools.arguments import Binder, binder_of
from eval_core.worker.tools.attribution import attribute
from eval_core.worker.tools.following import OpenCall, WithinCall, follow, passing_through
from eval_core.worker.tools.layers import Anatomy, Binding, Layer, closure_of, override_in
from eval_core.worker.tools.redirects import CodeSite, Redirects, on_subclass, replace_everywhere
from eval_core.worker.tools.tracker import ToolCallTracker
from eval_core.worker.tools.trampolines import in_front_of, kind_of


class Orders(NamedTuple):
    """What a case says of the tools. The `forbidden` are globs."""

    mocks: Mapping[str, list[dict[str, Any]]] = {}
    forbidden: tuple[str, ...] = ()

    def bans(self, name: str) -> bool:
        return any(name == glob or fnmatchcase(name, glob) for glob in self.forbidden)

    def guards(self, name: str) -> bool:
        return name in self.mocks or self.bans(name)


class Toolbox:
    """`tools` is the project's own map or list. The `opaque` ones are seen only when they are called through it."""

    def __init__(self, reference: str, tools: Any) -> None:
        entries = _by_name(reference, tools)
        self.names = list(entries)
        self.opaque: list[str] = []
        self.orders: Callable[[], Orders] = Orders
        self.aliases = {name: _own_name(tool) or name for name, tool in entries.items()}
        self.redirects = Redirects(self._enter)
        self._caches: dict[Any, CodeSite] = {}
        ToolCallTracker.known = {**(ToolCallTracker.known or {}), **dict.fromkeys(entries)}
        # All are taken apart before any is changed, since they may share code.
        anatomies = [Anatomy(name, tool) for name, tool in entries.items()]
        self._parts = {anatomy.name: (entries[anatomy.name], anatomy.layers) for anatomy in anatomies}
        fronts = {anatomy.name: self._install(anatomy, entries[anatomy.name]) for anatomy in anatomies}
        self.redirects.cover_copies(refuse)
        if isinstance(tools, MutableMapping):
            tools.update(fronts)
        elif isinstance(tools, list):
            tools[:] = fronts.values()
        self.tools = tuple(fronts.values()) if isinstance(tools, tuple) else tools

    def facts(self) -> dict[str, ToolFacts]:
        # Imported here, since only a probe asks.
        from eval_core.worker.tools.inspection import tool_facts

        return {name: tool_facts(tool, layers) for name, (tool, layers) in self._parts.items()}

    def obey(self, orders: Orders) -> None:
        # Where a cache is held out of our reach, what it has stored would get past a mock, or outlive one.
        for cache, site in self._caches.items():
            if any(orders.guards(layer.name) or layer.name in self.orders().mocks for layer in site.layers):
                cache.cache_clear()
        self.orders = lambda: orders

    @contextlib.contextmanager
    def unmocked(self) -> Iterator[None]:
        """For this thread alone, since another may be a heartbeat that the mocks keep away from production."""
        orders, thread = self.orders, threading.get_ident()
        self.orders = lambda: Orders() if threading.get_ident() == thread else orders()
        try:
            yield
        finally:
            self.orders = orders

    def _install(self, anatomy: Anatomy, tool: Any) -> Any:
        """Returns what belongs in the map. A framework's object stays there, since its other parts are needed."""
        name, layers = anatomy.name, anatomy.layers
        if not (layers or callable(tool)):
            raise Failing(
                "mistake",
                f"agent.tools: {name} is a {type(tool).__name__}, which cannot be tracked or mocked. "
                "Put the plain function in the map, and make the framework's tool from it.",
            )
        if not layers:
            self.opaque.append(name)
        for layer in layers:
            self.redirects.add(layer)
        for owner, key, binding in anatomy.methods if layers else ():
            on_subclass(owner, functools.partial(self._add_override, name, owner, key, binding))
        for cache, inner in anatomy.caches:
            if cache not in self._caches:
                site = self._caches[cache] = CodeSite()
                replace_everywhere(cache, in_front_of(cache, functools.partial(self._enter_cache, site, cache)))
            self._caches[cache].layers.append(inner)
        if layers and not (inspect.isroutine(tool) or isinstance(tool, functools.partial)):
            return tool
        binder = binder_of(tool)
        if layers and not binder.names:
            binder = layers[0].binder._replace(names=tuple(_unbound(layers[0], layers[0].binder.names)))
        kind = layers[0].kind if layers else kind_of(tool)
        return _picklable(in_front_of(tool, functools.partial(self._enter_by_map, name, tool, binder, kind)), tool)

    def _add_override(self, name: str, owner: type, key: str, binding: Binding, subclass: type) -> None:
        for layer in Anatomy(name, override_in(subclass, owner, key), binding).layers:
            self.redirects.add(layer)

    def _enter_by_map(self, name: str, tool: Any, binder: Binder, kind: int, _: object, args: Any, kwargs: Any) -> Any:
        shown = binder.shown(binder.named(args, kwargs))
        place = WithinCall(OpenCall(name, self.aliases[name], shown))
        return follow(place, self, self._action(name, shown, kind, functools.partial(tool, *args, **kwargs)))

    def _enter_cache(self, site: CodeSite, cache: Any, _: object, args: Any, kwargs: Any) -> Any:
        return self._enter(site, site.layers[0].function, cache, args, kwargs)

    def _enter(self, site: CodeSite, function: Any, real: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        closure = closure_of(real) if inspect.isfunction(real) else {}
        layers, is_sure = attribute(site.layers, function, closure, args, kwargs)
        place = passing_through(site)
        layer = next((layer for layer in layers if place and layer.name == place.call.name), None)
        if layer is None:
            place, layer = None, self._choose(layers, is_sure)
        if layer is None:
            return real(*args, **kwargs)
        named = layer.binder.named(args, kwargs)
        shown = layer.binder.shown({key: named[key] for key in _unbound(layer, named, named)})
        if place and layer.role == "core" and _is_shifted(place.call.args, shown):
            place.call.rename(shown)
        place = place or _handed_over(layer, site, shown)
        place = place or WithinCall(OpenCall(layer.name, self.aliases[layer.name], shown, direct=True))
        run = self._action(layer.name, shown, layer.kind, functools.partial(real, *args, **kwargs))
        return follow(place, site, run)

    def _choose(self, layers: list[Layer], is_sure: bool) -> Layer | None:
        """Among tools that are one and the same, the name that the case cares about wins."""
        orders = self.orders()
        if is_sure:
            chosen = max(layers, key=lambda it: (orders.bans(it.name), it.name in orders.mocks))
            if chosen.name in orders.mocks or not any(layer.name in orders.mocks for layer in layers):
                return chosen
        if guarded := sorted({layer.name for layer in layers if orders.guards(layer.name)}):
            refuse(
                "the agent called code that a mocked or forbidden tool shares, in a way that fits no one entry of "
                "agent.tools; add an entry for that use, or give the tool a function of its own",
                f"{layers[0].function.__qualname__}, shared by {', '.join(guarded)}",
            )
        return None

    def _action(self, name: str, shown: dict[str, Any], kind: int, real: Callable[[], Any]) -> Callable[[], Any]:
        canned = self.orders().mocks.get(name)
        return real if canned is None else functools.partial(mocks.answer, name, canned, shown, kind)


def refuse(summary: str, detail: str) -> NoReturn:
    """Leaves the trial unjudged, even if the agent catches the exception."""
    if ToolCallTracker.observer:
        ToolCallTracker.observer.refused(summary, detail)
    raise Failing("error", summary, detail)


def _unbound(layer: Layer, keys: Any, named: dict[str, Any] | None = None) -> list[str]:
    """What the tool has bound is no argument of the model's, unless this call gives other data there."""

    def is_changed(key: str) -> bool:
        value, mark = (named or layer.marks)[key], layer.marks[key]
        if isinstance(value, (str, int, float)) and type(value) is type(mark):
            return bool(value != mark)
        return value is not mark and isinstance(value, (str, int, float, list, dict, type(None)))

    return [key for key in keys if key not in layer.marks or is_changed(key)]


def _is_shifted(outside: dict[str, Any], inside: dict[str, Any]) -> bool:
    """A decorator put an argument of its own first, so the signature gave the caller's the wrong names."""
    moved = (value for key, value in outside.items() if inside.get(key, value) is not value)
    return len(inside) > len(outside) and any(value is other for value in moved for other in inside.values())


def _handed_over(layer: Layer, site: CodeSite, shown: dict[str, Any]) -> WithinCall | None:
    """A decorator may run what it wraps in another thread, where the context does not follow."""
    for call in list(OpenCall.running) if layer.is_inner else ():
        is_waiting = call.name == layer.name and site not in call.layers and call.args.keys() == shown.keys()
        if is_waiting and all(call.args[key] is value for key, value in shown.items()):
            return WithinCall(call, (None,))
    return None


def _by_name(reference: str, tools: Any) -> dict[str, Any]:
    if isinstance(tools, MutableMapping):
        return dict(tools)
    if not isinstance(tools, (list, tuple)):
        found = type(tools).__name__
        raise Failing("mistake", f"agent.tools: {reference} must be a dict or a list of tools, not {found}.")
    entries: dict[str, Any] = {}
    for number, tool in enumerate(tools, 1):
        if (name := _own_name(tool)) is None or name in entries:
            trouble = f"is a second tool called {name}" if name else "has no name"
            raise Failing("mistake", f"agent.tools: item {number} of {reference} {trouble}. Use a dict to name them.")
        entries[name] = tool
    return entries


def _own_name(tool: Any) -> str | None:
    names = (getattr(tool, key, None) for key in ("name", "__name__"))
    name = next((name for name in names if isinstance(name, str) and name != "<lambda>"), None)
    return _own_name(tool.func) if name is None and isinstance(tool, functools.partial) else name


def _picklable(front: Any, tool: Any) -> Any:
    """A function is pickled as its module and qualified name, which must lead back to it."""
    front.__tracked__ = True
    if not hasattr(tool, "__name__"):
        front.__name__ = _own_name(tool) or front.__name__
    if front.__module__ not in sys.modules:
        front.__module__ = __name__
    shelf = vars(vars(sys.modules[front.__module__]).setdefault("__tools__", SimpleNamespace()))
    front.__qualname__ = f"__tools__._{len(shelf)}.{front.__name__}"
    shelf[f"_{len(shelf)}"] = SimpleNamespace(**{front.__name__: front})
    return front
