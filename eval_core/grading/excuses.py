"""Whether a trial shows the provider's trouble and not the agent's work, though the agent raised nothing."""

from dataclasses import replace

from eval_core.model.text import as_text
from eval_core.model.trace import Trace, TurnTrace
from eval_core.model.trial import Trial
from eval_core.portable.failure import Failure


def excuse_for(trial: Trial, trace: Trace, is_retry: bool) -> Failure | None:
    """The provider's failure, if the trial is to be set aside for it."""
    troubled = [call for turn in trace.turns for call in turn.model_calls if call.failure]
    if not troubled or (trace.failure and trace.failure.kind == "error" and not trace.failure.status):
        return None
    lasting = [call for call in troubled if not call.mended]
    missed = {check.check for check in trial.checks if check.outcome == "failed"}
    if trial.outcome == "passed":
        # A retry that met the same trouble would turn the excused failure into a second chance.
        causes = lasting if is_retry or any(map(_went_unanswered, trace.turns)) else []
    else:
        causes = lasting or (troubled if trial.failure_reason == "timeout" or missed == {"max_seconds"} else [])
    if not causes or (failure := causes[-1].failure) is None:
        return None
    own = trace.failure
    return replace(failure, detail=own.detail, traceback=own.traceback) if own and own.detail else failure


def _went_unanswered(turn: TurnTrace) -> bool:
    """The agent made do with no reply, and an apology passes any check on what must not be said or done."""
    if not turn.model_calls or (last := turn.model_calls[-1]).failure is None:
        return False
    said = [call.reply.text.strip() for call in turn.model_calls if call.reply and call is not last]
    return not any(text and text in as_text(turn.answer) for text in said)
