"""Starts one host at a time, and outlives it to report how it ended and to kill whatever it started."""

from __future__ import annotations

import contextlib
import itertools
import os
import select
import signal
import socket
import sys
from functools import partial

from eval_core.portable import wire
from eval_core.portable.launch import command_line, kill_group
from eval_core.worker.channel import Channel
from eval_core.worker.processes import forking
from eval_core.worker.processes.host import Host
from eval_core.worker.processes.libraries import Libraries
from eval_core.worker.workspace import Workspace, remove


class Keeper:
    def __init__(self, control: socket.socket, directory: str, briefing: wire.Briefing, libraries: Libraries) -> None:
        control.set_inheritable(False)
        self._control = control
        self._channel = Channel(control)
        self._directory = directory
        self._briefing = briefing
        self._libraries = libraries
        sources, inside, *_ = briefing.project or (briefing.workspace, "")
        self._workspace = Workspace(f"{directory}/0", sources, inside, set(briefing.workspace.values()))
        self._child_ended, self._wake = os.pipe()

    def serve(self) -> None:
        forking.adopt_orphans()
        os.mkdir(self._directory)
        os.set_blocking(self._wake, False)
        signal.set_wakeup_fd(self._wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        try:
            for number in itertools.count(1):
                command, descriptors, _, _ = socket.recv_fds(self._control, 1, 2)
                if not command:
                    break
                if command == wire.LAUNCH:
                    self._channel.send(self._run_host(number, *descriptors))
        except ConnectionError:
            pass
        finally:
            remove(self._directory)

    def _run_host(self, number: int, channel: int, log: int) -> wire.HostEnded:
        try:
            self._workspace.move(f"{self._directory}/{number}")
            self._workspace.reset()
            pid = forking.fork(partial(self._become_host, channel, log))
        except OSError as error:
            return wire.HostEnded(0, str(error))
        finally:
            os.close(channel)
            os.close(log)
        status = self._wait(pid)
        kill_group(pid)
        if status is None:
            os.kill(pid, signal.SIGKILL)  # in case it has no group yet
            status = os.waitpid(pid, 0)[1]
        forking.end_children()
        return wire.HostEnded(os.waitstatus_to_exitcode(status))

    def _wait(self, host_pid: int) -> int | None:
        """The host's status, or None as soon as goldgate wants it killed, or is gone."""
        control = self._control.fileno()
        while control not in select.select([control, self._child_ended], [], [])[0]:
            os.read(self._child_ended, 4096)
            with contextlib.suppress(ChildProcessError):
                for pid, status in iter(partial(os.waitpid, -1, os.WNOHANG), (0, 0)):
                    if pid == host_pid:
                        return status
        return None

    def _become_host(self, channel: int, log: int) -> None:
        os.setsid()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(log, 1)
        os.dup2(log, 2)
        for descriptor in (log, self._control.detach(), self._child_ended, self._wake):
            os.close(descriptor)
        os.chdir(self._workspace.path)
        if self._briefing.spawns:
            os.set_inheritable(channel, True)
            os.execv(sys.executable, command_line(sys.executable, "host", channel))
        self._libraries.reseed()
        os.set_inheritable(channel, False)
        Host(Channel(socket.socket(fileno=channel)), self._briefing, self._libraries, self._workspace).serve()
