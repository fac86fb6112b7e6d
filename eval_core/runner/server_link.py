"""Our end of the worker's server, which hands out keepers."""

import asyncio
import contextlib
import shutil
import socket
import subprocess
import tempfile

from eval_core.errors import CannotJudge
from eval_core.portable import wire
from eval_core.portable.launch import command_line
from eval_core.project.environment import Environment
from eval_core.runner import protocol

SHUTDOWN_SECONDS = 30


class ServerLink:
    def __init__(self, python: str, environment: Environment, briefing: wire.Briefing) -> None:
        self._python = python
        try:
            self._scratch = tempfile.mkdtemp(prefix="goldgate-")
        except OSError as error:
            raise CannotJudge("no temporary directory could be made", str(error)) from None
        self._briefing = briefing._replace(scratch=self._scratch)
        environment.hand_over(self._scratch)
        self._control, far = socket.socketpair()
        self._control.setblocking(False)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        with far:
            try:
                self._process = subprocess.Popen(
                    command_line(python, "server", far.fileno()),
                    cwd=self._scratch,
                    stdin=subprocess.DEVNULL,
                    stdout=self._errors,
                    stderr=self._errors,
                    pass_fds=[far.fileno()],
                    **environment.process_options(python),
                )
            except OSError as error:
                self._release()
                raise CannotJudge("the project's Python could not be started", str(error)) from None

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    async def brief(self) -> None:
        if await self._ask(self._control, self._briefing) is None:
            self._errors.seek(0)
            said = self._errors.read(1 << 16).decode(errors="replace")
            raise CannotJudge(
                "the project's Python could not run a worker, which needs 3.9 or later", f"{self._python}\n{said}"
            )

    async def preload(self, steps: list[wire.Step]) -> wire.Preloaded:
        with self._connect(wire.PRELOAD) as connection:
            connection.setblocking(False)
            try:
                async with asyncio.timeout(self._briefing.startup_sec):
                    reply = await self._ask(connection, wire.Preload(steps))
            except TimeoutError:
                self._process.kill()
                reply = None
        return reply if isinstance(reply, wire.Preloaded) else wire.Preloaded(0, "importing killed or hung the worker")

    def keeper(self) -> socket.socket:
        return self._connect(wire.LAUNCH)

    def _connect(self, command: bytes) -> socket.socket:
        near, far = socket.socketpair()
        with far, contextlib.suppress(ConnectionError):  # then `near` reads as closed, which its user handles
            socket.send_fds(self._control, [command], [far.fileno()])
        return near

    async def _ask(self, connection: socket.socket, message: wire.ToWorker) -> wire.FromWorker | None:
        loop = asyncio.get_running_loop()
        try:
            await loop.sock_sendall(connection, protocol.encode(message))
            return protocol.decode(await loop.sock_recv(self._control, 4096))
        except (ConnectionError, ValueError):
            return None

    def close(self) -> None:
        """The server takes this as its cue to end every process below it, and to remove their directories."""
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)
            self._control.settimeout(SHUTDOWN_SECONDS)
            while self._control.recv(4096):
                pass
        self._process.kill()
        self._process.wait()
        self._release()

    def _release(self) -> None:
        self._control.close()
        self._errors.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
