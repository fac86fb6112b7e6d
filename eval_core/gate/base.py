"""With no stored baseline: which cases are worth running on the base commit."""

from eval_core.gate.findings import FIRST_RECORD_TRIALS, examine
from eval_core.gate.rules import LEAST_CASES_IN_A_DROP, ODDS_TO_LOOK_AGAIN
from eval_core.gate.statistics import odds_of_drop
from eval_core.model.run import Run, Tally


def plan_base(run: Run, base: Run) -> set[str]:
    """By their names in `base`. A case that passes here cannot have regressed, however it did there."""
    unrun = {case.name for case in base.cases if not case.attempts and not case.skip}
    findings = [finding for finding in examine(run) if finding.case.before and finding.rounds.trials]
    earlier_name = {finding.case.name: finding.case.before.name for finding in findings if finding.case.before}
    # Whether a case may leave the gate unaccepted depends on whether it passed.
    leaving = {edit.earlier for edit in run.edits if edit.earlier and not edit.guarded}
    if wanted := unrun & (leaving | {earlier_name[f.case.name] for f in findings if f.overall.failures}):
        return wanted
    if never_answered(base):
        # Is it these cases, or can the base not run here at all? One that passes here will tell.
        passing = [earlier_name[f.case.name] for f in findings if not f.overall.failures]
        return set(passing[:1]) & unrun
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


def never_answered(base: Run) -> bool:
    """A base that cannot run would make every failure look like an old one."""
    return {trial.failure_reason for case in base.cases for trial in case.attempts} == {"exception"}
