"""An agent that is a Python function."""

from __future__ import annotations

import inspect
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from eval_core.portable.calls import Gaps
from eval_core.portable.failure import Failing
from eval_core.portable.shapes.returned import ONLY_REPLY, Reply, read_result
from eval_core.portable.shapes.runs import UNFINISHED
from eval_core.portable.wire import Briefing
from eval_core.worker.agents import Adapter, Conversation
from eval_core.worker.references import resolve, resolve_function, settle

if TYPE_CHECKING:
    from eval_core.worker.tools.toolbox import Toolbox


class PythonAgent(Adapter):
    def __init__(self, briefing: Briefing) -> None:
        settings = briefing.agent
        if settings.get("tools"):
            self.toolbox = _load_with_tools(briefing)
        self._reference = settings["python"]
        self._function = resolve_function(self._reference)
        self._parameters = _after_the_prompt(self._function)
        if not self.toolbox and "tools" in self._parameters:
            if self._is_required("tools"):
                raise Failing(
                    "mistake", f"{settings['python']} takes `tools`. Name them with `tools: module:NAME` in `agent`."
                )
            del self._parameters["tools"]

    def _is_required(self, name: str) -> bool:
        return name in self._parameters and self._parameters[name].default is inspect.Parameter.empty

    def ask(self, prompt: Any, conversation: Conversation) -> Reply:
        for key in conversation.case_keys:
            if key not in self._parameters:
                cause = f"the case has `{key}`, but `{self._reference}` takes no `{key}` after its prompt"
                raise Failing("error", f"{cause}; add a parameter of that name")
        history, session = conversation.history, conversation.session
        offered = {"tools": self.toolbox and self.toolbox.tools, "history": deepcopy(history), "session": session}
        if conversation.input is not None or self._is_required("input"):
            offered["input"] = deepcopy(conversation.input or {})
        result = settle(self._function(prompt, **{k: v for k, v in offered.items() if k in self._parameters}))
        text = prompt if isinstance(prompt, str) else None
        reply = read_result(result, conversation.since(text)) if history else read_result(result, first_prompt=text)
        return _beside_tracking(reply) if self.toolbox else reply


def _after_the_prompt(function: Any) -> dict[str, inspect.Parameter]:
    """The first parameter gets the prompt, even if it is called `input`."""
    try:
        return dict(list(inspect.signature(function).parameters.items())[1:])
    except ValueError:
        return {}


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
    from eval_core.worker.tools import children, starters
    from eval_core.worker.tools.toolbox import Orders, Toolbox

    reference, processes = briefing.agent["tools"], starters.processes()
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
