"""The parent of all keepers. It imports libraries for them to inherit, but never the project's own modules."""

from __future__ import annotations

import contextlib
import gc
import itertools
import os
import socket
from functools import partial

from eval_core.portable import wire
from eval_core.portable.shapes.returned import read_result
from eval_core.portable.values import plain
from eval_core.worker import routing
from eval_core.worker.agents import adapter_for
from eval_core.worker.channel import Channel, encode
from eval_core.worker.processes import forking, keeper
from eval_core.worker.processes.libraries import Libraries
from eval_core.worker.references import parameters
from eval_core.worker.tools.discovery import tool_classes
from eval_core.worker.workspace import Workspace, remove

REHEARSALS = 10


def main(descriptor: int) -> None:
    control = socket.socket(fileno=descriptor)
    control.set_inheritable(False)
    forking.adopt_orphans()
    channel = Channel(control)
    if (briefing := channel.receive()) is None:
        os._exit(0)  # it was started in case, and not needed
    try:
        with contextlib.suppress(ConnectionError):
            _serve(control, channel, briefing)
    finally:
        forking.end_children()
        remove(briefing.scratch)
    os._exit(0)


def _serve(control: socket.socket, channel: Channel, briefing: wire.Briefing) -> None:
    if briefing.proxy:
        route, trust = briefing.proxy
        routing.enter(wire.Route(*route), wire.Trust(*trust), briefing.scratch)
    libraries = Libraries(briefing.modules)
    adapter_for(briefing)  # imported here, once, for every host to inherit
    if briefing.proxy and briefing.forbidden and "python" in briefing.agent:
        import eval_core.worker.tools.stragglers
    if briefing.agent.get("isolation") == "reuse":
        import eval_core.worker.tools.leftovers
    channel.send(wire.Ready())
    _rehearse()
    for number in itertools.count():
        gc.freeze()  # or each child's first collection would copy every page of this process
        command, descriptors, _, _ = socket.recv_fds(control, 1, 1)
        if not command:
            return
        directory = f"{briefing.scratch}/{number}"
        if command == wire.PRELOAD:
            with socket.socket(fileno=descriptors[0]) as connection:
                steps = Channel(connection).receive().steps
            workspace = Workspace(directory, briefing.workspace)
            workspace.reset()
            channel.send(libraries.preload(steps, workspace.path))
            if briefing.forbidden and tool_classes():
                import eval_core.worker.tools.lookout  # noqa: F401  # once, for every host to inherit
        else:
            forking.fork(partial(_become_keeper, control, descriptors[0], directory, briefing, libraries))
            os.close(descriptors[0])


def _rehearse() -> None:
    """Python fills caches the first times that code runs. Done here, no host has to do it again in its copy."""
    for _ in range(REHEARSALS):
        reply = read_result({"output": plain({"": [""]}), "tool_calls": [{"name": "tool", "args": {"": 0}}]})
        encode(wire.Validated(reply))
        parameters(_become_keeper)


def _become_keeper(
    control: socket.socket, descriptor: int, directory: str, briefing: wire.Briefing, libraries: Libraries
) -> None:
    os.close(control.detach())
    keeper.Keeper(socket.socket(fileno=descriptor), directory, briefing, libraries).serve()
