"""Files from which agents take secrets themselves, in any language and at any moment."""

import io
import os
from collections import deque
from collections.abc import Iterator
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


def _below(top: Path) -> Iterator[Path]:
    pending = deque([(os.fspath(top), 0)])
    for _ in range(_MOST_FOLDERS):
        if not pending:
            return
        folder, level = pending.popleft()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in islice(listing, _MOST_ENTRIES)}
        except OSError:
            continue
        if len(entries) == _MOST_ENTRIES:
            yield Path(folder, ".env")  # it may be among those that were not listed
        for name, entry in sorted(entries.items()):
            if not entry.is_dir(follow_symlinks=False):
                if name.startswith(".env") or name.endswith(".env"):
                    yield Path(entry.path)
            elif level < _LEVELS_BELOW and name[0] != "." and name not in _NOT_THE_PROJECTS:
                pending.append((entry.path, level + 1))
