"""Joining what the proxy saw of a turn with what the agent and the tracker say of it."""

import dataclasses

from msgspec.structs import replace

from eval_core.capture.dialogue import compacted, tool_calls_in
from eval_core.model.model_call import ModelCall
from eval_core.model.trace import TurnTrace
from eval_core.portable.calls import Gaps, total_usage


def observed(turn: TurnTrace, calls: list[ModelCall], missed: str, held_seconds: float) -> TurnTrace:
    """`missed` is why there may have been other calls."""
    if not calls:
        return replace(turn, unobserved=missed) if missed else turn
    seen = total_usage([call.usage for call in calls])
    is_counted = all(call.usage for call in calls if _was_served(call))
    if turn.usage and is_counted and turn.usage.total_tokens > (tokens := seen.total_tokens if seen else 0):
        # The only sign of a client that goes round us in another process or language.
        missed = missed or f"the agent reports more tokens than were seen ({turn.usage.total_tokens:,}, {tokens:,})"
    gaps, usage = turn.gaps or Gaps(), turn.usage
    if seen and (usage is None or seen.total_tokens >= usage.total_tokens):
        is_whole = (is_counted and not missed) or (usage is not None and not gaps.usage)
        usage, gaps = seen, dataclasses.replace(gaps, usage="" if is_whole else gaps.usage or "no count of them")

    sequence, asked = tool_calls_in(calls)
    # An agent that offers the model no tools may still have some, and call them from the model's text.
    shows_calls = any(call.tools for call in calls) or bool(asked)
    if shows_calls and not missed and not any(call.unread for call in calls):
        if turn.tracked_tools is None and (turn.tool_calls is None or gaps.calls):
            asked += turn.tool_calls or ()
            turn, gaps = replace(turn, tool_calls=sequence), dataclasses.replace(gaps, calls="")
        turn = replace(turn, tracker_only=False)
    return replace(
        turn,
        spotted_calls=(*turn.spotted_calls, *(call for call in asked if call not in (turn.tool_calls or ()))),
        gaps=None if gaps == Gaps() else gaps,
        model_calls=compacted(calls),
        unobserved=missed,
        usage=usage,
        seconds=round(max(turn.seconds - held_seconds, 0), 6),
    )


def _was_served(call: ModelCall) -> bool:
    """Or may have been: a provider goes on with a request whose sender has hung up."""
    return call.status < 300 if call.status else call.failure is None
