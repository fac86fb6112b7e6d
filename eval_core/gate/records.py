"""How a recording run carries each case's record forward."""

from eval_core.gate.findings import FIRST_RECORD_TRIALS, Finding
from eval_core.model.run import Record, Tally
from eval_core.model.trial import Purpose

HISTORY_LENGTH = 20
FIRM_RECORD_TRIALS = 12
MOST_FAILURES_OF_A_RELIABLE_CASE = 3


def sample_needed(finding: Finding, suite_dropped: bool) -> int:
    """The trials that proved a change were picked by their outcome, so a fresh record starts from new ones."""
    changed = suite_dropped or finding.regressed or finding.fix.proven
    return FIRST_RECORD_TRIALS - len(_outcomes(finding, "sample")) if changed and not finding.starts_afresh else 0


def extension_needed(record: Record) -> int:
    """4 of 5 may be a reliable case's bad day. Find out now, so that a later break can be proved."""
    tally = record.tally
    if not 0 < tally.failures <= MOST_FAILURES_OF_A_RELIABLE_CASE or tally.passes <= tally.failures:
        return 0
    return min(FIRM_RECORD_TRIALS - tally.trials, MOST_FAILURES_OF_A_RELIABLE_CASE + 1 - tally.failures)


def next_record(finding: Finding, suite_dropped: bool) -> Record:
    extension = _outcomes(finding, "extend")
    extra = Tally(extension.count("1"), len(extension))
    sample = _outcomes(finding, "sample")
    if finding.starts_afresh:
        history = _outcomes(finding, "round")
    elif sample and (suite_dropped or finding.regressed or finding.fix.proven):
        history = sample
    else:
        history = finding.record.history + _outcomes(finding, "round")
        extra += finding.record.extra
    history = history[-HISTORY_LENGTH:]
    return Record(history, extra if len(history) + extra.trials <= HISTORY_LENGTH else Tally())


def _outcomes(finding: Finding, purpose: Purpose) -> str:
    trials = [trial for trial in finding.case.attempts if trial.purpose == purpose and trial.outcome != "error"]
    return "".join(["1" if trial.outcome == "passed" else "0" for trial in trials])
