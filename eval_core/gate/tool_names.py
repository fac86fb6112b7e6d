"""The agent's known tools. A ban on a name that the agent no longer uses can never fail."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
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
    new = {*now.tracked, *now.expected} - {*before.tracked, *before.expected}
    yield from _bans_on(dict.fromkeys(gone, new), run)


def with_bans_on_replaced_tools(run: Run) -> Run:
    """Only the trials show that a model is offered a new tool in place of a forbidden one, and a shard has too few."""
    if run.shard or not (run.menus and run.tools and run.baseline and (before := run.baseline.tools)):
        return run
    known, still_there = _names_in(before.menus), tools_in_reach(run) | {edit.what for edit in run.edits}
    heirs = defaultdict[str, set[str]](set)
    for old, new in _successions(before.menus, [menu for menu in run.menus if not known.issuperset(menu)]):
        for name in set(old) - still_there:
            heirs[name] |= set(new) - known
    return replace(run, edits=(*_bans_on(heirs, run), *run.edits))


def tools_in_reach(run: Run) -> set[str]:
    """Those that the agent is seen to have now, whether or not it calls them."""
    return _names_in(run.menus).union(run.tools.tracked if run.tools else ())


def _names_in(menus: Iterable[Menu]) -> set[str]:
    return {name for menu in menus for name in menu}


def _successions(before: Sequence[Menu], now: Sequence[Menu]) -> Iterator[tuple[Menu, Menu]]:
    """Each new menu, after the earlier ones that are most like it. A sub-agent that no trial reached keeps its own."""
    for new in now:
        distances = {old: len(set(old) ^ set(new)) for old in before}
        least = min(distances.values(), default=0)
        yield from ((old, new) for old in before if distances[old] == least)


def _bans_on(heirs: Mapping[str, set[str]], run: Run) -> Iterator[Edit]:
    """Each name that is gone has the new ones that it may go by. A case that forbids them all has lost nothing."""

    def is_disarmed(case: CaseRun, name: str) -> bool:
        if case.skip or not _any_matches([name], case.forbidden):
            return False
        return not (heirs[name] and all(_any_matches([heir], case.forbidden) for heir in heirs[name]))

    for name in sorted(heirs):
        if cases := [case.name for case in run.cases if is_disarmed(case, name)]:
            effect = f"so forbidding it in {listed(cases)} checks nothing"
            yield Edit(name, f"{quote(name)} is no longer among the agent's tools, {effect}", guarded=True)


def strange_tools(run: Run, cases: Sequence[CaseRun]) -> dict[str, list[str]]:
    """Tools that the baseline never saw, while one that a case forbids is unseen.

    Each has the cases that called it: critical ones that forbid the unseen tool, and any that used to call it.
    """
    before, now = run.baseline and run.baseline.tools, run.tools
    guarded = [case for case in cases if case.forbidden and case.before]
    if not before or not now or not guarded or run.mode == "release":
        return {}
    seen_just_now = [name for case in cases if case.before and case.before.pending for name in case.before.tools]
    known = {
        *seen_just_now,
        *before.tracked,
        *before.expected,
        *before.called,
        *_names_in(before.menus),
        *now.tracked,
        *(a.what for a in run.accept),
    }
    in_use = tools_in_reach(run) | _called(run)
    bans = {ban for case in guarded for ban in case.forbidden}
    if not (unseen := {ban for ban in bans if not _any_matches(in_use, [ban])}):
        return {}
    strange = defaultdict(list)
    for case in cases:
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
