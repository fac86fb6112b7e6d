"""The three kinds of agent, each asked in the same way."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from eval_core.portable.shapes.entries import LaterPrompt
from eval_core.portable.shapes.returned import Reply
from eval_core.portable.wire import Begin, Briefing

if TYPE_CHECKING:
    from eval_core.worker.tools.toolbox import Toolbox


class Conversation:
    """What a trial's turns share. `answers` are the agent's own objects, for validators.

    The agent must take each of the `case_keys`, or it would be judged on another question than the case asks.
    """

    def __init__(self, begin: Begin) -> None:
        self.session = begin.session
        self.history = list(begin.history)
        self.input = begin.input
        self.case_keys = ["history"] if begin.history else []
        if begin.input is not None:
            self.case_keys.append("input")
        self.answers: list[Any] = []

    def since(self, prompt: Any) -> str | None:
        """What shows where this turn starts among the messages that the agent returns. A first turn needs nothing."""
        return LaterPrompt.after(self.history, prompt) if self.history else None


class Adapter:
    toolbox: Toolbox | None = None

    def __init__(self, briefing: Briefing) -> None:
        """Loads the agent."""

    def wait_until_ready(self, seconds: float) -> None:
        """Once in a run, before any trial."""

    def ask(self, prompt: Any, conversation: Conversation) -> Reply:
        raise NotImplementedError


def adapter_for(briefing: Briefing) -> type[Adapter]:
    """Only the one that is needed is imported, since urllib alone takes longer than a small suite."""
    if "python" in briefing.agent:
        from eval_core.worker.agents.python_agent import PythonAgent

        if briefing.agent.get("tools"):
            import eval_core.worker.tools.watch  # noqa: F401
        return PythonAgent
    if "command" in briefing.agent:
        from eval_core.worker.agents.command_agent import CommandAgent

        return CommandAgent
    from eval_core.worker.agents.http_agent import HttpAgent

    return HttpAgent
