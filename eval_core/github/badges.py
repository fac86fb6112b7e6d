"""Committing badge files to a branch of their own."""

import base64
from urllib.parse import quote

from eval_core.github.client import Client, GitHubError

RACE_TRIES = 3

_MESSAGE = "Update the goldgate badge"


def publish(client: Client, branch: str, files: dict[str, str]) -> None:
    for tries_left in reversed(range(RACE_TRIES)):
        try:
            if client.find(f"git/ref/heads/{quote(branch)}") is None:
                _create_branch(client, branch, files)
            else:
                for path, text in files.items():
                    _update(client, branch, path, text)
            return
        except GitHubError as error:
            # Another suite's job got there first.
            if error.status not in (409, 422) or not tries_left:
                raise


def _create_branch(client: Client, branch: str, files: dict[str, str]) -> None:
    entries = [{"path": path, "mode": "100644", "type": "blob", "content": text} for path, text in files.items()]
    tree = client.call("POST", "git/trees", json={"tree": entries})
    commit = client.call("POST", "git/commits", json={"message": _MESSAGE, "tree": tree["sha"], "parents": []})
    client.request("POST", "git/refs", json={"ref": f"refs/heads/{branch}", "sha": commit["sha"]})


def _update(client: Client, branch: str, path: str, text: str) -> None:
    old = client.find(f"contents/{quote(path)}", ref=branch)
    if old is None or base64.b64decode(old["content"]) != text.encode():
        change = {"message": _MESSAGE, "branch": branch, "content": base64.b64encode(text.encode()).decode()}
        client.request("PUT", f"contents/{quote(path)}", json=change | ({"sha": old["sha"]} if old else {}))
