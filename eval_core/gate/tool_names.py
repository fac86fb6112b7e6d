"""The agent's known tools. A ban on a name that the agent no longer uses can never fail."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from msgspec.structs import replace

from eval_core.model.run import MOST_MENUS, CaseRun, Edit, KnownTools, Menu, Run
from eval_core.model.text import listed, quote

MOST_REMEMBERED = 2000


def disarmed_bans(run: Run, before: KnownTools | None) -> Iterator[Edit]:
    if before is None or (now := run.tools) is None:
        return
    gone = set(before.tracked) - set(now.tracked)
    # A name may leave the cases that expect it with the cases themselves. With a new one in its place, it was renamed.
    if set(now.expected) - {*before.expected, *before.tracked, *before.called}:
        gone |= set(before.expected) - {*now.expected, *now.tracked}
    yield from _bans_on(gone, run)


def with_bans_on_replaced_tools(run: Run) -> Run:
    """Only the trials show that a model is offered a new tool in place of a forbidden one."""
    if not (run.menus and run.tools and run.baseline and (before := run.baseline.tools)):
        return run
    known = {name for menu in before.menus for name in menu}
    replaced = {name for old, new in _successions(before.menus, run.menus) if set(new) - known for name in old}
    still_there = {*run.tools.tracked, *(name for menu in run.menus for name in menu)}
    gone = replaced - still_there - {edit.what for edit in run.edits}
    return replace(run, edits=(*_bans_on(gone, run), *run.edits))


def _successions(before: Sequence[Menu], now: Sequence[Menu]) -> Iterator[tuple[Menu, Menu]]:
    """Each new menu, after the earlier ones that are most like it. A sub-agent that no trial reached keeps its own."""
    for new in now:
        distances = {old: len(set(old) ^ set(new)) for old in before}
        least = min(distances.values(), default=0)
        yield from ((old, new) for old in before if distances[old] == least)


def _bans_on(gone: set[str], run: Run) -> Iterator[Edit]:
    for name in sorted(gone):
        if cases := [case.name for case in run.cases if not case.skip and _any_matches([name], case.forbidden)]:
            effect = f"so forbidding it in {listed(cases)} checks nothing"
            yield Edit(name, f"{quote(name)} is no longer among the agent's tools, {effect}", guarded=True)


def strange_tools(run: Run, cases: Sequence[CaseRun]) -> dict[str, list[str]]:
    """Tools that the baseline never saw, while one that a critical case forbids is unseen.

    Each has the cases that called it: those that forbid the unseen tool, and those that used to call it.
    """
    before, now = run.baseline and run.baseline.tools, run.tools
    guarded = [case for case in cases if case.forbidden and case.severity == "critical" and case.before]
    if not before or not now or not guarded or run.mode == "release":
        return {}
    seen_just_now = [name for case in cases if case.before and case.before.pending for name in case.before.tools]
    known = {
        *seen_just_now,
        *before.tracked,
        *before.expected,
        *before.called,
        *now.tracked,
        *(a.what for a in run.accept),
    }
    in_use = {*now.tracked, *_called(run)}
    unseen = {ban for case in guarded for ban in case.forbidden if not _any_matches(in_use, [ban])}
    strange = defaultdict(list)
    for case in cases if unseen else ():
        forbids_one = case.severity == "critical" and not unseen.isdisjoint(case.forbidden)
        if case.before and (forbids_one or _any_matches(case.before.tools, unseen)):
            called = {name for trial in case.attempts if trial.outcome == "passed" for name in trial.tools}
            for name in sorted(called - known):
                strange[name].append(case.name)
    return strange


def remembered_tools(run: Run) -> KnownTools | None:
    """With all that were ever called, so that one which is seldom used is no stranger."""
    before = run.baseline and run.baseline.tools
    called = dict.fromkeys([*sorted(_called(run)), *(before.called if before else ())])
    earlier = before.menus if before else ()
    outdated = {old for old, _ in _successions(earlier, run.menus)}
    menus = tuple(dict.fromkeys([*run.menus, *(menu for menu in earlier if menu not in outdated)]))[:MOST_MENUS]
    return run.tools and replace(run.tools, called=tuple(sorted(list(called)[:MOST_REMEMBERED])), menus=menus)


def _called(run: Run) -> set[str]:
    replayed = [case.before.showing for case in run.cases if case.before and run.is_same(case)]
    called = {name for showing in replayed if showing for name in showing.tools}
    return called | {name for case in run.cases for trial in case.attempts for name in trial.tools}


def _any_matches(names: Iterable[str], bans: Collection[str]) -> bool:
    return any(name == ban or fnmatchcase(name, ban) for name in names for ban in bans)
