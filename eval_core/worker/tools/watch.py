"""The host's side of `agent.tools`, from loading the agent to the end of each turn."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from eval_core.portable import wire
from eval_core.portable.failure import Failing
from eval_core.worker.channel import Channel
from eval_core.worker.tools import children
from eval_core.worker.tools.stragglers import Stragglers
from eval_core.worker.tools.stream import CallStream
from eval_core.worker.tools.toolbox import Orders, Toolbox


class Watch:
    def __init__(self, briefing: wire.Briefing, channel: Channel, stream: CallStream) -> None:
        self._reference = briefing.agent["tools"]
        self._channel, self._stream, self._pid = channel, stream, os.getpid()
        self._workspace = os.getcwd(), briefing.workspace
        children.announce(briefing.scratch)
        self._path = os.environ[children.VARIABLE]

    def attach(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._mailbox = children.Mailbox(self._path, self._reference, toolbox, *self._workspace)
        self._stream.from_children = self._mailbox.collect

    def begin_trial(self, mocks: dict[str, list[dict[str, Any]]], forbidden: list[str]) -> None:
        orders = Orders(mocks, tuple(forbidden))
        self._toolbox.obey(orders)
        self._mailbox.post(orders)

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        children.lead_python_here()
        stragglers = Stragglers(self._toolbox)
        try:
            yield
            if os.getpid() == self._pid and stragglers.remain():
                self._outwait(stragglers)
        except BaseException:
            if os.getpid() == self._pid and stragglers.remain():
                self._channel.send(wire.Lingering(for_good=True))
            raise
        finally:
            if os.getpid() == self._pid:
                self._stream.catch_up()

    def _outwait(self, stragglers: Stragglers) -> None:
        self._channel.send(wire.Lingering(for_good=False))
        if stragglers.wait(wire.LINGER_SECONDS):
            return
        self._channel.send(wire.Lingering(for_good=True))
        for name in sorted(stragglers.tools_in_reach()):
            if self._toolbox.orders().bans(name):
                raise Failing("error", "the agent left work running that may yet call a forbidden tool", name)
