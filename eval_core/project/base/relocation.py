"""Pointing what leads into the checkout at the base commit's copy, so that the base does not run the change."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from eval_core.log import log
from eval_core.model.suite import Suite
from eval_core.portable.launch import PACKAGE_FOLDER
from eval_core.project.launchers import command_of
from eval_core.project.paths import folders_up, is_environment

_ROOT = re.compile(r'\$\{?GOLDGATE_ROOT\}?"?/')
_PROGRAM = re.compile(r"(?<![\w./$}-])[\w.][\w./-]*/bin/[\w.-]+")
_IGNORES_PYTHONPATH = re.compile(
    r"python[\d.]*(\s+-\w+)*\s+-[a-zA-Z]*[IE]|\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)|\benv\s+-i"
)


def moved_variables(variables: dict[str, str], top: Path, copy: Path) -> dict[str, str]:
    def move(entry: str) -> str:
        if not os.path.isabs(entry) or not (path := Path(os.path.realpath(entry))).is_relative_to(top):
            return entry
        stays = copy.is_relative_to(path) and path != top
        stays |= any(map(is_environment, (*folders_up(path, top), *Path(entry).parents)))
        if stays:
            return entry
        return str(copy / path.relative_to(top)) + ("/" if entry.endswith("/") else "")

    moved = {name: os.pathsep.join(map(move, value.split(os.pathsep))) for name, value in variables.items()}
    if names := sorted(name for name in moved if moved[name] != variables[name]):
        log.info("For the base commit, these lead into its own files: %s", ", ".join(names))
    # Or the base's `uv run` would install the base's code in the environment that the change is using.
    shares_with_uv = os.path.isabs(moved.get("UV_PROJECT_ENVIRONMENT", ""))
    return moved | ({"UV_NO_SYNC": "1"} if shares_with_uv else {})


def redirecting_imports(variables: dict[str, str], top: Path, copy: Path, scratch: Path) -> dict[str, str]:
    """Every Python started with these takes the project's modules from `copy`."""
    source = Path(__file__).with_name("redirect_imports.py").read_text()
    folder = scratch / f"{copy.name}-startup"
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(f"{source}\nredirect({str(top)!a}, {str(copy)!a}, [{PACKAGE_FOLDER!a}])\n")
    log.info("For the base commit, Python imports from %s what it would from %s", copy, top)
    return variables | {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), variables.get("PYTHONPATH")]))}


def forward_programs(base: Suite, top: Path, copy: Path, own_environment: Path | None) -> None:
    """For a command such as `.venv/bin/python agent.py`.

    A link to the whole environment would let the base's `uv run` reinstall the project in it.
    """
    for word in _PROGRAM.findall(_ROOT.sub(" ", command_of(base))):
        stub = (base.root / word).resolve()
        if stub.exists() or not stub.is_relative_to(copy):
            continue
        if is_environment(environment := top / stub.parents[1].relative_to(copy)):
            program = (own_environment or environment) / "bin" / stub.name
            log.info("For the base commit, %s is %s", word, program)
            stub.parent.mkdir(parents=True, exist_ok=True)
            stub.write_text(f'#!/bin/sh\nexec {shlex.quote(str(program))} "$@"\n')
            stub.chmod(0o755)


def escapes(base: Suite, top: Path) -> Iterator[str]:
    """Ways in which its command could reach the change's code in spite of us."""
    command = command_of(base)
    if _IGNORES_PYTHONPATH.search(command):
        yield "a way to its own modules, since its command drops `PYTHONPATH`: keep that, and use neither `-I` nor `-E`"
    named = re.findall(rf"{re.escape(str(top))}/[^\s\"']*", command)
    if any(not any(map(is_environment, Path(path).parents)) for path in named):
        yield "a way to its own files, since its command names the checkout: use `$GOLDGATE_ROOT`"
