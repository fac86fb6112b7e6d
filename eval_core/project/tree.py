"""What a commit tracks."""

from pathlib import PurePath
from typing import NamedTuple

LINK, SUBMODULE = "120000", "160000"


class TreeEntry(NamedTuple):
    mode: str
    sha: str


Tree = dict[str, TreeEntry]


class Tracking(NamedTuple):
    """What the base commit and the checkout track, by path from the top.

    `unadded` are neither tracked nor ignored, so may be part of the change. It is None where the change is all
    committed, as in a workflow: whatever else is in the checkout, an earlier step put there.
    """

    base: Tree
    head: Tree
    unadded: frozenset[str] | None = None

    def is_unadded(self, name: str) -> bool:
        return any(str(path) in (self.unadded or ()) for path in (PurePath(name), *PurePath(name).parents))
