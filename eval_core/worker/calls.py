"""The tool calls of one turn: those that were seen as they happened, joined with those that the result reports."""

from __future__ import annotations

import itertools
from collections import defaultdict
from typing import Any

from eval_core.worker.values import first_difference, plain
from eval_core.worker.wire import Channel

Call = dict[str, Any]


class CallStream:
    """Sends each tracked call home at once, so that a trial that is killed keeps them."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._numbers = itertools.count()
        self._running: set[int] = set()
        self._step = 0
        self.calls: list[Call] = []

    def began(self, name: str, alias: str, args: dict[str, Any], depth: int, direct: bool) -> Call:
        number = next(self._numbers)
        # Calls that overlap were asked for together, unless one is a sub-agent's and the others are waiting for it.
        self._step += len(self._running) <= depth
        self._running.add(number)
        nested = direct and depth > 0
        call = {"number": number, "name": name, "args": _recorded(args), "step": self._step, "nested": nested}
        self._channel.send({"type": "Called", "call": call})
        self.calls.append(call := {**call, "alias": alias})
        return call

    def ended(self, call: Call, result: Any, error: BaseException | None) -> None:
        self._running.discard(call["number"])
        call["result"] = _recorded(result) if error is None else f"{type(error).__name__}: {error}"
        call["failed"] = error is not None
        self._channel.send({"type": "Called", "call": call})


def _recorded(value: Any) -> Any:
    try:
        return plain(value)
    except Exception as error:  # watching a call must never make it fail
        return f"(could not be recorded: {error})"


def join(reported: list[Call], tracked: list[Call]) -> list[Call]:
    """Each call once. The result knows which calls shared a model step; the tracker knows what really happened."""
    unseen = defaultdict(list)
    for call in reported:
        unseen[call["name"]].append(call)
    only_tracked, step = [], -1
    for call in tracked:
        twins = [] if call["nested"] else unseen[call["name"]] or unseen[call["alias"]]
        if not twins:
            only_tracked.append(((step, call["step"]), call))
            continue
        index = next((i for i, twin in enumerate(twins) if not first_difference(call["args"], twin["args"])), 0)
        twin = twins.pop(index)
        step = twin["step"]
        twin.update(number=call["number"], name=call["name"], result=call.get("result"))
        twin["failed"] = twin["failed"] or call.get("failed", False)
        twin["args"] = call["args"] if twin["args"] is None else twin["args"]
    ordered = sorted([((call["step"], -1), call) for call in reported] + only_tracked, key=lambda item: item[0])
    steps = itertools.groupby(ordered, key=lambda item: item[0])
    return [{**call, "step": number} for number, (_, together) in enumerate(steps) for _, call in together]
