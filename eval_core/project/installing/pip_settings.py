"""pip's variables in uv's terms. uv reads none of them, and would take a private package's name to the public index."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from eval_core.project.installing.manifest import REQUIREMENTS, text_of

_RENAMED = {
    "PIP_INDEX_URL": "UV_INDEX_URL",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
    "PIP_CONSTRAINT": "UV_CONSTRAINT",
}
_OWN_INDEX = re.compile(r"^\s*(-i|--index-url)", re.MULTILINE)


class PipSettings(NamedTuple):
    """Addresses go in variables, since they may hold a password. `options` are those that have no variable."""

    variables: dict[str, str]
    options: list[str]


def pip_settings(variables: dict[str, str], folder: Path) -> PipSettings:
    """Where uv's own variable is set, that holds."""

    def is_on(name: str) -> bool:
        return variables.get(name, "").lower() in ("1", "true", "yes", "on")

    found = {ours: " ".join(variables.get(pips, "").split()) for pips, ours in _RENAMED.items()}
    # pip passes over a folder that is not there, as one of the host's is not in the container.
    links = [link for link in variables.get("PIP_FIND_LINKS", "").split() if "://" in link or (folder / link).exists()]
    found["UV_FIND_LINKS"] = ",".join(links)
    if os.path.isfile(variables.get("PIP_CERT", "")):
        found["SSL_CERT_FILE"] = variables["PIP_CERT"]
    if found["UV_EXTRA_INDEX_URL"]:
        found["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # pip takes the best version from all its indexes
    if is_on("PIP_PRE"):
        found["UV_PRERELEASE"] = "allow"
    if variables.get("UV_DEFAULT_INDEX") or any(_OWN_INDEX.search(text_of(folder / name)) for name in REQUIREMENTS):
        del found["UV_INDEX_URL"]
    unset = {name: value for name, value in found.items() if value and not variables.get(name)}
    return PipSettings(unset, ["--no-index"] if is_on("PIP_NO_INDEX") else [])
