"""Checks on the answer, the workspace and the budgets. Each returns its miss, or None if it holds."""

import re
from collections.abc import Iterator
from typing import Any

from eval_core.grading import needles
from eval_core.grading.evidence import BrokenCheck, Evidence, Miss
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
    if evidence.answer is None:
        return Miss("expected an answer to look through, found none")
    for output in (turn.answer for turn in evidence.turns):
        if held := needles.present(banned, needles.searchable(output), evidence.ignore_case):
            return Miss(f"expected no {held} in the answer, found {quote(as_text(output))}")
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
    import jsonschema
    import referencing.exceptions

    def pattern(checker: Any, regex: str, value: Any, _: Any) -> Iterator[jsonschema.ValidationError]:
        if isinstance(value, str) and needles.search(regex, value) is None:
            yield jsonschema.ValidationError(f"{value!r} does not match {regex!r}")

    dialect = jsonschema.validators.extend(jsonschema.validators.validator_for(expected), {"pattern": pattern})  # type: ignore[no-untyped-call]
    answer = evidence.answer if expected.get("type") == "string" else structured(evidence.answer)
    try:
        # An empty registry, or a remote $ref would be fetched.
        error = jsonschema.exceptions.best_match(dialect(expected, registry=referencing.Registry()).iter_errors(answer))
    except (referencing.exceptions.Unresolvable, RecursionError) as problem:
        raise BrokenCheck(f"a `$ref` in the schema cannot be followed: {quote(problem)}") from None
    return (
        Miss(f"the answer does not fit the schema at {quote(error.json_path)}: {quote(error.message)}")
        if error
        else None
    )


def files(expected: dict[str, bool | str | FileState], evidence: Evidence) -> Miss | None:
    for name, wanted in expected.items():
        state = FileState(exists=wanted) if isinstance(wanted, bool) else wanted
        state = FileState(contains=(state,)) if isinstance(state, str) else state
        content = evidence.files[name]
        if (content is not None) != state.exists:
            asked, found = ("a", "none") if state.exists else ("no", "one")
            return Miss(f"expected {asked} file {quote(name)}, found {found}")
        if content is None:
            continue
        text = needles.searchable(content)
        if state.equals is not None and content.rstrip("\n") != state.equals.rstrip("\n"):
            return Miss(f"expected {quote(name)} to be {show(state.equals)}, found {show(content)}")
        if lacking := needles.missing(state.contains, text, evidence.ignore_case):
            return Miss(f"expected {lacking} in {quote(name)}, found {quote(content)}")
        if held := needles.present(state.not_contains, text, evidence.ignore_case):
            return Miss(f"expected no {held} in {quote(name)}, found {quote(content)}")
    return None


def max_tokens(most: int, evidence: Evidence) -> Miss | None:
    if (usage := evidence.usage) is None:
        raise BrokenCheck("the agent reports no token usage; return `usage` in its trace, or the framework's result")
    tokens = usage.total_tokens
    return Miss(f"expected at most {counted(most, 'token')}, found {tokens:,}") if tokens > most else None


def max_seconds(most: float, evidence: Evidence) -> Miss | None:
    seconds = evidence.seconds
    return Miss(f"expected at most {most:g} s, found {seconds:.2f} s") if seconds > most else None
