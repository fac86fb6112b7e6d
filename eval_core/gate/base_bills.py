"""With no stored baseline: the trials of the base commit that show what a round cost there."""

import math

from eval_core.gate.costs import KEPT_BILLS, is_accepted
from eval_core.gate.requests import Request, ask
from eval_core.gate.standing import Opinion, Standing
from eval_core.model.tally import Control

# One trial of each case is enough, unless they are fewer than this.
LEAST_BILLS = 10
# Where nothing is counted here, this many cases show whether anything was there.
MOST_CASES_TO_SEE = 3


def bills_wanted(standing: Standing, opinion: Opinion) -> list[Request]:
    """Cases that the base commit has run for their outcome have their bills already."""
    run, costs = standing.run, standing.costs
    if (allowed := run.policy.max_cost_increase) is None or is_accepted(run):
        return []
    if any(not objection.waiver for objection in opinion.objections):  # blocked, and not for its cost
        return []
    pending = [f for f in standing.counted if (p := f.case.before) and p.pending and not p.edited]
    if not any(trial.trace.bill for finding in standing.counted for trial in finding.case.attempts):
        pending, each = pending[:MOST_CASES_TO_SEE], 1
    elif costs.seems_over(allowed) and not costs.only_dollars_rose(allowed):
        each = KEPT_BILLS
    else:
        each = min(math.ceil(LEAST_BILLS / len(standing.counted)), KEPT_BILLS)
    # One trial there does not show that a case always calls a model.
    lost = {pair.finding.case.name for pair in costs.lost}
    wanted = ((f, KEPT_BILLS if f.case.name in lost else each) for f in pending if f.case.base_can_run)
    return list(ask("control", ((f, trials - (f.case.control or Control()).trials) for f, trials in wanted)))
