"""Keeping the project's code, its installation included, away from what the action holds.

In the image it runs as a user who cannot enter /github or /run, so it works on a copy of the checkout.
"""

import os
import pwd
import re
import shutil
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from eval_core import console
from eval_core.ci.context import Context
from eval_core.github import workflow
from eval_core.log import log
from eval_core.model.suite import Suite
from eval_core.model.text import printable, quote
from eval_core.project.environment import Environment
from eval_core.project.installing import dependencies
from eval_core.project.installing.install_plan import plan_install
from eval_core.project.site import Site

AGENT_USER = "goldgate-agent"

# Earlier steps set these to paths on the host, which the container does not have.
_OF_THE_HOST = re.compile(
    r"pythonLocation|Python\d?_ROOT_DIR|LD_LIBRARY_PATH|PKG_CONFIG_PATH|VIRTUAL_ENV|CONDA_PREFIX|RUNNER_TEMP"
    r"|XDG_.*|UV_(CACHE_DIR|TOOL_.*)"
)


class Sandbox(Site):
    """`warnings` say where the change's install is not what its files ask for."""

    def __init__(self, context: Context, environment: Environment) -> None:
        super().__init__(replace(environment, user=_agent_user()))
        self._context = context
        self.warnings: list[str] = []

    def ready_head(self, suite: Suite) -> tuple[Suite, Environment]:
        moved = replace(suite, root=self._head / suite.root.relative_to(self._context.event.workspace))
        return moved, self._install(moved, self._head)

    def shared_checkout(self, top: Path) -> Path | None:
        """The agent cannot enter the real one. A `setup` could rebuild, for both commits, whatever they share."""
        return None if self._context.inputs.setup else self._head

    def ready_base(self, suite: Suite, base: Suite, top: Path, copy: Path) -> Environment:
        return self._install(base, copy, "The base commit: ")

    @cached_property
    def _confined(self) -> Environment:
        # The agent may work inside, but cannot swap these folders for links that we would then follow.
        self.scratch.chmod(0o755)
        for name in ("home", "environments"):
            (self.scratch / name).mkdir()
            self._environment.hand_over(self.scratch / name)
        if not self._environment.user:
            return self._environment
        log.info("The project's code runs as %s, on a copy of the checkout", AGENT_USER)
        variables = {k: v for k, v in self._environment.variables.items() if not _OF_THE_HOST.fullmatch(k)}
        return replace(
            self._environment, variables=variables | {"HOME": str(self.scratch / "home"), "USER": AGENT_USER}
        )

    @cached_property
    def _head(self) -> Path:
        """A copy of the checkout. Without .git, where checkout may have left a token."""

        def left_out(folder: str, names: list[str]) -> list[str]:
            return [n for n in names if n == ".git" or os.path.exists(f"{folder}/{n}/pyvenv.cfg")]

        return shutil.copytree(self._context.event.workspace, self.scratch / "head", symlinks=True, ignore=left_out)

    def _install(self, suite: Suite, top: Path, whose: str = "") -> Environment:
        """For the commit whose files are in `top`. `whose` begins what is said about it."""
        inputs = self._context.inputs
        workspace = re.compile(rf"(?<![^:]){re.escape(str(self._context.event.workspace))}(?![^/:])")
        variables = {k: workspace.sub(lambda _: str(top), v) for k, v in self._confined.variables.items()}
        if "PYTHONPATH" in variables:
            variables["PYTHONPATH"] = ":".join(str(top / entry) for entry in variables["PYTHONPATH"].split(":"))
        venv = self.scratch / "environments" / top.name
        # uv prefers a Python that it has fetched, so one commit would get the other's.
        variables["UV_PYTHON_INSTALL_DIR"] = f"{venv}-pythons"
        environment = replace(self._confined, variables=variables, top=str(top))
        plan = plan_install(suite.root, top, inputs.setup)
        plan = plan._replace(python=inputs.python_version or variables.get("UV_PYTHON") or plan.python)

        def warn(message: str) -> None:
            workflow.annotate("warning", printable(whose + message))
            if not whose:
                self.warnings.append(printable(message))

        if plan.steps or whose:
            console.say(printable(whose + plan.summary))
        else:
            workflow.annotate("notice", plan.summary)
        for file in plan.unused:
            warn(f"Nothing is installed from {quote(file)}, so a change to it is not tested. To use it, set `setup`.")
        if not (environment.user or plan.steps or inputs.python_version):
            return environment
        return dependencies.install(plan, top, venv, environment, warn)


def _agent_user() -> tuple[int, int] | None:
    try:
        user = pwd.getpwnam(AGENT_USER)
    except KeyError:
        return None
    return (user.pw_uid, user.pw_gid) if os.geteuid() == 0 else None
