"""The files in which a command gets the history and the input, and whether it has read them."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Callable

from eval_core.portable.failure import Failing
from eval_core.worker.agents import Conversation

_IN_OPEN = 0x20


@contextmanager
def handed_over(conversation: Conversation) -> Iterator[Callable[[], None]]:
    """Sets the variables. What it yields raises if the command has ignored something that the case gave it."""
    os.environ["GOLDGATE_SESSION"] = conversation.session
    was_read: dict[str, Callable[[], bool]] = {}

    def require_read() -> None:
        for key in was_read:
            if not was_read[key]():
                cause = f"the case has `{key}`, but the command never read it"
                raise Failing("error", f"{cause}; read the JSON file that `$GOLDGATE_{key.upper()}` names")

    with ExitStack() as files:
        for key, value in (("history", conversation.history), ("input", conversation.input or {})):
            # Beside the trial's directory, so that the keeper removes them even if this process is killed.
            file = files.enter_context(tempfile.NamedTemporaryFile("w", dir=".."))
            file.write(json.dumps(value))
            file.flush()
            path = os.environ[f"GOLDGATE_{key.upper()}"] = os.path.abspath(file.name)
            # A program may keep what it read in the first turn.
            if key in conversation.case_keys and not conversation.answers:
                was_read[key] = _by_access_time(path) or _by_inotify(path, files)
        yield require_read


def _by_access_time(path: str) -> Callable[[], bool] | None:
    """None if our own read shows that this file system keeps no such times."""
    os.utime(path, (0, 1))
    Path(path).read_bytes()
    if not os.stat(path).st_atime:
        return None
    os.utime(path, (0, 1))
    return lambda: bool(os.stat(path).st_atime)


def _by_inotify(path: str, files: ExitStack) -> Callable[[], bool]:
    """The second choice, since only Linux has it, and a user may have only so many."""
    import ctypes

    libc = ctypes.CDLL(None)
    if sys.platform == "linux" and (watch := libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) >= 0:
        events = files.enter_context(open(watch, "rb", buffering=0))  # noqa: SIM115
        if libc.inotify_add_watch(watch, os.fsencode(path), _IN_OPEN) >= 0:
            return lambda: bool(events.read(1024))
    cause = "it cannot be told whether the command reads its `history` or `input`"
    raise Failing("error", f"{cause}; set `TMPDIR` to a folder on a file system that keeps access times")
