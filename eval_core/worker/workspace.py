"""A trial's own directory."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Container, Iterator, Mapping

from eval_core.portable.layout import Source
from eval_core.portable.wire import MAX_TRIAL_BYTES

Signature = tuple[int, ...]


class Workspace:
    """`sources` says what seeds each path under `top`, parents first. The agent works in the folder `inside` that.

    A source that is not `needed` may go away during the run, as an editor's swap file or a database's journal does.
    """

    def __init__(
        self, top: str, sources: Mapping[str, Source], inside: str = "", needed: Container[str | None] = ()
    ) -> None:
        self._needed = needed
        self._top = top
        self._inside = inside
        self._sources = sources
        self._pristine: dict[str, Signature] = {}

    @property
    def path(self) -> str:
        return f"{self._top}/{self._inside}" if self._inside else self._top

    def move(self, top: str) -> None:
        self._make_root()
        os.rename(self._top, top)
        self._top = top

    def reset(self) -> None:
        """Copy again only what was touched, so that a large workspace costs a look at each file, not a copy."""
        self._make_root()
        intact = set(self._clear(self._top, ""))
        for name, source in self._sources.items():
            if name not in intact:
                target = f"{self._top}/{name}"
                if source is None:
                    os.mkdir(target)
                elif isinstance(source, dict):
                    os.symlink(source["link"], target)
                elif source in self._needed or os.path.exists(source):
                    _copy(source, target)
                else:
                    continue
                self._pristine[name] = _signature(os.lstat(target))

    def read(self, name: str) -> str | None:
        """None if there is no such file. A folder has no text."""
        path = f"{self.path}/{name}"
        if not os.path.isfile(path):
            return "" if os.path.exists(path) else None
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(MAX_TRIAL_BYTES)

    def _make_root(self) -> None:
        try:
            if os.lstat(self._top).st_mode == stat.S_IFDIR | stat.S_IRWXU:
                return
            remove(self._top)
        except FileNotFoundError:
            pass
        os.mkdir(self._top, stat.S_IRWXU)

    def _clear(self, folder: str, prefix: str) -> Iterator[str]:
        for entry in list(os.scandir(folder)):
            name = prefix + entry.name
            if self._pristine.get(name) != _signature(entry.stat(follow_symlinks=False)):
                remove(entry.path)
                continue
            yield name
            if entry.is_dir(follow_symlinks=False):
                yield from self._clear(entry.path, name + "/")


def _copy(source: str, target: str) -> None:
    """With its mode and times. Of a small file, `shutil.copy2` spends more on checks than on copying."""
    with open(source, "rb", buffering=0) as original, open(target, "wb") as copy:
        status = os.fstat(original.fileno())
        shutil.copyfileobj(original, copy)
        copy.flush()
        os.chmod(copy.fileno(), stat.S_IMODE(status.st_mode))
        os.utime(copy.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))


def _signature(status: os.stat_result) -> Signature:
    if stat.S_ISDIR(status.st_mode):
        return (status.st_mode,)
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def remove(path: str) -> None:
    """Also when the agent has made it read-only."""
    if not stat.S_ISDIR(os.lstat(path).st_mode):
        os.unlink(path)
        return
    os.chmod(path, stat.S_IRWXU)
    for name in os.listdir(path):
        remove(f"{path}/{name}")
    os.rmdir(path)
