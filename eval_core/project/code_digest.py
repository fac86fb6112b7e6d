"""Telling whether two shards ran the same code, where the commit alone does not say."""

import os
from collections.abc import Iterator
from pathlib import Path

from eval_core.project import lineage
from eval_core.project.paths import is_environment, top_of
from eval_core.project.workspace_files import file_digests

_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".tsx", ".sh", ".rb", ".php", ".go", ".rs", ".java", ".cs")
_PROMPTS = (".md", ".txt", ".j2", ".jinja", ".prompt")
_NOT_OURS = {"node_modules", "__pycache__"}


def uncommitted_code(root: Path) -> dict[str, str]:
    """A digest of each file. Outside a repository, all the code is uncommitted."""
    if top := top_of(root):
        names = [*lineage.changed_files(top), *(name for name in lineage.new_files(top) if name.endswith(_CODE))]
    else:
        top, names = root, list(_sources(root))
    return file_digests({name: str(top / name) for name in names if (top / name).is_file()})


def _sources(root: Path) -> Iterator[str]:
    for folder, subfolders, files in os.walk(root):
        if is_environment(Path(folder)) or "report.json" in files:
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name not in _NOT_OURS]
        yield from (os.path.relpath(f"{folder}/{name}", root) for name in files if name.endswith(_CODE + _PROMPTS))
