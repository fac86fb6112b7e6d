"""The repository's commits, read through the API: a workflow's checkout is shallow, and the image has no git."""

from typing import IO, Any, NamedTuple
from urllib.parse import quote

from eval_core.github.client import Client, GitHubError

MAX_SOURCE_BYTES = 1 << 30


def compare(client: Client, older: str, newer: str) -> dict[str, Any] | None:
    """None if either is gone, as after a force push, or they share no history."""
    comparison: dict[str, Any] | None = client.find(f"compare/{quote(older)}...{quote(newer)}")
    return comparison


def distance(comparison: dict[str, Any] | None) -> int | None:
    """How many commits the newer is ahead, if the older is its ancestor."""
    return int(comparison["ahead_by"]) if comparison and comparison["status"] in ("ahead", "identical") else None


class BranchPoint(NamedTuple):
    """`renamed` maps new paths to old ones."""

    base: str
    renamed: dict[str, str]


def change_from(client: Client, branch: str, commit: str) -> BranchPoint:
    """The base of a pull request's test merge is its first parent, which the event's `base.sha` can lag behind."""
    comparison = client.get(f"compare/{quote(branch)}...{commit}")
    renamed = {f["filename"]: f["previous_filename"] for f in comparison.get("files", ()) if f["status"] == "renamed"}
    return BranchPoint(comparison["merge_base_commit"]["sha"], renamed)


def files_of(client: Client, commit: str) -> list[dict[str, Any]] | None:
    """Submodules and links too, each with `path`, `mode` and `sha`. None if they are more than GitHub will list."""
    listing = client.get(f"git/trees/{commit}", recursive=1)
    return None if listing["truncated"] else [entry for entry in listing["tree"] if entry["type"] != "tree"]


def text_at(client: Client, path: str, commit: str) -> str:
    """Empty if that commit has no such file."""
    try:
        headers = {"Accept": "application/vnd.github.raw+json"}
        data = client.fetch(f"contents/{quote(path)}", MAX_SOURCE_BYTES, params={"ref": commit}, headers=headers)
    except GitHubError as error:
        if error.status != 404:
            raise
        return ""
    return data.decode(errors="replace")


def download_source(client: Client, commit: str, into: IO[bytes]) -> None:
    client.download(f"tarball/{commit}", into, MAX_SOURCE_BYTES)
