"""A baseline that was named by hand, with what can be found out about the commits since."""

import os
from functools import partial

from eval_core.log import log
from eval_core.model.policy import Accept
from eval_core.model.report import Report
from eval_core.model.run import Mode, Origin
from eval_core.model.suite import Suite
from eval_core.project import lineage
from eval_core.project.base.checkout import base_from_git
from eval_core.project.paths import top_of
from eval_core.store.folder import load_baseline, recordings_beside
from eval_core.store.recordings import Shelf, shelf_of
from eval_core.store.reports import StoredBaseline, require_baseline
from eval_core.suite.load import accept_entries


def stored_baseline(
    baseline: Report | str | os.PathLike[str], suite: Suite, mode: Mode, commit: str | None
) -> StoredBaseline:
    if isinstance(baseline, Report):
        report, failed, source = require_baseline(baseline, "baseline"), None, "baseline"
    else:
        (report, failed), source = load_baseline(baseline), str(baseline)
    base, behind = report.commit, 0
    accepted: tuple[Accept, ...] = ()
    # Recording again on the same commit is the same change, whose entries are its own.
    if failed and (mode == "check" or failed.commit != commit):
        log.info("A later recording failed, so the `accept` entries that it had are not this change's")
        accepted, base, behind = failed.accept, failed.commit, int(failed.commit != report.commit)
    top = top_of(suite.root)
    is_of_another_commit = mode == "check" and report.commit != commit
    if top and is_of_another_commit and report.commit and (moved := lineage.commits_behind(top, report.commit)):
        base, behind = moved
        log.info("The change forks at %s; commits between the baseline and that: %d", base, behind)
    if top and mode == "check" and set(suite.accept) - {*report.accept, *accepted}:
        path = suite.root.relative_to(top) / suite.file
        fork = lineage.fork_point(top)
        is_newer = fork and (report.commit is None or lineage.is_ancestor(top, report.commit, fork))
        if (
            fork
            and is_newer
            and (earlier := set(accept_entries(lineage.text_at(top, fork, path), path)) - set(report.accept))
        ):
            log.info("Commit %s already has %d `accept` entries that the baseline lacks", fork, len(earlier))
            accepted, base = (*accepted, *(entry for entry in suite.accept if entry in earlier)), fork

    def recordings() -> Shelf | None:
        return None if isinstance(baseline, Report) else shelf_of(recordings_beside(baseline, report))

    origin, find_commit = Origin(commits_behind=behind), partial(base_from_git, suite)
    return StoredBaseline(report, origin, source, accepted, base if top else None, find_commit, recordings)
