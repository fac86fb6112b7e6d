"""What we ask of the project's git repository."""

import os
import subprocess
from pathlib import Path

from eval_core.errors import UsageError
from eval_core.project.paths import top_of


def head_commit(folder: Path) -> str | None:
    """Also in the action's container, which has no git: a workflow's checkout keeps its refs in plain files."""
    if (top := top_of(folder)) is None:
        return None
    try:
        head = (top / ".git/HEAD").read_text().strip()
        return (top / ".git" / head.removeprefix("ref: ")).read_text().strip() if head.startswith("ref: ") else head
    except OSError:
        return _git(top, "rev-parse", "--verify", "HEAD")


def default_branch(top: Path) -> str:
    if remote := _git(top, "symbolic-ref", "--short", "refs/remotes/origin/HEAD"):
        return remote.removeprefix("origin/")
    return "master" if _git(top, "symbolic-ref", "--short", "HEAD") == "master" else "main"


def commit_of(top: Path, ref: str) -> str | None:
    return _git(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")


def check_out(top: Path, commit: str, copy: Path) -> None:
    """Writes that commit's files to `copy`."""
    # Through an index of our own, so that the repository is not touched and export-ignore does not apply.
    index = {"GIT_INDEX_FILE": f"{copy}.index"}
    for arguments in (["read-tree", commit], ["checkout-index", "--all", f"--prefix={copy}/"]):
        if _git(top, *arguments, **index) is None:
            raise UsageError(f"`git {arguments[0]}` failed for {commit}. Check the repository and the disk's space.")


def _git(top: Path, *arguments: str, **variables: str) -> str | None:
    try:
        done = subprocess.run(["git", *arguments], cwd=top, env=os.environ | variables, capture_output=True, text=True)
    except FileNotFoundError:
        return None
    return None if done.returncode else done.stdout.strip()
