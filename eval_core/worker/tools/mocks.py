"""What a mocked tool gives in place of running."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Iterator
from typing import Any

from eval_core.portable.failure import Failing
from eval_core.portable.matchers import Comparer
from eval_core.portable.values import plain
from eval_core.worker.tools.patterns import search_apart
from eval_core.worker.tools.tracker import ToolCallTracker
from eval_core.worker.tools.trampolines import COROUTINE, GENERATOR, STREAM


class MockedError(Exception):
    """What a mock with `error` raises."""


def _applies(mock: dict[str, Any], args: dict[str, Any]) -> bool:
    try:
        return Comparer(search_apart, mock.get("ignore_case", False)).has_fields(args, mock.get("when") or {})
    except Failing as error:
        if ToolCallTracker.observer:  # the agent may catch the exception
            ToolCallTracker.observer.refused(error.failure.summary, error.failure.detail)
        raise


def answer(name: str, mocks: list[dict[str, Any]], args: dict[str, Any], kind: int) -> Any:
    """In the form that the tool's caller expects."""

    def result() -> Any:
        named = plain(args)
        for mock in mocks:
            if _applies(mock, named):
                if mock.get("error"):
                    raise MockedError(mock["error"])
                return copy.deepcopy(mock["result"])
        raise MockedError(f"no mock of {name} matches the arguments {named}")

    async def awaited() -> Any:
        return result()

    def items() -> Iterator[Any]:
        yield from value if isinstance(value := result(), list) else [value]

    async def stream() -> AsyncIterator[Any]:
        for item in items():
            yield item

    return {COROUTINE: awaited, GENERATOR: items, STREAM: stream}.get(kind, result)()
