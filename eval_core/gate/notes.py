"""What a reader should know about a run, though it does not change the verdict."""

from collections import Counter
from collections.abc import Iterator

from eval_core.gate.costs import is_accepted
from eval_core.gate.counts import side_by_side
from eval_core.gate.findings import Finding
from eval_core.gate.reference import works
from eval_core.gate.standing import Standing
from eval_core.gate.statistics import mean_rate
from eval_core.model.policy import ACCEPT_KEYWORDS, COST, WHOLE_SUITE
from eval_core.model.report import CaseResult, Summary
from eval_core.model.run import OpenRegression, Run
from eval_core.model.text import counted, listed, percent, quote

OLD_BASELINE_DAYS = 30


def notes_on(
    run: Run, cases: tuple[CaseResult, ...], still_open: tuple[OpenRegression, ...], recorded: bool
) -> Iterator[str]:
    if run.records and not recorded and not run.shard:
        yield "This run was not recorded, so it cannot be a baseline."
    if run.baseline and (age := (run.created - run.baseline.created).days) >= OLD_BASELINE_DAYS:
        yield f"The baseline is {age} days old, and the model may have drifted since. Record a new one."
    if names := [regression.what for regression in still_open if regression.what != WHOLE_SUITE]:
        yield f"Regressed before this change, and not yet fixed or accepted: {listed(names, 10)}."
    for regression in still_open:
        if regression.what == WHOLE_SUITE:
            where = f" at {quote(regression.commit[:7])}" if regression.commit else ""
            yield f"The pass rate fell from {percent(regression.rate_before)}{where}, and that is not yet accepted."
    if expired := [case.name for case in cases if case.quarantine and not case.quarantined and not case.skip]:
        yield f"Quarantine has expired, so these count again: {listed(expired, 10)}."
    unmeasured = {case.name: case.replay.unmeasured for case in cases if case.same and case.replay}
    for check in sorted({check for checks in unmeasured.values() for check in checks}):
        names = [name for name, checks in unmeasured.items() if check in checks]
        yield f"{quote(check)} was not measured, since that takes a live run with a key: {listed(names, 10)}."
    known = {*ACCEPT_KEYWORDS, COST, *(case.name for case in cases), *(edit.what for edit in run.edits)}
    known.update(name for case in cases for trial in case.attempts for name in trial.tools if run.accept)
    unknown = [entry.what for entry in run.live_accepts if entry.what not in known]
    if unknown and len(cases) == run.suite_size:
        yield f"These `accept` entries name no case: {listed(unknown, 10)}."


def notes_on_the_base(standing: Standing) -> Iterator[str]:
    """What the base commit made of a suspicion, where the reasons do not say."""
    run = standing.run
    if drifted := standing.drifted:
        duelled = [finding for finding in drifted if finding.case.control and finding.case.control.pairs]
        duelled = [finding for finding in duelled if _is_worse_on_both(finding)] or duelled
        before = percent(mean_rate(finding.record.unbiased for finding in duelled) or 0)
        yield (
            f"The provider or the environment has drifted: {counted(len(duelled), 'case')} that passed {before} of the "
            f"time now {'does' if len(duelled) == 1 else 'do'} worse on both commits{side_by_side(duelled, run)}. "
            "That is not this change's doing. To make the lower rate the new standard, record the baseline's commit "
            "again, or accept `suite`."
        )
    by_record = [f for h in standing.hearings if h.assessment.proved_by == "record" for f in (*h.culprits, *h.accused)]
    reasons = Counter(audit.why_not_clear for f in by_record if (audit := f.case.audit) and audit.why_not_clear)
    if reasons and not any(works(finding.case.control) and finding.regressed for finding in by_record):
        yield f"The base commit could not show whether this is drift: {reasons.most_common(1)[0][0].rstrip('.')}."
    elif by_record and not run.has_base:
        yield "The base commit was not run, so a drifting provider cannot be ruled out."


def _is_worse_on_both(finding: Finding) -> bool:
    control = finding.case.control
    return control is not None and max(control.rate, finding.overall.rate) < finding.record.unbiased.rate


def notes_on_cost(standing: Standing, summary: Summary) -> Iterator[str]:
    """Where `max_cost_increase` is set, and let through what it could not judge."""
    run, costs, allowed = standing.run, standing.costs, standing.run.policy.max_cost_increase
    if allowed is None or not run.baseline or run.shard or run.obstacles or is_accepted(run) or not summary.round_cost:
        return
    if not costs.compared:
        yield "`max_cost_increase` was not applied: the baseline has no like count of tokens for these cases."
    elif costs.seems_over(allowed) and costs.was_cold(allowed):
        yield "The first trials cost more than later ones, as when the provider's cache is cold. That is no rise."
    elif costs.seems_over(allowed) and not standing.can_add_round:
        yield "The cases cost more than `max_cost_increase` allows, but trials vary too much for that to be sure."
