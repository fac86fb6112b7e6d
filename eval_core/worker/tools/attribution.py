"""Which tool a call of some code is a call of, going by the instance, the closure and the bound arguments."""

from __future__ import annotations

import inspect
from typing import Any

from eval_core.worker.tools.layers import Layer, class_of, closure_of

_ABSENT = object()
_SCALARS = (str, bytes, int, float, type(None))

# How well a value in a call agrees with the one that a tool has there.
_FOREIGN, _CONTRARY, _OTHER, _ALIKE, _SAME = range(5)


def attribute(
    layers: list[Layer], function: Any, closure: dict[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[list[Layer], bool]:
    """The tools that it may be, and whether it surely is each of them. None, if the code is just serving another."""
    fits = [(_fit(layer, function, closure, layer.binder.named(args, kwargs)), layer) for layer in layers]
    best = max(fit for fit, _ in fits)
    if best >= _ALIKE:
        fitting = [layer for fit, layer in fits if fit == best]
        most = max(len(layer.marks) for layer in fitting)
        fitting = [layer for layer in fitting if len(layer.marks) == most]
        return fitting, best == _SAME or len({layer.name for layer in fitting}) == 1
    possible = [layer for fit, layer in fits if fit > _FOREIGN]
    return possible, best == _OTHER and len({layer.name for layer in possible}) == 1


def _fit(layer: Layer, function: Any, closure: dict[str, Any], named: dict[str, Any]) -> int:
    if layer.role == "suspect":
        return _CONTRARY
    fit = min((_agreement(named.get(key, _ABSENT), mark) for key, mark in layer.marks.items()), default=_SAME)
    if layer.role == "wrapper":
        return _SAME if function is layer.function and fit == _SAME else _FOREIGN
    if function is not layer.function:
        cells = closure_of(layer.function).items()
        fit = min(fit, _ALIKE, *(_agreement(closure.get(key, _ABSENT), value) for key, value in cells))
    return max(fit, _OTHER) if _bears_its_name(layer) else fit


def _bears_its_name(layer: Layer) -> bool:
    """Code that was written under the tool's name, or in a factory named for it, serves no other tool."""
    factory = layer.function.__qualname__.rpartition(".<locals>")[0]
    return layer.function.__code__.co_name == layer.name or f"_{layer.name}_" in f"_{factory}_"


def _agreement(found: Any, mark: Any) -> int:
    if found is mark:
        return _SAME
    if found is _ABSENT:
        return _OTHER
    if _is_data(mark):
        return _SAME if _is_data(found) and found == mark else _CONTRARY
    if inspect.isroutine(mark):
        return _ALIKE if getattr(found, "__qualname__", None) == mark.__qualname__ else _CONTRARY
    # By name, since a module that is loaded twice has each class twice.
    ours, theirs = ([base.__qualname__ for base in class_of(value).__mro__] for value in (mark, found))
    if ours[0] not in theirs and theirs[0] not in ours:
        return _FOREIGN if set(ours[:-1]) & set(theirs) else _CONTRARY
    settings, others = _settings(mark), _settings(found)
    if settings.get("name") != others.get("name"):
        return _CONTRARY
    return _ALIKE if ours[0] == theirs[0] and settings == others else _OTHER


def _is_data(value: Any, depth: int = 4) -> bool:
    if type(value) in (list, tuple, dict):
        items = list(value.values() if type(value) is dict else value)
        return depth > 0 and all(_is_data(item, depth - 1) for item in items)
    return isinstance(value, _SCALARS)


def _settings(instance: Any) -> dict[str, Any]:
    """smolagents keeps a tool's name on its class."""
    fields = {"name": getattr(type(instance), "name", None), **getattr(instance, "__dict__", {})}
    return {key: value for key, value in fields.items() if isinstance(value, _SCALARS)}
