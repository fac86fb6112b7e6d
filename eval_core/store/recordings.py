"""A baseline's recordings, as a zip file with a member for each case, so that one is read without the others."""

import hashlib
import os
import sys
import tempfile
import threading
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import IO, Any

import msgspec
from msgspec.structs import replace

from eval_core.log import log
from eval_core.model.recording import MOST_RECORDINGS, CaseRecordings, Entry, Recording, SuiteRecordings
from eval_core.store.folding import Folding, Unfolding
from eval_core.store.sealed import SealedFile, scratch_file, sealed

RECORDINGS = "recordings.zip"
MAX_CASE_BYTES = 256 << 20

_VERSION = b"1"
_XZ_MAGIC = b"\xfd7zXZ"
# Text with half of a surrogate pair, or a ruling with a huge number.
_UNENCODABLE = (UnicodeError, OverflowError)


class Packer:
    """Any thread may `add` a case, once. That takes a few milliseconds."""

    def __init__(self) -> None:
        import zipfile

        self._content = scratch_file()
        self._archive = zipfile.ZipFile(self._content, "w")
        self._members: set[str] = set()
        self._primers: dict[str, str] = {}
        self._lock = threading.Lock()

    def add(self, case_name: str, recordings: CaseRecordings) -> None:
        with self._lock:
            try:
                data = msgspec.msgpack.encode(_with_entries(recordings, Folding(self._primers)))
            except _UNENCODABLE as error:
                log.info("The recordings of %s cannot be stored: %s", case_name, error)
            else:
                self._write(_member_of(case_name), _compressed(data))

    def add_all(self, shelf: "Shelf") -> None:
        with self._lock:
            for member in shelf.members():
                try:
                    packed = shelf.packed(member)
                except Exception as error:
                    log.info("Part of a shard's %s is left out, since it cannot be read: %r", RECORDINGS, error)
                else:
                    self._write(member, packed)

    def seal(self, suite: SuiteRecordings) -> SealedFile:
        with self._lock, self._archive:
            self._write("version", _VERSION)
            self._write("suite", _compressed(msgspec.msgpack.encode(suite)))
            for name, text in self._primers.items():
                self._write(f"primers/{name}", _compressed(text.encode()))
        return sealed(self._content)

    def _write(self, member: str, packed: bytes) -> None:
        import zipfile

        if member not in self._members:
            self._members.add(member)
            self._archive.writestr(zipfile.ZipInfo(member), packed)


class Shelf:
    """Get one from `shelf_of`. Any thread may read it."""

    def __init__(self, file: SealedFile) -> None:
        import zipfile

        self._archive = zipfile.ZipFile(file.content)
        self._lock = threading.Lock()
        self._primer = lru_cache(16)(lambda name: self.read(f"primers/{name}").decode())
        if self.packed("version") != _VERSION:
            raise ValueError("another version of goldgate made it")
        self.suite = msgspec.msgpack.decode(self.read("suite"), type=SuiteRecordings)

    def of(self, case_name: str) -> CaseRecordings | None:
        if (member := _member_of(case_name)) not in self._archive.NameToInfo:
            return None
        try:
            folded = msgspec.msgpack.decode(self.read(member), type=CaseRecordings)
            return _with_entries(folded, Unfolding(self._primer, MAX_CASE_BYTES))
        except Exception as error:  # zipfile alone has eight kinds for a damaged file
            log.info("The recordings of %s cannot be read, so it runs live: %r", case_name, error)
            return None

    def members(self) -> list[str]:
        """Those of cases and primers."""
        return [member for member in self._archive.namelist() if "/" in member]

    def read(self, member: str) -> bytes:
        return _expanded(self.packed(member))

    def packed(self, member: str) -> bytes:
        if self._archive.getinfo(member).compress_type:
            raise ValueError("it is oddly packed")
        with self._lock:
            return self._archive.read(member)


def shelf_of(file: SealedFile | None) -> Shelf | None:
    try:
        return Shelf(file) if file else None
    except Exception as error:  # as in `Shelf.of`
        log.info("%s cannot be read, so its cases run live: %r", RECORDINGS, error)
        return None


def joined(files: Iterable[SealedFile | None]) -> SealedFile | None:
    """Of shards. Each loaded the same agent, so one's `loading` stands for all."""
    if not (shelves := list(filter(None, map(shelf_of, files)))):
        return None
    packer = Packer()
    for shelf in shelves:
        packer.add_all(shelf)
    keys = sorted({key for shelf in shelves for key in shelf.suite.keys})
    used_keys = sorted({key for shelf in shelves for key in shelf.suite.used_keys})
    fullest = max((shelf.suite for shelf in shelves), key=lambda suite: len(suite.loading))
    surveys = filter(None, (shelf.suite.surroundings for shelf in shelves))
    widest = max(surveys, key=lambda survey: survey.files is not None, default=None)
    return packer.seal(replace(fullest, keys=tuple(keys), used_keys=tuple(used_keys), surroundings=widest))


class Pending:
    """Recordings that wait to be checked, in a file with no name. Any thread may use it."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._primers: dict[str, str] = {}
        self._spoiled: set[str] = set()
        self._lock = threading.Lock()

    def add(self, case_name: str, recording: Recording) -> None:
        with self._lock:
            try:
                data = msgspec.msgpack.encode(replace(recording, entries=Folding(self._primers)(recording.entries)))
            except _UNENCODABLE as error:
                log.info("A recording of %s cannot be stored: %s", case_name, error)
                self._spoiled.add(case_name)
                return
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._places[case_name].append((self._file.tell(), self._file.write(zlib.compress(data, 1))))
            self._file.flush()

    def of(self, case_name: str) -> list[Recording]:
        """The last few, oldest first. None at all if one was lost, since the rest would be a picked sample."""
        if self._file is None or case_name in self._spoiled:
            return []
        recordings = []
        for offset, length in self._places.get(case_name, [])[-MOST_RECORDINGS:]:
            data = zlib.decompress(os.pread(self._file.fileno(), length, offset))
            folded = msgspec.msgpack.decode(data, type=Recording)
            unfold = Unfolding(self._primers.__getitem__, sys.maxsize)
            recordings.append(replace(folded, entries=unfold(folded.entries)))
        return recordings

    def close(self) -> None:
        if self._file:
            self._file.close()


def _compressed(data: bytes) -> bytes:
    """Not by zipfile, whose LZMA has no quick setting, and cannot be unpacked up to a limit."""
    try:
        import lzma
    except ImportError:  # Python can be built without it
        return zlib.compress(data)
    return lzma.compress(data, filters=[{"id": lzma.FILTER_LZMA2, "preset": 1, "dict_size": 1 << 18, "pb": 0}])


def _expanded(packed: bytes) -> bytes:
    reader: Any = zlib.decompressobj()
    if packed.startswith(_XZ_MAGIC):
        import lzma

        reader = lzma.LZMADecompressor()
    data: bytes = reader.decompress(packed, MAX_CASE_BYTES)
    if not reader.eof:
        raise ValueError("it is cut short, or expands past the limit")
    return data


def _member_of(case_name: str) -> str:
    return f"cases/{hashlib.sha256(case_name.encode()).hexdigest()[:24]}"


def _with_entries(case: CaseRecordings, change: Callable[[Iterable[Entry]], tuple[Entry, ...]]) -> CaseRecordings:
    return replace(case, recordings=tuple(replace(one, entries=change(one.entries)) for one in case.recordings))
