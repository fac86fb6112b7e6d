"""All that a stream showed to the user, as one answer."""

from __future__ import annotations

from collections.abc import Iterable

from eval_core.portable.shapes.transcript import Transcript


def distinct(messages: Iterable[str]) -> list[str]:
    """One that repeats or goes on with the one before it is a later state of the same message."""
    kept: list[str] = []
    for message in filter(str.strip, messages):
        if kept and message.strip().startswith(kept[-1].strip()):
            kept.pop()
        kept.append(message)
    return kept


def paragraphs(messages: Iterable[str]) -> str:
    return "\n\n".join(filter(str.strip, messages))


def reconciled(pieces: str, whole: str) -> str:
    """The same answer as it was streamed and as it was repeated. If they differ, the user has seen both."""
    bare_pieces, bare_whole = ("".join(text.split()) for text in (pieces, whole))
    if bare_pieces in bare_whole:
        return whole
    return pieces if bare_whole in bare_pieces else paragraphs([pieces, whole])


class Speech(Transcript):
    """Its answer is every message and not just the last, since a stream shows them all."""

    def say(self, text: str) -> None:
        self.answer = paragraphs([self.answer or "", text])
