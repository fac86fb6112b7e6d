"""A stream in the service's own format, read by the paths in `agent.stream`."""

from __future__ import annotations

from typing import Any

from eval_core.portable.shapes.fields import code
from eval_core.portable.shapes.signs import CALL, RESULT, find_sign
from eval_core.portable.shapes.transcript import Reply, Transcript, identity_of, name_and_args
from eval_core.portable.streams.json_paths import values_at
from eval_core.portable.streams.server_sent import DONE
from eval_core.portable.streams.speech import distinct, paragraphs, reconciled
from eval_core.portable.streams.splitting import StreamEvent, cut_off, unassembled

# Fewer pieces than this may repeat each other by chance.
_FEWEST_SUSPECT = 3


def read_by_paths(events: list[StreamEvent], paths: dict[str, str]) -> Reply:
    """`output` is that of `agent.http`, which does not say whether it leads to pieces or to messages."""
    views = [_view(event) for event in events if event.data is not DONE]
    found = {
        key: [value for view in views for value in values_at(view, path) if value is not None]
        for key, path in paths.items()
    }
    if "end" in paths and not found["end"] and not (paths["end"] == "[DONE]" and events[-1].data is DONE):
        raise cut_off(f"no event has {paths['end']}")
    transcript = Transcript()
    transcript.state_answer(_answer(found, paths))
    for step, call in enumerate(_calls(found.get("tool_calls", []))):
        transcript.add_listed_call(call, step)
    if "tool_calls" in paths and not transcript.calls and (sign := find_sign(views, (CALL, RESULT))):
        transcript.may_hide_calls(f"{sign}, but nothing at the path of `tool_calls`")
    for usage in found.get("usage", []):
        transcript.add_model_call(usage)
    return transcript.reply(shows_calls="tool_calls" in paths)


def _view(event: StreamEvent) -> dict[str, Any]:
    return {"event": event.name, "data": event.data, **(event.data if isinstance(event.data, dict) else {})}


def _answer(found: dict[str, list[Any]], paths: dict[str, str]) -> Any:
    keys = [key for key in ("delta", "message", "output") if key in paths]
    # A message may come without pieces, but pieces without their message were cut off.
    if not found[keys[-1]]:
        raise unassembled(f"no event has the path of {code(keys[-1])}", paths[keys[-1]])
    pieces, wholes = found.get("delta", []), found.get("message") or found.get("output", [])
    if len(wholes) == 1 and not pieces and not isinstance(wholes[0], str):
        return wholes[0]
    for key in keys:
        if not all(isinstance(value, str) for value in found[key]):
            raise unassembled(f"the path of {code(key)} leads to something that is not text", paths[key])
    messages = distinct(wholes)
    if "output" in paths and len(messages) > 1:
        raise unassembled("`output` fits several events; name that path as `delta` or `message` in `agent.stream`")
    _require_pieces([piece for piece in pieces if piece])
    return reconciled("".join(pieces), paragraphs(messages))


def _require_pieces(pieces: list[str]) -> None:
    if len(pieces) < _FEWEST_SUSPECT or len(set(pieces)) == 1:
        return
    if all(later.startswith(earlier) for earlier, later in zip(pieces, pieces[1:])):
        raise unassembled("each `delta` repeats the one before it; name that path as `message`")
    if pieces[-1].strip() == "".join(pieces[:-1]).strip():
        raise unassembled("the last `delta` repeats all the others; leave it out with a filter such as `[type=token]`")


def _calls(found: list[Any]) -> list[Any]:
    """Events with the same id tell of one call, as it starts and as it ends."""
    calls: dict[Any, Any] = {}
    for place, call in enumerate(call for value in found for call in (value if isinstance(value, list) else [value])):
        identity = identity_of(call) if isinstance(call, dict) else ""
        earlier = calls.get(identity, {})
        if identity and not _is_another(call, earlier):
            calls[identity] = earlier | {name: value for name, value in call.items() if value not in (None, "")}
        else:
            calls[place] = call
    return list(calls.values())


def _is_another(call: dict[str, Any], earlier: dict[str, Any]) -> bool:
    """Some services give every call the same id."""
    return any(new and old and new != old for new, old in zip(name_and_args(call), name_and_args(earlier)))
