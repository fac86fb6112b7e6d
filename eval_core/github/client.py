"""HTTP with timeouts, bounded retries and GitHub's rate limits."""

import io
import time
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

TIMEOUT_SECONDS = (10, 60)
LONGEST_WAIT_SECONDS = 90
MOST_RATE_LIMIT_WAITS = 2
MOST_PAGES = 30


class GitHubError(Exception):
    """Its text never holds a query string, where signed URLs keep their secret."""

    def __init__(self, text: str, status: int = 0) -> None:
        super().__init__(text)
        self.status = status


class Client:
    def __init__(self, base_url: str, token: str, retries_posts: bool = False) -> None:
        self._base_url = base_url
        self._token = token
        retry = Retry(
            total=3,
            backoff_factor=0.5,
            backoff_jitter=0.2,
            status_forcelist=(500, 502, 503, 504),
            allowed_methods=None if retries_posts else ("GET", "PUT", "PATCH", "DELETE"),
            respect_retry_after_header=False,
            raise_on_status=False,
        )
        self._session = requests.Session()
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=retry))

    def request(self, method: str, path: str, *, signed: bool = False, **options: Any) -> requests.Response:
        """`path` may be a whole URL. A `signed` one carries its own authority, and gets no token."""
        url = path if path.startswith(("http://", "https://")) else f"{self._base_url}/{path}"
        ours = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        ours |= {"Authorization": f"Bearer {self._token}"} if self._token else {}
        headers = ({} if signed else ours) | options.pop("headers", {})
        what = f"{method} {urlsplit(url).path}"
        for waits_left in range(MOST_RATE_LIMIT_WAITS, -1, -1):
            try:
                response = self._session.request(method, url, headers=headers, timeout=TIMEOUT_SECONDS, **options)
            except requests.RequestException as error:
                raise GitHubError(f"{what}: {type(error).__name__}") from None
            wait = _rate_limit_wait(response)
            if wait is None or wait > LONGEST_WAIT_SECONDS or not waits_left:
                break
            time.sleep(wait)
        if not response.ok:
            raise GitHubError(f"{what}: HTTP {response.status_code} {_message(response)}".strip(), response.status_code)
        return response

    def call(self, method: str, path: str, **options: Any) -> Any:
        return _json(self.request(method, path, **options))

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, params=query)

    def find(self, path: str, **query: Any) -> Any:
        """None where there is no such thing."""
        try:
            return self.get(path, **query)
        except GitHubError as error:
            if error.status != 404:
                raise
            return None

    def pages(self, path: str, key: str | None = None, **query: Any) -> Iterator[Any]:
        query["per_page"] = 100
        for _ in range(MOST_PAGES):
            response = self.request("GET", path, params=query)
            yield from _json(response)[key] if key else _json(response)
            if "next" not in response.links:
                return
            path, query = response.links["next"]["url"], {}

    def download(self, path: str, into: IO[bytes], most_bytes: int, **options: Any) -> None:
        # On the redirect to another host, requests drops the token.
        with self.request("GET", path, stream=True, **options) as response:
            try:
                for chunk in response.iter_content(1 << 20):
                    if into.tell() + into.write(chunk) > most_bytes:
                        raise GitHubError(f"{urlsplit(path).path} is over the limit of {most_bytes >> 20} MB")
            except requests.RequestException as error:
                raise GitHubError(f"GET {urlsplit(path).path}: {type(error).__name__}") from None

    def fetch(self, path: str, most_bytes: int, **options: Any) -> bytes:
        self.download(path, buffer := io.BytesIO(), most_bytes, **options)
        return buffer.getvalue()


def _json(response: requests.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise GitHubError(f"{urlsplit(response.url).path}: the reply was not JSON") from None


def _message(response: requests.Response) -> str:
    try:
        body = response.json()
        return str(body.get("message") or body.get("msg") or "")[:200]
    except (ValueError, AttributeError):
        return ""


def _rate_limit_wait(response: requests.Response) -> float | None:
    if response.status_code not in (403, 429):
        return None
    headers = response.headers
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(0, int(headers["x-ratelimit-reset"]) - time.time()) + 1
    if "secondary rate limit" in response.text.lower():
        return 60
    return 3 if response.status_code == 429 else None
