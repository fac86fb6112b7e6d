"""Shortening: what of each trace goes into a report, so that the report stays small however large the run.

Traces and messages must be redacted before they come here, or a secret could be cut in two and missed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from eval_core.model.bill import bill_of
from eval_core.model.report import CaseResult, Report
from eval_core.model.text import as_text, printable, shorten, shorten_spans
from eval_core.model.trace import Trace
from eval_core.model.trial import CallExcerpt, Excerpt
from eval_core.render.words import rank

REPORT_BYTES = 24 << 20
KEPT_OUTPUT = 4000
KEPT_VALUE = 500
KEPT_CALLS = 100
KEPT_MESSAGE = 1500
WORST_CASES = 200

_BEFORE = -1  # in place of a trial's index: the baseline's example
_BYTES_PER_CALL = 100
_encode = msgspec.json.Encoder().encode

TraceOf = Callable[[str, int], Trace | None]


class _Tier(NamedTuple):
    """It may take a `share` of the room that is left. Its excerpts get `least` bytes, or else none if `optional`."""

    share: float
    least: int
    optional: bool = False


_TIERS = _WORST, _LEADING, _REST = _Tier(0.4, 8000), _Tier(1, 400), _Tier(1, 400, optional=True)


def brief(message: str) -> str:
    return shorten(shorten_spans(printable(message)), KEPT_MESSAGE)


def tail(text: str, limit: int = KEPT_OUTPUT) -> str:
    return printable(text if len(text) <= limit else "…" + text[len(text) - limit :])


def figures_of(trace: Trace) -> Excerpt:
    """All that the gate needs, and so all that is held in memory during a run."""
    calls, tokens, seconds = 0, None, 0.0
    for turn in trace.turns:
        calls += len(turn.tool_calls or ())
        seconds += turn.seconds
        if turn.usage:
            tokens = (tokens or 0) + turn.usage.total_tokens
    bill = bill_of(trace.turns) if tokens else None
    return Excerpt(tool_calls=calls, tokens=tokens, seconds=round(seconds, 4), figures_only=True, bill=bill)


def with_excerpts(report: Report, trace_of: TraceOf) -> Report:
    """The worst cases are served first, then one or two trials of every case, then the other trials."""
    examples = (case.before.example for case in report.cases if case.before and case.before.example)
    room = REPORT_BYTES * len(report.cases) / report.suite_size - len(_encode(report))
    room += sum(len(_encode(example.trace)) for example in examples)
    chosen: dict[tuple[str, int], Excerpt] = {}
    for tier, places in _by_tier(report).items():
        allotted = room * tier.share
        if tier.optional and allotted < tier.least * len(places):
            continue
        for done, (case, index) in enumerate(places):
            allowance = max(int(allotted / (len(places) - done)), tier.least)
            chosen[case.name, index], size = _within(_fullest(case, index, trace_of), allowance)
            allotted -= size
            room -= size
    return replace(report, cases=tuple([_filled(case, chosen) for case in report.cases]))


def _by_tier(report: Report) -> dict[_Tier, list[tuple[CaseResult, int]]]:
    troubled = sorted((case for case in report.cases if case.status != "passed"), key=rank)
    worst = {case.name for case in troubled[:WORST_CASES]}
    places: dict[_Tier, list[tuple[CaseResult, int]]] = {tier: [] for tier in _TIERS}
    for case in report.cases:
        leading = _WORST if case.name in worst else _LEADING
        # The first of each outcome: one is shown, and one that passed is what a later run is compared with.
        seen = set()
        for index, trial in enumerate(case.attempts):
            places[_REST if trial.outcome in seen else leading].append((case, index))
            seen.add(trial.outcome)
        if case.before and case.before.example:
            places[_REST if case.status == "passed" else leading].append((case, _BEFORE))
    return places


def _fullest(case: CaseResult, index: int, trace_of: TraceOf) -> Excerpt:
    if case.before and case.before.example and index == _BEFORE:
        return case.before.example.trace
    trace = trace_of(case.name, index)
    return case.attempts[index].trace if trace is None else excerpt_of(trace, case.attempts[index].trace)


def _filled(case: CaseResult, chosen: dict[tuple[str, int], Excerpt]) -> CaseResult:
    trials = list(case.attempts)
    for index, trial in enumerate(trials):
        if excerpt := chosen.get((case.name, index)):
            trials[index] = replace(trial, trace=excerpt)
    before = case.before
    if before and before.example:
        excerpt = chosen.get((case.name, _BEFORE))
        before = replace(before, example=excerpt and replace(before.example, trace=excerpt))
    return replace(case, attempts=tuple(trials), before=before)


def excerpt_of(trace: Trace, figures: Excerpt) -> Excerpt:
    calls = [
        CallExcerpt(_kept(c.name, KEPT_VALUE), _kept(c.args, KEPT_VALUE), _kept(c.result, KEPT_VALUE), c.failed)
        for c in trace.seen_calls[:KEPT_CALLS]
    ]
    answer = trace.turns[-1].answer if trace.turns else None
    failures = [trace.failure, *[ruling.failure for ruling in trace.rulings]] if trace.failure or trace.rulings else ()
    return replace(
        figures,
        output=None if answer is None else _kept(answer, KEPT_OUTPUT),
        earlier_outputs=tuple([_kept(turn.answer, KEPT_OUTPUT) for turn in trace.turns[:-1]])
        if trace.turns[1:]
        else (),
        calls=tuple(calls) if calls or any(turn.tool_calls is not None for turn in trace.turns) else None,
        log=trace.log and tail(trace.log),
        traceback=tail("".join([failure.traceback for failure in failures if failure])) if failures else "",
        figures_only=False,
    )


def _kept(value: Any, limit: int) -> str:
    text = value if type(value) is str else as_text(value)
    return text if len(text) <= limit and text.isprintable() else printable(shorten(text, limit))


def _within(excerpt: Excerpt, allowance: int) -> tuple[Excerpt, int]:
    """With its size in bytes."""
    cut, size = excerpt, len(_encode(excerpt))
    scale = 1.0
    while size > allowance and scale * KEPT_OUTPUT >= 1:
        scale *= 0.9 * allowance / size
        cut = _scaled(excerpt, scale, most_items=allowance // _BYTES_PER_CALL)
        size = len(_encode(cut))
    return cut, size


def _scaled(excerpt: Excerpt, scale: float, most_items: int) -> Excerpt:
    long, short = int(KEPT_OUTPUT * scale), int(KEPT_VALUE * scale)

    def cut(text: str, limit: int) -> str:
        return text if len(text) <= limit else text[:limit] + "…"

    calls = [
        CallExcerpt(cut(call.name, _BYTES_PER_CALL), cut(call.args, short), cut(call.result, short), call.failed)
        for call in (excerpt.calls or ())[:most_items]
    ]
    return replace(
        excerpt,
        output=excerpt.output and cut(excerpt.output, long),
        earlier_outputs=tuple(cut(output, short) for output in excerpt.earlier_outputs[:most_items]),
        calls=excerpt.calls and tuple(calls),
        log=tail(excerpt.log, long),
        traceback=tail(excerpt.traceback, long),
    )
