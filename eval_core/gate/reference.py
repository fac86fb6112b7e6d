"""Which record a case is held against. The baseline's own may come from a bad hour, or from before main was mended."""

from msgspec.structs import replace

from eval_core.gate.confirm import CERTAIN_RECORD, is_reliable
from eval_core.model.recording import MOST_RECORDINGS
from eval_core.model.run import CaseRun, Control, Prior, Record, Replay
from eval_core.model.trial import AGENT_CHECK, Trial

TIMEOUT = "timeout"
# A timeout while the base commit finished in time, and so the agent's own.
HANG = "hang"

_NO_RECORD = Record()


def reference_record(case: CaseRun, has_failed: bool) -> Record:
    if (prior := case.before) is None:
        return _NO_RECORD
    prior = _without_recorded_trials(prior, case.replay)
    if not has_failed or (prior.last_good is None and case.control is None) or is_reliable(prior.record.tally):
        return prior.record
    last_good = prior.last_good if prior.last_good and prior.last_good.history else None
    if control := case.control:
        just_now = Record("1" * control.passes + "0" * control.failures)
        return (last_good or just_now) if works(control) else prior.record
    # Until the base commit says otherwise, failing only in ways that main does not is this change's own.
    kinds = failure_kinds(case) - {TIMEOUT}
    return last_good if last_good and kinds and kinds.isdisjoint(prior.fails_by) else prior.record


def _without_recorded_trials(prior: Prior, replay: Replay | None) -> Prior:
    """A case that diverges late was picked by how its recordings went, so a few of them would flatter its record."""
    if not (replay and replay.is_late and prior.showing and 0 < prior.showing.replay.trials < MOST_RECORDINGS):
        return prior
    history = prior.record.history
    kept = max(len(history) - prior.showing.replay.trials, CERTAIN_RECORD)
    return replace(prior, record=replace(prior.record, history=history[:kept]))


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
