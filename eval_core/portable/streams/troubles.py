"""An error inside an agent's stream: an outage behind the agent, or its own failure."""

from __future__ import annotations

import json
import re
from typing import Any

from eval_core.portable.failure import Failing
from eval_core.portable.refusals import NOT_A_SERVICES_FAULT, Refusal, from_refusal
from eval_core.portable.shapes.fields import get, word
from eval_core.portable.streams.splitting import StreamEvent

# Services pass on a provider's error as text, so its words are all there is to go by.
_STATUS = re.compile(r"(?:error code|status(?:[ _]?code)?|HTTP)\W{1,4}(\d{3})\b", re.IGNORECASE)
_STATUS_OF_WORDS = {
    402: r"insufficient_quota|credit balance is too low",
    401: r"invalid_api_key|Incorrect API key provided|API key (not valid|is missing)|authentication_error",
    429: r"rate_limit_(exceeded|error)|RateLimitError|Rate limit reached|Too Many Requests|RESOURCE_EXHAUSTED",
    503: r"overloaded_error|model is overloaded|^Overloaded$|Service Unavailable|Bad Gateway|Cannot connect to API",
}
_MOST_READ = 20_000


def error_of(event: StreamEvent) -> Any:
    """None if it is no error. An event of another type that has one is a tool's."""
    data = event.data if isinstance(event.data, dict) else {}
    if "error" in (event.name, data.get("type"), data.get("event")):
        return event.data or "no reason was given"
    return event.data if data.get("error") and not (event.name or data.keys() & {"type", "event", "author"}) else None


def failing_with(error: Any) -> Failing:
    text = (error if isinstance(error, str) else json.dumps(error, ensure_ascii=False))[:_MOST_READ]
    inner = get(error, "error") if isinstance(get(error, "error"), dict) else error
    message = word(inner, "error_text", "message", "error") or text
    status = _status_in(inner, text, message)
    if status and (failure := from_refusal(Refusal(status, "", text, {}))):
        # A provider that refuses a key may quote it.
        return Failing(failure.kind, failure.summary, "" if failure.kind == "error" else message, status=status)
    kind = word(inner, "error")
    return Failing("exception", "reported an error in its stream", message if kind in message else f"{kind}: {message}")


def _status_in(error: Any, text: str, message: str) -> int | None:
    for status, words in _STATUS_OF_WORDS.items():
        if re.search(words, text) or re.search(words, message):
            return status
    stated = [str(get(error, name)) for name in ("status", "status_code", "code")] + _STATUS.findall(message)
    return next((status for status in (*NOT_A_SERVICES_FAULT, 529) if str(status) in stated), None)
