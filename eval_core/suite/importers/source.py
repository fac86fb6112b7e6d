"""A file to import, as plain data. A table becomes a list of rows, each a mapping from headings to text."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from eval_core.errors import Mistake, UsageError
from eval_core.model.text import listed, quote
from eval_core.suite.decode import data
from eval_core.suite.formats import JSON_SUFFIXES, TABLE_SUFFIXES, YAML_SUFFIXES
from eval_core.suite.formats.json_file import json_values
from eval_core.suite.formats.yaml_file import read_yaml
from eval_core.suite.importers.grids import Grid, read_grid
from eval_core.suite.importers.headings import role_of_heading, same_heading
from eval_core.suite.importers.workbook import sheet_as_csv
from eval_core.suite.nodes import Problems, Unreadable, decoded

MAX_SOURCE_BYTES = 256 << 20

# A logger that shortens text may cut an emoji in two, and half of one is no character.
_HALVES = re.compile(r"\\u[dD](?i:[89ab]\w\w(\\+ud[c-f]\w\w)?|[c-f]\w\w)")

AnswerMatch = Literal["judge", "contains", "equals"]


@dataclass(frozen=True)
class Choices:
    """What the user said with flags. `columns` maps headings to what they hold, and `where` to what they must."""

    columns: dict[str, str] = field(default_factory=dict)
    where: dict[str, str] = field(default_factory=dict)
    match: AnswerMatch | None = None
    sheet: str | None = None
    every_turn: bool = False
    limit: int | None = None


@dataclass
class Source:
    """Importers add `notes` for the user, about the file as a whole."""

    path: Path
    content: Any = None
    is_table: bool = False
    has_decimal_comma: bool = False
    notes: list[str] = field(default_factory=list)

    def error(self, cause: str, line: int = 0) -> UsageError:
        return UsageError(str(Mistake(str(self.path), line, cause)))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def column(self, wanted: str, headings: list[str]) -> str:
        """The heading that a flag names, as the file spells it."""
        for heading in headings:
            if same_heading(heading, wanted):
                return heading
        raise self.error(f"there is no column {quote(wanted)}. The columns are {listed(headings, 30)}.")

    @property
    def records(self) -> list[Any]:
        """The list that the file is, or the only list of mappings that it holds."""
        if not isinstance(self.content, dict):
            return self.content if isinstance(self.content, list) else []
        lists = [key for key, v in self.content.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
        is_a_row = any(role_of_heading(key) in ("prompt", "turns") for key in self.content)
        return self.content[lists[0]] if len(lists) == 1 and not is_a_row else [self.content]


def read_source(path: Path, headings: Collection[str] = (), sheet: str | None = None) -> Source:
    """`headings` help to find a table's row of them."""
    source = Source(path)
    content: Any
    try:
        raw = _bytes_of(path)
        if raw.startswith(b"PK\x03\x04"):
            text, source.notes = sheet_as_csv(raw, sheet, headings, MAX_SOURCE_BYTES)
            content = read_grid(text, headings, ",")
        else:
            content = _parse(decoded(raw), source, headings)
    except Unreadable as error:
        raise source.error(error.cause, error.line) from None
    if isinstance(content, Grid):
        source.is_table, source.has_decimal_comma, content = True, content.delimiter == ";", content.rows
    source.content = content
    return source


def text_of(path: Path) -> str:
    try:
        return decoded(_bytes_of(path))
    except Unreadable as error:
        raise Source(path).error(error.cause, error.line) from None


def _bytes_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            size = path.stat().st_size or MAX_SOURCE_BYTES  # a pipe has none
            raw = file.read(min(size, MAX_SOURCE_BYTES) + 1)
    except OSError as error:
        raise Unreadable(0, f"the file cannot be read: {error.strerror}.") from None
    if len(raw) > MAX_SOURCE_BYTES:
        raise Unreadable(0, f"the file is over {MAX_SOURCE_BYTES >> 20} MB. Import a part of it.")
    if raw.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unreadable(0, "this is an older or a locked workbook. Save it as .xlsx, without a password.")
    return raw


def _parse(text: str, source: Source, headings: Collection[str]) -> Any:
    suffix = source.path.suffix.lower()
    is_yaml = suffix in YAML_SUFFIXES
    if not text.strip():
        raise Unreadable(0, "the file is empty.")
    if suffix in TABLE_SUFFIXES:
        return read_grid(text, headings)
    if not is_yaml and (suffix in JSON_SUFFIXES or text.lstrip()[0] in "[{"):
        text = _HALVES.sub(lambda match: match[0] if match[1] else r"\ufffd", text)
        values = [value for _, value in json_values(text, json.JSONDecoder(parse_constant=str))]
        return values[0] if len(values) == 1 else values
    problems = Problems(str(source.path))
    try:
        content = data(read_yaml(text, problems))
    except Unreadable:
        if is_yaml:
            raise
        content = None
    if not is_yaml and not isinstance(content, dict | list):
        return read_grid(text, headings)
    source.notes += map(str, problems.found[:10])
    return content
