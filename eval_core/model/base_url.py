"""Where a model's API begins, as `capture.hosts` or a variable gives it."""

import contextlib
import re
from typing import NamedTuple
from urllib.parse import urlsplit

PORTS = {"http": 80, "https": 443}


class Base(NamedTuple):
    """`host` may be a glob, and without a `port` any will do."""

    host: str
    port: int | None
    path: str
    may_be_plain: bool


def base_of(text: str) -> Base | None:
    """From a URL, or a host with or without a port."""
    with contextlib.suppress(ValueError):
        url = urlsplit(text.strip() if "://" in text else f"//{text.strip()}")
        if url.hostname and url.scheme in ("", *PORTS) and re.fullmatch(r"[\w.:*-]+", url.hostname):
            return Base(url.hostname, url.port or PORTS.get(url.scheme), url.path.rstrip("/"), url.scheme != "https")
    return None
