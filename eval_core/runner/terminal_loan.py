"""Lending our terminal to a debugger in any of a trial's processes, for as long as it stays connected.

The other end is `worker/debugger/goldgate_debugger.py`. A request is `wait`, or else `break` or `crash` and the id of
the process that is to get Ctrl-C, if any.
"""

import asyncio
import contextlib
import os
import signal
import socket
import tempfile
import termios
import time
from collections.abc import AsyncIterator, Callable, Iterator

_LONGEST_SOCKET_PATH = 100


class TerminalLoan:
    """It is lent only for the `reasons` given. `catch_up` is called before and after each loan.

    Quitting the debugger cancels the task that keeps the loan `open`.
    """

    def __init__(self, reasons: set[str], catch_up: Callable[[], None]) -> None:
        self.reasons = reasons
        self.was_quit = False
        self._catch_up = catch_up
        self._one_at_a_time = asyncio.Lock()
        self._seconds = 0.0
        self._since: float | None = None

    @property
    def is_lent(self) -> bool:
        return self._since is not None

    @property
    def seconds(self) -> float:
        return self._seconds + (time.monotonic() - self._since if self._since else 0)

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[str]:
        """Gives the address to connect to."""
        is_short = len(os.fsencode(tempfile.gettempdir())) + len("/goldgate-12345678/s") <= _LONGEST_SOCKET_PATH
        with (
            tempfile.TemporaryDirectory(prefix="goldgate-", dir=None if is_short else "/tmp") as folder,
            socket.create_server(f"{folder}/s", family=socket.AF_UNIX) as listener,
        ):
            listener.setblocking(False)
            serving = asyncio.create_task(self._serve(listener, asyncio.current_task()))
            try:
                yield f"{folder}/s"
            finally:
                serving.cancel()
                await asyncio.wait([serving])

    async def _serve(self, listener: socket.socket, owner: asyncio.Task[object] | None) -> None:
        async with asyncio.TaskGroup() as visits:
            while True:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                visits.create_task(self._answer(connection, owner))

    async def _answer(self, connection: socket.socket, owner: asyncio.Task[object] | None) -> None:
        loop = asyncio.get_running_loop()
        with connection, contextlib.suppress(ConnectionError):
            reason, _, pid = (await loop.sock_recv(connection, 64)).decode().partition(" ")
            if reason not in self.reasons:
                return
            async with self._one_at_a_time:
                self._catch_up()
                with self._clock_stopped(), _terminal_kept(), _keys_passed_to(int(pid)):
                    socket.send_fds(connection, [b"."], [0, 2 if os.isatty(2) and not os.isatty(1) else 1])
                    self.was_quit = bool(await loop.sock_recv(connection, 1))
                self._catch_up()
                if self.was_quit and owner:
                    self.reasons = set()
                    owner.cancel()

    @contextlib.contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        self._since = time.monotonic()
        try:
            yield
        finally:
            self._seconds, self._since = self.seconds, None


@contextlib.contextmanager
def _terminal_kept() -> Iterator[None]:
    """A debugger that is killed at its prompt leaves the terminal without echo."""
    settings = None
    with contextlib.suppress(termios.error):  # it is no terminal
        termios.tcdrain(0)  # a background job waits here for `fg`
        settings = termios.tcgetattr(0)
    try:
        yield
    finally:
        if settings:
            with contextlib.suppress(termios.error):  # the terminal has been closed
                termios.tcsetattr(0, termios.TCSANOW, settings)


@contextlib.contextmanager
def _keys_passed_to(pid: int) -> Iterator[None]:
    """The debugger is in another session. Ctrl-Z would stop us alone, and leave it to fight the shell for keys."""

    def pass_on(number: int, _: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)

    with contextlib.ExitStack() as undo:
        undo.callback(signal.signal, signal.SIGTSTP, signal.signal(signal.SIGTSTP, signal.SIG_IGN))
        for number in (signal.SIGINT, signal.SIGWINCH) if pid else ():
            undo.callback(signal.signal, number, signal.signal(number, pass_on))
        yield
