"""One comment for each suite on a pull request, kept up to date."""

import re
from typing import Any

from eval_core.github.client import Client, GitHubError
from eval_core.github.event import Event, PullRequest

ACTIONS_BOT = "github-actions[bot]"
POST_TRIES = 3


def upsert(client: Client, event: Event, pull: PullRequest, key: str, run_id: int, text: str) -> bool:
    """False if a newer commit or run has the say."""
    current = client.find(f"pulls/{pull.number}")
    if current and pull.head_sha and current["head"]["sha"] != pull.head_sha:
        return False
    marker = re.compile(rf"<!-- goldgate {re.escape(key)} run (\d+) -->")
    body = {"body": f"<!-- goldgate {key} run {run_id} -->\n{text}"}
    for tries_left in reversed(range(POST_TRIES)):
        marked = [
            (c, m) for c in client.pages(f"issues/{pull.number}/comments") if (m := marker.match(c["body"] or ""))
        ]
        for comment, match in marked:
            if _is_ours(client, event, comment):
                if int(match[1]) > run_id:
                    return False
                client.request("PATCH", f"issues/comments/{comment['id']}", json=body)
                return True
        try:
            client.request("POST", f"issues/{pull.number}/comments", json=body)
            break
        except GitHubError as error:
            # The comment may have been made all the same, so look again before posting again.
            if 0 < error.status < 500 or not tries_left:
                raise
    return True


def _is_ours(client: Client, event: Event, comment: dict[str, Any]) -> bool:
    author = (comment["user"] or {}).get("login")
    if author == ACTIONS_BOT:
        return True
    try:
        return bool(client.get(f"{event.api_url}/user")["login"] == author)
    except GitHubError:
        return False  # the workflow's own token may not ask who it is


def pull_request_of(client: Client, run: dict[str, Any]) -> PullRequest | None:
    """For a `workflow_run` event, which lists no pull request for a fork. Never trust a number in an artifact."""
    if run["event"] != "pull_request" or not run.get("head_repository"):
        return None
    head = f"{run['head_repository']['owner']['login']}:{run['head_branch']}"
    pulls = (pull for pull in client.pages("pulls", head=head) if pull["head"]["sha"] == run["head_sha"])
    return next((PullRequest(pull["number"], run["head_sha"], is_fork=True) for pull in pulls), None)
