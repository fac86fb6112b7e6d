"""Asking the base commit where the baseline cannot tell whose fault a failure is, and taking in all that it says.

Outside a duel, what it says can move the blame or leave a run inconclusive, but never turns a regression green.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from eval_core.gate.costs import KEPT_BILLS, bills_in
from eval_core.gate.findings import Finding
from eval_core.gate.reference import HANG, TIMEOUT, is_reliable, only_timed_out, works
from eval_core.gate.requests import Request
from eval_core.gate.standing import Opinion, Standing
from eval_core.gate.statistics import luck_of_lead
from eval_core.model.run import CaseRun, Edit, Prior, Run
from eval_core.model.tally import Audit, Control
from eval_core.model.trial import Trial

# The base works if it passes all but one of these, so the second failure settles it.
CONTROL_TRIALS = 5
FAILURES_TO_SETTLE = 2
# A slow hour or a fault of main's shows in a few cases as well as in all.
MOST_SAMPLED = 5
# Where nothing has passed on the base commit, this many cases that pass here show whether anything can.
MOST_WITNESSES = 3
# Stricter than a duel, since the case was picked for failing here.
LUCK_OF_A_PROOF = 0.001

Blame = Literal["change", "main", "unknown"]


def blame_for(finding: Finding, run: Run) -> Blame:
    """For a case that does worse than the baseline allows."""
    control, prior = finding.case.control, finding.case.before
    is_edited_here = prior is not None and prior.edited and not control
    if finding.fell_by_record and run.record_may_blame_others and not (finding.waived_on_main or is_edited_here):
        return "change" if control and luck_of_lead(control, finding.overall) <= LUCK_OF_A_PROOF else "unknown"
    if works(control) or (control and control.lost > 2 * control.won + FAILURES_TO_SETTLE):
        # A case that is new to the baseline, but not to the base commit, has a regression that can be accepted.
        return "main" if finding.excused else "change"
    if finding.waived_on_main:
        return "main" if control else "unknown"
    return "unknown" if control and run.is_ahead_of_baseline and not run.records else "change"


def controls_wanted(standing: Standing, opinion: Opinion) -> list[Request]:
    run = standing.run
    wanted = {finding.case.name: finding.case.control for finding in _in_question(standing, opinion)}
    wanted |= {edit.what: edit.control for edit in run.edits if edit.awaits_base}
    requests = [Request(name, "control", _trials_to_settle(control or Control())) for name, control in wanted.items()]
    return [request for request in requests if request.trials > 0] or _witness(standing)


def _trials_to_settle(control: Control) -> int:
    if control.failures >= FAILURES_TO_SETTLE:
        return 0
    return (CONTROL_TRIALS if control.passes else FAILURES_TO_SETTLE) - control.trials


def _in_question(standing: Standing, opinion: Opinion) -> list[Finding]:
    run, is_blocked = standing.run, bool(opinion.objections)
    culprits = {name for objection in (*opinion.objections, *opinion.doubts) for name in objection.culprits}
    if standing.dropped and not culprits:
        culprits = {finding.case.name for finding in standing.failing} & standing.dropped
    failing = [f for f in standing.failing if f.can_be_tried and (f.case.control is None or f.case.control.trials)]
    timeouts = [f for f in failing if _used_to_finish(f.case) for trial in f.case.attempts if only_timed_out(trial)]
    # Timeouts matter once they are red, or about to be recorded. A shard cannot know what they add up to.
    matter = is_blocked or culprits or (len(timeouts) >= FAILURES_TO_SETTLE and (run.records or run.shard))
    wanted = list({f.case.name: f for f in timeouts}.values())[:MOST_SAMPLED] if matter else []
    # The weighing asks about the others, unless the run is over.
    pending = [f for f in failing if f.case.before and f.case.before.pending]
    wanted += [f for f in pending if f.excused or (f.case.name in culprits and not standing.dropped)]
    failing = [f for f in failing if f.is_new or not f.excused]
    accused = [f for f in failing if f.case.name in culprits or (run.shard and f.is_new and f.never_passed)]
    wanted += [f for f in accused if f.waived_on_main and f.regressed]
    if run.is_ahead_of_baseline:
        wanted += [f for f in accused if f.is_new]
    if run.is_ahead_of_baseline and not run.records:
        wanted += [f for f in accused if f.regressed] or accused[:MOST_SAMPLED]
    # Once a change is blocked for something else, what more it may have broken can wait.
    hidden = accused if is_blocked and not run.records else [f for f in failing if f.never_passed or f.regressed]
    return wanted + [finding for finding in hidden if _record_may_be_outdated(finding.case, run)]


def _witness(standing: Standing) -> list[Request]:
    """Is it these cases, or does a base commit that stands in for the baseline lack something here?"""
    if not base_never_passed(standing.run):
        return []
    passing = [f.case for f in standing.findings if f.is_stand_in and f.overall.trials and not f.overall.failures]
    return [Request(c.name, "control", FAILURES_TO_SETTLE) for c in passing[:MOST_WITNESSES] if c.control is None][:1]


def base_never_passed(run: Run) -> bool:
    if not (run.baseline and run.baseline.origin.is_live):
        return False
    controls = [*(case.control for case in run.cases), *(edit.control for edit in run.edits)]
    return any(controls) and not any(control.passes for control in controls if control)


def _used_to_finish(case: CaseRun) -> bool:
    return case.before is not None and not case.before.pending and {TIMEOUT, HANG}.isdisjoint(case.before.fails_by)


def _record_may_be_outdated(case: CaseRun, run: Run) -> bool:
    """It says that the case fails, which would let anything pass."""
    prior = case.before
    if prior is None or not prior.record.history or is_reliable(prior.record.tally):
        return False
    return prior.last_good is not None or prior.fails_by == (TIMEOUT,) or run.is_ahead_of_baseline


def with_controls(run: Run, trials: Mapping[str, Sequence[Trial]]) -> Run:
    """A case with no trials, or none that could be judged, is one of which the base commit can say no more."""
    if not trials:
        return run
    judged = {name: [trial for trial in done if trial.outcome != "error"] for name, done in trials.items()}

    def add(case: CaseRun) -> CaseRun:
        done, prior = judged[case.name], case.before
        if trials[case.name] and not done:
            why = f"its trials could not be judged: {trials[case.name][0].message}"
            return replace(case, control=Control(), audit=Audit(can_run=False, why_not_clear=why))
        prior = _with_first_hand(prior, done) if prior and prior.pending and done else prior
        return replace(case, control=_added(case.control, done), before=prior)

    cases = tuple([add(case) if case.name in trials else case for case in run.cases])
    edits = tuple(_settled(e, judged[e.what]) if e.awaits_base and e.what in trials else e for e in run.edits)
    base_calls = run.base_calls + sum(map(len, trials.values()))
    return without_slow_hour(replace(run, cases=cases, edits=edits, base_calls=base_calls))


def _added(control: Control | None, done: Sequence[Trial]) -> Control:
    if not done:
        return Control()
    earlier = Control() if control is None else control
    return replace(
        earlier,
        passes=earlier.passes + sum(trial.outcome == "passed" for trial in done),
        trials=earlier.trials + len(done),
        timeouts=earlier.timeouts + sum(map(only_timed_out, done)),
    )


def _with_first_hand(prior: Prior, done: Sequence[Trial]) -> Prior:
    """What a stored baseline would have known of the case."""
    tools = {name for trial in done for name in trial.tools}.union(prior.tools)
    examples = [prior.example, *done] if prior.example else done
    return replace(
        prior,
        edited=prior.edited or not tools.isdisjoint(prior.other_mocks),
        example=next((trial for trial in examples if trial.outcome == "passed"), examples[0]),
        tools=tuple(sorted(tools)),
        bills=(*prior.bills, *bills_in(done))[-KEPT_BILLS:],
    )


def _settled(edit: Edit, done: Sequence[Trial]) -> Edit:
    control = _added(edit.control, done)
    matters = any(name in edit.mocks for trial in done for name in trial.tools) if edit.mocks else works(control)
    guarded = matters or not done
    return replace(edit, control=control, guarded=guarded, awaits_base=not guarded)


def with_duels(run: Run, pairs: Mapping[str, Sequence[tuple[Trial, Trial]]]) -> Run:
    """Each pair is this change's trial, then the base commit's. One with an `error` is two trials, but no pair."""

    def add(case: CaseRun) -> CaseRun:
        outcomes = [(ours.outcome, theirs.outcome) for ours, theirs in pairs[case.name]]
        earlier = case.control or Control()
        control = replace(
            earlier,
            pairs=earlier.pairs + sum("error" not in pair for pair in outcomes),
            lost=earlier.lost + outcomes.count(("failed", "passed")),
            won=earlier.won + outcomes.count(("passed", "failed")),
            tied=earlier.tied + outcomes.count(("passed", "passed")),
        )
        return replace(case, attempts=(*case.attempts, *(ours for ours, _ in pairs[case.name])), control=control)

    if not pairs:
        return run
    run = replace(run, cases=tuple([add(case) if pairs.get(case.name) else case for case in run.cases]))
    return with_controls(run, {name: [theirs for _, theirs in done] for name, done in pairs.items()})


def with_audits(run: Run, audits: Mapping[str, Audit]) -> Run:
    cases = (replace(case, audit=audits[case.name]) if case.name in audits else case for case in run.cases)
    return replace(run, cases=tuple(cases)) if audits else run


def without_slow_hour(run: Run) -> Run:
    """If the base commit now times out where the baseline finished, timeouts say nothing about the agent."""
    waived = {entry.what for entry in run.inherited_accepts}  # the hang may be the very thing that was accepted
    causes = "the provider or the machine is slow"
    if run.is_ahead_of_baseline:
        causes += ", or an unrecorded change hangs"

    def shows_slowness(case: CaseRun) -> bool:
        is_slow = case.control is not None and case.control.timeouts >= FAILURES_TO_SETTLE
        return is_slow and not works(case.control) and _used_to_finish(case) and case.name not in waived

    def set_aside(trial: Trial) -> Trial:
        message = f"{trial.message}; the base commit times out too, so {causes}"
        checks = tuple(replace(check, outcome="error") for check in trial.checks)
        return replace(trial, outcome="error", failure_reason=None, message=message, checks=checks, met_outage=True)

    def cleared(case: CaseRun) -> CaseRun:
        return replace(case, attempts=tuple(set_aside(t) if only_timed_out(t) else t for t in case.attempts))

    if not any(map(shows_slowness, run.cases)):
        return run
    return replace(run, cases=tuple(case if works(case.control) else cleared(case) for case in run.cases))
