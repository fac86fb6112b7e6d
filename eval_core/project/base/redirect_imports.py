"""Makes a Python import from a copy of the checkout, however the project was installed.

This file's text becomes the `sitecustomize` of every Python that the base commit starts, so it stands alone and runs
on 3.9. It knows no installer: it moves whatever a path entry or an installer's finder leads to.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import (
    EXTENSION_SUFFIXES,
    SOURCE_SUFFIXES,
    ExtensionFileLoader,
    FileFinder,
    ModuleSpec,
    PathFinder,
    SourceFileLoader,
)
from importlib.util import module_from_spec, spec_from_file_location


class _Move:
    def __init__(self, checkout: str, copy: str, shared: list[str]) -> None:
        self._checkout, self._copy = checkout, copy
        homes = (os.path.realpath(home) for home in (copy, sys.prefix, sys.base_prefix, *shared))
        self._staying = tuple(f"{home}/" for home in homes if home.startswith(f"{checkout}/"))

    def __call__(self, path: str) -> str:
        real = os.path.realpath(path)
        is_inside = os.path.isabs(path) and f"{real}/".startswith(f"{self._checkout}/")
        if not is_inside or f"{real}/".startswith(self._staying) or "/site-packages/" in f"{real}/":
            return path
        return self._copy + real[len(self._checkout) :]

    def path_hook(self, entry: str) -> FileFinder:
        """For entries that are added later, and for the folders of namespace packages."""
        if (moved := self(entry)) == entry:
            raise ImportError
        extensions = (ExtensionFileLoader, EXTENSION_SUFFIXES)
        return FileFinder(moved, extensions, (SourceFileLoader, SOURCE_SUFFIXES))


class _MovedFinder:
    def __init__(self, finder: object, move: _Move) -> None:
        self._finder, self._move = finder, move

    def __getattr__(self, name: str) -> object:
        return getattr(self._finder, name)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        spec: ModuleSpec | None = self._finder.find_spec(name, path, target)  # type: ignore[attr-defined]
        if not (spec and spec.origin) or (origin := self._move(spec.origin)) == spec.origin:
            return spec
        return spec_from_file_location(name, origin) if os.path.exists(origin) else None


def redirect(checkout: str, copy: str, shared: list[str]) -> None:
    """`shared` are folders inside the checkout that are not the project's."""
    _run_hidden_sitecustomize()
    move = _Move(checkout, copy, shared)
    sys.path[:] = map(move, sys.path)
    sys.path_hooks.insert(0, move.path_hook)
    sys.path_importer_cache.clear()
    for place, finder in enumerate(sys.meta_path):
        if hasattr(finder, "find_spec") and not finder.__module__.startswith(("_frozen_importlib", "_distutils")):
            sys.meta_path[place] = _MovedFinder(finder, move)


def _run_hidden_sitecustomize() -> None:
    later = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
    if (spec := PathFinder.find_spec("sitecustomize", later)) and spec.loader:
        try:
            spec.loader.exec_module(module_from_spec(spec))
        except Exception as error:  # as Python itself does, say so and carry on
            print(f"Error in sitecustomize: {error!r}", file=sys.stderr)
