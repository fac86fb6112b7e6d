"""What a run could have caught: how often this record and budget would block a reliable case's fall to half."""

from collections.abc import Sequence
from typing import NamedTuple

from eval_core.gate.weighing.contest import Contender, Terms


class Reach(NamedTuple):
    caught: float  # the share of such falls, with this budget
    larger_budget: int
    caught_with_larger: float


def reach(contenders: Sequence[Contender], terms: Terms) -> Reach | None:
    """None if no case is known to be reliable. It reads the records and the budget, not this run's trials."""
    reliable = sum(case.record.rate >= 0.9 and not case.is_edited for case in contenders)
    if not reliable:
        return None

    def caught(budget: int) -> float:
        whole, part = divmod(1 + max(budget - 1.1 * len(contenders), 0) / reliable, 1)
        return float(0.9 * (1 - 0.5**whole * (1 - part / 2)))

    larger = max(3 * len(contenders), 2 * terms.budget)
    return Reach(caught(terms.budget), larger, caught(larger))
