"""Installing a copy of a project, and its dependencies, into an environment of their own."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from eval_core.errors import CannotJudge
from eval_core.log import log
from eval_core.portable.launch import kill_group
from eval_core.project.environment import Environment
from eval_core.project.installing.git_versions import stand_in_for_git
from eval_core.project.installing.install_plan import InstallPlan, InstallStep, tool_requirement
from eval_core.project.installing.manifest import Toml
from eval_core.project.installing.pip_settings import pip_settings
from eval_core.project.paths import folders_up

INSTALL_SECONDS = 1800
NOT_INSTALLED = "The project's own package could not be installed, so its code is imported from the suite's folder."

_KEPT_LOG = 1 << 16
_STALE_LOCK = re.compile(
    r"lock.{0,100} (needs to be updated|is out of date|doesn't satisfy)|changed significantly since", re.IGNORECASE
)


def install(
    plan: InstallPlan, top: Path, venv: Path, environment: Environment, warn: Callable[[str], None] = log.info
) -> Environment:
    """`top` is a copy of the checkout, which is written to and handed over to the environment's user."""
    for_builds = stand_in_for_git(top, environment.variables)
    environment.hand_over_tree(top)
    installer = _Installer(plan, top, venv, environment, for_builds)
    installer.create()
    for step in plan.steps:
        try:
            installer.take(step)
        except CannotJudge as why:
            if not step.may_fail:
                raise
            log.info("%s", why.detail)
            warn(f"{NOT_INSTALLED} A re-run with debug logging says why.")
            break
    return installer.environment


class _Installer:
    def __init__(
        self, plan: InstallPlan, top: Path, venv: Path, environment: Environment, for_builds: dict[str, str]
    ) -> None:
        self._plan, self._top, self._venv = plan, top, venv
        self._python = str(venv / "bin/python")
        variables = {**environment.variables, "VIRTUAL_ENV": str(venv), "UV_PROJECT_ENVIRONMENT": str(venv)}
        self.environment = replace(
            environment, python=self._python, python_origin="it was just installed", variables=variables
        )
        self._pip = pip_settings(variables, plan.folder)
        # Each of these tools would otherwise prefer an environment of its own to the active one, or ask for a keyring.
        self._for_tools = for_builds | {"PDM_PYTHON": self._python, "PDM_CHECK_UPDATE": "0", "CONDA_DEFAULT_ENV": ""}
        self._for_tools |= {"PIPENV_IGNORE_VIRTUALENVS": "0", "POETRY_KEYRING_ENABLED": "false"}
        self._uv = shutil.which("uv", path=os.pathsep.join([os.path.dirname(sys.executable), os.getenv("PATH", "")]))

    def create(self) -> None:
        request = self._plan.python
        if not self._uv:
            if request and not os.path.isabs(request):
                raise CannotJudge(_needs("uv"))
            self._run([request or sys.executable, "-m", "venv", str(self._venv)])
            return
        ours, self._uv = self._uv, self._required_uv(self._uv)
        variables = self.environment.variables
        path, options = [variables.get("PATH", os.defpath), os.path.dirname(ours)], ["--quiet", "--no-project"]
        if self._uv != ours:
            path.insert(0, os.path.dirname(self._uv))
            options.append("--no-config")  # ours still makes the environment, since an older one knows of fewer Pythons
        variables["PATH"] = os.pathsep.join(path)
        self._run([ours, "venv", *options, *(["--python", request] if request else []), str(self._venv)])

    def take(self, step: InstallStep) -> None:
        tool, *arguments = step.words
        if tool == "sh":
            self._run([self._python, "-m", "ensurepip", "--default-pip"])
            self._run(["/bin/sh", *arguments])
        elif tool == "pip" and self._uv:
            options = [*self._pip.options, *(["--no-config"] if self._is_below_anothers_pins() else [])]
            self._run([self._uv, "pip", *arguments, *options, "--python", self._python], self._pip.variables)
        elif tool == "pip":
            # Only uv reads a pyproject.toml as a list of requirements.
            in_pips_terms = shlex.join(arguments).replace("-r pyproject.toml", "-e .")
            self._run([self._python, "-m", "pip", *shlex.split(in_pips_terms)])
        elif tool == "uv" and self._uv:
            # A lock names its own indexes, and uv would call it stale under any other.
            is_locked = "--locked" in arguments
            options, variables = ([], {}) if is_locked else (self._pip.options, self._pip.variables)
            self._run([self._uv, *arguments, *options, "--python", self._python], variables)
        else:
            self._run([self._program(tool), *arguments])

    def _program(self, requirement: str) -> str:
        """Kept apart from the project's environment, whose versions it must not change."""
        name = re.split(r"\W", requirement)[0]
        if not self._uv:
            if found := shutil.which(name):
                return found
            raise CannotJudge(_needs(name))
        home = self._venv.with_name(f"{self._venv.name}-{name}")
        if not home.exists():
            self._run([self._uv, "venv", "--quiet", "--no-config", "--python", sys.executable, str(home)])
            fetch = [self._uv, "pip", "install", "--quiet", "--no-config", *self._pip.options, requirement]
            # The project's constraints are not the tool's.
            variables = {name: value for name, value in self._pip.variables.items() if name != "UV_CONSTRAINT"}
            self._run([*fetch, "--python", f"{home}/bin/python"], variables)
        return f"{home}/bin/{name}"

    def _uv_settings(self) -> Iterator[tuple[Path, Toml, str]]:
        """Nearest first: each folder that has any, its file, and how the keys in that begin."""
        for folder in folders_up(self._plan.folder, self._top):
            if (folder / "uv.toml").is_file():
                yield folder, Toml(folder / "uv.toml"), ""
            elif (pyproject := Toml(folder / "pyproject.toml")).get("tool.uv") is not None:
                yield folder, pyproject, "tool.uv."

    def _required_uv(self, ours: str) -> str:
        required = [text for _, toml, key in self._uv_settings() for text in toml.texts(f"{key}required-version")]
        if not required:
            return ours
        try:
            self._run([ours, "cache", "dir"])
        except CannotJudge:
            return self._program(tool_requirement("uv", required[0]))
        return ours

    def _is_below_anothers_pins(self) -> bool:
        """uv would apply the overrides of an unrelated project above, even to this one's exact pins."""
        for folder, toml, key in self._uv_settings():
            pins = (toml.get(f"{key}{kind}-dependencies") for kind in ("override", "constraint", "exclude"))
            return folder != self._plan.folder and bool(key) and any(pins)
        return False

    def _run(self, command: list[str], variables: dict[str, str] | None = None) -> None:
        log.info("$ %s", shlex.join(command))
        given = self._for_tools | self.environment.variables | (variables or {})
        _run(command, self._plan.folder, replace(self.environment, variables=given))


def _needs(program: str) -> str:
    return f"installing this project's dependencies needs `{program}`, which is not on the PATH"


def _run(command: list[str], folder: Path, environment: Environment) -> None:
    options = environment.process_options(environment.python)
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
        try:
            reason = "installing the project's dependencies failed" if process.wait(INSTALL_SECONDS) else None
        except subprocess.TimeoutExpired:
            reason = f"installing the project's dependencies took over {INSTALL_SECONDS // 60} minutes"
        finally:
            if process.returncode is None:
                kill_group(process.pid)
                process.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - _KEPT_LOG))
        lines = output.read().decode(errors="replace").splitlines()
        # The first line may have been cut, and with it a secret that could no longer be recognised.
        said = "\n".join(lines[1:] if output.tell() > _KEPT_LOG else lines)
    if reason:
        is_stale = _STALE_LOCK.search(" ".join(said.split()))
        raise CannotJudge(
            "the project's lock file is out of date; lock again and commit it" if is_stale else reason, said
        )
    if said:
        log.info("%s", said)
