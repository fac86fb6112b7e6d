"""Asking the base commit, just now, where the baseline cannot tell whose fault a failure is.

What it says can move the blame, or leave a run inconclusive. It never turns a regression green without a waiver,
because it shares the change's variables and services.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from eval_core.gate.confirm import is_reliable
from eval_core.gate.findings import Finding
from eval_core.gate.reference import HANG, TIMEOUT, only_timed_out, works
from eval_core.model.run import Audit, CaseRun, Control, Run
from eval_core.model.trial import Trial

# The base works if it passes all but one of these, so the second failure settles it.
CONTROL_TRIALS = 5
FAILURES_TO_SETTLE = 2
# A slow hour or a fault of main's shows in a few cases as well as in all.
MOST_SAMPLED = 5

Blame = Literal["change", "main", "unknown"]


def blame_for(finding: Finding, run: Run) -> Blame:
    """For a case that does worse than the baseline allows."""
    control = finding.case.control
    if works(control):
        # A case that is new to the baseline, but not to the base commit, has a regression that can be accepted.
        return "main" if finding.excused else "change"
    if finding.waived_on_main:
        return "main" if control else "unknown"
    return "unknown" if control and run.is_ahead_of_baseline and not run.records else "change"


def controls_wanted(
    run: Run, failing: list[Finding], culprits: set[str], is_blocked: bool
) -> Iterator[tuple[Finding, int]]:
    """Each case with the number of trials to run on the base commit now."""
    if not run.can_ask_base:
        return
    failing = [f for f in failing if f.case.control is None or f.case.control.trials]
    timeouts = [f for f in failing if _used_to_finish(f.case) for trial in f.case.attempts if only_timed_out(trial)]
    # Timeouts matter once they are red, or about to be recorded. A shard cannot know what they add up to.
    matter = is_blocked or culprits or (len(timeouts) >= FAILURES_TO_SETTLE and (run.records or run.shard))
    wanted = list({f.case.name: f for f in timeouts}.values())[:MOST_SAMPLED] if matter else []
    failing = [f for f in failing if f.is_new or not f.excused]
    accused = [f for f in failing if f.case.name in culprits or (run.shard and f.never_passed)]
    wanted += [f for f in accused if f.waived_on_main and f.regressed]
    if run.is_ahead_of_baseline:
        wanted += [f for f in accused if f.is_new]
    if run.is_ahead_of_baseline and not run.records:
        wanted += [f for f in accused if f.regressed] or accused[:MOST_SAMPLED]
    # Once a change is blocked for something else, what more it may have broken can wait.
    hidden = accused if is_blocked and not run.records else [f for f in failing if f.never_passed or f.regressed]
    wanted += [finding for finding in hidden if _record_may_be_outdated(finding.case, run)]
    for finding in {f.case.name: f for f in wanted}.values():
        control = finding.case.control or Control()
        if control.failures < FAILURES_TO_SETTLE:
            yield finding, CONTROL_TRIALS - control.trials if control.passes else FAILURES_TO_SETTLE - control.trials


def _used_to_finish(case: CaseRun) -> bool:
    return case.before is not None and {TIMEOUT, HANG}.isdisjoint(case.before.fails_by)


def _record_may_be_outdated(case: CaseRun, run: Run) -> bool:
    """It says that the case fails, which would let anything pass."""
    prior = case.before
    if prior is None or not prior.record.history or is_reliable(prior.record.tally):
        return False
    return prior.last_good is not None or prior.fails_by == (TIMEOUT,) or run.is_ahead_of_baseline


def with_controls(run: Run, trials: Mapping[str, Sequence[Trial]]) -> Run:
    """A case with no trials is one of which the base commit can say nothing."""

    def add(case: CaseRun) -> CaseRun:
        earlier, done = case.control or Control(), trials[case.name]
        if not done:
            return replace(case, control=Control())
        passes = earlier.passes + sum(trial.outcome == "passed" for trial in done)
        timeouts = earlier.timeouts + sum(map(only_timed_out, done))
        trials_now = earlier.trials + len(done)
        return replace(case, control=replace(earlier, passes=passes, trials=trials_now, timeouts=timeouts))

    cases = tuple(add(case) if case.name in trials else case for case in run.cases)
    return without_slow_hour(replace(run, cases=cases, base_calls=run.base_calls + sum(map(len, trials.values()))))


def with_duels(run: Run, pairs: Mapping[str, Sequence[tuple[Trial, Trial]]]) -> Run:
    """Each pair is this change's trial, then the base commit's. One with an `error` is two trials, but no pair."""

    def add(case: CaseRun) -> CaseRun:
        outcomes = [(ours.outcome, theirs.outcome) for ours, theirs in pairs[case.name]]
        earlier = case.control or Control()
        lost, won = outcomes.count(("failed", "passed")), outcomes.count(("passed", "failed"))
        control = replace(earlier, lost=earlier.lost + lost, won=earlier.won + won)
        return replace(case, attempts=(*case.attempts, *(ours for ours, _ in pairs[case.name])), control=control)

    run = replace(run, cases=tuple(add(case) if pairs.get(case.name) else case for case in run.cases))
    return with_controls(run, {name: [theirs for _, theirs in done] for name, done in pairs.items() if done})


def with_audits(run: Run, audits: Mapping[str, Audit]) -> Run:
    return replace(run, cases=tuple(replace(c, audit=audits[c.name]) if c.name in audits else c for c in run.cases))


def without_slow_hour(run: Run) -> Run:
    """If the base commit now times out where the baseline finished, timeouts say nothing about the agent."""
    waived = {entry.what for entry in run.inherited_accepts}  # the hang may be the very thing that was accepted
    causes = "the provider or the machine is slow" + ", or an unrecorded change hangs" * run.is_ahead_of_baseline

    def shows_slowness(case: CaseRun) -> bool:
        is_slow = case.control is not None and case.control.timeouts >= FAILURES_TO_SETTLE
        return is_slow and _used_to_finish(case) and case.name not in waived

    def set_aside(trial: Trial) -> Trial:
        message = f"{trial.message}; the base commit times out too, so {causes}"
        checks = tuple(replace(check, outcome="error") for check in trial.checks)
        return replace(trial, outcome="error", failure_reason=None, message=message, checks=checks)

    def cleared(case: CaseRun) -> CaseRun:
        return replace(case, attempts=tuple(set_aside(t) if only_timed_out(t) else t for t in case.attempts))

    if not any(map(shows_slowness, run.cases)):
        return run
    return replace(run, cases=tuple(case if works(case.control) else cleared(case) for case in run.cases))
