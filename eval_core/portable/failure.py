"""Why a request to a worker brought no answer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

# An exception or a timeout is the agent's own. An outage is worth retrying, and an error is not.
# A mistake is in the suite: it asks for something that the project does not have.
# A host is stale if its libraries were preloaded under other variables than this trial has.
# A validator needed something unknown if it read the key `detail` of its trace, which was None.
Kind = Literal["exception", "timeout", "outage", "error", "mistake", "stale", "unknown"]


@dataclass(frozen=True)
class Failure:
    """`summary` is in our words and `detail` in the project's. With no summary, `detail` is an exception's headline."""

    kind: Kind
    summary: str = ""
    detail: str = ""
    traceback: str = ""
    status: int | None = None
    retry_after: float | None = None
    is_throttled: bool = False  # though not with a 429: see `refusals.is_throttle`
    lacks_key: bool = False  # a request carried the stand-in for one


class Failing(Exception):
    """Ends the request in hand with a `Failure` of these fields."""

    def __init__(self, kind: Kind, summary: str, detail: str = "", **fields: Any) -> None:
        super().__init__(summary)
        self.failure = Failure(kind, summary, detail, **fields)
