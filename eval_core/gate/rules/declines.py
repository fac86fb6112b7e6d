"""Rules on doing worse than the baseline."""

from msgspec.structs import replace

from eval_core.gate.controls import blame_for
from eval_core.gate.counts import side_by_side
from eval_core.gate.findings import Finding
from eval_core.gate.hearings import Hearing
from eval_core.gate.reference import TIMEOUT, failure_kinds, works
from eval_core.gate.rules.thresholds import confirming
from eval_core.gate.standing import Objection, Opinion, Standing, names_of, naming
from eval_core.gate.statistics import mean_rate
from eval_core.gate.weighing.assessing import DUEL_ODDS_TO_LEAN
from eval_core.model.text import counted, listed, percent, quote

RECORD_MAIN = "run it again once the branch has recorded a baseline"


def regressions(standing: Standing) -> Opinion:
    regressed = [f for f in standing.failing if f.regressed and not _outlasts_quarantine(f)]
    return _slowness(regressed, standing) or holding_to_account(standing, regressed, "regression", "case", "regressed")


def _slowness(culprits: list[Finding], standing: Standing) -> Opinion | None:
    """With no base commit to show that the hour is a good one, timeouts in several cases prove nothing."""
    baseline = standing.run.baseline
    was_asked = any(finding.case.control for finding in culprits) or (baseline and baseline.origin.is_live)
    if len(culprits) <= 1 or was_asked or any(failure_kinds(f.case) != {TIMEOUT} for f in culprits):
        return None
    names = names_of(culprits)
    doubt = (
        f"{counted(len(names), 'case')} now time out ({listed(list(names))}), and the base commit could not be run "
        "to tell a slow provider from a slow agent; run it again"
    )
    return Opinion(doubts=(Objection("slow", doubt, names),))


def holding_to_account(standing: Standing, failing: list[Finding], kind: str, noun: str, verb: str) -> Opinion:
    """It objects to those that are this change's fault, and doubts where that cannot be told."""
    ours = [finding for finding in failing if blame_for(finding, standing.run) == "change"]
    unknown = [finding for finding in failing if blame_for(finding, standing.run) == "unknown"]
    doubt = f"{counted(len(unknown), noun)} {verb} ({listed(list(names_of(unknown)))}), {_maybe_main(unknown)}"
    return Opinion(
        objections=(naming(kind, f"{counted(len(ours), noun)} {verb}", ours),) if ours else (),
        doubts=(Objection("unrecorded_base", doubt, names_of(unknown)),) if unknown else (),
    )


def _maybe_main(findings: list[Finding]) -> str:
    if any(finding.waived_on_main for finding in findings):
        return f"which an earlier change may have accepted; {RECORD_MAIN}"
    controls = [finding.case.control for finding in findings if finding.case.control]
    how = "fails too" if controls and not any(map(works, controls)) else "is not shown to do better"
    return f"but the base commit, which was never recorded, {how}; {RECORD_MAIN}"


def broad_drop(standing: Standing) -> Opinion:
    if not (hearings := [hearing for hearing in standing.hearings if hearing.is_broad]):
        return Opinion()
    accused = [finding for hearing in hearings for finding in hearing.accused]
    worse = [finding for hearing in hearings for finding in hearing.slipping]
    if slowness := _slowness(_deciding(worse), standing):
        return slowness
    run = standing.run
    culprits = names_of(finding for finding in worse if not finding.rounds.passes)
    subject, scope = _subject_and_scope(hearings, accused, standing)
    fall = _fall(subject, scope, accused)
    if any(hearing.is_by_record for hearing in hearings):
        asked = [replace(f, fell_by_record=True) for f in worse if f.case.control or f.waived_on_main]
        others = [finding for finding in asked if blame_for(finding, run) != "change"]
        if len(others) * 2 > len(asked) or (run.record_may_blame_others and not asked):
            return Opinion(doubts=(Objection("unrecorded_base", f"{fall}, {_maybe_main(others)}", culprits),))
    if all(hearing.assessment.duel_odds >= DUEL_ODDS_TO_LEAN for hearing in hearings):
        return Opinion((Objection("drop", f"{subject} fell {scope}{side_by_side(accused, run)}", culprits),))
    return Opinion((Objection("drop", f"{fall}, far more than they vary by luck", culprits),))


def _subject_and_scope(hearings: list[Hearing], accused: list[Finding], standing: Standing) -> tuple[str, str]:
    capability, *others = {hearing.assessment.capability for hearing in hearings}
    subject = f"the pass rate of {quote(capability)}" if capability and not others else "the pass rate"
    scope = f"across {counted(len(accused), 'case')}"
    return subject, f"{scope} that ran live" if any(finding.same for finding in standing.counted) else scope


def _fall(subject: str, scope: str, accused: list[Finding]) -> str:
    before, now = mean_rate(f.record.unbiased for f in accused), mean_rate(f.rounds for f in accused)
    # The base commit runs only some cases, and one round may have been lucky.
    if before is None or now is None or now >= before or any(f.is_stand_in for f in accused):
        return f"{subject} fell {scope}"
    return f"{subject} fell from {percent(before)} to {percent(now)} {scope}"


def _deciding(worse: list[Finding]) -> list[Finding]:
    """Where most only timed out, the few others may be ordinary noise."""
    slow = [finding for finding in worse if failure_kinds(finding.case) == {TIMEOUT}]
    return slow if 2 * len(slow) > len(worse) else worse


def unasked_base(standing: Standing) -> Opinion:
    """With no stored baseline, a failure or a removal means nothing until the base commit has run the case."""
    run = standing.run
    pending = [f for f in standing.failing if f.case.before and f.case.before.pending and f.can_be_tried]
    names = [f.case.name for f in pending if f.case.control is None or (f.case.audit and not f.case.audit.can_run)]
    names += [edit.what for edit in run.edits if edit.awaits_base and edit.control is None]
    if not names or run.obstacles:
        return Opinion()
    doubt = f"the base commit has not judged {listed(list(dict.fromkeys(names)))}"
    return Opinion(doubts=(Objection("unasked_base", doubt),))


def expired_quarantines(standing: Standing) -> Opinion:
    """The date was a promise, so it blocks whoever comes next."""
    failing = [finding for finding in standing.all_failing if _outlasts_quarantine(finding)]
    confirmed = [finding for finding in failing if finding.failure_is_confirmed]
    reason = f"the quarantine of {counted(len(confirmed), 'failing case')} has expired"
    return Opinion((naming("quarantine", reason, confirmed),) if confirmed else (), confirming(failing))


def _outlasts_quarantine(finding: Finding) -> bool:
    return finding.case.quarantine is not None and (finding.never_passed or finding.same is not None)


def hidden_by_timeouts(standing: Standing) -> Opinion:
    """A baseline that only timed out never showed that the case was broken, so a break now would go unseen."""

    def is_hidden(finding: Finding) -> bool:
        case, prior = finding.case, finding.case.before
        if prior is None or finding.record.tally.passes or finding.excused:
            return False
        if prior.pending:
            return bool(case.control and case.control.timeouts == case.control.trials)
        if prior.fails_by != (TIMEOUT,):
            return False
        if case.control and (works(case.control) or not case.control.timeouts):
            return False
        return prior.last_good is not None or failure_kinds(case) != {TIMEOUT}

    hidden = [finding for finding in standing.failing if finding.never_passed and is_hidden(finding)]
    confirmed = [finding for finding in hidden if finding.failure_is_confirmed]
    doubt = (
        f"{counted(len(confirmed), 'failing case')} only timed out on the baseline, so a break could not be seen "
        f"({listed(list(names_of(confirmed)))}); record again, raise `timeout_sec`, or quarantine"
    )
    doubts = (Objection("slow_baseline", doubt, names_of(confirmed)),) if confirmed else ()
    return Opinion(requests=confirming(hidden), doubts=doubts)
