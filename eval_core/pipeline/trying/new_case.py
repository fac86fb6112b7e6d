"""`goldgate try --prompt`: a case that has only its prompts and the suite's defaults, and then gets checks."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from eval_core.errors import UsageError
from eval_core.grading.grade import grade
from eval_core.model.case import MODIFIERS, Case, Checks, Turn, checks_in
from eval_core.model.suite import Suite
from eval_core.model.text import as_text, printable
from eval_core.model.trace import Trace
from eval_core.store.logged_secrets import LogScrubber
from eval_core.store.redaction import Redactor
from eval_core.store.traces import redacted_trace
from eval_core.suite.addition import SuiteEdit, editing
from eval_core.suite.drafting import draft_checks
from eval_core.suite.validate import case_mistakes

ONLY_LENGTH = "This only checks that there is an answer. Say what a good one holds, with expected_contains or judge."
_LONGEST_LEAST_LENGTH = 20


class Proposal(NamedTuple):
    """`keys` are the case as the suite file is to have it."""

    keys: dict[str, Any]
    remarks: list[str]


def suite_with_prompts(path: Path, prompts: list[str], name: str | None) -> tuple[Suite, Case]:
    """Whatever would keep the case from being saved is said now, before a model is paid."""
    if not all(prompt.strip() and prompt == prompt.encode(errors="replace").decode() for prompt in prompts):
        raise UsageError("--prompt needs some text, in UTF-8.")
    edit = SuiteEdit(path)
    if name is None:
        names = (f"new_case_{number}".removesuffix("_1") for number in itertools.count(1))
        name = next(each for each in names if not (edit.before and each in edit.before.positions))
    # A case loads only if it has a check. One on a turn displaces none of the defaults.
    blank = Case(name=name, turns=(Turn(prompt="", max_tool_calls=0),))
    if causes := [cause for _, cause in case_mistakes(blank, None)]:
        raise UsageError(f"--save: {printable(causes[0])}")
    suite, _ = edit.with_case({"name": name, "turns": [{"prompt": "", "max_tool_calls": 0}]})
    case = next(case for case in suite.cases if case.name == name)
    if len(prompts) > 1:
        return suite, replace(case, turns=tuple(Turn(prompt=prompt) for prompt in prompts))
    return suite, replace(case, prompt=prompts[0], turns=())


def draft_of(case: Case, trace: Trace, redact: Redactor) -> Proposal:
    """Of a trial that passed. Only checks that it passes are kept, and none takes the place of a default."""
    clean, remarks, earlier = redacted_trace(trace, redact), [], ""
    turns: list[dict[str, Any]] = []
    for place, turn in enumerate(clean.turns):
        checks: dict[str, Any] = {}
        for keys in _one_by_one(draft_checks(turn, earlier)):
            if _holds(keys, place, case, trace):
                checks |= keys
        turns.append({"prompt": turn.prompt, **checks})
        earlier += f"{as_text(turn.prompt)}\n{as_text(turn.answer)}\n"
    if all(len(turn) == 1 for turn in turns):
        least = {"expected_min_len": min(len(as_text(clean.turns[-1].answer)) // 4 + 1, _LONGEST_LEAST_LENGTH)}
        if _holds(least, len(turns) - 1, case, trace):
            turns[-1] |= least
            remarks.append(ONLY_LENGTH)
    return Proposal({"name": case.name, **({"turns": turns} if case.turns else turns[0])}, remarks)


def _one_by_one(checks: dict[str, Any]) -> Iterator[dict[str, Any]]:
    modifiers = {key: value for key, value in checks.items() if key in MODIFIERS}
    for key, value in checks.items():
        if key not in modifiers:
            yield {key: value} | (modifiers if key == "expected_tools_called" else {})


def _holds(keys: dict[str, Any], place: int, case: Case, trace: Trace) -> bool:
    if not case.turns and not keys.keys().isdisjoint(checks_in(case)):
        return False
    parsed = msgspec.convert(keys, Checks)
    values = {key: getattr(parsed, key) for key in keys}
    turns = tuple(replace(turn, **values) if at == place else turn for at, turn in enumerate(case.turns))
    checked = replace(case, turns=turns) if turns else replace(case, **values)
    return not any(case_mistakes(checked, None)) and grade(checked, trace).outcome == "passed"


def save(path: Path, draft: Proposal, tried: Case, trace: Trace, redact: Redactor) -> int:
    """Returns the case's line. The file is read anew, since it may have been edited meanwhile."""
    given = [tried.name, *tried.prompts]
    if LogScrubber(redact)(given) != given:
        raise UsageError(
            "The case was not saved, since its prompt or its name seems to hold a secret. "
            "If that is made up, paste the case into the suite."
        )
    parts = draft.keys.get("turns") or [draft.keys]
    if all(part.keys() <= {"name", "prompt"} for part in parts) and not checks_in(tried):
        raise UsageError("The case was not saved, since this trial shows nothing that could be checked.")
    with editing(path) as edit:
        suite, content = edit.with_case(*draft)
        case = next(case for case in suite.cases if case.name == tried.name)
        if case.handed_over != tried.handed_over or grade(case, trace).outcome != "passed":
            raise UsageError(f"{path}: the case was not saved, since this trial would not pass it as it loads there.")
        edit.write(content)
    return suite.positions[tried.name][1]
