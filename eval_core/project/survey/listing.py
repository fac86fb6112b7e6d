"""The files that a survey reads."""

import json
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from eval_core.project.paths import folders_up, is_environment

MAX_FILES, MAX_BYTES = 20_000, 1 << 20
ADAPTER = "goldgate_agent"
NODE = (".ts", ".mts", ".tsx", ".js", ".mjs", ".cjs")
_CODE = (".py", *NODE, ".ipynb", ".go", ".rs", ".java", ".kt", ".cs", ".rb", ".php", ".ex", ".swift", ".cpp", ".sh")
_NOT_SOURCE = {"node_modules", "site-packages", "__pycache__", "build", "dist", "vendor", "goldgate-out"}


def code_files(folder: Path) -> list[Path]:
    """The shallowest first."""
    return list(islice(_walk(folder), MAX_FILES))


def _walk(top: Path) -> Iterator[Path]:
    folders = [top]
    for folder in folders:
        _, inner, names = next(os.walk(folder), ("", [], []))
        for path in (folder / name for name in sorted(inner) if _is_ordinary(name) and name not in _NOT_SOURCE):
            if not path.is_symlink() and not is_environment(path):
                folders.append(path)
        files = (folder / name for name in sorted(names) if _is_ordinary(name) and name.endswith(_CODE))
        yield from (file for file in files if file.stem != ADAPTER)


def _is_ordinary(name: str) -> bool:
    return name.isprintable() and not name.startswith(".")


def text_of(file: Path) -> str:
    """Empty if it cannot be read, or is too large to have been written by hand."""
    try:
        is_readable = file.is_file() and file.stat().st_size <= MAX_BYTES
        return file.read_text(encoding="utf-8-sig", errors="replace") if is_readable else ""
    except OSError:
        return ""


def section_of(file: Path, key: str) -> Any:
    """That key of a JSON file, or None."""
    try:
        return json.loads(text_of(file)).get(key)
    except (ValueError, AttributeError, RecursionError):
        return None


def home_of(file: Path, top: Path, *manifests: str) -> Path:
    """The nearest folder above it that has one of the manifests, or else `top`."""
    folders = folders_up(file.parent, top)
    return next((folder for folder in folders if any(os.path.exists(folder / name) for name in manifests)), top)
