"""Waiting out an outage."""

import random

from eval_core.portable.failure import Failure

BACKOFF_SECONDS = (1, 2, 4)
LONGEST_WAIT_SECONDS = 60


def wait_after(failure: Failure | None, backoff: float | None) -> float | None:
    """How long to wait before trying again, if that is worth it."""
    if failure is None or failure.kind != "outage" or backoff is None:
        return None
    wait = failure.retry_after if failure.retry_after is not None else backoff * random.uniform(0.5, 1)
    return wait if wait <= LONGEST_WAIT_SECONDS else None
