"""The rules that block. Each is a function from a `Standing` to its `Opinion`: objections, and requests for trials."""

from collections.abc import Callable

from eval_core.gate.rules.declines import broad_drop, regressions
from eval_core.gate.rules.exam import guarded_edits, lost_in_regrading, new_failures
from eval_core.gate.rules.thresholds import critical_failures, minimum_rates, other_failures
from eval_core.gate.standing import Opinion, Standing

# Worst first, which is the order of a verdict's reasons.
RULES: tuple[Callable[[Standing], Opinion], ...] = (
    critical_failures,
    lost_in_regrading,
    regressions,
    broad_drop,
    guarded_edits,
    new_failures,
    other_failures,
    minimum_rates,
)


def review(standing: Standing) -> Opinion:
    opinions = [rule(standing) for rule in RULES]
    return Opinion(
        tuple(objection for opinion in opinions for objection in opinion.objections),
        tuple(request for opinion in opinions for request in opinion.requests),
    )
