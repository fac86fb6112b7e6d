"""Whether a command runs in a copy of the project. Only in a suite that fills the directory do its words decide."""

import os
import re
from collections.abc import Container
from itertools import pairwise
from pathlib import Path

from eval_core.model.suite import Suite

_WORD = re.compile(r"""[^\s"';|&<>()=]+""")
# Each looks in the working directory for its settings, its packages or the program.
_LAUNCHERS = {"npm", "npx", "pnpm", "pnpx", "yarn", "bun", "bunx", "deno", "tsx", "ts-node", "vite-node", "dotenv"}
_LAUNCHERS |= {"uv", "poetry", "pipenv", "pdm", "hatch", "make", "just", "go", "cargo", "bundle", "mvn", "gradlew"}
_OF_NODE = {"--import", "--require", "-r", "--loader", "--experimental-loader", "--env-file", "--run", "."}
_SETTINGS = (".yaml", ".yml", ".toml", ".ini", ".cfg", ".env")
# Such as `echo make it so`, where the word is no program.
_PROGRAM = re.compile(
    r"""(?:^|[;|&(\n"']|\b(?:exec|env|time|then|do|timeout \S+)\s|\s--\s)\s*(?:\w+=\S*\s+)*([\w./-]+)"""
)
_SHEBANG = re.compile(r"#!(\S*/env( -S)? +|\S*/)")
_WRAPPER_BYTES = 1 << 14


def needs_project(suite: Suite, workspace: Container[str]) -> bool:
    agent = suite.agent
    if not agent.command or agent.directory:
        return agent.directory == "project"
    if "GOLDGATE_ROOT" in (command := command_of(suite)):
        return False  # it finds the project by itself
    if not (suite.workspace or agent.setup):
        return True
    wrappers = (_wrapper(suite.root / program) for program in _PROGRAM.findall(command) if "/" in program)
    return _launches(command, suite.root, workspace) or any(map(_is_launch_script, wrappers))


def names_a_script(suite: Suite, workspace: Container[str]) -> bool:
    """Or any other file of the project, which it would not find in an empty directory."""
    command = command_of(suite)
    names = (os.path.normpath(word) for word in _WORD.findall(command) if not os.path.isabs(word))
    return "GOLDGATE_ROOT" not in command and any(os.path.isfile(suite.root / n) for n in names if n not in workspace)


def command_of(suite: Suite) -> str:
    command = suite.agent.command or ""
    return command if isinstance(command, str) else " ".join(command)


def _launches(command: str, root: Path, workspace: Container[str]) -> bool:
    programs, words = _PROGRAM.findall(command), _WORD.findall(command)
    names = {os.path.basename(program) for program in programs}
    if names & _LAUNCHERS or any("node_modules/" in word for word in words):
        return True
    if "node" in names and _OF_NODE.intersection(words[: _first_script(words)]):
        return True
    pairs = list(pairwise(words))
    packages = [word.partition(".")[0] for option, word in pairs if option == "-m"]
    wanted = [f"{folder}{name}{ending}" for name in packages for folder in ("", "src/") for ending in ("", ".py")]
    wanted += [word for earlier, word in pairs if earlier == "cd" or word.endswith(_SETTINGS)]
    return any(
        not os.path.isabs(name) and os.path.exists(root / name) and os.path.normpath(name) not in workspace
        for name in wanted
    )


def _first_script(words: list[str]) -> int:
    """What follows it are the script's own arguments. With `--import ./setup.js`, the option has been seen by then."""
    return next((place for place, word in enumerate(words) if word.endswith(("js", ".ts"))), len(words))


def _wrapper(path: Path) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with path.open(errors="replace") as file:
        return file.read(_WRAPPER_BYTES)


def _is_launch_script(text: str) -> bool:
    """A shell script may start anything. Another script needs the project if its interpreter does."""
    first_line = text.partition("\n")[0]
    if "GOLDGATE_ROOT" in text or not (shebang := _SHEBANG.match(first_line)):
        return False
    interpreter, *options = first_line[shebang.end() :].split() or [""]
    return interpreter.endswith("sh") or interpreter in _LAUNCHERS or bool(_OF_NODE.intersection(options))
