"""What a service replies or a command prints, read as a stream if it is one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from eval_core.portable.shapes.entries import is_conversation
from eval_core.portable.shapes.fields import MISSHAPEN, get, has, items, named, word
from eval_core.portable.shapes.returned import read_output, read_result
from eval_core.portable.shapes.signs import CALL, find_sign
from eval_core.portable.shapes.transcript import Reply
from eval_core.portable.streams.by_paths import read_by_paths
from eval_core.portable.streams.json_paths import reply_paths
from eval_core.portable.streams.provider_stream import provider_of, read_provider
from eval_core.portable.streams.server_sent import DONE
from eval_core.portable.streams.splitting import Split, cut_off, split, unassembled
from eval_core.portable.streams.troubles import error_of, failing_with
from eval_core.portable.streams.vercel_stream import as_chunk, is_vercel, read_vercel

# JSON lines that a command prints are its logs or its answer, unless several have text under one of these.
_OF_PIECES = {"token", "delta", "chunk", "text", "content", "response", "answer", "output", "data"}


def read_stream(text: str, agent: dict[str, Any], since_prompt: str | None, content_type: str = "") -> Reply | None:
    """None if it is no stream. `agent` has the suite's settings."""
    paths = agent.get("stream")
    # Some services give a whole reply in JSON under the content type of their streams.
    is_declared = bool(paths) or (content_type == "text/event-stream" and not text.lstrip().startswith(("{", "[")))
    if (stream := split(text, is_declared)) is None:
        if is_declared:
            raise unassembled("it is neither server-sent events nor JSON lines", text)
        return None
    try:
        if paths:
            _require_whole(stream)
            return read_by_paths(stream.events, paths)
        return _read(stream, text, agent, since_prompt)
    except MISSHAPEN as error:
        raise unassembled("an event has another shape than its format's", str(error)) from None


def _read(stream: Split, text: str, agent: dict[str, Any], since_prompt: str | None) -> Reply | None:
    # Events with no data only keep the connection open.
    chunks = [event.data for event in stream.events if event.data != ""]
    if stream.framing == "lines" and _ends_with_trace(stream) and not agent.get("http", {}).get("output"):
        return None
    if stream.framing == "coded":
        _require_readable(stream)
        return read_vercel([as_chunk(event) for event in stream.events])
    if is_vercel(chunks):
        _require_readable(stream)
        return read_vercel(chunks)
    if api := provider_of(chunks):
        _require_readable(stream)
        return read_provider(api, chunks)
    return _read_unlabelled(stream, chunks, text, agent, since_prompt)


def _read_unlabelled(
    stream: Split, chunks: list[Any], text: str, agent: dict[str, Any], since_prompt: str | None
) -> Reply | None:
    """One in a format that has no event for its end."""
    http = agent.get("http", {})
    chunks = [chunk for chunk in chunks if chunk is not DONE]
    is_printed = stream.framing == "lines" and not (http and text.lstrip().startswith("{"))
    if is_printed and not is_conversation(chunks) and not _has_pieces(chunks):
        return None
    if "output" not in http and any(map(_may_go_on, chunks, chunks[1:])):
        _require_readable(stream)
        raise unassembled(
            "its messages may be pieces of one; name their text as `delta` or `message` in `agent.stream`"
        )
    if is_printed and not stream.is_cut and not _is_unfinished(chunks[-1]):
        reply = read_output(text, since_prompt)
        if reply.output != text.rstrip("\r\n"):
            return reply
    _require_whole(stream)
    if "output" in http:
        return read_by_paths(stream.events, reply_paths(http))
    # LangGraph's server sends the whole state after each step.
    if states := [event.data for event in stream.events if event.name == "values" and has(event.data, "messages")]:
        return read_result(states[-1], since_prompt)
    if chunks and is_conversation(chunks):
        if _is_unfinished(chunks[-1]):
            raise cut_off()
        return read_result(chunks, since_prompt)
    if chunks and all(isinstance(chunk, str) for chunk in chunks):
        raise unassembled("its events are plain text; if they are its pieces, set `agent.stream` to `{delta: data}`")
    example = f"; it has {named('an event', chunks[0])}" if chunks else ""
    raise unassembled(f"its format is not known{example}; say where its text is in `agent.stream`")


def _require_readable(stream: Split) -> None:
    """A command may print logs between events, but a broken event may have held anything."""
    for event in stream.events:
        if (error := error_of(event)) is not None:
            raise failing_with(error)
    if stream.is_cut:
        raise cut_off()
    if stream.framing != "sse" and (stream.stray.startswith("{") or stream.stray[1:2] == ":"):
        raise unassembled("it has a line that is no event", stream.stray)


def _require_whole(stream: Split) -> None:
    _require_readable(stream)
    if not stream.events:
        raise cut_off()
    if stream.stray:
        raise unassembled("it has a line that is no event", stream.stray)
    is_json = any(event.data is not DONE and isinstance(event.data, dict) for event in stream.events)
    broken = (event.data for event in stream.events if isinstance(event.data, str) and event.data.startswith('{"'))
    if is_json and (event := next(broken, None)):
        raise unassembled("it has an event that is not whole JSON", event)


def _ends_with_trace(stream: Split) -> bool:
    """Then what came before it was logs."""
    last = stream.events[-1].data if stream.events and not stream.is_cut else {}
    return "output" in last and "tool_calls" in last


def _has_pieces(rows: list[dict[str, Any]]) -> bool:
    """Whatever their key, pieces show by the spaces between their words."""
    texts = [pair for row in rows for pair in _texts_in(row)]
    counts = Counter(key for key, _ in texts)
    suspects = {key for key, text in texts if key in _OF_PIECES or text != text.strip(" ")}
    return any(counts[key] >= min(len(rows), 2) for key in suspects)


def _texts_in(row: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _texts_in(value)
        elif isinstance(value, str):
            yield key, value


def _may_go_on(earlier: Any, later: Any) -> bool:
    """Services label each piece as the assistant's message, and the last one alone would then be the answer."""
    is_speech = word(later, "role", "type") in ("assistant", "ai", "model") and bool(get(later, "content", "parts"))
    is_alike = all(get(earlier, key) == get(later, key) for key in ("role", "type", "name", "id"))
    return is_speech and is_alike and not find_sign([earlier, later], (CALL,))


def _is_unfinished(last: Any) -> bool:
    """As ADK, Ollama and Gemini show it."""
    lacks_reason = any(not get(candidate, "finish_reason") for candidate in items(last, "candidates"))
    return bool(get(last, "partial")) or get(last, "done") is False or lacks_reason
