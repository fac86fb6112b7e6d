"""What a validator is asked, and what its ruling means."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from eval_core.grading.causes import cause_of
from eval_core.grading.evidence import BrokenCheck, Evidence, Miss, evidence_at, has_finished
from eval_core.model.case import Case
from eval_core.model.text import quote, show, show_answer
from eval_core.model.trace import Trace
from eval_core.portable.calls import ToolCall
from eval_core.portable.wire import Validate


def validations(case: Case, trace: Trace) -> Iterator[tuple[int, Validate]]:
    """Each with its place in `case.all_checks`. None is asked about a turn that was cut off."""
    for place, checks in enumerate(case.all_checks):
        if checks.validator and has_finished(place, case, trace):
            evidence = evidence_at(place, case, trace)
            expected = None if checks.expected_output is msgspec.UNSET else checks.expected_output
            last_turn = len(evidence.earlier) + len(evidence.turns) - 1
            yield place, Validate(checks.validator, expected, _as_data(evidence), last_turn)


def _as_data(evidence: Evidence) -> dict[str, Any]:
    """A validator's `trace` argument. Calls and usage are None unless they are whole."""
    turns = [
        {"prompt": turn.prompt, "output": turn.answer, "tool_calls": replace(evidence, turns=(turn,)).calls}
        for turn in (*evidence.earlier, *evidence.turns)
    ]
    return {
        "output": evidence.turns[-1].answer,
        "tool_calls": None if evidence.calls is None else [_plain_call(call) for call in evidence.calls],
        "usage": None if evidence.usage_doubt else evidence.known_usage,
        "seconds": evidence.seconds,
        "turns": turns,
    }


def _plain_call(call: ToolCall) -> dict[str, Any]:
    """With no step or times, so that equal calls compare as equal."""
    return {"name": call.name, "args": call.args, "result": call.result, "failed": call.failed}


def validator(reference: str, evidence: Evidence) -> Miss | None:
    if (ruling := evidence.rulings.get("validator")) is None:
        raise BrokenCheck(f"the validator {quote(reference)} was not run")
    if ruling.failure and ruling.failure.kind == "unknown":
        key, so_far = ruling.failure.detail, replace(evidence, turns=(*evidence.earlier, *evidence.turns))
        doubt = so_far.usage_doubt if key == "usage" else so_far.calls_doubt()
        raise BrokenCheck(f"the validator {quote(reference)} needs {quote(key)}, but {doubt}")
    if ruling.failure:
        raise BrokenCheck(f"the validator {cause_of(ruling.failure)}")
    value = ruling.value
    if not isinstance(value, int | float) or not 0 <= value <= 1:
        raise BrokenCheck(f"the validator {quote(reference)} returned {show(value)}, not true, false or a fraction")
    if value == 1:
        return None
    message = f"the validator {quote(reference)} gave {show(value)} for {show_answer(evidence.turns[-1].answer)}"
    return Miss(message, partial=value > 0)
