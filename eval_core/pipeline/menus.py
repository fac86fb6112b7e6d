"""The sets of tools that one commit's model was offered, which show a forbidden tool that is renamed."""

from collections import Counter

from eval_core.model.run import MOST_MENUS, Menu
from eval_core.model.suite import Suite
from eval_core.model.trace import Trace
from eval_core.pipeline.examiner import MOST_TOOL_NAMES, shown_tool_name
from eval_core.store.redaction import Redactor

# An agent that picks tools for each prompt has endless menus. Past these, one is kept only for a new name.
FEW_MENUS = 50


class Menus:
    """It keeps none for a suite that forbids no tool."""

    def __init__(self, suite: Suite, redact: Redactor) -> None:
        self._has_bans = any(checks.forbidden_tools for case in suite.cases for checks in case.all_checks)
        self._redact = redact
        self._cases: dict[Menu, Counter[str]] = {}
        self._names: set[str] = set()

    def add(self, case: str, trace: Trace) -> None:
        if not self._has_bans:
            return
        offers = (call.tools for turn in trace.turns for call in turn.model_calls if call.tools)
        for menu in {tuple(sorted({tool.name for tool in tools})[:MOST_TOOL_NAMES]) for tools in offers}:
            room = FEW_MENUS if self._names.issuperset(menu) else MOST_MENUS
            if menu in self._cases or len(self._cases) < room:
                self._cases.setdefault(menu, Counter())[case] += 1
                self._names.update(menu)

    def for_report(self) -> tuple[Menu, ...]:
        return tuple(self.cases_offered())

    def cases_offered(self) -> dict[Menu, Counter[str]]:
        """For each menu, in how many trials of each case."""
        return {self._cleaned(menu): self._cases[menu] for menu in sorted(self._cases)}

    def _cleaned(self, menu: Menu) -> Menu:
        return tuple(shown_tool_name(name, self._redact) for name in menu)
