"""Another commit of the project, to be run on the spot."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from eval_core.errors import CannotJudge, UsageError
from eval_core.model.run import Origin
from eval_core.model.suite import Suite
from eval_core.model.text import quote
from eval_core.project import git
from eval_core.project.paths import top_of


class BaseCommit(NamedTuple):
    """`unpack` writes its files to a new folder. Its suite is at `suite_path` there, unless it `may_lack_suite`."""

    origin: Origin
    commit: str
    top: Path
    suite_path: Path
    unpack: Callable[[Path], None]
    may_lack_suite: bool = False


def base_from_git(suite: Suite, ref: str) -> BaseCommit:
    if (top := top_of(suite.root)) is None:
        raise UsageError(f"--against needs a git repository, and {suite.root} is in none.")
    if not (commit := git.commit_of(top, ref)):
        raise UsageError(
            f"--against {ref}: git is missing, or knows no such commit. In a shallow clone, fetch it first."
        )
    suite_path = suite.root.relative_to(top) / suite.file
    unpack = partial(git.check_out, top, commit)
    return BaseCommit(Origin(quote(ref), is_live=True), commit, top, suite_path, unpack, may_lack_suite=True)


def refusal(origin: Origin, reason: str, detail: str = "") -> CannotJudge:
    return CannotJudge(f"the comparison with {origin.label} is refused: {reason}", detail)
