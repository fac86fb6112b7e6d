"""`goldgate run`."""

import os
from argparse import Namespace
from typing import TYPE_CHECKING

from eval_core import console
from eval_core.cli.delivery import deliver
from eval_core.model.suite import Limits
from eval_core.pipeline.job import Job, build_job
from eval_core.pipeline.results import replacing_results, warm_up
from eval_core.render.terminal import render_listing
from eval_core.runner.server_process import head_start
from eval_core.store.folder import prepare_folder

if TYPE_CHECKING:
    from eval_core.ci.context import Context


def execute(options: Namespace) -> int:
    if options.list:
        console.show(render_listing(_job(options).cases))
        return 0
    with replacing_results(options.out, options.html_report):
        job = _job(options)
        prepare_folder(options.out, options.html_report)
        with head_start(job.suite, job.environment) as server, console.progress() as progress:
            from eval_core.pipeline.loop import Overlap, run_job

            results = run_job(job, Overlap(progress, warm_up, server))
    return deliver(results, options)


def _job(options: Namespace) -> Job:
    return build_job(
        options.suite,
        mode="release" if options.release else "record" if options.record else None,
        baseline=options.baseline,
        against=options.against,
        workflow=_workflow(options),
        tags=tuple(options.tag),
        names=tuple(options.case),
        trials=options.trials,
        shard=options.shard,
        python=options.python,
        limits={key: value for key in Limits.__struct_fields__ if (value := getattr(options, key))},
    )


def _workflow(options: Namespace) -> "Context | None":
    """In a `run:` step with a token, and no baseline of its own, the command picks one as the action would."""
    has_token = os.environ.get("GITHUB_ACTIONS") == "true" and os.environ.get("GITHUB_TOKEN")
    if not has_token or options.list or options.baseline is not None or options.against is not None:
        return None
    from eval_core.ci.context import context_of_run_step

    return context_of_run_step(os.path.abspath(options.suite))
