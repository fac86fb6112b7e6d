"""`goldgate run`."""

import os
from argparse import Namespace
from contextlib import nullcontext
from typing import TYPE_CHECKING

from eval_core import console
from eval_core.capture import authority
from eval_core.render.terminal import render_listing
from eval_core.runner.server_process import ServerProcess, head_start

if TYPE_CHECKING:
    from eval_core.ci.context import Context
    from eval_core.pipeline.job import Job


def execute(options: Namespace) -> int:
    if options.list:
        console.show(render_listing(_job(options).cases))
        return 0
    authority.make_ahead()
    # The worker starts while we import the rest and read the suite, but never with a workflow's token.
    with nullcontext() if _is_workflow_step(options) else head_start(options.suite, options.python) as server:
        return _run(options, server)


def _run(options: Namespace, server: ServerProcess | None) -> int:
    from eval_core.cli.delivery import deliver
    from eval_core.pipeline.loop import Overlap, run_job
    from eval_core.pipeline.results import replacing_results, warm_up
    from eval_core.store.folder import prepare_folder

    with replacing_results(options.out, options.html_report):
        job = _job(options)
        prepare_folder(options.out, options.html_report)
        with console.progress() as progress:
            results = run_job(job, Overlap(progress, warm_up, server))
    return deliver(results, options)


def _job(options: Namespace) -> "Job":
    from eval_core.model.suite import Limits
    from eval_core.pipeline.job import build_job

    return build_job(
        options.suite,
        mode="release" if options.release else "record" if options.record else None,
        baseline=options.baseline,
        against=options.against,
        workflow=_workflow(options),
        tags=tuple(options.tag),
        names=tuple(options.case),
        live=options.live,
        trials=options.trials,
        shard=options.shard,
        python=options.python,
        limits={key: value for key in Limits.__struct_fields__ if (value := getattr(options, key))},
    )


def _is_workflow_step(options: Namespace) -> bool:
    """In a `run:` step with a token, and no baseline of its own, the command picks one as the action would."""
    has_token = os.environ.get("GITHUB_ACTIONS") == "true" and os.environ.get("GITHUB_TOKEN")
    return bool(has_token) and not options.list and options.baseline is None and options.against is None


def _workflow(options: Namespace) -> "Context | None":
    if not _is_workflow_step(options):
        return None
    from eval_core.ci.context import context_of_run_step

    return context_of_run_step(os.path.abspath(options.suite))
