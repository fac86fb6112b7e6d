"""A report as text, for each place that people read it. All pure; templates only lay out."""

PAGE = "report.html"
FILES = ("junit.xml", "comment.md", PAGE, "badge.svg", "badge.json")
