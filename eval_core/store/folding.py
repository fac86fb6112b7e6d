"""Takes out of recordings the repeats that are too long or too far apart for a compressor, and puts them back.

A request mostly repeats an earlier one, with something new in the middle. A case's first repeats a primer: a request
that is stored once for all cases, with their system prompt and tools. A stream repeats the glue between its events.
"""

import hashlib
from collections.abc import Callable, Iterable
from itertools import accumulate, pairwise
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from eval_core.model.recording import Entry

_MOST_LOOKED_BACK = 8
_MOST_PRIMERS = 16
_PRIMER_LENGTHS = range(1 << 10, 1 << 20)
_CLOSE_ENOUGH = 0.9
_SAMPLED_EVENTS = 32
_decode_body = msgspec.msgpack.Decoder(tuple[bytes, list[int], bytes]).decode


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
        loan = self._loan_for(text)
        self._earlier.append(text)
        return f"{loan.source} {loan.head} {loan.tail} {text[loan.head : len(text) - loan.tail]}"

    def _loan_for(self, text: str) -> _Loan:
        recent = [(str(i), self._earlier[i]) for i in range(len(self._earlier))[::-1][:_MOST_LOOKED_BACK]]
        best = _Loan("", 0, 0)
        for source, other in (*recent, *self._primers.items()):
            loan = _Loan(source, *_shared_ends(text, other))
            if loan.length >= _CLOSE_ENOUGH * max(min(len(text), len(other)), _PRIMER_LENGTHS.start):
                return loan
            best = max(best, loan, key=lambda each: each.length)
        if len(text) not in _PRIMER_LENGTHS or len(self._primers) >= _MOST_PRIMERS:
            return best
        name = f"p{hashlib.sha256(text.encode()).hexdigest()[:16]}"  # by content, so that shards' files can be joined
        self._primers[name] = text
        return _Loan(name, len(text), 0)


class Unfolding:
    """Raises on what `Folding` did not make, or once the entries pass `most_bytes`."""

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
        glue, lengths, text = _decode_body(folded)
        self._take(len(text) + len(lengths) * len(glue))
        return glue.join([text[start:end] for start, end in pairwise(accumulate(lengths, initial=0))])

    def _take(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise ValueError("it expands past the limit")


def _cut(body: bytes) -> bytes:
    """The pieces lie side by side, so that they spell the reply as the next request repeats it."""
    glue = _glue_of(body)
    pieces = body.split(glue) if glue else [body]
    return msgspec.msgpack.encode((glue, list(map(len, pieces)), b"".join(pieces)))


def _glue_of(body: bytes) -> bytes:
    """The end that a sample of a stream's events share, with the start that they share."""
    events = body.split(b"\n\n", _SAMPLED_EVENTS)
    sample = events[len(events) // 4 : len(events) * 3 // 4]  # the first and last are of other kinds
    if len(sample) < 3:
        return b""
    return _shared_start([event[::-1] for event in sample])[::-1] + b"\n\n" + _shared_start(sample)


def _shared_start(texts: list[bytes]) -> bytes:
    first, last = min(texts), max(texts)
    return first[: _longest(len(first), lambda start, end: first[start:end] == last[start:end])]


def _shared_ends(one: str, other: str) -> tuple[int, int]:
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
