"""The three ways in which the action comes by a report: it runs the suite, merges shards, or is handed one."""

import os
import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from eval_core import console
from eval_core.action.sandbox import Sandbox
from eval_core.ci.context import Context
from eval_core.ci.fetching import fetch_recordings
from eval_core.errors import CannotJudge, UsageError
from eval_core.gate.decide import decide
from eval_core.github import artifacts
from eval_core.github.client import GitHubError
from eval_core.model.report import Report
from eval_core.model.run import Obstacle
from eval_core.model.text import quote
from eval_core.pipeline.job import Job, build_job
from eval_core.pipeline.loop import Overlap, run_job, unjudged
from eval_core.pipeline.results import Results, withdraw_results
from eval_core.pipeline.saved import decide_again
from eval_core.store.folder import load_with_files
from eval_core.store.reports import MAX_REPORT_BYTES, REPORT, decode_report
from eval_core.store.sealed import copied
from eval_core.store.traces import TRACES

FORK_ADVICE = "GitHub gives no secrets to forks; a maintainer can push this change to a branch to have it judged"
DEPENDABOT_ADVICE = (
    "GitHub gives Dependabot's runs only Dependabot secrets; add the key there under the same name, and run this again"
)


def obtain(context: Context) -> Results:
    if context.inputs.report:
        results = _handed_over(context)
    elif context.inputs.mode == "merge":
        job = _job(context)
        try:
            results = _merged(context)
        except CannotJudge as why:
            return unjudged(job, why)
    else:
        job = _job(context)
        sandbox = Sandbox(context, job.environment)
        with console.progress() as progress:
            results = _with_notes(run_job(job, Overlap(progress), sandbox), sandbox.warnings)
    if context.event.is_fork:
        return _without_secrets(results, FORK_ADVICE)
    if context.event.is_dependabot and not _has_its_keys():
        return _without_secrets(results, DEPENDABOT_ADVICE)
    return results


def _job(context: Context) -> Job:
    inputs = context.inputs
    withdraw_results(Path(context.inside_workspace(inputs.out)))
    if not Path(context.suite_path).is_file():
        raise UsageError(
            f"{context.suite_path}: there is no such suite file. Run actions/checkout first, or set `suite`."
        )
    return build_job(
        context.suite_path,
        mode=None if inputs.mode in ("auto", "merge", "attach") else inputs.mode,
        workflow=context,
        tags=tuple(filter(None, re.split(r"\s*[,\n]\s*", inputs.tags))),
        live=inputs.live,
        shard=inputs.shard or None,
    )


def _merged(context: Context) -> Results:
    name = re.compile(rf"{re.escape(context.artifact_name('shard'))}-\d+-of-\d+")
    try:
        uploaded = artifacts.of_run(context.client, context.event.run_id).values()
        shards = [_shard(context, artifact) for artifact in uploaded if name.fullmatch(artifact["name"])]
    except GitHubError as error:
        raise CannotJudge(f"the shards could not be fetched from GitHub: {quote(error)}") from None
    if not shards:
        raise CannotJudge("no shard left a report; see the shards' jobs")
    return decide_again(shards)


def _shard(context: Context, artifact: dict[str, Any]) -> Results:
    download = artifacts.Download(context.client, artifact)
    report = decode_report(download.read(REPORT, MAX_REPORT_BYTES), artifact["name"])
    traces = copied([[download.read(TRACES, artifacts.MAX_ZIP_BYTES)]]) if TRACES in download.names() else None
    if not context.may_leave_baseline(report.mode):
        return Results(report, traces)
    name = context.recordings_name(report.shard)
    return Results(report, traces, fetch_recordings(context.client, report, context.event.run_id, name))


def _handed_over(context: Context) -> Results:
    report, traces, recordings = load_with_files(context.inside_workspace(context.inputs.report))
    if report.commit not in (None, context.commit):
        raise UsageError(
            f"{context.inputs.report}: this report is of another commit. See why `goldgate run` made none."
        )
    if report.regraded:
        raise UsageError(f"{context.inputs.report}: this report was regraded. Publish one that `goldgate run` made.")
    if report.baseline or report.introduces_suite or report.obstacles:
        return Results(report, traces, recordings)
    reason = "the run had no baseline; give its step `GITHUB_TOKEN` in `env`, so that it can fetch one"
    return _set_aside(report, Obstacle(reason))


def _has_its_keys() -> bool:
    """A secret that GitHub withholds arrives as an empty variable."""
    keys = [value for name, value in os.environ.items() if name.endswith("API_KEY")]
    return bool(keys) and all(keys)


def _without_secrets(results: Results, advice: str) -> Results:
    """An agent that never answered where GitHub withholds secrets has not regressed: it has not been tested."""
    report = results.report
    trials = [trial for case in report.cases for trial in case.attempts]
    is_keyless = [trial.lacks_key for trial in trials]
    # Cases that replayed show that the agent can run here, so a crash in another is the change's own.
    if report.summary.same or (trials and all(is_keyless)):
        return _with_notes(results, [f"{advice}."] if any(is_keyless) else [])
    if any(trial.was_checked or trial.failure_reason == "timeout" for trial in trials):
        return results
    if not trials and not any(obstacle.in_agent for obstacle in report.obstacles):
        return results
    reason = f"the agent could not run, most likely for lack of its API key: {advice}"
    causes = [*(f"{obstacle.reason}\n{obstacle.detail}" for obstacle in report.obstacles), *(t.message for t in trials)]
    return _set_aside(report, Obstacle(reason, causes[0]))


def _with_notes(results: Results, notes: list[str]) -> Results:
    verdict = replace(results.report.verdict, notes=(*results.report.verdict.notes, *notes))
    return results._replace(report=replace(results.report, verdict=verdict))


def _set_aside(report: Report, why: Obstacle) -> Results:
    cases = tuple(replace(case, attempts=()) for case in report.cases)
    return Results(decide(replace(report, obstacles=(why,), cases=cases)), None)
