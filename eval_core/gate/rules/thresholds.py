"""Rules that hold whatever the baseline says."""

import math

from eval_core.gate.critical import trials_to_clear
from eval_core.gate.findings import CONFIRMED_FAILURE_TRIALS, Finding
from eval_core.gate.requests import Request, ask
from eval_core.gate.standing import Objection, Opinion, Standing, names_of, naming
from eval_core.gate.statistics import mean_rate
from eval_core.model.case import SEVERITIES, Severity
from eval_core.model.policy import WHOLE_SUITE
from eval_core.model.text import counted, percent, quote

NEAR_MISS_STANDARD_ERRORS = 2.5


def critical_failures(standing: Standing) -> Opinion:
    return _failure_limits(standing, SEVERITIES[:1])


def other_failures(standing: Standing) -> Opinion:
    return _failure_limits(standing, SEVERITIES[1:])


def over_limit(standing: Standing, severity: Severity) -> list[Finding]:
    """The confirmed failures of that severity, if there are more than the suite allows."""
    confirmed = [f for f in standing.all_failing if f.case.severity == severity and f.failure_is_confirmed]
    return confirmed if len(confirmed) > standing.run.policy.failure_limits[severity] else []


def confirming(failing: list[Finding]) -> tuple[Request, ...]:
    """The trials that would show whether a failure is more than bad luck."""
    return ask("confirm", ((f, _trials_to_confirm(f)) for f in failing if not f.failure_is_confirmed))


def _trials_to_confirm(finding: Finding) -> int:
    if finding.case.severity == "critical":
        return trials_to_clear(finding.overall)
    return CONFIRMED_FAILURE_TRIALS - finding.overall.trials


def _failure_limits(standing: Standing, severities: tuple[Severity, ...]) -> Opinion:
    limits = standing.run.policy.failure_limits
    objections: list[Objection] = []
    requests: list[Request] = []
    for severity in filter(limits.__contains__, severities):
        if confirmed := over_limit(standing, severity):
            allowed = f" (at most {limits[severity]} may)" if limits[severity] else ""
            reason = f"{counted(len(confirmed), f'{severity} case')} failed{allowed}"
            objections.append(naming("critical" if severity == "critical" else "failure_limit", reason, confirmed))
            continue
        failing = [f for f in standing.all_failing if f.case.severity == severity]
        possible = [f for f in failing if severity == "critical" or f.never_passed or f.failure_is_confirmed]
        # A shard cannot know how many fail in the others.
        if standing.run.shard or len(possible) > limits[severity]:
            requests += confirming(possible)
    return Opinion(tuple(objections), tuple(requests))


def minimum_rates(standing: Standing) -> Opinion:
    run = standing.run
    if run.partial or run.shard or not standing.has_its_rounds:
        return Opinion()
    objections, wants_round = [], False
    for scope, minimum in run.policy.minimum_rates.items():
        group = [f for f in standing.counted if scope in (WHOLE_SUITE, f.case.capability)]
        rate = mean_rate(f.rated for f in group)
        if rate is None or rate >= minimum or any(f.has_error for f in group):
            continue
        if standing.can_add_round and _is_near_miss(group, rate, minimum):
            wants_round = True
        else:
            subject = "the pass rate" if scope == WHOLE_SUITE else f"the pass rate of {quote(scope)}"
            reason = f"{subject} is {percent(rate)}, under the minimum of {percent(minimum)}"
            if same := sum(f.same is not None for f in group):
                reason += f", with main's record for {counted(same, 'case')}"
            culprits = (f for f in group if (f.same.status != "passed" if f.same else f.rounds.failures))
            objections.append(Objection("minimum_rate", reason, names_of(culprits)))
    return Opinion(tuple(objections), standing.another_round() if wants_round else ())


def _is_near_miss(group: list[Finding], rate: float, minimum: float) -> bool:
    """As near as it would have to be if all ran live, so long as some do."""
    if not (rounds := [finding.rounds.trials for finding in group if not finding.same]):
        return False
    middle, trials = (rate + minimum) / 2, sum(rounds) * len(group) / len(rounds)
    return minimum - rate <= NEAR_MISS_STANDARD_ERRORS * math.sqrt(middle * (1 - middle) / trials)
