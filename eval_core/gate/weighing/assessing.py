"""From the tallies so far to a conclusion, or to the next wave."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

from msgspec.structs import replace

from eval_core.gate.weighing import budgeting, duelling
from eval_core.gate.weighing.chances import read, spread_of
from eval_core.gate.weighing.contest import Ask, Assessment, Conclusion, Contender, Terms, Wave
from eval_core.gate.weighing.stories import Stories
from eval_core.model.run import Tally

ODDS_TO_SUSPECT = 10
ODDS_TO_CONVICT = 100  # so at most 1% of innocent changes are, by either proof
_DUEL_ODDS_TO_CLEAR = 1 / 20
_ODDS_TO_FORGET = 1 / 2  # a suspicion that has fallen this far was luck
_FALL_TO_FORGET = 1000  # and so was one bad wave, however bad, once fresh trials have cut its odds by this much
_OWN_ODDS_BEYOND_DOUBT = 20


def assess(contenders: Sequence[Contender], terms: Terms) -> Assessment:
    if not contenders:
        return Assessment("settled", 1.0, conclusion="nothing found")
    return _Hearing(contenders, terms).assessment()


def _before(case: Contender) -> Tally:
    """The base's trials lengthen the record, except that they never lower one which the base may not clear."""
    if not case.control.trials or (case.answers_to_record and case.control.rate < 0.9 * case.record.rate):
        return case.record
    return case.record + case.control


class _Hearing:
    def __init__(self, cases: Sequence[Contender], terms: Terms) -> None:
        self.cases = cases if terms.has_record else [replace(case, record=Tally()) for case in cases]
        self.terms = terms
        self.spread = spread_of(case.record for case in self.cases)
        self.stories = self._weigh(self.cases, lambda case: case.now, _before)
        self.calls_left = budgeting.ceiling(terms.budget) - terms.calls
        self.to_suspect, self.to_convict = ODDS_TO_SUSPECT / terms.share, ODDS_TO_CONVICT / terms.share

    def _weigh(
        self,
        cases: Sequence[Contender],
        now: Callable[[Contender], Tally],
        before: Callable[[Contender], Tally] = lambda case: case.record,
    ) -> Stories:
        readings = [read(self.spread, before(case), now(case), case.is_edited) for case in cases]
        return Stories(readings, [case.capability for case in cases])

    def assessment(self) -> Assessment:
        if any(case.proof.trials for case in self.cases):
            return self._try()
        if first := {i: Ask(change=1) for i, case in enumerate(self.cases) if not case.search.trials}:
            return self._go_on("searching", first) or self._settle("undecided")
        if not self.terms.has_base and not any(case.record.trials for case in self.cases):
            return self._settle("nothing found")
        # With no record, the odds rest on a guess until the base has run the cases that failed.
        if self.stories.odds >= self.to_suspect and not budgeting.stand_ins(self.cases, self.terms):
            return self._try()
        needed, wanted = budgeting.search_wave(self.cases, self.stories, self.terms)
        return self._go_on("searching", wanted) or self._settle("undecided" if needed else "nothing found")

    def _try(self) -> Assessment:
        """A suspected change faces the duel and the record at once. Either convicts it, and both must let it go."""
        duel_odds = duelling.duel_odds(self.cases, self.spread)
        if duel_odds >= self.to_convict:
            return replace(self._convict("duel", self.stories), duel_odds=duel_odds)
        by_record, trials, is_strong = self._ask_the_record()
        if by_record:
            return replace(self._convict("record", by_record), duel_odds=duel_odds)
        pairs = self._pairs()
        wave = {i: Ask(max(trials.get(i, 0) - pairs.get(i, 0), 0), 0, pairs.get(i, 0)) for i in pairs | trials}
        unasked = {} if wave else self._unasked()
        if assessment := self._go_on("duelling" if pairs or unasked else "suspected", wave or unasked):
            return replace(assessment, duel_odds=duel_odds)

        duelled = sum(min(case.proof.trials, case.control.trials) for case in self.cases)
        is_cut_short = bool(pairs) and duelled < self.terms.budget
        if is_strong or unasked or is_cut_short or min(duel_odds, self.stories.odds) >= 2 * self.to_suspect:
            return replace(self._settle("undecided", self.stories), duel_odds=duel_odds)
        if not any(case.proof.trials and case.control.trials and not case.answers_to_record for case in self.cases):
            return replace(self._settle("nothing found"), duel_odds=duel_odds)
        return replace(self._settle("cleared"), duel_odds=duel_odds, is_drift=self._is_drift())

    def _pairs(self) -> dict[int, int]:
        if not self.terms.has_base:
            return {}
        is_open = self.stories.odds > _ODDS_TO_FORGET and duelling.odds_together(self.cases) > _DUEL_ODDS_TO_CLEAR
        suspects = duelling.pairs_for_suspects(self.cases, self.stories) if is_open else {}
        dead = duelling.pairs_for_the_dead(self.cases)
        return {i: max(dead.get(i, 0), suspects.get(i, 0)) for i in dead | suspects}

    def _ask_the_record(self) -> tuple[Stories | None, dict[int, int], bool]:
        """On the cases that the base may not clear: the proof if any, the trials to run, and if they look guilty."""
        recorded = [i for i, case in enumerate(self.cases) if case.record.trials]
        asked = [self.cases[i] for i in recorded if self.cases[i].control.trials]
        is_base_useless = not self.terms.has_base or (asked and all(case.answers_to_record for case in asked))
        indices = [i for i in recorded if is_base_useless or self.cases[i].answers_to_record]
        if not indices:
            return None, {}, False
        cases = [self.cases[i] for i in indices]
        stories = self._weigh(cases, lambda case: case.now)
        growth = stories.log_odds - self._weigh(cases, lambda case: case.search).log_odds
        if stories.odds >= self.to_convict and growth >= math.log(ODDS_TO_CONVICT / ODDS_TO_SUSPECT):
            return self.stories, {}, True
        if stories.odds <= _ODDS_TO_FORGET or growth <= -math.log(_FALL_TO_FORGET):
            return None, {}, False
        trials = {indices[i]: count for i, count in budgeting.leads(cases, stories).items()}
        return None, trials, stories.odds >= self.to_convict

    def _unasked(self) -> Wave:
        """Before a change is let go, the base runs the failing cases that it is not yet known to be able to clear."""
        unknown = [
            i
            for i, case in enumerate(self.cases)
            if case.record.trials and case.base_may_clear is None and case.base_can_run and not case.control.trials
        ]
        failing = [i for i in unknown if self.cases[i].now.failures and self.cases[i].record.passes]
        if not self.terms.has_base or not failing or self.stories.odds <= _ODDS_TO_FORGET:
            return {}
        return dict.fromkeys(failing, Ask(pairs=1))

    def _is_drift(self) -> bool:
        recorded = [case for case in self.cases if case.record.trials]
        return (
            bool(recorded)
            and self._weigh(recorded, lambda case: case.control).odds >= ODDS_TO_SUSPECT
            and self._weigh(recorded, lambda case: case.now).odds >= ODDS_TO_CONVICT
        )

    def _convict(self, proof: Literal["duel", "record"], stories: Stories) -> Assessment:
        wave = self._other_culprits(proof == "duel") if self.terms.names_all else {}
        going_on = self._go_on("duelling" if proof == "duel" else "suspected", wave)
        return going_on or replace(self._settle("worse", stories), proved_by=proof)

    def _other_culprits(self, in_pairs: bool) -> Wave:
        wave = {}
        for i, (case, worth) in enumerate(zip(self.cases, self.stories.own_worth, strict=True)):
            trials = budgeting.trials_to_settle(worth, budgeting.least_lead(0))
            if trials and case.now.trials < budgeting.MOST_TRIALS and not self._is_culprit(i, _OWN_ODDS_BEYOND_DOUBT):
                wave[i] = Ask(pairs=trials) if in_pairs and case.base_can_run else Ask(change=trials)
        return wave

    def _is_culprit(self, index: int, least_odds: float) -> bool:
        case = self.cases[index]
        is_base_as_bad = case.control.trials and not case.answers_to_record and case.lost < 2 * case.won + 2
        if self.stories.own_odds(index) >= least_odds and not is_base_as_bad:
            return True
        return case.lost > 0 and duelling.odds_alone(case) >= self.to_convict

    def _go_on(self, stage: Literal["searching", "suspected", "duelling"], wave: Wave) -> Assessment | None:
        wave = budgeting.affordable(wave, self.calls_left)
        return Assessment(stage, self.stories.odds, wave) if wave else None

    def _settle(self, conclusion: Conclusion, stories: Stories | None = None) -> Assessment:
        settled = Assessment("settled", self.stories.odds, conclusion=conclusion)
        if stories is None:
            return settled
        story, capability = stories.likeliest()
        least_odds = 1 if story == "cases" else _OWN_ODDS_BEYOND_DOUBT
        culprits = tuple(i for i in range(len(self.cases)) if self._is_culprit(i, least_odds))
        if story == "cases" and not culprits:
            culprits = (max(range(len(self.cases)), key=stories.own_odds),)
        return replace(settled, story=story, capability=capability, culprits=culprits)
