"""Workflow artifacts. REST can only read them; uploads go to the runner's own, undocumented, service."""

import base64
import hashlib
import io
import json
import re
import zipfile
import zlib
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from eval_core.github.client import Client, GitHubError

MAX_ZIP_BYTES = 256 << 20
BLOCK_BYTES = 8 << 20

_SERVICE = "/twirp/github.actions.results.api.v1.ArtifactService"
_ZIP = "application/zip"


class StorageFull(GitHubError):
    def __init__(self) -> None:
        super().__init__(
            "the account's storage quota for artifacts is full. Delete old artifacts or raise the spending limit, "
            "and allow GitHub some hours to count again"
        )


class NameTaken(GitHubError):
    def __init__(self, name: str) -> None:
        super().__init__(f"another job of this run has uploaded {name}; give each its own `name` input")


def of_run(client: Client, run_id: int, **query: str) -> dict[str, Any]:
    """By name. Re-runs can leave several of one name, and the newest counts."""
    artifacts = sorted(client.pages(f"actions/runs/{run_id}/artifacts", "artifacts", **query), key=age_order)
    return {artifact["name"]: artifact for artifact in artifacts if not artifact["expired"]}


def age_order(artifact: dict[str, Any]) -> tuple[str, int]:
    return artifact["created_at"] or "", artifact["id"]


class Download:
    """Nothing is extracted by path, and no more is ever unpacked than the reader allows."""

    def __init__(self, client: Client, artifact: dict[str, Any]) -> None:
        self._data = client.fetch(f"actions/artifacts/{artifact['id']}/zip", MAX_ZIP_BYTES)
        self._what = f"artifact {artifact['id']}"
        if artifact.get("digest") and artifact["digest"] != _digest(self._data):
            raise GitHubError(f"{self._what} does not match its digest")

    def names(self) -> list[str]:
        if not self._data.startswith(b"PK"):
            return []
        with zipfile.ZipFile(io.BytesIO(self._data)) as archive:
            return archive.namelist()

    def read(self, name: str, most_bytes: int) -> bytes:
        if not self._data.startswith(b"PK"):
            return self._data  # upload-artifact can store one file unzipped
        try:
            with zipfile.ZipFile(io.BytesIO(self._data)) as archive:
                entry = archive.getinfo(name)
                is_plain = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                if entry.file_size > most_bytes or not is_plain:
                    limit = f"{most_bytes >> 20} MB"
                    raise GitHubError(f"{name} in {self._what} is over the limit of {limit}, or oddly packed")
                with archive.open(entry) as file:
                    return file.read(entry.file_size + 1)
        except (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError, EOFError):
            raise GitHubError(f"{self._what} is damaged, or holds no {name}") from None


def _digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


class Uploader:
    """Each upload returns the artifact's id. Without `days` it is kept as long as the repository allows."""

    def __init__(self, variables: Mapping[str, str], is_rerun: bool) -> None:
        self._token = variables.get("ACTIONS_RUNTIME_TOKEN", "")
        self._client = Client(
            urljoin(variables.get("ACTIONS_RESULTS_URL", ""), _SERVICE), self._token, retries_posts=True
        )
        self._is_rerun = is_rerun
        self._most_days = int(variables.get("GITHUB_RETENTION_DAYS") or 0)

    def upload(self, name: str, files: list[Path], days: int | None = None) -> str:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
            for file in files:
                archive.write(file, file.name, zipfile.ZIP_STORED if file.suffix in (".gz", ".zip") else None)
        data = buffer.getvalue()
        if len(data) > MAX_ZIP_BYTES:
            raise GitHubError(f"zipped, it is over {MAX_ZIP_BYTES >> 20} MB, which no later run could read")
        try:
            url = self._create(name, days, version=7, mime_type=_ZIP)
        except GitHubError as error:
            if isinstance(error, StorageFull | NameTaken) or error.status in (401, 403):
                raise
            # A server that knows only the older request, as act's does, still takes a zip.
            url = self._create(name, days, version=4)
        return self._store(name, url, data, _ZIP)

    def upload_unzipped(self, name: str, data: bytes, media_type: str, days: int | None = None) -> str:
        """A browser opens it at its link. `name` is a file's, with the extension."""
        return self._store(name, self._create(name, days, version=7, mime_type=media_type), data, media_type)

    def _create(self, name: str, days: int | None, **fields: object) -> str:
        """Returns the address for its bytes."""
        if days:
            expiry = datetime.now(UTC) + timedelta(days=min(days, self._most_days or days))
            fields["expires_at"] = expiry.strftime("%Y-%m-%dT%H:%M:%SZ")
        try:
            reply = self._call("CreateArtifact", name=name, **fields)
        except GitHubError as error:
            if error.status != 409:
                raise
            self._free(name)
            reply = self._call("CreateArtifact", name=name, **fields)
        return str(reply["signed_upload_url"])

    def _free(self, name: str) -> None:
        """It is an earlier attempt's, or our own from a request whose reply was lost, or another job's."""
        listed = map(_snake_case, self._call("ListArtifacts", name_filter=name).get("artifacts", []))
        owners = [{key: entry[key] for key in self._backend_ids()} for entry in listed] or [self._backend_ids()]
        if not self._is_rerun and owners != [self._backend_ids()]:
            raise NameTaken(name)
        for owner in owners:
            self._call("DeleteArtifact", name=name, **owner)

    def _store(self, name: str, url: str, data: bytes, media_type: str) -> str:
        blocks = []
        for start in range(0, len(data), BLOCK_BYTES):
            blocks.append(base64.b64encode(f"{start:018}".encode()).decode())
            self._put(url, data[start : start + BLOCK_BYTES], {}, comp="block", blockid=blocks[-1])
        latest = "".join(f"<Latest>{block}</Latest>" for block in blocks)
        listing = f'<?xml version="1.0" encoding="utf-8"?><BlockList>{latest}</BlockList>'
        self._put(url, listing.encode(), {"x-ms-blob-content-type": media_type}, comp="blocklist")
        return str(self._call("FinalizeArtifact", name=name, size=str(len(data)), hash=_digest(data))["artifact_id"])

    def _put(self, url: str, data: bytes, headers: dict[str, str], **query: str) -> None:
        headers = {"x-ms-version": "2021-12-02", **headers}
        self._client.request("PUT", url, signed=True, params=query, data=data, headers=headers)

    def _call(self, method: str, **fields: Any) -> dict[str, Any]:
        try:
            reply = _snake_case(self._client.call("POST", method, json={**self._backend_ids(), **fields}))
        except GitHubError as error:
            if "insufficient usage" in str(error) or "storage quota" in str(error):
                raise StorageFull from None
            raise
        if method != "ListArtifacts" and not reply.get("ok"):
            raise GitHubError(f"{method} was refused")
        return reply

    def _backend_ids(self) -> dict[str, str]:
        try:
            scopes = json.loads(base64.urlsafe_b64decode(self._token.split(".")[1] + "=="))["scp"].split()
            _, run, job = next(scope for scope in scopes if scope.startswith("Actions.Results:")).split(":")
        except (LookupError, ValueError, StopIteration):
            raise GitHubError(
                "this step has no artifact token; a `run:` step and GitHub Enterprise Server get none"
            ) from None
        return {"workflow_run_backend_id": run, "workflow_job_run_backend_id": job}


def _snake_case(reply: dict[str, Any]) -> dict[str, Any]:
    return {re.sub("(?=[A-Z])", "_", key).lower(): value for key, value in reply.items()}
