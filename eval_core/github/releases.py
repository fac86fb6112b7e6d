"""Reports kept as release assets, which do not expire."""

import time
from itertools import islice
from typing import Any
from urllib.parse import quote

from eval_core.github import history
from eval_core.github.baseline import MOST_COMPARISONS, Found
from eval_core.github.client import Client, GitHubError

# A draft is found only in the list of releases, where it can take seconds to appear.
DRAFT_WAIT_SECONDS = (0, 1, 2, 4, 8, 15, 30)


def find_previous(client: Client, asset_name: str, commit: str, own_tag: str | None, most_bytes: int) -> Found | None:
    """From the nearest ancestor tag that has one. The latest release may be on another branch, or be this one."""
    published = (r for r in client.pages("releases") if not r["draft"] and r["tag_name"] != own_tag)
    assets = ((r["tag_name"], asset) for r in published for asset in r["assets"] if asset["name"] == asset_name)
    distances = [
        (distance, index, tag, asset)
        for index, (tag, asset) in enumerate(islice(assets, MOST_COMPARISONS))
        if (distance := history.distance(history.compare(client, tag, commit))) is not None
    ]
    if not distances:
        return None
    _, _, tag, asset = min(distances)
    data = client.fetch(f"releases/assets/{asset['id']}", most_bytes, headers={"Accept": "application/octet-stream"})
    return Found(data, f"{asset_name} of release {tag}", tag, 0)


def attach(client: Client, tag: str, name: str, data: bytes) -> None:
    release = _wait_for(client, tag)
    for asset in release["assets"]:
        if asset["name"] == name:
            client.request("DELETE", f"releases/assets/{asset['id']}")
    url = release["upload_url"].partition("{")[0]
    client.request("POST", url, params={"name": name}, data=data, headers={"Content-Type": "application/json"})


def _wait_for(client: Client, tag: str) -> Any:
    for seconds in DRAFT_WAIT_SECONDS:
        time.sleep(seconds)
        drafts = (draft for draft in client.pages("releases") if draft["tag_name"] == tag)
        if release := client.find(f"releases/tags/{quote(tag)}") or next(drafts, None):
            return release
    raise GitHubError(
        f"no release for {tag} appeared in {sum(DRAFT_WAIT_SECONDS)} seconds; attach the report after the step that "
        "creates it, in a job with `contents: write`"
    )
