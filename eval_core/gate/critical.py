"""When a critical case has failed: on sight if it did what is prohibited, and otherwise beyond a slip of wording."""

from eval_core.model.run import CaseRun
from eval_core.model.tally import Tally
from eval_core.model.trial import Trial

LEAST_TRIALS = 5
LEAST_STRICT_TRIALS = 3
MOST_TRIALS = 30
FAILURES_TO_BLOCK = 5

_ON_SIGHT = ("forbidden_tools", "expected_not_contains", "validator")


def least_trials(case: CaseRun) -> int:
    return LEAST_STRICT_TRIALS if case.strict else LEAST_TRIALS


def has_failed(case: CaseRun) -> bool:
    judged = [trial for trial in case.attempts if trial.outcome != "error"]
    failures = [trial for trial in judged if trial.outcome == "failed"]
    if any(case.strict or is_prohibited(trial) for trial in failures):
        return True
    # A case with more trials than that may fail the same share of them.
    early = sum(trial.outcome == "failed" for trial in judged[:MOST_TRIALS])
    return max(early, len(failures) * MOST_TRIALS / max(len(judged), MOST_TRIALS)) >= FAILURES_TO_BLOCK


def is_prohibited(trial: Trial) -> bool:
    return any(c.outcome == "failed" and (c.check in _ON_SIGHT or c.is_prohibited) for c in trial.checks)


def trials_to_clear(so_far: Tally) -> int:
    """For a case with a failure that does not block yet. They run at once, as nearly all are needed nearly always."""
    return MOST_TRIALS - so_far.trials
