"""`expected_error`: whether the agent raised the error that the case wants, and did not merely break."""

import re
from dataclasses import replace

from eval_core.grading import needles
from eval_core.grading.causes import cause_of, text_of_error
from eval_core.grading.evidence import Evidence, Miss
from eval_core.model.case import Needle
from eval_core.model.text import quote, show_answer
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


def raised(expected: Needle, evidence: Evidence) -> Miss | None:
    turn = evidence.turns[-1]
    wanted = f"expected an error with {needles.describe(expected)}"
    if turn.error is None:
        return Miss(f"{wanted}, but the agent raised none and gave {show_answer(turn.answer)}")
    # Of all that a program printed, only the end tells of its error.
    cause = cause_of(replace(turn.error, detail=""), turn.error.detail) if turn.error.summary else cause_of(turn.error)
    text, but = text_of_error(turn.error), f"{wanted}, but the agent {cause}"
    if (found := needles.find(expected, text, evidence.ignore_case, Leeway.PROSE)) is None:
        return Miss(but)
    for what, sign in _NEVER_EXPECTED.items():
        if re.search(sign, f"{text}\n{turn.error.traceback}", re.MULTILINE):
            return Miss(f"{but}; {what} never counts")
    if (bug := _BUG.search(text)) and bug[1].casefold() not in found.casefold():
        return Miss(f"{but}; a {quote(bug[1])} counts only if it is expected by name")
    return None
