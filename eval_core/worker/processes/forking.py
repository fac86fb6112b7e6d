"""Forking, and leaving no process behind."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import traceback
from typing import Callable

if sys.platform == "linux":
    import ctypes

    _prctl = ctypes.CDLL(None).prctl

_PR_SET_CHILD_SUBREAPER = 36


def fork(child: Callable[[], None]) -> int:
    pid = os.fork()
    if pid:
        return pid
    status = 1
    try:
        child()
        status = 0
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def adopt_orphans() -> None:
    """Descendants that outlive their parents become our children, so even one in its own session can be found."""
    if sys.platform == "linux":
        _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_children() -> None:
    """Kill them, then the orphans that this leaves, until there are none. Without /proc, just wait for them."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for pid in _children():
                os.kill(pid, signal.SIGKILL)
            os.waitpid(-1, 0)


def _children() -> list[int]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(pid))
    return found
