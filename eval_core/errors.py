"""The situations that end a run before it has a verdict of its own."""

EXIT_BLOCKED, EXIT_USAGE, EXIT_INCONCLUSIVE = 1, 2, 3


class UsageError(Exception):
    """The suite, the baseline or the options are wrong. The message says where and what to do. Exit code 2."""


class CannotJudge(Exception):
    """Something outside the suite keeps the cases from being judged, so the verdict is inconclusive.

    It is `in_agent` if the agent itself could not start.
    """

    def __init__(self, reason: str, detail: str = "", in_agent: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = detail
        self.in_agent = in_agent
