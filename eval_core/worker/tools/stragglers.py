"""Work that an agent leaves running when it answers. It may yet call a tool, so the turn waits for it."""

from __future__ import annotations

import sys
import threading
import time
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

from eval_core.worker.references import event_loop
from eval_core.worker.tools import starters
from eval_core.worker.tools.reach import frames_of, is_project_file, tools_in_reach

if TYPE_CHECKING:
    from eval_core.worker.tools.toolbox import Toolbox

_POLL_SECONDS = 0.002
_GLANCE_OBJECTS = 20_000  # how far to look for a tool in what a library started

# Places, as module and function.
_POOL_WORKERS = {("concurrent.futures.thread", "_worker"), ("multiprocessing.pool", "worker")}
_QUEUES = {("queue", "get"), ("asyncio.queues", "get"), ("anyio.streams.memory", "receive")}
_LOOP = ("asyncio.base_events", "run_forever")
_LOOP_WITH_AN_END = ("asyncio.base_events", "run_until_complete")
_SERVER = ("socketserver", "serve_forever")


class _Work(NamedTuple):
    """`roots` are its frames or what it will call, or None if they cannot be known."""

    worker: Any
    roots: list[Any] | None
    is_projects: bool
    is_pool_worker: bool = False


class Stragglers:
    """Made as a turn starts. What is busy even then, such as a heartbeat, is not this turn's work.

    Work counts if the project started it or has code in it. What a library started counts only if it holds a tool,
    which an agent's run does and a telemetry exporter does not.
    """

    def __init__(self, toolbox: Toolbox | None) -> None:
        starters.take_note()
        self._toolbox = toolbox
        busy = list(_busy())
        self._earlier = {work.worker for work in busy if work.is_projects}
        self._holds_tool = {work.worker: False for work in busy}

    def remain(self) -> bool:
        is_alone = threading.active_count() == 1 and not _tasks()
        if self._left():
            return True
        if is_alone:
            return False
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

    def tools_in_reach(self) -> set[str]:
        """Those that the work that is still running might call."""
        assert self._toolbox is not None
        left = self._left()
        if any(work.roots is None for work in left):
            return set(self._toolbox.names)
        return set(tools_in_reach(self._toolbox, [root for work in left for root in work.roots or ()]))

    def _left(self) -> list[_Work]:
        return [work for work in _busy() if work.worker not in self._earlier and self._counts(work)]

    def _counts(self, work: _Work) -> bool:
        if work.is_projects or self._toolbox is None:
            return work.is_projects
        if work.is_pool_worker or work.worker not in self._holds_tool:  # a pool's worker goes from job to job
            self._holds_tool[work.worker] = any(tools_in_reach(self._toolbox, work.roots or (), _GLANCE_OBJECTS))
        return self._holds_tool[work.worker]


def _busy() -> Iterator[_Work]:
    """Each thread, task, callback, pool job and process that is not just waiting to be given work."""
    pooled: set[int] = set()
    tasks = list(_tasks())
    tops = sys._current_frames()
    for thread in threading.enumerate():
        if thread is threading.current_thread() or thread.ident not in tops:
            continue
        stack = [frame for frame, _ in traceback.walk_stack(tops[thread.ident])]
        for loop in [frame.f_locals["self"] for frame in stack if _place(frame) == _LOOP]:
            tasks += sys.modules["asyncio"].all_tasks(loop)
        # A ProcessPoolExecutor's own thread knows its processes, and whether they have anything to do.
        pooled.update(getattr(thread, "processes", None) or ())
        pending = getattr(thread, "pending_work_items", None)
        if pending:
            yield _Work(thread, [pending], is_projects=True)
        elif pending is None and not _is_idle(stack):
            is_pool_worker = any(_place(frame) in _POOL_WORKERS for frame in stack)
            yield _Work(thread, stack, _is_projects(thread, stack), is_pool_worker)
    for task in tasks:
        stack = list(frames_of(task.get_coro()))
        is_projects = _is_projects(task, stack)
        if is_projects or not any(_place(frame) in _QUEUES for frame in stack):
            yield _Work(task, stack, is_projects)
    for callback in _callbacks():
        yield _Work(callback, [callback], is_projects=False)
    for future, call in starters.jobs.copy().items():
        yield _Work(future, call, is_projects=True)
    for child in starters.processes():
        if not child.daemon and child.pid not in pooled:
            yield _Work(child, None, is_projects=True)


def _is_idle(stack: list[FrameType]) -> bool:
    """Of a thread, innermost frame first. A loop's tasks and a server's threads are looked at in their own right."""
    places = [_place(frame) for frame in stack]
    if places[0] in _POOL_WORKERS or _QUEUES.intersection(places):
        return True
    only_serves = _SERVER in places or (_LOOP in places and _LOOP_WITH_AN_END not in places)
    return only_serves and not _has_project_code(stack)


def _is_projects(worker: Any, stack: list[FrameType]) -> bool:
    return worker in starters.threads_and_tasks or _has_project_code(stack)


def _has_project_code(stack: list[FrameType]) -> bool:
    return any(is_project_file(frame.f_code.co_filename) for frame in stack)


def _place(frame: FrameType) -> tuple[str, str]:
    return frame.f_globals.get("__name__", ""), frame.f_code.co_name


def _has_loop() -> bool:
    return bool(event_loop.cache_info().currsize) and not event_loop().is_closed()


def _tasks() -> Any:
    return sys.modules["asyncio"].all_tasks(event_loop()) if _has_loop() else ()


def _callbacks() -> list[Any]:
    """From `call_soon` and `call_later`. They would run whenever the host's loop next does."""
    queues = [getattr(event_loop(), name, ()) for name in ("_ready", "_scheduled")] if _has_loop() else []
    return [handle for queue in queues for handle in list(queue) if not handle.cancelled()]


def _pause() -> None:
    if _tasks() or _callbacks():
        event_loop().run_until_complete(sys.modules["asyncio"].sleep(_POLL_SECONDS))
    else:
        time.sleep(_POLL_SECONDS)
