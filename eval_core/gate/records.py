"""How a recording run carries each case's record forward."""

from typing import NamedTuple

from eval_core.gate.confirm import is_reliable
from eval_core.gate.findings import FIRST_RECORD_TRIALS, Finding
from eval_core.gate.reference import HANG, TIMEOUT, failure_kinds, works
from eval_core.model.run import CaseRun, Record, Tally
from eval_core.model.trial import Purpose

HISTORY_LENGTH = 20
FIRM_RECORD_TRIALS = 12
MOST_FAILURES_OF_A_RELIABLE_CASE = 3


class Memory(NamedTuple):
    """What the next run will know of a case: see `Prior`."""

    record: Record | None = None
    last_good: Record | None = None
    fails_by: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()


def sample_needed(finding: Finding, suite_dropped: bool) -> int:
    """The trials that proved a change were picked by their outcome, so a fresh record starts from new ones."""
    return FIRST_RECORD_TRIALS - len(_outcomes(finding, "sample")) if _restarts(finding, suite_dropped) else 0


def extension_needed(finding: Finding, suite_dropped: bool) -> int:
    """4 of 5 may be a reliable case's bad day. Find out now, so that a later break can be proved."""
    tally = next_record(finding, suite_dropped).tally
    if finding.quarantined or not 0 < tally.failures <= MOST_FAILURES_OF_A_RELIABLE_CASE:
        return 0
    if tally.passes <= tally.failures:
        return 0
    return min(FIRM_RECORD_TRIALS - tally.trials, MOST_FAILURES_OF_A_RELIABLE_CASE + 1 - tally.failures)


def next_record(finding: Finding, suite_dropped: bool) -> Record:
    extension = _outcomes(finding, "extend")
    extra = Tally(extension.count("1"), len(extension))
    sample = _outcomes(finding, "sample")
    if finding.starts_afresh:
        history = _outcomes(finding, "round")
    elif sample and _restarts(finding, suite_dropped):
        last_good = finding.case.before and finding.case.before.last_good
        history = (last_good.history if last_good and "0" not in sample else "") + sample
    else:
        own = finding.case.before.record if finding.case.before else Record()
        history = own.history + _outcomes(finding, "round")
        extra += own.extra
    history = history[-HISTORY_LENGTH:]
    return Record(history, extra if len(history) + extra.trials <= HISTORY_LENGTH else Tally())


def next_memory(finding: Finding, suite_dropped: bool, blocks: bool) -> Memory:
    case, prior = finding.case, finding.case.before
    if finding.quarantined:
        return unchanged_memory(case)
    record = next_record(finding, suite_dropped)
    goes_on = prior is not None and not finding.starts_afresh
    tools = {name for trial in case.attempts for name in trial.tools}.union(prior.tools if prior and goes_on else ())
    if is_reliable(record.tally):
        return Memory(record, tools=tuple(sorted(tools)))
    kinds = failure_kinds(case).union(prior.fails_by if prior and goes_on and not finding.regressed else ())
    if TIMEOUT in kinds and (works(case.control) or HANG in kinds):
        kinds = kinds - {TIMEOUT} | {HANG}
    return Memory(record, _last_good(finding, suite_dropped, blocks), tuple(sorted(kinds)), tuple(sorted(tools)))


def unchanged_memory(case: CaseRun) -> Memory:
    """Of a case that is skipped or quarantined, so that it comes back to the record that it left."""
    prior = case.before
    if prior is None or prior.edited or not prior.record.history:
        return Memory()
    return Memory(prior.record, prior.last_good, prior.fails_by, prior.tools)


def _last_good(finding: Finding, suite_dropped: bool, blocks: bool) -> Record | None:
    """Of a case that does not work now. It is kept until the case is fixed or its regression accepted."""
    prior = finding.case.before
    if finding.excused or (finding.waived_on_main and not works(finding.case.control)):
        return None
    if prior and prior.last_good is not None:
        return prior.last_good
    if is_reliable(finding.record.tally) and (
        finding.regressed or suite_dropped or (finding.starts_afresh and finding.never_passed)
    ):
        return finding.record
    return Record() if finding.is_new and blocks else None


def _restarts(finding: Finding, suite_dropped: bool) -> bool:
    has_changed = suite_dropped or finding.regressed or finding.fix.proven
    return has_changed and not (finding.starts_afresh or finding.quarantined)


def _outcomes(finding: Finding, purpose: Purpose) -> str:
    trials = [trial for trial in finding.case.attempts if trial.purpose == purpose and trial.outcome != "error"]
    return "".join(["1" if trial.outcome == "passed" else "0" for trial in trials])
