"""With no stored baseline: which cases are worth running on the base commit."""

import re
from collections.abc import Sequence

from eval_core.gate.drop import LEAST_CASES_IN_A_DROP, ODDS_TO_LOOK_AGAIN
from eval_core.gate.findings import FIRST_RECORD_TRIALS, Finding, examine
from eval_core.gate.statistics import odds_of_drop
from eval_core.model.run import Run, Tally
from eval_core.model.text import quote
from eval_core.model.trial import Trial

MOST_CONTROLS = 3

_MISSING = re.compile("No such file|ENOENT|FileNotFoundError|ModuleNotFoundError|ImportError|Cannot find module")


def plan_base(run: Run, base: Run) -> set[str]:
    """By their names in `base`. A case that passes here cannot have regressed, however it did there."""
    unrun = {case.name for case in base.cases if not case.attempts and not case.skip}
    findings = [finding for finding in examine(run) if finding.case.before and finding.rounds.trials]
    earlier_name = {finding.case.name: finding.case.before.name for finding in findings if finding.case.before}
    # Whether a case may leave the gate unaccepted depends on whether it passed.
    leaving = {edit.earlier for edit in run.edits if edit.earlier and not edit.guarded}
    if wanted := unrun & (leaving | {earlier_name[f.case.name] for f in findings if f.overall.failures}):
        return wanted
    if run.shard:
        # Only the merge can tell whether the suite dropped, and it cannot run more.
        return unrun & set(earlier_name.values())
    if _never_passed(base):
        # Is it these cases, or does the base lack something here? Those that pass on this side will tell.
        controls = [earlier_name[f.case.name] for f in findings if not f.overall.failures][:MOST_CONTROLS]
        return set([name for name in controls if name in unrun][:1])
    # The rest matter only if there would be signs of a broad drop with them at their most telling.
    perfect = Tally(FIRST_RECORD_TRIALS, FIRST_RECORD_TRIALS)
    pairs = [
        (perfect if f.is_new else f.record.unbiased, f.rounds) for f in findings if not (f.excused or f.quarantined)
    ]
    worse = [f for f in findings if f.is_compared and f.rounds.rate < f.record.unbiased.rate]
    is_explained = any(f.regressed or f.decline.more_trials for f in worse)
    if len(worse) >= LEAST_CASES_IN_A_DROP and not is_explained and odds_of_drop(pairs) >= ODDS_TO_LOOK_AGAIN:
        return unrun & set(earlier_name.values())
    return set()


def reason_to_distrust(run: Run, base: Run, lacks: Sequence[str] = ()) -> str | None:
    """Asked once the base has run all that it must. One that cannot work here makes any failure look like an old one.

    `lacks` is what the checkout has and the base could not be given.
    """
    findings = [finding for finding in examine(run) if finding.case.before and finding.rounds.trials]
    if not findings:
        return None
    for case in (finding.case for finding in findings if finding.never_passed and not finding.record.tally.passes):
        before = case.before and case.before.example
        if before and _stops_sooner(before, case.attempts[0]):
            return f"{quote(case.name)} does not get as far there: it {before.message}"
    # A few cases, all failing on both sides, leave nothing to use as a control.
    lacks_control = (run.partial or run.shard) and not any(finding.overall.passes for finding in findings)
    if _never_passed(base) and not lacks_control:
        return f"nothing passes there: {next(case.attempts[0].message for case in base.cases if case.attempts)}"
    if lacks and (excused := _excused_by_the_base(run, base, findings)):
        return f"{quote(excused[0])} fails there, but may not have had a fair chance"
    return None


def _stops_sooner(there: Trial, here: Trial) -> bool:
    if there.failure_reason != "exception":
        return False
    missing_there, missing_here = (set(_MISSING.findall(trial.message)) for trial in (there, here))
    return here.failure_reason != "exception" or bool(missing_there - missing_here)


def _excused_by_the_base(run: Run, base: Run, findings: list[Finding]) -> list[str]:
    """Cases that may fail here, or leave the gate, only because they never passed there."""
    at_stake = {edit.earlier for edit in run.edits if not edit.guarded}
    at_stake |= {f.case.before.name for f in findings if f.case.before and f.overall.failures and f.is_compared}
    failed = (case.name for case in base.cases if {trial.outcome for trial in case.attempts} == {"failed"})
    return [name for name in failed if name in at_stake]


def _never_passed(base: Run) -> bool:
    return {trial.outcome for case in base.cases for trial in case.attempts} == {"failed"}
