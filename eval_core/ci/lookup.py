"""Choosing what a workflow's run is compared with."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from eval_core.ci.context import Context
from eval_core.ci.fetching import fetch_recordings
from eval_core.errors import CannotJudge, UsageError
from eval_core.github import history, releases
from eval_core.github.baseline import Found, Wanted, find_baseline
from eval_core.github.client import GitHubError
from eval_core.log import log
from eval_core.model.policy import Accept
from eval_core.model.run import Mode, Origin
from eval_core.model.text import quote
from eval_core.project.base.checkout import BaseCommit, possible_suites, refusal
from eval_core.project.tree import Tracking, Tree, TreeEntry
from eval_core.store.recordings import Shelf, shelf_of
from eval_core.store.reports import MAX_REPORT_BYTES, REPORT, StoredBaseline, decode_report, require_baseline
from eval_core.suite.load import accept_entries


def look_up_baseline(context: Context, mode: Mode) -> StoredBaseline | BaseCommit | None:
    """None where this run introduces the suite."""
    with _asking_github():
        return _choose(context, mode)


@contextlib.contextmanager
def _asking_github() -> Iterator[None]:
    try:
        yield
    except GitHubError as error:
        hint = (
            "; the job needs the permissions `actions: read` and `contents: read`" if error.status in (403, 404) else ""
        )
        raise CannotJudge(f"the baseline could not be fetched from GitHub: {quote(error)}{hint}") from None


def _choose(context: Context, mode: Mode) -> StoredBaseline | BaseCommit | None:
    event, client = context.event, context.client
    if mode == "release":
        found = releases.find_previous(client, context.asset_name, context.commit, event.tag, MAX_REPORT_BYTES)
        if found:
            return _stored(context, found, f"release {quote(found.ref)}", None, context.suite_path)
        log.info("No earlier release has %s, so the branch's baseline is used", context.asset_name)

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
    log.info("Looking for the artifact %s, from %s, of %s or an ancestor", wanted.artifact, workflow, base)
    if found := find_baseline(client, wanted):
        if event.base_branch:
            return _stored(context, found, quote(found.ref), base, earlier_path)
        # On a branch, the commit in hand is one of those since the baseline, and is about to be judged.
        found = found._replace(commits_behind=max(0, found.commits_behind - 1))
        return _stored(context, found, quote(found.ref), event.pushed_onto, earlier_path)
    log.info("No such artifact was found")
    if mode == "record" and not event.base_branch:
        return None
    if mode != "check" or not event.base_branch:
        raise CannotJudge(
            f"there is no baseline: no earlier run of {quote(workflow)} has recorded one; "
            "if another workflow records it, name that in `baseline-workflow`"
        )
    return _base_commit(context, base, Origin(quote(branch), is_live=True), earlier_path)


def _base_commit(context: Context, commit: str, origin: Origin, suite_path: str) -> BaseCommit | None:
    tracking = Tracking(_tree(context, commit, origin), _tree(context, context.commit, origin))
    if suite_path not in tracking.base:
        if suite_path not in tracking.head:
            raise CannotJudge(f"there is no baseline, and {quote(suite_path)} is not in git, so the base cannot be run")
        if not possible_suites(tracking.base):
            log.info("This change adds the suite: no file of %s could be one", commit)
            return None
    unpack = partial(_download, context, commit, origin)
    lacks = _edited_workflow(context, tracking) if origin.is_live else ()
    return BaseCommit(origin, commit, context.event.workspace, Path(suite_path), unpack, tracking, lacks)


def _edited_workflow(context: Context, tracking: Tracking) -> tuple[str, ...]:
    """Both commits run with this change's variables and inputs, so a change to those would break both alike."""
    path = f".github/workflows/{context.event.workflow}"
    if path not in tracking.base or tracking.base[path] == tracking.head.get(path):
        return ()
    return (f"its own version of {quote(path)}, which this change edits; push to that branch to record a baseline",)


def _tree(context: Context, commit: str, origin: Origin) -> Tree:
    if (files := history.files_of(context.client, commit)) is None:
        raise refusal(origin, "it has more files than GitHub will list; push to that branch to record a baseline")
    return {file["path"]: TreeEntry(file["mode"], file["sha"]) for file in files}


def _stored(context: Context, found: Found, label: str, base: str | None, suite_path: str) -> StoredBaseline:
    """`base` is the commit that this change starts from, where the event says."""
    try:
        report = require_baseline(decode_report(found.data, found.source), found.source)
    except UsageError as error:
        raise UsageError(f"{error} To start afresh, delete it on GitHub and push to the branch.") from None
    origin = Origin(label, 0 if base == report.commit else found.commits_behind)
    log.info("Found %s; commits between it and the base: %d", found.source, origin.commits_behind)
    accepted: tuple[Accept, ...] = ()
    if base and origin.commits_behind:
        accepted = accept_entries(history.text_at(context.client, suite_path, base), Path(suite_path))

    def find_commit(commit: str) -> BaseCommit | None:
        with _asking_github():
            return _base_commit(context, commit, origin, suite_path)

    def recordings() -> Shelf | None:
        name = context.recordings_name(None, suite_path)
        return shelf_of(fetch_recordings(context.client, report, found.run_id, name)) if found.run_id else None

    return StoredBaseline(report, origin, None, accepted, base or report.commit, find_commit, recordings)


def _download(context: Context, commit: str, origin: Origin, folder: Path) -> None:
    folder.mkdir()
    with tempfile.TemporaryFile() as archive, _asking_github():
        history.download_source(context.client, commit, archive)
        archive.seek(0)
        command = ["tar", "-xzf", "-", "--no-same-owner", "--no-same-permissions", "--strip-components=1"]
        done = subprocess.run(command, stdin=archive, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise refusal(origin, "its archive could not be unpacked", done.stderr[-2000:])
