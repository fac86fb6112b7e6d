"""What one folder's files say about dependencies, and whether two checkouts say the same."""

import os
import re
import tomllib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from eval_core.project.paths import folders_up

LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml")
REQUIREMENTS = ("requirements.txt", "requirements.lock")
# Python's dependencies, but not in a form that says what to install, or not one that we install from.
UNREAD = ("requirements*.txt", "requirements*.in", "requirements/*.txt", "environment.y*ml", "pixi.toml")
FOREIGN = (
    *("package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "go.sum", "Cargo.lock"),
    *("Gemfile.lock", "environment.yml", "environment.yaml", "conda-lock.yml", "pixi.toml", "pixi.lock"),
)
_SETTINGS = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "uv.toml", "poetry.toml", "pdm.toml")
_COMPARED = (*LOCKS, *REQUIREMENTS, *UNREAD, *FOREIGN, *_SETTINGS, "constraints*.txt", ".python-version")
_LISTS = (
    "project.dependencies",
    "tool.poetry.dependencies",
    "tool.poetry.dev-dependencies",
    "tool.poetry.group",
)
_BEARS_ON_INSTALL = (
    *_LISTS,
    *("project.optional-dependencies", "project.requires-python", "dependency-groups", "tool.uv"),
    *("tool.poetry.source", "tool.poetry.extras", "tool.pdm.dev-dependencies", "tool.pdm.source"),
    *("tool.pdm.resolution", "tool.setuptools.dynamic.dependencies", "tool.hatch.metadata.hooks"),
)
# In a requirements file: another such file, or a project in a folder.
_INCLUDED = re.compile(r"^\s*(?:(?:-[rce]|--requirement|--constraint|--editable)[\s=]*|(?=\.))([^\s\[]+)", re.MULTILINE)


def text_of(file: Path) -> str:
    """Empty if there is no such file."""
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""


class Toml:
    """A missing file is an empty one. So is one with a `mistake`."""

    def __init__(self, file: Path) -> None:
        self._data: dict[str, Any] = {}
        self.mistake = ""
        try:
            self._data = tomllib.loads(text_of(file))
        except ValueError as error:
            self.mistake = str(error)

    def get(self, path: str) -> Any:
        value: Any = self._data
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def texts(self, path: str) -> list[str]:
        """A string, a list's strings or a table's keys."""
        value = self.get(path)
        return [item for item in (value if isinstance(value, list | dict) else [value]) if isinstance(item, str)]


class Manifest:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pyproject = Toml(folder / "pyproject.toml")

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    @cached_property
    def setup_text(self) -> str:
        """Of setup.py and setup.cfg. Some projects have a `setup.py` that only sets up their data."""
        script = text_of(self.folder / "setup.py")
        is_packaging = re.search("setuptools|distutils", script) or self.pyproject.get("build-system")
        return script + text_of(self.folder / "setup.cfg") if is_packaging else ""

    @property
    def is_package(self) -> bool:
        get = self.pyproject.get
        if get("tool.uv.package") is False or get("tool.poetry.package-mode") is False:
            return False
        return bool(get("build-system") or get("tool.uv.package") or self.setup_text)

    @property
    def lists_standard_dependencies(self) -> bool:
        is_dynamic = "dependencies" in self.pyproject.texts("project.dynamic") and not self.pyproject.get("tool.poetry")
        return bool(self.pyproject.get("project.dependencies")) or is_dynamic

    @property
    def lists_dependencies(self) -> bool:
        """The project's own, as against those of its groups and extras."""
        in_setup = re.search("install[_-]requires", self.setup_text)
        return bool(self.lists_standard_dependencies or any(map(self.pyproject.get, _LISTS)) or in_setup)

    @property
    def groups(self) -> list[str]:
        return self.pyproject.texts("dependency-groups")

    @property
    def requirements(self) -> str | None:
        return next(filter(self.has, REQUIREMENTS), None)

    @cached_property
    def members(self) -> list[Path]:
        """Of the uv workspace whose root this is."""

        def matched(key: str) -> set[Path]:
            patterns = (os.path.normpath(pattern) for pattern in self.pyproject.texts(f"tool.uv.workspace.{key}"))
            return {path for p in patterns if p != "." and not os.path.isabs(p) for path in self.folder.glob(p)}

        return sorted(path for path in matched("members") - matched("exclude") if (path / "pyproject.toml").is_file())

    def workspace_root(self, top: Path) -> "Manifest | None":
        above = map(Manifest, folders_up(self.folder, top))
        return next((m for m in above if m.members and self.folder in (m.folder, *m.members)), None)


def differing_dependencies(suite_folder: Path, top: Path, other_folder: Path, other_top: Path) -> list[Path]:
    """The dependency files, relative to the top, that are not the same in two checkouts."""
    suites = (suite_folder.relative_to(top), other_folder.relative_to(other_top))
    folders = {folder for suite in suites for folder in (suite, *suite.parents)}
    names = {name for tree in (top, other_top) for name in dependency_files(tree, folders)}
    return sorted(name for name in names if _content(top / name) != _content(other_top / name))


def dependency_files(top: Path, folders: set[Path]) -> set[Path]:
    """Those in the folders, and all that they lead to."""
    seen: set[Path] = set()
    waiting = [top / folder for folder in folders]
    while waiting:
        path = Path(os.path.normpath(waiting.pop()))
        if path not in seen and path.is_relative_to(top):
            seen.add(path)
            waiting += _named_by(path)
    return {path.relative_to(top) for path in seen if path.is_file()}


def _named_by(path: Path) -> Iterator[Path]:
    if path.is_dir():
        manifest = Manifest(path)
        pyproject = manifest.pyproject
        yield from (file for pattern in _COMPARED for file in path.glob(pattern))
        yield from manifest.members
        for key in ("setuptools.dynamic.dependencies.file", "hatch.metadata.hooks.requirements_txt.files"):
            yield from (path / name for name in pyproject.texts(f"tool.{key}"))
        for table in (pyproject.get("tool.uv.sources"), pyproject.get("tool.poetry.dependencies")):
            sources = table.values() if isinstance(table, dict) else ()
            yield from (path / str(s["path"]) for s in sources if isinstance(s, dict) and "path" in s)
    elif path.suffix in (".txt", ".in"):
        yield from (path.parent / name for name in _INCLUDED.findall(text_of(path)))


def _content(file: Path) -> object:
    """Of a pyproject.toml, only what bears on an install. Many hold only the settings of tools."""
    if file.name == "pyproject.toml" and not (pyproject := Toml(file)).mistake:
        parts = {key: pyproject.get(key) for key in _BEARS_ON_INSTALL}
        parts["dynamic"] = "dependencies" in pyproject.texts("project.dynamic")
        return {key: value for key, value in parts.items() if value}
    return file.read_bytes() if file.is_file() else b""
