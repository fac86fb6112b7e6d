"""Reports kept as release assets, which do not expire."""

from itertools import islice
from urllib.parse import quote

from eval_core.github import history
from eval_core.github.baseline import MOST_COMPARISONS, Found
from eval_core.github.client import Client, GitHubError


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
    release = client.find(f"releases/tags/{quote(tag)}")
    release = release or next((draft for draft in client.pages("releases") if draft["tag_name"] == tag), None)
    if release is None:
        raise GitHubError(f"there is no release for {tag}; attach the report after the step that creates it")
    for asset in release["assets"]:
        if asset["name"] == name:
            client.request("DELETE", f"releases/assets/{asset['id']}")
    url = release["upload_url"].partition("{")[0]
    client.request("POST", url, params={"name": name}, data=data, headers={"Content-Type": "application/json"})
