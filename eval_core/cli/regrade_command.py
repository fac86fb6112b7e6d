"""`goldgate regrade`."""

from argparse import Namespace

from eval_core.cli.delivery import deliver
from eval_core.pipeline.job import build_job
from eval_core.pipeline.regrade import regrade, require_traces
from eval_core.render.regrade_view import render_regrade
from eval_core.store.folder import load_with_traces, prepare_folder


def execute(options: Namespace) -> int:
    saved, traces = load_with_traces(options.report)
    traces = require_traces(saved, traces, options.report)
    job = build_job(options.suite or saved.suite, python=options.python)
    if options.out:
        prepare_folder(options.out)
    return deliver(regrade(job, saved, traces, options.report), options, render_regrade)
