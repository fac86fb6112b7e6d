"""A table with any headings, as rows."""

from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from eval_core.suite.formats.csv_file import DELIMITERS, MOST_ROWS_ABOVE_THE_HEADER, rows_in, under_no_heading
from eval_core.suite.importers.headings import role_of_heading, same_heading
from eval_core.suite.nodes import Unreadable


class Grid(NamedTuple):
    rows: list[dict[str, str]]
    delimiter: str


class HeadingRow(NamedTuple):
    """Of two rows, the greater is more likely to be the headings."""

    known: int
    filled: int
    minus_line: int  # so that the earlier row is the greater
    delimiter: str


def read_grid(text: str, wanted: Collection[str], delimiters: str = DELIMITERS) -> Grid:
    found = heading_row(text, wanted, delimiters)
    first = -found.minus_line
    rows = ((line, cells) for line, cells in rows_in(text, found.delimiter) if line >= first and any(cells))
    _, typed = next(rows, (0, []))
    headings: list[str] = []
    for number, heading in enumerate(typed, 1):
        heading = heading or f"column {number}"
        headings.append(f"{heading} {number}" if heading in headings else heading)
    records = []
    for line, cells in rows:
        if stray := next(filter(None, cells[len(headings) :]), None):
            raise Unreadable(line, under_no_heading(stray))
        if cells != typed:
            records.append(dict(zip(headings, cells + [""] * len(headings), strict=False)))
    return Grid(records, found.delimiter)


def heading_row(text: str, wanted: Collection[str], delimiters: str) -> HeadingRow:
    """The row with the most headings that we know. Failing that, the first of the fullest."""

    def is_known(cell: str) -> bool:
        return cell.startswith("__") or bool(role_of_heading(cell)) or any(same_heading(cell, one) for one in wanted)

    candidates = []
    for delimiter in delimiters:
        rows = list(islice(rows_in(text, delimiter, strict=False), MOST_ROWS_ABOVE_THE_HEADER))
        for line, cells in rows:
            filled = [cell for cell in cells if cell]
            known = {cell for cell in filled if len(cell) < 80 and is_known(cell)}
            candidates.append(HeadingRow(len(known), len(filled), -line, delimiter))
            # Below two headings that we know, a fuller row is one of data.
            if len(known) > 1 or (len(cells) == 1 and role_of_heading(cells[0]) == "prompt"):
                break
    return max(candidates, default=HeadingRow(0, 0, 0, delimiters[0]))
