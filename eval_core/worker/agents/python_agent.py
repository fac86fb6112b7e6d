"""An agent that is a Python function."""

from __future__ import annotations

import inspect
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from eval_core.portable.calls import Gaps
from eval_core.portable.failure import Failing
from eval_core.portable.shapes.returned import ONLY_REPLY, Reply, read_result
from eval_core.portable.shapes.runs import UNFINISHED
from eval_core.portable.wire import Briefing
from eval_core.worker.agents import Adapter
from eval_core.worker.references import parameters, resolve, resolve_function, settle

if TYPE_CHECKING:
    from eval_core.worker.tools.toolbox import Toolbox


class PythonAgent(Adapter):
    def __init__(self, briefing: Briefing) -> None:
        settings = briefing.agent
        if settings.get("tools"):
            self.toolbox = _load_with_tools(briefing)
        self._function = resolve_function(settings["python"])
        self._parameters = parameters(self._function)
        if not self.toolbox and "tools" in self._parameters:
            if inspect.signature(self._function).parameters["tools"].default is inspect.Parameter.empty:
                raise Failing(
                    "mistake", f"{settings['python']} takes `tools`. Name them with `tools: module:NAME` in `agent`."
                )
            self._parameters.remove("tools")

    def ask(self, prompt: Any, history: list[dict[str, Any]], session: str) -> Reply:
        offered = {"tools": self.toolbox and self.toolbox.tools, "history": list(history), "session": session}
        result = settle(self._function(prompt, **{k: v for k, v in offered.items() if k in self._parameters}))
        text = prompt if isinstance(prompt, str) else None
        reply = read_result(result, since_prompt=text) if history else read_result(result, first_prompt=text)
        return _beside_tracking(reply) if self.toolbox else reply


def _beside_tracking(reply: Reply) -> Reply:
    """Two gaps mean something else when the calls of `agent.tools` are seen as they happen."""
    gaps = reply.gaps or Gaps()
    if gaps.answer == UNFINISHED:
        # A ban on a tracked tool is judged despite a gap, but this run may not have come to the tool yet.
        raise Failing("error", f"the agent returned {UNFINISHED}; read all of the stream before returning it")
    if reply.calls is None and gaps.calls == ONLY_REPLY:
        # It is just an answer, and such an agent's calls are the tracked ones.
        gaps = replace(gaps, calls="")
    return reply._replace(gaps=None if gaps == Gaps() else gaps)


def _load_with_tools(briefing: Briefing) -> Toolbox:
    from eval_core.worker.tools import children
    from eval_core.worker.tools.toolbox import Orders, Toolbox

    reference, processes = briefing.agent["tools"], children.started()
    # The function comes first, so that modules are imported in the order that the project expects.
    resolve_function(briefing.agent["python"])
    toolbox = Toolbox(reference, resolve(reference))
    children.refuse_early_starters(processes)
    _check_mocks(briefing, toolbox.names)
    for name in toolbox.opaque:
        if name in briefing.mocked or Orders(forbidden=tuple(briefing.forbidden)).bans(name):
            raise Failing(
                "mistake",
                f"agent.tools: {name} is mocked or forbidden, but it is a class, is written in C or belongs to the "
                "standard library, so a direct call of it would go unseen. Make the tool a function that calls it.",
            )
    return toolbox


def _check_mocks(briefing: Briefing, tools: list[str]) -> None:
    reference = briefing.agent["tools"]
    if unknown := [name for name in briefing.mocked if name not in tools]:
        raise Failing(
            "mistake", f"mock_tools names {', '.join(unknown)}, but {reference} has only: {', '.join(tools)}."
        )
