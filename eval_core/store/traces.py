"""Whole traces: set aside on disk during a run, then kept beside its report as gzipped JSON Lines."""

import gzip
import os
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import IO, Any, Literal, get_args, get_origin, get_type_hints

import msgspec
from msgspec.structs import replace

from eval_core.errors import UsageError
from eval_core.model.trace import Ruling, Trace
from eval_core.model.value import Value
from eval_core.store.redaction import Redactor
from eval_core.store.sealed import BLOCK_BYTES, KEPT_IN_MEMORY, SealedFile, scratch_file, sealed

TRACES = "traces.jsonl.gz"

_COMPRESSION = 2


class Given(Value, frozen=True):
    """Digests of what a trial was given, which redaction does not change, and how it was allowed to end."""

    prompts: str
    mocks: str
    agent: str
    workspace: str
    timeout_sec: float
    expects_error: bool = False


class SavedTrace(Value, frozen=True):
    """One line of the file. `trial` counts from 0 in the case's `attempts`. A `redacted` one's turns held a secret."""

    case: str
    trial: int
    given: Given
    trace: Trace
    redacted: bool = False


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(SavedTrace).decode


def read_traces(file: SealedFile) -> Iterator[SavedTrace]:
    file.content.seek(0)
    try:
        yield from map(_decode, gzip.GzipFile(fileobj=file.content, mode="rb"))
    except (msgspec.DecodeError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UsageError(f"{TRACES}: this is damaged ({error}). Make new traces with `goldgate run`.") from None


class Spool:
    """Holds a run's traces unredacted, in a file with no name: a later trial may show that some text is a secret."""

    def __init__(self, redact: Redactor) -> None:
        self._redact = redact
        self._file: IO[bytes] | None = None
        self._size = 0
        self._recent = bytearray()  # what comes after the file's end
        self._places: dict[str, list[tuple[int, int]]] = defaultdict(list)

    def add(self, case: str, given: Given, trace: Trace, redacted: bool = False) -> None:
        places = self._places[case]
        line = _encode(SavedTrace(case, len(places), given, trace, redacted)) + b"\n"
        places.append((self._size + len(self._recent), len(line)))
        self._recent += line
        if len(self._recent) >= KEPT_IN_MEMORY:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.seek(self._size)
            self._file.write(self._recent)
            self._file.flush()
            self._size += len(self._recent)
            self._recent.clear()

    def trace(self, case: str, trial: int) -> Trace | None:
        """Redacted."""
        places = self._places.get(case, ())
        return _decode(self._line(*places[trial])).trace if trial < len(places) else None

    def seal(self, cases: Iterable[str]) -> SealedFile:
        """A case's trials are much alike, so they compress best side by side."""
        packed = scratch_file()
        with gzip.GzipFile("", "wb", _COMPRESSION, packed, mtime=0) as file:
            block = bytearray()
            for place in (place for case in cases for place in self._places.get(case, ())):
                block += self._line(*place)
                if len(block) >= BLOCK_BYTES:
                    file.write(block)
                    block.clear()
            file.write(block)
        return sealed(packed)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _line(self, offset: int, length: int) -> bytes:
        if self._file and offset < self._size:
            line = os.pread(self._file.fileno(), length, offset)
        else:
            line = bytes(self._recent[offset - self._size : offset - self._size + length])
        return _encode(_redacted(_decode(line), self._redact)) + b"\n" if self._redact.may_be_in_json(line) else line


def redacted_trace(trace: Trace, redact: Redactor) -> Trace:
    clean: Trace = _without_secrets(trace, redact)
    return clean


def _redacted(saved: SavedTrace, redact: Redactor) -> SavedTrace:
    clean = redacted_trace(saved.trace, redact)
    return replace(saved, trace=clean, redacted=saved.redacted or clean.turns != saved.trace.turns)


def _without_secrets(value: Any, redact: Redactor) -> Any:
    """Goes by the fields' types, so that one which is added to a trace cannot be forgotten here."""
    if isinstance(value, tuple):
        return tuple([_without_secrets(item, redact) for item in value])
    if isinstance(value, str | dict | list):
        return redact.data(value)
    if not isinstance(value, msgspec.Struct) and not hasattr(value, "__dataclass_fields__"):
        return value
    fields = {}
    for name, hint in _hints(type(value)).items():
        item = getattr(value, name)
        is_score = isinstance(value, Ruling) and isinstance(item, int | float)
        if is_score or _is_our_word(hint):
            fields[name] = item
        else:
            fields[name] = redact.data(item) if hint is Any else _without_secrets(item, redact)
    return type(value)(**fields)


_hints: Callable[[type], dict[str, Any]] = cache(get_type_hints)


@cache
def _is_our_word(hint: Any) -> bool:
    return get_origin(hint) is Literal or any(map(_is_our_word, get_args(hint)))
