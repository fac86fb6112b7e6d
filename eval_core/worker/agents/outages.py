"""Telling the agent's own failure from a provider's outage, without importing any provider's client."""

from __future__ import annotations

import errno
import re
import traceback
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from eval_core.portable.failure import Failing, Failure
from eval_core.portable.launch import PACKAGE_FOLDER

_UNREACHABLE = {"APIConnectionError", "ConnectError", "ConnectTimeout", "ConnectionRefusedError", "gaierror"}
_UNREACHABLE |= {"RemoteProtocolError", "RemoteDisconnected", "EndpointConnectionError"}
_KEY = r"(api[ _-]?key|credentials|authentication method)"
_NO_KEY = re.compile(
    rf"(missing|\bno\b|not find|not resolve|set the)\W.{{0,60}}{_KEY}"
    rf"|{_KEY}.{{0,60}}(must be set|not set|is required|is missing|not found)",
    re.IGNORECASE,
)
_KEY_VARIABLE = re.compile(r"[A-Z0-9_]+_(KEY|TOKEN|SECRET)")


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
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def _classify(error: BaseException) -> Failure:
    if isinstance(error, SystemExit):
        return Failure("exception")
    for cause in _chain(error):
        names = {kind.__name__ for kind in type(cause).__mro__}
        response = getattr(cause, "response", None)
        status = _status(cause, response, names)
        if status is not None and (status in (401, 403, 408, 429) or 500 <= status < 600):
            headers = getattr(cause if response is None else response, "headers", None)
            return from_status(status, headers, "the provider").failure
        if names & _UNREACHABLE or ("ConnectionError" in names and type(cause).__module__.startswith("requests")):
            return Failure("outage", "the provider could not be reached")
        if _lacks_key(cause):
            return Failure("error", "the agent has no API key")
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            return Failure("error", "the disk is full")
    is_timeout = any(kind.__name__ == "TimeoutError" for kind in type(error).__mro__)
    return Failure("timeout" if is_timeout else "exception")


def from_status(status: int, headers: Any, subject: str, detail: str = "") -> Failing:
    if status in (401, 403):
        return Failing("error", f"{subject} refused the credentials (HTTP {status})", detail, status=status)
    wait = str(headers.get("Retry-After") or headers.get("retry-after")) if hasattr(headers, "get") else ""
    retry_after = float(wait) if re.fullmatch(r"\d+(\.\d+)?", wait) else None
    return Failing(
        "outage", f"{subject} is unavailable (HTTP {status})", detail, status=status, retry_after=retry_after
    )


def _chain(error: BaseException) -> Iterator[BaseException]:
    """What `error` was raised from. A bug in an `except` block is the agent's own, so that ends the chain."""
    queue, seen = [error], set()
    while queue:
        current = queue.pop(0)
        if id(current) in seen:
            continue
        seen.add(id(current))
        yield current
        is_bug = isinstance(current, (NameError, AttributeError, TypeError, LookupError, ImportError, TimeoutError))
        context = None if is_bug or current.__suppress_context__ else current.__context__
        grouped = getattr(current, "exceptions", ()) if "ExceptionGroup" in type(current).__name__ else ()
        links = [current.__cause__ or context, getattr(current, "reason", None), *grouped]
        queue += [link for link in links if isinstance(link, BaseException)]


def _status(error: BaseException, response: Any, names: set[str]) -> int | None:
    candidates = [getattr(error, "status_code", None), getattr(response, "status_code", None)]
    if names & {"HTTPError", "APIError", "GoogleAPICallError", "ClientResponseError"}:
        candidates += [getattr(error, "status", None), getattr(error, "code", None)]
    return next((status for status in candidates if isinstance(status, int)), None)


def _lacks_key(error: BaseException) -> bool:
    if isinstance(error, KeyError):
        return bool(error.args) and bool(_KEY_VARIABLE.fullmatch(str(error.args[0])))
    text = str(error)[:1000]
    frames = traceback.extract_tb(error.__traceback__)
    # The project's own errors speak of its customers' keys and credentials too, so they must name a variable.
    if not _KEY_VARIABLE.search(text) and not (frames and "-packages" in frames[-1].filename):
        return False
    # Python's own complaints about a parameter or attribute called api_key are bugs.
    return bool(_NO_KEY.search(text)) and not re.search("required (positional|keyword)|has no attribute", text)
