"""Which Python a project asks for, as a request that uv takes."""

import re
import sys
from pathlib import Path

from eval_core.project.installing.manifest import Manifest, Toml, text_of
from eval_core.project.paths import folders_up

# pyenv also allows the name of an environment there, which means nothing elsewhere.
_PINNED = re.compile(r"^\s*((?:c?python|pypy)?[-@]?3(?:\.\d+)*t?)", re.MULTILINE)
_IN_SETUP = re.compile(r"""^[^#\n]*\bpython_requires *= *["']?((?:[<>=~!]=? *\d[\d.*]*[, ]*)+)""", re.MULTILINE)
_LOWER_BOUND = re.compile(r"(?:>=?|~=|==)3\.(\d+)")
_POETRY_OPERATORS = {"^": ">={}", "~": "~={}.0", "": "=={}.*", "=": "=={}.*"}


def python_request(suite_folder: Path, project: Manifest, top: Path) -> str:
    """The nearest pin, unless it is above a project that states its own range. Empty if any will do."""
    root = project.workspace_root(top) or project
    ranges = [text for folder in (root.folder, *root.members) for text in _ranges(Manifest(folder))]
    for folder in folders_up(suite_folder, root.folder if ranges else top):
        if pinned := _PINNED.search(text_of(folder / ".python-version")):
            return pinned[1]
    return closest_to_ours(",".join(ranges), sys.version_info.minor) if ranges else ""


def closest_to_ours(specifiers: str, our_minor: int) -> str:
    """Left to itself uv fetches the newest that fits, for which many libraries have no wheels yet."""
    highest = max([our_minor, *map(int, _LOWER_BOUND.findall(specifiers))])
    return f"{specifiers},<3.{highest + 1}"


def _ranges(project: Manifest) -> list[str]:
    pyproject, pipfile = project.pyproject, Toml(project.folder / "Pipfile")
    stated = pyproject.texts("project.requires-python") or _IN_SETUP.findall(project.setup_text)[:1]
    standard = [text.replace(" ", "").rstrip(",") for text in stated]
    others = [*pyproject.texts("tool.poetry.dependencies.python"), *pipfile.texts("requires.python_version")]
    return list(filter(None, [*standard, *map(_from_poetry, others)]))


def _from_poetry(constraint: str) -> str:
    """Of several alternatives the last, which by custom is the newest."""
    terms = re.findall(r"([\^~<>=!]*)\s*(\d[\d.*]*)", constraint.rpartition("|")[2])
    return ",".join(_specifier(operator, version) for operator, version in terms)


def _specifier(operator: str, version: str) -> str:
    if operator not in _POETRY_OPERATORS:
        return operator + version
    if operator == "~" and version.count(".") == 2:
        return f"~={version}"
    return _POETRY_OPERATORS[operator].format(version.removesuffix(".*"))
