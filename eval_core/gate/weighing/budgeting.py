"""Which trials to run next, and what a run may cost."""

import math
from collections.abc import Sequence

from eval_core.gate.weighing.contest import Ask, Contender, Terms, Wave
from eval_core.gate.weighing.stories import Stories
from eval_core.model.run import Tally

MOST_TRIALS = 60  # of one case that stands out: beyond this, the record limits what can be shown
_LEAD = 0.4  # a trial worth this much is run whatever the budget
_PATIENT_WAVES = 3  # after these, each wave asks twice as much of a lead, so that faint ones keep nobody waiting
_MOST_IMPATIENCE = 64
_LEAST_WORTH = 0.002  # a reliable case's eighth pass or so: no budget is spent on less
_PLANNED = 0.96  # of the budget; the rest is for the leads that its last trials turn up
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


def least_lead(waves: int) -> float:
    return _LEAD * min(2.0 ** min(max(waves - _PATIENT_WAVES, 0), 16), _MOST_IMPATIENCE)


def trials_to_settle(worth: float, least: float) -> int:
    """The passes in a row that would end a lead. An innocent case needs them all, so they may as well run at once."""
    return min(math.ceil(math.log(least / worth, _FADING)) + 1, _MOST_AT_ONCE) if worth > least else 0


def leads(cases: Sequence[Contender], stories: Stories, least: float = _LEAD) -> dict[int, int]:
    """Trials for the cases that stand out, alone or together, best first."""
    own, shared = stories.own_worth, stories.shared_worth
    worth = {i: both for i, both in enumerate(map(float.__add__, own, shared)) if both > least}
    worth = {i: both for i, both in worth.items() if cases[i].now.trials < MOST_TRIALS}
    # A wide story is tested on the cases that tell it best, in fewer and larger waves if they are few.
    least_shared = max(least, max((shared[i] for i in worth), default=0) / 3)
    together = {i for i in worth if shared[i] > least_shared}
    each = min(math.ceil(16 / len(together)), 3) if together else 0
    trials = {
        i: max(trials_to_settle(own[i], least), each * (i in together))
        for i in sorted(worth, key=worth.__getitem__, reverse=True)
    }
    return {i: count for i, count in trials.items() if count}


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


def spare_calls(terms: Terms) -> int:
    return int(_PLANNED * terms.budget) - terms.calls


def base_trials(before: Tally, now: Tally, more: int) -> int:
    """For a lead that has outrun its record: more trials of this change alone would prove nothing."""
    if now.failures < 3:
        return 0
    return max(min(2 * (now.trials + more), MOST_TRIALS) - before.trials, 0) if 2 * now.trials > before.trials else 0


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
    if needed := stand_ins(cases, terms):
        return needed, needed
    least = least_lead(terms.waves)
    followed = leads(cases, stories, least)
    for i, trials in followed.items():
        case = cases[i]
        asks_base = terms.has_base and case.base_can_run and stories.own_worth[i] > least
        needed[i] = Ask(trials, base_trials(case.record + case.control, case.search, trials) if asks_base else 0)
    wanted = dict(needed)
    spare = spare_calls(terms) - sum(ask.calls for ask in needed.values())
    for i, trials in spare_trials(stories, followed, spare).items():
        ask = wanted.get(i, Ask())
        wanted[i] = Ask(ask.change + trials, ask.base)
    return needed, wanted
