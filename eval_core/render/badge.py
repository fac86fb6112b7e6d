"""The badge, as an SVG and as a Shields endpoint."""

import json

from eval_core.model.report import Report
from eval_core.render.templating import asset

LABEL = "goldgate"

_COLOURS = {"passed": "1a7f37", "blocked": "cf222e", "inconclusive": "9a6700"}
_LETTER_WIDTH = 6.4
_PADDING = 12


def _message(report: Report) -> str:
    """The passes of an average round, so that a run with more trials does not look better or worse."""
    rated = [case.rated for case in report.cases if case.rated.trials]
    unrated = report.summary.total - report.summary.skipped - len(rated)
    status = f"{report.verdict.status} (partial)" if report.partial else report.verdict.status
    if not rated:
        return f"{status}, nothing judged"
    score = f"{status} {round(sum(tally.rate for tally in rated))}/{len(rated)}"
    return f"{score}, {unrated} not judged" if unrated > 0 else score


def render_badge_json(report: Report) -> str:
    colour = _COLOURS[report.verdict.status]
    return json.dumps({"schemaVersion": 1, "label": LABEL, "message": _message(report), "color": colour}) + "\n"


def render_badge_svg(report: Report) -> str:
    message = _message(report)
    left, right = (round(len(text) * _LETTER_WIDTH) + _PADDING for text in (LABEL, message))
    return asset("badge.svg").format(
        label=LABEL,
        message=message,
        colour=_COLOURS[report.verdict.status],
        width=left + right,
        left=left,
        label_x=left / 2,
        message_x=left + right / 2,
    )
