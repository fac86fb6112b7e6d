"""Telling the agent's own failure from a provider's outage, without importing any provider's client."""

from __future__ import annotations

import errno
import re
import traceback
from dataclasses import replace

from eval_core.portable.failure import Failing, Failure
from eval_core.portable.launch import PACKAGE_FOLDER
from eval_core.portable.refusals import from_refusal
from eval_core.worker.agents.client_errors import attribute, connection_trouble, kinds_of, refusal_in, text_of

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


def own_error(error: BaseException) -> Failure | None:
    """None for an outage, a timeout and the like. A group says nothing itself, so its members are named too."""
    failure = describe(error)
    # A service refuses a bad key and a forbidden request alike, so the check must decide.
    if isinstance(error, Failing) and failure.status == 403 and failure.detail:
        return replace(failure, summary="replied with HTTP 403")
    if failure.kind != "exception":
        return None
    return replace(failure, detail="\n".join([failure.detail, *map(_headline, _members(error))]))


def _members(error: BaseException) -> list[BaseException]:
    members = attribute(error, "exceptions") if kinds_of(error) & {"BaseExceptionGroup", "ExceptionGroup"} else ()
    return [leaf for member in members or () for leaf in _members(member) or [member]]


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
        return from_refusal(refusal)  # a bad request is the agent's own, whatever went before it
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
