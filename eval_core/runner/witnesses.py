"""The tool calls of one turn: those that the tracker saw happen, joined with those that the result reports."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from eval_core.portable import wire
from eval_core.portable.calls import ToolCall
from eval_core.portable.values import equal, parsed

_TRUTHS = dict.fromkeys(("true", "yes", "on"), 1) | dict.fromkeys(("false", "no", "off"), 0)


class Tracked(NamedTuple):
    call: ToolCall
    alias: str


def tracked_calls(messages: Iterable[wire.CallNews]) -> list[Tracked]:
    calls: dict[int, Tracked] = {}
    for message in messages:
        if isinstance(message, wire.CallBegan):
            calls[message.number] = Tracked(message.call, message.alias)
        elif isinstance(message, wire.CallSpotted) or (began := calls.get(message.number)) is None:
            continue
        elif isinstance(message, wire.CallRenamed):
            calls[message.number] = Tracked(replace(began.call, args=message.args), began.alias)
        else:
            call = replace(
                began.call, result=message.result, failed=message.failed, answered=True, seconds=message.seconds
            )
            calls[message.number] = Tracked(call, began.alias)
    return list(calls.values())


def spotted_calls(messages: Iterable[wire.CallNews]) -> tuple[ToolCall, ...]:
    """Each layer of a tool tells of the same call, and a ban has no use for repeats."""
    calls = [message.call for message in messages if isinstance(message, wire.CallSpotted)]
    return tuple(call for call, _ in itertools.groupby(calls))


def join(reported: Sequence[ToolCall], tracked: Sequence[Tracked]) -> tuple[ToolCall, ...]:
    """Each call once. The result knows which calls shared a model step; the tracker knows what really happened."""
    calls, twins = list(reported), _pair(reported, tracked)
    only_tracked, step = [], -1
    for number, (call, _) in enumerate(tracked):
        if (index := twins.get(number)) is None:
            only_tracked.append(((step, call.step), call))
            continue
        calls[index] = _as_one(call, calls[index])
        step = calls[index].step
    ordered = sorted([((call.step, -1), call) for call in calls] + only_tracked, key=lambda item: item[0])
    steps = itertools.groupby(ordered, key=lambda item: item[0])
    return tuple(replace(call, step=number) for number, (_, together) in enumerate(steps) for _, call in together)


def _pair(reported: Sequence[ToolCall], tracked: Sequence[Tracked]) -> dict[int, int]:
    """The index of each tracked call's reported twin. The surest pairs are made first."""
    unseen = defaultdict(list)
    for index, call in enumerate(reported):
        unseen[call.name].append(index)
    twins: dict[int, int] = {}
    for is_nested, is_twin in (
        (False, lambda seen, told: seen.failed == told.failed and equal(seen.args, told.args)),
        (False, lambda seen, told: bool(told.args) and _same_arguments(seen, told)),
        (False, _same_arguments),
        (True, lambda seen, told: bool(told.args) == bool(seen.args) and _same_arguments(seen, told)),
        (False, _same_result),
    ):
        for number, (call, alias) in enumerate(tracked):
            if number in twins or call.nested != is_nested:
                continue
            candidates = itertools.chain(unseen[call.name], unseen[alias])
            if (twin := next((each for each in candidates if is_twin(call, reported[each])), None)) is not None:
                twins[number] = twin
                unseen[reported[twin].name].remove(twin)
    return twins


def _same_arguments(seen: ToolCall, told: ToolCall) -> bool:
    if not (isinstance(seen.args, dict) and isinstance(told.args, dict)):
        return True
    # Pydantic AI spreads a tool's only parameter, if that is a model.
    is_spread = len(seen.args) == 1 and seen.args.keys().isdisjoint(told.args)
    only = next(iter(seen.args.values())) if is_spread else None
    return _could_become(told.args, only if isinstance(only, dict) else seen.args)


def _same_result(seen: ToolCall, told: ToolCall) -> bool:
    are_answered = seen.answered and told.answered and not (seen.failed or told.failed)
    return are_answered and seen.result is not None and _could_become(told.result, seen.result)


def _could_become(told: Any, seen: Any) -> bool:
    """By a framework's validation, which converts types, fills in defaults and drops what it does not know."""
    if isinstance(told, str) and isinstance(seen, (dict, list)):
        told = parsed(told)
    if isinstance(told, dict) and isinstance(seen, dict):
        return all(_could_become(told[key], seen[key]) for key in told.keys() & seen.keys())
    if isinstance(told, list) and isinstance(seen, list):
        if len(told) == len(seen) and all(map(_could_become, told, seen)):
            return True
        return set(map(str, told)) == set(map(str, seen))  # it became a set
    return told is None or _canonical(told) == _canonical(seen)


def _canonical(value: Any) -> Any:
    text = str(value).strip()
    with contextlib.suppress(ArithmeticError):
        if (number := Decimal(text)).is_finite():
            return number
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text)
    return _TRUTHS.get(text.lower(), text.rstrip("/"))


def _as_one(tracked: ToolCall, reported: ToolCall) -> ToolCall:
    is_named = isinstance(tracked.args, dict) and isinstance(reported.args, dict)
    asked = _merged(reported.args, tracked.args) if is_named else tracked.args
    received = _merged(tracked.args, reported.args)
    return replace(
        tracked,
        args=asked,
        received=None if equal(received, asked) else received,
        failed=tracked.failed or reported.failed,
        step=reported.step,
        nested=reported.nested,
        seen_by=("tracker", "result"),
    )


def _merged(first: Any, second: Any) -> Any:
    """All of the first, and whatever else the second has."""
    if isinstance(first, dict) and isinstance(second, dict):
        return second | {key: _merged(value, second.get(key)) for key, value in first.items()}
    return first


def evading(calls: Iterable[ToolCall], mocked: Container[str]) -> ToolCall | None:
    """A call of a mocked tool that gave a result, though the tracker never saw it: the real tool must have run."""
    unseen = (call for call in calls if call.name in mocked and "tracker" not in call.seen_by)
    return next((call for call in unseen if call.answered and not call.failed), None)
