"""What a worker finds out about a validator, or about the setup function."""

from typing import NamedTuple


class ValidatorFacts(NamedTuple):
    """`texts` are the short strings in its code, of which some may name files in its modules' `folders`.

    `patterns` fit the names that it works out as it runs.
    `reach` is what it uses that may show more than its arguments, and `functions` are those that its code defines.
    """

    digest: str
    first_digest: str
    uses_workspace: bool
    texts: list[str]
    folders: list[str]
    patterns: list[str]
    reach: list[str]
    functions: list[str]
