"""Why we did what we did. `--verbose` and a GitHub debug re-run show it."""

import contextlib
import logging
from collections.abc import Callable, Iterator

log = logging.getLogger("goldgate")


@contextlib.contextmanager
def redacting(redact: Callable[[str], str]) -> Iterator[None]:
    """On the logger itself, so that it also holds for the handlers of a program that calls us."""

    def hide_secrets(record: logging.LogRecord) -> bool:
        record.msg, record.args = redact(record.getMessage()), None
        return True

    log.addFilter(hide_secrets)
    try:
        yield
    finally:
        log.removeFilter(hide_secrets)
