"""Whether an error that a provider sent is its own failure, or the fault of the agent's request."""

from __future__ import annotations

import re
import time
from dataclasses import replace
from typing import Any, NamedTuple

from eval_core.portable.failure import Failing, Failure

# A service's own 500 is its own failure; these come from what stands before or behind it.
NOT_A_SERVICES_FAULT = (401, 403, 429, 502, 503, 504)
# Not "exceeded your current quota", which Gemini also says of a limit that passes within the minute.
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit balance is too low|billing_(hard_limit|not_active|error)"
    r"|reached your specified (workspace )?API usage limits",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)|Incorrect API key provided")
# Codes say what a status does not: there is none inside a stream, and AWS also throttles with a 400.
_REFUSED_CODE = re.compile(
    r"authentication_error|permission_error|invalid_api_key|ExpiredToken|UnrecognizedClient|InvalidClientTokenId"
    r"|InvalidSignature|AccessDenied",
    re.IGNORECASE,
)
_THROTTLE_CODE = re.compile(
    r"Throttl|TooManyRequests|RequestLimitExceeded|ThroughputExceeded|rate_limit|RESOURCE_EXHAUSTED", re.IGNORECASE
)
_AWS_TROUBLE_CODE = re.compile(
    r"Throttl|TooManyRequests|RequestLimitExceeded|ThroughputExceeded|ServiceQuotaExceeded|ServiceUnavailable"
    r"|InternalServer|Model(NotReady|Timeout|Error|StreamError)",
    re.IGNORECASE,
)
_BAD_REQUEST_CODE = re.compile(
    r"invalid|validation|bad_?request|context_length|too_large|not_?found|content_(filter|policy)|tool_use_failed",
    re.IGNORECASE,
)
_SECONDS = r"\d{1,9}(?:\.\d+)?"
_GEMINI_DELAY = re.compile(rf"retryDelay\W+({_SECONDS})s")


class Refusal(NamedTuple):
    """A provider's reply that is an error. One that came inside a stream has no `status` of its own."""

    status: int | None
    code: str
    text: str
    headers: Any


def from_refusal(refusal: Refusal) -> Failure | None:
    """None if the request is at fault."""
    status, code = refusal.status, refusal.code
    where = f"HTTP {status}" if status else "in a stream"
    if status == 402 or (status in (None, 400, 403, 429) and _NO_CREDIT.search(refusal.text)):
        return Failure("error", f"the account with the provider has no credit ({where})", status=status)
    if status is not None and (status in (401, 403, 408, 429) or status >= 500):
        return _unavailable(status, refusal)
    if _REFUSED_CODE.search(code) or _BAD_KEY.search(refusal.text):
        return Failure("error", f"the provider refused the credentials ({where})", status=status)
    if status is None and not _BAD_REQUEST_CODE.search(code):
        is_throttled = bool(_THROTTLE_CODE.search(code))
        return Failure("outage", "the provider reported an error in its stream", is_throttled=is_throttled)
    if status in (400, 424) and _AWS_TROUBLE_CODE.search(code):
        return _unavailable(status, refusal)
    return None


def _unavailable(status: int, refusal: Refusal) -> Failure:
    failure = from_status(status, refusal.headers, "the provider").failure
    if failure.retry_after is None and (delay := _GEMINI_DELAY.search(refusal.text)):
        failure = replace(failure, retry_after=float(delay[1]))
    return replace(failure, is_throttled=status == 400 and bool(_THROTTLE_CODE.search(refusal.code)))


def from_status(status: int, headers: Any, subject: str, detail: str = "") -> Failing:
    if status in (401, 403):
        return Failing("error", f"{subject} refused the credentials (HTTP {status})", detail, status=status)
    summary = f"{subject} is unavailable (HTTP {status})"
    return Failing("outage", summary, detail, status=status, retry_after=retry_after(headers))


def is_throttle(failure: Failure) -> bool:
    """Whether the provider asks for fewer requests, so that waiting will mend it."""
    return failure.kind == "outage" and (failure.status == 429 or failure.is_throttled)


def retry_after(headers: Any) -> float | None:
    """The seconds that a response's headers ask a client to wait."""
    milliseconds, wait = _header(headers, "retry-after-ms"), _header(headers, "retry-after")
    if re.fullmatch(_SECONDS, milliseconds):
        return float(milliseconds) / 1000
    if re.fullmatch(_SECONDS, wait):
        return float(wait)
    if (until := _moment(wait)) is None:
        return None
    # The provider's clock may differ from ours.
    return max(0.0, until - (_moment(_header(headers, "date")) or time.time()))


def _header(headers: Any, name: str) -> str:
    return str(headers.get(name) or headers.get(name.title()) or "").strip() if hasattr(headers, "get") else ""


def _moment(date: str) -> float | None:
    if not date:
        return None
    from email.utils import parsedate_to_datetime

    try:
        return parsedate_to_datetime(date).timestamp()
    except (TypeError, ValueError, OverflowError):
        return None
