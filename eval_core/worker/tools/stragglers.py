"""Work that an agent leaves running when it answers. It may yet call a tool, so the turn waits for it."""

from __future__ import annotations

import sys
import threading
import time
import traceback
from types import CodeType
from typing import Any

from eval_core.portable.launch import PACKAGE_FOLDER
from eval_core.worker.installed import is_library_file
from eval_core.worker.references import event_loop
from eval_core.worker.tools import children

_POLL_SECONDS = 0.002


class Stragglers:
    """Made as a turn starts. What is busy even then, such as a heartbeat, is not this turn's work."""

    def __init__(self) -> None:
        self._earlier = set(_work())

    def remain(self) -> bool:
        if self._left():
            return True
        if threading.active_count() > 1 or _tasks():
            _pause()  # what was just handed work may not have begun it yet
        return bool(self._left())

    def wait(self, seconds: float) -> bool:
        """Whether they all finished."""
        deadline = time.monotonic() + seconds
        while self.remain():
            if time.monotonic() > deadline:
                return False
            _pause()
        return True

    def mention(self, name: str) -> bool:
        """Whether the code that is still running names this function or tool."""
        return any(name in (code.co_name, *code.co_names, *code.co_freevars, *code.co_consts) for code in self._codes())

    def _left(self) -> dict[Any, list[CodeType]]:
        return {worker: codes for worker, codes in _work().items() if worker not in self._earlier}

    def _codes(self) -> list[CodeType]:
        return [code for codes in self._left().values() for code in codes]


def _work() -> dict[Any, list[CodeType]]:
    """Each busy thread, task or process, with the project's code that it is in."""
    work: dict[Any, list[CodeType]] = {}
    pooled: set[int] = set()
    frames = sys._current_frames()
    for thread in threading.enumerate():
        if thread is threading.current_thread() or thread.ident not in frames:
            continue
        stack = [frame.f_code for frame, _ in traceback.walk_stack(frames[thread.ident])]
        if isinstance(thread, threading.Timer) and hasattr(thread.function, "__code__"):
            stack.append(thread.function.__code__)
        is_idle = any(code.co_name == "get" and code.co_filename.endswith("/queue.py") for code in stack)
        # A ProcessPoolExecutor's own thread knows its processes, and whether they have anything to do.
        pooled.update(getattr(thread, "processes", None) or ())
        if ((own := _projects(stack)) and not is_idle) or getattr(thread, "pending_work_items", None):
            work[thread] = own
    for task in _tasks():
        if own := _projects([frame.f_code for frame in task.get_stack()]):
            work[task] = own
    return work | {child: [] for child in children.started() if not child.daemon and child.pid not in pooled}


def _projects(codes: list[CodeType]) -> list[CodeType]:
    others = (PACKAGE_FOLDER + "/", "<")
    return [code for code in codes if not (is_library_file(code.co_filename) or code.co_filename.startswith(others))]


def _tasks() -> Any:
    has_loop = event_loop.cache_info().currsize and not event_loop().is_closed()
    return sys.modules["asyncio"].all_tasks(event_loop()) if has_loop else ()


def _pause() -> None:
    if _tasks():
        event_loop().run_until_complete(sys.modules["asyncio"].sleep(_POLL_SECONDS))
    else:
        time.sleep(_POLL_SECONDS)
