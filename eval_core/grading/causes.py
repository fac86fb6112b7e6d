"""A failure in words."""

import re

from eval_core.model.text import printable, quote
from eval_core.portable.failure import Failure

_ERROR_LINE = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)
_MISSING = re.compile("No such file|ENOENT|FileNotFoundError|ModuleNotFoundError|ImportError|Cannot find module")
_LAST_WORDS = 190


def cause_of(failure: Failure, log: str = "") -> str:
    """It reads on from "the agent" or "the validator". A process that just died is explained by what it last wrote."""
    if not failure.summary:
        return f"raised {quote(failure.detail)}"
    detail = _detail_of(failure, log)
    return f"{failure.summary}: {quote(detail)}" if detail else failure.summary


def missing_in(failure: Failure, log: str) -> tuple[str, ...]:
    """The signs, in the agent's own words, that it did not find a file or a module."""
    return tuple(sorted(set(_MISSING.findall(_detail_of(failure, log)))))


def text_of_error(error: Failure) -> str:
    """An exception's type and message, or a status and what came with it."""
    return "\n".join(filter(None, (error.summary, error.detail)))


def breakpoint_hint(log: str) -> str:
    """To add to a message. A debugger that finds no terminal prints its prompt and gives up."""
    is_debugged = "(Pdb) " in log or "ipdb> " in log
    return "; it reached a breakpoint, which only `goldgate try` can stop at" if is_debugged else ""


def _detail_of(failure: Failure, log: str) -> str:
    return failure.detail or ("" if failure.kind == "timeout" else _last_words(printable(log).strip()))


def _last_words(log: str) -> str:
    """In whole lines, since a secret that was cut in two could not be redacted."""
    if errors := _ERROR_LINE.findall(log):
        return str(errors[-1])
    *earlier, words = log.split("\n")
    while earlier and len(earlier[-1]) + len(words) < _LAST_WORDS:
        words = f"{earlier.pop()}\n{words}"
    return words
