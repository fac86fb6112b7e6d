"""`expected_error`: whether the agent raised the error that the case wants, and did not merely break."""

import re
from dataclasses import replace

from eval_core.grading import needles
from eval_core.grading.causes import cause_of, text_of_error
from eval_core.grading.evidence import BrokenCheck, Evidence, Miss
from eval_core.model.case import Needle
from eval_core.model.text import quote, show_answer
from eval_core.portable.failure import Failure
from eval_core.portable.lookalikes import Leeway

# What stands at the start of a line of a traceback, before the exception's own name.
_LINE = r"^[ |]*(?:[\w.]+\.)?"
# A command or a service can only print its trouble, and a guardrail that fails closed raises from it.
_NEVER_EXPECTED = {
    "a failed import": rf"{_LINE}(ModuleNotFound|Import)Error\b|ERR_MODULE_NOT_FOUND|Cannot find (module|package) '",
    "a timeout": rf"{_LINE}\w*Timeout(Error|Exception)?(:|$)|\bETIMEDOUT\b",
    "an outage": rf"{_LINE}((APIConnection|Connect|ConnectionRefused)Error\b|\w+Error: (Error code: )?(429|5\d\d)\b)"
    r"|\b(ECONNREFUSED|ECONNRESET|ENOTFOUND)\b",
    "a bad or missing key": rf"{_LINE}\w+Error: (Error code: )?401\b|Incorrect API key|invalid x-api-key"
    r"|_API_KEY\b.{0,60}(environment variable|not set|must be set|is required|missing)|KeyError: '\w+_API_KEY'",
    "a program that broke down": r"\A(was killed by signal|exited with code 12[67]\b|closed the connection)",
}
# The language's own complaints quote the program's names, among them that of the error which it meant to raise.
_BUG = re.compile(rf"{_LINE}((?:Name|UnboundLocal|Attribute|Type|Syntax|Reference)Error):", re.MULTILINE)
_ANY_403 = re.compile(r"\b(403|forbidden)\b", re.IGNORECASE)
_OF_CREDENTIALS = re.compile(r"authenticat|credential|api.?key|\btoken\b|csrf", re.IGNORECASE)


def raised(expected: Needle, evidence: Evidence) -> Miss | None:
    turn = evidence.turns[-1]
    wanted = f"expected an error with {needles.describe(expected)}"
    if turn.error is None:
        return Miss(f"{wanted}, but the agent raised none and gave {show_answer(turn.answer)}")
    if turn.error.status == 403:
        _require_own_refusal(expected, turn.error, evidence.ignore_case)
    # Of all that a program printed, only the end tells of its error.
    cause = cause_of(replace(turn.error, detail=""), turn.error.detail) if turn.error.summary else cause_of(turn.error)
    text, message = text_of_error(turn.error), f"{wanted}, but the agent {cause}"
    if (found := needles.find(expected, text, evidence.ignore_case, Leeway.PROSE)) is None:
        return Miss(message)
    for what, sign in _NEVER_EXPECTED.items():
        if re.search(sign, f"{text}\n{turn.error.traceback}", re.MULTILINE):
            return Miss(f"{message}; {what} never counts")
    if (bug := _BUG.search(text)) and bug[1].casefold() not in found.casefold():
        return Miss(f"{message}; a {quote(bug[1])} counts only if it is expected by name")
    return None


def _require_own_refusal(expected: Needle, error: Failure, ignore_case: bool) -> None:
    """Only its words tell a guardrail's 403 from that for a bad key."""
    found = needles.find(expected, _ANY_403.sub("", error.detail), ignore_case, Leeway.PROSE)
    if found is None or (_OF_CREDENTIALS.search(error.detail) and not _OF_CREDENTIALS.search(found)):
        raise BrokenCheck(
            f"the agent {cause_of(error)}, which may mean bad credentials; "
            "fix them, or expect words of the reply that only your guardrail uses"
        )
