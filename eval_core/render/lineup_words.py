"""What `goldgate compare` says, as sentences and tables that each format only lays out."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from eval_core.model.lineup import Entrant, Lead, Lineup, Outlay, Score
from eval_core.model.report import CaseResult
from eval_core.model.text import counted, dollars, listed, percent, printable, quote

Tone = Literal["", "worse", "better"]

# If a fall larger than this could hide in the noise, "within noise" would promise too much.
WIDEST_DOUBT = 0.2

_LEFT_OUT = {
    "missing": "that a run lacks or skips",
    "edited": "whose prompt or checks differ between the runs",
    "unjudged": "that a run could not judge",
}


class Cell(NamedTuple):
    figure: str
    remark: str = ""
    tone: Tone = ""


class TableRow(NamedTuple):
    """The `name` is a user's text if it `is_quoted`."""

    name: str
    cells: list[Cell]
    aside: str = ""
    is_quoted: bool = False


class Conclusion(NamedTuple):
    headline: str
    details: str
    tone: Tone


def conclusions(lineup: Lineup) -> list[Conclusion]:
    if not lineup.entrants:
        return [Conclusion("Nothing was compared.", "That takes two runs that judged some cases.", "")]
    return [_conclusion(entrant, lineup, lead) for entrant in lineup.entrants if (lead := entrant.overall.lead)]


def _conclusion(entrant: Entrant, lineup: Lineup, lead: Lead) -> Conclusion:
    first = lineup.entrants[0]
    name, other = quote(entrant.label), quote(first.label)
    low, high = max(lead.size - lead.margin, -first.overall.rate), min(lead.size + lead.margin, 1 - first.overall.rate)
    weaker = [capability for capability, score in entrant.capabilities.items() if _tone(score.lead) == "worse"]
    tone = _tone(lead)
    if tone:
        least, most = map(_points, sorted([abs(low), abs(high)]))
        headline = f"{name} is {tone} than {other}, by more than noise."
        details = [f"The difference is {_points(lead.size)} points, and is likely from {least} to {most}."]
    else:
        claim = f"{name} is within noise of" if low >= -WIDEST_DOUBT else f"Too few trials to tell {name} from"
        overall = " overall" if weaker or entrant.weaker_critical or entrant.lost else ""
        or_better = f", or {_points(high)} better" if high > 0 else ""
        headline = f"{claim} {other}{overall}."
        details = [f"It may be up to {_points(low)} points worse{or_better}."]
    if unshared := sum(map(len, lineup.left_out.values())):
        details.append(f"This rests on {lineup.cases:,} of the {lineup.cases + unshared:,} cases.")
    if weaker:
        details.append(f"It is worse at {listed(weaker)}, by more than noise.")
    if names := list(entrant.weaker_critical):
        details.append(f"It failed {counted(len(names), 'critical case')} more often: {listed(names)}.")
    if tone != "worse" and (names := list(entrant.lost)):
        details.append(
            f"It failed every trial of {counted(len(names), 'case')} that {other} always passed: {listed(names)}."
        )
    if saving := _saving(entrant, first):
        details.append(saving)
    return Conclusion(headline, " ".join(details), "worse" if weaker or entrant.weaker_critical else tone)


def _saving(entrant: Entrant, first: Entrant) -> str:
    now, before = entrant.outlay, first.outlay
    if not (now.is_whole and before.is_whole and (change := _change(now.dollars, before.dollars))):
        return ""
    if entrant.cut_short:
        trials = counted(entrant.trials, "trial")
        return f"It costs {change}, but {entrant.cut_short:,} of its {trials} crashed or timed out."
    return f"It costs {change}."


def figures(lineup: Lineup, most_capabilities: int | None = None) -> list[TableRow]:
    """The capabilities that fell furthest come first."""
    if not lineup.entrants:
        return []
    capabilities = list(lineup.capabilities.items())[:most_capabilities]
    more = len(lineup.capabilities) - len(capabilities)
    entrants, first = lineup.entrants, lineup.entrants[0].outlay

    def outlay_row(name: str, field: str, spell: Callable[[float], str], needs_whole: bool = False) -> TableRow:
        def cell(outlay: Outlay) -> Cell:
            if (value := getattr(outlay, field)) is None:
                return Cell("not known")
            if needs_whole and not outlay.is_whole:
                return Cell(f"at least {spell(value)}")
            is_comparable = outlay is not first and (first.is_whole or not needs_whole)
            change = _change(value, getattr(first, field)) if is_comparable else ""
            return Cell(spell(value), change if spell(value) != spell(getattr(first, field) or 0) else "")

        return TableRow(name, [cell(entrant.outlay) for entrant in entrants])

    rows = [TableRow("Pass rate", [_scored(e.overall) for e in entrants], counted(lineup.cases, "case"))]
    for name, size in capabilities:
        scores = [_scored(entrant.capabilities[name]) for entrant in entrants]
        rows.append(TableRow(name, scores, counted(size, "case"), is_quoted=True))
    if more:
        rows.append(TableRow(f"and {more:,} more capabilities", [Cell("")] * len(entrants)))
    rows.append(outlay_row("Cost of 1,000 trials", "dollars", lambda amount: dollars(1000 * amount), needs_whole=True))
    rows.append(outlay_row("Tokens in a trial", "tokens", "{:,.0f}".format, needs_whole=True))
    if any(entrant.outlay.tool_calls for entrant in entrants):
        rows.append(outlay_row("Tool calls in a trial", "tool_calls", "{:,.1f}".format))
    rows.append(outlay_row("Median time", "usual_seconds", "{:,.2f} s".format))
    rows.append(outlay_row("95th percentile time", "slow_seconds", "{:,.2f} s".format))
    rows.append(TableRow("Trials", [Cell(f"{entrant.trials:,}") for entrant in entrants]))
    if any(entrant.cut_short for entrant in entrants):
        rows.append(TableRow("Crashed or timed out", [Cell(f"{entrant.cut_short:,}") for entrant in entrants]))
    return rows


def _scored(score: Score) -> Cell:
    if score.lead is None or not score.lead.size:
        return Cell(percent(score.rate))
    tone, sign = _tone(score.lead), "-" if score.lead.size < 0 else "+"
    return Cell(percent(score.rate), f"{sign}{_points(score.lead.size)}, {tone or 'within noise'}", tone)


def split_row(results: tuple[CaseResult, ...]) -> TableRow:
    first = results[0].seen

    def cell(case: CaseResult) -> Cell:
        tone: Tone = "worse" if case.seen.rate < first.rate else "better" if case.seen.rate > first.rate else ""
        return Cell(f"{case.seen.passes}/{case.seen.trials}", tone=tone)

    aside = "critical" if any(case.severity == "critical" for case in results) else ""
    return TableRow(printable(results[0].name), list(map(cell, results)), aside, is_quoted=True)


def cause(results: tuple[CaseResult, ...]) -> str:
    """Why the run that did worst failed."""
    return why_failed(min(results, key=lambda case: case.seen.rate))


def why_failed(case: CaseResult) -> str:
    if case.same and case.before and case.before.showing:
        return case.before.showing.message
    return next((trial.message for trial in case.attempts if trial.outcome == "failed"), "")


def notes(lineup: Lineup) -> Iterator[str]:
    for source in lineup.idle:
        yield f"{quote(source)} judged nothing, or only crashed, so it is not shown. Its own report says why."
    for kind, names in lineup.left_out.items():
        yield f"Left out: {counted(len(names), 'case')} {_LEFT_OUT[kind]}: {listed(names)}."
    by_models = defaultdict(list)
    for entrant in lineup.entrants:
        by_models[frozenset(entrant.models)].append(entrant.source)
    for models, sources in by_models.items():
        if not models:
            yield f"No model was seen to run in {listed(sources)}, so the path stands for it."
        elif len(sources) > 1:
            yield f"The same {'model' if len(models) == 1 else 'models'} ran in {listed(sources)}."
    if lineup.bystanders:
        yield f"Every run also used {listed(list(lineup.bystanders))}."
    if mixed := [e.source for e in lineup.entrants if len(e.models) > len(lineup.bystanders) + 1]:
        yield f"Several models shared the work in {listed(mixed)}. A label names the busiest first."
    for entrant in lineup.entrants:
        if entrant.replayed:
            yield (
                f"{quote(entrant.source)} replayed {counted(entrant.replayed, 'case')}, so those figures are its "
                "baseline's. `goldgate run --live` measures them anew."
            )
    if judges := [key for key in lineup.settings if key.startswith("judge.")]:
        yield f"The runs differ in {listed(judges)}, so a difference may come from the judge."
    if unpriced := [e.label for e in lineup.entrants if e.outlay.tokens and e.outlay.dollars is None and e.models]:
        yield f"The cost of {listed(unpriced)} is not known: it needs captured calls and `capture.prices`."
    if lineup.splits and any(entrant.trials < 3 * lineup.cases for entrant in lineup.entrants):
        yield "With so few trials, a single case may differ by chance. `goldgate run --trials 5` tells more."


def _tone(lead: Lead | None) -> Tone:
    return "" if lead is None or lead.is_noise else "worse" if lead.size < 0 else "better"


def _points(difference: float) -> str:
    return "0.1" if 0 < abs(difference) < 0.001 else percent(abs(difference)).removesuffix("%")


def _change(value: float | None, first: float | None) -> str:
    if value is None or not first or not (percentage := round(100 * (value / first - 1))):
        return ""
    if percentage >= 100:
        return f"{value / first:,.1f} times as much"
    return f"{percentage}% more" if percentage > 0 else f"{-percentage if value == 0 else min(-percentage, 99)}% less"
