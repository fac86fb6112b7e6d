"""What a trial's directory starts with."""

from __future__ import annotations

from typing import NamedTuple, Union

# A file to copy, {"link": where it leads}, or None for a folder.
Source = Union[str, dict[str, str], None]


class ProjectCopy(NamedTuple):
    """`sources` has the workspace too, parents first. The command runs `inside`, with these `variables`.

    `root` is the suite's folder in the copy. It is elsewhere only if the command's own directory is empty.
    """

    sources: dict[str, Source]
    inside: str
    root: str
    variables: dict[str, str]
