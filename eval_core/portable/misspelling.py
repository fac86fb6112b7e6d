"""A tool that is not in `agent.tools` may well be forbidden, but a misspelt one is a check that can never fail."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from eval_core.portable.tool_facts import ToolFacts

_SHORTEST_WORD_WITH_A_SLIP = 5  # shorter words are often a letter apart: `post` and `port`


class Ban(NamedTuple):
    """`name` may be a glob. `parameters` are the keys of its `args`."""

    name: str
    parameters: tuple[str, ...] = ()

    def covers(self, tool: str) -> bool:
        return tool == self.name or fnmatchcase(tool, self.name)


def mistaken_bans(bans: Sequence[Ban], tools: Mapping[str, ToolFacts], reference: str) -> Iterator[str]:
    """What to tell the user of each mistake, among bans that apply together."""
    for ban in bans:
        if covered := {name: facts for name, facts in tools.items() if ban.covers(name)}:
            yield from _unknown_parameters(ban, covered)
            continue
        near = [name for name, facts in tools.items() if _may_mean(ban, name, facts)]
        # Where the real tool is banned too, the near name is a precaution.
        if meant := [name for name in near if not any(other.covers(name) for other in bans)]:
            yield f"forbidden_tools names {ban.name}, which {reference} does not have. Did you mean {meant[0]}?"


def _may_mean(ban: Ban, tool: str, facts: ToolFacts) -> bool:
    if any(map(ban.covers, facts.code_names)):
        return True
    if any(sign in ban.name for sign in "*?["):
        return fnmatchcase("_".join(_words(tool)), "_".join(_words(ban.name)))
    return is_misspelling(ban.name, tool)


def _unknown_parameters(ban: Ban, covered: Mapping[str, ToolFacts]) -> Iterator[str]:
    if any(facts.parameters is None for facts in covered.values()):
        return
    known = list(dict.fromkeys(name for facts in covered.values() for name in facts.parameters or ()))
    for key in (key for key in ban.parameters if key not in known):
        mistake = f"forbidden_tools gives {ban.name} the argument {key}, which it does not take."
        if meant := [name for name in known if is_misspelling(key, name)]:
            yield f"{mistake} Did you mean {meant[0]}?"
        elif ban.name in covered:  # a glob may be meant for other tools as well
            yield f"{mistake} It takes: {', '.join(known) or 'no arguments'}."


def is_misspelling(written: str, name: str) -> bool:
    if _letters(written) == _letters(name):
        return True
    ours, theirs = _words(written), _words(name)
    differing = [pair for pair in zip(ours, theirs) if pair[0] != pair[1]]
    return len(ours) == len(theirs) and len(differing) == 1 and _is_slip(*differing[0])


def _letters(name: str) -> str:
    """The same for names that differ in case, separators, a plural or the order of letters."""
    return "".join(sorted(name.lower().removesuffix("s").replace("_", "").replace("-", "")))


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.split("[_-]|(?<=[a-z])(?=[A-Z])", name)]


def _is_slip(one: str, other: str) -> bool:
    """One letter is missing, extra or wrong. Not the first, which makes another word: `lock` and `block`."""
    start = next(place for place in range(len(one) + 1) if one[: place + 1] != other[: place + 1])
    if not (start and (one + other).isalpha() and max(len(one), len(other)) >= _SHORTEST_WORD_WITH_A_SLIP):
        return False
    one, other = one[start:], other[start:]
    return one[1:] in (other, other[1:]) or one == other[1:]
