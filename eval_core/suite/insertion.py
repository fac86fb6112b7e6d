"""Adding a case to the text of a suite file, so that all that was there stays as it was typed."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import yaml

from eval_core.suite.nodes import MAX_DEPTH
from eval_core.suite.writer import case_text

_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
_NOT_FOR_YAML = re.compile("\\\\.|[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class _Extent(NamedTuple):
    """Of a value. A list or mapping has its `parts`, and its `body` begins after any anchor."""

    start: int
    end: int
    body: int
    is_flow: bool = False
    parts: "list[_Extent] | None" = None


def texts_with(text: str, case: Mapping[str, Any], remarks: Sequence[str], is_json: bool) -> Iterator[str]:
    """The best comes first. Load it to be sure: YAML has texts that change when a line is put after them."""
    editor = _Editor(text, case, remarks)
    # JSON is YAML, but for some characters and escapes in its texts.
    root = _outline(_NOT_FOR_YAML.sub(lambda found: "x" * len(found[0]), text) if is_json else text)
    if not (root and (parts := root.parts)):
        return
    keys = [text[key.start : key.end].strip("\"'") for key in parts[::2]]
    if "cases" not in keys:
        yield from editor.with_new_list(root)
        return
    place = 2 * keys.index("cases")
    key, listed = parts[place], parts[place + 1]
    if not root.is_flow and text[listed.start : listed.end] in ("", "[]", "null", "~"):
        yield editor.with_first_item(key, listed)
    elif listed.is_flow:
        yield editor.with_flow_item(listed, listed.parts[-1] if listed.parts else None, case)
    elif listed.parts:
        yield from editor.with_block_item(listed)


@lru_cache(maxsize=1)  # a case is added on trial before the agent runs, and for good after it
def _outline(text: str) -> _Extent | None:
    """Of a mapping, down to its cases."""
    line_starts = [0, *(found.end() for found in _LINE_BREAK.finditer(text)), len(text)]
    opened: list[tuple[Any, list[_Extent]]] = [(None, [])]

    def at(mark: Any) -> int:
        return int(line_starts[mark.line] + mark.column)

    for event in yaml.parse(text, yaml.CBaseLoader):
        is_root = len(opened) == 1 and isinstance(event, yaml.NodeEvent)
        if len(opened) > MAX_DEPTH + 1 or (is_root and not isinstance(event, yaml.MappingStartEvent)):
            return None
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event, []))
        elif isinstance(event, yaml.CollectionEndEvent):
            start, parts = opened.pop()
            marks = at(start.start_mark), at(event.end_mark), at(start.end_mark)
            opened[-1][1].append(_Extent(*marks, bool(start.flow_style), parts if len(opened) < 3 else None))
        elif isinstance(event, yaml.NodeEvent):
            opened[-1][1].append(_Extent(at(event.start_mark), at(event.end_mark), at(event.start_mark)))
    return next(iter(opened[0][1]), None)


class _Editor:
    def __init__(self, text: str, case: Mapping[str, Any], remarks: Sequence[str]) -> None:
        self._text = text
        self._case = case
        self._remarks = remarks
        self._newline = found[0] if (found := re.search("\r\n|[\n\r]", text)) else "\n"

    def with_block_item(self, listed: _Extent) -> Iterator[str]:
        assert listed.parts
        indent = len(self._margin(listed.body))
        last = self._line_start(listed.parts[-1].start)
        gap = "\n" if len(listed.parts) > 1 and not self._line(last - 1).strip() else ""
        item = case_text(self._case, self._remarks, indent)
        end = self._end_of_block(listed)
        yield self._with_lines(self._before_remarks(end, indent), gap + item)
        yield self._with_lines(end, item)
        yield self._with_lines(self._line_start(listed.body), item + gap)

    def with_first_item(self, key: _Extent, empty: _Extent) -> str:
        """In place of `[]` or of nothing."""
        item = case_text(self._case, self._remarks, len(self._margin(key.start)) + 2)
        text = self._with_lines(self._line_end(empty.end), item)
        return text[: empty.start].rstrip(" ") + text[empty.end :]

    def with_new_list(self, root: _Extent) -> Iterator[str]:
        assert root.parts
        if root.is_flow:
            last = root.parts[-1]._replace(start=root.parts[-2].start)
            yield self.with_flow_item(root, last, [self._case], '"cases": ')
            return
        margin = self._margin(root.parts[0].start)
        lines = f"{margin}cases:\n{case_text(self._case, self._remarks, len(margin) + 2)}"
        yield self._with_lines(self._end_of_block(root), lines)
        yield self._with_lines(self._line_start(root.parts[-2].start), lines)

    def with_flow_item(self, within: _Extent, last: _Extent | None, value: Any, key: str = "") -> str:
        """As JSON, which both formats read. It follows the `last` item's way with lines."""
        text, closing = self._text, within.end - 1
        if last is None:
            return f"{text[: within.body]}{_as_json(value)}{text[within.body :]}"
        if self._line_start(closing) <= last.end:
            return f"{text[: last.end]}, {key}{_as_json(value)}{text[last.end :]}"
        margin = self._margin(last.start)
        is_spread = key or self._line_start(last.end) > last.start
        step = margin.removeprefix(self._margin(closing)) or "  "
        item = margin + key + _as_json(value, step if is_spread else None).replace("\n", f"\n{margin}")
        has_comma = "," in re.sub("#.*", "", text[last.end : closing])
        text = self._with_lines(self._line_start(closing), f"{item},\n" if has_comma else f"{item}\n")
        return text if has_comma else f"{text[: last.end]},{text[last.end :]}"

    def _with_lines(self, place: int, lines: str) -> str:
        before = self._text[:place]
        lines = lines if before.endswith(("\n", "\r")) or not before else f"\n{lines}"
        return before + lines.replace("\n", self._newline) + self._text[place:]

    def _end_of_block(self, block: _Extent) -> int:
        """The parser ends it where the next thing begins."""
        return self._line_start(block.end) if block.end < len(self._text) else len(self._text)

    def _before_remarks(self, place: int, indent: int) -> int:
        """Blank lines and comments that are no deeper than the dashes belong to what follows the list."""
        while place:
            above = self._line_start(place - 1)
            line = self._line(above)
            if line.strip() and not (line.lstrip().startswith("#") and len(self._margin(above)) <= indent):
                break
            place = above
        return place

    def _line_start(self, place: int) -> int:
        return self._text.rfind(self._newline[-1], 0, place) + 1

    def _line_end(self, place: int) -> int:
        return self._text.find(self._newline[-1], place) + 1 or len(self._text)

    def _line(self, place: int) -> str:
        return self._text[self._line_start(place) : self._line_end(place)]

    def _margin(self, place: int) -> str:
        line = self._line(place)
        return line[: len(line) - len(line.lstrip(" \t"))]


def _as_json(value: Any, indent: str | None = None) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return _NOT_FOR_YAML.sub(lambda found: found[0] if len(found[0]) > 1 else f"\\u{ord(found[0]):04x}", text)
