"""`goldgate compare` in a terminal, as Markdown and as a page."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from eval_core.model.lineup import Lineup
from eval_core.model.report import CaseResult
from eval_core.model.text import printable, shorten, shorten_spans
from eval_core.render import html, lineup_words, markdown
from eval_core.render.lineup_words import Cell, TableRow
from eval_core.render.templating import asset, template
from eval_core.render.terminal import MOST_ROWS, Line

MARKDOWN_CASES = 100
PAGE_CASES = 1000
MOST_CAPABILITIES = 40

_LONGEST_NAME = 48
_LONGEST_ANSWER = 1000
_STYLES = {"": "bold", "worse": "bold red", "better": "bold green"}


def render_lineup(lineup: Lineup) -> Iterator[Line]:
    """The conclusions come last, where the eye lands."""
    labels = [entrant.label for entrant in lineup.entrants]
    if lineup.splits:
        title = "1 case differs" if len(lineup.splits) == 1 else f"{len(lineup.splits):,} cases differ"
        yield from _table([title, *labels], list(map(lineup_words.split_row, lineup.splits[:MOST_ROWS])))
        if (more := len(lineup.splits) - MOST_ROWS) > 0:
            yield Line(f"... and {more:,} more", "dim")
        yield Line()
    if labels:
        yield from _table(["", *labels], lineup_words.figures(lineup, MOST_ROWS))
        yield Line()
    yield from (Line(shorten_spans(note), "yellow") for note in lineup_words.notes(lineup))
    for conclusion in lineup_words.conclusions(lineup):
        yield Line(conclusion.headline, _STYLES[conclusion.tone])
        yield Line(f"  {conclusion.details}")


def _table(headings: Sequence[str], rows: Sequence[TableRow]) -> Iterator[Line]:
    from rich.cells import cell_len

    def name_of(row: TableRow) -> str:
        name = " ".join(printable(row.name).split())
        name = name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME] + "…"
        name = f"  {name}" if row.is_quoted else name
        return f"{name} ({row.aside})" if row.aside else name

    grid = [list(headings), *([name_of(row), *map(_spelled, row.cells)] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]
    for place, texts in enumerate(grid):
        padded = [text + " " * (width - cell_len(text)) for text, width in zip(texts, widths, strict=True)]
        yield Line("   ".join(padded).rstrip(), "" if place else "bold")


def _spelled(cell: Cell) -> str:
    return f"{cell.figure} ({cell.remark})" if cell.remark else cell.figure


def render_lineup_markdown(lineup: Lineup) -> str:
    shown = lineup.splits[:MARKDOWN_CASES]
    return template("compare.md.j2", markdown.prose, markdown.code, markdown.cell).render(
        lineup=lineup,
        conclusions=lineup_words.conclusions(lineup),
        notes=list(lineup_words.notes(lineup)),
        figures=lineup_words.figures(lineup, MOST_CAPABILITIES),
        splits=[(lineup_words.split_row(results), lineup_words.cause(results)) for results in shown],
    )


def render_lineup_page(lineup: Lineup) -> str:
    shown = lineup.splits[:PAGE_CASES]
    return template("compare.html.j2", html.prose, printable).render(
        lineup=lineup,
        conclusions=lineup_words.conclusions(lineup),
        notes=list(lineup_words.notes(lineup)),
        figures=lineup_words.figures(lineup),
        splits=[(lineup_words.split_row(results), results[0].prompt, map(_sample, results)) for results in shown],
        style=Markup(asset("base.css") + asset("compare.css")),
    )


def _sample(case: CaseResult) -> tuple[str, str]:
    """Why it failed, if it did, and an answer."""
    failed = (trial for trial in case.attempts if trial.outcome == "failed")
    trial = next(failed, None) or case.example or (case.before.example if case.before else None)
    return lineup_words.why_failed(case), shorten(trial.trace.output or "", _LONGEST_ANSWER) if trial else ""
