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

    @property
    def variables(self) -> dict[str, str]:
        return self._environment.variables

    def shared_checkout(self, top: Path) -> Path | None:
        """Where the change runs, if the base commit may link to large files there rather than copy them."""
        return top

    def ready_base(self, suite: Suite, base: Suite, top: Path, copy: Path) -> Environment:
        """It shares our environment only if it declares the same dependencies."""
        from eval_core.project.base import relocation
        from eval_core.project.installing import dependencies, manifest
        from eval_core.project.installing.install_plan import plan_install

        variables = relocation.moved_variables(self.variables, top, copy)
        moved = replace(self._environment, variables=variables, moved=(str(top), str(copy)))
        venv = self.scratch / f"{copy.name}-venv"
        if differing := manifest.differing_dependencies(suite.root, top, base.root, copy):
            log.info("The base commit needs an environment of its own: %s differs", differing[0])
            plan = plan_install(base.root, copy)
            beyond_us = [name for name in differing if name.name in manifest.FOREIGN or name in plan.unused]
            if beyond_us or not plan.steps:
                raise CannotJudge(
                    f"its dependencies differ ({quote((beyond_us or differing)[0])}), and goldgate cannot install "
                    "those; compare with a recorded baseline"
                )
            if plan.python == plan_install(suite.root, top).python:
                plan = plan._replace(python=find_python(suite, self._environment))
            log.info("%s", plan.summary)
            moved = dependencies.install(plan, copy, venv, moved)
        else:
            python = find_python(suite, self._environment)
            moved = replace(moved, python=python, python_origin="the base commit declares the same dependencies")
        relocation.forward_programs(base, top, copy, venv if differing else None)
        return replace(moved, variables=relocation.redirecting_imports(moved.variables, top, copy, self.scratch))
