"""The duel: fresh trials in pairs, this change against the base commit at the same time.

If they are the same agent, a pair that splits is a fair coin, whatever the provider is doing and whatever the record
says. So a bet on that coin multiplies its stake by N in at most one run of N.
"""

import math
from collections.abc import Sequence

from eval_core.gate.weighing.budgeting import MOST_TRIALS
from eval_core.gate.weighing.chances import Spread, read
from eval_core.gate.weighing.contest import Contender
from eval_core.gate.weighing.stories import Stories

# The shares of split pairs that a worse agent is bet to lose: over all cases, and in a case that was singled out.
_BETS_TOGETHER, _BETS_ALONE = (0.61, 0.72, 0.88), (0.85, 0.97)
_LARGEST_STAKE = 100  # so that one glaring case leaves something to stake on the others
_MOST_PAIRS_OF_A_CASE = 8  # in one wave
_PAIRS_IN_A_WAVE = 60


def _winnings(lost: int, won: int, bets: Sequence[float]) -> float:
    logs = (lost * math.log(2 * bet) + won * math.log(2 - 2 * bet) for bet in bets)
    return sum(math.exp(min(log, 200)) for log in logs) / len(bets)


def odds_together(cases: Sequence[Contender]) -> float:
    unedited = [case for case in cases if not case.is_edited]
    return _winnings(sum(case.lost for case in unedited), sum(case.won for case in unedited), _BETS_TOGETHER)


def odds_alone(case: Contender) -> float:
    return 0.0 if case.is_edited and case.now.passes else _winnings(case.lost, case.won, _BETS_ALONE)


def duel_odds(cases: Sequence[Contender], spread: Spread) -> float:
    """Half is staked on all pairs together. Half is on single cases, so that a break cannot hide in a bad hour.

    The stakes depend only on the record and the search, as they must be laid before the first pair.
    """
    suspects = [case for case in cases if case.search.failures and case.base_can_run]
    stakes = [min(read(spread, c.record, c.search, c.is_edited).factor, _LARGEST_STAKE) for c in suspects]
    if not sum(stakes):
        return odds_together(cases)
    alone = sum(stake * odds_alone(case) for stake, case in zip(stakes, suspects, strict=True)) / sum(stakes)
    return (odds_together(cases) + alone) / 2


def is_lost_by_a_few(cases: Sequence[Contender], odds: float) -> bool:
    """Whether some cases lost by these odds on their own, and the others would not have lost without them."""
    others = [case for case in cases if odds_alone(case) < odds]
    return len(others) < len(cases) and odds_together(others) < odds


def pairs_for_suspects(cases: Sequence[Contender], stories: Stories) -> dict[int, int]:
    """Pairs for the cases that best test the likeliest story, best first."""
    is_wide = stories.likeliest()[0] != "cases"
    worth = stories.shared_worth if is_wide else stories.own_worth
    most = math.inf if is_wide else MOST_TRIALS
    able = [i for i, case in enumerate(cases) if case.base_can_run and case.proof.trials < most]
    best = max(worth) if not is_wide else max((worth[i] for i in able), default=0)
    chosen = sorted((i for i in able if worth[i] > best / (3 if is_wide else 100)), key=lambda i: -worth[i])
    # A long duel takes larger waves.
    size = max(_PAIRS_IN_A_WAVE, sum(case.proof.trials for case in cases) // 2)
    # Cases take turns, as the record may be wrong about which of them tell most.
    chosen = sorted(chosen, key=lambda i: cases[i].proof.trials)[:size] if is_wide else chosen
    return {i: min(math.ceil(size / len(chosen)), _MOST_PAIRS_OF_A_CASE) for i in chosen}


def pairs_for_the_dead(cases: Sequence[Contender]) -> dict[int, int]:
    """A case that has not passed yet is never cleared with the crowd, unless the base cannot pass it either."""

    def is_open(case: Contender) -> bool:
        before = case.record if case.record.trials else case.control
        is_base_dead = case.control.trials >= 4 and case.control.rate < 0.25
        return before.rate > 0.5 and not is_base_dead and case.proof.trials < MOST_TRIALS / 2

    return {
        i: min(max(2 * case.proof.trials, 3), _MOST_PAIRS_OF_A_CASE)
        for i, case in enumerate(cases)
        if not case.search.passes and not case.proof.passes and case.base_can_run and is_open(case)
    }
