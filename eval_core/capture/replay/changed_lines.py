"""The lines that differ between two texts, short enough for a comment."""

from collections.abc import Sequence
from difflib import SequenceMatcher

MOST_LINES = 16
LONGEST_LINE = 240
# A long line is shown from a little before its first difference.
_LEAD = 60
# Comparing takes time with the square of this.
_MOST_COMPARED = 2000


def changed_lines(before: str, now: str) -> str:
    """With `-` and `+`, and one line of context before each change."""
    old, new = before.split("\n") if before else [], now.split("\n") if now else []
    start = max(shared_length(old, new) - 1, 0)
    old, new = old[start : start + _MOST_COMPARED], new[start : start + _MOST_COMPARED]
    lines: list[str] = []
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, False).get_opcodes():
        if kind == "equal":
            continue
        gone, added = old[old_start:old_end], new[new_start:new_end]
        shared = shared_length(gone[0], added[0]) if gone and added else 0
        is_invisible = [line.split() for line in gone] == [line.split() for line in added]
        lines += [f"  {_cut(line, 0)}" for line in old[max(old_start - 1, 0) : old_start] if line.strip()]
        for sign, changed in (("-", gone), ("+", added)):
            shown = [_cut(line, 0 if number else shared) for number, line in enumerate(changed)]
            lines += [f"{sign} {line!r}" if is_invisible or not line.strip() else f"{sign} {line}" for line in shown]
    more = [f"  … {len(lines) - MOST_LINES:,} more lines"] if len(lines) > MOST_LINES else []
    return "\n".join(lines[:MOST_LINES] + more)


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """Of their start."""
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _cut(line: str, first_difference: int) -> str:
    start = max(first_difference - _LEAD, 0) if len(line) > LONGEST_LINE else 0
    end = start + LONGEST_LINE
    return f"{'…' if start else ''}{line[start:end]}{'…' if len(line) > end else ''}"
