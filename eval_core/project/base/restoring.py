"""Tracked files: those that the base commit does not get whole from git or an archive, and those that changed."""

import filecmp
import hashlib
import math
import os
import re
import shutil
from collections.abc import Container
from pathlib import Path

from eval_core.log import log
from eval_core.project import git
from eval_core.project.tree import Tracking

_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n")
_LONGEST_POINTER = 1024


def restore_file(top: Path, target: Path, name: str, tracking: Tracking) -> str | None:
    """If it cannot be made to stand as it would in a checkout: why, and what to do."""
    source = top / name
    is_untouched = tracking.unadded is None and tracking.head.get(name) == tracking.base[name]
    if not target.exists():
        if not (_is_plain_file(source) and (is_untouched or _blob_id(source) == tracking.base[name].sha)):
            return "which its archive leaves out: take `export-ignore` off it"
        log.info("The base commit borrows %s, which its archive leaves out", name)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, target)
    elif (oid := _lfs_id(target)) and not _lfs_id(source):
        for held in (source, git.lfs_store(top) / oid[:2] / oid[2:4] / oid):
            if _is_plain_file(held) and _sha256(held) == oid:
                log.info("The base commit gets the LFS content of %s", name)
                shutil.copyfile(held, target)
                return None
        return "whose LFS content is not here: run `git lfs fetch` for that commit"
    elif is_untouched and _is_plain_file(source) and not filecmp.cmp(source, target, shallow=False):
        return "as an earlier step rewrote it: write to an untracked file, or do it in the action's `setup`"
    return None


def first_edit(top: Path, copy: Path, tracking: Tracking, left_aside: Container[Path]) -> float:
    """When the checkout began to differ from the base commit, going by the times of its files."""
    moments = [math.inf]
    for name in {*tracking.base, *tracking.head}:
        here, there = top / name, copy / name
        if here in left_aside:
            continue
        if _is_plain_file(here) and _is_plain_file(there):
            moments += [] if filecmp.cmp(here, there, shallow=False) else [here.stat().st_mtime]
        elif not os.path.lexists(here):
            moments.append(0)  # nothing says when it was deleted
        elif tracking.base.get(name) != tracking.head.get(name):
            moments.append(here.lstat().st_mtime)
    return min(moments)


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _lfs_id(file: Path) -> str | None:
    is_short = _is_plain_file(file) and file.stat().st_size <= _LONGEST_POINTER
    return match[1].decode() if is_short and (match := _LFS_POINTER.match(file.read_bytes())) else None


def _blob_id(file: Path) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (file.stat().st_size, file.read_bytes()), usedforsecurity=False).hexdigest()


def _sha256(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
