"""Another commit, to be run beside this change. It is fetched and installed only if the gate comes to ask for it."""

import contextlib
from collections.abc import Callable

from msgspec.structs import replace

from eval_core.errors import CannotJudge, UsageError
from eval_core.gate.compare import compare
from eval_core.gate.decide import decide
from eval_core.log import log
from eval_core.model.case import Case
from eval_core.model.report import Report
from eval_core.model.run import Run
from eval_core.pipeline.base.base_commit import ReadyCommit, prepare_base
from eval_core.pipeline.sides import Shared, Side
from eval_core.pipeline.supervision import interruptible
from eval_core.project.base.checkout import BaseCommit


class Rival:
    """`untried` is its suite as a baseline with no trials, and `compared` is this change's whole suite against that."""

    def __init__(self, side: Side, ready: ReadyCommit, whole: Run) -> None:
        self.side = side
        self.lacks = ready.lacks
        self.untried: Report = decide(replace(side.define("record"), commit=ready.commit))
        self.compared = compare(whole, self.untried, ready.origin)
        self._priors = {case.name: case.before for case in self.compared.cases if case.before}

    def case_for(self, name: str) -> Case | None:
        """By this change's name for it, if it has one. None if it cannot be run there."""
        prior = self._priors.get(name)
        case = self.side.cases.get(prior.name if prior else name)
        return None if case is None or case.skip else case

    def has_same(self, name: str) -> bool:
        return name in self._priors and not self._priors[name].edited and self.case_for(name) is not None


class Rivals:
    """Starts each commit once. `whole` is this change's suite."""

    def __init__(self, shared: Shared, whole: Run) -> None:
        self._shared = shared
        self._whole = whole
        self._started: dict[str, Rival | None] = {}

    async def start(self, role: str, ready: ReadyCommit) -> Rival:
        side = await Side.start(ready.suite, ready.environment, self._shared)
        self._shared.cleanup.enter_context(contextlib.closing(side.examiner.spool))
        rival = self._started[role] = Rival(side, ready, self._whole)
        return rival

    async def get(self, role: str, commit: str | None, find: Callable[[str], BaseCommit | None]) -> Rival | None:
        """None if it cannot be run. `role` is `base` or `oldest`."""
        if role not in self._started and commit:
            self._started[role] = None
            log.info("The baseline cannot tell whose fault this is, so the %s commit is asked", role)
            try:
                with interruptible():
                    found = find(commit)
                    ready = found and prepare_base(found, self._shared.job.suite, self._shared.site, role)
                if ready:
                    await self.start(role, ready)
            except (CannotJudge, UsageError) as why:
                log.info("It cannot be run, so the baseline alone decides: %s", why)
        return self._started.get(role)
