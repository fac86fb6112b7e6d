"""One suite's agent, ready to be tried: a case goes in, and a whole trace comes out."""

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING

from eval_core.capture.opening import open_proxy
from eval_core.errors import CannotJudge, UsageError
from eval_core.grading.causes import breakpoint_hint, cause_of
from eval_core.grading.validators import validations
from eval_core.model.case import Case
from eval_core.model.model_call import ModelCall
from eval_core.model.suite import Suite
from eval_core.model.trace import Ruling, Trace
from eval_core.portable import wire
from eval_core.portable.validator_facts import ValidatorFacts
from eval_core.project import env_file
from eval_core.project.environment import Environment
from eval_core.project.workspace_files import workspace_hint
from eval_core.runner import turns
from eval_core.runner.backoff import BACKOFF_SECONDS, wait_after
from eval_core.runner.bans import require_sound_bans
from eval_core.runner.briefing import briefing_for, validators_of
from eval_core.runner.host_link import HostLink
from eval_core.runner.monitor import Monitor
from eval_core.runner.pool import Pool, Slot
from eval_core.runner.server_process import ServerProcess
from eval_core.store.redaction import Redactor

if TYPE_CHECKING:
    from eval_core.capture.replay.player import Player
    from eval_core.capture.replay.tape import Tape

# A probe may use all of `startup_sec` waiting for a service, and must then have time to say so.
_PROBE_GRACE_SECONDS = 5


class Tracer:
    """Unless it is `with_agent`, it can only ask validators. A `spare` server was started in that environment.

    The `keys` are variables that get a stand-in if they are not set.
    """

    def __init__(
        self,
        suite: Suite,
        environment: Environment,
        redact: Redactor,
        with_agent: bool = True,
        spare: ServerProcess | None = None,
        keys: Iterable[str] = (),
    ) -> None:
        self.suite = suite
        self.in_env_file = env_file.variables_of(suite, environment)
        redact.learn(self.in_env_file)
        environment = env_file.with_variables(environment, self.in_env_file)
        self.briefing = briefing_for(suite, environment, with_agent)
        proxy, self._why_unobserved = open_proxy(suite, environment, keys) if with_agent else (None, "")
        self.pool = Pool(suite, environment, self.briefing, spare, proxy)
        self.probe_calls: list[ModelCall] = []
        self.validators: dict[str, ValidatorFacts] = {}
        self.tools: list[str] = []
        self._digests: dict[str, str] = {}
        self._redact = redact
        self._with_agent = with_agent
        self._has_preparations = bool(suite.agent.setup or self.briefing.workspace)
        self._startup_sec = suite.agent.startup_sec + (_PROBE_GRACE_SECONDS if suite.agent.http else 0)
        # Libraries also import lazily, so the first trial shows more than the probe did.
        self._awaits_imports = bool(self.briefing.modules) and not self.pool.reuses

    async def start(self, player: "Player | None" = None) -> None:
        """Loads the project's code once, to report a problem before any trial and to learn what can be preloaded."""
        validators, setup = validators_of(self.suite), self.suite.agent.setup
        if self._with_agent:
            request = wire.Probe(self.suite.cases[0].name, [*validators, *([setup] if setup else [])])
        else:
            request = wire.Probe(None, validators)
        probed, steps = await self._probe(request, player)
        require_sound_bans(self.suite, probed.tools)
        if any(kind != "import" for kind, _, _ in steps) and self.pool.preloads:
            self.pool.trust(steps, (await self._probe(request, player))[1])
        await self.pool.learn(steps)
        self.validators, self.tools = probed.validators, list(probed.tools)
        self._digests = {reference: probed.validators[reference].digest for reference in validators}

    def close(self) -> None:
        self.pool.close()

    async def trace(self, slot: Slot, case: Case, tape: "Tape | None" = None, player: "Player | None" = None) -> Trace:
        notes_imports, self._awaits_imports = self._awaits_imports and self.pool.preloads, False
        host = await slot.host()
        if notes_imports:
            await host.send(wire.NoteImports())
        monitor = self._monitor(slot, host, tape, player)
        taken, failure = await turns.converse(host, case, self._startup_sec, self._has_preparations, monitor)
        if failure and failure.kind == "stale":
            await self._release(slot, host)
            await self.pool.forget_after_setup()
            return await self.trace(slot, case, tape, player)
        rulings: tuple[Ruling, ...] = ()
        if self._digests and not monitor.has_diverged and (host.is_usable or not failure):
            rulings = await self._validate(host, case, validations(case, Trace(taken)))
        if notes_imports and monitor.has_diverged:  # it was stopped early, so the next trial shows more
            notes_imports, self._awaits_imports = False, True
        steps = await self._imports(host) if notes_imports else ()
        log = host.take_log()
        other_calls, interference = monitor.finish(failure.detail + log if failure else "")
        log += await self._release(slot, host)
        failure = interference or failure
        trace = Trace(taken, failure, rulings, log, host.has_stragglers, other_calls, case.history, case.input_beside)
        if steps:
            await self.pool.learn(steps)
        return trace

    async def validate_saved(
        self, slot: Slot, case: Case, requests: Iterable[tuple[int, wire.Validate]]
    ) -> tuple[Ruling, ...]:
        """Without the agent, and so without its workspace or its own objects."""
        host = await slot.host()
        rulings = await self._validate(host, case, requests)
        await self._release(slot, host)
        return rulings

    async def _validate(
        self, host: HostLink, case: Case, requests: Iterable[tuple[int, wire.Validate]]
    ) -> tuple[Ruling, ...]:
        return await turns.validate(host, requests, self._digests, max(case.timeout_sec, self._startup_sec))

    def _monitor(self, slot: Slot, host: HostLink, tape: "Tape | None", player: "Player | None") -> Monitor:
        host.places["project folder"] = self.briefing.root
        return Monitor(slot.inlet, host, self._why_unobserved, tape, player)

    async def _imports(self, host: HostLink) -> tuple[wire.Step, ...]:
        await host.send(wire.ListImports())
        answer = await host.answer(self._startup_sec)
        host.discard()  # noting its imports slows it down
        return answer.steps if isinstance(answer, wire.Imports) else ()

    async def _release(self, slot: Slot, host: HostLink) -> str:
        """Returns what the host wrote."""
        log = host.take_log()
        await slot.release()
        while host.variables:
            variable = host.variables.pop()
            self._redact.learn({variable.name: variable.value})
            if self.pool.proxy:
                self.pool.proxy.learn({variable.name: variable.value})
        if self.pool.proxy and self.pool.proxy.credentials:
            self._redact.learn(self.pool.proxy.credentials)
        return log

    async def _probe(self, request: wire.Probe, player: "Player | None") -> tuple[wire.Probed, tuple[wire.Step, ...]]:
        slot = self.pool.slots(1)[0]
        for backoff in (*BACKOFF_SECONDS, None):
            host = await slot.host()
            monitor = self._monitor(slot, host, None, player)
            await host.send(wire.NoteImports(), request)
            answer = await host.answer(self._startup_sec)
            calls, interference = monitor.finish()
            self.probe_calls += calls
            steps = await self._imports(host)
            log = await self._release(slot, host)
            if isinstance(answer, wire.Probed):
                return answer, steps
            failure = interference or turns.failure_of(host, answer)
            if (wait := wait_after(failure, backoff)) is None:
                break
            await asyncio.sleep(wait)
        if failure.kind == "mistake":
            raise UsageError(f"{self.suite.file}: {self._redact(failure.summary)}")
        cause = cause_of(failure, log) + workspace_hint([failure.detail, log], self.suite, self.briefing.workspace)
        if failure.kind in ("exception", "timeout"):
            cause = f"the project's code could not be loaded: it {cause}"
        raise CannotJudge(cause + breakpoint_hint(log), log + failure.traceback, in_agent=True)
