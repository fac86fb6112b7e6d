"""With no stored baseline: the trials of the base commit that show what a round cost there."""

import math
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from eval_core.gate.costs import KEPT_BILLS, bills_in, is_accepted
from eval_core.gate.findings import examine
from eval_core.gate.rules import review
from eval_core.gate.standing import Request, standing_of
from eval_core.model.run import CaseRun, Run
from eval_core.model.trial import Trial

# One trial of each case is enough, unless they are fewer than this.
LEAST_BILLS = 10
# Where nothing is counted here, this many cases show whether anything was there.
MOST_CASES_TO_SEE = 3

Done = Mapping[str, Sequence[Trial]]


def bills_wanted(run: Run, done: Done) -> list[Request]:
    """By the names there. Cases that the base commit has run for their outcome have their bills already."""
    if (allowed := run.policy.max_cost_increase) is None or is_accepted(run):
        return []
    standing = standing_of(run, examine(run))
    if not standing.has_its_rounds:
        return []
    priors = [prior for f in standing.counted if (prior := f.case.before) and prior.pending and not prior.edited]
    if not any(trial.trace.bill for finding in standing.counted for trial in finding.case.attempts):
        priors, each = priors[:MOST_CASES_TO_SEE], 1
    elif standing.costs.seems_over(allowed) and not standing.costs.only_dollars_rose(allowed):
        each = KEPT_BILLS
    else:
        each = min(math.ceil(LEAST_BILLS / len(standing.counted)), KEPT_BILLS)
    if not done and review(standing).objections:
        return []
    # One trial there does not show that a case always calls a model.
    lost = {pair.finding.case.before.name for pair in standing.costs.lost if pair.finding.case.before}
    trials = {prior.name: KEPT_BILLS if prior.name in lost else each for prior in priors}
    wanted = (Request(name, "control", count - len(done.get(name, ()))) for name, count in trials.items())
    return [request for request in wanted if request.trials > 0]


def with_base_bills(run: Run, done: Done) -> Run:
    def billed(case: CaseRun) -> CaseRun:
        if not (case.before and case.before.pending and case.before.name in done):
            return case
        return replace(case, before=replace(case.before, bills=tuple(bills_in(done[case.before.name]))))

    return replace(run, cases=tuple(map(billed, run.cases))) if done else run
