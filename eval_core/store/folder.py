"""The folder that holds a run's files."""

import contextlib
import fcntl
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from eval_core.errors import UsageError
from eval_core.log import log
from eval_core.model.report import Report
from eval_core.store.recordings import RECORDINGS
from eval_core.store.reports import MAX_REPORT_BYTES, REPORT, decode_report, header_of, require_baseline
from eval_core.store.sealed import SealedFile, sealed_in
from eval_core.store.traces import TRACES

KEPT_BASELINE = "baseline.json"
_BESIDE_A_REPORT = (TRACES, RECORDINGS)


def report_file(path: str | os.PathLike[str]) -> Path:
    return Path(path, REPORT) if os.path.isdir(path) else Path(path)


def load_report(path: str | os.PathLike[str]) -> Report:
    """From a report.json, or the folder that holds one."""
    file = report_file(path)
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


def load_with_files(path: str | os.PathLike[str]) -> tuple[Report, SealedFile | None, SealedFile | None]:
    """With its traces and its recordings."""
    folder = report_file(path).parent
    with _locked(folder, fcntl.LOCK_SH):
        report = load_report(path)
        return report, sealed_in(folder, TRACES, report.traces), recordings_beside(path, report)


def recordings_beside(path: str | os.PathLike[str], report: Report) -> SealedFile | None:
    folder = report_file(path).parent
    try:
        with _locked(folder, fcntl.LOCK_SH):
            found = sealed_in(folder, RECORDINGS, report.recordings)
    except OSError as error:
        log.info("The recordings in %s cannot be read: %s", folder, error.strerror)
        return None
    if report.recordings and not found:
        log.info("The report's own %s is not in %s", RECORDINGS, folder)
    return found


def load_baseline(path: str | os.PathLike[str]) -> tuple[Report, Report | None]:
    """A recording that failed, as in an outage, leaves the one before it in force, and comes second."""
    file = report_file(path)
    with _locked(file.parent, fcntl.LOCK_SH):
        kept = file.with_name(KEPT_BASELINE)
        if file.name == REPORT and kept.is_file() and not file.exists():
            return require_baseline(load_report(kept), str(kept)), None
        report = load_report(path)
        if report.recorded or not kept.is_file():
            return require_baseline(report, str(path)), None
        if report.records:
            return require_baseline(load_report(kept), str(kept)), report
    raise UsageError(f"{path}: this report was made without --record. The recorded one that it replaced is {kept}.")


def withdraw(out: Path, rendered: Iterable[Path], moves_baseline: bool) -> None:
    """Takes away an earlier run's verdict. A recording stays, even one that failed, since later runs go by it."""
    with _locked(out, fcntl.LOCK_EX), contextlib.suppress(OSError):  # `prepare_folder` names such trouble
        header = header_of((out / REPORT).read_bytes())
        if not header.format:
            return  # the folder is someone else's
        is_recording = header.mode != "check" and not header.shard
        stored = () if is_recording else (REPORT, *_BESIDE_A_REPORT)
        for path in (*rendered, *(out / name for name in stored)):
            path.unlink(missing_ok=True)
        if moves_baseline:
            _keep_baseline(out)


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


def write_files(out: Path, files: Iterable[tuple[Path, Iterable[bytes]]], is_baseline: bool) -> Path | None:
    """All or none, so that they stay one run's. Returns where an earlier baseline was moved to, if one was."""
    partials: dict[Path, Path] = {}
    with _locked(out, fcntl.LOCK_EX):
        try:
            for path, pieces in files:
                # One fixed name, so that what a killed run left is cleared by the next. "x" never follows a link.
                partials[path] = partial = path.with_name(f".{path.name}.partial")
                partial.parent.mkdir(parents=True, exist_ok=True)
                partial.unlink(missing_ok=True)
                with partial.open("xb") as file:
                    file.writelines(pieces)
            kept = None if is_baseline else _keep_baseline(out)
            for name in _BESIDE_A_REPORT:
                (out / name).unlink(missing_ok=True)
            for path, partial in partials.items():
                partial.replace(path)
            return kept
        finally:
            for partial in partials.values():
                partial.unlink(missing_ok=True)


def _keep_baseline(out: Path) -> Path | None:
    """A recorded report is not lost to an unrecorded one."""
    if not (out / REPORT).is_file() or not header_of((out / REPORT).read_bytes()).recorded:
        return None
    for name in _BESIDE_A_REPORT:
        kept = out / f"baseline.{name}"
        kept.unlink(missing_ok=True)
        if (out / name).is_file():
            (out / name).replace(kept)
    return (out / REPORT).replace(out / KEPT_BASELINE)


@contextlib.contextmanager
def _locked(folder: Path, kind: int) -> Iterator[None]:
    """Against other commands in the same folder. Where it cannot be had, as on some network disks, we go on."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, kind)
        yield
