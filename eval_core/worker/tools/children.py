"""Tracking and mocking in the processes that an agent starts.

The host writes each trial's orders to a file, and its children append their calls to another, which it reads. A forked
child has the toolbox already. Any other Python is led here by startup/sitecustomize.py, and makes its own.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, MutableMapping
from typing import Any

from eval_core.portable.failure import Failing
from eval_core.worker.installed import is_library_file
from eval_core.worker.references import resolve
from eval_core.worker.tools import copies, starters
from eval_core.worker.tools.redirects import NOT_IMPORTED
from eval_core.worker.tools.stream import outcome, recorded
from eval_core.worker.tools.toolbox import Orders, Toolbox, refuse
from eval_core.worker.tools.tracker import ToolCallTracker

VARIABLE = "GOLDGATE_TOOLS"
_STARTUP = os.path.join(os.path.dirname(__file__), "startup")


def announce(scratch: str) -> None:
    """Before any of the project's code runs, so that whatever it starts inherits the variables."""
    os.environ[VARIABLE] = f"{scratch}/tools-{os.getpid()}-{time.monotonic_ns()}"
    lead_python_here()
    start, mailbox = subprocess.Popen.__init__, os.environ[VARIABLE]

    @functools.wraps(start)
    def start_in_trial(*args: Any, **options: Any) -> None:
        if options.get("env") is not None:  # as MCP clients give their servers
            options["env"] = {os.fsdecode(name): os.fsdecode(value) for name, value in options["env"].items()}
            options["env"][VARIABLE] = mailbox
            lead_python_here(options["env"])
        start(*args, **options)

    subprocess.Popen.__init__ = start_in_trial  # type: ignore[method-assign]


def lead_python_here(variables: MutableMapping[str, str] = os.environ) -> None:
    """The project may have set PYTHONPATH anew."""
    if not (path := variables.get("PYTHONPATH", "")).startswith(_STARTUP):
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [_STARTUP, path]))


def refuse_early_starters(before_loading: set[Any]) -> None:
    if any(child not in before_loading or "PoolWorker" in child.name for child in starters.processes()):
        raise Failing(
            "mistake",
            "the agent starts processes as it is imported, so agent.tools cannot be tracked or mocked in them. "
            "Start them on first use, as a ProcessPoolExecutor does.",
        )


class Mailbox:
    """The host's end."""

    def __init__(
        self, path: str, reference: str, toolbox: Toolbox, workspace: str, sources: dict[str, str | None]
    ) -> None:
        self._path = path
        self._calls = os.open(f"{path}.calls", os.O_RDONLY | os.O_CREAT, 0o600)
        self._unread = b""
        home = getattr(sys.modules[reference.partition(":")[0]], "__file__", None) or ""
        files = [os.path.realpath(home), *(file for file in toolbox.redirects.files if not is_library_file(file))]
        copied = copies.in_workspace(workspace, sources, files)
        sizes = {file: os.path.getsize(file) for file in files if os.path.isfile(file)}
        self._facts = {"reference": reference, "files": sizes, "copies": copied}
        if copied:
            sys.addaudithook(functools.partial(_refuse_edited, copied))
        os.register_at_fork(after_in_child=lambda: _report_home(path, toolbox))

    def post(self, orders: Orders) -> None:
        list(self.collect())  # an earlier trial's
        with open(f"{self._path}.new", "w") as file:
            json.dump({**self._facts, "orders": orders}, file)
        os.replace(file.name, self._path)

    def collect(self) -> Iterator[list[Any]]:
        while data := os.read(self._calls, 1 << 16):
            self._unread += data
        *lines, self._unread = self._unread.split(b"\n")
        return map(json.loads, lines)


def _refuse_edited(copied: dict[str, str], event: str, arguments: tuple[Any, ...]) -> None:
    """A tool is known by its code, so in an edited copy it would be missed."""
    if event == "exec" and (file := getattr(arguments[0], "co_filename", "")):
        original = copied.get(os.path.realpath(file))
        if original and not copies.is_same_text(file, original):
            refuse(copies.EDITED, original)


class _Courier:
    """A child's observer. Each event is one write to the end of the file, so those of several children do not mix."""

    def __init__(self, path: str) -> None:
        self._path = f"{path}.calls"
        self._numbers = itertools.count(os.getpid() << 32)

    def began(self, name: str, alias: str, args: dict[str, Any], depth: int, direct: bool) -> int:
        number = next(self._numbers)
        self._send("began", number, time.time(), name, alias, recorded(args), depth, direct)
        return number

    def renamed(self, number: int, args: dict[str, Any]) -> None:
        self._send("renamed", number, recorded(args))

    def ended(self, number: int, result: Any, error: BaseException | None) -> None:
        self._send("ended", number, time.time(), *outcome(result, error))

    def refused(self, summary: str, detail: str) -> None:
        self._send("refused", summary, detail)

    def _send(self, *event: Any) -> None:
        with open(self._path, "ab", buffering=0) as file:
            file.write(f"{json.dumps(event)}\n".encode())


def _report_home(path: str, toolbox: Toolbox) -> None:
    """The orders are read for each call, since a pool may outlive a trial."""

    def orders() -> Orders:
        with open(path) as file:
            return Orders(*json.load(file)["orders"])

    ToolCallTracker.observer, toolbox.orders = _Courier(path), orders


def refuse_script(path: str, file: str) -> None:
    ToolCallTracker.observer = _Courier(path)
    refuse(NOT_IMPORTED, file)


def refuse_edited_copy(path: str, original: str) -> None:
    ToolCallTracker.observer = _Courier(path)
    refuse(copies.EDITED, original)


def join_trial(path: str, reference: str, is_last_chance: bool) -> bool:
    """In a new interpreter that has imported a tool's file. It can fail while other imports are under way."""
    os.environ.pop(VARIABLE, None)  # or a process that the import starts would do the same, without end
    try:
        with contextlib.redirect_stdout(sys.stderr):
            toolbox = Toolbox(reference, resolve(reference))
    except Exception as error:
        if is_last_chance:
            ToolCallTracker.observer = _Courier(path)
            refuse("a process that the agent started could not load agent.tools", f"{type(error).__name__}: {error}")
        return False
    finally:
        os.environ[VARIABLE] = path
    _report_home(path, toolbox)
    os.register_at_fork(after_in_child=lambda: _report_home(path, toolbox))
    return True
