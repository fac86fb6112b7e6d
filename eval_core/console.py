"""Writing to a terminal or a CI log."""

import contextlib
import logging
import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator

from eval_core.log import log
from eval_core.model.text import printable
from eval_core.render.terminal import Line

SECONDS_BETWEEN_LINES = 10

# What GitHub's and Azure's runners would obey.
_COMMAND = re.compile(r"^\s*:(?=:)|##(?=\[|vso\[)", re.MULTILINE)


def inert(text: str) -> str:
    return _COMMAND.sub(r"\g<0> ", printable(text))


def show(lines: Iterable[Line]) -> None:
    if not sys.stdout.isatty():
        print(inert("\n".join(line.text for line in lines)), flush=True)
        return
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    for line in lines:
        console.print(inert(line.text), style=line.style or None)


def say(text: str) -> None:
    show([Line(text)])


def write(text: str) -> None:
    """It need not end its line."""
    print(inert(text), end="", flush=True)


def complain(text: str) -> None:
    print(inert(text), file=sys.stderr, flush=True)


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain("\n".join(f"goldgate: {line}" for line in record.getMessage().splitlines()))


def show_log(is_verbose: bool = False) -> None:
    """GitHub sets RUNNER_DEBUG when a job is run again with debug logging."""
    if is_verbose or os.environ.get("RUNNER_DEBUG") == "1":
        log.addHandler(_LogHandler())
        log.setLevel(logging.INFO)


def report_fault() -> None:
    """For a bug of ours, which must not leave with Python's own exit code, since that reads as "blocked"."""
    complain(f"{traceback.format_exc()}This is a fault in goldgate. Please report it.")


@contextlib.contextmanager
def progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and a plain line now and then elsewhere."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

        columns = ("Trials", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task("", total=None)
            yield lambda done, planned: bar.update(task, completed=done, total=planned)
        return
    due = 0.0

    def note(done: int, planned: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + SECONDS_BETWEEN_LINES
            complain(f"Trials: {done:,} of {planned:,} done")

    yield note
