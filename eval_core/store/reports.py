"""Reports as JSON."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from eval_core.errors import UsageError
from eval_core.model.policy import Accept
from eval_core.model.report import FORMAT, Report
from eval_core.model.run import Origin
from eval_core.project.base.checkout import BaseCommit
from eval_core.store.recordings import Shelf

REPORT = "report.json"
MAX_REPORT_BYTES = 1 << 30


class StoredBaseline(NamedTuple):
    """With `source`, the file that someone picked it from, it is checked to be of this suite.

    Changes that it has not recorded added the `accepted_since`. `base` is the commit before this change,
    and `find_commit` fetches that or another. `recordings` may download them, so it is called once at most.
    """

    report: Report
    origin: Origin
    source: str | None = None
    accepted_since: tuple[Accept, ...] = ()
    base: str | None = None
    find_commit: Callable[[str], BaseCommit | None] = lambda commit: None
    recordings: Callable[[], Shelf | None] = lambda: None


class Header(msgspec.Struct):
    format: int
    recorded: bool = False
    mode: str = "check"
    shard: object = None


def encode_report(report: Report) -> bytes:
    return msgspec.json.encode(report)


def decode_report(data: bytes, source: str) -> Report:
    try:
        version = msgspec.json.decode(data, type=Header).format
        if version > FORMAT:
            raise UsageError(
                f"{source}: this report has format {version}, and this goldgate reads up to {FORMAT}. Upgrade goldgate."
            )
        return msgspec.json.decode(data, type=Report)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UsageError(
            f"{source}: this is damaged, or is not a goldgate report ({error}). "
            "Make a new one with `goldgate run --record`."
        ) from None


def require_baseline(report: Report, source: str) -> Report:
    if report.recorded:
        return report
    if report.regraded:
        why = "it was regraded, not run"
    elif not report.records:
        why = "it was made without --record"
    elif report.shard:
        why = "it is one shard, which `goldgate report` must first merge with the others"
    else:
        why = "its run left cases unjudged, or nothing in it passed"
    raise UsageError(
        f"{source}: this report cannot be a baseline, because {why}. "
        "Make one on your main branch with `goldgate run --record --out baseline`."
    )


def header_of(data: bytes) -> Header:
    try:
        return msgspec.json.decode(data, type=Header)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return Header(0)
