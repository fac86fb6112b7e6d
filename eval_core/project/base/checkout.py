"""Another commit of the project, to be run on the spot."""

import os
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
from eval_core.project.tree import Tracking, Tree


class BaseCommit(NamedTuple):
    """`unpack` writes its files to a new folder. `suite_path` is where git would look for the suite there.

    It `lacks` what is known beforehand not to be its own.
    """

    origin: Origin
    commit: str
    top: Path
    suite_path: Path
    unpack: Callable[[Path], None]
    tracking: Tracking
    lacks: tuple[str, ...] = ()


def base_from_git(suite: Suite, ref: str) -> BaseCommit:
    if (top := top_of(suite.root)) is None:
        raise UsageError(f"--against needs a git repository, and {suite.root} is in none.")
    if not (commit := git.commit_of(top, ref)):
        raise UsageError(
            f"--against {ref}: git is missing, or knows no such commit. In a shallow clone, fetch it first."
        )
    suite_path = git.earlier_name(top, commit, suite.root.relative_to(top) / suite.file)
    tracking = git.tracking(top, commit, is_all_committed=os.environ.get("GITHUB_ACTIONS") == "true")
    unpack = partial(git.check_out, top, commit)
    return BaseCommit(Origin(quote(ref), is_live=True), commit, top, suite_path, unpack, tracking)


def possible_suites(tree: Tree) -> list[str]:
    return [name for name in tree if name.lower().endswith((".yaml", ".yml", ".json"))]


def refusal(origin: Origin, reason: str, detail: str = "") -> CannotJudge:
    return CannotJudge(f"the comparison with {origin.label} is refused: {reason}", detail)
