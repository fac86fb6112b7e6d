"""Following one call to its end, through a tool's layers and through whatever it returns to be awaited or iterated."""

from __future__ import annotations

import contextvars
import sys
from collections.abc import AsyncGenerator, Generator
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any, Callable, NamedTuple, Optional

from eval_core.worker.tools.tracker import ToolCallTracker

End = Callable[[Any, Optional[BaseException]], None]

_OUR_FRAMES = 12  # at most, for each level of a tool that calls itself
_ROOM_STEP = 16


class OpenCall:
    """It is `direct` if it did not come through the map."""

    running: set[OpenCall] = set()  # noqa: RUF012
    _room = 0

    def __init__(
        self, name: str, alias: str, args: dict[str, Any], direct: bool = False, is_reported: bool = True
    ) -> None:
        outer = _place.get()
        self.name, self.args = name, args
        self.depth: int = (outer.call.depth if outer else -1) + is_reported
        self.layers: set[object] = set()
        self._observer = ToolCallTracker.observer if is_reported else None
        self._number = self._observer.began(name, alias, args, self.depth, direct) if self._observer else 0
        self.running.add(self)
        # Our frames must not use up the agent's. There is a cap, so that endless recursion still ends.
        if OpenCall._room + _ROOM_STEP <= self.depth < 1000:
            OpenCall._room += _ROOM_STEP
            sys.setrecursionlimit(sys.getrecursionlimit() + _ROOM_STEP * _OUR_FRAMES)

    def rename(self, args: dict[str, Any]) -> None:
        """Only the caller's own, and not what a decorator added."""
        given = list(self.args.values())
        self.args = {key: value for key, value in args.items() if any(value is each for each in given)}
        if self._observer:
            self._observer.renamed(self._number, self.args)

    def report(self, result: Any, error: BaseException | None) -> None:
        if self._observer:
            self._observer.ended(self._number, result, error)

    def end(self, result: Any, error: BaseException | None) -> None:
        self.running.discard(self)
        self.report(result, error)


class WithinCall(NamedTuple):
    """The innermost call, and those of its tool's layers that we are in. To enter one of them again is to recurse."""

    call: OpenCall
    layers: tuple[object, ...] = ()


_place: contextvars.ContextVar[WithinCall | None] = contextvars.ContextVar("place", default=None)


def passing_through(layer: object) -> WithinCall | None:
    """The call in hand, if entering this layer may be just a further step of it."""
    place = _place.get()
    return place if place and place.call in OpenCall.running and layer not in place.layers else None


def follow(place: WithinCall, layer: object, run: Callable[[], Any], also: End | None = None) -> Any:
    """The first layer of a call ends it."""
    call, within = place.call, WithinCall(place.call, (*place.layers, layer))
    call.layers.add(layer)

    def end(result: Any, error: BaseException | None) -> None:
        if also:
            also(result, error)
        if not place.layers:
            call.end(result, error)

    token = _place.set(within)
    try:
        result = run()
    except BaseException as error:
        end(None, error)
        raise
    finally:
        _place.reset(token)
    if finish := _LAZY.get(type(result)):
        follower = finish(result, within, end)
        follower.__name__, follower.__qualname__ = result.__name__, result.__qualname__
        return follower
    end(result, None)
    return result


async def _awaited(awaitable: Any, place: WithinCall, end: End) -> Any:
    outer = _place.get()
    _place.set(place)
    try:
        result = await awaitable
    except BaseException as error:
        end(None, error)
        raise
    finally:
        _place.set(outer)  # not by token: one that is abandoned is closed in another context
    end(result, None)
    return result


def _note(item: Any, items: list[Any], place: WithinCall) -> None:
    """The caller may never ask for more, and what it does next comes after this call."""
    items.append(item)
    if len(items) == 1:
        place.call.report(items, None)


def _iterated(generator: Any, place: WithinCall, end: End) -> Generator[Any, Any, Any]:
    items: list[Any] = []
    step, value = generator.send, None
    while True:
        token = _place.set(place)
        try:
            item = step(value)
        except StopIteration as stop:
            end(items, None)
            return stop.value
        except BaseException as error:
            end(items, None if isinstance(error, GeneratorExit) else error)
            raise
        finally:
            _place.reset(token)
        _note(item, items, place)
        try:
            step, value = generator.send, (yield item)
        except BaseException as error:
            step, value = generator.throw, error


async def _streamed(stream: Any, place: WithinCall, end: End) -> AsyncGenerator[Any, Any]:
    items: list[Any] = []
    step = stream.asend(None)
    while True:
        try:
            item = await _awaited(step, place, lambda *_: None)
        except StopAsyncIteration:
            end(items, None)
            return
        except BaseException as error:
            end(None, error)
            raise
        _note(item, items, place)
        try:
            step = stream.asend((yield item))
        except GeneratorExit:
            end(items, None)
            await stream.aclose()
            raise
        except BaseException as error:
            step = stream.athrow(error)


_LAZY: dict[type, Callable[[Any, WithinCall, End], Any]] = {
    CoroutineType: _awaited,
    GeneratorType: _iterated,
    AsyncGeneratorType: _streamed,
}
