"""How a recording run carries each case's record forward."""

from typing import NamedTuple

from eval_core.gate.findings import FIRST_RECORD_TRIALS, Finding
from eval_core.gate.reference import HANG, TIMEOUT, failure_kinds, is_reliable, works
from eval_core.model.run import CaseRun
from eval_core.model.tally import Record
from eval_core.model.trial import Trial

RECORD_PUSHES = 60
MOST_TRIALS_A_PUSH = 30
# An unreliable case is fixed once it has passed so many times in a row that its record makes that this unlikely.
LUCK_OF_A_FIX = 0.01
PASSES_OF_A_FIX = range(4, 21)


class Memory(NamedTuple):
    """What the next run will know of a case: see `Prior`."""

    record: Record | None = None
    last_good: Record | None = None
    fails_by: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()


def sample_needed(finding: Finding, suite_dropped: bool) -> int:
    """The trials that proved a change were picked by their outcome, so a fresh record starts from new ones."""
    sampled = sum(trial.purpose == "sample" for trial in finding.case.attempts)
    return FIRST_RECORD_TRIALS - sampled if _restarts(finding, suite_dropped) else 0


def trials_to_prove_a_fix(finding: Finding) -> int:
    """Luck usually ends at the next trial, so start with one. Then double, so that trials run concurrently."""
    needed, passes = _passes_of_a_fix(finding), finding.search.passes
    return 0 if needed is None else min(needed - passes, passes)


def is_fixed(finding: Finding) -> bool:
    needed = _passes_of_a_fix(finding)
    return needed is not None and finding.search.passes >= needed


def _passes_of_a_fix(finding: Finding) -> int | None:
    if finding.search.failures or finding.starts_afresh or not finding.is_compared:
        return None
    if is_reliable(record := finding.record.tally):
        return None
    luck = 1.0
    for passes in range(1, PASSES_OF_A_FIX.stop):
        luck *= (record.passes + passes) / (record.trials + passes + 1)  # Laplace's rule of succession
        if luck <= LUCK_OF_A_FIX and passes in PASSES_OF_A_FIX:
            return passes
    return PASSES_OF_A_FIX[-1]


def next_record(finding: Finding, suite_dropped: bool) -> Record:
    prior, trials = finding.case.before, [trial for trial in finding.case.attempts if trial.outcome != "error"]
    if finding.starts_afresh or prior is None:
        return Record(_word([trial for trial in trials if trial.purpose == "round"]))
    if _restarts(finding, suite_dropped) and (sample := _word([t for t in trials if t.purpose == "sample"])):
        # A case that is wholly mended takes up the record that it had.
        earlier = _words(prior.last_good) if prior.last_good and "0" not in sample else []
        return Record(" ".join([*earlier, sample][-RECORD_PUSHES:]))
    if _restarts(finding, suite_dropped) and len(trials) >= FIRST_RECORD_TRIALS:  # a merge has no samples
        return Record(_word(trials))
    return Record(" ".join([*_words(prior.record), _word(trials)][-RECORD_PUSHES:]).strip())


def _word(trials: list[Trial]) -> str:
    marks = [("01" if t.purpose in ("round", "sample") else "-+")[t.outcome == "passed"] for t in trials]
    return "".join(marks[:MOST_TRIALS_A_PUSH])


def _words(record: Record) -> list[str]:
    return (record.history + "+" * record.extra.passes + "-" * record.extra.failures).split()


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
    has_changed = suite_dropped or finding.regressed or is_fixed(finding)
    return has_changed and not (finding.starts_afresh or finding.quarantined)
