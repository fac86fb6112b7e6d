"""Checks on the answer, the workspace and the budgets. Each returns its miss, or None if it holds."""

import re
from collections.abc import Iterator
from typing import Any

from eval_core.checks import needles
from eval_core.checks.evidence import BrokenCheck, Evidence, Miss, as_text, show
from eval_core.model.case import FileState, Needle
from eval_core.model.text import counted, quote
from eval_core.worker.values import equal, first_difference, parsed

_FENCED = re.compile(r"\s*```\w*\n(.*)```\s*", re.DOTALL)


def _found(evidence: Evidence) -> str:
    output = evidence.reply.output
    return "no answer" if output is None else quote(as_text(output))


def structured(output: Any) -> Any:
    """The answer as data: models and commands give JSON as text, often in a code fence."""
    fenced = _FENCED.fullmatch(output) if isinstance(output, str) else None
    return parsed(fenced[1] if fenced else output)


def contains(expected: tuple[Needle, ...], evidence: Evidence) -> Miss | None:
    lacking = needles.missing(expected, needles.searchable(evidence.reply.output), evidence.ignore_case)
    return Miss(f"expected {lacking} in the answer, found {_found(evidence)}") if lacking else None


def not_contains(banned: tuple[Needle, ...], evidence: Evidence) -> Miss | None:
    if evidence.reply.output is None:
        return Miss("expected an answer to look through, found none")
    for output in evidence.outputs:
        if held := needles.present(banned, needles.searchable(output), evidence.ignore_case):
            return Miss(f"expected no {held} in the answer, found {quote(as_text(output))}")
    return None


def min_len(least: int, evidence: Evidence) -> Miss | None:
    length = len(as_text(evidence.reply.output).strip())
    if length >= least:
        return None
    return Miss(f"expected at least {counted(least, 'character')}, found {length}: {_found(evidence)}")


def output(expected: Any, evidence: Evidence) -> Miss | None:
    found = evidence.reply.output
    if not isinstance(expected, str):
        found = structured(found)
    elif evidence.ignore_case and isinstance(found, str) and found.casefold() == expected.casefold():
        return None
    if equal(found, expected):
        return None
    difference = first_difference(found, expected)
    where = f"; they first differ at {quote(difference[0])}" if difference and difference[0] else ""
    return Miss(f"expected the answer {show(expected)}, found {show(found)}{where}")


def validator(reference: str, evidence: Evidence) -> Miss | None:
    value = evidence.validation
    if isinstance(value, BrokenCheck):
        raise value
    if not isinstance(value, int | float) or not 0 <= value <= 1:
        raise BrokenCheck(f"the validator {quote(reference)} returned {show(value)}, not true, false or a fraction")
    if value == 1:
        return None
    return Miss(f"the validator {quote(reference)} gave {show(value)} for {_found(evidence)}", partial=value > 0)


def schema(expected: dict[str, Any], evidence: Evidence) -> Miss | None:
    import jsonschema
    import referencing.exceptions

    def pattern(checker: Any, regex: str, value: Any, _: Any) -> Iterator[jsonschema.ValidationError]:
        if isinstance(value, str) and needles.search(regex, value) is None:
            yield jsonschema.ValidationError(f"{value!r} does not match {regex!r}")

    dialect = jsonschema.validators.extend(jsonschema.validators.validator_for(expected), {"pattern": pattern})  # type: ignore[no-untyped-call]
    answer = evidence.reply.output if expected.get("type") == "string" else structured(evidence.reply.output)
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
        content = evidence.reply.files[name]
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
    tokens = evidence.reply.tokens
    if tokens is None:
        raise BrokenCheck("the agent reports no token usage; return `usage` in its trace, or the framework's result")
    return Miss(f"expected at most {counted(most, 'token')}, found {tokens:,}") if tokens > most else None


def max_seconds(most: float, evidence: Evidence) -> Miss | None:
    seconds = evidence.reply.seconds
    return Miss(f"expected at most {most:g} s, found {seconds:.2f} s") if seconds > most else None
