"""Putting a report where reviewers, later steps and later runs look for it."""

import os
from pathlib import Path

from eval_core import console
from eval_core.action.uploads import Uploads
from eval_core.ci.context import Context
from eval_core.errors import EXIT_INCONCLUSIVE, UsageError
from eval_core.github import badges, comment, workflow
from eval_core.github.client import GitHubError
from eval_core.github.event import PullRequest
from eval_core.model.report import Report, exit_code
from eval_core.model.text import printable
from eval_core.pipeline.results import Results, write_results
from eval_core.render import FILES, markdown, words
from eval_core.render.badge import render_badge_json, render_badge_svg
from eval_core.render.terminal import render_terminal
from eval_core.store.folder import prepare_folder
from eval_core.store.recordings import RECORDINGS
from eval_core.store.redaction import Redactor
from eval_core.store.reports import REPORT
from eval_core.store.traces import TRACES

# The runner shows ten of each level for a step, and the headline is one.
MOST_ANNOTATIONS = 9


def publish(results: Results, context: Context) -> int:
    """Returns the exit code. Only a lost baseline or shard can make that worse than the verdict's."""
    out = Path(context.inside_workspace(context.inputs.out))
    report = results.report
    _write_files(results, out, context.event.workspace)
    console.show(render_terminal(report))
    uploads = Uploads(context)
    may_record = context.may_leave_baseline(report.mode)
    # First, so that whoever finds the report finds these too.
    if results.recordings and may_record:
        uploads.recordings(out, report.shard)
    if report.shard:
        return 0 if uploads.shard(out, report.shard) else EXIT_INCONCLUSIVE

    is_kept = not (report.recorded and may_record) or uploads.baseline(out)
    links = uploads.reports(out, report.mode)
    link = links.page or links.archive or context.event.run_url()
    _annotate(report)
    workflow.add_summary(markdown.render_summary(report, link))
    workflow.set_outputs(
        {
            "verdict": report.verdict.status,
            "total": report.summary.total,
            "passed": report.summary.passed,
            "failed": report.summary.failed,
            "regressed": sum(case.change == "regressed" for case in report.cases),
            "completion-rate": report.summary.completion_rate,
            "report": out / REPORT,
            "junit": out / "junit.xml",
            "report-url": link,
            "archive-url": links.archive or "",
        }
    )
    if pull := context.event.pull_request:
        post_comment(context, pull, context.event.run_id, markdown.render_comment(report, link))
    _publish_badge(report, context)
    return exit_code(report) or (0 if is_kept else EXIT_INCONCLUSIVE)


def publish_mistakes(error: UsageError, context: Context | None) -> None:
    """Also in the comment, or an earlier commit's verdict would stand there."""
    redact = Redactor(os.environ)
    message = printable(redact(str(error)))
    console.complain(message)
    for mistake in error.mistakes[: MOST_ANNOTATIONS + 1]:
        workflow.annotate(
            "error", printable(redact(mistake.cause)), file=printable(mistake.file), line=mistake.line or 1
        )
    if not error.mistakes:
        workflow.annotate("error", message)
    text = markdown.render_usage_error(message)
    workflow.add_summary(text)
    workflow.set_outputs({"verdict": "invalid"})
    if context and context.event.name == "pull_request" and context.event.pull_request and not context.inputs.shard:
        post_comment(context, context.event.pull_request, context.event.run_id, text)


def post_comment(context: Context, pull: PullRequest, run_id: int, text: str) -> None:
    if not context.inputs.comment:
        return
    try:
        if not comment.upsert(context.client, context.event, pull, context.key, run_id, text):
            workflow.annotate("notice", "The comment was left alone, because a newer commit or run has the say.")
    except GitHubError as error:
        fix = "Give the job `pull-requests: write`." if error.status in (403, 404) else ""
        if context.event.is_fork:
            fix = "A fork's token is read-only; a `workflow_run` workflow can comment for it."
        workflow.annotate("warning", f"The comment was not posted, so see the job summary: {error}. {fix}".strip())


def _write_files(results: Results, out: Path, workspace: Path) -> None:
    prepare_folder(out)
    write_results(results, out)
    if os.geteuid() == 0:
        owner = workspace.stat()
        beside = [name for name, file in {TRACES: results.traces, RECORDINGS: results.recordings}.items() if file]
        written = [out / name for name in (REPORT, *FILES, *beside)]
        for path in (*out.parents[:-1], out, *written):
            os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _annotate(report: Report) -> None:
    if report.verdict.status != "passed":
        workflow.annotate("error", printable(words.headline(report)), title="goldgate")
    failing = [case for case in words.changed_cases(report) if case.status != "passed"]
    for case in failing[:MOST_ANNOTATIONS]:
        place = {"file": case.file, "line": case.line, "title": printable(f"{case.name}: {words.label(case)}")}
        workflow.annotate("error" if case.blocks else "warning", printable(case.explanation), **place)


def _publish_badge(report: Report, context: Context) -> None:
    branch, event = context.inputs.badge_branch, context.event
    if not branch or not context.is_trusted_branch_run or event.branch != event.default_branch or report.partial:
        return
    files = {f"{context.key}.svg": render_badge_svg(report), f"{context.key}.json": render_badge_json(report)}
    try:
        badges.publish(context.client, branch, files)
    except GitHubError as error:
        workflow.annotate("warning", f"The badge was not published: {error}. It needs `contents: write`.")
    else:
        console.say(f"Badge: {event.server_url}/{event.repository}/raw/{branch}/{context.key}.svg")
