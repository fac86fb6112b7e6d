"""Finding a project's files."""

import glob
import os
from pathlib import Path


def top_of(folder: Path) -> Path | None:
    """Of the git repository that holds it."""
    return next((path for path in (folder, *folder.parents) if (path / ".git").exists()), None)


def folders_up(folder: Path, top: Path | None = None) -> list[Path]:
    """It, and those above it as far as `top`, or else its repository's."""
    top = top or top_of(folder) or folder
    return [path for path in (folder, *folder.parents) if path.is_relative_to(top)]


def matching(folder: Path, pattern: str) -> list[Path]:
    """A name with brackets in it is a name before it is a pattern."""
    names = [pattern] if (folder / pattern).exists() else glob.glob(pattern, root_dir=folder, recursive=True)
    return [folder / name for name in sorted(names)]


def holds_reports(folder: str | Path) -> bool:
    """Those of an earlier run, whatever `--out` called their folder."""
    return all(os.path.exists(f"{folder}/{name}") for name in ("report.json", "report.html"))


def is_environment(folder: Path) -> bool:
    """A virtual or a conda environment."""
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")
