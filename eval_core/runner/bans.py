"""Refusing a suite whose bans are plainly mistakes."""

from collections.abc import Mapping

from eval_core.errors import UsageError
from eval_core.model.suite import Suite
from eval_core.portable.misspelling import Ban, mistaken_bans
from eval_core.portable.tool_facts import ToolFacts


def require_sound_bans(suite: Suite, tools: Mapping[str, ToolFacts]) -> None:
    """Case by case, since a right name in one case does nothing for a wrong one in another."""
    checked = set()
    for case in suite.cases:
        entries = [entry for checks in case.all_checks for entry in checks.forbidden_tools]
        bans = tuple(Ban(each) if isinstance(each, str) else Ban(each.name, tuple(each.args or ())) for each in entries)
        if bans not in checked:
            checked.add(bans)
            if mistake := next(mistaken_bans(bans, tools, suite.agent.tools or "the agent"), None):
                raise UsageError(f"{suite.file}: in the case {case.name}, {mistake}")
