"""An answer that is a series of JSON values. They may be records, or a stream's pieces, which split words."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from eval_core.portable.values import plain

_START = re.compile(r'^[{\["]', re.MULTILINE)
# Ids and codes that are run together make numbers which nobody said.
_PROSE = re.compile(r"[^!-~]")


def joined_pieces(answer: Any) -> list[str]:
    """The texts that it would say if it were a stream: one for each place at which several values have text."""
    if not isinstance(answer, str) or "\n" not in answer:
        return []
    pieces = defaultdict(list)
    for value in _values_in(answer):
        for place, text in _texts_in(value, ()):
            pieces[place].append(text)
    return [joined for texts in pieces.values() if len(texts) > 1 and _PROSE.search(joined := "".join(texts))]


def _values_in(text: str) -> Iterator[Any]:
    """Each starts a line, and ends before the next one does."""
    decoder, starts = json.JSONDecoder(), [match.start() for match in _START.finditer(text)]
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        try:
            yield plain(decoder.raw_decode(text[start:end])[0])
        except (ValueError, RecursionError):
            continue


def _texts_in(value: Any, place: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts_in(item, (*place, key))
