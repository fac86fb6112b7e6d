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
from eval_core.model.report import Report
from eval_core.model.run import Origin
from eval_core.model.storage import require_baseline
from eval_core.model.suite import Suite, SuiteSettings
from eval_core.outputs import load_baseline, load_report, prepare_folder, write_reports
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
    if isinstance(baseline, Report):
        stored = Stored(require_baseline(baseline, "baseline"), Origin(), "baseline")
    elif baseline is not None:
        stored = Stored(load_baseline(baseline), Origin(), str(baseline))
    job = Job(
        suite=_checked(suite) if isinstance(suite, Suite) else load_suite(suite),
        mode="record" if record else "check",
        baseline=stored,
        tags=(tags,) if isinstance(tags, str) else tuple(tags),
        names=(cases,) if isinstance(cases, str) else tuple(cases),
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
    try:
        fields = {name: msgspec.to_builtins(getattr(suite, name)) for name in SuiteSettings.__struct_fields__}
        settings = msgspec.convert(fields, SuiteSettings)
    except (msgspec.ValidationError, TypeError) as error:
        raise UsageError(f"The suite is wrong: {error}. Functions are named as text, module:name.") from None
    suite = msgspec.structs.replace(suite, **msgspec.structs.asdict(settings), root=Path(suite.root).resolve())
    mistakes = [f"{case.name}: {cause}" for case in suite.cases for _, cause in case_mistakes(case, suite)]
    names = Counter(case.name for case in suite.cases)
    mistakes += [f"{name}: two cases have this name." for name, count in names.items() if count > 1]
    if mistakes := mistakes + [cause for _, cause in suite_mistakes(suite)]:
        raise UsageError("\n".join(mistakes))
    return suite
