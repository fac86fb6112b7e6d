"""Runs the trials that are asked for, concurrently, through outages and within the run's budget."""

import asyncio
import random
from collections.abc import Callable, Iterator

from eval_core.errors import CannotJudge, UsageError
from eval_core.model.case import Case
from eval_core.model.suite import Suite
from eval_core.model.trial import Purpose, Trial
from eval_core.runner import briefing
from eval_core.runner.environment import Environment
from eval_core.runner.grading import Grader
from eval_core.runner.host import Exchange
from eval_core.runner.pool import Pool, Slot
from eval_core.runner.protocol import Done, Failure
from eval_core.runner.redaction import Redactor

BACKOFF_SECONDS = (1, 2, 4)
LONGEST_WAIT_SECONDS = 60
# After this many trials in a row are lost to the provider, the rest would be too.
MOST_LOST_IN_A_ROW = 8

Job = tuple[str, Purpose]


class Budget:
    """The agent calls that a run may still make."""

    def __init__(self, most: int | None) -> None:
        self.most = most
        self.spent = 0

    def take(self) -> bool:
        if self.most is not None and self.spent >= self.most:
            return False
        self.spent += 1
        return True


class Scheduler:
    def __init__(self, suite: Suite, environment: Environment, redact: Redactor, budget: Budget) -> None:
        config = briefing.worker_config(suite, environment)
        self._suite = suite
        self._cases = {case.name: case for case in suite.cases}
        self._redact = redact
        self._budget = budget
        self._pool = Pool(suite, environment, config)
        self._grader = Grader(suite, config["workspace"], redact)
        # Libraries also import lazily, so the first trial shows more than the probe did.
        self._awaits_imports = bool(config["modules"]) and not (self._pool.spawns or self._pool.reuses)
        self._lost_in_a_row = 0
        self._stop: CannotJudge | None = None

    async def start(self) -> dict[str, str]:
        """Loads the project's code once. Returns a digest of each validator."""
        first = await self._probe()
        if any(kind == "set" for kind, _, _ in first.steps) and not self._pool.spawns:
            self._pool.trust(first.steps, (await self._probe()).steps)
        await self._pool.learn(first.steps)
        return first.digests

    def close(self) -> None:
        self._pool.close()

    async def run(self, jobs: list[Job], finished: Callable[[Case, Trial], None]) -> None:
        queue = iter(jobs)
        slots = self._pool.slots(min(self._suite.limits.concurrency, len(jobs)))
        workers = [asyncio.create_task(self._work(slot, queue, finished)) for slot in slots]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.wait(workers)
        if self._stop:
            raise self._stop

    async def _probe(self) -> Done:
        suite = self._suite
        request = {"note_imports": True, "case": suite.cases[0].name, "validators": briefing.validators(suite)}
        for backoff in (*BACKOFF_SECONDS, None):
            exchange = await self._pool.slots(1)[0].ask(request, 0)
            if (wait := _wait_after(exchange.done.failure, backoff)) is None:
                break
            await asyncio.sleep(wait)
        self._redact.learn(exchange.done.variables)
        if (failure := exchange.done.failure) is None:
            return exchange.done
        if failure.kind == "usage":
            raise UsageError(f"{suite.file}: {failure.summary}")
        cause = self._grader.excerpts.message(self._grader.cause(failure, exchange))
        cause += self._grader.workspace_hint([cause])
        if failure.kind in ("exception", "timeout"):
            cause = f"the project's code could not be loaded: it {cause}"
        raise CannotJudge(cause, self._grader.excerpts.tail(exchange.log + failure.traceback), in_agent=True)

    async def _work(self, slot: Slot, queue: Iterator[Job], finished: Callable[[Case, Trial], None]) -> None:
        for name, purpose in queue:
            if self._stop:
                return
            if not self._budget.take():
                self._stop = CannotJudge(f"the run reached its cap of {self._budget.most:,} agent calls")
                return
            case = self._cases[name]
            finished(case, await self._trial(slot, case, purpose))

    async def _trial(self, slot: Slot, case: Case, purpose: Purpose) -> Trial:
        for retries, backoff in enumerate((*BACKOFF_SECONDS, None)):
            exchange = await self._attempt(slot, case)
            trial = await self._grader.grade(case, exchange, purpose, retries)
            wait = _wait_after(exchange.done.failure, backoff)
            if trial.outcome != "error" or wait is None or self._stop or not self._budget.take():
                break
            await asyncio.sleep(wait)
        is_lost = trial.outcome == "error" and exchange.done.failure is not None and exchange.phase != "validating"
        self._lost_in_a_row = self._lost_in_a_row + 1 if is_lost else 0
        if self._lost_in_a_row >= MOST_LOST_IN_A_ROW:
            self._stop = CannotJudge(
                f"the run stopped after {MOST_LOST_IN_A_ROW} trials in a row were lost: {trial.message}"
            )
        return trial

    async def _attempt(self, slot: Slot, case: Case) -> Exchange:
        request = briefing.trial_request(case)
        if self._awaits_imports:
            self._awaits_imports, request["note_imports"] = False, True
        exchange = await slot.ask(request, case.timeout_sec)
        self._redact.learn(exchange.done.variables)
        if exchange.done.steps:
            await self._pool.learn(exchange.done.steps)
        return exchange


def _wait_after(failure: Failure | None, backoff: float | None) -> float | None:
    """How long to wait before trying again, if that is worth it."""
    if failure is None or failure.kind != "outage" or backoff is None:
        return None
    wait = failure.retry_after if failure.retry_after is not None else backoff * random.uniform(0.5, 1)
    return wait if wait <= LONGEST_WAIT_SECONDS else None
