"""Where, and as whom, the project's code runs."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from eval_core.errors import UsageError
from eval_core.model.suite import Suite
from eval_core.paths import folders_up, matching

MAX_WORKSPACE_FILES = 100_000

_NEVER_COPIED = {".git", "__pycache__", "goldgate-out"}


class Environment(Struct, frozen=True, kw_only=True):
    """`user` is a uid and gid to drop to. `moved` is a checkout, and the copy of another commit that stands for it."""

    python: str | None = None
    variables: dict[str, str] = field(default_factory=lambda: dict(os.environ))
    user: tuple[int, int] | None = None
    moved: tuple[str, str] | None = None

    def process_options(self, python: str | None) -> dict[str, Any]:
        """For Popen. The interpreter's folder leads PATH, so that `python` in a command is the project's."""
        variables = {**self.variables, "PYTHONIOENCODING": "utf-8:backslashreplace"}
        if variables.get("PYTHONPATH"):  # the project's code runs in another directory
            variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, variables["PYTHONPATH"].split(os.pathsep)))
        if python:
            variables["PATH"] = os.pathsep.join([os.path.dirname(python), variables.get("PATH", os.defpath)])
        identity = {"user": self.user[0], "group": self.user[1], "extra_groups": []} if self.user else {}
        return {"env": variables, "start_new_session": True, **identity}

    def hand_over(self, path: str | Path) -> None:
        if self.user:
            os.chown(path, *self.user, follow_symlinks=False)


def find_python(suite: Suite, environment: Environment) -> str:
    """The one that is named, else an active virtual environment, else an adjacent one, else ours."""
    if named := environment.python or suite.agent.interpreter:
        path = (Path.cwd() if environment.python else suite.root) / named
        found = shutil.which(path / "bin/python") or shutil.which(path if "/" in named else named)
        if not found:
            raise UsageError(f"{named}: there is no such Python. Name an interpreter or a virtual environment.")
        return os.path.abspath(found)
    folders = folders_up(suite.root)
    adjacent = [folder / name for folder in folders for name in (".venv", "venv")]
    variables = environment.variables
    homes = filter(None, [variables.get("VIRTUAL_ENV"), *adjacent, variables.get("CONDA_PREFIX")])
    return next(filter(None, (shutil.which(f"{home}/bin/python") for home in homes)), sys.executable)


def workspace_sources(suite: Suite) -> dict[str, str | None]:
    """Each path in a trial's directory, parents first, with the file that seeds it, or None for a folder."""
    sources: dict[str, str | None] = {}

    def add(path: str, name: str) -> None:
        if len(sources) >= MAX_WORKSPACE_FILES:
            raise UsageError(f"{suite.file}: `workspace` holds over {MAX_WORKSPACE_FILES:,} files. List fewer.")
        if os.path.isfile(path):
            sources[name] = path
        elif os.path.isdir(path) and not os.path.exists(f"{path}/pyvenv.cfg"):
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
