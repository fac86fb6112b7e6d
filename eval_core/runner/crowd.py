"""Keeping our own concurrency out of `max_seconds`.

Trials compete for the machine, and for a local model or service. A case that is too slow in company is timed alone.
"""

import asyncio

from eval_core.model.trial import Trial

# Once this many more cases have been too slow alone than were cleared by it, the company is not the cause.
MOST_SLOW_ALONE = 3


class Crowd:
    def __init__(self) -> None:
        self.present: set[Place] = set()
        self._lone_turn = asyncio.Lock()
        self._emptied = asyncio.Event()
        self._loners: dict[str, bool | None] = {}  # whether each was too slow alone too

    def place_for(self, case: str) -> "Place":
        return Place(self, is_alone=case in self._loners and not self._loners[case] and self._helps)

    def may_have_slowed(self, case: str, place: "Place", trial: Trial) -> bool:
        """If so, the trial is to be taken again. All that case's later ones run alone, so it gets no second chances."""
        missed = {check.check for check in trial.checks if check.outcome == "failed"} if trial.message else set()
        if place.is_alone and self._loners[case] is None:
            self._loners[case] = "max_seconds" in missed
        if missed != {"max_seconds"} or not place.had_company or self._loners.get(case) or not self._helps:
            return False
        self._loners.setdefault(case, None)
        return True

    @property
    def _helps(self) -> bool:
        verdicts = list(self._loners.values())
        return verdicts.count(True) - verdicts.count(False) < MOST_SLOW_ALONE

    async def enter(self, place: "Place") -> None:
        """One that is to be alone holds the door until it leaves."""
        await self._lone_turn.acquire()
        try:
            while place.is_alone and self.present:
                self._emptied.clear()
                await self._emptied.wait()
        except asyncio.CancelledError:
            self._lone_turn.release()
            raise
        if self.present:
            place.had_company = next(iter(self.present)).had_company = True
        self.present.add(place)
        if not place.is_alone:
            self._lone_turn.release()

    def leave(self, place: "Place") -> None:
        self.present.remove(place)
        if place.is_alone:
            self._lone_turn.release()
        elif not self.present:
            self._emptied.set()


class Place:
    """One trial's stay among the others."""

    def __init__(self, crowd: Crowd, is_alone: bool) -> None:
        self._crowd = crowd
        self.is_alone = is_alone
        self.had_company = False

    async def __aenter__(self) -> "Place":
        await self._crowd.enter(self)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._crowd.leave(self)
