"""A tool that is not in `agent.tools` may well be forbidden, but a misspelt one is a check that can never fail."""

from __future__ import annotations

from collections.abc import Sequence


def misspelt_ban(forbidden: Sequence[str], tools: Sequence[str], reference: str) -> str | None:
    """What to tell the user, if there is one."""
    spellings = {_letters(name): name for name in tools}
    for name in forbidden:
        if name not in tools and (meant := spellings.get(_letters(name))):
            return f"forbidden_tools names {name}, which {reference} does not have. Did you mean {meant}?"
    return None


def _letters(name: str) -> str:
    """The same for names that differ in case, separators, a plural or the order of letters."""
    return "".join(sorted(name.lower().removesuffix("s").replace("_", "").replace("-", "")))
