"""What we ask of the project's git repository."""

import os
import subprocess
import tempfile
from pathlib import Path

from eval_core.errors import UsageError
from eval_core.project.paths import top_of
from eval_core.project.tree import Tracking, Tree, TreeEntry


def head_commit(folder: Path) -> str | None:
    """Also in the action's container, which has no git: a workflow's checkout keeps its refs in plain files."""
    if (top := top_of(folder)) is None:
        return None
    try:
        head = (top / ".git/HEAD").read_text().strip()
        return (top / ".git" / head.removeprefix("ref: ")).read_text().strip() if head.startswith("ref: ") else head
    except OSError:
        return ask(top, "rev-parse", "--verify", "HEAD")


def default_branch(top: Path) -> str:
    if remote := ask(top, "symbolic-ref", "--short", "refs/remotes/origin/HEAD"):
        return remote.removeprefix("origin/")
    return "master" if ask(top, "symbolic-ref", "--short", "HEAD") == "master" else "main"


def commit_of(top: Path, ref: str) -> str | None:
    return ask(top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")


def check_out(top: Path, commit: str, copy: Path) -> None:
    """Writes that commit's files to `copy`. An LFS file that cannot be fetched is left as its pointer."""
    with tempfile.TemporaryDirectory(prefix="goldgate-") as folder:
        # Through an index of our own, so that the repository is not touched and export-ignore does not apply.
        variables = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_LFS_SKIP_DOWNLOAD_ERRORS": "1"}
        copy.mkdir(parents=True, exist_ok=True)
        _require(top, "read-tree", commit, **variables)
        _require(top, "checkout-index", "--all", f"--prefix={copy}/", **variables)


def tracking(top: Path, commit: str, is_all_committed: bool) -> Tracking:
    base = _tree(_require(top, "ls-tree", "-rz", commit), sha_column=2)
    head = _tree(_require(top, "ls-files", "-z", "--stage"), sha_column=1)
    if is_all_committed:
        return Tracking(base, head)
    others = _require(top, "ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
    return Tracking(base, head, frozenset(name.rstrip("/") for name in others.split("\0") if name))


def earlier_name(top: Path, commit: str, path: Path) -> Path:
    """What that commit calls the file, as far as git can tell."""
    listing = ask(top, "diff-index", "-z", "--name-status", "--find-renames", "--diff-filter=R", commit, "--") or ""
    fields = listing.split("\0")
    return Path(dict(zip(fields[2::3], fields[1::3], strict=True)).get(str(path), path))


def lfs_store(top: Path) -> Path:
    return top / (ask(top, "rev-parse", "--git-common-dir") or ".git") / "lfs/objects"


def _tree(listing: str, sha_column: int) -> Tree:
    rows = (row.split("\t", 1) for row in listing.split("\0") if row)
    return {path: TreeEntry(facts.split()[0], facts.split()[sha_column]) for facts, path in rows}


def _require(top: Path, *arguments: str, **variables: str) -> str:
    if (output := ask(top, *arguments, **variables)) is None:
        raise UsageError(f"`git {arguments[0]}` failed in {top}. Check the repository and the disk's space.")
    return output


def ask(top: Path, *arguments: str, **variables: str) -> str | None:
    """None if git fails, or is missing."""
    try:
        done = subprocess.run(["git", *arguments], cwd=top, env=os.environ | variables, capture_output=True)
    except FileNotFoundError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")
