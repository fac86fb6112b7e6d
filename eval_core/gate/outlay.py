"""What a trial of a run takes on average, in time, calls, tokens and dollars, for `goldgate compare`."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from eval_core.model.bill import Basis, Bill
from eval_core.model.lineup import Outlay
from eval_core.model.report import CaseResult, Report
from eval_core.model.trial import Excerpt, Trial

SLOW_SHARE = 0.95


def outlay_of(cases: Sequence[CaseResult], report: Report) -> Outlay:
    """Every case weighs the same, as it does in the pass rate."""
    samples = [traces for case in cases if (traces := _rounds_of(case))] or [[Excerpt()]]
    bills = [[trace.bill or _plain_bill(trace) for trace in traces] for traces in samples]
    known = [bill for own in bills for bill in own if bill.basis]
    seconds = sorted((trace.seconds, 1 / len(traces)) for traces in samples for trace in traces)
    # A trial with no bill asked no model, unless calls went unseen.
    is_blind = report.spending is None or bool(report.spending.unobserved or report.spending.total.uncounted)
    has_holes = len(known) < len(seconds) and (is_blind or any(bill.basis < Basis.SEEN for bill in known))
    is_priced = bool(known) and all(bill.dollars is not None for bill in known)
    return Outlay(
        usual_seconds=_quantile(seconds, 0.5),
        # Of a replayed case only the mean is kept, which hides the slow trials.
        slow_seconds=None if any(case.same for case in cases) else _quantile(seconds, SLOW_SHARE),
        tool_calls=_mean_of_means([[trace.tool_calls for trace in traces] for traces in samples]),
        tokens=_mean_of_means([[bill.tokens for bill in own] for own in bills]) if known else None,
        dollars=_mean_of_means([[bill.dollars or 0.0 for bill in own] for own in bills]) if is_priced else None,
        is_whole=not has_holes and all(bill.basis in (Basis.REPORTED, Basis.SEEN) for bill in known),
    )


def _rounds_of(case: CaseResult) -> list[Excerpt]:
    """A case that was replayed costs what it does on main."""
    if case.same and (prior := case.before) and (cost := prior.cost):
        bills = prior.bills or (None,)
        return [Excerpt(tool_calls=round(cost.tool_calls), seconds=cost.seconds, bill=bill) for bill in bills]
    return [trial.trace for trial in own_rounds(case)]


def own_rounds(case: CaseResult) -> list[Trial]:
    return [trial for trial in case.attempts if trial.purpose == "round" and trial.outcome != "error"]


def _plain_bill(trace: Excerpt) -> Bill:
    """Reports of format 1 have tokens, and no bills."""
    return Bill(Basis.REPORTED, trace.tokens) if trace.tokens else Bill()


def _quantile(weighted: Sequence[tuple[float, float]], share: float) -> float:
    """Of sorted values, each with its weight."""
    reached = list(accumulate(weight for _, weight in weighted))
    return weighted[bisect_left(reached, share * reached[-1])][0]


def _mean_of_means(groups: Sequence[Sequence[float]]) -> float:
    return math.fsum([sum(group) / len(group) for group in groups]) / len(groups)
