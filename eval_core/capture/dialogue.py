"""What a turn's model calls add up to. Each request repeats the conversation so far, which is kept only once."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from eval_core.model.model_call import AskedCall, Message, ModelCall
from eval_core.portable.calls import ToolCall
from eval_core.portable.shapes.transcript import BOOKKEEPING
from eval_core.portable.values import parsed

# Enough for an agent that takes turns with several sub-agents.
_LOOK_BACK = 16
_OBSERVED = "Observation:\n"
_RETOLD_ID = re.compile(r"\{'id': '([^']+)', 'type': 'function'")


def _nearest(call: ModelCall, earlier: Sequence[ModelCall]) -> tuple[int, int] | None:
    """The index of the earlier call that it goes on from, and how many messages the two share."""
    best = None
    for index in range(len(earlier) - 1, max(len(earlier) - _LOOK_BACK, 0) - 1, -1):
        other = earlier[index]
        if (other.system, other.tools) == (call.system, call.tools):
            pairs = enumerate(zip(other.messages, call.messages, strict=False))
            shared = next((n for n, (a, b) in pairs if a != b), min(len(other.messages), len(call.messages)))
            if best is None or shared > best[1]:
                best = index, shared
            if shared == len(other.messages):
                break
    return best


def sharing(call: ModelCall, earlier: Sequence[ModelCall]) -> ModelCall:
    """The same call, made of the very objects of an earlier one where it repeats them."""
    if (nearest := _nearest(call, earlier)) is None:
        return call
    other, shared = earlier[nearest[0]], nearest[1]
    messages = other.messages[:shared] + call.messages[shared:]
    return replace(call, system=other.system, tools=other.tools, messages=messages)


def compacted(calls: Sequence[ModelCall]) -> tuple[ModelCall, ...]:
    def compact(index: int, call: ModelCall) -> ModelCall:
        if (nearest := _nearest(call, calls[:index])) is None:
            return call
        continues, shared = nearest
        return replace(call, system="", tools=(), messages=call.messages[shared:], continues=continues, shared=shared)

    return tuple([compact(index, call) for index, call in enumerate(calls)])


def tool_calls_in(calls: Sequence[ModelCall], answer: Any) -> tuple[tuple[ToolCall, ...], tuple[ToolCall, ...]]:
    """Those that make the agent's sequence, and all that a model asked for. The calls must not be compacted."""
    results = _ToolResults(calls)
    sequence, asked = [], []
    for step, call in enumerate(calls):
        for wanted in call.reply.calls if call.reply else ():
            result = wanted if wanted.hosted else results.take(wanted, after=step)
            output, failed = (result.result, result.failed) if result else (None, False)
            asked.append(ToolCall(wanted.name, wanted.args, output, failed, bool(result), step, seen_by=("model",)))
            # Frameworks get an answer in a given shape by making the model call a tool that does not exist.
            is_answer = BOOKKEEPING.fullmatch(wanted.name) or (not result and _is_made_of(wanted.args, answer))
            if not is_answer and call.failure is None:
                sequence.append(asked[-1])
    return tuple(sequence), tuple(asked)


def _is_made_of(args: Any, answer: Any) -> bool:
    fields = list(args.values()) if isinstance(args, dict) else []
    return bool(args) and (parsed(answer) == args or (isinstance(answer, str) and answer in fields))


def mended(calls: Sequence[ModelCall]) -> list[ModelCall]:
    """Each failed call is marked if a later one made up for it."""

    def gist(call: ModelCall) -> object:
        return call.api == "embeddings", call.system, call.messages[-1:], [tool.name for tool in call.tools]

    def mend(index: int, call: ModelCall) -> ModelCall:
        answered = (later for later in calls[index + 1 :] if later.status and not later.failure)
        if (again := next((later for later in answered if gist(later) == gist(call)), None)) is None:
            return call
        return replace(call, mended="retry" if (again.host, again.model) == (call.host, call.model) else "fallback")

    return [mend(index, call) if call.failure else call for index, call in enumerate(calls)]


class _ToolResults:
    """The tools' results, each under the first request that held it. Ids may be missing, or used again."""

    def __init__(self, calls: Sequence[ModelCall]) -> None:
        self._untaken: dict[str, list[tuple[int, Message]]] = defaultdict(list)
        for step, message in _new_results(calls):
            self._untaken[message.call_id].append((step, message))

    def take(self, wanted: AskedCall, after: int) -> Message | None:
        # Where the model gives no id, some frameworks make one up.
        for group in [self._untaken[wanted.id]] if wanted.id else self._untaken.values():
            for place, (step, message) in enumerate(group):
                if step > after and (wanted.id or message.name in ("", wanted.name)):
                    return group.pop(place)[1]
        return None


def _new_results(calls: Sequence[ModelCall]) -> Iterator[tuple[int, Message]]:
    for step, call in enumerate(calls):
        _, shared = _nearest(call, calls[:step]) or (0, 0)
        # Those that follow the model's last words answer them. Any before that are history.
        last_reply = max((n for n, m in enumerate(call.messages) if m.role == "assistant" and m.calls), default=0)
        yield from ((step, m) for m in call.messages[max(shared, last_reply) :] if m.role == "tool")
        yield from ((step, m) for m in _told_in_words(call.messages[shared:][-2:]))


def _told_in_words(messages: Sequence[Message]) -> Iterator[Message]:
    """smolagents retells the calls, and gives all of a step's results as one message of the user's."""
    match messages:
        case [Message(role="assistant", text=retold), Message(role="user", text=told)] if told.startswith(_OBSERVED):
            for call_id in _RETOLD_ID.findall(retold):
                yield Message("tool", call_id=call_id, result=told.removeprefix(_OBSERVED))
