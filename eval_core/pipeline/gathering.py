"""The loop: ask the gate for trials, run them, and ask again."""

from collections.abc import Sequence

from msgspec.structs import replace

from eval_core.errors import CannotJudge
from eval_core.gate.base_menus import menus_wanted
from eval_core.gate.plan import plan
from eval_core.gate.replays import why_live, with_replays
from eval_core.gate.requests import Request
from eval_core.model.run import Replay, Run
from eval_core.pipeline.base.second_opinion import SecondOpinion
from eval_core.pipeline.sides import Shared, Side
from eval_core.pipeline.wave import Wave
from eval_core.store.recordings import Shelf


class Gathering:
    """`run` has every trial that has ended, also once this is cut short."""

    def __init__(self, run: Run, head: Side, base: SecondOpinion, shared: Shared) -> None:
        self.run = run
        self._head = head
        self._base = base
        self._shared = shared

    async def replay(self, shelf: Shelf | None) -> None:
        """The first round, in which a case that is the same as on main is spared its trial."""
        from eval_core.pipeline.replaying import StandIn

        recorded = shelf.suite.surroundings if shelf else None
        why_all_live = self._shared.surveyor.changed_files(recorded) if recorded else ""
        stand_in = StandIn(self._head, shelf, self.run, self._shared.redact, why_all_live)
        for name, why in why_live(self.run).items():
            if why := why or stand_in.why_live(self._head.cases[name]):
                stand_in.replays[name] = Replay(why_live=why)
        wave = Wave(self._head, self._shared)
        for request in plan(self.run):
            if request.purpose != "round":
                continue
            if request.case in stand_in.replays:
                wave.add(request)
            else:
                wave.add(request._replace(trials=1), stand_in=stand_in)
        try:
            await self._run(wave)
        finally:
            self.run = with_replays(self.run, stand_in.replays)

    async def finish(self) -> None:
        while requests := plan(self.run) or menus_wanted(self.run, self._head.menus.cases_offered()):
            if audits := {request.case for request in requests if request.purpose == "audit"}:
                self.run = await self._base.audited(self.run, audits)
            if wave := await self._wave_of([request for request in requests if request.purpose != "audit"]):
                await self._run(wave)
        self._base.require_trusted(self.run)

    async def _wave_of(self, requests: Sequence[Request]) -> Wave | None:
        """None if there is nothing to run, or the gate must plan again without the base commit."""
        wave = Wave(self._head, self._shared)
        for request in requests:
            if not (request.is_paired or request.purpose == "control"):
                wave.add(request)
            elif await self._base.can_run():
                wave.add(request, await self._base.opponent(request.case))
            else:
                self.run = replace(self.run, can_ask_base=False)
                return None
        return wave if requests else None

    async def _run(self, wave: Wave) -> None:
        try:
            await wave.run()
        except CannotJudge:
            self._base.require_judged(wave)  # it may be the base commit's errors that stopped the run
            raise
        finally:
            self.run = replace(self._base.after(wave, self.run), menus=self._head.menus.for_report())
        self._base.require_judged(wave)
