"""A run's figures. Rates use whole rounds only, since other trials were chosen by their outcome."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from eval_core.gate.statistics import mean_rate, pass_hat_k, wilson_interval
from eval_core.model.report import Capability, CaseResult, RoundCost, Summary
from eval_core.model.run import CaseRun, Cost


def summarise(
    cases: Sequence[CaseResult], base_calls: int, round_cost: RoundCost | None = None, saved: RoundCost | None = None
) -> Summary:
    statuses = Counter(case.status for case in cases)
    rounds = [rated for case in cases if (rated := case.rated).trials]
    same = sum(case.same for case in cases)
    rate = mean_rate(rounds)
    retries = sum(trial.retries for case in cases for trial in case.attempts)
    costs = [(cost, case.before.cost if case.before else None) for case in cases if (cost := cost_of(case))]
    costs += [(cost, cost) for case in cases if case.same and case.before and (cost := case.before.cost)]
    by_capability = defaultdict(list)
    for case in cases:
        if case.capability and not case.skip:
            by_capability[case.capability].append(case)
    return Summary(
        total=len(cases),
        passed=statuses["passed"],
        failed=statuses["failed"],
        flaky=statuses["flaky"],
        errors=statuses["error"],
        skipped=statuses["skipped"],
        completion_rate=rate,
        interval=wilson_interval(rate or 0.0, len(rounds)),
        pass_k={} if same else pass_hat_k(rounds),  # that of the live cases alone would pass for the suite's
        failure_reasons=dict(Counter(case.failure_reason for case in cases if case.failure_reason).most_common()),
        triage=dict(Counter(case.triage.label for case in cases if case.triage and case.failure_reason).most_common()),
        capabilities={name: _capability(group) for name, group in by_capability.items()},
        agent_calls=sum(len(case.attempts) for case in cases) + retries + base_calls,
        retries=retries,
        cost=_total([now for now, _ in costs]),
        round_cost=round_cost,
        same=same,
        saved=saved,
        rate_before=_rate_before(cases),
        # A new case counts the same on both sides, so that adding cases does not look like a dearer agent.
        cost_before=_total([before or now for now, before in costs]) if any(before for _, before in costs) else None,
    )


def cost_of(case: CaseRun) -> Cost | None:
    """The mean over the case's rounds."""
    traces = [trial.trace for trial in case.attempts if trial.purpose == "round" and trial.outcome != "error"]
    if not traces:
        return None
    seconds = tool_calls = tokens = 0.0
    for trace in traces:
        seconds += trace.seconds
        tool_calls += trace.tool_calls
        tokens += trace.tokens or 0
    return Cost(seconds / len(traces), tool_calls / len(traces), tokens / len(traces))


def _total(costs: list[Cost]) -> Cost:
    return Cost(*(round(sum(getattr(cost, field) for cost in costs), 3) for field in Cost.__struct_fields__))


def _rate_before(cases: Sequence[CaseResult]) -> float | None:
    """Of the cases that have a rate now, if any has, so that an outage does not look like a rise or a fall."""
    rated = [case for case in cases if case.rated.trials] or cases
    priors = [case.before for case in rated if case.before and not case.skip]
    return None if any(prior.pending for prior in priors) else mean_rate(prior.record.unbiased for prior in priors)


def _capability(cases: list[CaseResult]) -> Capability:
    return Capability(
        total=len(cases),
        passed=sum(case.status == "passed" for case in cases),
        completion_rate=mean_rate(case.rated for case in cases),
        rate_before=_rate_before(cases),
        unrated=sum(not case.rated.trials for case in cases),
    )
