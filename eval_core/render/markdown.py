"""The pull request comment and the job summary. Any text in a report may be hostile, so all of it passes a filter."""

import re
from difflib import SequenceMatcher
from itertools import chain, repeat
from typing import NamedTuple
from unicodedata import bidirectional

from jinja2 import Template

from eval_core.model.report import CaseResult, Report
from eval_core.model.tally import Tally
from eval_core.model.text import SPAN, fenced, listed, printable, quote, shorten, shorten_spans
from eval_core.model.trial import Excerpt
from eval_core.render import cost_words, replay_words, words
from eval_core.render.advice import advise
from eval_core.render.grouping import unjudged_together
from eval_core.render.templating import template

# Under GitHub's limits, with room for the marker that finds the comment again.
COMMENT_BYTES = 64_000
SUMMARY_BYTES = 1_000_000
COMMENT_ROWS = 40
SUMMARY_ROWS = 1000
ROWS_PER_DETAIL = 4
MOST_DIAGNOSES = 3

_LONGEST_MESSAGE = 1500
_LONGEST_BLOCK = 4000
_LONGEST_CALL = 160
_MOST_CALLS = 20
_MOST_NAMES = 5
# A dollar sign between a space and a digit cannot close a formula.
_PLAIN_WORDS = re.compile(r"(?!.*(://|www\.|gh-\d))(?:[A-Za-z0-9 ,.;:%()/'=…·-]|(?<= )\$(?=\d))*", re.IGNORECASE)


class Shown(NamedTuple):
    items: list[object]
    left_out: int


def prose(message: str) -> str:
    """One of our sentences. If anything outside its code spans could be markup, all of it becomes one span."""
    message = shorten(shorten_spans(shorten(message, 20 * _LONGEST_MESSAGE)), _LONGEST_MESSAGE)
    if not _PLAIN_WORDS.fullmatch(SPAN.sub(" ", message)):
        return _isolated(quote(message))
    return SPAN.sub(lambda span: _isolated(quote(span[2])), message)


def code(text: str) -> str:
    return _isolated(shorten_spans(quote(text)))


def _isolated(span: str) -> str:
    """Right-to-left text keeps its own order, and leaves its neighbours in theirs."""
    is_right_to_left = not span.isascii() and any(bidirectional(letter) in ("R", "AL") for letter in span)
    return f"\u2068{span}\u2069" if is_right_to_left else span


def cell(markdown: str) -> str:
    return markdown.replace("|", "\\|")


def block(text: str, language: str = "text") -> str:
    text, fence = fenced(printable(shorten(text, _LONGEST_BLOCK)), least=3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def layout() -> Template:
    return template("comment.md.j2", prose, code, cell, block)


def render_comment(report: Report, link: str | None = None) -> str:
    return _render_within(report, link, COMMENT_ROWS, COMMENT_BYTES)


def render_summary(report: Report, link: str | None = None) -> str:
    return _render_within(report, link, SUMMARY_ROWS, SUMMARY_BYTES)


def _render_within(report: Report, link: str | None, rows: int, most_bytes: int) -> str:
    changed, quiet = words.changed_cases(report), words.quiet_failures(report)
    grouped = unjudged_together(changed)
    failing = [case for case, *_ in grouped if case.status != "passed" and not words.met_outage(case)]
    edits = words.edit_lines(report)
    lead, sameness = words.lead(report), list(filter(None, [replay_words.sameness(report)]))
    is_calm = lead == words.standing(report)  # after a failure's cause, sameness would read as part of it
    advice, is_clean = advise(report), is_calm and report.verdict.status == "passed"
    constant = {
        "icon": words.ICONS[report.verdict.status],
        "headline": words.headline(report),
        "lead": " · ".join([lead, *sameness, *(advice.steps if is_clean else ())]) if is_calm else lead,
        "rate": words.rate(report),
        "baseline": " · ".join(filter(None, [words.baseline(report), words.models(report)])),
        "costs": [*([] if is_calm else sameness), *cost_words.summary(report), *cost_words.price_hint(report)],
        "suite": report.suite_name or (report.suite if report.suite != "goldgate.yaml" else None),
        "link": link,
        "reach": words.reach(report),
        "rerun": words.first_rerun(report, changed),
        "steps": () if is_clean else advice.steps,
        "accept": advice.accept,
        "where": advice.where,
        "detail": next((obstacle.detail[-_LONGEST_BLOCK:] for obstacle in report.obstacles if obstacle.detail), None),
    }
    remarks = words.other_reasons(report)
    notes, groups = words.notes(report), replay_words.live_groups(report)
    unfolded = min(sum(group.blocks for group in groups), MOST_DIAGNOSES)
    while True:
        shown_groups = groups[: rows // ROWS_PER_DETAIL]
        text = layout().render(
            **constant,
            remarks=Shown([*remarks[:rows], *edits[:rows], *notes[:rows]], max(0, len(edits) - rows)),
            changed=Shown([_row(*group) for group in grouped[:rows]], max(0, len(grouped) - rows)),
            quiet=Shown([_row(case) for case in quiet[:rows]], max(0, len(quiet) - rows)),
            diagnoses=shown_groups[:unfolded],
            groups=Shown([*shown_groups[unfolded:]], len(groups) - len(shown_groups)),
            quiet_count=len(quiet),
            details=[_detail(case) for case in failing[: rows // ROWS_PER_DETAIL] if case.attempts],
        )
        if not rows or len(text.encode()) <= most_bytes:
            return text
        rows = rows * 3 // 4


def _row(case: CaseResult, *alike: CaseResult) -> dict[str, object]:
    record = Tally() if alike else words.before(case)
    example = case.before.showing if case.same and case.before else case.example
    return {
        "names": listed([one.name for one in (case, *alike)], _MOST_NAMES) if alike else quote(case.name),
        "label": words.label(case) + (", critical" if case.severity == "critical" else ""),
        "before": f"{record.passes}/{record.trials}" if record.trials else "–",
        "now": "same" if case.same else f"{case.passes}/{case.trials}" if case.trials else "–",
        "cause": example.message if example else "",
    }


def _detail(case: CaseResult) -> dict[str, object]:
    trial = case.attempts[words.shown_trial(case) or 0]
    example = case.before and case.before.example
    # A trial that was not judged may have broken off, so the calls that it lacks mean nothing.
    before = example.trace if example and example.trace.calls is not None and trial.outcome != "error" else None
    calls, (title, answer) = _call_changes(before or trial.trace, trial.trace), words.answer_at_fault(trial)
    return {
        "name": case.name,
        "failed": [check for check in trial.checks if check.outcome != "passed"][:5],
        "calls": calls,
        "calls_differ": any(line.startswith(("-", "+")) for line in calls.split("\n")),
        "answer_title": title.capitalize(),
        "output": shorten(answer or "", 600),
        "traceback": trial.trace.traceback[-1200:],
    }


def _calls(trace: Excerpt, by_digest: bool) -> tuple[list[str], list[object]]:
    """A line for each, and what tells it from another. Arguments that were cut may look alike and still differ."""
    calls = trace.calls or ()
    lines = [f"{call.name} {call.args}".strip().replace("\n", " ") for call in calls]
    return lines, [(call.name, (by_digest and call.digests and call.digests[0]) or call.args) for call in calls]


def _call_changes(earlier: Excerpt, trace: Excerpt) -> str:
    if trace.calls is None:
        return ""
    by_digest = bool(earlier.turns and trace.turns)
    (before, old_keys), (now, new_keys) = _calls(earlier, by_digest), _calls(trace, by_digest)
    lines = []
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_keys, new_keys, False).get_opcodes():
        old, new = before[old_start:old_end], now[new_start:new_end]
        if kind != "equal":
            lines += [f"- {_around(line, rival)}" for line, rival in zip(old, chain(new, repeat("")), strict=False)]
            lines += [f"+ {_around(line, rival)}" for line, rival in zip(new, chain(old, repeat("")), strict=False)]
        elif len(new) > 4 and len(now) > _MOST_CALLS // 2:
            lines += [f"  {_around(new[0])}", f"  … {len(new) - 2} more calls", f"  {_around(new[-1])}"]
        else:
            lines += [f"  {_around(line)}" for line in new]
    more = [f"  … {len(lines) - _MOST_CALLS} more lines"] if len(lines) > _MOST_CALLS else []
    unkept = trace.tool_calls - len(now)
    uncompared = [f"  … {unkept:,} more calls, which were not compared"] if unkept > 0 else []
    return "\n".join(lines[:_MOST_CALLS] + more + uncompared)


def _around(line: str, rival: str = "") -> str:
    """Short, but with the place where it first differs from its rival."""
    alike = next((place for place, pair in enumerate(zip(line, rival, strict=False)) if pair[0] != pair[1]), 0)
    if alike > _LONGEST_CALL * 3 // 4:
        line = f"{line[: _LONGEST_CALL // 4]}…{line[alike - _LONGEST_CALL // 4 :]}"
    return line if len(line) <= _LONGEST_CALL else line[:_LONGEST_CALL] + "…"


def render_usage_error(message: str) -> str:
    return f"{words.ICONS['blocked']} **Not run: the suite or its settings have mistakes**\n\n{block(message)}\n"
