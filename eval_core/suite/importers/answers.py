"""How to check an answer against one that is known to be right."""

import re
from typing import Any

from eval_core.model.text import as_text
from eval_core.suite.importers.draft import Translation, escaped
from eval_core.suite.importers.source import AnswerMatch
from eval_core.suite.importers.vetting import NUMBER_ENDS, NUMBER_STARTS

AGREES = "The answer agrees with the reference in substance. Its wording may differ."
MOST_WORDS_TO_SEEK = 3

_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(,\d{3}){1,4})(\.\d{1,12})?", re.ASCII)
_NUMBER_WITH_COMMA = re.compile(r"-?(0|[1-9]\d{0,14}|[1-9]\d{0,2}(\.\d{3}){1,4}),\d{1,12}", re.ASCII)
_THOUSANDS_OR_NOT = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
# A right answer may spell a date or a time in many ways.
_MOMENT = re.compile(r"\d{4}-[01]\d(-\d\d)?|(\d{4}-\d\d-\d\d )?\d\d:\d\d(:\d\d)?")


def against_reference(reference: Any, differs: str = "") -> Translation:
    return Translation({"judge": [{"rubric": AGREES, "reference": as_text(reference)}]}, differs)


def expected_answer(answer: Any, match: AnswerMatch | None, has_decimal_comma: bool = False) -> Translation:
    """Unless told how: data must be equal, a number or a few words must occur, and the judge compares the rest."""
    if match == "judge":
        return against_reference(answer)
    if isinstance(answer, list) and answer and all(isinstance(item, str) for item in answer) and match == "contains":
        return Translation({"expected_contains": answer}, any_case=True)
    if match == "equals" or isinstance(answer, dict | list | bool):
        return Translation({"expected_output": answer})
    text = str(answer).strip()
    if (number := _number_in(text, has_decimal_comma)) is not None:
        return Translation({"expected_contains": [{"number": number}]})
    is_long = len(text.split()) > MOST_WORDS_TO_SEEK or len(text) > (40 if text.isascii() else 20)
    if match is None and (is_long or _MOMENT.fullmatch(text)):
        return against_reference(text)
    return Translation({"expected_contains": [_as_words(text.removesuffix(".") or text)]}, any_case=True)


def _number_in(text: str, has_decimal_comma: bool) -> float | None:
    if has_decimal_comma and _THOUSANDS_OR_NOT.fullmatch(text):
        return None  # sought as it was typed
    if has_decimal_comma and _NUMBER_WITH_COMMA.fullmatch(text):
        text = text.replace(".", "").replace(",", ".")
    if not _NUMBER.fullmatch(text):
        return None
    return float(text.replace(",", "")) if "." in text else int(text.replace(",", ""))


def _as_words(text: str) -> Any:
    """Or `no` would be found in `know`, `safe` in `unsafe`, and `5 km` in `15 km` and `2.5 km`."""
    if " " in text and not (text[0].isdigit() or text[-1].isdigit()):
        return text
    start, end = (r"\b" if edge.isascii() and edge.isalnum() else "" for edge in (text[0], text[-1]))
    start += NUMBER_STARTS if text[0].isdigit() else ""
    end += NUMBER_ENDS if text[-1].isdigit() else ""
    return {"regex": f"{start}{escaped(text)}{end}"} if start or end else text
