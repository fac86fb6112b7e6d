"""Our end of a host: sends it requests, and watches the clock, its output and its life until each is answered."""

import asyncio
import contextlib
import os
import re
import select
import signal
import socket
import time
from collections import deque
from collections.abc import Callable

from eval_core.portable import wire
from eval_core.portable.failure import Failure
from eval_core.portable.launch import kill_group
from eval_core.runner import protocol
from eval_core.runner.onlooker import Onlooker

LOG_TAIL_BYTES = 1 << 16
KEEPER_SECONDS = 60

_READ_BYTES = 1 << 16
_BRIEF_SECONDS = 0.01
GARBLED = Failure("exception", "wrote to a file descriptor that belongs to goldgate")


class HostLink:
    """`variables` are those that the project's code has set. `calls` are its reports of tracked calls, in order.

    `dialled` are the addresses that it has ever connected to, since a connection may outlast its trial.
    """

    def __init__(self, keeper: socket.socket, greeting: bytes = b"", onlooker: Onlooker | None = None) -> None:
        self._loop = asyncio.get_running_loop()
        self._keeper = keeper
        self._greeting = greeting
        self._pid: int | None = None
        self._inbox, self._log, self._received = bytearray(), bytearray(), 0
        self._answers: deque[wire.Answer] = deque()
        self._waiter: asyncio.Future[None] | None = None
        self._breakdown: Failure | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._deadline = self._limit = self._held = 0.0
        self._is_lingering = self.has_stragglers = self.has_leftovers = False
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self.calls: list[wire.CallNews] = []
        self.variables: list[wire.VariableSet] = []
        self.dialled: set[wire.Dialled] = set()
        self.born_at = time.time()
        self.places: dict[str, str] = {}
        self.has_keeper = True
        self.bytes_written = 0
        self.begun_at: float | None = None
        self.held_seconds: Callable[[], float] = lambda: 0
        self.onlooker = onlooker
        if onlooker:
            onlooker.read_output = self._read_waiting_output

        self._channel, far_channel = socket.socketpair()
        self._output, far_output = os.pipe()
        with contextlib.suppress(ConnectionError):  # a dead keeper is noticed when its socket is read
            socket.send_fds(keeper, [wire.LAUNCH], [far_channel.fileno(), far_output])
        far_channel.close()
        os.close(far_output)
        self._channel.setblocking(False)
        os.set_blocking(self._output, False)
        self._output_poll = select.poll()
        self._output_poll.register(self._output, select.POLLIN)
        self._loop.add_reader(self._channel.fileno(), self._read_channel)
        self._loop.add_reader(self._output, self._read_output)
        self._loop.add_reader(keeper.fileno(), self._read_keeper)

    @property
    def is_usable(self) -> bool:
        """For another trial. Work that an earlier one left running would call tools under the wrong mocks."""
        return self._breakdown is None and not self.has_stragglers

    async def send(self, *requests: wire.HostRequest) -> None:
        """In one write, which saves a trial of one turn a round trip."""
        if self.onlooker:
            for request in requests:
                self.onlooker.sent(request)
        data, self._greeting = b"".join([self._greeting, *map(protocol.encode, requests)]), b""
        with contextlib.suppress(ConnectionError):  # the keeper will say why
            await self._loop.sock_sendall(self._channel, data)

    async def answer(self, seconds: float, limit: float | None = None) -> wire.Answer:
        """To the oldest request that has none yet. `seconds` may be what is left of a longer `limit`."""
        if not self._answers and self._breakdown is None:
            self._waiter = self._loop.create_future()
            self._limit, self._held = limit or seconds, self.held_seconds()
            if not self.onlooker:
                self._allow(seconds)
            await self._waiter
        return self._answers.popleft() if self._answers else wire.Failed(self._breakdown or GARBLED)

    def discard(self) -> None:
        """It is in a state that no later trial should inherit."""
        self._break_down(GARBLED)

    def take_log(self) -> str:
        """Ends a trial's share of the host: what it wrote, and its allowance of bytes."""
        self._received = 0
        log = self.written_since(self.bytes_written - len(self._log))
        self._log.clear()
        return log

    def written_since(self, earlier_bytes: int) -> str:
        """Since `bytes_written` was that many, as far as it is kept."""
        self._read_waiting_output()
        if (size := self.bytes_written - earlier_bytes) == 0:
            return ""
        log = self._log[-size:].decode(errors="replace")
        # Half a secret could not be recognised, so a word that was cut goes too.
        return re.sub(r"^\S*", "…", log) if size >= LOG_TAIL_BYTES else log

    async def close(self) -> None:
        """Returns once the host and all that it started are gone."""
        try:
            if not self._ended.done():
                with contextlib.suppress(ConnectionError):
                    self._keeper.send(wire.KILL)
                async with asyncio.timeout(KEEPER_SECONDS):
                    await self._ended
        except TimeoutError:
            self.has_keeper = False
        finally:
            self.abandon()

    def abandon(self) -> None:
        if self._timer:
            self._timer.cancel()
        for descriptor in (self._channel.fileno(), self._output, self._keeper.fileno()):
            self._loop.remove_reader(descriptor)
        if self.onlooker:
            self.onlooker.read_output = lambda: None
        self._channel.close()
        os.close(self._output)

    def _allow(self, seconds: float) -> None:
        """One timer serves many answers: it is moved only when it comes too soon, or would come too late."""
        self._deadline = self._loop.time() + seconds
        if self._timer is None or self._timer.when() > self._deadline:
            self._set_timer()

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_at(self._deadline, self._time_out, self._deadline)

    def _time_out(self, due: float) -> None:
        self._timer = None
        if self._waiter is None or self._waiter.done():
            return
        # The clock stops while the proxy waits out a rate limit.
        if (held := self.held_seconds() - self._held) > _BRIEF_SECONDS:
            self._held += held
            self._deadline += 2 * _BRIEF_SECONDS + held
        if due < self._deadline:
            self._set_timer()
            return
        # We may have been busy while the answer waited.
        while not self._answers and self._read_channel():
            pass
        if self._is_lingering:  # the agent has answered, and the wait is ours
            self._is_lingering = False
            self._allow(2 * wire.LINGER_SECONDS)
        elif not self._answers:
            self._break_down(Failure("timeout", f"did not finish within {self._limit:g} s"))

    def _break_down(self, failure: Failure) -> None:
        self._breakdown = self._breakdown or failure
        self._wake()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _read_channel(self) -> bool:
        try:
            data = self._channel.recv(_READ_BYTES)
        except BlockingIOError:
            return False
        except ConnectionError:
            data = b""
        if not data or self._breakdown:
            self._loop.remove_reader(self._channel.fileno())
            return False
        self._received += len(data)
        self._inbox += data
        if self._received > wire.MAX_TRIAL_BYTES:
            megabytes = wire.MAX_TRIAL_BYTES >> 20
            self._break_down(Failure("exception", f"gave more than {megabytes} MB of answer and calls"))
        elif b"\n" in data:
            *lines, self._inbox = self._inbox.split(b"\n")
            try:
                for line in lines:
                    self._receive(protocol.decode(line))
            except (ValueError, RecursionError):
                self._break_down(GARBLED)
        return True

    def _receive(self, message: wire.FromWorker) -> None:
        if self.onlooker:
            self.onlooker.heard(message)
        match message:
            case wire.CallBegan() | wire.CallRenamed() | wire.CallEnded() | wire.CallSpotted():
                self.calls.append(message)
            case wire.Refused():
                self._break_down(Failure("error", message.summary, message.detail))
            case wire.Lingering():
                self._is_lingering = True
                self.has_stragglers |= message.for_good
            case wire.LeftRunning():
                self.has_leftovers = True
            case wire.VariableSet():
                self.variables.append(message)
            case wire.Dialled():
                self.dialled.add(message)
            case wire.Born():
                self._pid = self._pid or message.pid
                self.places.setdefault("trial directory", message.directory)
            case wire.Ready() | wire.Preloaded() | wire.HostEnded():
                self._break_down(GARBLED)
            case _ if self._breakdown is None:
                self._is_lingering = False
                if isinstance(message, wire.Begun):
                    self.begun_at = time.monotonic()
                    self.calls.clear()  # those made while loading
                self._answers.append(message)
                self._wake()

    def _read_waiting_output(self) -> None:
        if self._output_poll.poll(0):
            self._read_output()

    def _read_output(self) -> None:
        try:
            data = os.read(self._output, _READ_BYTES)
        except BlockingIOError:
            return
        if not data:
            self._loop.remove_reader(self._output)
        if self.onlooker:
            self.onlooker.printed(data)
        self.bytes_written += len(data)
        self._log += data
        del self._log[:-LOG_TAIL_BYTES]

    def _read_keeper(self) -> None:
        self._loop.remove_reader(self._keeper.fileno())
        while self._read_channel():
            pass
        try:
            ended = protocol.decode(self._keeper.recv(_READ_BYTES))
        except (ConnectionError, ValueError):
            ended = None
        if isinstance(ended, wire.HostEnded):
            self._break_down(_ending(ended))
        else:
            self.has_keeper = False
            self._break_down(Failure("outage", "goldgate's worker was killed"))
            if self._pid:
                kill_group(self._pid)
        if not self._ended.done():
            self._ended.set_result(None)


def _ending(ended: wire.HostEnded) -> Failure:
    if ended.trouble:
        return Failure("error", "the trial's directory or process could not be made", ended.trouble)
    if ended.status >= 0:
        return Failure("exception", f"exited with code {ended.status} before answering")
    name = next((known.name for known in signal.Signals if known == -ended.status), "unnamed")
    return Failure("exception", f"was killed by signal {-ended.status} ({name})")
