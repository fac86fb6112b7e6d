"""Grading in this process, from values."""

import msgspec

from eval_core import Case
from eval_core.grading.grade import grade
from eval_core.model.trace import Trace, TurnTrace
from eval_core.portable.calls import ToolCall
from eval_core.portable.shapes.returned import read_result
from eval_core.portable.values import plain

PASSED = ("passed", "")


def case_of(**keys):
    return msgspec.convert({"name": "a", **({} if "turns" in keys else {"prompt": "x"}), **keys}, Case)


def turn(answer="done", calls=None, prompt="x", **fields):
    """A call may be just a name, and then has a step of its own."""
    if calls is not None:
        calls = tuple(ToolCall(c, step=n, answered=True) if isinstance(c, str) else c for n, c in enumerate(calls))
    return TurnTrace(prompt, answer, tool_calls=calls, **fields)


def returning(result):
    """The turn of an agent that returned this."""
    reply = read_result(result)
    return TurnTrace("x", plain(reply.output), tool_calls=reply.calls, usage=reply.usage, gaps=reply.gaps)


def graded(*turns, rulings=(), failure=None, log="", **keys):
    """With several turns, the case has as many."""
    if "each" in keys or len(turns) > 1:
        keys["turns"] = [{"prompt": "x", **checks} for checks in keys.pop("each", [{}] * len(turns))]
    return grade(case_of(**keys), Trace(turns, failure, tuple(rulings), log))


def said(*turns, **keys):
    """The trial's outcome and message."""
    trial = graded(*turns, **keys)
    assert trial.checks
    return trial.outcome, trial.message
