"""Files from which agents take secrets themselves, in any language and at any moment."""

import io
import os
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

_LARGEST_FILE = 1 << 16
_TEMPLATES = (".example", ".sample", ".template", ".dist")
# Every start pays for the look below the suite, so its cost must not grow with the project.
_LEVELS_BELOW = 4
_MOST_FOLDERS = 200
_MOST_ENTRIES = 500
_NOT_THE_PROJECTS = {"node_modules", "venv", "site-packages", "__pycache__", "vendor"}


def text_of(file: Path) -> str | None:
    """Of a small regular file. Reading a pipe would hang, or take what was meant for the agent."""
    try:
        if file.is_file() and 0 < file.stat().st_size <= _LARGEST_FILE:
            return file.read_text(encoding="utf-8-sig", errors="replace")
    except (OSError, ValueError):
        pass
    return None


def env_files(folders: list[Path]) -> list[Path]:
    """In these folders, and in the nearest ones below the first."""
    found = [file for folder in folders for pattern in (".env*", "*.env") for file in folder.glob(pattern)]
    found += _below(folders[0]) if folders else ()
    return [file for file in dict.fromkeys(found) if file.suffix not in _TEMPLATES]


def variables_in(file: Path) -> dict[str, str]:
    if not (text := text_of(file)):
        return {}
    # Not `dotenv_values`, which complains on standard error of each line that it cannot read.
    from dotenv.main import resolve_variables
    from dotenv.parser import parse_stream

    written = [(line.key, line.value) for line in parse_stream(io.StringIO(text)) if line.key]
    return {name: value for name, value in resolve_variables(written, override=True).items() if value}


def listings_below(top: Path, may_enter: Callable[[Path], bool]) -> Iterator[tuple[Path, list[str], bool]]:
    """The nearest folders, each with the names of its files, and whether it has too many to list them all."""
    pending = deque([(top, 0)])
    for _ in range(_MOST_FOLDERS):
        if not pending:
            return
        folder, level = pending.popleft()
        try:
            with os.scandir(folder) as listing:
                entries = sorted((e.name, e.is_dir(follow_symlinks=False)) for e in islice(listing, _MOST_ENTRIES))
        except OSError:
            continue
        yield folder, [name for name, is_folder in entries if not is_folder], len(entries) == _MOST_ENTRIES
        if level < _LEVELS_BELOW:
            inner = [folder / name for name, is_folder in entries if is_folder and name not in _NOT_THE_PROJECTS]
            pending += [(each, level + 1) for each in inner if may_enter(each)]


def _below(top: Path) -> Iterator[Path]:
    for folder, names, is_cut in listings_below(top, lambda folder: folder.name[0] != "."):
        if is_cut:
            yield folder / ".env"  # it may be among those that were not listed
        yield from (folder / name for name in names if name.startswith(".env") or name.endswith(".env"))
