"""Running a suite from a script or a test."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from eval_core.model.report import Report
from eval_core.model.suite import Suite
from eval_core.pipeline.job import build_job
from eval_core.pipeline.loop import run_job
from eval_core.pipeline.results import replacing_results, write_results
from eval_core.store.folder import load_report, prepare_folder
from eval_core.suite.load import load_suite

__all__ = ["load_report", "load_suite", "run_suite"]


def run_suite(
    suite: Suite | str | os.PathLike[str],
    *,
    baseline: Report | str | os.PathLike[str] | None = None,
    record: bool = False,
    live: bool = False,
    tags: Iterable[str] = (),
    cases: Iterable[str] = (),
    out: str | os.PathLike[str] | None = None,
) -> Report:
    """As `goldgate run`, but it prints nothing and writes files only if `out` is given. Raises `UsageError`."""
    with contextlib.nullcontext() if out is None else replacing_results(Path(out)):
        job = build_job(
            suite,
            mode="record" if record else None,
            baseline=baseline,
            live=live,
            tags=(tags,) if isinstance(tags, str) else tuple(tags),
            names=(cases,) if isinstance(cases, str) else tuple(cases),
        )
        if out is not None:
            prepare_folder(Path(out))
        if _is_in_event_loop():
            with ThreadPoolExecutor(1) as thread:
                results = thread.submit(run_job, job).result()
        else:
            results = run_job(job)
    if out is not None:
        write_results(results, Path(out))
    if results.signal:  # it was held back until the finished trials were safe, and is the caller's to deal with
        signal.raise_signal(results.signal)
    return results.report


def _is_in_event_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False
