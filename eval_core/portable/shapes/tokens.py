"""Token counts, as each provider spells them."""

from __future__ import annotations

from typing import Any, NamedTuple

from eval_core.portable.calls import Usage
from eval_core.portable.shapes.fields import get

_TOTAL = ("total_tokens", "total_token_count")
_INPUT = ("input_tokens", "prompt_tokens", "prompt_token_count")
_OUTPUT = ("output_tokens", "completion_tokens", "candidates_token_count")
# Counted beside the two above, not within them.
_MORE_INPUT = ["cache_creation_input_tokens", "cache_write_input_tokens", "cache_read_input_tokens"]
_MORE_INPUT += ["tool_use_prompt_token_count"]
_MORE_OUTPUT = "thoughts_token_count"


class Counted(NamedTuple):
    """`usage` is only the least that was used unless it `is_whole`: a total, or both the input and the output."""

    usage: Usage | None
    is_whole: bool

    @property
    def is_spent(self) -> bool:
        """A model's reply is never free: frameworks fill in zeros when the provider says nothing."""
        return self.is_whole and bool(self.usage and self.usage.total_tokens)


def count_tokens(usage: Any) -> Counted:
    if usage is None:
        return Counted(None, is_whole=False)
    read = _count(get(usage, *_INPUT), *[get(usage, name) for name in _MORE_INPUT])
    written = _count(get(usage, *_OUTPUT), get(usage, _MORE_OUTPUT))
    total = _count(usage if isinstance(usage, (int, float)) else get(usage, *_TOTAL))
    if total is None and read is None and written is None:
        return Counted(None, is_whole=False)
    is_whole = total is not None or None not in (read, written)
    return Counted(Usage(total or (read or 0) + (written or 0), read, written), is_whole)


def _count(main: Any, *more: Any) -> int | None:
    return int(main + sum(filter(_is_count, more))) if _is_count(main) else None


def _is_count(number: Any) -> bool:
    return isinstance(number, (int, float)) and not isinstance(number, bool) and 0 <= number < 1e15
