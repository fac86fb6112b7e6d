"""What a host does differently under `goldgate try`."""

from __future__ import annotations

from eval_core.portable import wire
from eval_core.portable.failure import Failing, Failure
from eval_core.worker.channel import Channel
from eval_core.worker.debugger import goldgate_debugger


def enter(terminal: str, channel: Channel) -> None:
    goldgate_debugger.install(terminal)
    send = channel.send

    def send_in_step(message: wire.FromWorker) -> None:
        """Messages and output travel apart, and would overtake each other."""
        send(message)
        if isinstance(message, (wire.CallBegan, wire.CallEnded, wire.VariableSet)):
            goldgate_debugger.wait_until_shown()

    channel.send = send_in_step  # type: ignore[method-assign]


def offer_post_mortem(error: BaseException, failure: Failure) -> None:
    """For an exception of the project's, which one of ours may have been raised from."""
    own = error.__cause__ if isinstance(error, Failing) else error
    if own is not None:
        goldgate_debugger.post_mortem(own.__traceback__, failure.detail)
