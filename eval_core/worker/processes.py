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

# Loads eval_core from where it is, without putting our site-packages on the project's path.
_BOOTSTRAP = """\
import sys, importlib.util as util
sys.path[:] = filter(None, sys.path)
home, module = sys.argv[1:3]
spec = util.spec_from_file_location("eval_core", home + "/__init__.py")
sys.modules["eval_core"] = package = util.module_from_spec(spec)
spec.loader.exec_module(package)
__file__ = home + "/worker/__init__.py"  # without one, load_dotenv() takes us for a REPL and looks elsewhere
descriptor, sys.argv[:] = int(sys.argv[3]), ["goldgate"]
package.import_module("eval_core.worker." + module).main(descriptor)
"""


def command_line(python: str, module: str, descriptor: int) -> list[str]:
    """Runs `main(descriptor)` of one of this package's modules."""
    return [python, "-u", "-c", _BOOTSTRAP, os.path.dirname(os.path.dirname(__file__)), module, str(descriptor)]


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


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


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
