"""Shortening: what of each trace goes into a report, so that the report stays small however large the run.

Traces and messages must be redacted before they come here, or a secret could be cut in two and missed.
"""

import hashlib
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from eval_core.model.bill import bill_of
from eval_core.model.report import CaseResult, Report
from eval_core.model.text import as_text, printable, shorten, shorten_spans
from eval_core.model.trace import Trace
from eval_core.model.trial import CallExcerpt, Excerpt, TurnExcerpt
from eval_core.render.words import rank

REPORT_BYTES = 24 << 20
KEPT_LOG = 4000
KEPT_MESSAGE = 1500
WORST_CASES = 200

_BEFORE = -1  # in place of a trial's index: the baseline's example
_BYTES_PER_CALL = 150
_LONGEST_NAME = 200
_NEVER_CUT = 40  # characters, about what a gap and a digest take
_VALUES_PER_ANSWER = 5
_GAP = re.compile(r"\[…([\d,]{1,15}) cut…\]")
_encode = msgspec.json.Encoder().encode

TraceOf = Callable[[str, int], Trace | None]


class _Bounds(NamedTuple):
    """The characters of a call's arguments or result, of which an answer gets several times as many, and the calls."""

    width: int
    calls: int


_WIDE, _NARROW = _Bounds(4000, 500), _Bounds(800, 100)


class _Tier(NamedTuple):
    """It may take a `share` of the room that is left. Its excerpts get `least` bytes, or else none if `optional`."""

    share: float
    least: int
    bounds: _Bounds = _WIDE
    optional: bool = False


_TIERS = _WORST, _LEADING, _REST = _Tier(0.4, 8000), _Tier(1, 400), _Tier(1, 400, _NARROW, optional=True)


def brief(message: str) -> str:
    return shorten(shorten_spans(printable(message)), KEPT_MESSAGE)


def tail(text: str, limit: int = KEPT_LOG) -> str:
    return printable(text if len(text) <= limit else "…" + text[len(text) - limit :])


def figures_of(trace: Trace, ignored: tuple[int, ...] = ()) -> Excerpt:
    """All that the gate needs, and so all that is held in memory during a run."""
    calls, tokens, seconds = 0, None, 0.0
    for turn in trace.turns:
        calls += len(turn.tool_calls or ())
        seconds += turn.seconds
        if turn.usage:
            tokens = (tokens or 0) + turn.usage.total_tokens
    bill = bill_of(trace.turns) if tokens else None
    seconds = round(seconds, 4)
    return Excerpt(tool_calls=calls, tokens=tokens, seconds=seconds, figures_only=True, bill=bill, ignored=ignored)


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
            chosen[case.name, index], size = _within(_fullest(case, index, trace_of), allowance, tier.bounds)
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
    return case.attempts[index].trace if trace is None else _whole(trace, case.attempts[index].trace)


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
    return _shortened(_whole(trace, figures), _WIDE)


def _whole(trace: Trace, figures: Excerpt) -> Excerpt:
    """With digests, so that two excerpts differ whenever their traces' calls or answers do, however they are cut."""
    calls: list[CallExcerpt] = []
    answers, turns = [], []
    for turn in trace.turns:
        made = []
        for call in turn.tool_calls or ():
            (args, of_args), (result, of_result) = _text(call.args), _text(call.result)
            digests = (of_args, of_result) if of_args or of_result else ()
            made.append(CallExcerpt(printable(call.name), args, result, call.failed, digests))
        answer, of_answer = _text(turn.answer)
        error = ""
        if turn.answer is None and (ending := turn.error or (turn is trace.turns[-1] and trace.failure)):
            error, of_answer = _text(": ".join(filter(None, (ending.summary, ending.detail))))
        count = None if turn.tool_calls is None else len(made)
        turns.append(TurnExcerpt(count, _digest(_encode(made)) if made else "", of_answer, error))
        answers.append(answer)
        calls += made
    failures = [trace.failure, *[turn.error for turn in trace.turns], *[ruling.failure for ruling in trace.rulings]]
    return replace(
        figures,
        output=answers[-1] if answers and trace.turns[-1].answer is not None else None,
        earlier_outputs=tuple(answers[:-1]),
        calls=tuple(calls) if calls or any(turn.calls is not None for turn in turns) else None,
        log=trace.log and tail(trace.log),
        traceback=tail("".join([failure.traceback for failure in failures if failure])),
        figures_only=False,
        turns=tuple(turns),
    )


def _text(value: Any) -> tuple[str, str]:
    """With its digest, unless it will always be shown as it is."""
    text = value if type(value) is str else as_text(value)
    shown = printable(text)
    return shown, "" if len(text) <= _NEVER_CUT and shown == text else _digest(text.encode(errors="replace"))


def _digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=6).hexdigest()


def _within(excerpt: Excerpt, allowance: int, bounds: _Bounds) -> tuple[Excerpt, int]:
    """With its size in bytes."""
    size = len(_encode(excerpt))
    if size <= min(allowance, bounds.width):
        return excerpt, size  # no part of it can be over a limit
    values = [len(text) for call in excerpt.calls or () for text in (call.args, call.result)]
    values += [len(turn.error) for turn in excerpt.turns]
    prose = (excerpt.output or "", excerpt.log, excerpt.traceback, *excerpt.earlier_outputs)
    width = min(bounds.width, max([*values, 1 + max(map(len, prose)) // _VALUES_PER_ANSWER]))
    most_calls = bounds.calls if size <= allowance else min(bounds.calls, allowance // _BYTES_PER_CALL)
    while True:
        cut = _shortened(excerpt, _Bounds(width, most_calls))
        size = len(_encode(cut))
        if size <= allowance or width * _VALUES_PER_ANSWER <= _NEVER_CUT:
            return cut, size
        width = int(width * 0.8 * allowance / size)


def _shortened(excerpt: Excerpt, bounds: _Bounds) -> Excerpt:
    short, long = bounds.width, bounds.width * _VALUES_PER_ANSWER
    calls = [
        CallExcerpt(_cut(c.name, _LONGEST_NAME), _cut(c.args, short), _cut(c.result, short), c.failed, c.digests)
        for c in (excerpt.calls or ())[: bounds.calls]
    ]
    return replace(
        excerpt,
        output=excerpt.output and _cut(excerpt.output, long),
        earlier_outputs=tuple([_cut(output, long) for output in excerpt.earlier_outputs]),
        calls=excerpt.calls and tuple(calls),
        log=excerpt.log and tail(excerpt.log, long),
        traceback=excerpt.traceback and tail(excerpt.traceback, long),
        turns=tuple([replace(turn, error=_cut(turn.error, short)) if turn.error else turn for turn in excerpt.turns]),
        ignored=excerpt.ignored and tuple([place for place in excerpt.ignored if place < len(calls)]),
    )


def _cut(text: str, limit: int) -> str:
    """Its start and its end, around a gap that says how many characters are missing. It may have been cut before."""
    if len(text) <= max(limit, _NEVER_CUT):
        return text
    start, end, length = text, text, len(text)
    if not text.isascii() and (gap := _GAP.search(text)):
        start, end = text[: gap.start()], text[gap.end() :]
        length = len(start) + int(gap[1].replace(",", "") or 0) + len(end)
    start, end = start[: limit - limit // 4], end[max(len(end) - limit // 4, 0) :]
    return f"{start}[…{length - len(start) - len(end):,} cut…]{end}"
