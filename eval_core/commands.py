"""What each subcommand does. Modules that only some paths need are imported on those paths, to start quickly."""

import contextlib
import os
import tempfile
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from eval_core import console, git, outputs
from eval_core.errors import CannotJudge, UsageError
from eval_core.gate.compare import compare, require_same_suite
from eval_core.gate.decide import decide
from eval_core.gate.shards import merge
from eval_core.job import Job, Stored, folder_of, parse_shard, selected_cases
from eval_core.model.report import Report, exit_code
from eval_core.model.run import Origin
from eval_core.render.terminal import render_listing, render_terminal
from eval_core.runner.environment import Environment
from eval_core.suite.load import load_suite


def run(options: Namespace) -> int:
    job = _job(options)
    cases = selected_cases(job)
    if options.list:
        console.show(render_listing(cases))
        return 0
    outputs.prepare_folder(options.out, options.html_report)
    from eval_core.pipeline import run_job, unjudged

    job = replace(job, commit=git.head_commit(job.suite.root))
    if options.baseline is not None:
        job = replace(job, baseline=Stored(outputs.load_baseline(options.baseline), Origin(), options.baseline))
    with contextlib.ExitStack() as stack:
        try:
            if options.against is not None:
                from eval_core.against import from_git

                job = replace(job, baseline=from_git(job, options.against, _scratch(stack)))
            elif not job.baseline and os.environ.get("GITHUB_ACTIONS") == "true" and os.environ.get("GITHUB_TOKEN"):
                from eval_core.action import host

                context = host.context_on_host(job)
                job = host.for_event(job, context)
                job = host.with_host_baseline(job, context, _scratch(stack))
            progress = stack.enter_context(console.progress())
            report = run_job(replace(job, progress=progress, while_starting=outputs.warm_up))
        except CannotJudge as why:
            report = unjudged(job, why)
    return _deliver(report, options)


def _scratch(stack: contextlib.ExitStack) -> Path:
    folder = tempfile.TemporaryDirectory(prefix="goldgate-", ignore_cleanup_errors=True)
    return Path(stack.enter_context(folder)).resolve()


def _job(options: Namespace) -> Job:
    suite = load_suite(options.suite)
    given = {key: value for key in suite.limits.__struct_fields__ if (value := getattr(options, key))}
    return Job(
        suite=replace(suite, limits=replace(suite.limits, **given)),
        mode="release" if options.release else "record" if options.record else "check",
        tags=tuple(options.tag),
        names=tuple(options.case),
        trials=options.trials,
        shard=parse_shard(options.shard) if options.shard is not None else None,
        environment=Environment(python=options.python),
        folder=folder_of(suite, Path.cwd()),
    )


def report(options: Namespace) -> int:
    merged = merge([outputs.load_report(path) for path in options.reports])
    if options.baseline is not None:
        if len(merged.cases) < merged.suite_size:
            raise UsageError(
                "Part of a suite cannot be compared anew. Give every shard, or use `goldgate run --baseline`."
            )
        baseline = outputs.load_baseline(options.baseline)
        require_same_suite(merged, baseline, options.baseline)
        merged = compare(merged, baseline, Origin())
    outputs.prepare_folder(options.out, options.html_report)
    return _deliver(decide(merged), options)


def _deliver(report: Report, options: Namespace) -> int:
    out = options.out
    try:
        kept = outputs.write_reports(report, out, options.html_report)
    finally:
        console.show(render_terminal(report))
    if kept:
        console.say(f"The recorded report that was in {out} is now {kept}.")
    console.say(f"Recorded baseline: {out / outputs.REPORT}" if report.recorded else f"Reports: {out / 'report.html'}")
    return exit_code(report)


def init(_: Namespace) -> int:
    from eval_core.scaffold import initialise

    for line in initialise(Path.cwd()):
        console.say(line)
    return 0


def schema(_: Namespace) -> int:
    from eval_core.suite.schema import suite_schema

    print(suite_schema(), end="")
    return 0


COMMANDS: dict[str, Callable[[Namespace], int]] = {"run": run, "report": report, "init": init, "schema": schema}
