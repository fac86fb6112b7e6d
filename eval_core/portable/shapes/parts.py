"""The parts of a message, and the items that stand between messages in OpenAI's Responses."""

from __future__ import annotations

from typing import Any

from eval_core.portable.shapes.fields import get, has, items, kind_of, set_fields, word
from eval_core.portable.shapes.signs import CALL, RESULT, find_sign
from eval_core.portable.shapes.tool_results import outcome_in
from eval_core.portable.shapes.transcript import Transcript, identity_of

_CALLS = ("_call", "tool_use", "tool-call", "mcp_approval_request")
_RESULTS = ("_call_output", "tool_result", "tool-result", "tool-error", "tool-return", "tool_search_output")
_TEXTS = ("text", "output_text", "input_text", "refusal")

# What holds neither a call nor the answer's text: by its type or, for Gemini and Bedrock, by its one field.
_ASIDES = {"reasoning", "reasoning_content", "thinking", "redacted_thinking", "redacted-reasoning", "compaction"}
_ASIDES |= {"image", "image_url", "audio", "video", "file", "document", "inline_data", "file_data", "container_upload"}
_ASIDES |= {"source", "source-url", "source-document", "cache_point", "guard_content", "thought_signature"}
_ASIDES |= {"mcp_list_tools", "mcp_tool_listing", "mcp_approval_response", "stream_event", "rate_limit_event"}
_ASIDES |= {"tool-approval-request", "tool-approval-response", "step-start", "fallback"}
_ASIDES |= {"thought", "video_metadata", "part_metadata", "media_resolution"}


def read_part(part: Any, transcript: Transcript) -> str | None:
    """Notes its call or result, and returns its text. None if it is not understood."""
    if isinstance(part, str):
        return part
    kind = kind_of(part)
    if not kind:
        return _read_untyped(part, transcript)
    if kind in _TEXTS:
        text = get(part, "text", "content", "refusal")
        return text if isinstance(text, str) else None
    if kind == "tool-invocation":
        read_invocation(get(part, "tool_invocation"), transcript)
    elif (kind.startswith("tool-") or kind == "dynamic-tool") and has(part, "state"):
        read_invocation(part, transcript, kind.removeprefix("tool-"))
    elif kind.endswith(_CALLS):
        _read_call(part, kind, transcript)
    elif kind.endswith(_RESULTS):
        read_tool_result(part, transcript)
    elif kind == "retry-prompt":
        # With no tool's name, Pydantic AI is asking for a better answer.
        if word(part, "tool_name"):
            read_tool_result(part, transcript)
    elif kind not in _ASIDES and not (kind.startswith("data-") and not find_sign(part, (CALL, RESULT))):
        return None
    return ""


def read_tool_result(part: Any, transcript: Transcript, name: str = "") -> None:
    transcript.add_result(identity_of(part), name or word(part, "tool_name", "name"), *outcome_in(part))


def read_invocation(invocation: Any, transcript: Transcript, name: str = "") -> None:
    """The Vercel AI SDK's UI messages keep a call and its result together."""
    transcript.add_call(invocation, name)
    if word(invocation, "state").startswith(("result", "output")):
        read_tool_result(invocation, transcript)


def _read_call(part: Any, kind: str, transcript: Transcript) -> None:
    identity = word(part, "approval_request_id")
    if not transcript.knows(identity):
        identity = identity_of(part)
        # A provider's own tools are named by their type. For these types, the name is missing.
        is_generic = not kind.endswith("_call") or kind.endswith(("function_call", "tool_call", "mcp_call"))
        transcript.add_call(part, "" if is_generic else kind.removesuffix("_call"))
    has_outcome = get(part, "output", "outputs", "results", "error") is not None or word(part, "status") == "failed"
    if has_outcome and kind.endswith("_call"):
        transcript.add_result(identity, "", *outcome_in(part))


def _read_untyped(part: Any, transcript: Transcript) -> str | None:
    """Gemini and Bedrock tell a part by which field it has."""
    text, is_understood = "", True
    fields = set_fields(part)
    for name, value in fields.items():
        if name == "text" and isinstance(value, str):
            text += "" if fields.get("thought") else value
        elif name == "citations_content":
            text += "".join(word(piece, "text") for piece in items(value, "content"))
        elif name in ("function_call", "tool_use"):
            transcript.add_call(value)
        elif name in ("function_response", "tool_result"):
            read_tool_result(value, transcript)
        elif name == "executable_code":
            transcript.add_call({"name": "code_execution", "args": {"code": get(value, "code")}})
        elif name == "code_execution_result":
            read_tool_result(value, transcript, "code_execution")
        elif name not in _ASIDES:
            is_understood = False
    return text if is_understood and (fields or isinstance(part, dict) or has(part, "text")) else None
