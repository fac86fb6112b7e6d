"""Starting a worker process, and ending one."""

from __future__ import annotations

import contextlib
import os
import signal

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__))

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
package.import_module("eval_core.worker.processes." + module).main(descriptor)
"""


def command_line(python: str, module: str, descriptor: int) -> list[str]:
    """Runs `main(descriptor)` of that module of `worker.processes`."""
    return [python, "-u", "-c", _BOOTSTRAP, PACKAGE_FOLDER, module, str(descriptor)]


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
