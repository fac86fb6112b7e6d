"""Which record a case is held against. The baseline's own may come from a bad hour, or from before main was mended."""

from msgspec.structs import replace

from eval_core.model.recording import MOST_RECORDINGS
from eval_core.model.run import CaseRun, Prior, Replay
from eval_core.model.tally import Control, Record, Tally
from eval_core.model.trial import AGENT_CHECK, Trial

RELIABLE_RATE = 0.7
LEAST_RECORD = 5

TIMEOUT = "timeout"
# A timeout while the base commit finished in time, and so the agent's own.
HANG = "hang"

_NO_RECORD = Record()


def reference_record(case: CaseRun, has_failed: bool) -> tuple[Record, bool]:
    """And whether the base commit's trials stand in for it."""
    if (prior := case.before) is None:
        return _NO_RECORD, False
    control = case.control
    just_now = Record("1" * control.passes + "0" * control.failures) if control else _NO_RECORD
    if prior.pending:
        return just_now, control is None or control.trials > 0
    record = _without_recorded_trials(prior, case.replay) if case.replay else prior.record
    if not has_failed or (prior.last_good is None and control is None) or is_reliable(record.tally):
        return record, False
    last_good = prior.last_good if prior.last_good and prior.last_good.history else None
    if control:
        return (last_good or just_now, last_good is None) if works(control) else (record, False)
    # Until the base commit says otherwise, failing only in ways that main does not is this change's own.
    kinds = failure_kinds(case) - {TIMEOUT}
    return last_good if last_good and kinds and kinds.isdisjoint(prior.fails_by) else record, False


def _without_recorded_trials(prior: Prior, replay: Replay) -> Record:
    """A case that diverges late was picked by how its recordings went, so a few of them would flatter its record."""
    if not (replay.is_late and prior.showing and 0 < prior.showing.replay.trials < MOST_RECORDINGS):
        return prior.record
    trials = prior.record.history.replace(" ", "")
    return replace(prior.record, history=trials[: max(len(trials) - prior.showing.replay.trials, LEAST_RECORD)])


def is_reliable(record: Tally) -> bool:
    return record.rate >= RELIABLE_RATE


def works(control: Control | None) -> bool:
    return control is not None and is_reliable(control)


def only_timed_out(trial: Trial) -> bool:
    return trial.failure_reason == "timeout" and not trial.was_checked


def failure_kinds(case: CaseRun) -> set[str]:
    """How its trials failed: each by its first failed check, or by how the agent broke off."""
    kinds = set()
    for trial in case.attempts:
        if trial.outcome == "failed":
            check = next((check.check for check in trial.checks if check.outcome == "failed"), AGENT_CHECK)
            kinds.add(str(trial.failure_reason) if check == AGENT_CHECK else check)
    return kinds
