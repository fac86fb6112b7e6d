"""How the project's own modules are found and cached."""

from __future__ import annotations

import os
import sys
import time
from importlib.machinery import SourceFileLoader
from typing import Any

from eval_core.portable.failure import Failing
from eval_core.portable.launch import PACKAGE_FOLDER
from eval_core.worker.installed import copies_of, is_library_file


def put_on_path(root: str, modules: list[str]) -> None:
    """Also for the programs that a command starts."""
    first = [root]
    if any(os.path.isdir(f"{root}/src/{module.partition('.')[0]}") for module in modules):
        first.append(f"{root}/src")
    sys.path[:0] = first
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*first, os.environ.get("PYTHONPATH")]))


def refuse_installed_copy(checkout: str) -> None:
    """Once, as another commit is loaded."""
    if copies := copies_of(checkout):
        raise Failing("error", "it would use the installed copy of the project; install that with -e", copies[0])


def refuse_working_tree(checkout: str) -> None:
    """After another commit's code has run."""
    files = (getattr(module, "__dict__", {}).get("__file__") or "" for module in list(sys.modules.values()))
    # An environment inside the checkout also holds the libraries that pip cloned.
    shared = (PACKAGE_FOLDER, f"{sys.prefix}/") if sys.prefix.startswith(f"{checkout}/") else PACKAGE_FOLDER
    for file in files:
        if file.startswith(f"{checkout}/") and not (is_library_file(file) or file.startswith(shared)):
            raise Failing("error", "it imports code from the working tree, not from its own commit", file)


def never_cache_fresh_sources() -> None:
    """Python trusts bytecode while the source keeps its size and its second, so a quick edit could go unseen."""
    write = SourceFileLoader.set_data

    def write_if_settled(loader: SourceFileLoader, path: str, data: bytes, **options: Any) -> None:
        if abs(time.time() - os.stat(loader.path).st_mtime) > 2:
            write(loader, path, data, **options)

    SourceFileLoader.set_data = write_if_settled  # type: ignore[assignment, method-assign]
