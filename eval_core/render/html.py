"""The HTML report: one file that needs no network. The overview is laid out here, and the cases by report.js."""

import base64
import hashlib
from typing import NamedTuple

import msgspec
from jinja2 import Template
from markupsafe import Markup, escape

from eval_core.model.report import Report
from eval_core.model.run import Point
from eval_core.model.text import SPAN, percent, printable, shorten_spans
from eval_core.render import cost_words, replay_words, words
from eval_core.render.advice import advise
from eval_core.render.templating import asset, template

MOST_LINES = 30

_TREND_WIDTH, _TREND_HEIGHT = 300, 80


class Bar(NamedTuple):
    name: str
    figure: str
    width: str
    mark: str | None = None


class Dot(NamedTuple):
    x: float
    y: float
    title: str


def prose(message: str) -> Markup:
    parts = SPAN.split(printable(shorten_spans(message)))
    spans = [Markup("<code>{}</code>").format(span.strip()) for span in parts[2::3]]
    return Markup().join(escape(text) + span for text, span in zip(parts[::3], [*spans, Markup()], strict=True))


def layout() -> Template:
    return template("report.html.j2", prose)


def render_html(report: Report) -> list[bytes]:
    """In pieces, so that the cases of a large report are not copied again."""
    script, edits = asset("report.js"), words.edit_lines(report)
    trend, groups = _trend(report), replay_words.live_groups(report)
    page = layout().render(
        status=report.verdict.status,
        icon=words.ICONS[report.verdict.status],
        suite=printable(report.suite_name or report.suite),
        when=report.created.strftime("%Y-%m-%d %H:%M UTC"),
        commit=(report.commit or "")[:7],
        headline=words.headline(report),
        lines=[
            *advise(report).steps,
            *(f"Also: {reason}" for reason in report.verdict.reasons[1:]),
            f"{words.rate(report)} · {words.baseline(report)}",
            *filter(None, [replay_words.sameness(report), cost_words.line(report)]),
            *edits[:MOST_LINES],
            *([f"{len(edits) - MOST_LINES:,} more edits are in report.json."] if len(edits) > MOST_LINES else []),
            *report.verdict.notes,
            *cost_words.unobserved(report),
        ],
        groups=[group._replace(lines=printable(group.lines)) for group in groups[:MOST_LINES]],
        more_groups=max(len(groups) - MOST_LINES, 0),
        blocks=[printable(obstacle.detail) for obstacle in report.obstacles if obstacle.detail],
        accept=printable(advise(report).accept),
        figures=_figures(report),
        charts={"Pass rate by capability": _capabilities(report), "Why cases failed": _reasons(report)},
        models={printable(name): figures for name, figures in cost_words.by_model(report).items()},
        trend=trend,
        trend_line=" ".join(f"{dot.x},{dot.y}" for dot in trend),
        style=Markup(asset("report.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    cases = sorted(report.cases, key=words.rank)
    data = {"cases": cases, "labels": list(map(words.label, cases)), "suite": report.suite}
    before, after = page.encode().split(b"<!--cases-->")
    return [before, _inside_script(msgspec.json.encode(data)), after]


def _inside_script(data: bytes) -> bytes:
    """Only these two can end or alter a script element. Escaping every `<` would swell HTML answers sixfold."""
    return data.replace(b"</", rb"<\/").replace(b"<!", rb"\u003c!") if b"<" in data else data


def _figures(report: Report) -> dict[str, str]:
    summary = report.summary
    figures = {"Cases passed": f"{summary.passed:,} of {summary.total:,}", "Agent calls": f"{summary.agent_calls:,}"}
    figures |= {f"pass^{k}": percent(chance) for k, chance in summary.pass_k.items() if k in (1, len(summary.pass_k))}
    if cost := summary.round_cost:
        was = "" if cost.tokens_before is None else f" (was {cost.tokens_before:,.0f})"
        figures["Tokens a round"] = f"{'' if cost.is_whole else 'at least '}{cost.tokens:,.0f}{was}"
    elif summary.cost.tokens:
        figures["Tokens a round"] = f"{summary.cost.tokens:,.0f}"
    for field, spec in (("tool_calls", ",.0f"), ("seconds", ",.1f")):
        now, before = getattr(summary.cost, field), getattr(summary.cost_before, field, None)
        if now or before:
            was = "" if before is None else f" (was {before:{spec}})"
            figures[f"{field.replace('_', ' ').capitalize()} a round"] = f"{now:{spec}}{was}"
    return figures


def _capabilities(report: Report) -> list[Bar]:
    def bar(name: str, rate: float, before: float | None) -> Bar:
        mark = None if before is None else percent(before)
        return Bar(printable(name), percent(rate) + (f", was {mark}" if mark else ""), percent(rate), mark)

    summary = report.summary
    parts = [bar(name, part.completion_rate or 0, part.rate_before) for name, part in summary.capabilities.items()]
    return [bar("All cases", summary.rate or 0, summary.rate_before), *parts]


def _reasons(report: Report) -> list[Bar]:
    summary = report.summary
    counts = summary.failure_reasons | {f"triage: {label}": count for label, count in summary.triage.items()}
    return [Bar(printable(name), f"{count:,}", percent(count / max(counts.values()))) for name, count in counts.items()]


def _trend(report: Report) -> list[Dot]:
    points = list(report.trend)
    if points and not report.recorded and report.summary.rate is not None and not (report.partial or report.shard):
        points.append(Point(report.created, report.summary.rate, "this run"))
    return [
        Dot(
            round(_TREND_WIDTH * index / (len(points) - 1), 1),
            round(_TREND_HEIGHT * (1 - point.rate), 1),
            f"{percent(point.rate)} on {point.created:%Y-%m-%d} {(point.commit or '')[:8]}".strip(),
        )
        for index, point in enumerate(points if len(points) > 1 else ())
    ]
