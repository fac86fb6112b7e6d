"""The base commit beside a stored baseline. It is fetched and installed only if the gate comes to ask for it."""

import contextlib
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from eval_core.errors import CannotJudge, UsageError
from eval_core.gate.compare import compare, with_base_edits
from eval_core.gate.controls import with_controls
from eval_core.gate.decide import decide
from eval_core.gate.standing import Request
from eval_core.log import log
from eval_core.model.run import Run
from eval_core.pipeline.base_commit import prepare_base
from eval_core.pipeline.sides import Shared, Side, TrialsByCase
from eval_core.pipeline.supervision import interruptible
from eval_core.project.checkout import BaseCommit
from eval_core.project.site import Site


class SecondOpinion:
    def __init__(
        self,
        find_base: Callable[[], BaseCommit | None] | None,
        site: Site,
        shared: Shared,
        cleanup: contextlib.ExitStack,
    ) -> None:
        self._find_base = find_base
        self._site = site
        self._shared = shared
        self._cleanup = cleanup
        self._side: Side | None = None
        self._is_fair = False

    @property
    def is_available(self) -> bool:
        return self._find_base is not None

    async def on_edits(self, whole: Run, compared: Run) -> Run:
        """Where the baseline is behind, only the base commit shows which edits are this change's."""
        if not (compared.is_ahead_of_baseline and (side := await self._started())):
            return compared
        assert compared.baseline is not None
        since_base = compare(whole, decide(side.define("record")), compared.baseline.origin).edits
        return with_base_edits(compared, since_base)

    async def on_cases(self, run: Run, requests: Sequence[Request]) -> Run:
        if (side := await self._started()) is None:
            return replace(run, can_ask_base=False)
        earlier = {case.name: case.before.name for case in run.cases if case.before and case.name not in side.cases}
        names = {request.case: earlier.get(request.case, request.case) for request in requests}
        runnable = {name for name in names.values() if name in side.cases and not side.cases[name].skip}
        trials: TrialsByCase = {}
        await side.run([r._replace(case=names[r.case]) for r in requests if names[r.case] in runnable], trials)
        if errors := [trial for done in trials.values() for trial in done if trial.outcome == "error"]:
            raise CannotJudge(f"the base commit had to be asked, and could not be judged: {errors[0].message}")
        if not self._is_fair:  # it may fail for what it lacks, so only its passes say anything
            trials = {name: done for name, done in trials.items() if all(t.outcome == "passed" for t in done)}
        return with_controls(run, {name: trials.get(there, ()) for name, there in names.items()})

    async def _started(self) -> Side | None:
        if self._side or not self._find_base:
            return self._side
        log.info("The baseline cannot tell whose fault this is, so the base commit is asked")
        try:
            with interruptible():
                base = self._find_base()
                live = base and prepare_base(base, self._shared.job.suite, self._site)
            self._is_fair = bool(live and not live.lacks)
            self._side = live and await Side.start(live.suite, live.environment, self._shared, self._cleanup)
        except (CannotJudge, UsageError) as why:
            log.info("It cannot be run, so the baseline alone decides: %s", why)
        if self._side is None:
            self._find_base = None
        else:
            self._cleanup.callback(self._side.examiner.spool.close)
        return self._side
