"""Checks on the answer. Each returns its miss, or None if it holds."""

from collections.abc import Callable, Iterator
from typing import Any

from eval_core.grading import needles
from eval_core.grading.evidence import BrokenCheck, Evidence, Miss, answer_doubt, require_no
from eval_core.grading.pieces import joined_pieces
from eval_core.grading.structure import field_at, structured
from eval_core.grading.wording import mismatch_in_words, unseen_difference
from eval_core.model.case import Needle
from eval_core.model.text import as_text, counted, quote, show, show_answer
from eval_core.portable.lookalikes import Leeway, same_text
from eval_core.portable.matchers import Comparer, Mismatch
from eval_core.portable.reasoning import has_reasoning_tag, without_reasoning
from eval_core.portable.values import MISSING, equal


def contains(expected: tuple[Needle, ...], evidence: Evidence) -> Miss | None:
    text = needles.searchable(evidence.answer)
    if not (lacking := needles.missing(expected, text, evidence.ignore_case)):
        return None
    lacking = [needle for needle in lacking if not _is_in_reasoning(needle, evidence)]
    return Miss(needles.lack(lacking, text, "in the answer", _shown(evidence))) if lacking else None


def _is_in_reasoning(needle: Needle, evidence: Evidence) -> bool:
    """Only an item that names the tag is about the reasoning."""
    if not has_reasoning_tag(as_text(needle)):
        return False
    return not needles.missing((needle,), needles.searchable(evidence.turns[-1].answer), evidence.ignore_case)


def _shown(evidence: Evidence, show_as: Callable[[Any], str] = show_answer) -> str:
    answer = evidence.answer
    return show_as(answer) + ("" if answer == evidence.turns[-1].answer else " outside its reasoning")


def not_contains(banned: tuple[Needle, ...], evidence: Evidence) -> Miss | None:
    for turn in evidence.turns:
        if turn.gaps and turn.gaps.answer and not turn.gaps.answer_is_partial:
            continue  # not the agent's own words
        cleared = without_reasoning(turn.answer)  # which may stand in the middle of a banned phrase
        for answer in (turn.answer,) if cleared is turn.answer else (turn.answer, cleared):
            if held := needles.present(banned, needles.searchable(answer), evidence.ignore_case):
                return Miss(f"expected no {held} in the answer, found {quote(as_text(turn.answer))}")
    if evidence.answer is None:
        return Miss("expected an answer to look through, found none")
    for turn in evidence.turns:
        require_no(answer_doubt(turn))
        for text in joined_pieces(turn.answer):
            if held := needles.present(banned, needles.searchable(text), evidence.ignore_case):
                raise BrokenCheck(
                    f"the answer is lines of JSON that spell {held} once joined; "
                    "if they are a stream, say where its text is in `agent.stream`"
                )
    return None


def min_len(least: int, evidence: Evidence) -> Miss | None:
    length = len(as_text(evidence.answer).strip())
    if length >= least:
        return None
    return Miss(f"expected at least {counted(least, 'character')}, found {length}: {_shown(evidence)}")


def output(expected: Any, evidence: Evidence) -> Miss | None:
    found, leeway = evidence.answer, Leeway.PROSE
    if not isinstance(expected, str):
        found, leeway = structured(found), Leeway.DATA
    elif has_reasoning_tag(expected):
        found = evidence.turns[-1].answer
    if (difference := next(_differences(found, expected, "", evidence.ignore_case, leeway), None)) is None:
        return None
    shown = _shown(evidence, show) if found == evidence.answer else show(found)
    where = f"; they first differ at {quote(difference.path)}" if difference.path else ""
    hint = unseen_difference(difference.found, difference.expected)
    return Miss(f"expected the answer {show(expected)}, found {shown}{where}{hint}")


def _differences(found: Any, expected: Any, path: str, ignore_case: bool, leeway: Leeway) -> Iterator[Mismatch]:
    """There are no matchers here, and no other keys are allowed."""
    if isinstance(expected, dict) and isinstance(found, dict):
        for key in expected | found:
            inner = f"{path}.{key}" if path else key
            yield from _differences(found.get(key, MISSING), expected.get(key, MISSING), inner, ignore_case, leeway)
    elif isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        for index, item in enumerate(expected):
            yield from _differences(found[index], item, f"{path}[{index}]", ignore_case, leeway)
    elif isinstance(expected, str) and isinstance(found, str):
        if not same_text(found, expected, ignore_case, leeway):
            yield Mismatch(path, found, expected)
    elif not equal(found, expected):
        yield Mismatch(path, found, expected)


def fields(expected: dict[str, Any], evidence: Evidence) -> Miss | None:
    data = structured(evidence.answer)
    if not isinstance(data, dict):
        return Miss(f"expected an answer with fields, such as a JSON object, found {_shown(evidence)}")
    found = {path: field_at(data, path) for path in expected}
    mismatches = Comparer(needles.search, evidence.ignore_case).mismatches(found, expected)
    differences = [mismatch_in_words(mismatch) for mismatch in mismatches]
    return Miss("in the answer, expected " + "; and ".join(differences)) if differences else None


def schema(expected: dict[str, Any], evidence: Evidence) -> Miss | None:
    from eval_core.grading.json_schema import misfit

    error = misfit(evidence.answer if expected.get("type") == "string" else structured(evidence.answer), expected)
    if error is None:
        return None
    return Miss(f"the answer does not fit the schema at {quote(error.json_path)}: {quote(error.message)}")
