"""The error in a response, or in an event of its stream."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec

from eval_core.capture.exchange import Received
from eval_core.capture.formats.bodies import NotRead, loaded, unpacked
from eval_core.capture.formats.scrubbing import scrubbed
from eval_core.portable.failure import Failure
from eval_core.portable.refusals import Refusal, from_refusal
from eval_core.portable.shapes.fields import get, items, word

_MOST_READ = 20_000
_MOST_KEPT = 500


def failure_in(received: Received) -> Failure | None:
    """The provider's own failure. None for a success, or a request that is itself at fault."""
    return refused(received)[0] if received.status >= 400 else None


def refused(received: Received) -> tuple[Failure | None, str]:
    """The provider's failure, or else its complaint about the request."""
    body = b""
    with suppress(NotRead):
        body = unpacked(received.body, received.headers)[:_MOST_READ]
    error = loaded(body, body.decode(errors="replace"))
    error = error[0] if isinstance(error, list) and error else error  # as Gemini's streams have it
    return _judged(get(error, "error") or error, received.status, received.headers)


def error_in(response: dict[str, Any]) -> tuple[Failure | None, str] | None:
    """The same, for a response that began as a success. None if it has no error."""
    choices = items(response, "choices")
    error = response.get("error") or next(filter(None, (get(choice, "error") for choice in choices)), None)
    has_failed = response.get("status") == "failed" or any(get(each, "finish_reason") == "error" for each in choices)
    if not error and not has_failed:
        return None
    status = re.fullmatch("[45][0-9][0-9]", str(get(error, "code")))
    return _judged(error, int(status[0]) if status else None, {})


def _judged(error: Any, status: int | None, headers: dict[str, str]) -> tuple[Failure | None, str]:
    codes = [word(error, name) for name in ("type", "code", "status", "__type")]
    code = " ".join([*codes, headers.get("x-amzn-errortype", "")])
    text = error if isinstance(error, str) else msgspec.json.encode(error).decode()
    message = _message_in(error).strip()[:_MOST_KEPT]
    failure = from_refusal(Refusal(status, code, text[:_MOST_READ], headers))
    if failure is None:
        return None, message or "no reason was given"
    # A provider that refuses a key may quote it.
    return failure if failure.kind == "error" else replace(failure, detail=message), ""


def _message_in(error: Any) -> str:
    if not error or isinstance(error, str):
        return error or ""
    # An error of validation may repeat the request.
    return word(error, "message", "Message", "detail") or msgspec.json.encode(scrubbed(error)).decode()
