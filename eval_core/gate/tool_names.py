"""The agent's known tools. A ban on a name that the agent no longer uses can never fail."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from msgspec.structs import replace

from eval_core.model.run import CaseRun, Edit, KnownTools, Run
from eval_core.model.text import listed, quote

MOST_REMEMBERED = 2000


def disarmed_bans(run: Run, before: KnownTools | None) -> Iterator[Edit]:
    if before is None or (now := run.tools) is None:
        return
    gone = set(before.tracked) - set(now.tracked)
    # A name may leave the cases that expect it with the cases themselves. With a new one in its place, it was renamed.
    if set(now.expected) - {*before.expected, *before.tracked, *before.called}:
        gone |= set(before.expected) - {*now.expected, *now.tracked}
    for name in sorted(gone):
        if cases := [case.name for case in run.cases if not case.skip and _forbids(case, name)]:
            effect = f"so forbidding it in {listed(cases)} checks nothing"
            yield Edit(name, f"{quote(name)} is no longer among the agent's tools, {effect}", guarded=True)


def strange_tools(run: Run, cases: Iterable[CaseRun]) -> dict[str, list[str]]:
    """Tools that the baseline never saw, each with the critical cases that called it and forbid one that is unseen."""
    before, now = run.baseline and run.baseline.tools, run.tools
    guarded = [case for case in cases if case.forbidden and case.severity == "critical" and case.before]
    if not before or not now or not guarded or run.mode == "release":
        return {}
    known = {*before.tracked, *before.expected, *before.called, *now.tracked, *(a.what for a in run.accept)}
    in_use = {*now.tracked, *_called(run)}
    strange = defaultdict(list)
    for case in guarded:
        if not all(any(fnmatchcase(name, ban) or name == ban for name in in_use) for ban in case.forbidden):
            called = {name for trial in case.attempts if trial.outcome == "passed" for name in trial.tools}
            for name in sorted(called - known):
                strange[name].append(case.name)
    return strange


def remembered_tools(run: Run) -> KnownTools | None:
    """With all that were ever called, so that one which is seldom used is no stranger."""
    before = run.baseline and run.baseline.tools
    called = dict.fromkeys([*sorted(_called(run)), *(before.called if before else ())])
    return run.tools and replace(run.tools, called=tuple(sorted(list(called)[:MOST_REMEMBERED])))


def _called(run: Run) -> set[str]:
    return {name for case in run.cases for trial in case.attempts for name in trial.tools}


def _forbids(case: CaseRun, name: str) -> bool:
    return any(name == ban or fnmatchcase(name, ban) for ban in case.forbidden)
