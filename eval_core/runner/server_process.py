"""Starting and ending the worker's server. It needs no event loop, so it can start while goldgate is still loading."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from eval_core.errors import CannotJudge, UsageError
from eval_core.portable.launch import command_line
from eval_core.project.environment import Environment, choose_python

SHUTDOWN_SECONDS = 30


class ServerProcess:
    def __init__(self, python: str, environment: Environment) -> None:
        self.python = python
        self.environment = environment
        try:
            self.scratch = os.path.realpath(tempfile.mkdtemp(prefix="goldgate-"))
        except OSError as error:
            raise CannotJudge("no temporary directory could be made", str(error)) from None
        environment.hand_over(self.scratch)
        self.control, far = socket.socketpair()
        self.control.setblocking(False)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        with far:
            try:
                self.process = subprocess.Popen(
                    command_line(python, "server", far.fileno()),
                    cwd=self.scratch,
                    stdin=subprocess.DEVNULL,
                    stdout=self._errors,
                    stderr=self._errors,
                    pass_fds=[far.fileno()],
                    **environment.process_options(python),
                )
            except OSError as error:
                self._release()
                raise CannotJudge("the project's Python could not be started", str(error)) from None

    def said(self) -> str:
        self._errors.seek(0)
        return self._errors.read(1 << 16).decode(errors="replace")

    def stop(self) -> None:
        """The server takes this as its cue to end every process below it, and to remove their directories."""
        with contextlib.suppress(OSError):
            self.control.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """Waits for that."""
        self.stop()
        with contextlib.suppress(OSError):
            self.control.settimeout(SHUTDOWN_SECONDS)
            while self.control.recv(4096):
                pass
        self.process.kill()
        self.process.wait()
        self._release()

    def _release(self) -> None:
        self.control.close()
        self._errors.close()
        shutil.rmtree(self.scratch, ignore_errors=True)


@contextlib.contextmanager
def head_start(suite_file: str, python: str | None) -> Iterator[ServerProcess | None]:
    """A guess, made before the suite is read. None if it cannot start: the run then tries again, and reports why."""
    environment = Environment(python=python)
    try:
        root = Path(suite_file).absolute().parent.resolve()
        server = ServerProcess(choose_python(root, None, environment)[0], environment)
    except (CannotJudge, UsageError):
        yield None
        return
    with contextlib.closing(server):
        yield server
