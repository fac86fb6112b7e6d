"""Rules on doing worse than the baseline."""

from eval_core.gate.controls import blame_for
from eval_core.gate.drop import LEAST_CASES_IN_A_DROP, ODDS_TO_LOOK_AGAIN, Drop
from eval_core.gate.findings import Finding
from eval_core.gate.reference import TIMEOUT, failure_kinds, works
from eval_core.gate.rules.thresholds import confirming
from eval_core.gate.standing import Objection, Opinion, Standing, ask, names_of, naming
from eval_core.model.text import counted, listed, percent

RECORD_MAIN = "run it again once the branch has recorded a baseline"


def regressions(standing: Standing) -> Opinion:
    regressed = [f for f in standing.failing if f.regressed and not _outlasts_quarantine(f)]
    opinion = _slowness(regressed, standing) or holding_to_account(standing, regressed, "case", "regressed")
    if standing.drop.is_proven:
        return opinion  # following up each case would add nothing
    return opinion._replace(requests=ask("confirm", ((f, f.decline.more_trials) for f in standing.failing)))


def _slowness(culprits: list[Finding], standing: Standing) -> Opinion | None:
    """With no base commit to show that the hour is a good one, timeouts in several cases prove nothing."""
    baseline = standing.run.baseline
    was_asked = any(finding.case.control for finding in culprits) or (baseline and baseline.origin.is_live)
    if len(culprits) < LEAST_CASES_IN_A_DROP or was_asked or any(failure_kinds(f.case) != {TIMEOUT} for f in culprits):
        return None
    names = names_of(culprits)
    doubt = (
        f"{counted(len(names), 'case')} now time out ({listed(list(names))}), and the base commit could not be run "
        "to tell a slow provider from a slow agent; run it again"
    )
    return Opinion(doubts=(Objection(doubt, names),))


def holding_to_account(standing: Standing, failing: list[Finding], noun: str, verb: str) -> Opinion:
    """It objects to those that are this change's fault, and doubts where that cannot be told."""
    ours = [finding for finding in failing if blame_for(finding, standing.run) == "change"]
    unknown = [finding for finding in failing if blame_for(finding, standing.run) == "unknown"]
    doubt = f"{counted(len(unknown), noun)} {verb} ({listed(list(names_of(unknown)))}), {_maybe_main(unknown)}"
    return Opinion(
        objections=(naming(f"{counted(len(ours), noun)} {verb}", ours),) if ours else (),
        doubts=(Objection(doubt, names_of(unknown)),) if unknown else (),
    )


def _maybe_main(findings: list[Finding]) -> str:
    if any(finding.waived_on_main for finding in findings):
        return f"which an earlier change may have accepted; {RECORD_MAIN}"
    return f"but the base commit, which was never recorded, fails too; {RECORD_MAIN}"


def broad_drop(standing: Standing) -> Opinion:
    drop = standing.drop
    if not drop.is_proven:
        looks_again = drop.odds >= ODDS_TO_LOOK_AGAIN * 2**standing.extra_rounds and standing.can_add_round
        return Opinion(requests=standing.another_round() if looks_again else ())
    fall = f"the pass rate fell from {percent(drop.rate_before)} to {percent(drop.rate_now)}"
    fall += f" across {counted(drop.cases, 'case')}" + " that ran live" * any(f.same for f in standing.counted)
    culprits = [finding for finding in drop.worse if not finding.rounds.passes]
    if slowness := _slowness(_deciding(drop), standing):
        return slowness
    asked = [finding for finding in drop.worse if finding.case.control or finding.waived_on_main]
    others = [finding for finding in asked if blame_for(finding, standing.run) != "change"]
    if len(others) * 2 > len(asked):
        return Opinion(doubts=(Objection(f"{fall}, {_maybe_main(others)}", names_of(culprits)),))
    return Opinion((Objection(f"{fall}, far more than they vary by luck", names_of(culprits)),))


def _deciding(drop: Drop) -> list[Finding]:
    """Where most only timed out, the few others may be ordinary noise."""
    slow = [finding for finding in drop.worse if failure_kinds(finding.case) == {TIMEOUT}]
    return slow if 2 * len(slow) > len(drop.worse) else list(drop.worse)


def expired_quarantines(standing: Standing) -> Opinion:
    """The date was a promise, so it blocks whoever comes next."""
    failing = [finding for finding in standing.all_failing if _outlasts_quarantine(finding)]
    confirmed = [finding for finding in failing if finding.failure_is_confirmed]
    reason = f"the quarantine of {counted(len(confirmed), 'failing case')} has expired"
    return Opinion((naming(reason, confirmed),) if confirmed else (), confirming(failing))


def _outlasts_quarantine(finding: Finding) -> bool:
    return finding.case.quarantine is not None and (finding.never_passed or finding.same is not None)


def hidden_by_timeouts(standing: Standing) -> Opinion:
    """A baseline that only timed out never showed that the case was broken, so a break now would go unseen."""
    is_live = standing.run.baseline is not None and standing.run.baseline.origin.is_live

    def is_hidden(finding: Finding) -> bool:
        case, prior = finding.case, finding.case.before
        if prior is None or prior.fails_by != (TIMEOUT,) or finding.record.tally.passes or finding.excused:
            return False
        if case.control and (works(case.control) or not case.control.timeouts):
            return False
        return is_live or prior.last_good is not None or failure_kinds(case) != {TIMEOUT}

    hidden = [finding for finding in standing.failing if finding.never_passed and is_hidden(finding)]
    confirmed = [finding for finding in hidden if finding.failure_is_confirmed]
    doubt = (
        f"{counted(len(confirmed), 'failing case')} only timed out on the baseline, so a break could not be seen "
        f"({listed(list(names_of(confirmed)))}); record again, raise `timeout_sec`, or quarantine"
    )
    return Opinion(requests=confirming(hidden), doubts=(Objection(doubt, names_of(confirmed)),) if confirmed else ())
