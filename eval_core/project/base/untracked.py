"""Telling what the untracked files of a checkout are: data, libraries, or code that may be built from the change."""

import os
import stat
from collections import deque
from pathlib import Path
from typing import NamedTuple

from eval_core.project.paths import holds_reports, is_environment

MOST_COPIED_BYTES = 16 << 20
MOST_COPIED_FILES = 200
# Enough to see what a folder is. Those nearest its top are looked at first.
MOST_SEEN_FILES = 20_000

_CODE = (
    *(".py", ".pyc", ".pyd", ".so", ".dylib", ".dll", ".exe", ".wasm", ".node", ".jar", ".class"),
    *(".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".sh", ".rb", ".php", ".pl", ".go", ".rs", ".java"),
)
_BUILD_FOLDERS = {"build", "_build", "dist", "out", "target", "gen", "generated", "__generated__", ".next", ".output"}
_LITTER = {
    *(".git", "__pycache__", "goldgate-out", ".DS_Store", ".idea", ".vscode", ".tox", ".nox", ".ipynb_checkpoints"),
    *(".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", ".coverage", "htmlcov", ".turbo", ".husky"),
    *("coverage", ".import_linter_cache", ".langgraph_api"),
}
_PACKAGED = (".whl", ".tar.gz", ".gitignore")


class FolderContents(NamedTuple):
    """`needs_sorting` if it holds code, or links that lead elsewhere in the checkout. `written` is the latest time."""

    is_small: bool
    is_whole: bool
    needs_sorting: bool
    written: float


def is_litter(path: Path) -> bool:
    """No agent reads it, or the base commit gets its own."""
    return path.name in _LITTER or path.suffix == ".egg-info" or holds_reports(path) or is_environment(path)


def is_code(path: Path) -> bool:
    if path.name == "_version.py":  # a build's stamp, which a package often cannot be imported without
        return False
    if path.name.endswith(_CODE):
        return True
    if path.suffix or not (path.is_file() and os.access(path, os.X_OK | os.R_OK)):
        return False
    with path.open("rb") as program:
        return program.read(4).startswith((b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"))


def is_build_output(folder: Path) -> bool:
    return folder.name in _BUILD_FOLDERS


def is_built(path: Path) -> bool:
    """setuptools' strict editable mode builds only a tree of links to the sources."""
    return is_build_output(path.parent) and not path.name.startswith("__editable__")


def is_packaged(path: Path) -> bool:
    """Left in a build folder to be published, not to be run."""
    return path.name.endswith(_PACKAGED)


def is_others_code(folder: Path) -> bool:
    """Another repository, a cache of downloads, or libraries from `pip install --target`."""
    if folder.name == ".cache" or (folder / ".git").exists():
        return True
    origins = [info / "direct_url.json" for info in folder.glob("*.dist-info")]
    return bool(origins) and not any(file.exists() and b"dir_info" in file.read_bytes() for file in origins)


def is_incidental(path: Path) -> bool:
    """It may be written at any time, and does not make the agent answer otherwise."""
    return path.name in ("log", "logs", "_version.py") or path.suffix in (".log", ".lock", ".swp")


def contents_of(folder: Path, top: Path) -> FolderContents:
    waiting, files, size, written, needs_sorting = deque([str(folder)]), 0, 0, 0.0, False
    while waiting:
        with os.scandir(waiting.popleft()) as entries:
            for entry in entries:
                if (files := files + 1) > MOST_SEEN_FILES:
                    return FolderContents(False, False, needs_sorting, written)
                if entry.is_symlink():
                    target = Path(os.path.realpath(entry))
                    needs_sorting |= target.is_relative_to(top) and not target.is_relative_to(folder)
                elif entry.is_dir():
                    waiting += [entry.path] if entry.name not in _LITTER and os.access(entry, os.R_OK) else []
                else:
                    status = entry.stat()
                    size, written = size + status.st_size, max(written, status.st_mtime)
                    if entry.name.endswith(_CODE) or status.st_mode & stat.S_IXUSR:
                        needs_sorting = needs_sorting or is_code(Path(entry))
    return FolderContents(files <= MOST_COPIED_FILES and size <= MOST_COPIED_BYTES, True, needs_sorting, written)
