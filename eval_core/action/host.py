"""`goldgate run` in a workflow's `run:` step: it picks its mode and baseline as the action would."""

import os
from pathlib import Path

from msgspec.structs import replace

from eval_core.action.baselines import with_baseline
from eval_core.action.context import Context, Inputs
from eval_core.action.sandbox import agent_variables
from eval_core.against import on_this_machine
from eval_core.job import Job, Live, folder_of
from eval_core.model.run import Origin


def context_on_host(job: Job) -> Context:
    context = Context(
        Inputs(
            suite=str(job.suite.root / job.suite.file),
            github_token=os.environ["GITHUB_TOKEN"],
            mode="auto" if job.mode == "check" else job.mode,
            name=os.environ.get("GOLDGATE_NAME", ""),
            baseline_workflow=os.environ.get("GOLDGATE_BASELINE_WORKFLOW", ""),
        )
    )
    context.refuse_unsafe_event()
    return context


def for_event(job: Job, context: Context) -> Job:
    return replace(
        job,
        mode=context.mode(is_partial=bool(job.tags or job.names)),
        commit=context.commit,
        folder=folder_of(job.suite, context.event.workspace),
        environment=replace(job.environment, variables=agent_variables(context.inputs.github_token)),
    )


def with_host_baseline(job: Job, context: Context, scratch: Path) -> Job:
    def prepare_base(origin: Origin, commit: str) -> Live | None:
        return on_this_machine(job.suite, context.event.workspace, scratch, job.environment, origin, commit)

    return with_baseline(job, context, scratch, prepare_base)
