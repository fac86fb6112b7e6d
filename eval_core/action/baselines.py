"""Choosing what this run is compared with."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from eval_core.action.context import Context
from eval_core.errors import CannotJudge, UsageError
from eval_core.github import history, releases
from eval_core.github.baseline import Found, Wanted, find_baseline
from eval_core.github.client import GitHubError
from eval_core.job import Job, Live, Stored, refusal
from eval_core.model.run import Origin
from eval_core.model.storage import MAX_REPORT_BYTES, decode_report, require_baseline
from eval_core.model.text import quote
from eval_core.outputs import REPORT

# Readies the base commit, whose files have been put in scratch/base.
PrepareBase = Callable[[Origin, str], Live | None]


def with_baseline(job: Job, context: Context, scratch: Path, prepare_base: PrepareBase) -> Job:
    try:
        return _choose(job, context, scratch, prepare_base)
    except GitHubError as error:
        hint = (
            "; the job needs the permissions `actions: read` and `contents: read`" if error.status in (403, 404) else ""
        )
        raise CannotJudge(f"the baseline could not be fetched from GitHub: {quote(error)}{hint}") from None


def _choose(job: Job, context: Context, scratch: Path, prepare_base: PrepareBase) -> Job:
    event, client = context.event, context.client
    if job.mode == "release":
        found = releases.find_previous(client, context.asset_name, context.commit, event.tag, MAX_REPORT_BYTES)
        if found:
            return replace(job, baseline=_stored(found, f"release {quote(found.ref)}"))

    branch = event.base_branch or event.branch or event.default_branch
    base, renamed = history.change_from(client, branch, context.commit) if event.base_branch else (context.commit, {})
    earlier_path = renamed.get(context.suite_path, context.suite_path)
    workflow = Path(context.inputs.baseline_workflow or event.workflow).name
    branches = {branch, event.default_branch}
    wanted = Wanted(
        context.artifact_name("baseline", earlier_path),
        REPORT,
        MAX_REPORT_BYTES,
        base,
        branches,
        workflow,
        event.run_id,
    )
    if found := find_baseline(client, wanted):
        # On a branch, the commit in hand is one of those since the baseline, and is about to be judged.
        unrecorded = found.commits_behind if event.base_branch else max(0, found.commits_behind - 1)
        return replace(job, baseline=_stored(found._replace(commits_behind=unrecorded), quote(found.ref)))
    if job.mode == "record" and not event.base_branch:
        return replace(job, introduces_suite=True)
    if job.mode != "check" or not event.base_branch:
        raise CannotJudge(
            f"there is no baseline: no earlier run of {quote(workflow)} has recorded one; "
            "if another workflow records it, name that in `baseline-workflow`"
        )
    if not history.has_file(client, earlier_path, base):
        if not history.has_file(client, earlier_path, context.commit):
            raise CannotJudge(
                f"there is no baseline, and {quote(earlier_path)} is not in git, so the base cannot be run"
            )
        return replace(job, introduces_suite=True)

    origin = Origin(quote(branch), is_live=True)
    _download(context, base, scratch / "base", origin)
    if (live := prepare_base(origin, base)) is None:
        raise refusal(origin, "its suite file is elsewhere, or is left out of its archive")
    return replace(job, baseline=live)


def _stored(found: Found, label: str) -> Stored:
    try:
        report = require_baseline(decode_report(found.data, found.source), found.source)
    except UsageError as error:
        raise UsageError(f"{error} To start afresh, delete it on GitHub and push to the branch.") from None
    return Stored(report, Origin(label, found.commits_behind))


def _download(context: Context, commit: str, folder: Path, origin: Origin) -> None:
    folder.mkdir()
    with tempfile.TemporaryFile() as archive:
        history.download_source(context.client, commit, archive)
        archive.seek(0)
        command = ["tar", "-xzf", "-", "--no-same-owner", "--no-same-permissions", "--strip-components=1"]
        done = subprocess.run(command, stdin=archive, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise refusal(origin, "its archive could not be unpacked", done.stderr[-2000:])
