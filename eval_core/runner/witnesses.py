"""The tool calls of one turn: those that the tracker saw happen, joined with those that the result reports."""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from eval_core.portable import wire
from eval_core.portable.calls import ToolCall
from eval_core.portable.values import first_difference


class Tracked(NamedTuple):
    call: ToolCall
    alias: str


def tracked_calls(messages: Iterable[wire.CallBegan | wire.CallEnded]) -> list[Tracked]:
    calls: dict[int, Tracked] = {}
    for message in messages:
        if isinstance(message, wire.CallBegan):
            calls[message.number] = Tracked(message.call, message.alias)
        elif began := calls.get(message.number):
            call = replace(
                began.call, result=message.result, failed=message.failed, answered=True, seconds=message.seconds
            )
            calls[message.number] = Tracked(call, began.alias)
    return list(calls.values())


def join(reported: Sequence[ToolCall], tracked: Sequence[Tracked]) -> tuple[ToolCall, ...]:
    """Each call once. The result knows which calls shared a model step; the tracker knows what really happened."""
    calls = list(reported)
    unseen = defaultdict(list)
    for index, call in enumerate(calls):
        unseen[call.name].append(index)
    only_tracked, step = [], -1
    for call, alias in tracked:
        twins = [] if call.nested else unseen[call.name] or unseen[alias]
        if not twins:
            only_tracked.append(((step, call.step), call))
            continue
        index = next((twin for twin in twins if not first_difference(call.args, calls[twin].args)), twins[0])
        twins.remove(index)
        calls[index] = _as_one(call, calls[index])
        step = calls[index].step
    ordered = sorted([((call.step, -1), call) for call in calls] + only_tracked, key=lambda item: item[0])
    steps = itertools.groupby(ordered, key=lambda item: item[0])
    return tuple(replace(call, step=number) for number, (_, together) in enumerate(steps) for _, call in together)


def _as_one(tracked: ToolCall, reported: ToolCall) -> ToolCall:
    return replace(
        tracked,
        args=tracked.args if reported.args is None else reported.args,
        failed=tracked.failed or reported.failed,
        step=reported.step,
        nested=reported.nested,
        seen_by=("tracker", "result"),
    )


def evading(calls: Iterable[ToolCall], mocked: Container[str]) -> ToolCall | None:
    """A call of a mocked tool that gave a result, though the tracker never saw it: the real tool must have run."""
    unseen = (call for call in calls if call.name in mocked and "tracker" not in call.seen_by)
    return next((call for call in unseen if call.answered and not call.failed), None)
