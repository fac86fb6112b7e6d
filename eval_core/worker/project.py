"""Finding the project's own functions."""

from __future__ import annotations

import importlib
import inspect
import os
import sys
import time
from importlib.machinery import SourceFileLoader
from typing import Any, Callable

from eval_core.worker.libraries import Libraries


class SuiteProblem(Exception):
    """The suite asks for something that the project does not have."""


def put_on_path(root: str, modules: list[str], moved: list[str] | None) -> None:
    """Also for the programs that a command starts.

    `moved` is [checkout, copy]: when we run a copy of another commit, editable installs must point at the copy.
    """
    first = [root]
    if any(os.path.isdir(f"{root}/src/{module.partition('.')[0]}") for module in modules):
        first.append(f"{root}/src")
    if moved:
        checkout, copy = moved
        inside = [p for p in sys.path if f"{p}/".startswith(f"{checkout}/") and not p.startswith(sys.prefix)]
        first += [copy + path[len(checkout) :] for path in inside]
        sys.path[:] = [path for path in sys.path if path not in inside]
    sys.path[:0] = first
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*first, os.environ.get("PYTHONPATH")]))


def modules_from(checkout: str, libraries: Libraries) -> list[str]:
    files = (getattr(module, "__dict__", {}).get("__file__") or "" for module in list(sys.modules.values()))
    ours = os.path.dirname(os.path.dirname(__file__))
    return [
        f for f in files if f.startswith(f"{checkout}/") and not (libraries.is_library_file(f) or f.startswith(ours))
    ]


def never_cache_fresh_sources() -> None:
    """Python trusts bytecode while the source keeps its size and its second, so a quick edit could go unseen."""
    write = SourceFileLoader._cache_bytecode  # type: ignore[attr-defined]

    def write_if_settled(loader: SourceFileLoader, source: str, *rest: Any) -> None:
        if abs(time.time() - os.stat(source).st_mtime) > 2:
            write(loader, source, *rest)

    SourceFileLoader._cache_bytecode = write_if_settled  # type: ignore[attr-defined]


def resolve(reference: str) -> Any:
    module, _, path = reference.partition(":")
    value = importlib.import_module(module)
    for name in path.split("."):
        value = getattr(value, name)
    return value


def resolve_function(reference: str) -> Callable[..., Any]:
    function = resolve(reference)
    if not callable(function):
        raise SuiteProblem(
            f"{reference} is a {type(function).__name__}, not a function. Name a function that calls it."
        )
    return function  # type: ignore[no-any-return]


def parameters(function: Callable[..., Any]) -> set[str]:
    try:
        return set(inspect.signature(function).parameters)
    except ValueError:
        return set()
