"""JSON and JSON Lines as nodes. Each value takes the line on which its object starts."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from eval_core.suite.nodes import MAX_DEPTH, Node, Problems, Unreadable

_TOO_DEEP = f"this is nested more than {MAX_DEPTH} levels deep. Flatten it."
_SPACE = re.compile(r"\s*")
# Up to the next brace that is not inside a string.
_TO_BRACE = re.compile(r'(?:[^"{}]++|"(?:[^"\\]++|\\.)*+")*+[{}]')


class _Number(str):
    """Kept as it was typed, so that 1.10 can still be text."""


class _Object(list[tuple[str, Any]]):
    line = 0


def read_json(text: str, problems: Problems) -> Node:
    """Several values, one after another, are read as a list."""
    line_ends = [match.start() for match in re.finditer("\n", text)]

    starts = _object_starts(text)

    def make_object(pairs: list[tuple[str, Any]]) -> _Object:
        found = _Object(pairs)
        found.line = bisect_left(line_ends, next(starts)) + 1
        return found

    decoder = json.JSONDecoder(object_pairs_hook=make_object, parse_float=_Number, parse_int=_Number)
    nodes = [
        _node(value, bisect_left(line_ends, start) + 1, 0, problems) for start, value in json_values(text, decoder)
    ]
    if not nodes:
        raise Unreadable(1, "the file is empty.")
    return nodes[0] if len(nodes) == 1 else Node(list(nodes), 1)


def json_values(text: str, decoder: json.JSONDecoder) -> Iterator[tuple[int, Any]]:
    """Each with where it starts."""
    end = 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise Unreadable(error.lineno, f"this is not valid JSON: {error.msg} (column {error.colno}).") from None
        except RecursionError:
            raise Unreadable(text.count("\n", 0, start) + 1, _TOO_DEEP) from None
        except ValueError:
            raise Unreadable(text.count("\n", 0, start) + 1, "a number here is too long. Put it in quotes.") from None
        yield start, value


def _object_starts(text: str) -> Iterator[int]:
    """In the order in which the objects end, which is when the parser hands them over."""
    opened, position = [], 0
    while match := _TO_BRACE.match(text, position):
        position = match.end()
        if text[position - 1] == "{":
            opened.append(position - 1)
        else:
            yield opened.pop()


def _node(value: Any, line: int, depth: int, problems: Problems) -> Node:
    if isinstance(value, str):
        return Node(value.encode(errors="replace").decode(), line, isinstance(value, _Number))
    if depth > MAX_DEPTH:
        raise Unreadable(line, _TOO_DEEP)
    if isinstance(value, _Object):
        entries: dict[str, Node] = {}
        for key, item in value:
            if key in entries:
                problems.add(value.line, f"`{key}` is given twice in this object. Keep one of them.")
            entries[key] = _node(item, value.line, depth + 1, problems)
        return Node(entries, value.line)
    if isinstance(value, list):
        return Node([_node(item, line, depth + 1, problems) for item in value], line)
    return Node(json.dumps(value), line, bare=True)
