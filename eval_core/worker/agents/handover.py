"""The files in which a command gets the history and the input, and whether it has read them."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Callable

from eval_core.portable.failure import Failing
from eval_core.worker.agents import Conversation


@contextmanager
def handed_over(conversation: Conversation) -> Iterator[Callable[[], None]]:
    """Sets the variables. What it yields raises if the command has ignored something that the case gave it."""
    os.environ["GOLDGATE_SESSION"] = conversation.session
    paths: dict[str, str] = {}

    def require_read() -> None:
        # A program may keep what it read in the first turn.
        for key in () if conversation.answers else conversation.case_keys:
            if _is_unread(paths[key]):
                cause = f"the case has `{key}`, but the command never read it"
                raise Failing("error", f"{cause}; read the JSON file that `$GOLDGATE_{key.upper()}` names")

    with ExitStack() as files:
        for key, value in (("history", conversation.history), ("input", conversation.input or {})):
            # Beside the trial's directory, so that the keeper removes them even if this process is killed.
            file = files.enter_context(tempfile.NamedTemporaryFile("w", dir=".."))
            file.write(json.dumps(value))
            file.flush()
            paths[key] = os.environ[f"GOLDGATE_{key.upper()}"] = os.path.abspath(file.name)
            os.utime(file.name, (0, 1))
        yield require_read


def _is_unread(path: str) -> bool:
    """By its time of access. Our own read shows whether this file system keeps such times."""
    if os.stat(path).st_atime:
        return False
    Path(path).read_bytes()
    return bool(os.stat(path).st_atime)
