"""Reading and writing report files."""

import os
from pathlib import Path

from eval_core.errors import UsageError
from eval_core.model.report import Report
from eval_core.model.storage import MAX_REPORT_BYTES, decode_report, is_recorded, require_baseline

REPORT = "report.json"
KEPT_BASELINE = "baseline.json"


def load_report(path: str | os.PathLike[str]) -> Report:
    """From a report.json, or the folder that holds one."""
    file = Path(path, REPORT) if os.path.isdir(path) else Path(path)
    try:
        if file.stat().st_size > MAX_REPORT_BYTES:
            raise UsageError(
                f"{file}: this is over {MAX_REPORT_BYTES >> 20} MB, the limit for a report. Split the suite."
            )
        return decode_report(file.read_bytes(), str(file))
    except OSError as error:
        raise UsageError(
            f"{file}: {error.strerror}. A report is made by `goldgate run`; a baseline needs --record."
        ) from None


def load_baseline(path: str | os.PathLike[str]) -> Report:
    report = load_report(path)
    kept = Path(path if os.path.isdir(path) else Path(path).parent, KEPT_BASELINE)
    if report.recorded or not kept.is_file():
        return require_baseline(report, str(path))
    if report.records:  # a recording that failed, as in an outage, leaves the one before it in force
        return require_baseline(load_report(kept), str(kept))
    raise UsageError(f"{path}: this report was made without --record. The recorded one that it replaced is {kept}.")


def prepare_folder(out: Path, html: Path | None = None) -> None:
    """Before any trial is paid for."""
    if html and html.is_dir():
        raise UsageError(f"--html-report {html}: this is a folder. Give a file's name.")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{out}: the reports cannot go here: {error.strerror}. Choose another --out.") from None
    if not os.access(out, os.W_OK):
        raise UsageError(f"{out}: this folder cannot be written to. Choose another --out.")


def write_reports(report: Report, out: Path, html: Path | None = None) -> Path | None:
    """A recorded report is not lost to an unrecorded one: it is moved aside, and its new path is returned."""
    from eval_core.render.files import render_files

    kept = None
    if not report.recorded and (out / REPORT).is_file() and is_recorded((out / REPORT).read_bytes()):
        kept = (out / REPORT).replace(out / KEPT_BASELINE)
    for name, pieces in render_files(report):
        write_atomically(out / name, pieces)
        if html and name == "report.html":
            html.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(html, pieces)
        pieces.clear()
    return kept


def warm_up() -> None:
    """The renderers are slow to import and compile, so this is best done while waiting for something else."""
    from eval_core.render import files

    files.compile_templates()


def write_atomically(path: Path, pieces: list[bytes]) -> None:
    # One fixed name, so that what a killed run left is cleared by the next. "x" never writes through a link.
    partial = path.with_name(f".{path.name}.partial")
    partial.unlink(missing_ok=True)
    try:
        with partial.open("xb") as file:
            file.writelines(pieces)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
