"""The files that every run writes for people and tools to read."""

from collections.abc import Callable, Iterator

from eval_core.model.report import Report
from eval_core.render import FILES, PAGE, badge, html, junit, markdown

_RENDERERS: dict[str, Callable[[Report], list[bytes]]] = {
    "junit.xml": lambda report: [junit.render_junit(report).encode()],
    "comment.md": lambda report: [markdown.render_comment(report).encode()],
    PAGE: html.render_html,
    "badge.svg": lambda report: [badge.render_badge_svg(report).encode()],
    "badge.json": lambda report: [badge.render_badge_json(report).encode()],
}


def render_files(report: Report) -> Iterator[tuple[str, list[bytes]]]:
    return ((name, _RENDERERS[name](report)) for name in FILES)


def compile_templates() -> None:
    markdown.layout()
    html.layout()
