"""What the agent prints, passed on as it comes, behind a bar that tells it from our own lines."""

import asyncio
import codecs
import re
from collections.abc import Callable

from eval_core.model.text import printable
from eval_core.render.narration import MARGIN
from eval_core.store.redaction import Redactor

BAR = f"{'':<{MARGIN}}│ "
_PATIENCE_SECONDS = 0.25
_LONGEST_HELD = 10_000


class Printout:
    """An unfinished line is held back a moment, since half a secret could not be recognised."""

    def __init__(self, redact: Redactor, write: Callable[[str], None]) -> None:
        self._redact = redact
        self._write = write
        self._decode = codecs.getincrementaldecoder("utf-8")(errors="replace").decode
        self._held = ""
        self._is_mid_line = False
        self._timer: asyncio.TimerHandle | None = None

    def add(self, data: bytes) -> None:
        lines, end, self._held = (self._held + self._decode(data)).rpartition("\n")
        self._pass_on(lines + end)
        if self._held and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._pass_words_on, self._held)

    def end_line(self) -> None:
        """Before a line of ours."""
        held, self._held = self._held, ""
        self._pass_on(held)
        if self._is_mid_line:
            self._pass_on("\n")

    def _pass_words_on(self, held_before: str) -> None:
        """A last word that is still growing waits on. So does the start of a secret, in which a stream may stall."""
        may_go_on = self._held != held_before or self._redact.ends_mid_secret(self._held)
        cut = self._held.rfind(" ") + 1 if may_go_on and len(self._held) < _LONGEST_HELD else len(self._held)
        words, self._held, self._timer = self._held[:cut], self._held[cut:], None
        self._pass_on(words)
        self.add(b"")

    def _pass_on(self, text: str) -> None:
        if text := printable(re.sub(r"\r\n?", "\n", self._redact(text))):
            barred = text[:-1].replace("\n", f"\n{BAR}") + text[-1]
            self._write(barred if self._is_mid_line else BAR + barred)
            self._is_mid_line = not text.endswith("\n")
