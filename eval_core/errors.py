"""The situations that end a run before it has a verdict of its own."""

from collections.abc import Iterable
from typing import NamedTuple

EXIT_BLOCKED, EXIT_USAGE, EXIT_INCONCLUSIVE = 1, 2, 3


class Mistake(NamedTuple):
    """`line` is 0 where the file as a whole is meant."""

    file: str
    line: int
    cause: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}" if self.line else f"{self.file}: {self.cause}"


class UsageError(Exception):
    """The suite, the baseline or the options are wrong. The message says where and what to do. Exit code 2."""

    def __init__(self, message: str, mistakes: Iterable[Mistake] = ()) -> None:
        super().__init__(message)
        self.mistakes = tuple(mistakes)


class CannotJudge(Exception):
    """Something outside the suite keeps the cases from being judged, so the verdict is inconclusive.

    It is `in_agent` if the agent itself could not start.
    """

    def __init__(self, reason: str, detail: str = "", in_agent: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = detail
        self.in_agent = in_agent
