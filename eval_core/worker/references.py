"""Finding and calling the functions that a suite names as module:name."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import AsyncIterator, Iterator
from functools import cache
from typing import Any, Callable

from eval_core.portable.failure import Failing


def resolve(reference: str) -> Any:
    module, _, path = reference.partition(":")
    value = importlib.import_module(module)
    for name in path.split("."):
        value = getattr(value, name)
    return value


def resolve_function(reference: str) -> Callable[..., Any]:
    function = resolve(reference)
    if not callable(function):
        kind = type(function).__name__
        raise Failing("mistake", f"{reference} is a {kind}, not a function. Name a function that calls it.")
    return function  # type: ignore[no-any-return]


def parameters(function: Callable[..., Any]) -> set[str]:
    try:
        return set(inspect.signature(function).parameters)
    except ValueError:
        return set()


def call_with(function: Callable[..., Any], arguments: tuple[Any, ...], offered: dict[str, Any]) -> Any:
    """It gets those of `offered` that it has parameters for."""
    wanted = parameters(function)
    return settle(function(*arguments, **{name: value for name, value in offered.items() if name in wanted}))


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


@cache
def event_loop() -> Any:
    """One for the host's whole life, since clients stay bound to the loop that first used them."""
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop
