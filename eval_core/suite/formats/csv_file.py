"""A spreadsheet of cases as nodes: a row for each case, under a heading for each key."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from eval_core.model.case import Case
from eval_core.suite.formats.yaml_file import read_yaml
from eval_core.suite.nodes import Node, Problems, Unreadable, did_you_mean

MOST_ROWS_ABOVE_THE_HEADER = 50
DELIMITERS = ",;\t|"
NEEDLE_KEYS = {"expected_contains", "expected_not_contains", "expected_tool_output_contains"}

_KEYS = Case.__struct_fields__
_NAMES = {"tags", "expected_tools_called", "forbidden_tools", "ignore_tools"}
_STRUCTURED = {"input", "history", "turns", "metadata", "quarantine", "triage", "mock_tools", "expected_tool"}
_STRUCTURED |= {"expected_output", "expected_fields", "expected_schema", "expected_files", "expected_error"}
# A rubric in plain words may start with a bracket too.
_RUBRICS = re.compile(r'\[\s*["{]|\{\s*"?(rubric|reference)"?\s*:')
_FOR_PEOPLE = re.compile("#.*|(note|remark|comment)s?")
_AMOUNTS = {"timeout_sec", "max_seconds", "max_cost"}
_COUNTS = {"trials", "max_tokens", "max_tool_calls", "expected_min_len"}


def key_of(heading: str) -> str:
    """`Expected Contains`, `expected-contains` and `expectedContains` are one key."""
    if heading in _KEYS:
        return heading
    return re.sub(r"[\s_-]+|(?<=[a-z])(?=[A-Z])", "_", heading.strip()).lower()


def is_for_people(heading: str) -> bool:
    """Such a column, or key of a case, is ignored."""
    return heading not in _KEYS and _FOR_PEOPLE.fullmatch(column_keys([heading])[0]) is not None


def read_csv(text: str, problems: Problems) -> Node:
    delimiter, header_line, keys = _find_header(text)
    for key, count in Counter(filter(None, keys)).items():
        if key not in _KEYS and not is_for_people(key):
            fix = f"{did_you_mean(key, _KEYS)} To have it ignored, start its heading with #."
            problems.add(header_line, f"unknown column `{key}`. {fix}")
        elif count > 1 and key in _KEYS and key not in {*NEEDLE_KEYS, *_NAMES, "judge"}:
            problems.add(header_line, f"the column `{key}` is given {count} times. Keep one of them.")
    cases = []
    for line, cells in rows_in(text, delimiter):
        if line > header_line and any(cells) and not (cells[0].lower() == keys[0] and column_keys(cells) == keys):
            cases.append(Node(_case(keys, cells, line, problems, delimiter == ";"), line))
    return Node(cases, header_line)


def rows_in(text: str, delimiter: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error as error:
        raise Unreadable(line, f"this row's quotes do not pair up ({error}). Write a quote in a cell as two.") from None


def column_keys(headings: list[str]) -> list[str]:
    return [unnumbered(key_of(heading)) for heading in headings]


def unnumbered(key: str) -> str:
    """A list may spread over columns that are numbered."""
    return re.sub(r"[_.]?\d+$", "", key)


def _find_header(text: str) -> tuple[str, int, list[str]]:
    candidates = [
        (delimiter, line, column_keys(cells))
        for delimiter in DELIMITERS
        for line, cells in islice(rows_in(text, delimiter, strict=False), MOST_ROWS_ABOVE_THE_HEADER)
    ]
    best = max(candidates, key=lambda candidate: len(set(candidate[2]).intersection(_KEYS)), default=None)
    if best is None or len(set(best[2]).intersection(_KEYS)) < 2:
        raise Unreadable(1, "no row of headings was found. Add one, such as: name,prompt,expected_contains")
    return best


def _case(keys: list[str], cells: list[str], line: int, problems: Problems, has_decimal_comma: bool) -> dict[str, Node]:
    entries: dict[str, Node] = {}
    lists: dict[str, list[Node]] = {}
    for index, cell in enumerate(cells):
        key = keys[index] if index < len(keys) else ""
        if cell and not key:
            problems.add(line, under_no_heading(cell))
        elif cell and key in _KEYS:
            node = cell_value(key, cell, line, problems, has_decimal_comma)
            if key in NEEDLE_KEYS or key in _NAMES or (key == "judge" and keys.count(key) > 1):
                lists.setdefault(key, []).extend(node.value if isinstance(node.value, list) else [node])
            else:
                entries[key] = node
    return entries | {key: Node(items, line) for key, items in lists.items()}


def under_no_heading(cell: str) -> str:
    return f"`{cell[:40]}` is under no heading. If it belongs to the cell before, quote that cell."


def cell_value(key: str, cell: str, line: int, problems: Problems, has_decimal_comma: bool) -> Node:
    """Spreadsheets separate cells with semicolons where numbers have a decimal comma."""
    if ((key in _NAMES or key in _STRUCTURED) and cell[0] in "[{") or (key == "judge" and _RUBRICS.match(cell)):
        return read_yaml(cell, problems, line)
    if key in _NAMES:
        return Node([Node(name, line) for name in re.split(r"\s*[,;\n]\s*", cell) if name], line)
    if has_decimal_comma and key in _AMOUNTS and re.fullmatch(r"\d+,\d+", cell):
        cell = cell.replace(",", ".")
    elif has_decimal_comma and key in _COUNTS and re.fullmatch(r"[1-9]\d{0,2}(\.\d{3})+", cell):
        cell = cell.replace(".", "")
    return Node(cell, line, bare=key not in NEEDLE_KEYS and key not in ("name", "prompt"))
