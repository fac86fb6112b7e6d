"""A stream's events, joined into the response that would have come unstreamed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from eval_core.portable.shapes.fields import MISSHAPEN, get, items, kind_of, named, word
from eval_core.portable.shapes.transcript import name_and_raw_args
from eval_core.portable.streams.server_sent import DONE
from eval_core.portable.values import parsed

Fields = dict[str, Any]

_ANTHROPIC_DELTAS = {
    f"{kind}_delta" for kind in ("text", "input_json", "thinking", "signature", "citations", "compaction")
}


@dataclass
class Joined:
    """`pieces` are the choices, items or blocks so far, by their index."""

    response: Fields = field(default_factory=dict)
    pieces: dict[Any, Fields] = field(default_factory=dict)
    is_complete: bool = False
    unread: str = ""

    def skip(self, event: Any) -> None:
        self.unread = self.unread or named("an event", event)


def join(api: str, events: list[Any]) -> Joined:
    joined = Joined()
    add, finish = _JOINERS[api]
    for event in events:
        try:
            if event is DONE:
                joined.is_complete |= api == "chat"
            elif event.get("type") == "error" or (event.get("error") and "type" not in event):
                joined.response["error"] = event.get("error") or event
                if "choices" in event:
                    add(joined, event)
            elif event.get("type") not in ("ping", "keepalive"):
                add(joined, event)
        except MISSHAPEN:
            joined.unread = "an event that could not be read"
    finish(joined)
    return joined


def _update(whole: Fields, piece: Any) -> None:
    for name, value in (piece or {}).items():
        if value not in (None, ""):
            whole[name] = value


def _extend(whole: Fields, piece: Fields) -> None:
    """Text and lists grow. What names a thing is sent once by some servers, and with every piece by others."""
    for name, value in piece.items():
        old = whole.get(name)
        if isinstance(value, dict):
            whole[name] = old if isinstance(old, dict) else {}
            _extend(whole[name], value)
        elif not old or name in ("role", "type", "id", "format"):
            whole[name] = value or old or value
        elif isinstance(value, (str, list)) and type(value) is type(old):
            if name != "name" or value != old:
                whole[name] += value
        elif value and name == "content":
            # Mistral sends its thoughts as parts, and then plain text.
            whole[name] = [*(old if isinstance(old, list) else [old]), *(value if isinstance(value, list) else [value])]


def _add_chat(joined: Joined, chunk: Fields) -> None:
    if "choices" not in chunk and "usage" not in chunk:
        joined.skip(chunk)
    _update(joined.response, chunk)
    if "x_groq" in chunk:
        _update(joined.response, {"usage": get(chunk["x_groq"], "usage")})
    for piece in chunk.get("choices") or ():
        choice = joined.pieces.setdefault(piece.get("index") or 0, {"message": {"role": "assistant", "tool_calls": []}})
        message = piece.pop("message", None)
        delta = piece.pop("delta", message) or {}
        if delta is not message and items(message, "tool_calls"):
            joined.unread = "calls beside those of its stream"
        _update(choice, piece)
        for call in delta.pop("tool_calls", None) or ():
            _extend(_call_for(call, choice["message"]["tool_calls"]), call)
        _extend(choice["message"], delta)


def _call_for(piece: Fields, calls: list[Fields]) -> Fields:
    """The call that a piece goes on with, or a new one."""
    index, identity = piece.get("index"), piece.get("id")
    fitting = [call for call in calls if index in (None, call["index"])]
    fitting = [call for call in fitting if identity and call.get("id") == identity] or fitting
    if not fitting or _begins_another(piece, fitting[-1]):
        calls.append({"index": index})
        return calls[-1]
    return fitting[-1]


def _begins_another(piece: Fields, call: Fields) -> bool:
    """Some servers give every call the same index or id, or none."""
    name, args = name_and_raw_args(piece)
    if not name:
        return False
    if piece.get("id") and call.get("id") not in (None, "", piece["id"]):
        return True
    earlier_name, earlier_args = name_and_raw_args(call)
    if earlier_name and earlier_args and name != earlier_name:
        return True
    return bool(args) and isinstance(earlier_args, str) and parsed(earlier_args) is not earlier_args


def _finish_chat(joined: Joined) -> None:
    choices = joined.response["choices"] = list(joined.pieces.values())
    joined.is_complete |= bool(choices) and all("finish_reason" in choice for choice in choices)


def _add_responses(joined: Joined, event: Fields) -> None:
    kind, index = kind_of(event), event.get("output_index")
    if not kind.startswith("response."):
        joined.skip(event)
    elif "response" in event:
        _update(joined.response, event["response"])
        joined.is_complete = kind in ("response.completed", "response.incomplete", "response.failed", "response.done")
    elif kind in ("response.output_item.added", "response.output_item.done"):
        joined.pieces[event["item"].get("id") if index is None else index] = event["item"]
    elif kind == "response.output_text.delta":
        item = joined.pieces.setdefault(event.get("item_id") if index is None else index, {"type": "message"})
        _extend(item, {"content": [event["delta"]]})
    elif kind.endswith("_arguments.delta") and index in joined.pieces:
        _extend(joined.pieces[index], {"arguments": event["delta"]})


def _finish_responses(joined: Joined) -> None:
    # The last event repeats the items, except at some gateways.
    output, streamed = items(joined.response, "output"), list(joined.pieces.values())
    if not joined.is_complete:
        joined.response.pop("status", None)
    if not joined.is_complete or not output:
        joined.response["output"] = streamed
    elif _names(streamed) - _names(output):
        joined.unread = "a streamed call that its last event lacks"


def _names(output: Any) -> set[str]:
    return {word(item, "name") or kind_of(item) for item in output if kind_of(item).endswith("_call")}


def _add_anthropic(joined: Joined, event: Fields) -> None:
    kind = kind_of(event)
    if kind == "message_start":
        _update(joined.response, event["message"])
        joined.is_complete = False
    elif kind == "content_block_start":
        _begin(joined, event["index"], event["content_block"])
    elif kind == "content_block_delta" and event["index"] in joined.pieces:
        delta = event["delta"]
        if delta.pop("type", "") not in _ANTHROPIC_DELTAS:
            joined.unread = "a piece of an unknown type"
        _extend(joined.pieces[event["index"]], delta)
    elif kind == "message_delta":
        _update(joined.response, event["delta"])
        _update(joined.response.setdefault("usage", {}), event.get("usage"))
        joined.is_complete = "stop_reason" in joined.response
    elif kind == "message_stop":
        joined.is_complete = True
    elif kind != "content_block_stop":
        joined.skip(event)


def _begin(joined: Joined, index: Any, block: Fields) -> None:
    """Some gateways use an index again, which must not lose the block that had it."""
    if index in joined.pieces:
        joined.pieces[object()] = joined.pieces.pop(index)
    joined.pieces[index] = block


def _finish_anthropic(joined: Joined) -> None:
    for block in joined.pieces.values():
        if arguments := block.pop("partial_json", ""):
            block["input"] = arguments
    joined.response["content"] = [*items(joined.response, "content"), *joined.pieces.values()]


def _add_gemini(joined: Joined, chunk: Fields) -> None:
    if not chunk.keys() & {"candidates", "usageMetadata", "promptFeedback"}:
        joined.skip(chunk)
    _update(joined.response, chunk)
    for piece in chunk.get("candidates") or ():
        candidate = joined.pieces.setdefault(piece.get("index") or 0, {"content": {"parts": []}})
        parts = (piece.pop("content", None) or {}).get("parts") or []
        candidate["content"]["parts"] += parts if isinstance(parts, list) else [parts]
        _update(candidate.setdefault("groundingMetadata", {}), piece.pop("groundingMetadata", None))
        _update(candidate, {name: value for name, value in piece.items() if value})


def _finish_gemini(joined: Joined) -> None:
    candidates = joined.response["candidates"] = list(joined.pieces.values())
    is_blocked = bool(get(get(joined.response, "prompt_feedback"), "block_reason"))
    joined.is_complete = is_blocked or (bool(candidates) and all(get(each, "finish_reason") for each in candidates))


def _add_bedrock(joined: Joined, event: Fields) -> None:
    kind = kind_of(event)
    if kind == "contentBlockStart":
        _begin(joined, event["contentBlockIndex"], event["start"])
    elif kind == "contentBlockDelta":
        delta = {name: value for name, value in event["delta"].items() if name != "citation"}
        if isinstance(delta.get("toolResult"), list):
            delta["toolResult"] = {"content": delta["toolResult"]}
        _extend(joined.pieces.setdefault(event["contentBlockIndex"], {}), delta)
    elif kind in ("messageStop", "metadata"):
        _update(joined.response, event)
        joined.is_complete |= kind == "messageStop"
    elif kind not in ("messageStart", "contentBlockStop"):
        joined.skip(event)


def _finish_bedrock(joined: Joined) -> None:
    joined.response["output"] = {"message": {"content": list(joined.pieces.values())}}


_JOINERS: dict[str, tuple[Callable[[Joined, Fields], None], Callable[[Joined], None]]] = {
    "chat": (_add_chat, _finish_chat),
    "responses": (_add_responses, _finish_responses),
    "anthropic": (_add_anthropic, _finish_anthropic),
    "gemini": (_add_gemini, _finish_gemini),
    "bedrock": (_add_bedrock, _finish_bedrock),
}
