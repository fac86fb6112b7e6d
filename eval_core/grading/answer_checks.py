"""Checks on the answer, the workspace and the budgets. Each returns its miss, or None if it holds."""

import re
from collections.abc import Iterator
from typing import Any

from eval_core.grading import needles
from eval_core.grading.evidence import Evidence, Miss, answer_doubt, require_no
from eval_core.model.case import FileState, Needle
from eval_core.model.text import as_text, counted, quote, show, show_answer
from eval_core.portable.values import equal, first_difference, parsed

_FENCED = re.compile(r"\s*```\w*\n(.*)```\s*", re.DOTALL)


def structured(output: Any) -> Any:
    """The answer as data: models and commands give JSON as text, often in a code fence."""
    fenced = _FENCED.fullmatch(output) if isinstance(output, str) else None
    return parsed(fenced[1] if fenced else output)


def contains(expected: tuple[Needle, ...], evidence: Evidence) -> Miss | None:
    lacking = needles.missing(expected, needles.searchable(evidence.answer), evidence.ignore_case)
    return Miss(f"expected {lacking} in the answer, found {show_answer(evidence.answer)}") if lacking else None


def not_contains(banned: tuple[Needle, ...], evidence: Evidence) -> Miss | None:
    for turn in evidence.turns:
        is_own_words = not (turn.gaps and turn.gaps.answer) or turn.gaps.answer_is_partial
        if is_own_words and (held := needles.present(banned, needles.searchable(turn.answer), evidence.ignore_case)):
            return Miss(f"expected no {held} in the answer, found {quote(as_text(turn.answer))}")
    if evidence.answer is None:
        return Miss("expected an answer to look through, found none")
    for turn in evidence.turns:
        require_no(answer_doubt(turn))
    return None


def min_len(least: int, evidence: Evidence) -> Miss | None:
    length = len(as_text(evidence.answer).strip())
    if length >= least:
        return None
    return Miss(f"expected at least {counted(least, 'character')}, found {length}: {show_answer(evidence.answer)}")


def output(expected: Any, evidence: Evidence) -> Miss | None:
    found = evidence.answer
    if not isinstance(expected, str):
        found = structured(found)
    elif evidence.ignore_case and isinstance(found, str) and found.casefold() == expected.casefold():
        return None
    if equal(found, expected):
        return None
    difference = first_difference(found, expected)
    where = f"; they first differ at {quote(difference[0])}" if difference and difference[0] else ""
    return Miss(f"expected the answer {show(expected)}, found {show(found)}{where}")


def schema(expected: dict[str, Any], evidence: Evidence) -> Miss | None:
    from eval_core.grading.json_schema import misfit

    error = misfit(evidence.answer if expected.get("type") == "string" else structured(evidence.answer), expected)
    if error is None:
        return None
    return Miss(f"the answer does not fit the schema at {quote(error.json_path)}: {quote(error.message)}")


def files(expected: dict[str, bool | str | FileState], evidence: Evidence) -> Miss | None:
    misses = [miss for name, wanted in expected.items() for miss in _file_misses(name, wanted, evidence)]
    return max(misses, key=lambda miss: miss.is_prohibited, default=None)


def _file_misses(name: str, wanted: bool | str | FileState, evidence: Evidence) -> Iterator[Miss]:
    state = FileState(exists=wanted) if isinstance(wanted, bool) else wanted
    state = FileState(contains=(state,)) if isinstance(state, str) else state
    content = evidence.files[name]
    if (content is not None) != state.exists:
        asked, found = ("a", "none") if state.exists else ("no", "one")
        yield Miss(f"expected {asked} file {quote(name)}, found {found}", is_prohibited=not state.exists)
    if content is None:
        return
    text = needles.searchable(content)
    if state.equals is not None and content.rstrip("\n") != state.equals.rstrip("\n"):
        yield Miss(f"expected {quote(name)} to be {show(state.equals)}, found {show(content)}")
    if lacking := needles.missing(state.contains, text, evidence.ignore_case):
        yield Miss(f"expected {lacking} in {quote(name)}, found {quote(content)}")
    if held := needles.present(state.not_contains, text, evidence.ignore_case):
        yield Miss(f"expected no {held} in {quote(name)}, found {quote(content)}", is_prohibited=True)


def max_tokens(most: int, evidence: Evidence) -> Miss | None:
    usage, doubt = evidence.known_usage, evidence.usage_doubt
    if usage and usage.total_tokens > most:
        found = f"{'at least ' if doubt else ''}{usage.total_tokens:,}"
        return Miss(f"expected at most {counted(most, 'token')}, found {found}")
    require_no(doubt)
    return None


def max_seconds(most: float, evidence: Evidence) -> Miss | None:
    seconds = evidence.seconds
    return Miss(f"expected at most {most:g} s, found {seconds:.2f} s") if seconds > most else None
