"""Checks on what a trial took: tokens, seconds and dollars."""

from eval_core.grading.evidence import Evidence, Miss, require_no
from eval_core.model.bill import billable, is_free, model_of, unseen_tokens
from eval_core.model.text import counted, dollars, quote
from eval_core.model.trace import TurnTrace


def max_tokens(most: int, evidence: Evidence) -> Miss | None:
    usage, doubt = evidence.known_usage, evidence.usage_doubt
    if usage and usage.total_tokens > most:
        found = f"{'at least ' if doubt else ''}{usage.total_tokens:,}"
        return Miss(f"expected at most {counted(most, 'token')}, found {found}")
    require_no(doubt)
    return None


def max_seconds(most: float, evidence: Evidence) -> Miss | None:
    seconds = evidence.seconds
    return Miss(f"expected at most {most:g} s, found {seconds:.2f} s") if seconds > most else None


def max_cost(most: float, evidence: Evidence) -> Miss | None:
    # Rounded, or three calls at $0.10 would cost more than $0.30.
    spent = round(sum(call.cost or 0 for turn in evidence.turns for call in billable(turn.model_calls)), 9)
    doubt = next(filter(None, map(_why_unknown, evidence.turns)), "")
    if spent > most:
        digits = next((n for n in range(2, 9) if dollars(spent, n) != dollars(most, n)), 9)
        found = f"{'at least ' if doubt else ''}{dollars(spent, digits)}"
        return Miss(f"expected a cost of at most {dollars(most, 9)}, found {found}")
    require_no(doubt and f"the cost is not known: {doubt}")
    return None


def _why_unknown(turn: TurnTrace) -> str:
    if is_free(turn):
        return ""
    if turn.unobserved:
        return turn.unobserved
    if not any(call.api for call in turn.model_calls):
        return (
            "no model calls were observed in a turn; see that `capture` covers the model's host, "
            "or return a `usage` of 0 tokens where no model is needed"
        )
    for call in billable(turn.model_calls):
        if call.cost is None and call.usage:
            return f"there is no price for {quote(model_of(call))}; add it to `capture.prices`"
        if call.cost is None:
            return f"a reply of {quote(model_of(call))} has no token counts; have the agent ask for them"
    if unseen_tokens(turn):
        return "the agent reports more tokens than were observed; add its other model's host to `capture.hosts`"
    return f"the result has {turn.gaps.usage}" if turn.gaps and turn.gaps.usage else ""
