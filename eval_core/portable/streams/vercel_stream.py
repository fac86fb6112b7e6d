"""The Vercel AI SDK's streams, joined into the message that its client would show."""

from __future__ import annotations

import re
from typing import Any

from eval_core.portable.shapes.entries import read_entries
from eval_core.portable.shapes.fields import get, kind_of, named
from eval_core.portable.shapes.tokens import count_tokens
from eval_core.portable.shapes.transcript import Reply
from eval_core.portable.streams.server_sent import DONE
from eval_core.portable.streams.speech import Speech
from eval_core.portable.streams.splitting import StreamEvent, cut_off, unassembled
from eval_core.portable.streams.troubles import failing_with

# The codes of version 4, by the names that later versions have for them.
_KINDS = {"9": "tool-call", "a": "tool-result", "b": "tool-input-start", "c": "tool-input-delta"}
_KINDS |= {"d": "finish", "e": "finish-step", "f": "start-step", "2": "data-values"}
# Each has two names: in a UI message stream, and in `fullStream`.
_CALLS = ("tool-input-start", "tool-input-available", "tool-input-error", "tool-call")
_FAILURES = ("tool-input-error", "tool-output-error", "tool-error", "tool-output-denied")
_RESULTS = ("tool-output-available", "tool-result")
_ASIDES = re.compile(r"start|message-metadata|file|raw|tool-input-(delta|end)|(reasoning|source|data|tool-approval).*")


def is_vercel(chunks: list[Any]) -> bool:
    """Other services have a `start` or a `text-delta` too, but not with these fields."""
    return any(
        kind_of(chunk) in ("start-step", "text-start", "tool-input-available")
        or (kind_of(chunk) == "text-delta" and {"id", "delta"} <= chunk.keys())
        for chunk in chunks
    )


def as_chunk(event: StreamEvent) -> dict[str, Any]:
    """Of version 4's data stream."""
    if event.name == "0":
        return {"type": "text-delta", "delta": event.data}
    if event.name == "3":
        return {"type": "error", "errorText": event.data}
    fields = event.data if isinstance(event.data, dict) else {}
    return {**fields, "type": _KINDS.get(event.name, "raw")}


def read_vercel(chunks: list[Any]) -> Reply:
    message = _UiMessage()
    for chunk in chunks:
        message.add(chunk)
    if not message.is_finished:
        raise cut_off()
    transcript = Speech()
    parts = [{"type": "text", "text": "".join(part)} if isinstance(part, list) else part for part in message.parts]
    read_entries([{"role": "assistant", "parts": parts}], transcript)
    if not transcript.answer and any(kind_of(chunk).startswith("data-") for chunk in chunks):
        transcript.answer_gap = "data parts and no text"
    if message.usages:
        transcript.usage_gap = ""
    for usage in message.usages:
        transcript.add_model_call(usage)
    if count_tokens(message.total).is_spent:
        transcript.state_usage(message.total)
    # A stream that is written by hand has no steps, and need not show its calls.
    return transcript.reply(shows_calls=bool(transcript.calls) or transcript.is_whole_run)


class _UiMessage:
    """Among its `parts`, a text is the list of its pieces."""

    def __init__(self) -> None:
        self.parts: list[dict[str, Any] | list[str]] = []
        self.usages: list[Any] = []
        self.total: Any = None
        self.is_finished = False
        self._texts: dict[Any, list[str]] = {}
        self._calls: dict[Any, dict[str, Any]] = {}
        self._open_steps = 0
        self._open_texts = 0

    def add(self, chunk: Any) -> None:
        kind = kind_of(chunk)
        self._count(chunk, kind)
        if chunk is DONE:
            self.is_finished |= self._open_steps <= 0 and self._open_texts <= 0
        elif kind == "error" or get(chunk, "finish_reason") == "error":
            raise failing_with(chunk)
        elif kind == "abort":
            raise cut_off("it was aborted")
        elif kind == "finish":
            self.is_finished = True
        elif kind == "start-step":
            self.parts.append({"type": "step-start"})
            self._texts, self._open_steps, self.is_finished = {}, self._open_steps + 1, False
        elif kind == "finish-step":
            self._open_steps -= 1
        elif kind in ("text-start", "text-delta", "text-end"):
            self._add_text(chunk, kind)
        elif kind in (*_CALLS, *_FAILURES, *_RESULTS):
            self._add_to_call(chunk, kind)
        elif not _ASIDES.fullmatch(kind):
            raise unassembled(f"it has {named('an event', chunk)}")

    def _count(self, chunk: Any, kind: str) -> None:
        """The SDK sends usage only if the service asks it to, most often as the message's metadata."""
        metadata = get(chunk, "message_metadata")
        if kind == "finish-step" and get(chunk, "usage"):
            self.usages.append(chunk["usage"])
        elif kind == "finish" and not self.usages:
            self.total = get(chunk, "total_usage", "usage") or self.total
        stated = get(metadata, "total_usage", "usage") or metadata
        # That of an earlier event may be one step's alone.
        if kind == "finish" and count_tokens(stated).is_spent:
            self.total = stated

    def _add_text(self, chunk: dict[str, Any], kind: str) -> None:
        identity = chunk.get("id")
        if kind == "text-end":
            self._open_texts -= 1
            return
        if kind == "text-start" or identity not in self._texts:
            self._texts[identity] = []
            self._open_texts, self.is_finished = self._open_texts + 1, False
            self.parts.append(self._texts[identity])
        if kind == "text-delta":
            self._texts[identity].append(get(chunk, "delta", "text"))

    def _add_to_call(self, chunk: dict[str, Any], kind: str) -> None:
        identity = get(chunk, "tool_call_id", "id")
        call = self._calls.get(identity)
        # Some models give every call the same id.
        if call is None or (kind in _CALLS and call["state"] != "input-streaming" and kind not in _FAILURES):
            call = self._calls[identity] = {"type": "dynamic-tool", "toolCallId": f"{len(self.parts)}"}
            self.parts.append(call)
        call["toolName"] = chunk.get("toolName") or call.get("toolName")
        if kind in _CALLS:
            state = "input-streaming" if kind == "tool-input-start" else "input-available"
            call.update(state=state, input=get(chunk, "input", "args"))
        if kind in _RESULTS:
            call.update(state="output-available", output=get(chunk, "output", "result"))
        elif kind in _FAILURES:
            call.update(
                state="output-error", errorText=get(chunk, "error_text", "error") or "it did not run to its end"
            )
