"""With no stored baseline: the trials of the base commit that show which tools its model was offered."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from eval_core.gate.requests import Request
from eval_core.gate.tool_names import tools_in_reach, with_bans_on_replaced_tools
from eval_core.model.run import Menu, Run

# One trial may not be handed to the same sub-agent there.
MOST_LOOKS = 3


def menus_wanted(run: Run, cases_offered: Mapping[Menu, Counter[str]]) -> list[Request]:
    """For each menu that the base commit has not shown, a trial of the case that was most often offered it here."""
    if not (run.baseline and run.baseline.origin.is_live and run.baseline.tools and _may_be_disarmed(run)):
        return []
    trials_there = {
        case.name: case.control.trials if case.control else 0
        for case in run.cases
        if case.before and case.before.pending and case.base_can_run
    }
    wanted = set()
    for menu in cases_offered.keys() - set(run.baseline.tools.menus):
        likeliest = next((name for name, _ in cases_offered[menu].most_common() if name in trials_there), None)
        if likeliest and trials_there[likeliest] < MOST_LOOKS:
            wanted.add(likeliest)
    return [Request(name, "control", 1) for name in sorted(wanted)]


def _may_be_disarmed(run: Run) -> bool:
    """A glob that matches one tool may have lost another, and a shard does not know the other shards' bans."""
    settled = tools_in_reach(run) | {edit.what for edit in with_bans_on_replaced_tools(run).edits if edit.guarded}
    return bool(run.shard) or any(ban not in settled for case in run.cases if not case.skip for ban in case.forbidden)


def with_base_menus(run: Run, menus: tuple[Menu, ...]) -> Run:
    if not (menus and run.baseline and run.baseline.tools):
        return run
    return replace(run, baseline=replace(run.baseline, tools=replace(run.baseline.tools, menus=menus)))
