"""`goldgate regrade`."""

from argparse import Namespace
from functools import partial
from pathlib import Path

from eval_core.cli.delivery import deliver
from eval_core.errors import UsageError
from eval_core.pipeline.job import build_job
from eval_core.pipeline.regrade import regrade, require_traces
from eval_core.render.regrade_view import render_regrade
from eval_core.store.folder import load_with_files, prepare_folder, report_file
from eval_core.store.traces import TRACES


def execute(options: Namespace) -> int:
    source, out = options.report, options.out
    folder = report_file(source).parent
    if source.endswith(TRACES):
        raise UsageError(f"{source}: these are the traces alone. Pass their folder: `goldgate regrade {folder}`.")
    saved, traces, _ = load_with_files(source)
    traces = require_traces(saved, traces, source)
    if out and out.exists() and out.samefile(folder):
        raise UsageError(f"--out {out}: this would replace the report and traces being regraded. Name another folder.")
    if not options.suite and not Path(saved.suite).is_file():
        raise UsageError(
            f"{source}: this report was made from {saved.suite}, which is not in this directory. "
            f"Give the suite's path too: `goldgate regrade {source} path/to/{Path(saved.suite).name}`."
        )
    job = build_job(options.suite or saved.suite, python=options.python)
    if out:
        prepare_folder(out)
    names = {case.name for case in job.suite.cases}
    removed = [case.name for case in saved.cases if case.name not in names]
    return deliver(regrade(job, saved, traces, source), options, partial(render_regrade, removed=removed))
