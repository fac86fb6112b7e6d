"""With `isolation: reuse`, what a turn leaves running would act in a later trial, so its host must not serve one."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from eval_core.portable import wire
from eval_core.worker.channel import Channel
from eval_core.worker.tools import starters
from eval_core.worker.tools.stragglers import Stragglers


@contextlib.contextmanager
def reporting_leftovers(channel: Channel) -> Iterator[None]:
    """What a library starts for itself, such as an MCP client's server, only acts when a trial asks it to."""
    pid, stragglers, daemons = os.getpid(), Stragglers(None), _daemons()
    programs = starters.new_programs()
    try:
        yield
    finally:
        if os.getpid() == pid and (
            stragglers.remain() or _daemons() - daemons or any(program.poll() is None for program in programs)
        ):
            channel.send(wire.LeftRunning())


def _daemons() -> set[int]:
    return {child.pid for child in starters.processes() if child.daemon}
