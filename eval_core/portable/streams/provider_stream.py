"""An agent that streams as a provider does: in OpenAI's chunks or events, or in Anthropic's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from eval_core.portable.shapes.entries import read_entries
from eval_core.portable.shapes.fields import get, has, items, kind_of
from eval_core.portable.shapes.transcript import Reply
from eval_core.portable.streams.joining import join
from eval_core.portable.streams.server_sent import DONE
from eval_core.portable.streams.speech import Speech, reconciled
from eval_core.portable.streams.splitting import cut_off, unassembled
from eval_core.portable.streams.troubles import failing_with

_LABELS = {"chat": {"object": "chat.completion"}, "responses": {"object": "response"}, "anthropic": {}}


def provider_of(events: list[Any]) -> str | None:
    for event in events:
        if any(has(choice, "delta") for choice in items(event, "choices")):
            return "chat"
        if kind_of(event).startswith("response.") and has(event, "response", "output_index", "item_id"):
            return "responses"
        if kind_of(event) == "message_start" and get(get(event, "message"), "type") == "message":
            return "anthropic"
    return None


def read_provider(api: str, events: list[Any]) -> Reply:
    deltas = "".join(event["delta"] for event in events if kind_of(event) == "response.output_text.delta")
    if any(get(get(choice, "delta"), "role") == "tool" for event in events for choice in items(event, "choices")):
        raise unassembled("it mixes tools' results into the text")
    transcript = Speech()
    read_entries([_response(api, each) for each in _responses(events)], transcript)
    transcript.answer = reconciled(deltas, transcript.answer or "")
    # A service may run its tools without showing them.
    return transcript.reply(shows_calls=bool(transcript.calls))


def _response(api: str, events: list[Any]) -> dict[str, Any]:
    joined = join(api, events)
    choices = items(joined.response, "choices")
    has_failed = get(joined.response, "status") == "failed" or any(get(c, "finish_reason") == "error" for c in choices)
    if (error := joined.response.get("error")) or has_failed:
        raise failing_with(error or "no reason was given")
    if joined.unread:
        raise unassembled(f"it has {joined.unread}")
    if not joined.is_complete:
        raise cut_off()
    if len(choices) > 1:
        raise unassembled("it has several choices; ask for one")
    return {**joined.response, **_LABELS[api]}


def _responses(events: list[Any]) -> Iterator[list[Any]]:
    """An agent may pass on one response for each step, and any of them may be cut off."""
    current: list[Any] = []
    has_ended = False
    for event in events:
        choices = items(event, "choices")
        starts_anew = has_ended and any(map(_says_more, choices))
        if current and (starts_anew or kind_of(event) in ("response.created", "message_start")):
            if any(earlier is not DONE and kind_of(earlier) != "ping" for earlier in current):
                yield current
            current, has_ended = [], False
        current.append(event)
        has_ended |= event is DONE or any(get(choice, "finish_reason") for choice in choices)
    yield current


def _says_more(choice: Any) -> bool:
    delta = get(choice, "delta")
    return bool(get(delta, "content") or get(delta, "tool_calls"))
