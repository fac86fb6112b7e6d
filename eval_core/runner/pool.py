"""The workers of one suite: a server with the agent's libraries preloaded, and a slot for each concurrent trial."""

import asyncio
import socket
import sys
from itertools import takewhile
from typing import Any

from eval_core.model.suite import Suite
from eval_core.runner import protocol
from eval_core.runner.environment import Environment, find_python
from eval_core.runner.host import Exchange, Host
from eval_core.runner.protocol import Step
from eval_core.runner.server import Server

MOST_UNSAFE_PACKAGES = 3
# A probe may use all of `startup_sec` waiting for a service, and must then have time to say so.
_PROBE_GRACE_SECONDS = 5


class Pool:
    def __init__(self, suite: Suite, environment: Environment, config: dict[str, Any]) -> None:
        agent = suite.agent
        self._python = find_python(suite, environment)
        self._environment = environment
        # Elsewhere, system libraries do not survive a fork.
        self.spawns = agent.isolation == "spawn" or sys.platform != "linux"
        self.config = {**config, "spawn": self.spawns}
        if config["modules"] or agent.command:
            self.reuses = agent.isolation == "reuse" and not agent.command
        else:
            self.reuses = True  # a request to a service leaves nothing behind in the host
        self.startup_sec = agent.startup_sec + (_PROBE_GRACE_SECONDS if agent.http else 0)
        self.generation = 0
        self._servers: list[Server] = []
        self._slots: list[Slot] = []
        self._steps: list[Step] = []
        self._steady: set[Step] = set()
        self._unsafe: set[str] = set()
        self._lock = asyncio.Lock()

    def slots(self, count: int) -> list["Slot"]:
        self._slots += [Slot(self) for _ in range(count - len(self._slots))]
        return self._slots[:count]

    async def keeper(self) -> socket.socket:
        async with self._lock:
            if not self._servers or not self._servers[-1].is_alive:
                await self._start_server()
                await self._preload(self._steps)
            return self._servers[-1].keeper()

    def trust(self, first: tuple[Step, ...], second: tuple[Step, ...]) -> None:
        """A variable that two hosts set alike is the same in every trial, so libraries may be imported under it."""
        self._steady = set(first) & set(second)

    async def learn(self, steps: tuple[Step, ...]) -> None:
        """Preload what a host imported, up to the first variable that may differ between trials."""
        usable = list(takewhile(lambda step: step[0] == "import" or step in self._steady, steps))
        if not self.spawns and self._safe([step for step in usable if step[0] == "import"]):
            async with self._lock:
                self._steps += usable
                await self._preload(usable)
                self.generation += 1

    async def _start_server(self) -> None:
        # Earlier servers stay until the end, because their keepers may still be running trials.
        self._servers.append(Server(self._python, self._environment, self.config))
        await self._servers[-1].configure()

    def _safe(self, steps: list[Step]) -> list[Step]:
        if len(self._unsafe) > MOST_UNSAFE_PACKAGES:
            return []
        return [step for step in steps if step[0] == "set" or step[1].partition(".")[0] not in self._unsafe]

    async def _preload(self, steps: list[Step]) -> None:
        while (steps := self._safe(steps)) and (index := await self._servers[-1].preload(steps)) is not None:
            self._unsafe.add(steps[index][1].partition(".")[0])
            if steps[index][0] == "set":  # the server died, so which step did it is unknown
                self._steps = []
            await self._start_server()
            steps = self._steps

    def close(self) -> None:
        for slot in self._slots:
            slot.abandon()
        for server in self._servers:
            server.close()
        self._slots, self._servers = [], []


class Slot:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._keeper: socket.socket | None = None
        self._host: Host | None = None
        self._generation = 0

    async def ask(self, request: dict[str, Any], timeout_sec: float) -> Exchange:
        if self._host and not self._host.is_usable:
            await self._retire_host()
        self._host = self._host or await self._new_host()
        exchange = await self._host.ask(request, timeout_sec)
        # A host that notes its imports is slowed by it, and one that failed to load is half made.
        if (
            not self._pool.reuses
            or "note_imports" in request
            or exchange.phase == "loading"
            or not self._host.is_usable
        ):
            await self._retire_host()
        return exchange

    async def _new_host(self) -> Host:
        pool = self._pool
        if self._generation != pool.generation:
            self.abandon()
        if self._keeper is None:
            self._keeper = await pool.keeper()
            self._generation = pool.generation
        return Host(self._keeper, pool.startup_sec, protocol.line(pool.config) if pool.spawns else b"")

    async def _retire_host(self) -> None:
        host, self._host = self._host, None
        if host:
            await host.close()
            if not host.has_keeper:
                self.abandon()

    def abandon(self) -> None:
        """A keeper whose socket closes kills its host and goes."""
        if self._host:
            self._host.abandon()
        if self._keeper:
            self._keeper.close()
        self._host = self._keeper = None
