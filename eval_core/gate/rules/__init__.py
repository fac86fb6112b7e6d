"""The rules that block. Each is a function from a `Standing` to its `Opinion`: objections, requests and doubts."""

from collections.abc import Callable

from eval_core.gate.rules.declines import broad_drop, expired_quarantines, hidden_by_timeouts, regressions, unasked_base
from eval_core.gate.rules.exam import guarded_edits, lost_in_regrading, new_failures, renamed_tools
from eval_core.gate.rules.expense import cost_increase, fresh_bills, hidden_cost
from eval_core.gate.rules.thresholds import critical_failures, minimum_rates, other_failures
from eval_core.gate.standing import Opinion, Standing

# Worst first, which is the order of a verdict's reasons.
RULES: tuple[Callable[[Standing], Opinion], ...] = (
    critical_failures,
    lost_in_regrading,
    broad_drop,
    regressions,
    guarded_edits,
    new_failures,
    expired_quarantines,
    other_failures,
    minimum_rates,
    cost_increase,
    hidden_by_timeouts,
    unasked_base,
    renamed_tools,
    hidden_cost,
    fresh_bills,
)


def review(standing: Standing) -> Opinion:
    opinions = [rule(standing) for rule in RULES]
    return Opinion(
        tuple(objection for opinion in opinions for objection in opinion.objections),
        tuple(request for opinion in opinions for request in opinion.requests),
        tuple(doubt for opinion in opinions for doubt in opinion.doubts),
    )
