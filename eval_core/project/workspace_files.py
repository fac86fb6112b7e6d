"""The project's files that seed each trial's directory."""

import hashlib
import os
import re
from collections.abc import Container, Iterable
from pathlib import Path

from eval_core.errors import UsageError
from eval_core.model.suite import Suite
from eval_core.model.text import quote
from eval_core.project.paths import is_environment, matching

MAX_WORKSPACE_FILES = 100_000

_NEVER_COPIED = {".git", "__pycache__", "goldgate-out"}
_NOT_FOUND = re.compile(r"^.*(?:No such file or directory|ENOENT).*", re.MULTILINE)
_PATH = re.compile(r"(?:/\S*/goldgate-\w+/\d+/\d+/(?:work/)?)?([\w./-]+)")
_LONGEST_ERROR_LINE = 2000


def workspace_sources(suite: Suite) -> dict[str, str | None]:
    """Each path in a trial's directory, parents first, with the file that seeds it, or None for a folder."""
    sources: dict[str, str | None] = {}

    def add(path: str, name: str) -> None:
        if len(sources) >= MAX_WORKSPACE_FILES:
            raise UsageError(f"{suite.file}: `workspace` holds over {MAX_WORKSPACE_FILES:,} files. List fewer.")
        if os.path.isfile(path):
            sources[name] = path
        elif os.path.isdir(path) and not is_environment(Path(path)):
            if name != ".":
                sources[name] = None
            for child in sorted(set(os.listdir(path)) - _NEVER_COPIED):
                add(f"{path}/{child}", child if name == "." else f"{name}/{child}")

    for pattern in suite.workspace:
        for path in matching(suite.root, pattern):
            name = path.relative_to(suite.root)
            sources.update(dict.fromkeys(map(str, reversed(name.parents[:-1]))))
            add(str(path), str(name))
    return sources


def file_digests(sources: dict[str, str | None]) -> dict[str, str]:
    """By their paths in a trial's directory."""
    digests = {}
    for name, source in sources.items():
        if source is not None:
            with open(source, "rb") as file:
                digests[name] = hashlib.file_digest(file, "sha256").hexdigest()[:20]
    return digests


def workspace_hint(texts: Iterable[str], suite: Suite, workspace: Container[str]) -> str:
    """To add to a message, if the agent's own words show that it missed a file which the project has."""
    lines = (line for text in texts if "ENOENT" in text or "No such" in text for line in _NOT_FOUND.findall(text))
    for name in (os.path.normpath(path) for line in lines for path in _PATH.findall(line[:_LONGEST_ERROR_LINE])):
        is_relative_path = ("." in name.strip(".") or "/" in name) and not os.path.isabs(name)
        if is_relative_path and name not in workspace and os.path.exists(suite.root / name):
            or_else = ", or set `agent.directory` to `project`" if suite.agent.command else ""
            return f"; each trial runs in its own directory, so add {quote(name)} to `workspace` in the suite{or_else}"
    return ""
