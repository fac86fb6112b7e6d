"""Running a suite from a script or a test."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from eval_core.errors import UsageError
from eval_core.job import Job, Stored
from eval_core.model.case import Case
from eval_core.model.report import Report
from eval_core.model.run import Origin
from eval_core.model.storage import require_baseline
from eval_core.model.suite import Suite
from eval_core.outputs import load_report, prepare_folder, write_reports
from eval_core.pipeline import run_job
from eval_core.suite.load import load_suite
from eval_core.suite.validate import case_mistakes, suite_mistakes

__all__ = ["load_report", "load_suite", "run_suite"]


def run_suite(
    suite: Suite | str | os.PathLike[str],
    *,
    baseline: Report | str | os.PathLike[str] | None = None,
    record: bool = False,
    tags: Iterable[str] = (),
    cases: Iterable[str] = (),
    out: str | os.PathLike[str] | None = None,
) -> Report:
    """As `goldgate run`, but it prints nothing and writes files only if `out` is given. Raises `UsageError`."""
    stored = None
    if baseline is not None:
        source = "baseline" if isinstance(baseline, Report) else str(baseline)
        report = baseline if isinstance(baseline, Report) else load_report(baseline)
        stored = Stored(require_baseline(report, source), Origin(), source)
    job = Job(
        suite=_checked(suite) if isinstance(suite, Suite) else load_suite(suite),
        mode="record" if record else "check",
        baseline=stored,
        tags=tuple(tags),
        names=tuple(cases),
    )
    if out is not None:
        prepare_folder(Path(out))
    if _is_in_event_loop():
        with ThreadPoolExecutor(1) as thread:
            report = thread.submit(run_job, job).result()
    else:
        report = run_job(job)
    if out is not None:
        write_reports(report, Path(out))
    return report


def _is_in_event_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


def _checked(suite: Suite) -> Suite:
    """Objects are not validated when they are made, so hold them to the rules of a file."""
    mistakes, cases = [], []
    for case in suite.cases:
        try:
            cases.append(case := msgspec.convert(msgspec.to_builtins(case), Case))
            mistakes += [f"{case.name}: {cause}" for _, cause in case_mistakes(case, suite)]
        except (msgspec.ValidationError, TypeError) as error:
            mistakes.append(f"{case.name}: {error}")
    mistakes += [f"{name}: two cases have this name." for name, n in Counter(c.name for c in cases).items() if n > 1]
    suite = msgspec.structs.replace(suite, root=Path(suite.root).resolve())
    if mistakes := mistakes + [cause for _, cause in suite_mistakes(suite)]:
        raise UsageError("\n".join(mistakes))
    return msgspec.structs.replace(suite, cases=tuple(cases))
