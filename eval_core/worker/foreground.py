"""What a host does differently under `goldgate try`."""

from __future__ import annotations

from typing import Any

from eval_core.portable import wire
from eval_core.portable.failure import Failing
from eval_core.worker.agents.outages import describe
from eval_core.worker.channel import Channel
from eval_core.worker.debugger import goldgate_debugger
from eval_core.worker.stopwatch import Stopwatch
from eval_core.worker.tools.mocks import MockedError
from eval_core.worker.tools.stream import CallStream


class Foreground:
    """It steps into the channel and the stream, so that other trials pay nothing for it."""

    def __init__(self, terminal: str, channel: Channel, stream: CallStream, stopwatch: Stopwatch) -> None:
        goldgate_debugger.install(terminal)
        self._stopwatch = stopwatch
        self._examined: BaseException | None = None
        self._send, self._ended = channel.send, stream.ended
        channel.send = self._send_in_step  # type: ignore[method-assign]
        stream.ended = self._end_call  # type: ignore[method-assign]

    def offer_post_mortem(self, error: BaseException) -> None:
        """Once for each exception of the project's, which one of ours may have been raised from."""
        own = error.__cause__ if isinstance(error, Failing) else error
        if own is not None and own is not self._examined:
            self._examined = own
            goldgate_debugger.post_mortem(own.__traceback__, describe(own).detail)

    def _send_in_step(self, message: wire.FromWorker) -> None:
        """Messages and output travel apart, and would overtake each other."""
        self._send(message)
        if isinstance(message, (wire.CallBegan, wire.CallEnded, wire.VariableSet)):
            with self._stopwatch.stopped():
                goldgate_debugger.wait_until_shown()

    def _end_call(self, number: int, result: Any, error: BaseException | None) -> None:
        """Most frameworks catch what a tool raises, and tell the model."""
        self._ended(number, result, error)
        if isinstance(error, Exception) and not isinstance(error, MockedError):
            self.offer_post_mortem(error)
