"""What a mocked tool gives in place of running."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Iterator
from typing import Any

from eval_core.portable.values import first_difference, plain
from eval_core.worker.tools.trampolines import COROUTINE, GENERATOR, STREAM


class MockedError(Exception):
    """What a mock with `error` raises."""


def answer(name: str, mocks: list[dict[str, Any]], args: dict[str, Any], kind: int) -> Any:
    """In the form that the tool's caller expects."""

    def result() -> Any:
        named = plain(args)
        for mock in mocks:
            if first_difference(named, mock.get("when") or {}) is None:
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
