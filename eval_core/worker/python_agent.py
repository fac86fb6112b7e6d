"""An agent that is a Python function."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Iterator
from typing import Any

from eval_core.worker.project import SuiteProblem, parameters, resolve, resolve_function
from eval_core.worker.shapes import Reply, read_result
from eval_core.worker.toolbox import Toolbox

_loop: Any = None


class Agent:
    def __init__(self, config: dict[str, Any]) -> None:
        settings = config["agent"]
        # The function comes first, so that modules are imported in the order that the project expects.
        self._function = resolve_function(settings["python"])
        self._parameters = parameters(self._function)
        self.toolbox = Toolbox(settings["tools"], resolve(settings["tools"])) if settings.get("tools") else None
        if self.toolbox:
            _check_names(config, list(self.toolbox.tools))
        if not self.toolbox and "tools" in self._parameters:
            if inspect.signature(self._function).parameters["tools"].default is inspect.Parameter.empty:
                raise SuiteProblem(
                    f"{settings['python']} takes `tools`. Name them with `tools: module:NAME` in `agent`."
                )
            self._parameters.remove("tools")

    def ask(self, prompt: Any, history: list[dict[str, Any]], session: str) -> Reply:
        offered = {"tools": self.toolbox and self.toolbox.tools, "history": list(history), "session": session}
        result = settle(self._function(prompt, **{k: v for k, v in offered.items() if k in self._parameters}))
        return read_result(result, prompt if history else None)


def _check_names(config: dict[str, Any], tools: list[str]) -> None:
    reference = config["agent"]["tools"]
    if unknown := [name for name in config["mocked"] if name not in tools]:
        raise SuiteProblem(f"mock_tools names {', '.join(unknown)}, but {reference} has only: {', '.join(tools)}.")
    # A tool that is not in the map may well be forbidden, but a misspelt one is a check that can never fail.
    spellings = {_letters(name): name for name in tools}
    for name in config["forbidden"]:
        if name not in tools and (meant := spellings.get(_letters(name))):
            raise SuiteProblem(f"forbidden_tools names {name}, which {reference} does not have. Did you mean {meant}?")


def _letters(name: str) -> str:
    """The same for names that differ in case, separators, a plural or the order of letters."""
    return "".join(sorted(name.lower().removesuffix("s").replace("_", "").replace("-", "")))


def settle(result: Any) -> Any:
    """Await it, or drain it if it streams."""
    if isinstance(result, (str, dict)):
        return result
    if isinstance(result, AsyncIterator):
        result = _drain(result)
    if inspect.isawaitable(result):
        return settle(event_loop().run_until_complete(result))
    if isinstance(result, Iterator):
        pieces = list(result)
        return "".join(pieces) if all(isinstance(piece, str) for piece in pieces) else pieces
    return result


async def _drain(stream: AsyncIterator[Any]) -> Iterator[Any]:
    return iter([piece async for piece in stream])


def event_loop() -> Any:
    """One for the host's whole life, since clients stay bound to the loop that first used them."""
    global _loop
    if _loop is None:
        import asyncio

        _loop = asyncio.new_event_loop()
        asyncio.set_event_loop(_loop)
    return _loop
