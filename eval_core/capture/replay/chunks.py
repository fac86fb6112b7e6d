"""A replayed stream comes in pieces as the real one did, since a parser may work on one and not on the other."""

import re

from eval_core.capture.exchange import Received

_AFTER_AN_EVENT = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")


def chunks_of(received: Received) -> list[bytes]:
    events = _AFTER_AN_EVENT.split(received.body)
    if not received.is_split:
        return events
    return [half for event in events for half in (event[: len(event) // 2], event[len(event) // 2 :])]
