"""A file that goes with a report, which knows it by its SHA-256."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

KEPT_IN_MEMORY = 8 << 20
BLOCK_BYTES = 1 << 20


class SealedFile(NamedTuple):
    """Finished, but not yet in its place."""

    content: IO[bytes]
    digest: str

    def blocks(self) -> Iterator[bytes]:
        return _blocks(self.content)


def scratch_file() -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(KEPT_IN_MEMORY)


def sealed(content: IO[bytes]) -> SealedFile:
    digest = hashlib.sha256()
    for block in _blocks(content):
        digest.update(block)
    return SealedFile(content, digest.hexdigest())


def copied(sources: Iterable[Iterable[bytes]]) -> SealedFile:
    """End to end, which is how gzip files are joined."""
    content = scratch_file()
    for source in sources:
        for block in source:
            content.write(block)
    return sealed(content)


def sealed_in(folder: Path, name: str, digest: str | None) -> SealedFile | None:
    """Only a report's own: the folder may hold another run's, or a baseline's that was moved aside."""
    for path in sorted(folder.glob(f"*{name}"), reverse=True) if digest else ():
        with path.open("rb") as file:
            if (found := copied([_blocks(file)])).digest == digest:
                return found
    return None


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(lambda: file.read(BLOCK_BYTES), b"")
