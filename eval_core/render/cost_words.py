"""What a run cost, and how a round compares with the baseline. What is unknown is never shown as nothing."""

from eval_core.model.report import Report
from eval_core.model.spending import ModelUse
from eval_core.model.text import counted, dollars, listed
from eval_core.render.replay_words import is_all_same

MOST_REASONS = 5


def summary(report: Report) -> list[str]:
    """The parts of one line."""
    return [part for part in (_spent(report), _round(report), _saved(report)) if part]


def _spent(report: Report) -> str:
    if (spending := report.spending) is None:
        return ""
    total = spending.total
    if not (total.calls or spending.reported_tokens):
        if not any(case.trials for case in report.cases):
            return ""  # nothing ran live to its end, so there was no call to miss
        if report.regraded:
            return ""
        is_idle = report.policy.max_cost_increase is not None and not (report.waivers_wanted or report.obstacles)
        return "no model calls were observed" + (", so cost is not gated" if is_idle else "")
    if not total.calls:
        return f"no model calls were observed, and the agent reported {counted(spending.reported_tokens, 'token')}"
    # A run that was cut short may have had calls under way.
    missed = spending.missed_calls or bool(report.obstacles)
    calls = counted(total.calls, "model call")
    if total.priced:
        return f"this run cost {cost(total, missed)} in {calls}"
    if tokens := total.tokens + spending.reported_tokens:
        return f"this run took {_at_least(missed or total.uncounted > 0)}{counted(tokens, 'token')} in {calls}"
    return f"this run made {calls}, whose cost is not known"


def _round(report: Report) -> str:
    if (round_cost := report.summary.round_cost) is None or is_all_same(report):
        return ""
    is_all = round_cost.cases == len(report.cases) - report.summary.skipped
    once = "one trial of every case" if is_all else f"one trial each of {counted(round_cost.cases, 'case')}"
    least = _at_least(not round_cost.is_whole)
    if round_cost.dollars is None:
        was = "" if round_cost.tokens_before is None else f", was {round_cost.tokens_before:,.0f}"
        return f"{once} takes {least}{round_cost.tokens:,.0f} tokens{was}"
    was = "" if round_cost.dollars_before is None else f", was {dollars(round_cost.dollars_before)}"
    return f"{once} costs {least}{dollars(round_cost.dollars)}{was}"


def _saved(report: Report) -> str:
    if (saved := report.summary.saved) is None:
        return ""
    about = "about" if saved.is_whole and saved.cases == report.summary.same else "at least"
    return f"replay saved {about} {f'{saved.tokens:,.0f} tokens' if saved.dollars is None else dollars(saved.dollars)}"


def cost(use: ModelUse, missed_calls: bool = False) -> str:
    if not use.priced:
        return "no price" if use.unpriced else "cost unknown"
    return _at_least(missed_calls or use.priced < use.calls) + dollars(use.dollars)


def _at_least(is_partial: bool) -> str:
    return "at least " if is_partial else ""


def by_model(report: Report) -> dict[str, str]:
    """The dearest first."""

    def figures(use: ModelUse) -> str:
        tokens = f"{use.input_tokens:,} tokens in, {use.output_tokens:,} out"
        if use.input_tokens + use.output_tokens < use.tokens:
            tokens = counted(use.tokens, "token")
        tokens = _at_least(use.uncounted > 0) + tokens if use.uncounted < use.calls else "no token counts"
        return f"{counted(use.calls, 'call')}, {tokens}, {cost(use)}"

    models = report.spending.models.items() if report.spending else ()
    return {name: figures(use) for name, use in sorted(models, key=lambda item: (-item[1].dollars, item[0]))}


def price_hint(report: Report) -> list[str]:
    names = report.spending.unpriced_models if report.spending else []
    them = "it" if len(names) == 1 else "them"
    return [f"no price for {listed(names)}; add {them} to `capture.prices`"] if names else []


def unobserved(report: Report) -> list[str]:
    reasons = sorted(report.spending.unobserved.items(), key=lambda item: -item[1]) if report.spending else []
    notes = [f"Model calls may have been missed in {counted(trials, 'trial')}: {why}." for why, trials in reasons]
    if len(notes) > MOST_REASONS:
        notes[MOST_REASONS:] = [f"report.json has {counted(len(notes) - MOST_REASONS, 'more such reason')}."]
    return notes


def line(report: Report) -> str:
    """Empty for a report from before costs were kept."""
    text = " · ".join([*summary(report), *price_hint(report)])
    return text[:1].upper() + text[1:]
