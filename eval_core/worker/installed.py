"""What is installed in the project's environment, and which of it is the project's own code."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import site
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

_SITES = (*site.getsitepackages(), site.getusersitepackages())
_HOMES = tuple(f"{home}/" for home in (*_SITES, sysconfig.get_path("stdlib")))


def is_library_file(path: str) -> bool:
    return path.startswith(_HOMES)


@cache
def project_packages() -> frozenset[str]:
    """Those installed from a folder: the project's own code, though it lies among the libraries."""
    records = filter(Path.is_file, (Path(info, "RECORD") for info, _ in _installed_folders()))
    return frozenset(re.split("[/.]", line)[0] for file in records for line in file.read_text().splitlines())


def copies_of(checkout: str) -> list[str]:
    """Installs of it that are not editable, and so hold whatever it held then."""
    from urllib.parse import unquote, urlsplit

    copied = {info: origin["url"] for info, origin in _installed_folders() if not origin["dir_info"].get("editable")}
    return [
        info for info, url in copied.items() if Path(unquote(urlsplit(url).path)).resolve().is_relative_to(checkout)
    ]


def _installed_folders() -> Iterator[tuple[str, dict[str, Any]]]:
    """Each distribution that was installed from a folder, and pip's note of that."""
    for marker in (path for home in _SITES for path in glob.glob(f"{home}/*.dist-info/direct_url.json")):
        with contextlib.suppress(OSError, ValueError):
            if "dir_info" in (origin := json.loads(Path(marker).read_bytes())):
                yield os.path.dirname(marker), origin
