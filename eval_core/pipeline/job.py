"""What to run, and what to compare it with. The command, the API and the action all get theirs from `build_job`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from eval_core.ci.mode import decide_mode
from eval_core.errors import UsageError
from eval_core.gate.shards import belongs_to
from eval_core.model.case import Case
from eval_core.model.report import Report
from eval_core.model.run import Mode, Shard
from eval_core.model.suite import Suite
from eval_core.pipeline.stored import stored_baseline
from eval_core.project import git
from eval_core.project.base.checkout import BaseCommit, base_from_git
from eval_core.project.environment import Environment
from eval_core.store.reports import StoredBaseline
from eval_core.suite.load import load_suite
from eval_core.suite.select import select
from eval_core.suite.validate import checked

if TYPE_CHECKING:
    from eval_core.ci.context import Context


class Job(Struct, frozen=True, kw_only=True):
    """`cases` are the selected ones, and `folder` is the suite's as reports show it.

    In a `workflow`, the baseline is looked up on GitHub when the job is run. One that `is_live` replays nothing.
    A `shard` has this `share` of the selected cases that are not skipped.
    """

    suite: Suite
    cases: list[Case]
    mode: Mode
    baseline: StoredBaseline | BaseCommit | None
    workflow: "Context | None"
    is_partial: bool
    is_live: bool
    trials: int
    shard: Shard | None
    share: float
    environment: Environment
    commit: str | None
    folder: str


def build_job(
    suite: Suite | str | os.PathLike[str],
    *,
    mode: Mode | None = None,
    baseline: Report | str | os.PathLike[str] | None = None,
    against: str | None = None,
    workflow: "Context | None" = None,
    tags: tuple[str, ...] = (),
    names: tuple[str, ...] = (),
    live: bool = False,
    trials: int = 1,
    shard: str | None = None,
    python: str | None = None,
    limits: Mapping[str, float] | None = None,
) -> Job:
    """Reads the suite and holds the options against it. Nothing is fetched, installed or run."""
    suite = checked(suite) if isinstance(suite, Suite) else load_suite(suite)
    suite = replace(suite, limits=replace(suite.limits, **(limits or {})))
    is_partial = bool(tags or names)
    part = None if shard is None else _parse_shard(shard)
    top = workflow.event.workspace if workflow else Path.cwd()
    mode = decide_mode(mode, workflow, is_partial, has_live_base=against is not None)
    commit = workflow.commit if workflow else git.head_commit(suite.root)
    stored = None if baseline is None else stored_baseline(baseline, suite, mode, commit)
    selected = _selected(suite, tags, names)
    cases = [case for case in selected if part is None or belongs_to(case.name, part)]
    return Job(
        suite=suite,
        mode=mode,
        cases=cases,
        baseline=base_from_git(suite, against) if against is not None else stored,
        workflow=workflow,
        is_partial=is_partial,
        is_live=live,
        trials=trials,
        shard=part,
        share=sum(not case.skip for case in cases) / sum(not case.skip for case in selected),
        environment=Environment(python=python, variables=workflow.agent_variables() if workflow else dict(os.environ)),
        commit=commit,
        folder=f"{suite.root.relative_to(top)}/".removeprefix("./") if suite.root.is_relative_to(top) else "",
    )


def _selected(suite: Suite, tags: tuple[str, ...], names: tuple[str, ...]) -> list[Case]:
    cases = select(suite, tags, names)
    if all(case.skip for case in cases):
        raise UsageError(f"{suite.file}: every selected case is skipped, so there is nothing to run.")
    return cases


def _parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"\s*(\d{1,3})\s*/\s*(\d{1,3})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"A shard is I/N with I from 1 to N, such as 2/4, not `{text}`.")
    return Shard(int(match[1]), int(match[2]))
