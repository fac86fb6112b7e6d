"""Our end of a host: sends it a request, and watches the clock, its output and its life until that is done."""

import asyncio
import contextlib
import os
import signal
import socket
from typing import Any, Literal

import msgspec

from eval_core.checks.evidence import Reply, ToolCall
from eval_core.runner import protocol
from eval_core.runner.protocol import Done, Failure
from eval_core.worker import wire
from eval_core.worker.processes import kill_group

LOG_TAIL_BYTES = 1 << 16
KEEPER_SECONDS = 60

_READ_BYTES = 1 << 16


class Exchange(msgspec.Struct, gc=False):
    """What one request brought. `calls` are those of the turn that has no reply yet."""

    timeout_sec: float
    phase: Literal["loading", "running", "validating"] = "loading"
    replies: list[Reply] = []
    calls: dict[int | None, ToolCall] = {}
    done: Done = Done()
    seconds: float = 0.0
    log: str = ""


class Host:
    def __init__(self, keeper: socket.socket, startup_sec: float, greeting: bytes = b"") -> None:
        self._loop = asyncio.get_running_loop()
        self._keeper = keeper
        self._startup_sec = startup_sec
        self._greeting = greeting
        self._pid: int | None = None
        self._inbox, self._log, self._received = bytearray(), bytearray(), 0
        self._exchange = Exchange(0)
        self._started = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._finished: asyncio.Future[None] = self._loop.create_future()
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self.is_usable = self.has_keeper = True

        self._channel, far_channel = socket.socketpair()
        self._output, far_output = os.pipe()
        with contextlib.suppress(ConnectionError):  # a dead keeper is noticed when its socket is read
            socket.send_fds(keeper, [wire.LAUNCH], [far_channel.fileno(), far_output])
        far_channel.close()
        os.close(far_output)
        self._channel.setblocking(False)
        os.set_blocking(self._output, False)
        self._loop.add_reader(self._channel.fileno(), self._read_channel)
        self._loop.add_reader(self._output, self._read_output)
        self._loop.add_reader(keeper.fileno(), self._read_keeper)

    async def ask(self, request: dict[str, Any], timeout_sec: float) -> Exchange:
        self._exchange = exchange = Exchange(timeout_sec)
        self._finished, self._received = self._loop.create_future(), 0
        self._allow(self._startup_sec)
        data, self._greeting = self._greeting + protocol.line(request), b""
        with contextlib.suppress(ConnectionError):  # the keeper will say why
            await self._loop.sock_sendall(self._channel, data)
        await self._finished
        self._read_output()
        exchange.log = self._log.decode(errors="replace")
        self._log.clear()
        return exchange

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
        self._finish(None)
        for descriptor in (self._channel.fileno(), self._output, self._keeper.fileno()):
            self._loop.remove_reader(descriptor)
        self._channel.close()
        os.close(self._output)

    def _allow(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(seconds, self._time_out, seconds)

    def _time_out(self, seconds: float) -> None:
        # We may have been busy while the answer waited.
        timer = self._timer
        self._drain()
        if self._timer is timer:
            self._break_off(Failure("timeout", f"did not finish within {seconds:g} s"))

    def _break_off(self, failure: Failure) -> None:
        self.is_usable = False
        self._finish(Done(failure))

    def _finish(self, done: Done | None) -> None:
        if self._timer:
            self._timer.cancel()
        if done and not self._finished.done():
            self._exchange.done = done
            if self._exchange.phase == "running":
                self._exchange.seconds = self._loop.time() - self._started
            self._finished.set_result(None)

    def _drain(self) -> None:
        while not self._finished.done() and self._read_channel():
            pass

    def _read_channel(self) -> bool:
        try:
            data = self._channel.recv(_READ_BYTES)
        except BlockingIOError:
            return False
        except ConnectionError:
            data = b""
        if not data:
            self._loop.remove_reader(self._channel.fileno())
            return False
        if self._finished.done():
            return False
        self._received += len(data)
        self._inbox += data
        if self._received > wire.MAX_TRIAL_BYTES:
            self._break_off(Failure("exception", f"gave more than {wire.MAX_TRIAL_BYTES >> 20} MB of answer and calls"))
        elif b"\n" in data:
            *lines, self._inbox = self._inbox.split(b"\n")
            try:
                for line in lines:
                    self._receive(protocol.decode_message(line))
            except (ValueError, RecursionError):
                self._break_off(Failure("exception", "wrote to a file descriptor that belongs to goldgate"))
        return True

    def _receive(self, message: protocol.Message) -> None:
        exchange = self._exchange
        match message:
            case protocol.Started() if exchange.phase == "loading":
                exchange.phase, self._started = "running", self._loop.time()
                self._allow(exchange.timeout_sec)
            case protocol.Called():
                exchange.calls[message.call.number] = message.call
            case protocol.Replied():
                exchange.replies.append(message.reply)
                exchange.calls.clear()
            case protocol.Done():
                self._finish(message)
            case protocol.Validating() if exchange.phase == "running":
                exchange.phase = "validating"
                self._allow(max(exchange.timeout_sec, self._startup_sec))
            case protocol.Born() if self._pid is None:
                self._pid = message.pid

    def _read_output(self) -> None:
        try:
            data = os.read(self._output, _READ_BYTES)
        except BlockingIOError:
            return
        if not data:
            self._loop.remove_reader(self._output)
        self._log += data
        del self._log[:-LOG_TAIL_BYTES]

    def _read_keeper(self) -> None:
        self._loop.remove_reader(self._keeper.fileno())
        self._drain()
        try:
            failure = _ending(protocol.decode_ending(self._keeper.recv(_READ_BYTES)))
        except (ConnectionError, msgspec.DecodeError):
            self.has_keeper = False
            failure = Failure("outage", "goldgate's worker was killed")
            if self._pid:
                kill_group(self._pid)
        self._break_off(failure)
        if not self._ended.done():
            self._ended.set_result(None)


def _ending(ended: protocol.Ended) -> Failure:
    if ended.trouble:
        return Failure("error", "the trial's directory or process could not be made", ended.trouble)
    if ended.status >= 0:
        return Failure("exception", f"exited with code {ended.status} before answering")
    name = next((known.name for known in signal.Signals if known == -ended.status), "unnamed")
    return Failure("exception", f"was killed by signal {-ended.status} ({name})")
