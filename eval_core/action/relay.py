"""Passing on a report that another job uploaded: as a fork's comment, or as a release's asset."""

import tempfile
from pathlib import Path

from eval_core import console
from eval_core.action.publish import post_comment
from eval_core.action.uploads import Uploads
from eval_core.ci.context import Context
from eval_core.errors import UsageError
from eval_core.github import artifacts, comment, releases
from eval_core.pipeline.results import Results, write_results
from eval_core.render.markdown import render_comment
from eval_core.store.reports import MAX_REPORT_BYTES, REPORT, decode_report, require_baseline

MAX_UNTRUSTED_BYTES = 128 << 20


def comment_for_finished_run(context: Context) -> None:
    """The fork chose every byte of the artifact, so the comment and the page are rendered anew from the data."""
    run = context.event.payload["workflow_run"]
    pull = comment.pull_request_of(context.client, run)
    artifact = pull and artifacts.of_run(context.client, run["id"]).get(context.artifact_name("report"))
    if not pull or not artifact:
        console.say("There is nothing to comment: that run left no report, or is not a pull request's latest commit.")
        return
    report = decode_report(artifacts.Download(context.client, artifact).read(REPORT, MAX_UNTRUSTED_BYTES), "its report")
    with tempfile.TemporaryDirectory(prefix="goldgate-") as folder:
        write_results(Results(report, None), Path(folder))
        # Never the fork's zip, whose page could run any script.
        link = Uploads(context).page(Path(folder))
    post_comment(context, pull, run["id"], render_comment(report, link))


def attach_to_release(context: Context) -> None:
    tag = context.event.tag
    if not tag:
        raise UsageError("`mode: attach` needs a tag's run, and an earlier job of that run that gated this suite.")
    name = context.artifact_name("report")
    if not (artifact := artifacts.of_run(context.client, context.event.run_id).get(name)):
        raise UsageError(
            f"`mode: attach` found no artifact {name} in this run. If it has expired or could not be uploaded, run "
            "all the jobs again. Otherwise give this step the same `suite` and `name` as the job that gates."
        )
    data = artifacts.Download(context.client, artifact).read(REPORT, MAX_REPORT_BYTES)
    require_baseline(decode_report(data, artifact["name"]), artifact["name"])
    releases.attach(context.client, tag, context.asset_name, data)
    console.say(f"Attached {context.asset_name} to release {tag}.")
