"""Checks drafted from what happened in a turn: what a second good run would also do, and a bad one might not."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from eval_core.model.text import as_text
from eval_core.model.trace import TurnTrace
from eval_core.portable.calls import ToolCall
from eval_core.portable.matchers import OPERANDS
from eval_core.portable.numerals import find_number
from eval_core.portable.shapes import is_error_result
from eval_core.portable.shapes.fields import snake
from eval_core.portable.values import MISSING, parsed

MOST_FIGURES = 3

_FREE_TEXT_KEY = re.compile(
    r"(^|_)(q|query|queries|keywords?|search|question|text|message|content|body|subject|title|summary|reason|reasoning"
    r"|thoughts?|notes?|comment|description|explanation|prompt|expression|sql|answer)$"
)
_SECRET_KEY = re.compile(r"(^|_)(password|passcode|secret|token|key|pin|cvv|authorization|credentials?)$")
_VOLATILE_KEY = re.compile(r"(^|_)(id|uuid|at|time|timestamp|date|ts|ms|seconds|latency|duration|nonce|seed)$")
_LABEL = re.compile(r"[^\W\d]{1,20}([_-][^\W\d]{1,20}){0,3}")
# A number that stands alone, and so is no part of a date, a time, a version or a code.
_FIGURE = re.compile(
    r"(?=\d)(?<![\w.,:/#−-])(?<![-−][$€£¥])([1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*|0)(\.\d+)?(?!\w|[.,:/-]\w)", re.A
)
_MONTH = r"\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\b\.?"
_DATE_OR_LIST_MARK = re.compile(
    rf"(?=[A-S\d ])(?:{_MONTH} \d\d?\b|\b\d\d? {_MONTH}|\b20[0-4]\d\b(?!\.\d)|^ *\d+[.)] )", re.MULTILINE
)
# A number that names a thing is often new in every run. It follows a word that says so, or is long and has no sign of
# being an amount.
_IDENTIFIER = re.compile(
    r"\b(?:id|no\.|number|ref|reference|code|confirmation|ticket|case|order|booking|reservation|invoice)"
    r"(?: is|[ :*`])*\d+\b(?![.,]\d)|(?<![$€£¥\d.,])\b\d{4,}\b(?![.,]\d)",
    re.IGNORECASE,
)


def draft_checks(turn: TurnTrace, earlier: str = "") -> dict[str, Any]:
    """Keys of a case, which the turn itself passes. Empty if it shows nothing that is worth a check.

    `earlier` is what the conversation held before the prompt. To call no tool is a check only for an agent that is
    known to have some, by the turn's `tracked_tools` or `offered_tools`.
    """
    given = f"{earlier}\n{as_text(turn.prompt)}".casefold()
    calls = [call for call in turn.tool_calls or () if not call.nested]
    checks = _call_checks(turn, calls, given)
    if not (turn.gaps and turn.gaps.answer):
        checks |= _answer_checks(turn.answer, calls, given)
    return checks


def _call_checks(turn: TurnTrace, calls: list[ToolCall], given: str) -> dict[str, Any]:
    if not calls:
        is_sure = turn.tool_calls is not None and not (turn.gaps and turn.gaps.calls)
        return {"expected_tools_called": []} if is_sure and (turn.tracked_tools or turn.offered_tools) else {}
    # A failed attempt need not be repeated, unless it is all that happened.
    succeeded = [call for call in calls if not (call.failed or is_error_result(call.result))]
    expected: dict[str, Any] = {}
    for call in succeeded or calls:
        args = _stable(call.args, "", given) if isinstance(call.args, dict) else None
        # An amount that one tool gives and the next is handed, as for a refund, must be that amount.
        given += "".join(f"\n{figure}" for figure in _figures_in(parsed(call.result)) if figure % 1)
        wanted = {"name": call.name, "args": args} if args else call.name
        expected[repr(wanted)] = wanted
    if len(expected) == 1:
        return {"expected_tool": wanted}
    return {"expected_tools_called": list(expected.values()), "tool_match": "includes"}


def _stable(value: Any, key: str, given: str) -> Any:
    """As much of it as a second run would repeat: labels, truth values, and what the user gave. Else `MISSING`."""
    if isinstance(value, dict):
        # A key such as `any` could come to be read as a matcher.
        parts = {name: _stable(item, snake(name), given) for name, item in value.items() if name not in OPERANDS}
        return {name: part for name, part in parts.items() if part is not MISSING and part != {}}
    if isinstance(value, list):
        items = [_stable(item, key, given) for item in value]
        return items if items and not any(item is MISSING or item == {} for item in items) else MISSING
    if value is None or value == "" or _SECRET_KEY.search(key):
        return MISSING
    if isinstance(value, bool):
        return value
    if not isinstance(value, str):
        return value if Decimal(str(value)) in _figures(given) or _is_in(str(value), given) else MISSING
    if _FREE_TEXT_KEY.search(key) or value.count(" ") > 2:
        return MISSING
    is_label = _LABEL.fullmatch(value) and not _VOLATILE_KEY.search(key)
    return value if is_label or _is_in(value.casefold(), given) else MISSING


def _is_in(word: str, text: str) -> bool:
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        if not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum():
            return True
        start = text.find(word, end)
    return False


def _answer_checks(answer: Any, calls: list[ToolCall], given: str) -> dict[str, Any]:
    text = as_text(answer)
    if isinstance(answer, str) and _LABEL.fullmatch(answer) and not calls:
        return {"expected_output": answer}
    if isinstance(data := parsed(answer), dict) and (fields := _stable(data, "", given)):
        return {"expected_fields": fields}
    if not calls or not (stated := _figures(_IDENTIFIER.sub(" ", _DATE_OR_LIST_MARK.sub(" ", text)))):
        return {}
    returned = {figure for call in calls for figure in _figures_in(parsed(call.result))}
    # Small whole numbers turn up by chance, and may be spelled out.
    telling = [figure for figure in stated if figure in returned and (figure > 12 or figure % 1)]
    repeated = _figures(given) if telling else ()
    numbers = [_number(figure) for figure in telling if figure not in repeated and len(str(figure)) < 16]
    # The check reads "50 million" as one number.
    numbers = [number for number in numbers if find_number(number, text)]
    return {"expected_contains": [{"number": number} for number in numbers[:MOST_FIGURES]]} if numbers else {}


def _figures(text: str) -> dict[Decimal, None]:
    """In their order, each once."""
    return dict.fromkeys([Decimal(whole.replace(",", "") + fraction) for whole, fraction in _FIGURE.findall(text)])


def _figures_in(result: Any) -> Iterator[Decimal]:
    if isinstance(result, dict):
        for key, item in result.items():
            if not _VOLATILE_KEY.search(snake(key)):
                yield from _figures_in(item)
    elif isinstance(result, list):
        for item in result:
            yield from _figures_in(item)
    else:
        yield from _figures(str(result))


def _number(figure: Decimal) -> float:
    return int(figure) if figure == int(figure) else float(figure)
