"""The three kinds of agent, each asked in the same way."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from eval_core.portable.shapes.returned import Reply
from eval_core.portable.wire import Briefing

if TYPE_CHECKING:
    from eval_core.worker.tools.toolbox import Toolbox


class Adapter:
    toolbox: Toolbox | None = None

    def __init__(self, briefing: Briefing) -> None:
        """Loads the agent."""

    def wait_until_ready(self, seconds: float) -> None:
        """Once in a run, before any trial."""

    def ask(self, prompt: Any, history: list[dict[str, Any]], session: str) -> Reply:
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
