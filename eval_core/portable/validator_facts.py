"""What a worker finds out about a validator."""

from typing import NamedTuple


class ValidatorFacts(NamedTuple):
    digest: str
    uses_workspace: bool
