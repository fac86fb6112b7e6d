"""The parent of all keepers. It imports libraries for them to inherit, but never the project's own modules."""

from __future__ import annotations

import contextlib
import gc
import itertools
import os
import socket
from functools import partial
from typing import Any

from eval_core.worker import host, keeper, processes, wire
from eval_core.worker.libraries import Libraries
from eval_core.worker.workspace import Workspace, remove


def main(descriptor: int) -> None:
    control = socket.socket(fileno=descriptor)
    control.set_inheritable(False)
    processes.adopt_orphans()
    channel = wire.Channel(control)
    config = channel.receive()
    try:
        with contextlib.suppress(ConnectionError):
            _serve(control, channel, config)
    finally:
        processes.end_children()
        remove(config["scratch"])
    os._exit(0)


def _serve(control: socket.socket, channel: wire.Channel, config: dict[str, Any]) -> None:
    libraries = Libraries(config["modules"])
    host.agent_class(config["agent"])  # imported here, once, for every host to inherit
    channel.send({})
    for number in itertools.count():
        gc.freeze()  # or each child's first collection would copy every page of this process
        command, descriptors, _, _ = socket.recv_fds(control, 1, 1)
        if not command:
            return
        directory = f"{config['scratch']}/{number}"
        if command == wire.PRELOAD:
            with socket.socket(fileno=descriptors[0]) as connection:
                steps = wire.Channel(connection).receive()
            workspace = Workspace(directory, config["workspace"])
            workspace.reset()
            channel.send({"unsafe": libraries.preload(steps, workspace.path)})
        else:
            processes.fork(partial(_become_keeper, control, descriptors[0], directory, config, libraries))
            os.close(descriptors[0])


def _become_keeper(
    control: socket.socket, descriptor: int, directory: str, config: dict[str, Any], libraries: Libraries
) -> None:
    os.close(control.detach())
    keeper.Keeper(socket.socket(fileno=descriptor), directory, config, libraries).serve()
