"""One comment for each suite on a pull request, kept up to date."""

import contextlib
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
        login = _own_login(client, event) if marked else None
        for comment, match in marked:
            if (comment["user"] or {}).get("login") == login:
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


def _own_login(client: Client, event: Event) -> str:
    """Only GraphQL tells an app's token who it is. REST can still tell a person's when that is down."""
    for _ in range(POST_TRIES):
        with contextlib.suppress(GitHubError, LookupError, TypeError):
            reply = client.call("POST", event.graphql_url, json={"query": "query { viewer { login } }"})
            return str(reply["data"]["viewer"]["login"])
    with contextlib.suppress(GitHubError):
        return str(client.get(f"{event.api_url}/user")["login"])
    return ACTIONS_BOT


def pull_request_of(client: Client, run: dict[str, Any]) -> PullRequest | None:
    """For a `workflow_run` event, which lists no pull request for a fork. Never trust a number in an artifact."""
    if run["event"] != "pull_request" or not run.get("head_repository"):
        return None
    head = f"{run['head_repository']['owner']['login']}:{run['head_branch']}"
    pulls = (pull for pull in client.pages("pulls", head=head) if pull["head"]["sha"] == run["head_sha"])
    return next((PullRequest(pull["number"], run["head_sha"], is_fork=True) for pull in pulls), None)
