"""A report with its whole traces and its recordings, and writing them."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from eval_core.gate.decide import decide
from eval_core.model.report import Report
from eval_core.model.run import Obstacle
from eval_core.render import FILES, PAGE
from eval_core.store import reports
from eval_core.store.folder import withdraw, write_files
from eval_core.store.recordings import RECORDINGS
from eval_core.store.sealed import SealedFile
from eval_core.store.traces import TRACES


class Results(NamedTuple):
    """`signal` is the one that cancelled the run, if any did."""

    report: Report
    traces: SealedFile | None
    recordings: SealedFile | None = None
    signal: int | None = None


def results_of(report: Report, traces: SealedFile | None, recordings: SealedFile | None = None) -> Results:
    """A report that no later run could read is not left to stand as a baseline."""
    if report.records and len(reports.encode_report(report)) > reports.MAX_REPORT_BYTES:
        reason = f"the report is over {reports.MAX_REPORT_BYTES >> 20} MB, which no later run could read"
        report = decide(replace(report, obstacles=(*report.obstacles, Obstacle(f"{reason}; split the suite"))))
    if not (report.recorded or (report.records and report.shard)):
        recordings = None
    report = replace(report, traces=traces and traces.digest, recordings=recordings and recordings.digest)
    return Results(report, traces, recordings)


def write_results(results: Results, out: Path, html: Path | None = None) -> Path | None:
    """Returns where the folder's earlier baseline was moved to, if it was."""
    from eval_core.render.files import render_files

    def files() -> Iterator[tuple[Path, Iterable[bytes]]]:
        yield out / reports.REPORT, [reports.encode_report(results.report)]
        if results.traces:
            yield out / TRACES, results.traces.blocks()
        if results.recordings:
            yield out / RECORDINGS, results.recordings.blocks()
        for name, pieces in render_files(results.report):
            yield out / name, pieces
            if html and name == PAGE and html.resolve() != (out / name).resolve():
                yield html, pieces

    return write_files(out, files(), is_baseline=results.report.recorded)


@contextlib.contextmanager
def replacing_results(out: Path, html: Path | None = None) -> Iterator[None]:
    """Around a run, so that the last one's files cannot pass for its own if it fails or is killed."""
    withdraw_results(out, html, moves_baseline=False)
    try:
        yield
    except BaseException:
        withdraw_results(out, html)
        raise


def withdraw_results(out: Path, html: Path | None = None, moves_baseline: bool = True) -> None:
    withdraw(out, [*(out / name for name in FILES), *([html] if html and html.is_file() else [])], moves_baseline)


def warm_up() -> None:
    """The renderers are slow to import and compile, so this is best done while waiting for something else."""
    from eval_core.render import files

    files.compile_templates()
