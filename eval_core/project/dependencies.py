"""A project's dependencies: which files declare them, and installing them into an environment of their own."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from msgspec.structs import replace

from eval_core.errors import CannotJudge
from eval_core.log import log
from eval_core.portable.launch import kill_group
from eval_core.project.environment import Environment
from eval_core.project.paths import folders_up

INSTALL_SECONDS = 1800

_INSTALLABLE = ("uv.lock", "pyproject.toml", "requirements.txt")
_LOCKS = ("poetry.lock", "pdm.lock", "Pipfile.lock", "setup.py", "setup.cfg", "environment.yml", ".python-version")
_FOREIGN = ("package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "go.sum", "Cargo.lock", "Gemfile.lock")
_KEPT_LOG = 1 << 16


def _declared(pyproject: Path) -> dict[str, object]:
    """What in a pyproject.toml bears on what is installed. Many hold only the settings of tools."""
    try:
        data = tomllib.loads(pyproject.read_text(encoding="utf-8-sig"))
    except ValueError:
        return {"unreadable": pyproject.read_bytes()}
    project, tools = data.get("project", {}), data.get("tool", {})
    parts = {key: project.get(key) for key in ("dependencies", "optional-dependencies", "requires-python")}
    parts["dynamic"] = "dependencies" in project.get("dynamic", ())
    parts |= {"groups": data.get("dependency-groups"), "uv": tools.get("uv"), "poetry": tools.get("poetry")}
    return {key: value for key, value in parts.items() if value}


def differing_dependencies(suite_folder: Path, top: Path, other_folder: Path, other_top: Path) -> list[Path]:
    """The dependency files, relative to the top, that are not the same in two checkouts."""

    def content(file: Path) -> object:
        return None if not file.is_file() else _declared(file) if file.name == "pyproject.toml" else file.read_bytes()

    names: set[Path] = set()
    suites = (suite_folder.relative_to(top), other_folder.relative_to(other_top))
    for folder in {folder for suite in suites for folder in (suite, *suite.parents)}:
        names |= {folder / name for name in (*_INSTALLABLE, *_LOCKS, *_FOREIGN)}
        for tree in (top, other_top):
            for pattern in ("requirements*.txt", "requirements/*.txt", "constraints*.txt"):
                names |= {file.relative_to(tree) for file in (tree / folder).glob(pattern)}
    return sorted(name for name in names if (content(top / name) or None) != (content(other_top / name) or None))


def dependency_file(suite_folder: Path, top: Path) -> Path | None:
    """The nearest one that we can install from."""
    for file in (folder / name for folder in folders_up(suite_folder, top) for name in _INSTALLABLE):
        if file.is_file() and (
            file.name != "pyproject.toml"
            or _declared(file).keys() & {"dependencies", "dynamic", "poetry", "unreadable"}
        ):
            # A member of a uv workspace is locked at the workspace's root.
            locks = (folder / "uv.lock" for folder in folders_up(file.parent, top) if file.name == "pyproject.toml")
            return file.with_name("uv.lock") if any(lock.is_file() for lock in locks) else file
    return None


def install(
    suite_folder: Path, top: Path, venv: Path, environment: Environment, version: str = "", setup: str = ""
) -> Environment:
    """Into `venv`, from `setup` or else the nearest dependency file. `version` is any Python request that uv takes."""
    uv = shutil.which("uv", path=os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")]))
    file = None if setup else dependency_file(suite_folder, top)
    if not uv and (version or (file and file.name == "uv.lock")):
        raise CannotJudge("installing this project's dependencies needs `uv`, which is not on the PATH")
    python = str(venv / "bin/python")
    variables = {**environment.variables, "VIRTUAL_ENV": str(venv), "UV_PROJECT_ENVIRONMENT": str(venv)}
    if uv:
        variables["PATH"] = os.pathsep.join([variables.get("PATH", os.defpath), os.path.dirname(uv)])
        request = ["--python", version] if version else []
        commands = [[uv, "venv", "--quiet", *request, str(venv)]]
        commands += [[python, "-m", "ensurepip", "--default-pip"]] if setup else []
        pip = [uv, "pip", "install", "--python", python]
    else:
        commands, pip = [[sys.executable, "-m", "venv", str(venv)]], [python, "-m", "pip", "install"]
    if setup:
        commands.append(["/bin/sh", "-ec", setup])
    elif file and file.name == "uv.lock":
        commands.append([str(uv), "sync", "--locked", "--python", python])
    elif file and (file.name == "requirements.txt" or (uv and not _is_package(file))):
        commands.append([*pip, "-r", file.name])
    elif file:
        commands.append([*pip, "-e", "."])
    installed = replace(environment, python=python, python_origin="it was just installed", variables=variables)
    source = "the `setup` input" if setup else file.relative_to(top) if file else None
    log.info(
        "Installing %s", f"from {source}" if source else "nothing: no file at or above the suite lists dependencies"
    )
    for command in commands:
        log.info("$ %s", shlex.join(command))
        _run(command, file.parent if file else top, installed)
    return installed


def _is_package(pyproject: Path) -> bool:
    return b"[build-system]" in pyproject.read_bytes()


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
        # The first line may have been cut, and with it a secret that could no longer be recognised.
        lines = output.read().decode(errors="replace").splitlines()
        said = "\n".join(lines[output.tell() > _KEPT_LOG :])
    if reason:
        raise CannotJudge(reason, said)
    if said:
        log.info("%s", said)
