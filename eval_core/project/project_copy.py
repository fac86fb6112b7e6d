"""The copy of the project that each trial of a command has, so that its writes do not reach the real one."""

import os
import re
import tempfile
from pathlib import Path

from eval_core.errors import CannotJudge
from eval_core.log import log
from eval_core.model.suite import Suite
from eval_core.model.text import quote
from eval_core.portable.layout import ProjectCopy, Source
from eval_core.project.environment import Environment
from eval_core.project.paths import folders_up, holds_reports, is_environment, top_of
from eval_core.project.workspace_files import MAX_WORKSPACE_FILES

# Files and bytes. Each concurrent trial has a copy, and looks at each of its files before it starts.
WHOLE_REPOSITORY = (5_000, 100 << 20)
ONE_PACKAGE = (MAX_WORKSPACE_FILES, 1 << 30)

_MANIFESTS = ("package.json", "pyproject.toml", "deno.json", "go.mod", "Cargo.toml", "Gemfile")
_CACHES = re.compile(
    r"__pycache__|goldgate-out|\.(git|tox|nox|next|turbo|hypothesis|(mypy|pytest|ruff|import_linter)_cache)"
)
_CACHES_OF_PACKAGES = (".cache", ".vite", ".tmp")


class _TooLarge(Exception):
    pass


def copy_for(suite: Suite, environment: Environment, workspace: dict[str, str | None]) -> ProjectCopy:
    """The whole repository if it is small. Otherwise the suite's package, among links to the other folders."""
    top = Path(environment.top or (environment.moved[1] if environment.moved else top_of(suite.root) or suite.root))
    with_manifest = (f for f in folders_up(suite.root, top) if any((f / name).exists() for name in _MANIFESTS))
    package = next(with_manifest, suite.root)
    attempts = [(package, ONE_PACKAGE)] if package == top else [(top, WHOLE_REPOSITORY), (package, ONE_PACKAGE)]
    for copied, limits in attempts:
        try:
            sources = _Lister(top, copied, _withheld(suite), environment, limits).sources
        except _TooLarge:
            continue
        log.info("Each trial has a copy of %s, which has %d files, folders and links", copied, len(sources))
        inside = suite.root.relative_to(top)
        sources |= {str(inside / name): source for name, source in workspace.items()}
        root = os.path.join("", *inside.parts)
        return ProjectCopy(sources, root, root, _variables(suite, environment, top))
    raise CannotJudge(
        f"the command needs a copy of {quote(package.name)}, which holds over {ONE_PACKAGE[0]:,} files or 1 GB; "
        "move large data elsewhere, or set `agent.directory` to `empty` and start the command from `$GOLDGATE_ROOT`",
        in_agent=True,
    )


def set_aside(copy: ProjectCopy, workspace: dict[str, str | None]) -> ProjectCopy:
    """Beside a directory that has only the workspace, so that what a script writes beside itself is the trial's."""
    # Its path starts with that of the trial's directory, which a replay already knows to vary.
    inside, aside = "work", "work-project"
    sources: dict[str, Source] = {inside: None, aside: None}
    sources |= {f"{inside}/{name}": source for name, source in workspace.items()}
    sources |= {f"{aside}/{name}": source for name, source in copy.sources.items()}
    return ProjectCopy(sources, inside, os.path.normpath(f"{aside}/{copy.root}"), copy.variables)


def _withheld(suite: Suite) -> set[str]:
    """The answers, and the files that checks look for: one that an earlier run left must not pass for the agent's."""
    expected = {name for case in suite.cases for checks in case.all_checks for name in checks.expected_files or ()}
    return {os.path.normpath(suite.root / name) for name in suite.files | expected} - {str(suite.root)}


def _variables(suite: Suite, environment: Environment, top: Path) -> dict[str, str]:
    """Or `uv run` would make an environment in each trial, or point the project's own at the copy."""
    venv = environment.variables.get("UV_PROJECT_ENVIRONMENT", "")
    if not os.path.isabs(venv):
        checkout = Path(environment.moved[0]) if environment.moved else top
        nearby = (checkout / folder.relative_to(top) / (venv or ".venv") for folder in folders_up(suite.root, top))
        venv = next(map(str, filter(is_environment, nearby)), "")
    return {"UV_PROJECT_ENVIRONMENT": venv, "VIRTUAL_ENV": venv, "UV_NO_SYNC": "1"} if venv else {}


class _Lister:
    """Libraries are linked, and so are the folders of `top` that are not on the way to what is `copied`."""

    def __init__(
        self, top: Path, copied: Path, withheld: set[str], environment: Environment, limits: tuple[int, int]
    ) -> None:
        self.sources: dict[str, Source] = {}
        self._top, self._copied, self._withheld = f"{top}/", f"{copied}/", withheld
        # In the action, the copies of both commits lie side by side.
        self._lender = environment.moved[0] if environment.moved else environment.top and str(top.parent)
        self._files_left, self._bytes_left = limits
        self._add_folder(str(top), "")

    def _add_folder(self, path: str, prefix: str) -> None:
        for entry in _entries(path):
            name = prefix + entry.name
            place = self._top + name
            if _CACHES.fullmatch(entry.name) or place in self._withheld:
                continue
            if entry.name == "node_modules" and entry.is_dir():
                self._add_packages(os.path.realpath(entry), name)
            elif entry.is_symlink() and not self._is_lent(entry):
                self._add_link(entry.path, name)
            elif entry.is_file():
                self._add_file(entry, name)
            elif not entry.is_dir() or _is_ours(entry):
                continue
            elif _is_installed(Path(entry)) or not self._is_copied(f"{place}/"):
                self.sources[name] = {"link": entry.path}
            else:
                self.sources[name] = None
                self._add_folder(entry.path, f"{name}/")

    def _is_copied(self, folder: str) -> bool:
        return folder.startswith(self._copied) or self._copied.startswith(folder)

    def _is_lent(self, link: os.DirEntry[str]) -> bool:
        """The base commit borrows large data by a link, through which a trial would write to the checkout."""
        destination = f"{os.readlink(link)}/"
        is_outward = link.path.startswith(self._top) and not destination.startswith(self._top)
        return bool(self._lender) and is_outward and destination.startswith(f"{self._lender}/")

    def _add_packages(self, path: str, name: str) -> None:
        """One link each, so that the folder itself is the trial's, and the project's own packages are the copy's."""
        self.sources[name] = None
        for entry in _entries(path):
            inner = f"{name}/{entry.name}"
            if entry.name in _CACHES_OF_PACKAGES:
                continue
            if entry.is_symlink():
                self._add_link(entry.path, inner)
            elif entry.is_file():
                self.sources[inner] = entry.path
            elif entry.name.startswith("@") or entry.name == ".bin":
                self._add_packages(entry.path, inner)
            else:
                self.sources[inner] = {"link": entry.path}

    def _add_link(self, path: str, name: str) -> None:
        """One to the project's files leads to the copy's."""
        destination = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path)))
        if f"{destination}/".startswith(self._top):
            destination = os.path.relpath(destination, os.path.dirname(self._top + name))
        self.sources[name] = {"link": destination}

    def _add_file(self, entry: os.DirEntry[str], name: str) -> None:
        self._files_left -= 1
        self._bytes_left -= entry.stat().st_size
        if self._files_left < 0 or self._bytes_left < 0:
            raise _TooLarge
        if os.access(entry, os.R_OK):
            self.sources[name] = entry.path


def _entries(path: str) -> list[os.DirEntry[str]]:
    return list(os.scandir(path)) if os.access(path, os.R_OK | os.X_OK) else []


def _is_installed(folder: Path) -> bool:
    """Build tools such as Cargo tag the folder that they can make again, and it may take gigabytes."""
    return is_environment(folder) or os.path.exists(folder / "CACHEDIR.TAG")


def _is_ours(folder: os.DirEntry[str]) -> bool:
    """Reports, or other trials' directories."""
    is_temporary = folder.name.startswith("goldgate-") and os.path.samefile(Path(folder).parent, tempfile.gettempdir())
    return is_temporary or holds_reports(folder.path)
