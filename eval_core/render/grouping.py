"""Which cases fail for one reason: their messages read alike, and quote the same thing first or last."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping

from eval_core.model.report import CaseResult
from eval_core.model.text import SPAN

# Which turn it was, and the two lists of calls after the words on how they differ.
_ASIDES = re.compile(r"^turn \d+: | \(expected (?:`[^`]*`|no calls), found (?:`[^`]*`|no calls)[^`]*\)$")
_NUMBER = re.compile(r"(\d+(?:[,.]\d+)*)")
_VARIES = "…"


def shared_causes(causes: Mapping[str, str]) -> dict[str, str]:
    """For each case that shares its cause with another, that cause, with an ellipsis for what varies among them."""
    parts = {name: _parts(cause) for name, cause in causes.items()}
    likenesses = {name: _likenesses(pieces) for name, pieces in parts.items()}
    sizes = Counter(likeness for found in likenesses.values() for likeness in set(found))
    groups = defaultdict(list)
    for name, found in likenesses.items():
        groups[max(found, key=sizes.__getitem__)].append(name)
    shared: dict[str, str] = {}
    for names in groups.values():
        if len(names) > 1:
            columns = zip(*(parts[name] for name in names), strict=True)
            shared |= dict.fromkeys(names, "".join(alike[0] if len(set(alike)) == 1 else _VARIES for alike in columns))
    return shared


def unjudged_together(cases: list[CaseResult]) -> list[list[CaseResult]]:
    """In their order, each by itself, but for those that were not judged for the very same reason."""
    groups = defaultdict(list)
    for case in cases:
        is_unjudged = case.status == "error" and not case.trials
        groups[(case.explanation, case.severity == "critical") if is_unjudged else case.name].append(case)
    return list(groups.values())


def _parts(cause: str) -> list[str]:
    """Our words at the even places, and between them each quotation or number."""
    text = _ASIDES.sub("", cause)
    parts, done = [], 0
    for span in SPAN.finditer(text):
        parts += [*_NUMBER.split(text[done : span.start()]), span[0]]
        done = span.end()
    return parts + _NUMBER.split(text[done:])


def _likenesses(parts: list[str]) -> list[Hashable]:
    wording, quoted = tuple(parts[::2]), [part for part in parts[1::2] if part.startswith("`")]
    return [(wording, "first", quoted[0]), (wording, "last", quoted[-1])] if quoted else [wording]
