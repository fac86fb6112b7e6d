"""The HTML report: one file that needs no network. The overview is laid out here, and the cases by templates/page/."""

import base64
import hashlib
from typing import NamedTuple
from urllib.parse import urlencode

import msgspec
from jinja2 import Template
from markupsafe import Markup, escape

from eval_core.model.report import Capability, Report
from eval_core.model.text import SPAN, counted, percent, printable, quote, shorten_spans
from eval_core.render import cost_words, replay_words, words
from eval_core.render.advice import advise
from eval_core.render.case_rows import listing
from eval_core.render.templating import asset, template
from eval_core.render.trend import trend_of

MOST_LINES = 30
MOST_BARS = 200

# Each uses only those before it.
_SCRIPTS = "dom address data align values steps conversation trials case search list main"


class Bar(NamedTuple):
    """It has no `width` if nothing in it was judged. `mark` is where the baseline stood."""

    name: str
    figure: str
    width: str | None
    mark: str | None
    fell: bool


class _Worst(NamedTuple):
    name: str
    cause: str
    counts: str


def prose(message: str) -> Markup:
    parts = SPAN.split(printable(shorten_spans(message)))
    spans = [Markup("<code>{}</code>").format(span.strip()) for span in parts[2::3]]
    return Markup().join(escape(text) + span for text, span in zip(parts[::3], [*spans, Markup()], strict=True))


def address(name: str, key: str) -> str:
    return f"#{urlencode({key: name}, errors='replace')}"


def layout() -> Template:
    return template("report.html.j2", prose, printable, address)


def render_html(report: Report) -> list[bytes]:
    """In pieces, so that the cases of a large report are not copied again."""
    script = '"use strict";\n' + "\n".join(asset(f"page/{name}.js") for name in _SCRIPTS.split())
    groups, (runs, charts) = replay_words.live_groups(report), trend_of(report)
    capabilities, worst = words.capabilities(report), words.worst_case(report)
    page = layout().render(
        status=report.verdict.status,
        suite=report.suite_name or report.suite,
        facts=_facts(report),
        headline=words.headline(report),
        also=words.other_reasons(report),
        worst=worst and _Worst(worst.name, *words.cause_and_counts(worst)),
        lead=words.lead(report),
        standing=words.standing(report),
        sameness=replay_words.sameness(report),
        groups=groups[:MOST_LINES],
        more_groups=max(len(groups) - MOST_LINES, 0),
        blocks=[obstacle.detail for obstacle in report.obstacles if obstacle.detail],
        notes=_notes(report),
        advice=advise(report),
        rate=words.rate(report),
        figures=_figures(report),
        bars=[_bar(name, part) for name, part in capabilities[:MOST_BARS]],
        more_bars=max(len(capabilities) - MOST_BARS, 0),
        reasons=words.failure_reasons(report) | {f"triage: {key}": n for key, n in report.summary.triage.items()},
        cost=cost_words.line(report),
        models=cost_words.by_model(report),
        runs=runs,
        charts=charts,
        style=Markup(asset("base.css") + asset("report.css") + asset("case.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    cases, rows, causes = listing(report)
    origin = report.baseline.origin.label if report.baseline else ""
    index = {"rows": rows, "groups": causes, "origin": origin, "reasons": words.REASONS}
    start, middle, end = page.encode().split(b"<!--data-->")
    return [start, _inside_script(index), middle, _inside_script(cases), end]


def _inside_script(value: object) -> bytes:
    """Only these two can end or alter a script element. Escaping every `<` would swell HTML answers sixfold."""
    data = msgspec.json.encode(value)
    return data.replace(b"</", rb"<\/").replace(b"<!", rb"\u003c!") if b"<" in data else data


def _facts(report: Report) -> list[str]:
    commit = report.commit and f"commit {quote(report.commit[:7])}"
    facts = [f"{report.created:%Y-%m-%d %H:%M} UTC", commit, words.baseline(report), words.models(report)]
    return [fact for fact in facts if fact]


def _notes(report: Report) -> list[str]:
    edits = words.edit_lines(report)
    more = [f"{len(edits) - MOST_LINES:,} more edits are in report.json."] if len(edits) > MOST_LINES else []
    return [*edits[:MOST_LINES], *more, *words.notes(report), *filter(None, [words.reach(report)])]


def _figures(report: Report) -> list[str]:
    summary = report.summary
    retried = f", {summary.retries:,} of them after an outage" if summary.retries else ""
    calls = f"{counted(summary.agent_calls, 'call')} of the agent{retried}"
    figures = [words.steadiness(report), calls if summary.agent_calls else ""]
    efforts = []
    for field, spec in (("tool_calls", ",.0f"), ("seconds", ",.1f")):
        now, before = getattr(summary.cost, field), getattr(summary.cost_before, field, None)
        if now >= 0.05 and not summary.errors:
            efforts.append(f"{now:{spec}} {field.replace('_', ' ')}" + (f" (was {before:{spec}})" if before else ""))
    figures.append(f"One trial of every case takes {' and '.join(efforts)}" if efforts else "")
    return [figure for figure in figures if figure]


def _bar(name: str, part: Capability) -> Bar:
    rate, before = part.completion_rate, part.rate_before
    width, mark = (None if share is None else percent(share) for share in (rate, before))
    fell = rate is not None and before is not None and rate < before
    return Bar(name, words.capability_rate(part) + (f", was {mark}" if mark else ""), width, mark, fell)
