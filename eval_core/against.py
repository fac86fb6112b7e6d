"""Making another commit of the project ready to run beside this one."""

from pathlib import Path

from msgspec.structs import replace

from eval_core import git, project
from eval_core.errors import CannotJudge, UsageError
from eval_core.job import Job, Live, refusal
from eval_core.model.run import Origin
from eval_core.model.suite import Suite
from eval_core.model.text import quote
from eval_core.paths import top_of
from eval_core.runner.environment import Environment, find_python
from eval_core.suite.load import load_suite

# Untracked, but needed to run, and the same for both commits when their dependency files are.
_BORROWED = (".env", "node_modules")


def from_git(job: Job, ref: str, scratch: Path) -> Live | None:
    """None if that commit has no such suite."""
    suite, environment = job.suite, job.environment
    if job.mode != "check":
        raise UsageError("--against runs the base only in part, so it cannot carry a record forward. Use --baseline.")
    if (top := top_of(suite.root)) is None:
        raise UsageError(f"--against needs a git repository, and {suite.root} is in none.")
    commit = git.check_out(top, ref, scratch / "base")
    return on_this_machine(suite, top, scratch, environment, Origin(quote(ref), is_live=True), commit)


def on_this_machine(
    suite: Suite, top: Path, scratch: Path, environment: Environment, origin: Origin, commit: str
) -> Live | None:
    """For a commit whose files are in `scratch`/base. It shares our environment only if it declares the same."""
    copy = scratch / "base"
    for name in _BORROWED:
        for folder in {top, suite.root}:
            link = copy / folder.relative_to(top) / name
            if (folder / name).exists() and link.parent.is_dir() and not link.exists():
                link.symlink_to(folder / name)
    if (base := load_base_suite(suite, top, copy, origin)) is None:
        return None
    differing = project.differing_dependencies(suite.root, top, copy)
    if not differing:
        same = replace(environment, python=find_python(suite, environment))
        return Live(base, moved_to(same, top, copy), origin, commit)
    file = project.dependency_file(base.root, copy)
    installable = {"pyproject.toml", "uv.lock"} if file and file.name != "requirements.txt" else set()
    if file is None or any(name.name not in installable and name.suffix != ".txt" for name in differing):
        raise refusal(origin, f"its dependencies differ ({quote(differing[0])}), and goldgate cannot install those")
    try:
        own = project.install(base.root, copy, scratch / "venv", environment)
    except CannotJudge as why:
        raise refusal(origin, why.reason, why.detail) from None
    return Live(base, moved_to(own, top, copy), origin, commit)


def load_base_suite(suite: Suite, top: Path, copy: Path, origin: Origin) -> Suite | None:
    path = copy / suite.root.relative_to(top) / suite.file
    if not path.is_file():
        return None
    if suite.agent.http:
        raise refusal(origin, "an `http` agent is a running service, which would answer for both commits")
    try:
        return load_suite(path)
    except UsageError as error:
        raise refusal(origin, "its suite file has mistakes", str(error)) from None


def moved_to(environment: Environment, top: Path, copy: Path) -> Environment:
    return replace(environment, moved=(str(top), str(copy)))
