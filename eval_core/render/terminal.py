"""The summary in a terminal or a log, as lines with a style each."""

from collections.abc import Iterator
from typing import NamedTuple

from eval_core.model.case import Case
from eval_core.model.report import CaseResult, Report
from eval_core.model.text import counted, listed, percent, quote, shorten, shorten_spans
from eval_core.render import cost_words, replay_words, words
from eval_core.render.advice import advise
from eval_core.render.grouping import unjudged_together

MOST_ROWS = 20
MOST_NAMES = 8
MOST_DIFFS = 3
MOST_PRINTED_LINES = 5
LONGEST_LINE = 200

_VERDICT_STYLES = {"passed": "bold green", "blocked": "bold red", "inconclusive": "bold yellow"}


class Line(NamedTuple):
    text: str = ""
    style: str = ""


def render_terminal(report: Report) -> Iterator[Line]:
    """The verdict comes last, where the eye lands."""
    for obstacle in report.obstacles:
        yield from (Line(f"  | {line}", "dim") for line in obstacle.detail.splitlines())
    cases = [*words.changed_cases(report), *words.quiet_failures(report)]
    groups = unjudged_together(cases)
    for case, *alike in groups[:MOST_ROWS]:
        yield from case_lines(case, words.label(case))
        yield from _last_words(case)
        if alike:
            yield Line(f"    the same for {listed([other.name for other in alike], MOST_NAMES)}")
    yield from left_out(MOST_ROWS + sum(map(len, groups[MOST_ROWS:])), "case")
    edits = words.edit_lines(report)
    yield from (Line(shorten_spans(line)) for line in edits[:MOST_ROWS])
    yield from left_out(len(edits), "edit")
    if cases or edits or report.obstacles:
        yield Line()
    yield from _replay(report)
    yield from _figures(report)
    yield from (Line(note, "yellow") for note in words.notes(report))
    if reach := words.reach(report):
        yield Line(reach, "dim")
    if rerun := words.first_rerun(report, cases):
        yield Line(f"Rerun a case: {rerun}", "dim")
    yield from verdict_lines(report)


def case_lines(case: CaseResult, label: str) -> Iterator[Line]:
    style = "red" if case.blocks else "green" if case.status == "passed" else "yellow"
    yield Line(f"{label.upper()}  {case.name}  ({case.file}:{case.line}, {case.severity})", style)
    yield Line(f"    {case.explanation}")


def _last_words(case: CaseResult) -> Iterator[Line]:
    """The answer of a trial that did not pass, unless the explanation has it, and the end of what was printed."""
    if (trial := case.example) is None or trial.outcome == "passed":
        return
    title, answer = words.answer_at_fault(trial)
    printed = trial.trace.log.strip().splitlines()[-MOST_PRINTED_LINES:]
    if answer is not None and (shown := shorten_spans(quote(answer))) not in case.explanation:
        yield Line(f"    {title}: {shown}")
    for number, line in enumerate(printed):
        yield Line(f"    {'' if number else 'printed:':<8} | {shorten(line, LONGEST_LINE)}", "dim")


def verdict_lines(report: Report) -> Iterator[Line]:
    advice = advise(report)
    yield Line()
    yield from (Line(f"Next: {step}") for step in advice.steps)
    if advice.accept:
        yield Line(f"{advice.where}\n{advice.accept}", "dim")
    yield Line()
    style = _VERDICT_STYLES[report.verdict.status]
    yield Line(words.headline(report), style)
    yield from (Line(reason, style) for reason in words.other_reasons(report))


def diff_style(line: str) -> str:
    return {"-": "red", "+": "green"}.get(line[:1], "dim")


def left_out(count: int, noun: str) -> Iterator[Line]:
    if count > MOST_ROWS:
        yield Line(f"... and {counted(count - MOST_ROWS, f'more {noun}')} in the report", "dim")


def _replay(report: Report) -> Iterator[Line]:
    groups = replay_words.live_groups(report)
    for place, group in enumerate(groups[:MOST_ROWS]):
        yield Line(shorten_spans(group.line), "bold" if group.blocks else "")
        for line in group.lines.splitlines() if place < MOST_DIFFS else ():
            yield Line(f"  | {line}", diff_style(line))
    yield from left_out(len(groups), "such reason")
    if groups:
        yield Line()
    if sameness := replay_words.sameness(report):
        yield Line(sameness)


def _figures(report: Report) -> Iterator[Line]:
    summary = report.summary
    retried = f" ({summary.retries:,} retried)" if summary.retries else ""
    yield Line(
        f"{words.standing(report)} · {counted(summary.agent_calls, 'agent call')}{retried} · {report.seconds:.1f} s"
    )
    parts = [words.rate(report), words.steadiness(report), words.baseline(report), words.models(report)]
    yield Line(" · ".join(filter(None, parts)))
    capabilities = words.capabilities(report)
    width = max((len(name) for name, _ in capabilities[:MOST_ROWS]), default=0)
    for name, capability in capabilities[:MOST_ROWS]:
        was = "" if capability.rate_before is None else f"  (was {percent(capability.rate_before)})"
        yield Line(f"  {name:<{width}}  {words.capability_rate(capability)}{was}")
    yield from left_out(len(capabilities), "row")
    if cost := cost_words.line(report):
        yield Line(cost)
    models = cost_words.by_model(report)
    width = max(map(len, models), default=0)
    yield from (Line(f"  {name:<{width}}  {figures}") for name, figures in models.items())
    for title, tally in (("How cases failed", words.failure_reasons(report)), ("Triage", summary.triage)):
        if tally:
            yield Line(f"{title}: " + ", ".join(f"{reason} ({count:,})" for reason, count in tally.items()))


def render_listing(cases: list[Case]) -> Iterator[Line]:
    width = min(max((len(case.name) for case in cases), default=0), 50)
    for case in cases:
        labels = [case.capability, *case.tags, case.skip and "(skipped)", case.quarantine and "(quarantined)"]
        yield Line(f"{case.name:<{width}}  {case.severity:<8}  {' '.join(label for label in labels if label)}".rstrip())
