"""Checks on the answer, the workspace and the budgets. Each returns its miss, or None if it holds."""

from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

from eval_core.grading import needles
from eval_core.grading.evidence import BrokenCheck, Evidence, Miss, answer_doubt, require_no
from eval_core.grading.pieces import joined_pieces
from eval_core.grading.structure import field_at, structured
from eval_core.grading.wording import mismatch_in_words, unseen_difference
from eval_core.model.case import FileState, Needle
from eval_core.model.text import as_text, counted, quote, show, show_answer
from eval_core.portable.lookalikes import Leeway, same_text
from eval_core.portable.matchers import Comparer, Mismatch
from eval_core.portable.reasoning import has_reasoning_tag, without_reasoning
from eval_core.portable.values import MISSING, equal

# People read these. Any other file may be a program's to read.
_PROSE_SUFFIXES = ("", ".txt", ".md", ".markdown", ".rst", ".html", ".htm", ".eml", ".log", ".csv", ".tsv")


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
    text, whole = needles.searchable(content), state.equals
    is_prose = PurePath(name).suffix.lower() in _PROSE_SUFFIXES
    for_whole, for_parts = (Leeway.DATA, Leeway.PROSE) if is_prose else (Leeway.CODE, Leeway.CODE)
    if whole is not None and not same_text(content.strip(), whole.strip(), evidence.ignore_case, for_whole):
        hint = unseen_difference(content, whole)
        yield Miss(f"expected {quote(name)} to be {show(whole)}, found {show(content)}{hint}")
    if lacking := needles.missing(state.contains, text, evidence.ignore_case, for_parts):
        yield Miss(needles.lack(lacking, text, f"in {quote(name)}", quote(content)))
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
