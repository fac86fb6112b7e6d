"""From the tallies so far to a conclusion, or to the next wave."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal

from msgspec.structs import replace

from eval_core.gate.weighing import budgeting, duelling
from eval_core.gate.weighing.chances import IGNORED, Spread, read, spread_of
from eval_core.gate.weighing.contest import LEAST_SHARE_KEPT, Ask, Assessment, Conclusion, Contender, Story, Terms, Wave
from eval_core.gate.weighing.stories import Stories
from eval_core.model.tally import Tally

ODDS_TO_SUSPECT = 10
ODDS_TO_CONVICT = 100  # so at most 1% of innocent changes are, by either proof
_DUEL_ODDS_TO_CLEAR = 1 / 20
_ODDS_TO_FORGET = 1 / 2  # a suspicion that has fallen this far was luck
_FALL_TO_FORGET = 1000  # and so was one bad wave, however bad, once fresh trials have cut its odds by this much
_ODDS_TO_NAME = 10  # a case's own, once the change is known to be worse
_DUEL_ODDS_TO_NAME = 5  # and where the base ran it too: three pairs lost
DUEL_ODDS_TO_LEAN = 4  # less would take two points of drift for the change's doing once in a hundred runs
_DUEL_ODDS_TO_DOUBT = 20  # a duel that is cut off this close to a proof clears nobody
_LEAD_TO_SWEEP = 0.15  # about four trials of each reliable case

_Told = tuple[Story, str | None]  # a story, and its capability


def assess(contenders: Sequence[Contender], terms: Terms) -> Assessment:
    if not contenders:
        return Assessment("settled", 1.0, conclusion="nothing found")
    return _Weighing(contenders, terms).assessment()


def _before(case: Contender) -> Tally:
    """The base's trials lengthen the record, except that they never lower one which the base may not clear."""
    if not case.control.trials or (case.answers_to_record and case.control.rate < 0.9 * case.record.rate):
        return case.record
    return case.record + case.control


def _weigh(
    cases: Sequence[Contender],
    spread: Spread,
    trials: Callable[[Contender], Tally],
    counts: Callable[[Contender], bool],
) -> Stories:
    """Some trials of the cases that count, against the record alone."""
    readings = [
        read(spread, case.record, trials(case), case.is_edited) if case.record.trials and counts(case) else IGNORED
        for case in cases
    ]
    return Stories(readings, [case.capability for case in cases])


def _has_collapsed(cases: Sequence[Contender], trials: Callable[[Contender], Tally]) -> bool:
    rates = [(trials(case).rate, case.record.rate) for case in cases if case.record.trials and trials(case).trials]
    return sum(now for now, _ in rates) < LEAST_SHARE_KEPT * sum(before for _, before in rates)


def _is_unasked(case: Contender) -> bool:
    return case.base_may_clear is None and case.base_can_run and not case.control.trials


class _Weighing:
    def __init__(self, cases: Sequence[Contender], terms: Terms) -> None:
        self.cases = cases if terms.has_record else [replace(case, record=Tally()) for case in cases]
        self.terms = terms
        self.to_suspect, self.to_convict = ODDS_TO_SUSPECT / terms.share, ODDS_TO_CONVICT / terms.share
        self.spread = spread_of(case.record for case in self.cases)
        readings = [
            read(self.spread, _before(case), case.now, case.is_edited)
            if case.record.trials or (terms.has_base and case.base_can_run)
            else IGNORED  # there is nothing to compare it with
            for case in self.cases
        ]
        self.stories = Stories(readings, [case.capability for case in cases])

    def assessment(self) -> Assessment:
        if not any(case.proof.trials for case in self.cases) and (searched := self._search()):
            return searched
        duel_odds = duelling.duel_odds(self.cases, self.spread)
        tried = self._convict("duel", self.stories) if duel_odds >= self.to_convict else self._try(duel_odds)
        leans = duel_odds >= DUEL_ODDS_TO_LEAN and self.stories.odds >= ODDS_TO_CONVICT and not self._has_base_fallen
        return replace(tried, duel_odds=duel_odds, leans_against=leans)

    def _search(self) -> Assessment | None:
        """None once the change is suspected."""
        if first := {i: Ask(change=1) for i, case in enumerate(self.cases) if not case.search.trials}:
            return self._go_on("searching", first) or self._settle("undecided")
        # With no record, the odds rest on a guess until the base has run the cases that failed.
        if stand_ins := budgeting.stand_ins(self.cases, self.terms):
            return self._go_on("searching", stand_ins) or self._settle("undecided")
        if self.stories.odds >= self.to_suspect:
            return None
        needed, wanted = budgeting.search_wave(self.cases, self.stories, self.terms)
        return self._go_on("searching", wanted) or self._settle("undecided" if needed else "nothing found")

    def _try(self, duel_odds: float) -> Assessment:
        """A suspected change faces the duel and the record at once. Either convicts it, and both must let it go."""
        by_record, growth = self._ask_the_record()
        if by_record and by_record.odds >= self.to_convict and growth >= math.log(ODDS_TO_CONVICT / ODDS_TO_SUSPECT):
            return self._convict("record", by_record)
        if by_record and (by_record.odds <= _ODDS_TO_FORGET or growth <= -math.log(_FALL_TO_FORGET)):
            by_record = None
        trials = budgeting.leads(self.cases, by_record, budgeting.LEAD, budgeting.LEAD) if by_record else {}
        unasked = self._unasked()
        is_leaning = duel_odds * self.terms.share >= DUEL_ODDS_TO_LEAN
        if not (by_record or unasked or is_leaning) and self._have_both_collapsed():
            return self._collapse()
        pairs = unasked | self._pairs()
        wave = {i: Ask(max(trials.get(i, 0) - pairs.get(i, 0), 0), 0, pairs.get(i, 0)) for i in pairs | trials}
        if going_on := self._go_on("duelling" if pairs else "suspected", wave):
            return going_on

        # The duel ran out leaning against the change, and the base passes as it used to: the record stands.
        if is_leaning and self.stories.odds >= self.to_convict and self._odds_base_fell <= _ODDS_TO_FORGET:
            return self._convict("record", self.stories)
        duelled = [case for case in self.cases if case.proof.trials and case.control.trials]
        is_cut_short = unasked or (pairs and sum(case.proof.trials for case in duelled) < self.terms.budget)
        is_nearly_lost = duel_odds * self.terms.share >= _DUEL_ODDS_TO_DOUBT and self.stories.odds >= self.to_suspect
        if is_cut_short or is_nearly_lost or (by_record and by_record.odds >= self.to_convict):
            return self._blame("undecided", by_record or self.stories, self.stories.likeliest())
        if all(case.answers_to_record for case in duelled):
            return self._settle("nothing found")
        is_worse = _weigh(self.cases, self.spread, lambda case: case.now, lambda _: True).odds >= ODDS_TO_CONVICT
        is_drift = is_worse and self._has_base_fallen
        if is_drift and _has_collapsed(self.cases, lambda case: case.now):
            return self._collapse()
        return replace(self._settle("cleared"), is_drift=is_drift)

    def _have_both_collapsed(self) -> bool:
        duelled = [case for case in self.cases if case.proof.trials and not case.answers_to_record]
        has_base_collapsed = _has_collapsed(duelled, lambda case: case.control)
        return has_base_collapsed and _has_collapsed(self.cases, lambda case: case.now) and self._has_base_fallen

    def _collapse(self) -> Assessment:
        """Ties near zero show nothing, however many there are."""
        return replace(self._settle("undecided"), is_collapse=True)

    def _pairs(self) -> dict[int, int]:
        if not self.terms.has_base:
            return {}
        is_open = self.stories.odds > _ODDS_TO_FORGET and duelling.odds_together(self.cases) > _DUEL_ODDS_TO_CLEAR
        suspects = duelling.pairs_for_suspects(self.cases, self.stories) if is_open else {}
        dead = duelling.pairs_for_the_dead(self.cases)
        return {i: max(dead.get(i, 0), suspects.get(i, 0)) for i in dead | suspects}

    def _unasked(self) -> dict[int, int]:
        """While the record holds something against them, the base runs failing cases to show that it may clear them."""
        failing = [i for i, c in enumerate(self.cases) if c.search.failures and c.record.passes and _is_unasked(c)]
        if not self.terms.has_base or not failing:
            return {}
        odds = _weigh(self.cases, self.spread, lambda case: case.now, _is_unasked).odds
        return dict.fromkeys(failing, 1) if odds >= ODDS_TO_SUSPECT else {}

    def _ask_the_record(self) -> tuple[Stories | None, float]:
        """The stories of the cases that the base may not clear, and the log of how their odds grew since the search."""
        asked = [case for case in self.cases if case.record.trials and case.control.trials]
        is_base_useless = not self.terms.has_base or (bool(asked) and all(case.answers_to_record for case in asked))

        def counts(case: Contender) -> bool:
            return case.record.trials > 0 and (is_base_useless or case.answers_to_record)

        if not any(map(counts, self.cases)):
            return None, 0.0
        # A spread that is fitted to a short record alone takes that record's luck for a fact, and convicts too often.
        spread = spread_of(case.record + case.search for case in self.cases if case.record.trials)
        stories = _weigh(self.cases, spread, lambda case: case.now, counts)
        return stories, stories.log_odds - _weigh(self.cases, spread, lambda case: case.search, counts).log_odds

    @cached_property
    def _odds_base_fell(self) -> float:
        return _weigh(self.cases, self.spread, lambda case: case.control, lambda _: True).odds

    @property
    def _has_base_fallen(self) -> bool:
        return self._odds_base_fell >= ODDS_TO_SUSPECT

    def _convict(self, proof: Literal["duel", "record"], stories: Stories) -> Assessment:
        told = stories.likeliest()
        if proof == "duel" and self._has_base_fallen and duelling.is_lost_by_a_few(self.cases, ODDS_TO_CONVICT):
            told = "cases", None  # the wide fall is the provider's
        wave = self._sweep(stories, told) if self.terms.names_all else {}
        stage: Literal["duelling", "suspected"] = "duelling" if any(ask.pairs for ask in wave.values()) else "suspected"
        if going_on := self._go_on(stage, wave):
            return going_on
        rematch = self._go_on("duelling", {i: Ask(pairs=pairs) for i, pairs in self._pairs().items()})
        return replace(self._blame("worse", stories, told), proved_by=proof, rematch=rematch.wave if rematch else {})

    def _sweep(self, stories: Stories, told: _Told) -> Wave:
        """Looks for the other culprits, more thoroughly than a search: where there is one, there are often more."""
        wave, worth = {}, list(map(max, stories.own_worth, self.stories.own_worth))
        for i, case in enumerate(self.cases):
            trials = budgeting.trials_to_settle(worth[i], _LEAD_TO_SWEEP)
            is_open = case.proof.trials < budgeting.MOST_TRIALS and _may_stand_out(case, told)
            if trials and is_open and not self._is_culprit(i, stories):
                in_pairs = case.now.failures and self.terms.has_base and case.base_can_run
                wave[i] = Ask(pairs=trials) if in_pairs else Ask(change=trials)
        return dict(sorted(wave.items(), key=lambda item: -worth[item[0]]))

    def _is_culprit(self, index: int, stories: Stories) -> bool:
        case = self.cases[index]
        if duelling.odds_alone(case) >= ODDS_TO_CONVICT:
            return True
        # The record's stories leave out the cases that the base may clear.
        if case.now.failures < 3 or max(stories.own_odds(index), self.stories.own_odds(index)) < _ODDS_TO_NAME:
            return False
        if case.answers_to_record or not case.control.trials:
            return True
        return duelling.odds_alone(case) >= _DUEL_ODDS_TO_NAME and not (case.now.passes and self._has_base_fallen)

    def _blame(self, conclusion: Conclusion, stories: Stories, told: _Told) -> Assessment:
        story, capability = told
        failing = [i for i, case in enumerate(self.cases) if case.now.failures and _may_stand_out(case, told)]
        culprits = [i for i in failing if self._is_culprit(i, stories)]
        if story == "cases" and not culprits:  # they were convicted together
            best = max(map(stories.own_odds, failing), default=0)
            culprits = [i for i in failing if stories.own_odds(i) >= best / 3]
        return replace(self._settle(conclusion), story=story, capability=capability, culprits=tuple(culprits))

    def _go_on(self, stage: Literal["searching", "suspected", "duelling"], wave: Wave) -> Assessment | None:
        wave = budgeting.affordable(wave, budgeting.ceiling(self.terms.budget) - self.terms.calls)
        return Assessment(stage, self.stories.odds, wave) if wave else None

    def _settle(self, conclusion: Conclusion) -> Assessment:
        return Assessment("settled", self.stories.odds, conclusion=conclusion)


def _may_stand_out(case: Contender, told: _Told) -> bool:
    """Within a wide fall, only a case that never passes is worth naming."""
    story, capability = told
    is_within = story == "everything" or (story == "capability" and case.capability == capability)
    return not is_within or not case.now.passes
