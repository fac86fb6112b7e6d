"""What started this workflow run."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from eval_core.errors import UsageError

# Only those who can push can start these. A workflow_run or issue_comment run looks like main, but may relay a fork.
TRUSTED_EVENTS = ("push", "schedule", "workflow_dispatch")


class PullRequest(Struct, frozen=True):
    number: int
    head_sha: str
    is_fork: bool


class Event(Struct, frozen=True, kw_only=True):
    """`base_branch` is where a change would be merged, for the events that test one."""

    name: str
    repository: str
    api_url: str
    graphql_url: str
    server_url: str
    workspace: Path
    sha: str
    ref: str
    run_id: int
    attempt: int
    workflow: str
    default_branch: str
    base_branch: str | None
    pull_request: PullRequest | None
    is_dependabot: bool
    payload: dict[str, Any]

    @property
    def is_fork(self) -> bool:
        return bool(self.pull_request and self.pull_request.is_fork)

    @property
    def branch(self) -> str | None:
        return self.ref.removeprefix("refs/heads/") if self.ref.startswith("refs/heads/") else None

    @property
    def tag(self) -> str | None:
        return self.ref.removeprefix("refs/tags/") if self.ref.startswith("refs/tags/") else None

    @property
    def pushed_onto(self) -> str | None:
        """Where the branch stood before a push. A new branch has all zeros there."""
        before = self.payload.get("before") if self.name == "push" and self.branch else None
        return before if before and before.strip("0") else None

    def run_url(self) -> str:
        return f"{self.server_url}/{self.repository}/actions/runs/{self.run_id}"

    def artifact_url(self, artifact_id: str) -> str:
        return f"{self.run_url()}/artifacts/{artifact_id}"


def read_event(variables: Mapping[str, str]) -> Event:
    try:
        payload = json.loads(Path(variables["GITHUB_EVENT_PATH"]).read_bytes())
        repository, name, ref = variables["GITHUB_REPOSITORY"], variables["GITHUB_EVENT_NAME"], variables["GITHUB_REF"]
        pull, queued = payload.get("pull_request"), payload.get("merge_group")
        head_repository = pull and (pull["head"].get("repo", {"full_name": repository}) or {}).get("full_name")
        pull_request = pull and PullRequest(pull["number"], pull["head"].get("sha", ""), head_repository != repository)
        api_url = variables.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
        # A schedule's payload may name no repository, but it always runs on the default branch.
        default_branch = ref.removeprefix("refs/heads/") if name == "schedule" else "main"
        return Event(
            name=name,
            repository=repository,
            api_url=api_url,
            graphql_url=variables.get("GITHUB_GRAPHQL_URL", f"{api_url}/graphql"),
            server_url=variables.get("GITHUB_SERVER_URL", "https://github.com").rstrip("/"),
            workspace=Path(variables.get("GITHUB_WORKSPACE", ".")).resolve(),
            sha=variables["GITHUB_SHA"],
            ref=ref,
            run_id=int(variables["GITHUB_RUN_ID"]),
            attempt=int(variables.get("GITHUB_RUN_ATTEMPT", "1")),
            workflow=variables.get("GITHUB_WORKFLOW_REF", "").partition("@")[0].rpartition("/")[2],
            default_branch=payload.get("repository", {}).get("default_branch", default_branch),
            base_branch=pull["base"]["ref"] if pull else queued and queued["base_ref"].removeprefix("refs/heads/"),
            pull_request=pull_request,
            is_dependabot=variables.get("GITHUB_ACTOR") == "dependabot[bot]",
            payload=payload,
        )
    except (KeyError, OSError, ValueError) as error:
        raise UsageError(f"This is not a GitHub workflow run ({error!r}). Elsewhere, use `goldgate run`.") from None
