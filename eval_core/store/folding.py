"""Takes out of recordings the repeats that are too long or too far apart for a compressor, and puts them back.

A request mostly repeats an earlier one, with something new in the middle. A case's first repeats a primer: a request
that is stored once for all cases, with their system prompt and tools. A stream repeats the glue between its events.
"""

import hashlib
from collections.abc import Callable, Iterable
from typing import AnyStr, NamedTuple

from msgspec.structs import replace

from eval_core.model.recording import Entry

_MOST_LOOKED_BACK = 8
_MOST_PRIMERS = 16
_PRIMER_LENGTHS = range(1 << 10, 1 << 20)
_CLOSE_ENOUGH = 0.9
_GLUE_MARK = b"\xff"  # never in UTF-8


class _Loan(NamedTuple):
    """So many characters at each end are those of the `source`: an earlier request's index, or a primer's name."""

    source: str
    head: int
    tail: int

    @property
    def length(self) -> int:
        return self.head + self.tail


class Folding:
    """For the entries of one case, in order. It adds to `primers`."""

    def __init__(self, primers: dict[str, str]) -> None:
        self._primers = primers
        self._earlier: list[str] = []

    def __call__(self, entries: Iterable[Entry]) -> tuple[Entry, ...]:
        return tuple(
            replace(entry, request=replace(entry.request, shown=self._text(entry.request.shown)), body=_cut(entry.body))
            for entry in entries
        )

    def _text(self, text: str) -> str:
        loan = self._best_loan(text)
        if loan.length < len(text) / 2 and len(text) in _PRIMER_LENGTHS and len(self._primers) < _MOST_PRIMERS:
            # Named by content, so that shards' files can be joined.
            loan = _Loan(f"p{hashlib.sha256(text.encode()).hexdigest()[:16]}", len(text), 0)
            self._primers[loan.source] = text
        self._earlier.append(text)
        return f"{loan.source} {loan.head} {loan.tail} {text[loan.head : len(text) - loan.tail]}"

    def _best_loan(self, text: str) -> _Loan:
        recent = [(str(i), self._earlier[i]) for i in range(len(self._earlier))[::-1][:_MOST_LOOKED_BACK]]
        best = _Loan("", 0, 0)
        for source, other in (*recent, *self._primers.items()):
            if (loan := _Loan(source, *_shared_ends(text, other))).length > best.length:
                best = loan
                if loan.length >= _CLOSE_ENOUGH * max(min(len(text), len(other)), len(text) / 2):
                    break
        return best


class Unfolding:
    """Raises ValueError or LookupError on what `Folding` did not make, or once the entries pass `most_bytes`."""

    def __init__(self, primer: Callable[[str], str], most_bytes: int) -> None:
        self._primer = primer
        self._room = most_bytes
        self._earlier: list[str] = []

    def __call__(self, entries: Iterable[Entry]) -> tuple[Entry, ...]:
        return tuple(
            replace(e, request=replace(e.request, shown=self._text(e.request.shown)), body=self._body(e.body))
            for e in entries
        )

    def _text(self, folded: str) -> str:
        source, head, tail, middle = folded.split(" ", 3)
        other = self._earlier[int(source)] if source.isdecimal() else source and self._primer(source)
        text = "".join((other[: int(head)], middle, other[len(other) - int(tail) :]))
        self._take(len(text))
        self._earlier.append(text)
        return text

    def _body(self, folded: bytes) -> bytes:
        glue, rest = folded.split(_GLUE_MARK, 1)
        self._take(len(rest) + rest.count(_GLUE_MARK) * len(glue))
        return rest.replace(_GLUE_MARK, glue) if glue else rest

    def _take(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise ValueError("it expands past the limit")


def _cut(body: bytes) -> bytes:
    """The glue is the end that a stream's middle events share, with the start that they share."""
    middle = len(body) // 2
    events = body[max(0, middle - 2048) : middle + 2048].split(b"\n\n")[1:-1]
    if len(events) < 3 or _GLUE_MARK in body:
        return _GLUE_MARK + body
    first, *others = events[len(events) // 2 - 1 :][:3]
    head, tail = map(min, zip(*(_shared_ends(first, other) for other in others), strict=True))
    glue = first[len(first) - tail :] + b"\n\n" + first[:head]
    return glue + _GLUE_MARK + body.replace(glue, _GLUE_MARK)


def _shared_ends(one: AnyStr, other: AnyStr) -> tuple[int, int]:
    most = min(len(one), len(other))
    head = _longest(most, lambda start, end: one[start:end] == other[start:end])
    tail = _longest(most - head, lambda start, end: one[-end : -start or None] == other[-end : -start or None])
    return head, tail


def _longest(most: int, agree: Callable[[int, int], bool]) -> int:
    """By halves, since comparing slices is far quicker than a loop over characters."""
    least = 0
    while least < most:
        middle = (least + most + 1) // 2
        if agree(least, middle):
            least = middle
        else:
            most = middle - 1
    return least
