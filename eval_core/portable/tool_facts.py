"""What a worker finds out about a tracked tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class ToolFacts(NamedTuple):
    """`code_names` are what it is called in Python. `parameters` is None unless they are surely all that it takes."""

    code_names: Sequence[str] = ()
    parameters: Sequence[str] | None = None
