"""Which cases were the same as main, and why the others ran live. A replay is evidence, and is never called proof."""

from collections import defaultdict
from typing import NamedTuple

from eval_core.model.report import CaseResult, Report
from eval_core.model.text import counted, listed


class LiveGroup(NamedTuple):
    """Cases with one reason. `lines` are the diff of the one named `example`."""

    title: str
    names: str
    example: str
    lines: str
    blocks: bool

    @property
    def line(self) -> str:
        return f"{self.title} · {self.names}" if self.names else self.title


def is_all_same(report: Report) -> bool:
    return 0 < report.summary.same == report.summary.total - report.summary.skipped


def sameness(report: Report) -> str:
    """Empty where replay has nothing to say."""
    if report.mode != "check":
        return _will_replay(report)
    if not (trials := [case.replay.trials for case in report.cases if case.same and case.replay]):
        return ""
    runs = counted(max(trials), "recorded run")
    if min(trials) < max(trials):
        runs = f"{min(trials)} to {runs}"
    if not is_all_same(report):
        return f"{counted(len(trials), 'case')} {'was' if len(trials) == 1 else 'were'} the same as main, on {runs}"
    is_free = not (report.spending and report.spending.total.calls)
    return f"Same as main on {runs} of each case" + ("; no model was called" if is_free else "")


def _will_replay(report: Report) -> str:
    replays = [case.replay for case in report.cases if case.replay and not case.skip]
    if not (report.recorded and replays):
        return ""
    count = sum(replay.trials > 0 and not replay.why_live for replay in replays)
    return f"{count:,} of {counted(report.summary.total - report.summary.skipped, 'case')} will replay"


def live_groups(report: Report) -> list[LiveGroup]:
    """Those with a blocking case come first, and then the largest."""
    by_reason = defaultdict(list)
    for case in report.cases if report.mode == "check" or report.recorded else ():
        if case.replay and case.replay.why_live and not case.skip:
            by_reason[case.replay.why_live].append(case)
    groups = [(_group(report, why, cases), len(cases)) for why, cases in by_reason.items()]
    return [group for group, _ in sorted(groups, key=lambda pair: (not pair[0].blocks, -pair[1]))]


def _group(report: Report, why: str, cases: list[CaseResult]) -> LiveGroup:
    cases = sorted(cases, key=lambda case: not case.blocks)
    is_all = 1 < len(cases) == report.summary.total - report.summary.skipped
    if report.mode != "check":
        verb = "will not replay"
    elif any(case.trials for case in cases):
        verb = "ran live"
    else:
        verb = f"{'needs' if len(cases) == 1 else 'need'} a live run"
    diffs = ((case.name, case.replay.lines) for case in cases if case.replay and case.replay.lines)
    example, lines = next(diffs, ("", ""))
    return LiveGroup(
        title=f"{'All cases' if is_all else counted(len(cases), 'case')} {verb}: {why}",
        names="" if is_all else listed([case.name for case in cases]),
        example=example,
        lines=lines,
        blocks=report.mode == "check" and cases[0].blocks,
    )
