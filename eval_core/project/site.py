"""Where the project's commits run. This is the machine as it is; the action has a sandbox in its place."""

import contextlib
import tempfile
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from eval_core.errors import CannotJudge
from eval_core.log import log
from eval_core.model.suite import Suite
from eval_core.model.text import quote
from eval_core.project.environment import Environment, find_python

# Untracked, but needed to run, and the same for both commits when their dependency files are.
_BORROWED = (".env", "node_modules")


class Site:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._cleanup = contextlib.ExitStack()

    @cached_property
    def scratch(self) -> Path:
        folder = tempfile.TemporaryDirectory(prefix="goldgate-", ignore_cleanup_errors=True)
        return Path(self._cleanup.enter_context(folder)).resolve()

    def close(self) -> None:
        self._cleanup.close()

    def ready_head(self, suite: Suite) -> tuple[Suite, Environment]:
        """For what is checked out."""
        return suite, self._environment

    def furnish(self, suite: Suite, top: Path, copy: Path) -> None:
        """Gives another commit's files, in `copy`, what the checkout has and git does not track."""
        for name in _BORROWED:
            for folder in {top, suite.root}:
                link = copy / folder.relative_to(top) / name
                if (folder / name).exists() and link.parent.is_dir() and not link.exists():
                    log.info("The base commit borrows %s", folder / name)
                    link.symlink_to(folder / name)

    def ready_base(self, suite: Suite, base: Suite, top: Path, copy: Path) -> Environment:
        """It shares our environment only if it declares the same dependencies."""
        from eval_core.project import dependencies

        moved = replace(self._environment, moved=(str(top), str(copy)))
        differing = dependencies.differing_dependencies(suite.root, top, copy)
        if not differing:
            python = find_python(suite, self._environment)
            return replace(moved, python=python, python_origin="the base commit declares the same dependencies")
        log.info("The base commit needs an environment of its own: %s differs", differing[0])
        file = dependencies.dependency_file(base.root, copy)
        installable = {"pyproject.toml", "uv.lock"} if file and file.name != "requirements.txt" else set()
        if file is None or any(name.name not in installable and name.suffix != ".txt" for name in differing):
            raise CannotJudge(f"its dependencies differ ({quote(differing[0])}), and goldgate cannot install those")
        return dependencies.install(base.root, copy, self.scratch / "venv", moved)
