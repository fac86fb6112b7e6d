"""Copies of a tool's file, such as those in a trial's workspace. startup/sitecustomize.py has the same rule."""

from __future__ import annotations

import os
from collections.abc import Iterable

from eval_core.worker.installed import is_library_file

EDITED = "the agent ran an edited copy of a tool's file, where it cannot be tracked"


def original_of(file: str, originals: Iterable[str]) -> str:
    """The one that it is, or is a copy of. Otherwise its own real path."""
    path = os.path.realpath(file)
    if path in originals or is_library_file(file):
        return path
    return next((original for original in originals if is_same_text(path, original)), path)


def is_same_text(first: str, second: str) -> bool:
    try:
        if os.path.getsize(first) != os.path.getsize(second):
            return False
        with open(first, "rb") as one, open(second, "rb") as other:
            return one.read() == other.read()
    except OSError:  # code need not come from a file
        return False


def in_workspace(folder: str, sources: dict[str, str | None], originals: list[str]) -> dict[str, str]:
    """Each copy's path, and its original. These stay known when the agent edits them."""
    names = {os.path.basename(original) for original in originals}
    alike = {name: os.path.realpath(it) for name, it in sources.items() if it and os.path.basename(it) in names}
    return {os.path.join(folder, name): source for name, source in alike.items() if source in originals}
