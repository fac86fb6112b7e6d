"""Joining what the proxy saw of a turn with what the agent and the tracker say of it."""

import dataclasses
import re

from msgspec.structs import replace

from eval_core.capture.dialogue import compacted, tool_calls_in
from eval_core.model.model_call import ModelCall, OfferedTool
from eval_core.model.trace import TurnTrace
from eval_core.portable.calls import Gaps, Usage, total_usage

_NO_CHOICE = "only the answer, and its model has no choice of tools"
# The OpenAI Agents SDK calls no tool that a model did not ask for.
_TRIPWIRE = re.compile(r"\w+GuardrailTripwireTriggered\b")


def observed(turn: TurnTrace, calls: list[ModelCall], missed: str, held_seconds: float) -> TurnTrace:
    """`missed` is why there may have been other calls."""
    if turn.error and not turn.error.summary and not missed and not any(call.unread for call in calls):
        turn = _after_raising(turn, calls, is_tripwire=bool(_TRIPWIRE.match(turn.error.detail)))
    if not calls:
        return replace(turn, unobserved=missed) if missed else turn
    turn = _with_usage(replace(turn, unobserved=missed), calls)
    turn = _with_tool_calls(turn, calls)
    return replace(
        turn,
        gaps=None if turn.gaps == Gaps() else turn.gaps,
        model_calls=compacted(calls),
        seconds=round(max(turn.seconds - held_seconds, 0), 6),
    )


def _after_raising(turn: TurnTrace, calls: list[ModelCall], is_tripwire: bool) -> TurnTrace:
    """An exception reports nothing, so what was seen is all. A guardrail may hang up on a call before its reply."""
    if all(call.usage for call in calls if call.status and _was_served(call)):
        turn = replace(turn, usage=total_usage([call.usage for call in calls]) or Usage(0))
    if is_tripwire and turn.tool_calls is None:
        turn = replace(turn, tool_calls=tool_calls_in(calls, None)[0])
    return turn


def _with_usage(turn: TurnTrace, calls: list[ModelCall]) -> TurnTrace:
    seen, told, gaps = total_usage([call.usage for call in calls]), turn.usage, turn.gaps or Gaps()
    tokens = seen.total_tokens if seen else 0
    is_counted = all(call.usage for call in calls if _was_served(call))
    if told and told.total_tokens > tokens:
        # The only sign of a client that goes round us in another process or language.
        more = f"the agent reports more tokens than were seen ({told.total_tokens:,}, {tokens:,})" if is_counted else ""
        return replace(turn, unobserved=turn.unobserved or more)
    is_whole = (is_counted and not turn.unobserved) or (told is not None and not gaps.usage)
    gap = "" if is_whole else gaps.usage or "none, and some model calls were missed or came without their counts"
    return replace(turn, usage=seen or told, gaps=dataclasses.replace(gaps, usage=gap))


def _was_served(call: ModelCall) -> bool:
    """Or may have been: a provider goes on with a request whose sender has hung up."""
    return call.status < 300 if call.status else call.failure is None


def _with_tool_calls(turn: TurnTrace, calls: list[ModelCall]) -> TurnTrace:
    sequence, asked = tool_calls_in(calls, turn.answer)
    offered = {tool.name: _parameters(tool) for call in calls for tool in call.tools}
    gaps = turn.gaps or Gaps()
    # An agent that offers the model no tools may still have some, and call them from the model's text.
    if offered and not turn.unobserved and not any(call.unread for call in calls):
        if turn.tracked_tools is None and (turn.tool_calls is None or gaps.calls):
            has_choice = any(tool.name != call.forced_tool for call in calls for tool in call.tools)
            gaps = dataclasses.replace(gaps, calls="" if has_choice else _NO_CHOICE)
            asked += turn.tool_calls or ()
            turn = replace(turn, tool_calls=sequence, tracker_only=True, gaps=gaps)
        turn = replace(turn, offered_tools=offered) if turn.tracker_only else turn
    others = [call for call in asked if call not in (turn.tool_calls or ())]
    return replace(turn, spotted_calls=(*turn.spotted_calls, *others))


def _parameters(tool: OfferedTool) -> tuple[str, ...] | None:
    """None if it may take any."""
    schema = tool.parameters if isinstance(tool.parameters, dict) else {}
    is_closed = isinstance(schema.get("properties"), dict) and not schema.get("additionalProperties")
    return tuple(schema["properties"]) if is_closed else None
