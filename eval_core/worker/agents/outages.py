"""Telling the agent's own failure from a provider's outage, without importing any provider's client."""

from __future__ import annotations

import errno
import re
import traceback
from dataclasses import replace
from typing import Any

from eval_core.portable.failure import Failing, Failure
from eval_core.portable.launch import PACKAGE_FOLDER
from eval_core.worker.agents.client_errors import Refusal, attribute, connection_trouble, kinds_of, refusal_in, text_of

_KEY = r"(api[ _-]?key|credentials|authentication method)"
_NO_KEY = re.compile(
    rf"(missing|\bno\b|not find|not resolve|set the)\W.{{0,60}}{_KEY}"
    rf"|{_KEY}.{{0,60}}(must be set|not set|is required|is missing|not found)",
    re.IGNORECASE,
)
_KEY_VARIABLE = re.compile(r"[A-Z0-9_]+_(KEY|TOKEN|SECRET)")
_NO_CREDENTIALS = {"botocore.NoCredentialsError", "botocore.PartialCredentialsError", "botocore.NoAuthTokenError"}
_NO_CREDENTIALS |= {"botocore.CredentialRetrievalError", "botocore.TokenRetrievalError", "botocore.SSOError"}
_NO_CREDENTIALS |= {"google.DefaultCredentialsError", "google.RefreshError"}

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
_AWS_TROUBLE_CODE = re.compile(
    r"Throttl|TooManyRequests|RequestLimitExceeded|ThroughputExceeded|ServiceQuotaExceeded|ServiceUnavailable"
    r"|InternalServer|Model(NotReady|Timeout|Error|StreamError)",
    re.IGNORECASE,
)
_BAD_REQUEST_CODE = re.compile(
    r"invalid|validation|bad_?request|context_length|too_large|not_?found|content_(filter|policy)|tool_use_failed",
    re.IGNORECASE,
)
# Also said when the agent's own token limit cut the response short, which a retry could hide.
_UNFINISHED_RESPONSE = "Didn't receive a `response.completed` event"

_BUGS = (NameError, AttributeError, TypeError, LookupError, ImportError, ArithmeticError, AssertionError)
_LONGEST_CHAIN = 50


def describe(error: BaseException) -> Failure:
    if isinstance(error, Failing):
        return error.failure
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_ours(frame.filename)]
    report = traceback.TracebackException.from_exception(error)
    report.stack = traceback.StackSummary.from_list(frames)
    detail = list(report.format_exception_only())[-1] if isinstance(error, SyntaxError) else _headline(error)
    return replace(_classify(error), detail=detail.strip(), traceback="".join(report.format()))


def _is_ours(file: str) -> bool:
    return file.startswith((f"{PACKAGE_FOLDER}/", "<frozen importlib")) or file.endswith("importlib/__init__.py")


def _headline(error: BaseException) -> str:
    text = text_of(error)
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _classify(error: BaseException) -> Failure:
    if isinstance(error, SystemExit):
        return Failure("exception")
    return _excuse(error, ()) or Failure("timeout" if "TimeoutError" in kinds_of(error) else "exception")


def _excuse(error: BaseException, above: tuple[int, ...]) -> Failure | None:
    """Why this is not the agent's own failure, if it or what it was raised from says so."""
    if id(error) in above or len(above) > _LONGEST_CHAIN:
        return None
    above += (id(error),)
    kinds = kinds_of(error)
    if kinds & {"BaseExceptionGroup", "ExceptionGroup"}:
        # One task's outage does not excuse another's bug.
        excuses = [_excuse(member, above) for member in attribute(error, "exceptions") or ()]
        return excuses[0] if excuses and all(excuses) else None
    source = _source(error)
    # LiteLLM makes up a status for whatever it catches, so what it caught knows better.
    if "litellm" in kinds and source is not None and "BadRequestError" not in kinds:
        excuse = _excuse(source, above)
        if excuse or kinds & {"APIConnectionError", "MidStreamFallbackError"}:
            return excuse
    if refusal := refusal_in(error):
        return _from_refusal(refusal)  # a bad request is the agent's own, whatever went before it
    if trouble := connection_trouble(error):
        return Failure("outage", trouble)
    if _UNFINISHED_RESPONSE in text_of(error):
        return Failure("error", "the provider's stream ended early, and its client does not say why")
    if kinds & _NO_CREDENTIALS:
        return Failure("error", "the agent has no credentials, or they have expired")
    if _lacks_key(error):
        return Failure("error", "the agent has no API key")
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Failure("error", "the disk is full")
    return None if source is None else _excuse(source, above)


def _source(error: BaseException) -> BaseException | None:
    """What it was raised from. A bug or a deadline in an `except` block is the agent's own, so that has none."""
    is_own = isinstance(error, _BUGS) or bool(kinds_of(error) & {"TimeoutError", "CancelledError"})
    context = None if is_own or error.__suppress_context__ else error.__context__
    links = (error.__cause__, attribute(error, "reason"), context)
    return next((link for link in links if isinstance(link, BaseException)), None)


def _from_refusal(refusal: Refusal) -> Failure | None:
    status, code = refusal.status, refusal.code
    where = f"HTTP {status}" if status else "in a stream"
    if status == 402 or (status in (None, 400, 403, 429) and _NO_CREDIT.search(refusal.text)):
        return Failure("error", f"the account with the provider has no credit ({where})", status=status)
    if status is not None and (status in (401, 403, 408, 429) or status >= 500):
        return from_status(status, refusal.headers, "the provider").failure
    if _REFUSED_CODE.search(code) or _BAD_KEY.search(refusal.text):
        return Failure("error", f"the provider refused the credentials ({where})", status=status)
    if status is None:
        return (
            None
            if _BAD_REQUEST_CODE.search(code)
            else Failure("outage", "the provider reported an error in its stream")
        )
    if status in (400, 424) and _AWS_TROUBLE_CODE.search(code):
        return from_status(status, refusal.headers, "the provider").failure
    return None


def from_status(status: int, headers: Any, subject: str, detail: str = "") -> Failing:
    if status in (401, 403):
        return Failing("error", f"{subject} refused the credentials (HTTP {status})", detail, status=status)
    wait = str(headers.get("Retry-After") or headers.get("retry-after")) if hasattr(headers, "get") else ""
    retry_after = float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else None
    return Failing(
        "outage", f"{subject} is unavailable (HTTP {status})", detail, status=status, retry_after=retry_after
    )


def _lacks_key(error: BaseException) -> bool:
    if isinstance(error, KeyError):
        return bool(error.args) and bool(_KEY_VARIABLE.fullmatch(str(error.args[0])))
    text = text_of(error)[:1000]
    frames = traceback.extract_tb(error.__traceback__)
    # The project's own errors speak of its customers' keys and credentials too, so they must name a variable.
    if not _KEY_VARIABLE.search(text) and not (frames and "-packages" in frames[-1].filename):
        return False
    # Python's own complaints about a parameter or attribute called api_key are bugs.
    return bool(_NO_KEY.search(text)) and not re.search("required (positional|keyword)|has no attribute", text)
