"""Keeping the project's code, its installation included, away from what the action holds.

In the image it runs as a user who cannot enter /github or /run, so it works on a copy of the checkout.
"""

import os
import pwd
import re
import shutil
from pathlib import Path

from msgspec.structs import replace

from eval_core import project
from eval_core.action.context import Context
from eval_core.model.suite import Suite
from eval_core.runner.environment import Environment

AGENT_USER = "goldgate-agent"

_OURS = re.compile(r"INPUT_.*|ACTIONS_.*|GH_TOKEN|GITHUB_(TOKEN|ENV|PATH|OUTPUT|STATE|STEP_SUMMARY|EVENT_PATH)")
# Earlier steps set these to paths on the host, which the container does not have.
_OF_THE_HOST = re.compile(
    r"pythonLocation|Python\d?_ROOT_DIR|LD_LIBRARY_PATH|PKG_CONFIG_PATH|VIRTUAL_ENV|CONDA_PREFIX|RUNNER_TEMP"
    r"|XDG_.*|UV_(CACHE_DIR|PYTHON_INSTALL_DIR|TOOL_.*)"
)


def agent_variables(token: str) -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if not _OURS.fullmatch(k) and not (token and token in v)}


class Sandbox:
    def __init__(self, context: Context, scratch: Path) -> None:
        self._context = context
        self._scratch = scratch
        variables, user = agent_variables(context.inputs.github_token), _agent_user()
        if user:
            variables = {k: v for k, v in variables.items() if not _OF_THE_HOST.fullmatch(k)}
            variables |= {"HOME": str(scratch / "home"), "USER": AGENT_USER}
        self._environment = Environment(variables=variables, user=user)
        # The agent may work inside, but cannot swap these folders for links that we would then follow.
        scratch.chmod(0o755)
        for name in ("home", "environments"):
            (scratch / name).mkdir()
            self._environment.hand_over(scratch / name)

    def copy_checkout(self, suite: Suite) -> Suite:
        """Without .git, where checkout may have left a token."""

        def left_out(folder: str, names: list[str]) -> list[str]:
            return [n for n in names if n == ".git" or os.path.exists(f"{folder}/{n}/pyvenv.cfg")]

        workspace, copy = self._context.event.workspace, self._scratch / "head"
        shutil.copytree(workspace, copy, symlinks=True, ignore=left_out)
        return replace(suite, root=copy / suite.root.relative_to(workspace))

    def prepare(self, suite: Suite, tree: str) -> Environment:
        """For the commit whose files are in scratch/`tree`."""
        top, inputs = self._scratch / tree, self._context.inputs
        workspace = re.compile(rf"(?<![^:]){re.escape(str(self._context.event.workspace))}(?![^/:])")
        variables = {k: workspace.sub(lambda _: str(top), v) for k, v in self._environment.variables.items()}
        if "PYTHONPATH" in variables:
            variables["PYTHONPATH"] = ":".join(str(top / entry) for entry in variables["PYTHONPATH"].split(":"))
        environment = replace(self._environment, variables=variables)
        if environment.user:
            for folder, subfolders, files in os.walk(top):
                for name in (".", *subfolders, *files):
                    environment.hand_over(f"{folder}/{name}")
        elif not (inputs.setup or inputs.python_version or project.dependency_file(suite.root, top)):
            return environment
        venv = self._scratch / "environments" / tree
        return project.install(suite.root, top, venv, environment, inputs.python_version, inputs.setup)


def _agent_user() -> tuple[int, int] | None:
    try:
        user = pwd.getpwnam(AGENT_USER)
    except KeyError:
        return None
    return (user.pw_uid, user.pw_gid) if os.geteuid() == 0 else None
