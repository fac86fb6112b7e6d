"""Letting a package that takes its version from git be built in a copy that has no git history."""

import os
import re
from pathlib import Path

from eval_core.log import log
from eval_core.project.installing.manifest import Manifest
from eval_core.project.paths import is_environment

_PLUGINS = re.compile(r"vcs|scm|git[-_]versioning|dynamic[-_]versioning|versioningit|\bpbr\b", re.IGNORECASE)


def stand_in_for_git(top: Path, variables: dict[str, str]) -> dict[str, str]:
    """Returns the variables that the build needs. Both commits get one version, so that it is never their difference.

    Most tools fall back on the PKG-INFO of a source distribution. setuptools-scm's variable would also set the version
    of every dependency that is built from source.
    """
    version = variables.get("SETUPTOOLS_SCM_PRETEND_VERSION") or "0.0.0"
    for folder, subfolders, files in os.walk(top):
        subfolders[:] = [name for name in subfolders if not _holds_others_code(Path(folder, name))]
        if "PKG-INFO" not in files and {"pyproject.toml", "setup.py"} & set(files):
            _write_version(Manifest(Path(folder)), version)
    bypasses = ("PDM_BUILD_SCM_VERSION", "POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS")
    return dict.fromkeys(bypasses, version)


def _holds_others_code(folder: Path) -> bool:
    return folder.name in ("node_modules", ".git") or is_environment(folder)


def _write_version(project: Manifest, version: str) -> None:
    pyproject = project.pyproject
    if _PLUGINS.search(" ".join([*pyproject.texts("build-system.requires"), project.setup_text])):
        in_setup = re.search(r"\bname\s*=\s*[\"']?([\w.-]+)", project.setup_text)
        name = pyproject.get("project.name") or (in_setup[1] if in_setup else project.folder.name)
        log.info("%s takes its version from git, so it is built as %s", name, version)
        with open(project.folder / "PKG-INFO", "x") as file:
            file.write(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
