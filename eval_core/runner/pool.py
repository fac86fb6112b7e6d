"""The workers of one suite: a server with the agent's libraries preloaded, and a slot for each concurrent trial."""

import asyncio
import socket
import sys
from collections.abc import Callable, Coroutine, Iterable
from itertools import takewhile
from typing import TYPE_CHECKING

from eval_core.log import log
from eval_core.model.suite import Suite
from eval_core.portable.wire import Briefing, Step
from eval_core.project.environment import Environment, find_python
from eval_core.runner import protocol
from eval_core.runner.host_link import HostLink
from eval_core.runner.onlooker import Onlooker
from eval_core.runner.server_link import ServerLink
from eval_core.runner.server_process import ServerProcess

if TYPE_CHECKING:
    from eval_core.capture.proxy import Proxy

MOST_UNSAFE_PACKAGES = 3


async def together(works: Iterable[Coroutine[None, None, None]]) -> None:
    """The first to raise ends the others."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class Pool:
    """Each new host is watched by the `onlooker`. For a single trial, `preloads` may be turned off before it starts."""

    def __init__(
        self,
        suite: Suite,
        environment: Environment,
        briefing: Briefing,
        spare: ServerProcess | None,
        proxy: "Proxy | None",
    ) -> None:
        agent = suite.agent
        self._python = find_python(suite, environment)
        self._environment = environment
        self._spare = spare if spare and (spare.python, spare.environment) == (self._python, environment) else None
        self._concurrency = suite.limits.concurrency
        self.proxy = proxy
        self.briefing = briefing._replace(proxy=(proxy.shared.route, proxy.trust)) if proxy else briefing
        if briefing.modules or agent.command:
            self.reuses = agent.isolation == "reuse" and not agent.command
        else:
            self.reuses = True  # a request to a service leaves nothing behind in the host
        log.info(
            "Up to %d trials run at once, in %s",
            self._concurrency,
            "reused workers" if self.reuses else "a new interpreter each" if briefing.spawns else "a fork each",
        )
        self.onlooker: Onlooker | None = None
        self.preloads = not briefing.spawns
        self.generation = 0
        self._servers: list[ServerLink] = []
        self._slots: list[Slot] = []
        self._steps: list[Step] = []
        self._steady: set[Step] = set()
        self._unsafe: set[str] = set()
        self._lock = asyncio.Lock()

    def slots(self, count: int) -> list["Slot"]:
        self._slots += [Slot(self) for _ in range(count - len(self._slots))]
        return self._slots[:count]

    async def in_each_slot(self, work: Callable[["Slot"], Coroutine[None, None, None]], most: int) -> None:
        await together(map(work, self.slots(min(self._concurrency, most))))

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
        if not self.preloads:
            return
        usable = list(takewhile(lambda step: step[0] == "import" or step in self._steady, steps))
        if late := _packages(steps[len(usable) :]):
            variable = steps[len(usable)][1]
            log.info(
                "Not preloading %s: they are imported after %s, which may set other values in each trial",
                late,
                variable,
            )
        if self._safe([step for step in usable if step[0] == "import"]):
            async with self._lock:
                self._steps += usable
                await self._preload(usable)
                self.generation += 1
            log.info("Preloaded: %s", _packages(self._safe(usable)) or "nothing")

    async def forget_after_setup(self) -> None:
        """One case's setup proved to set other variables than another's."""
        async with self._lock:
            self._steady = {step for step in self._steady if step[0] != "setup"}
            kept = list(takewhile(lambda step: step[0] != "setup", self._steps))
            if len(kept) < len(self._steps):
                late = _packages(self._steps[len(kept) :])
                log.info("No longer preloading %s: `agent.setup` sets variables that differ by case", late)
                self._steps = kept
                await self._start_server()
                await self._preload(kept)
                self.generation += 1

    async def _start_server(self) -> None:
        # Earlier servers stay until the end, because their keepers may still be running trials.
        server = self._spare or ServerProcess(self._python, self._environment)
        self._servers.append(ServerLink(server, self.briefing, is_borrowed=server is self._spare))
        self._spare = None
        self.briefing = self._servers[-1].briefing
        await self._servers[-1].brief()

    def _safe(self, steps: list[Step]) -> list[Step]:
        if len(self._unsafe) > MOST_UNSAFE_PACKAGES:
            return []
        return [step for step in steps if step[0] != "import" or _package(step) not in self._unsafe]

    async def _preload(self, steps: list[Step]) -> None:
        while steps := self._safe(steps):
            unsafe, why = await self._servers[-1].preload(steps)
            if unsafe is None:
                return
            log.info("Not preloading %s: %s", _package(steps[unsafe]), why)
            self._unsafe.add(_package(steps[unsafe]))
            if len(self._unsafe) > MOST_UNSAFE_PACKAGES:
                log.info("Not preloading anything: over %d libraries proved unsafe", MOST_UNSAFE_PACKAGES)
            if steps[unsafe][0] != "import":  # the server died, so which step did it is unknown
                self._steps = []
            await self._start_server()
            steps = self._steps

    def close(self) -> None:
        for slot in self._slots:
            slot.abandon()
        for server in self._servers:
            server.close()
        self._slots, self._servers = [], []
        if self.proxy:
            self.proxy.close()


def _package(step: Step) -> str:
    return step[1].partition(".")[0]


def _packages(steps: list[Step] | tuple[Step, ...]) -> str:
    packages = dict.fromkeys(_package(step) for step in steps if step[0] == "import")
    return ", ".join([name for name in packages if name not in sys.stdlib_module_names] or packages)


class Slot:
    """Has one host at a time: take it with `host`, and give it back with `release`."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._keeper: socket.socket | None = None
        self._host: HostLink | None = None
        self._generation = 0
        self.inlet = pool.proxy.new_inlet() if pool.proxy else None

    async def host(self) -> HostLink:
        if self._host and not (self._host.is_usable and (self.inlet is None or self.inlet.is_current)):
            await self.retire_host()
        self._host = self._host or await self._new_host()
        return self._host

    async def release(self) -> None:
        if not (self._pool.reuses and self._host and self._host.is_usable and not self._host.has_leftovers):
            await self.retire_host()

    async def _new_host(self) -> HostLink:
        pool = self._pool
        if self._generation != pool.generation:
            self.abandon()
        if self._keeper is None:
            self._keeper = await pool.keeper()
            self._generation = pool.generation
        greeting = protocol.encode(pool.briefing) if pool.briefing.spawns else b""
        greeting += protocol.encode(self.inlet.connect_host()) if self.inlet else b""
        return HostLink(self._keeper, greeting, pool.onlooker)

    async def retire_host(self) -> None:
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
