"""What a tool gave back, and whether that tells of a failure."""

from __future__ import annotations

import re
from typing import Any

from eval_core.portable.shapes.fields import get, has, kind_of, word
from eval_core.portable.values import parsed

# Chat formats have no flag for a failed call, so frameworks and hand-written loops say it in the result.
_ERROR_TEXT = re.compile(r"Error\b|An error occurred while running the tool")
_FAILED_STATES = ("error", "failed", "output-error", "output-denied")
_VERCEL_OUTPUTS = ("text", "json", "content", "error-text", "error-json", "execution-denied")


def is_error_result(result: Any) -> bool:
    """Whether a tool that did not raise says that it failed: as MCP and Strands do, or in text starting with Error."""
    if result is None:
        return False
    if isinstance(result, str):
        if not (result.startswith("{") and ('"isError"' in result or '"is_error"' in result)):
            return bool(_ERROR_TEXT.match(result))
        result = parsed(result)
    if get(result, "isError") is True:
        return True
    # Without the content, these are more likely a tool's findings about something else.
    return (get(result, "is_error") is True or word(result, "status") == "error") and has(result, "content")


def outcome_in(part: Any) -> tuple[Any, bool]:
    """The result in a part or message that holds one, and whether it is flagged as a failure."""
    result = get(part, "content", "output", "result", "response", "outputs", "results", "error", "error_text")
    failed = (
        bool(get(part, "is_error", "error"))
        or word(part, "status", "state") in _FAILED_STATES
        or word(part, "outcome") not in ("", "success", "OUTCOME_OK")
        or kind_of(part) in ("retry-prompt", "tool-error")
        or kind_of(result).endswith("_tool_result_error")
    )
    if kind_of(part) == "tool-result" and kind_of(result) in _VERCEL_OUTPUTS and has(result, "value", "reason"):
        result, failed = get(result, "value", "reason"), failed or kind_of(result).startswith("error")
    elif has(part, "response") and isinstance(result, dict):
        # Gemini takes only mappings, so other results are wrapped in one.
        failed = failed or bool(result.get("error"))
        result = result["result"] if result.keys() == {"result"} else result
    return _joined(result), failed or kind_of(get(part, "output")) == "execution-denied"


def _joined(result: Any) -> Any:
    is_text = isinstance(result, list) and result and all(map(_is_text_block, result))
    return "".join(word(block, "text") for block in result) if is_text else result


def _is_text_block(block: Any) -> bool:
    is_bare = isinstance(block, dict) and block.keys() == {"text"}
    return (is_bare or kind_of(block).endswith("text")) and isinstance(get(block, "text"), str)
