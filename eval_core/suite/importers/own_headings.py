"""A table, or a list of mappings, under a team's own headings."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from eval_core.model.case import CHECK_KEYS, MODIFIERS, Case
from eval_core.model.text import as_text, listed, quote
from eval_core.portable.shapes.entries import is_conversation
from eval_core.portable.shapes.fields import get
from eval_core.portable.shapes.transcript import name_and_args
from eval_core.portable.values import parsed
from eval_core.suite.decode import data
from eval_core.suite.formats.csv_file import cell_value
from eval_core.suite.importers.answers import expected_answer
from eval_core.suite.importers.chat_log import set_conversation
from eval_core.suite.importers.draft import (
    LIST_KEYS,
    Draft,
    Translation,
    Untranslatable,
    as_list,
    call_of,
    required_calls,
)
from eval_core.suite.importers.headings import (
    GUESSES,
    headings_in,
    plain_heading,
    rank,
    role_of_heading,
    sounds_like_a_check,
)
from eval_core.suite.importers.source import Choices, Source
from eval_core.suite.nodes import Problems, Unreadable, did_you_mean

ROLES = tuple(dict.fromkeys([*Case.__struct_fields__, *GUESSES]))

_MANY_COLUMNS = {*LIST_KEYS, "keywords", "input", "metadata", "tags"}
_AS_TYPED = ("name", "prompt", "description", "capability")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|NOT_CALCULATED)!)|Err:\d{3}")


def import_rows(source: Source, choices: Choices) -> Iterator[Draft]:
    rows = mappings_of(source)
    if not rows:
        return
    roles = roles_of(rows, source, choices)
    if not {"prompt", "input", "turns"} & set(roles.values()):
        raise source.error(
            f"which column holds the prompt? Name it with --prompt. The columns are {listed([*roles], 30)}."
        )
    read_as = [f"{quote(heading)} as {role}" for heading, role in roles.items() if role]
    source.note(f"Read {', '.join(read_as)}. Change that with --column HEADING=KEY.")
    for row in rows:
        yield draft_of_row(row, roles, source, choices)


def mappings_of(source: Source) -> list[dict[str, Any]]:
    rows = [{"prompt": row} if isinstance(row, str) else row for row in source.records]
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise source.error(f"item {number} is {quote(as_text(row)[:60])}, where a mapping was expected.")
    return rows


def roles_of(rows: list[dict[str, Any]], source: Source, choices: Choices) -> dict[str, str]:
    """For each heading. It is empty for those that are only kept."""
    roles = dict.fromkeys(headings_in(rows), "")
    for wanted, role in choices.columns.items():
        if role not in ROLES:
            raise source.error(f"{quote(role)} is no key of a case. {did_you_mean(role, ROLES)}")
        heading = source.column(wanted, [*roles])
        if role in roles.values() and role not in _MANY_COLUMNS:
            raise source.error(f"two columns cannot both be the {role}. Choose one.")
        roles[heading] = role
    guesses = {heading: role_of_heading(heading) for heading, role in roles.items() if not role}
    # Beside `prompt`, these two mean what they do in a suite.
    if "prompt" in map(plain_heading, roles):
        guesses |= {one: key for one in guesses if (key := plain_heading(one)) in ("input", "expected_output")}
    for heading, role in sorted(guesses.items(), key=lambda guess: rank(*guess)):
        if role in _MANY_COLUMNS or role not in roles.values():
            roles[heading] = role
        elif plain_heading(heading) in ("input", "inputs"):
            roles[heading] = "input"
    # An answer beside a column of expectations is more likely what some run gave.
    if any(role in CHECK_KEYS or role in ("keywords", "tools") for role in roles.values()):
        roles |= {one: "" for one in guesses if plain_heading(one) in ("output", "response", "completion")}
    return roles


def draft_of_row(row: dict[str, Any], roles: dict[str, str], source: Source, choices: Choices) -> Draft:
    draft = Draft()
    for heading, cell in row.items():
        role = roles[heading]
        if cell is None or cell == "" or (cell == [] and role not in ("expected_tools_called", "tools")):
            continue
        if role in CHECK_KEYS or role in ("expected", "keywords", "tools"):
            draft.carry(heading, cell, partial(_check, role, cell, row, roles, source, choices))
        elif role and role not in MODIFIERS:
            _set(draft, heading, role, cell, source)
        elif role:
            draft.set(role, _value(role, cell, source))
        else:
            draft.metadata[heading] = cell
            if sounds_like_a_check(heading):
                draft.lose(heading, "it is kept as metadata; say what it checks with --column HEADING=KEY")
    return draft


def _set(draft: Draft, heading: str, role: str, cell: Any, source: Source) -> None:
    held = _structure(cell)
    if role in ("prompt", "input", "history", "turns") and _is_error(cell):
        draft.skip(f"{quote(heading)} holds a spreadsheet's error")
    if role == "prompt" and is_conversation(held):
        set_conversation(draft, held)
    elif role == "prompt" and isinstance(cell, dict | list):
        _set(draft, heading, "input", cell, source)
    elif role in _AS_TYPED:
        draft.set(role, as_text(cell))
    elif role == "metadata":
        draft.metadata |= held if isinstance(held, dict) else {heading: cell}
    elif role == "input":
        draft.set(role, draft.keys.get(role, {}) | (held if isinstance(held, dict) else {heading: cell}))
    elif role == "tags":
        draft.set(role, [*draft.keys.get(role, ()), *as_list(_value(role, cell, source))])
    elif role != "skip" or as_text(cell).lower() not in ("false", "no", "0"):
        draft.set(role, _value(role, cell, source))


def _check(
    role: str, cell: Any, row: dict[str, Any], roles: dict[str, str], source: Source, choices: Choices
) -> Translation:
    if _is_error(cell):
        raise Untranslatable("the cell holds a spreadsheet's error")
    if role == "expected":
        answer = _structure(cell) if source.is_table else cell
        if isinstance(answer, dict) and len(answer) == 1 and role_of_heading(next(iter(answer))) == "expected":
            (answer,) = answer.values()
        return expected_answer(answer, choices.match, source.has_decimal_comma)
    if role == "keywords":
        return Translation(
            {"expected_contains": [as_text(word) for word in as_list(_value("tags", cell, source))]}, any_case=True
        )
    if role == "tools":
        calls = [_call(call) for call in as_list(_value("expected_tools_called", cell, source))]
        return Translation(required_calls(calls) if calls else {"expected_tools_called": []})
    value = _value(role, cell, source)
    checks = {role: as_list(value) if role in LIST_KEYS or role == "expected_tools_called" else value}
    if role == "expected_tools_called":
        checks |= {key: row[one] for one, key in roles.items() if key == "tool_match" and row.get(one)}
    return Translation(checks)


def _call(call: Any) -> Any:
    name, args = name_and_args(call)
    return call_of(name, args or get(call, "input_parameters", "kwargs"))


def _value(key: str, cell: Any, source: Source) -> Any:
    """Text is read as it would be in a table that a suite includes."""
    if not isinstance(cell, str):
        return cell
    if key in LIST_KEYS and isinstance(held := _structure(cell), list):
        return held
    if key == "expected_output" and not source.is_table:
        return cell
    problems = Problems("")
    try:
        node = cell_value(key, cell, 0, problems, source.has_decimal_comma)
    except Unreadable:
        return cell
    if problems.found:
        return cell
    return cell if node.bare and key in ("judge", "skip", "expected_error") else data(node)


def _is_error(cell: Any) -> bool:
    return isinstance(cell, str) and _SPREADSHEET_ERROR.fullmatch(cell) is not None


def _structure(cell: Any) -> Any:
    return parsed(cell) if isinstance(cell, str) and cell[0] in "[{" else cell
