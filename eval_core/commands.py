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
from eval_core.model.storage import require_baseline
from eval_core.render.terminal import render_listing, render_terminal
from eval_core.runner.environment import Environment
from eval_core.suite.load import load_suite


def run(options: Namespace) -> int:
    job = _job(options)
    cases = selected_cases(job)
    if options.list:
        console.show(render_listing(cases))
        return 0
    outputs.prepare_folder(Path(options.out))
    from eval_core.pipeline import run_job, unjudged

    with contextlib.ExitStack() as stack:
        try:
            job = _with_baseline(replace(job, commit=git.head_commit(job.suite.root)), options, stack)
            report = run_job(replace(job, progress=stack.enter_context(console.progress())))
        except CannotJudge as why:
            report = unjudged(job, why)
    return _deliver(report, options)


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


def _with_baseline(job: Job, options: Namespace, stack: contextlib.ExitStack) -> Job:
    if options.baseline is not None:
        return replace(job, baseline=Stored(_load_baseline(options.baseline), Origin(), options.baseline))
    is_in_workflow = os.environ.get("GITHUB_ACTIONS") == "true" and os.environ.get("GITHUB_TOKEN")
    if options.against is None and not is_in_workflow:
        return job
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="goldgate-", ignore_cleanup_errors=True)))
    if options.against is None:
        from eval_core.action.host import job_on_host

        return job_on_host(job, scratch.resolve())
    if job.mode != "check":
        raise UsageError("--against runs the base only in part, so it cannot carry a record forward. Use --baseline.")
    from eval_core.against import from_git

    return replace(job, baseline=from_git(job.suite, options.against, job.environment, scratch.resolve()))


def _load_baseline(path: str) -> Report:
    return require_baseline(outputs.load_report(path), path)


def report(options: Namespace) -> int:
    merged = merge([outputs.load_report(path) for path in options.reports])
    if options.baseline is not None:
        baseline = _load_baseline(options.baseline)
        require_same_suite(merged, baseline, options.baseline)
        merged = compare(merged, baseline, Origin())
    outputs.prepare_folder(Path(options.out))
    return _deliver(decide(merged), options)


def _deliver(report: Report, options: Namespace) -> int:
    out = Path(options.out)
    try:
        kept = outputs.write_reports(report, out, options.html_report and Path(options.html_report))
    finally:
        console.show(render_terminal(report))
    if kept:
        console.say(f"The recorded report that was in {out} is now {kept}.")
    console.say(
        f"{'Recorded baseline' if report.recorded else 'Reports'}: {out / (outputs.REPORT if report.recorded else 'report.html')}"
    )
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
