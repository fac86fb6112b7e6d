"""How a subcommand ends: the files are written, and the verdict is shown."""

from argparse import Namespace
from collections.abc import Callable, Iterable

from eval_core import console
from eval_core.model.report import Report, exit_code
from eval_core.pipeline.results import Results, write_results
from eval_core.render.terminal import Line, render_terminal
from eval_core.store.reports import REPORT


def deliver(results: Results, options: Namespace, render: Callable[[Report], Iterable[Line]] = render_terminal) -> int:
    report, out = results.report, options.out
    try:
        kept = out and write_results(results, out, options.html_report)
    finally:
        console.show(render(report))
    if kept:
        console.say(f"The recorded report that was in {out} is now {kept}.")
    if out:
        console.say(f"Recorded baseline: {out / REPORT}" if report.recorded else f"Reports: {out / 'report.html'}")
    return exit_code(report)
