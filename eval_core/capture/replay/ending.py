"""How a trial ended, in the parts that a replay must repeat."""

from eval_core.model.text import as_json
from eval_core.model.trace import Trace, TurnTrace
from eval_core.model.trial import Trial

# A replay has no model to wait for.
UNMEASURED = "max_seconds"


def ending_of(trace: Trace, is_judged: bool) -> dict[str, str]:
    """In the order in which a difference in them is best told."""
    failure, error = trace.failure, trace.turns[-1].error if trace.turns else None
    # What a program prints as it fails has times and paths in it. Whether that was as expected is among the checks.
    expected = error.summary or error.detail if error else ""
    return {
        "failure": failure.detail or failure.summary if failure else expected,
        "calls": "\n\n".join([_calls(turn, is_judged) for turn in trace.turns]),
        "answer": "\n\n".join([as_json(turn.answer) for turn in trace.turns]),
        "files": "\n\n".join([as_json(turn.files) for turn in trace.turns if turn.files]),
    }


def _calls(turn: TurnTrace, is_judged: bool) -> str:
    """Parallel tools finish in any order. Where order matters a check shows it, but the judge is not asked again."""
    calls = [as_json([call.name, call.args, call.result, call.failed]) for call in turn.tool_calls or ()]
    return "\n".join(calls if is_judged else sorted(calls))


def checks_of(trial: Trial) -> tuple[tuple[str, str], ...]:
    return tuple([(check.check, check.outcome) for check in trial.checks if check.check != UNMEASURED])
