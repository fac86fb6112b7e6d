"""Finding the baseline: that of the nearest recorded ancestor, from a run that a fork could not have started."""

from typing import Any, NamedTuple

from eval_core.github import artifacts, history
from eval_core.github.client import Client, GitHubError
from eval_core.github.event import TRUSTED_EVENTS
from eval_core.log import log

MOST_COMPARISONS = 20


class Found(NamedTuple):
    """`run_id` is of the workflow run that uploaded it. A release's asset has none."""

    data: bytes
    source: str
    ref: str
    commits_behind: int
    run_id: int | None = None


class Wanted(NamedTuple):
    """`run_id` is this run's: a re-run must not be compared with its own first attempt."""

    artifact: str
    file: str
    most_bytes: int
    commit: str
    branches: set[str]
    workflow: str
    run_id: int


def find_baseline(client: Client, wanted: Wanted) -> Found | None:
    listed = list(client.pages("actions/artifacts", "artifacts", name=wanted.artifact))
    candidates = sorted((a for a in listed if _is_candidate(a, wanted)), key=artifacts.age_order, reverse=True)
    branches = " or ".join(sorted(wanted.branches))
    log.info("%d have that name, and %d are unexpired, from other runs on %s", len(listed), len(candidates), branches)
    while nearest := _nearest(client, candidates, wanted.commit):
        artifact, commits_behind = nearest
        candidates.remove(artifact)
        run = client.find(f"actions/runs/{artifact['workflow_run']['id']}")
        if not run or run["event"] not in TRUSTED_EVENTS or not _is_workflow(run, wanted.workflow):
            log.info("Passing over artifact %s: it is not from a trusted run of %s", artifact["id"], wanted.workflow)
            continue
        try:
            data = artifacts.Download(client, artifact).read(wanted.file, wanted.most_bytes)
        except GitHubError as error:
            if error.status in (404, 410):
                log.info("Passing over artifact %s: it expired after it was listed", artifact["id"])
                continue
            raise
        branch = artifact["workflow_run"]["head_branch"]
        return Found(data, f"artifact {artifact['id']}", branch, commits_behind, run["id"])
    return None


def _is_candidate(artifact: dict[str, Any], wanted: Wanted) -> bool:
    run = artifact.get("workflow_run") or {}
    return (
        not artifact["expired"]
        and run.get("repository_id") is not None
        and run.get("head_repository_id") == run["repository_id"]
        and run.get("head_branch") in wanted.branches
        and run.get("id") != wanted.run_id
    )


def _is_workflow(run: dict[str, Any], workflow: str) -> bool:
    return bool(run["path"].partition("@")[0].rpartition("/")[2] == workflow)


def _commit(artifact: dict[str, Any]) -> str:
    return str(artifact["workflow_run"]["head_sha"])


def _nearest(client: Client, candidates: list[dict[str, Any]], commit: str) -> tuple[dict[str, Any], int] | None:
    """The newest artifact need not be the nearest: runs finish out of order, and old ones are run again."""
    if exact := next((artifact for artifact in candidates if _commit(artifact) == commit), None):
        return exact, 0
    best = None
    for _ in range(MOST_COMPARISONS):
        if not candidates:
            break
        trying = candidates[0]
        comparison = history.compare(client, _commit(trying), commit)
        if comparison and (behind := history.distance(comparison)) is not None:
            best = trying, behind
            between = {entry["sha"]: index for index, entry in enumerate(comparison["commits"])}
            candidates = sorted((a for a in candidates if _commit(a) in between), key=lambda a: -between[_commit(a)])
        else:
            # Whatever leads to it, and not to our commit, is no ancestor either.
            beyond = history.compare(client, commit, _commit(trying)) if comparison and len(candidates) > 2 else None
            ruled_out = {_commit(trying), *(entry["sha"] for entry in (beyond["commits"] if beyond else ()))}
            candidates = [artifact for artifact in candidates if _commit(artifact) not in ruled_out]
    return best
