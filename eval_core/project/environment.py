"""Where, and as whom, the project's code runs."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from eval_core.errors import UsageError
from eval_core.log import log
from eval_core.model.suite import Suite
from eval_core.project.paths import folders_up


class Environment(Struct, frozen=True, kw_only=True):
    """`user` is a uid and gid to drop to. `moved` is a checkout, and the copy of another commit that stands for it."""

    python: str | None = None
    python_origin: str = "--python names it"
    variables: dict[str, str] = field(default_factory=lambda: dict(os.environ))
    user: tuple[int, int] | None = None
    moved: tuple[str, str] | None = None
    top: str | None = None  # of a copy of the repository that has no .git

    def process_options(self, python: str | None) -> dict[str, Any]:
        """For Popen. The interpreter's folder leads PATH, so that `python` in a command is the project's."""
        variables = {**self.variables, "PYTHONIOENCODING": "utf-8:backslashreplace"}
        # Forked trials share one seed, so a random one would make the order of a set the same all through a run
        # and different in the next: a regression, to all appearances.
        variables["PYTHONHASHSEED"] = variables.get("PYTHONHASHSEED") or "0"
        if variables.get("PYTHONPATH"):  # the project's code runs in another directory
            variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, variables["PYTHONPATH"].split(os.pathsep)))
        if python:
            variables["PATH"] = os.pathsep.join([os.path.dirname(python), variables.get("PATH", os.defpath)])
        identity = {"user": self.user[0], "group": self.user[1], "extra_groups": []} if self.user else {}
        return {"env": variables, "start_new_session": True, **identity}

    def hand_over(self, path: str | Path) -> None:
        if self.user:
            os.chown(path, *self.user, follow_symlinks=False)

    def hand_over_tree(self, top: Path) -> None:
        for folder, subfolders, files in os.walk(top) if self.user else ():
            for name in (".", *subfolders, *files):
                self.hand_over(f"{folder}/{name}")


def find_python(suite: Suite, environment: Environment) -> str:
    python, why = choose_python(suite.root, suite.agent.interpreter, environment)
    log.info("The project's code runs under %s: %s", python, why)
    return python


def choose_python(root: Path, interpreter: str | None, environment: Environment) -> tuple[str, str]:
    """With the reason."""
    if named := environment.python or interpreter:
        path = (Path.cwd() if environment.python else root) / named
        found = shutil.which(path / "bin/python") or shutil.which(path if "/" in named else named)
        if not found:
            raise UsageError(f"{named}: there is no such Python. Name an interpreter or a virtual environment.")
        why = environment.python_origin if environment.python else "`agent.interpreter` names it"
        return os.path.abspath(found), why
    adjacent = (folder / name for folder in folders_up(root) for name in (".venv", "venv"))
    homes = [
        (environment.variables.get("VIRTUAL_ENV"), "it is the active virtual environment"),
        *((home, "it is the nearest virtual environment beside or above the suite") for home in adjacent),
        (environment.variables.get("CONDA_PREFIX"), "it is the active conda environment"),
    ]
    for home, why in homes:
        if home and (found := shutil.which(f"{home}/bin/python")):
            return found, why
    return sys.executable, "it is goldgate's own, and the project has no environment"
