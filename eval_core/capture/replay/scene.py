"""What differs from one trial to the next although the agent is the same: its directory, session id and moment."""

import hashlib
import re
import time
from collections.abc import Callable

from eval_core.capture.replay.moments import Span, masked, rewound, stamps_in
from eval_core.model.recording import Imprint


class Scene:
    """`places` are paths and ids by what they are. They are filled in as they become known.

    `keys` are the values of the agent's secret variables.
    """

    def __init__(self, redact: Callable[[str], str]) -> None:
        self.keys: set[str] = set()
        self._redact = redact
        self.began = time.time()
        self.places: dict[str, str] = {}

    def imprint(self, text: str, at: float) -> Imprint:
        """Of a text that was seen at that time."""
        text = self.placeless(text)
        span, clean = Span(self.began, at), self._redact(text)
        stamps = stamps_in(text, span)
        # A secret may hold today's date, and would not be found once that was masked.
        return Imprint(_digest(text), masked(clean, stamps if clean == text else stamps_in(clean, span)), stamps)

    def matcher(self, text: str, is_given: Callable[[str], bool]) -> Callable[[Imprint], bool]:
        """Whether an imprint is of this text, which is seen now."""
        text, span = self.placeless(text), Span(self.began, time.time())
        digest = _digest(text)

        def matches(imprint: Imprint) -> bool:
            if not imprint.stamps:
                return imprint.digest == digest
            as_then = rewound(text, imprint.stamps, span, is_given)
            return as_then is not None and _digest(as_then) == imprint.digest

        return matches

    def placeless(self, text: str) -> str:
        for name, place in sorted(self.places.items(), key=lambda item: -len(item[1])):
            if len(place) > 1 and place in text:
                text = re.sub(rf"{re.escape(place)}(?![A-Za-z0-9])", f"⟨{name}⟩", text)
        return text


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
