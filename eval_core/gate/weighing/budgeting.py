"""Which trials to run next, and what a run may cost."""

import math
from collections.abc import Sequence

from eval_core.gate.weighing.contest import Ask, Contender, Terms, Wave
from eval_core.gate.weighing.stories import Stories, odds_per_factor
from eval_core.model.tally import Tally

MOST_TRIALS = 60  # of one case that stands out: beyond this, the record limits what can be shown
LEAD = 0.4  # a trial worth this much is run whatever the budget
_PATIENT_WAVES = 3  # after these, each wave asks twice as much of a lead, so that faint ones keep nobody waiting
_LEAST_WORTH = 0.002  # a reliable case's eighth pass or so: no budget is spent on less
# A short record is worth installing the base for when a case's own odds are this, and its Bayes factor this too.
_ODDS_TO_ASK_BASE, _FACTOR_TO_ASK_BASE = 0.45, 50
_SMALLEST_WAVE = 16  # that tests a wide story
_FADING = 0.5  # a pass leaves about this much of a case's worth
_MOST_AT_ONCE = 8
_FIRST_RECORD = 6  # the base's trials that stand in for a missing record


def default_budget(cases: int) -> int:
    """1.3 calls a case. A small suite gets five a case up to 100, and a tiny one enough for a duel."""
    return max(math.ceil(1.3 * cases), min(5 * cases, 100), 25)


def ceiling(budget: int) -> int:
    """No wave takes a run's calls, on both commits together, beyond this."""
    return 8 * budget


def affordable(wave: Wave, calls: int) -> Wave:
    """As much of a wave, most urgent case first, as these calls pay for."""
    kept = {}
    for index, ask in wave.items():
        pairs = min(ask.pairs, max(calls, 0) // 2)
        change = min(ask.change, max(calls - 2 * pairs, 0))
        paid = Ask(change, min(ask.base, max(calls - 2 * pairs - change, 0)), pairs)
        if paid.calls:
            kept[index] = paid
            calls -= paid.calls
    return kept


def least_lead(waves: int, cases: int) -> float:
    """It stops rising at the worth of a story whose odds are about even, so that no strong lead is ever dropped."""
    return min(LEAD * (1 << max(waves - _PATIENT_WAVES, 0)), max(cases / 10, LEAD))


def thrift(cases: int, budget: int) -> float:
    """A larger budget follows fainter leads in cases that failed: they are a better buy than its spare trials."""
    return min(max(cases / max(budget, 1), 0.1), 1.0)


def trials_to_settle(worth: float, least: float) -> int:
    """The passes in a row that would end a lead. An innocent case needs them all, so they may as well run at once."""
    return min(math.ceil(math.log(least / worth, _FADING)) + 1, _MOST_AT_ONCE) if worth > least else 0


def leads(cases: Sequence[Contender], stories: Stories, least: float, least_own: float) -> dict[int, int]:
    """Trials for the cases that stand out, alone or together, best first."""
    own, shared = stories.own_worth, stories.shared_worth
    alone = {i for i, worth in enumerate(own) if worth > least_own and cases[i].now.failures}
    # A wide story is tested on the cases that tell it best, in waves that grow as a suspicion lingers.
    least_shared = max(least, max(shared) / 3)
    together = {i for i, worth in enumerate(shared) if worth > least_shared}
    proofs = sum(case.proof.trials for case in cases)
    size = max(_SMALLEST_WAVE, proofs // 2)
    each = min(math.ceil(size / len(together)), _MOST_AT_ONCE // 2) if together else 0
    return {
        i: max(trials_to_settle(own[i], least_own) if i in alone else 0, each if i in together else 0)
        for i in sorted(alone | together, key=lambda i: -own[i] - shared[i])
        if (cases[i].proof if proofs else cases[i].search).trials < MOST_TRIALS
    }


def spare_trials(stories: Stories, taken: dict[int, int], calls: int) -> dict[int, int]:
    """The rest of the budget, all at once, on the trials that will be worth most if the earlier ones pass."""
    if calls <= 0:
        return {}
    worth = list(map(float.__add__, stories.own_worth, stories.shared_worth))
    offers = {i: first * _FADING ** taken.get(i, 0) for i, first in enumerate(worth)}
    trials: dict[int, int] = {}
    best = max(offers.values())
    if best < 4 * _LEAST_WORTH:  # not worth a wave
        return {}
    while calls > 0 and best > _LEAST_WORTH:
        best *= _FADING
        chosen = sorted((i for i, offer in offers.items() if offer > best), key=offers.__getitem__, reverse=True)
        for i in chosen[:calls]:
            trials[i] = trials.get(i, 0) + 1
            offers[i] *= _FADING
        calls -= len(chosen)
    return trials


def base_trials(before: Tally, now: Tally, more: int, factor: float, cases: int) -> int:
    """For a lead that has outrun its record: more trials of this change alone would prove nothing."""
    if factor < _FACTOR_TO_ASK_BASE or factor * odds_per_factor(cases) < _ODDS_TO_ASK_BASE:
        return 0
    if now.failures < 3 or 2 * now.trials <= before.trials:
        return 0
    return max(min(2 * (now.trials + more), MOST_TRIALS) - before.trials, 0)


def _stand_in_trials(case: Contender) -> int:
    """A failing case with no record gets one from the base, unless the base soon fails it too."""
    control = case.control
    if not case.search.failures or control.failures > control.passes:
        return 0
    return max(_FIRST_RECORD - control.trials, 0) if control.trials else 2


def stand_ins(cases: Sequence[Contender], terms: Terms) -> Wave:
    trials = {i: _stand_in_trials(case) for i, case in enumerate(cases) if not case.record.trials and case.base_can_run}
    return {i: Ask(base=count) for i, count in trials.items() if count and terms.has_base}


def search_wave(cases: Sequence[Contender], stories: Stories, terms: Terms) -> tuple[Wave, Wave]:
    """The trials that the search needs, and those with what the budget has to spare as well."""
    least = least_lead(terms.waves, len(cases))
    followed = leads(cases, stories, least, least * thrift(len(cases), terms.budget))
    needed = {i: Ask(trials) for i, trials in followed.items()}
    for i, case in enumerate(cases if terms.has_base else ()):
        more = followed.get(i, 0)
        of_base = base_trials(case.record + case.control, case.search, more, stories.readings[i].factor, len(cases))
        if of_base and case.base_can_run:
            needed[i] = Ask(more, of_base)
    wanted = dict(needed)
    spare = terms.budget - terms.calls - sum(ask.calls for ask in needed.values())
    for i, trials in spare_trials(stories, followed, spare).items():
        ask = wanted.get(i, Ask())
        wanted[i] = Ask(ask.change + trials, ask.base)
    return needed, wanted
