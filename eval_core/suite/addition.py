"""Adding a case to a suite file. Nothing is written unless it loads as the old suite and that case."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from msgspec.structs import replace

from eval_core.errors import UsageError
from eval_core.model.suite import Suite
from eval_core.suite.formats import JSON_SUFFIXES
from eval_core.suite.insertion import texts_with
from eval_core.suite.load import load_suite

_BOM = "\ufeff"


class SuiteEdit:
    """The file as it is now. `before` is None if that does not load, which may be only for lack of a case."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._refusal = UsageError(f"{path}: a case cannot be added to this layout. Write `cases` as a plain list.")
        try:
            self.before: Suite | None = load_suite(path)
        except UsageError as error:
            self.before, self._refusal = None, error

    def with_case(self, case: Mapping[str, Any], remarks: Sequence[str] = ()) -> tuple[Suite, bytes]:
        """The suite, and the content of its file."""
        if self.before and (taken := self.before.positions.get(case["name"])):
            raise UsageError(f"{taken[0]}:{taken[1]}: the name `{case['name']}` is taken. Choose another for --save.")
        is_json = self._path.suffix.lower() in JSON_SUFFIXES
        with contextlib.suppress(OSError, UnicodeError, yaml.YAMLError):  # the loader has said why
            whole = self._path.read_bytes().decode()
            mark = _BOM if whole.startswith(_BOM) else ""
            for text in texts_with(whole.removeprefix(mark), case, remarks, is_json):
                content = (mark + text).encode()
                with contextlib.suppress(UsageError):
                    if self._adds_only(case["name"], suite := load_suite(self._path, content)):
                        return suite, content
        raise self._refusal

    def _adds_only(self, name: str, suite: Suite) -> bool:
        others = tuple(case for case in suite.cases if case.name != name)
        if self.before is None:
            return not others
        return replace(suite, cases=others, positions=self.before.positions) == self.before

    def write(self, content: bytes) -> None:
        """All or nothing, through a link, and with the file's permissions."""
        file = self._path.resolve()
        if not os.access(file, os.W_OK):
            raise UsageError(f"{self._path}: this file cannot be written to.")
        with tempfile.TemporaryDirectory(prefix=".goldgate-", dir=file.parent) as folder:
            with (partial := Path(folder, "partial")).open("wb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            shutil.copymode(file, partial)
            partial.replace(file)


@contextlib.contextmanager
def editing(path: Path) -> Iterator[SuiteEdit]:
    """Another goldgate that is saving a case there waits."""
    descriptor = os.open(path.resolve().parent, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some network disks have no locks
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield SuiteEdit(path)
    finally:
        os.close(descriptor)
