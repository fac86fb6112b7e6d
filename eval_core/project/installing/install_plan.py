"""From a project's files to the commands that install it. A lock is obeyed by the tool that wrote it."""

from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from eval_core.errors import CannotJudge
from eval_core.model.text import quote
from eval_core.project.installing.manifest import LOCKS, UNREAD, Manifest, Toml, dependency_files
from eval_core.project.installing.python_request import python_request
from eval_core.project.paths import folders_up

PIP = ("pip", "install")
# With the versions that it was released with: newer ones of its libraries have broken it.
_PDM = "pdm[locked]"
_NOTHING = "Installing nothing: no file at or above the suite lists Python dependencies."


class InstallStep(NamedTuple):
    """The first word is `sh`, `pip`, `uv`, or the requirement by which another tool is fetched.

    A step that `may_fail` installs only the project's own code, which many agents import from where it lies.
    If it fails, the install ends there.
    """

    words: tuple[str, ...]
    may_fail: bool = False


_ITSELF = InstallStep((*PIP, "--no-deps", "-e", "."), may_fail=True)


class _Recipe(NamedTuple):
    """`unasked` are the dependency groups that the steps leave out."""

    files: list[Path]
    steps: list[InstallStep]
    unasked: tuple[str, ...] = ()


class InstallPlan(NamedTuple):
    """The steps run in `folder`. `unused` are files, relative to the top, that the user may expect to be obeyed."""

    folder: Path
    steps: list[InstallStep]
    python: str
    summary: str
    unused: list[Path]


def plan_install(suite_folder: Path, top: Path, setup: str = "") -> InstallPlan:
    """For the nearest folder at or above the suite that lists dependencies, or else the nearest package."""
    nearest_first = [Manifest(folder) for folder in folders_up(suite_folder, top)]
    listing = next((m for m in nearest_first if _lists_anything(m, top)), None)
    package = next((m for m in nearest_first if m.is_package), None)
    project = listing or package or next((m for m in nearest_first if m.has("pyproject.toml")), nearest_first[-1])
    python = python_request(suite_folder, project, top)
    if setup:
        return InstallPlan(top, [InstallStep(("sh", "-ec", setup))], python, "Installing with the `setup` input.", [])

    def named(file: Path) -> str:
        return quote(file.relative_to(top))

    if mistake := project.pyproject.mistake:
        raise CannotJudge(f"{named(project.folder / 'pyproject.toml')} is not valid TOML: {quote(mistake)}")
    recipe = _recipe(project, top)
    passed = nearest_first[: nearest_first.index(project) + 1] if listing else nearest_first
    # Beside the files that are used, others such as requirements-dev.txt are to be expected.
    others = [file for m in passed for name in (LOCKS if m is listing else LOCKS + UNREAD) for file in _glob(m, name)]
    above = nearest_first[len(passed) :]
    others += [m.folder / lock for m in above if (lock := _lock_of(m)) and _are_linked(m, project, top)]
    unused = [file.relative_to(top) for file in others if file not in recipe.files]
    summary = f"Installing from {' and '.join(map(named, recipe.files))}." if recipe.steps else _NOTHING
    beside = project.requirements and project.folder / project.requirements
    left_out = [
        *([named(beside)] if beside and beside not in recipe.files else []),
        *(f"the group {quote(name)}" for name in recipe.unasked),
        *(f"the extra {quote(name)}" for name in project.pyproject.texts("project.optional-dependencies")),
    ]
    summary += f" Left out: {', '.join(left_out)}." if left_out else ""
    return InstallPlan(project.folder if recipe.steps else top, recipe.steps, python, summary, unused)


def _glob(project: Manifest, pattern: str) -> list[Path]:
    return sorted(project.folder.glob(pattern))


def _are_linked(one: Manifest, other: Manifest, top: Path) -> bool:
    """Whether either is installed as a part of the other."""
    pairs = permutations(project.folder.relative_to(top) for project in (one, other))
    return any(file.parent == end for start, end in pairs for file in dependency_files(top, {start}))


def _lists_anything(project: Manifest, top: Path) -> bool:
    in_pyproject = project.lists_dependencies or project.groups or project.pyproject.mistake
    return bool(in_pyproject or project.requirements or _lock_of(project) or project.workspace_root(top))


def _lock_of(project: Manifest) -> str | None:
    """A lock counts only beside the file that it locks. A Pipfile counts without its lock."""
    pyproject = project.pyproject
    has_tools_own = pyproject.get("tool.uv.dev-dependencies") or pyproject.get("tool.pdm.dev-dependencies")
    if project.has("pyproject.toml") and (project.lists_dependencies or project.groups or has_tools_own):
        for name in ("uv.lock", "poetry.lock", "pdm.lock"):
            if project.has(name):
                return name
    if project.has("Pipfile") and project.has("Pipfile.lock"):
        return "Pipfile.lock"
    if project.has("pylock.toml"):
        return "pylock.toml"
    return "Pipfile" if project.has("Pipfile") and not project.requirements else None


def _recipe(project: Manifest, top: Path) -> _Recipe:
    if root := project.workspace_root(top):
        return _by_uv(project, root)
    lock = _lock_of(project)
    if lock == "uv.lock":
        return _by_uv(project, project)
    is_poetrys = any(project.pyproject.get(f"tool.poetry.{key}") for key in ("dependencies", "group", "source"))
    if lock == "poetry.lock" or (is_poetrys and not lock and not project.requirements):
        return _by_poetry(project, lock)
    if lock is None:
        return _by_pip(project)
    itself = [_ITSELF] if project.is_package else []
    # With no index, this can pass only if the lock has met every requirement already.
    is_static = bool(project.pyproject.get("project.dependencies"))
    up_to_date = [InstallStep((*PIP, "--no-index", "--dry-run", "-r", "pyproject.toml"))] if is_static else []
    steps = {
        "pdm.lock": [InstallStep((_PDM, "lock", "--check")), InstallStep((_PDM, "sync"))],
        "Pipfile.lock": [InstallStep(("pipenv", "install", "--deploy")), *itself],
        "Pipfile": [InstallStep(("pipenv", "install")), *itself],
        "pylock.toml": [InstallStep(("uv", *PIP, "-r", lock)), *up_to_date, *itself],
    }
    return _Recipe([project.folder / lock], steps[lock])


def _by_uv(project: Manifest, root: Manifest) -> _Recipe:
    is_locked, is_whole_workspace = root.has("uv.lock"), project.folder == root.folder and bool(root.members)
    words = ["uv", "sync", *(["--locked"] if is_locked else []), *(["--all-packages"] if is_whole_workspace else [])]
    groups = _default_groups(project) if project.lists_dependencies or root.members else _only_groups(project)
    step = InstallStep((*words, *_group_options(groups)))
    unasked = tuple(name for name in project.groups if name not in groups)
    return _Recipe([root.folder / ("uv.lock" if is_locked else "pyproject.toml")], [step], unasked)


def _default_groups(project: Manifest) -> list[str]:
    chosen = project.pyproject.get("tool.uv.default-groups")
    names = ["dev"] if chosen is None else project.pyproject.texts("tool.uv.default-groups")
    return [name for name in project.groups if chosen == "all" or name in names]


def _only_groups(project: Manifest) -> list[str]:
    """Where groups are all there is, the agent's libraries may be in any of them."""
    has_chosen = project.pyproject.get("tool.uv.default-groups") or project.pyproject.get("tool.uv.conflicts")
    return _default_groups(project) if has_chosen else project.groups


def _group_options(groups: list[str]) -> list[str]:
    return [f"--group={name}" for name in groups]


def tool_requirement(name: str, versions: str) -> str:
    """A tool's own setting may give one version without an operator."""
    return f"{name}=={versions}" if versions[:1].isdigit() else name + versions


def _by_poetry(project: Manifest, lock: str | None) -> _Recipe:
    """Poetry 1 ignores a [project] table, so Poetry 2 would call some of its locks stale."""
    pyproject = project.pyproject
    is_of_first = Toml(project.folder / "poetry.lock").get("metadata.lock-version") in ("1.0", "1.1", "2.0")
    required = "".join(pyproject.texts("tool.poetry.requires-poetry")).replace(" ", "")
    poetry = tool_requirement("poetry", required or (">=1.8,<2" if is_of_first else ">=2"))
    steps = [InstallStep((poetry, "install", "--no-interaction", "--no-root"))]
    if pyproject.get("tool.poetry.package-mode") is not False:
        steps.append(InstallStep((poetry, "install", "--no-interaction", "--only-root"), may_fail=True))
    return _Recipe([project.folder / (lock or "pyproject.toml")], steps)


def _by_pip(project: Manifest) -> _Recipe:
    """The pins are named with what the project lists, so that they hold for that too, or are seen to clash."""
    files = [project.requirements] if project.requirements else []
    pins = ["-r", *files] if files else []
    groups = [] if project.lists_dependencies or files else _only_groups(project)
    needs_no_build = project.pyproject.get("project.dependencies") or not project.is_package
    own = ["-r", "pyproject.toml"] if project.lists_standard_dependencies and needs_no_build else _group_options(groups)
    steps = [InstallStep((*PIP, *pins, *own))] if pins or own else []
    if project.is_package:
        # An app that is deployed from its pins may never be built, and its packaging may have rotted.
        can_do_without = pins or not project.lists_dependencies
        steps = [*([*steps, _ITSELF] if can_do_without else []), InstallStep((*PIP, *pins, "-e", "."))]
    own_file = "pyproject.toml" if project.pyproject.get("project") or not project.has("setup.py") else "setup.py"
    files += [own_file] if project.is_package or own else []
    unasked = tuple(name for name in project.groups if name not in groups)
    return _Recipe([project.folder / name for name in files], steps, unasked)
