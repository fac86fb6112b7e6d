"""The variables of `agent.env_file`. They never enter our own environment."""

import io
import os
import stat
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from eval_core.errors import UsageError
from eval_core.log import log
from eval_core.model.suite import Suite
from eval_core.model.text import quote
from eval_core.portable.trust import BUNDLE_VARIABLES
from eval_core.project.environment import Environment

# Linux starts no program with a variable of more than 128 kB.
MAX_ENV_FILE_BYTES = 120 << 10
# The project's code runs in another directory than the one that these were written for.
_PATHS = ("PYTHONPATH", "GOOGLE_APPLICATION_CREDENTIALS", *BUNDLE_VARIABLES)


def variables_of(suite: Suite, environment: Environment) -> dict[str, str]:
    """All that the file has. Without the file there are none, since CI takes its keys from secrets."""
    if not (name := suite.agent.env_file):
        return {}
    from eval_core.project.base.relocation import moved_variables

    try:
        variables = _parsed(_text_of(_place_of(name, suite.root, environment), environment), environment.variables)
    except FileNotFoundError:
        log.info("`agent.env_file` names %s, which is not there, so the agent has only the environment", name)
        return {}
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"{suite.file}: {quote(name)} in `agent.env_file` cannot be loaded: {why}.") from None
    for key in variables.keys() & _PATHS:
        variables[key] = os.pathsep.join(_located(entry, suite.root) for entry in variables[key].split(os.pathsep))
    log.info("%s sets: %s", name, ", ".join(sorted(variables.keys() - environment.variables.keys())) or "nothing new")
    return moved_variables(variables, *map(Path, environment.moved)) if environment.moved else variables


def with_variables(environment: Environment, variables: Mapping[str, str]) -> Environment:
    """What is set stays. PYTHONPATH grows, since we set that ourselves for the base commit."""
    merged = {**variables, **environment.variables}
    if added := variables.get("PYTHONPATH"):
        merged["PYTHONPATH"] = os.pathsep.join(filter(None, [environment.variables.get("PYTHONPATH"), added]))
    return replace(environment, variables=merged)


def _located(entry: str, root: Path) -> str:
    return str(root / entry) if entry and os.path.exists(root / entry) else entry


def _place_of(name: str, root: Path, environment: Environment) -> Path:
    """Both commits share a file that is outside the repository."""
    if environment.moved:
        checkout, copy = map(Path, environment.moved)
        if not Path(os.path.normpath(root / name)).is_relative_to(copy):
            root = checkout / root.relative_to(copy)
    return root / name


def _text_of(path: Path, environment: Environment) -> str:
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("it is no regular file")
        # In the action we can read what the agent must not, and a link could lead there. Its own files are its user's.
        if environment.user and status.st_uid != environment.user[0]:
            raise ValueError("it is outside the checkout")
        data = file.read(MAX_ENV_FILE_BYTES + 1)
    if len(data) > MAX_ENV_FILE_BYTES:
        raise ValueError(f"it is over {MAX_ENV_FILE_BYTES >> 10} kB")
    text = data.decode("utf-8-sig", errors="replace")
    if "\0" in text or "\ufffd" in text:
        raise ValueError("it is not UTF-8 text; save it as that")
    return text


def _parsed(text: str, exported: Mapping[str, str]) -> dict[str, str]:
    """Not `dotenv_values`, which would fill in ${NAME} from our own environment, and so from the action's token."""
    from dotenv.parser import parse_stream
    from dotenv.variables import parse_variables

    variables: dict[str, str] = {}
    for line in parse_stream(io.StringIO(text, newline=None)):
        written = line.original.string
        number = line.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        if line.error or "=" in (line.key or ""):
            raise ValueError(f"line {number} is not NAME=value")
        if line.key and line.value is not None:
            known = {**variables, **exported}
            variables[line.key] = "".join(atom.resolve(known) for atom in parse_variables(line.value))
            if sum(map(len, variables.values())) > MAX_ENV_FILE_BYTES:
                raise ValueError(f"at line {number}, its values grow past {MAX_ENV_FILE_BYTES >> 10} kB")
    return variables
