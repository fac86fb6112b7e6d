"""The recorded runs as charts and as a table."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from eval_core.model.report import Report
from eval_core.model.run import Point
from eval_core.model.text import dollars, percent, printable

_WIDTH, _HEIGHT = 240, 56
_RATE_STEP = 0.05


class TrendRow(NamedTuple):
    day: str
    commit: str
    rate: str
    cost: str


class Dot(NamedTuple):
    x: float
    y: float
    title: str


class Chart(NamedTuple):
    """`top` and `bottom` label the ends of its scale."""

    title: str
    top: str
    bottom: str
    dots: list[Dot]

    @property
    def line(self) -> str:
        return " ".join(f"{dot.x},{dot.y}" for dot in self.dots)


def trend_of(report: Report) -> tuple[list[TrendRow], list[Chart]]:
    """Oldest first. This run is the last, if it has a rate for the whole suite."""
    points, summary = list(report.trend), report.summary
    is_whole = summary.rate is not None and not (summary.errors or report.partial or report.shard)
    if points and is_whole and not report.recorded:
        points.append(summary.point(report))
    in_dollars = any(point.dollars is not None for point in points)
    costs = [point.dollars if in_dollars else point.tokens for point in points]
    spell = dollars if in_dollars else _tokens
    rows = [_row(point, "" if cost is None else spell(cost)) for point, cost in zip(points, costs, strict=True)]
    if rows and is_whole:
        rows[-1] = rows[-1]._replace(commit="this run")
    rates, charts = [point.rate for point in points], []
    if len(rates) > 1:
        charts.append(_chart("Pass rate", rates, _rate_scale(rates), percent, rows))
    if len(known := [cost for cost in costs if cost is not None]) > 1 and max(known):
        charts.append(_chart("Cost of one trial of every case", costs, (0, max(known)), spell, rows))
    return rows, charts


def _tokens(count: float) -> str:
    return f"{count / 1000:,.0f}k tokens" if count >= 10_000 else f"{count:,.0f} tokens"


def _row(point: Point, cost: str) -> TrendRow:
    return TrendRow(f"{point.created:%Y-%m-%d}", printable((point.commit or "")[:7]), percent(point.rate), cost)


def _rate_scale(rates: list[float]) -> tuple[float, float]:
    """The whole steps that enclose them, and at least two."""
    low, high = math.floor(round(min(rates) / _RATE_STEP, 6)), math.ceil(round(max(rates) / _RATE_STEP, 6))
    low = max(min(low, high - 2), 0)
    return low * _RATE_STEP, max(high, low + 2) * _RATE_STEP


def _chart(
    title: str,
    values: Sequence[float | None],
    scale: tuple[float, float],
    spell: Callable[[float], str],
    rows: list[TrendRow],
) -> Chart:
    low, high = scale
    dots = [
        Dot(
            round(_WIDTH * place / (len(values) - 1), 1),
            round(_HEIGHT * (high - value) / (high - low), 1),
            " · ".join(filter(None, [spell(value), row.day, row.commit])),
        )
        for place, (value, row) in enumerate(zip(values, rows, strict=True))
        if value is not None
    ]
    return Chart(title, spell(high), spell(low), dots)
