"""What to run, and what to compare it with."""

import re
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, field

from eval_core.errors import CannotJudge, UsageError
from eval_core.gate.shards import belongs_to
from eval_core.model.case import Case
from eval_core.model.report import Report
from eval_core.model.run import Mode, Origin, Shard
from eval_core.model.suite import Suite
from eval_core.runner.environment import Environment
from eval_core.suite.select import select


class Stored(Struct, frozen=True):
    """A baseline report. With `source`, the file that someone picked it from, it is checked to be of this suite."""

    report: Report
    origin: Origin
    source: str | None = None


class Live(Struct, frozen=True):
    """Another commit's suite, to be run on the spot in place of a stored baseline."""

    suite: Suite
    environment: Environment
    origin: Origin
    commit: str


class Job(Struct, frozen=True, kw_only=True):
    """`folder` is the suite's folder as reports show it. `progress` gets the trials done and planned so far.

    `while_starting` is work to get done while the first worker starts.
    """

    suite: Suite
    mode: Mode = "check"
    baseline: Stored | Live | None = None
    introduces_suite: bool = False
    tags: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    trials: int = 1
    shard: Shard | None = None
    environment: Environment = field(default_factory=Environment)
    commit: str | None = None
    folder: str = ""
    progress: Callable[[int, int], None] = lambda done, planned: None
    while_starting: Callable[[], None] = lambda: None


def refusal(origin: Origin, reason: str, detail: str = "") -> CannotJudge:
    return CannotJudge(f"the comparison with {origin.label} is refused: {reason}", detail)


def selected_cases(job: Job) -> list[Case]:
    if job.mode != "check" and (job.tags or job.names):
        raise UsageError("Part of a suite cannot be recorded. Drop --tag and --case, or drop --record.")
    cases = select(job.suite, job.tags, job.names)
    if all(case.skip for case in cases):
        raise UsageError(f"{job.suite.file}: every selected case is skipped, so there is nothing to run.")
    return [case for case in cases if job.shard is None or belongs_to(case.name, job.shard)]


def folder_of(suite: Suite, top: Path) -> str:
    return f"{suite.root.relative_to(top)}/".removeprefix("./") if suite.root.is_relative_to(top) else ""


def parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"\s*(\d{1,3})\s*/\s*(\d{1,3})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"A shard is I/N with I from 1 to N, such as 2/4, not `{text}`.")
    return Shard(int(match[1]), int(match[2]))
