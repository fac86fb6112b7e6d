"""Noting the threads, tasks, jobs and programs that the project's code starts. Their frames may all be a library's."""

from __future__ import annotations

import functools
import importlib
import subprocess
import sys
import threading
import weakref
from types import FrameType
from typing import Any

from eval_core.worker.tools.reach import is_project_file

threads_and_tasks: weakref.WeakSet[Any] = weakref.WeakSet()
jobs: dict[Any, list[Any]] = {}  # each unfinished future, with its function and arguments
_programs: list[subprocess.Popen[Any]] = []


def take_note() -> None:
    """Only of what is in use, since importing asyncio would slow every trial."""
    _wrap(threading.Thread, "start")
    if "asyncio" in sys.modules:
        _wrap(sys.modules["asyncio"].BaseEventLoop, "create_task")
    if "concurrent.futures" in sys.modules:
        _wrap(importlib.import_module("concurrent.futures.thread").ThreadPoolExecutor, "submit")


def processes() -> set[Any]:
    """Managers run none of the agent's work."""
    module = sys.modules.get("multiprocessing")
    return {child for child in module.active_children() if "Manager" not in child.name} if module else set()


def new_programs() -> list[subprocess.Popen[Any]]:
    """The list fills with those that are started from now on."""
    _wrap(subprocess.Popen, "__init__")
    _programs.clear()
    return _programs


@functools.cache
def _wrap(owner: type, method: str) -> None:
    start = getattr(owner, method)

    @functools.wraps(start)
    def noting(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        started = start(self, *args, **kwargs)
        if _is_projects_call(sys._getframe().f_back):
            if method == "submit":
                jobs[started] = [*args, kwargs]
                started.add_done_callback(jobs.pop)
            elif method == "__init__":
                _programs.append(self)
            else:
                threads_and_tasks.add(self if method == "start" else started)
        return started

    setattr(owner, method, noting)


def _is_projects_call(frame: FrameType | None) -> bool:
    """Also through asyncio's helpers, such as `gather`, but not as a callback of the loop."""
    while frame and frame.f_globals.get("__package__") == "asyncio" and frame.f_code.co_name != "_run":
        frame = frame.f_back
    return frame is not None and is_project_file(frame.f_code.co_filename)
