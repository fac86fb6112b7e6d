"""An agent that is a Python function."""

from __future__ import annotations

import inspect
from typing import Any

from eval_core.portable.failure import Failing
from eval_core.portable.shapes.returned import Reply, read_result
from eval_core.portable.wire import Briefing
from eval_core.worker.agents import Adapter
from eval_core.worker.references import parameters, resolve, resolve_function, settle
from eval_core.worker.tools.toolbox import Toolbox


class PythonAgent(Adapter):
    def __init__(self, briefing: Briefing) -> None:
        settings = briefing.agent
        # The function comes first, so that modules are imported in the order that the project expects.
        self._function = resolve_function(settings["python"])
        self._parameters = parameters(self._function)
        self.toolbox = Toolbox(settings["tools"], resolve(settings["tools"])) if settings.get("tools") else None
        if self.toolbox:
            _check_names(briefing, list(self.toolbox.tools))
        if not self.toolbox and "tools" in self._parameters:
            if inspect.signature(self._function).parameters["tools"].default is inspect.Parameter.empty:
                raise Failing(
                    "mistake", f"{settings['python']} takes `tools`. Name them with `tools: module:NAME` in `agent`."
                )
            self._parameters.remove("tools")

    def ask(self, prompt: Any, history: list[dict[str, Any]], session: str) -> Reply:
        offered = {"tools": self.toolbox and self.toolbox.tools, "history": list(history), "session": session}
        result = settle(self._function(prompt, **{k: v for k, v in offered.items() if k in self._parameters}))
        return read_result(result, prompt if history else None)


def _check_names(briefing: Briefing, tools: list[str]) -> None:
    reference = briefing.agent["tools"]
    if unknown := [name for name in briefing.mocked if name not in tools]:
        raise Failing(
            "mistake", f"mock_tools names {', '.join(unknown)}, but {reference} has only: {', '.join(tools)}."
        )
    # A tool that is not in the map may well be forbidden, but a misspelt one is a check that can never fail.
    spellings = {_letters(name): name for name in tools}
    for name in briefing.forbidden:
        if name not in tools and (meant := spellings.get(_letters(name))):
            raise Failing(
                "mistake", f"forbidden_tools names {name}, which {reference} does not have. Did you mean {meant}?"
            )


def _letters(name: str) -> str:
    """The same for names that differ in case, separators, a plural or the order of letters."""
    return "".join(sorted(name.lower().removesuffix("s").replace("_", "").replace("-", "")))
