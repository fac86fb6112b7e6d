"""Whether a trial shows the provider's trouble and not the agent's work, though the agent raised nothing."""

from dataclasses import replace

from eval_core.model.model_call import UNANSWERED, ModelCall
from eval_core.model.text import as_text
from eval_core.model.trace import Trace, TurnTrace
from eval_core.model.trial import Trial
from eval_core.portable.failure import Failure

# A guardrail's "no" is inside many an apology.
_SHORTEST_QUOTED = 20
_INPUT_TRIPWIRE = "InputGuardrailTripwireTriggered"


def excuse_for(trial: Trial, trace: Trace, was_excused: bool) -> Failure | None:
    """The provider's failure, if the trial is to be set aside for it.

    If a failure of this case `was_excused` before, a pass amid the same trouble would make that a second chance.
    """
    if trace.failure and trace.failure.kind == "error" and not trace.failure.status:
        return None
    is_lenient = trial.outcome == "passed" and not was_excused
    causes = [call.failure for turn in trace.turns for call in _hindrances(turn, is_lenient)]
    if trial.failure_reason == "timeout" or {c.check for c in trial.checks if c.outcome == "failed"} == {"max_seconds"}:
        # Any of them took time. But a deadline of the agent's own, which a slow reply missed, is the agent's.
        failures = (call.failure for turn in trace.turns for call in turn.model_calls)
        causes = [failure for failure in failures if failure and failure != UNANSWERED]
    if not causes or (failure := causes[-1]) is None:
        return None
    own = trace.failure
    return replace(failure, detail=own.detail, traceback=own.traceback) if own and own.detail else failure


def may_be_apology(turn: TurnTrace, failure: Failure | None) -> bool:
    """Whether its own model call failed. The proxy's interference names no turn, so then a model must be quoted."""
    is_interference = (
        failure is not None and (failure.kind, failure.retry_after) == ("outage", 0) and not failure.status
    )
    if is_interference and not any(_gave(call, as_text(turn.answer).strip()) for call in turn.model_calls):
        return True
    return bool(_hindrances(turn, is_lenient=False))


def _hindrances(turn: TurnTrace, is_lenient: bool) -> list[ModelCall]:
    """The failed calls that may have changed how the turn went. An apology for one would pass any ban."""
    calls = turn.model_calls
    failed = [(index, call) for index, call in enumerate(calls) if call.failure and call.mended != "retry"]
    if turn.error and turn.error.detail.startswith(_INPUT_TRIPWIRE):
        failed = [(index, call) for index, call in failed if not _was_called_off(call, calls)]
    if not failed:
        return []
    answer = as_text(turn.answer).strip()
    source = next((index for index, call in enumerate(calls) if _gave(call, answer)), None)

    def is_harmless(index: int, call: ModelCall) -> bool:
        is_aside = source is not None and not _offers_tools(call, calls)
        is_afterthought = is_aside and source is not None and index > source
        return is_afterthought or (is_lenient and (is_aside or call.mended == "fallback"))

    return [call for index, call in failed if not is_harmless(index, call)]


def _was_called_off(call: ModelCall, calls: tuple[ModelCall, ...]) -> bool:
    """OpenAI's input guardrails run beside the agent's own call, and hang up on it. One with no tools may be theirs."""
    return call.failure == UNANSWERED and _offers_tools(call, calls)


def _gave(call: ModelCall, answer: str) -> bool:
    text = call.reply.text.strip() if call.reply and not call.failure else ""
    return bool(text) and (text == answer or (len(text) >= _SHORTEST_QUOTED and text in answer))


def _offers_tools(call: ModelCall, calls: tuple[ModelCall, ...]) -> bool:
    while call.continues is not None:
        call = calls[call.continues]
    return any(tool.name != call.forced_tool for tool in call.tools)
