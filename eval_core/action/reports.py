"""The three ways in which the action comes by a report: it runs the suite, merges shards, or is handed one."""

import re
import tempfile
from pathlib import Path

from msgspec.structs import replace

from eval_core import console
from eval_core.action.baselines import with_baseline
from eval_core.action.context import Context
from eval_core.action.host import for_event
from eval_core.action.sandbox import Sandbox
from eval_core.against import load_base_suite
from eval_core.errors import CannotJudge, UsageError
from eval_core.gate.decide import decide
from eval_core.gate.shards import merge
from eval_core.github import artifacts
from eval_core.github.client import GitHubError
from eval_core.job import Job, Live, parse_shard, refusal, selected_cases
from eval_core.model.report import Report
from eval_core.model.run import Obstacle, Origin
from eval_core.model.storage import MAX_REPORT_BYTES, decode_report
from eval_core.model.text import quote
from eval_core.outputs import REPORT, load_report
from eval_core.pipeline import run_job, unjudged
from eval_core.suite.load import load_suite


def obtain(context: Context) -> Report:
    if context.inputs.report:
        report = _handed_over(context)
    else:
        job = _job(context)
        try:
            report = _merged(context) if context.inputs.mode == "merge" else _run(job, context)
        except CannotJudge as why:
            return unjudged(job, why)
        except KeyboardInterrupt:
            return unjudged(job, CannotJudge("the run was cancelled"))
    return _without_secrets(report) if context.event.lacks_secrets else report


def _job(context: Context) -> Job:
    inputs = context.inputs
    if not Path(context.suite_path).is_file():
        raise UsageError(
            f"{context.suite_path}: there is no such suite file. Run actions/checkout first, or set `suite`."
        )
    job = Job(
        suite=load_suite(context.suite_path),
        tags=tuple(filter(None, re.split(r"\s*[,\n]\s*", inputs.tags))),
        shard=parse_shard(inputs.shard) if inputs.shard else None,
    )
    selected_cases(job := for_event(job, context))
    return job


def _run(job: Job, context: Context) -> Report:
    with tempfile.TemporaryDirectory(prefix="goldgate-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        sandbox = Sandbox(context, scratch)

        def prepare_base(origin: Origin, commit: str) -> Live | None:
            if (base := load_base_suite(job.suite, context.event.workspace, scratch / "base", origin)) is None:
                return None
            try:
                return Live(base, sandbox.prepare(base, "base"), origin, commit)
            except CannotJudge as why:
                raise refusal(origin, why.reason, why.detail) from None

        compared = with_baseline(job, context, scratch, prepare_base)
        suite = sandbox.copy_checkout(job.suite)
        environment = sandbox.prepare(suite, "head")
        with console.progress() as progress:
            return run_job(replace(compared, suite=suite, environment=environment, progress=progress))


def _merged(context: Context) -> Report:
    name = re.compile(rf"{re.escape(context.artifact_name('shard'))}-\d+-of-\d+")
    try:
        found = [
            a for a in artifacts.of_run(context.client, context.event.run_id).values() if name.fullmatch(a["name"])
        ]
        shards = [
            decode_report(artifacts.read_file(context.client, a, REPORT, MAX_REPORT_BYTES), a["name"]) for a in found
        ]
    except GitHubError as error:
        raise CannotJudge(f"the shards could not be fetched from GitHub: {quote(error)}") from None
    if not shards:
        raise CannotJudge("no shard left a report; see the shards' jobs")
    return decide(merge(shards))


def _handed_over(context: Context) -> Report:
    report = load_report(context.inside_workspace(context.inputs.report))
    if report.commit not in (None, context.commit):
        raise UsageError(
            f"{context.inputs.report}: this report is of another commit. See why `goldgate run` made none."
        )
    if report.baseline or report.introduces_suite or report.obstacles:
        return report
    reason = "the run had no baseline; give its step `GITHUB_TOKEN` in `env`, so that it can fetch one"
    return _set_aside(report, Obstacle(reason))


def _without_secrets(report: Report) -> Report:
    """An agent that never answered where GitHub withholds secrets has not regressed: it has not been tested."""
    trials = [trial for case in report.cases for trial in case.attempts]
    # A trial that got an answer, or made a forbidden call, has the result of some other check.
    if any(check.check != "agent" for t in trials for check in t.checks) or any(
        t.failure_reason == "timeout" for t in trials
    ):
        return report
    if not trials and not any(obstacle.in_agent for obstacle in report.obstacles):
        return report
    reason = (
        "the agent could not run, most likely for lack of its API key: GitHub gives no secrets to forks or Dependabot; "
        "a maintainer can push this change to a branch to have it judged"
    )
    causes = [*(f"{obstacle.reason}\n{obstacle.detail}" for obstacle in report.obstacles), *(t.message for t in trials)]
    return _set_aside(report, Obstacle(reason, causes[0]))


def _set_aside(report: Report, why: Obstacle) -> Report:
    return decide(replace(report, obstacles=(why,), cases=tuple(replace(case, attempts=()) for case in report.cases)))
