"""What changed in a case's definition, and how much that matters."""

from collections.abc import Container, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

import msgspec

from eval_core.model.case import CHECK_KEYS, Case
from eval_core.model.definition import MOCK_PREFIX, is_digest, normalised
from eval_core.model.text import as_json, quote, shorten

_BUDGETS = ("max_tool_calls", "max_tokens", "max_cost", "max_seconds")
_SHOWN_VALUE = 80


class Difference(NamedTuple):
    """If it `keeps_record`, it cannot make the case harder, so a worse result is still the agent's doing."""

    key: str
    before: Any
    after: Any
    keeps_record: bool = False
    may_weaken: bool = True

    @property
    def subject(self) -> str:
        is_mock = self.key.startswith(MOCK_PREFIX)
        return f"the mock of {quote(self.key.removeprefix(MOCK_PREFIX))}" if is_mock else quote(self.key)

    @property
    def change(self) -> str:
        if self.before is msgspec.UNSET:
            return "was added" if is_digest(self.after) else f"was set to {_shown(self.after)}"
        if self.after is msgspec.UNSET:
            return "was removed" if is_digest(self.before) else f"was removed, having been {_shown(self.before)}"
        if is_digest(self.before) or is_digest(self.after):
            return "was changed"
        pairs = zip_longest(as_json(self.before), as_json(self.after))
        alike = next((place for place, (old, new) in enumerate(pairs) if old != new), 0)
        start = alike - _SHOWN_VALUE // 2 if alike > _SHOWN_VALUE * 3 // 4 else 0  # or both would be cut to the same
        return f"went from {_shown(self.before, start)} to {_shown(self.after, start)}"


def differences(before: str, after: str, called: Container[str] = ()) -> list[Difference]:
    """Between two definitions. `called` are the tools that the case was seen to call before."""
    old, new = (normalised(msgspec.json.decode(text)) for text in (before, after))
    return list(_differences(old, new, called))


def _differences(old: dict[str, Any], new: dict[str, Any], called: Container[str]) -> Iterator[Difference]:
    for key in old | new:
        default = Case(name="default").timeout_sec if key == "timeout_sec" else msgspec.UNSET
        before, after = old.get(key, default), new.get(key, default)
        if before is not msgspec.UNSET and after is not msgspec.UNSET and as_json(before) == as_json(after):
            continue
        is_unused_mock = key.startswith(MOCK_PREFIX) and key.removeprefix(MOCK_PREFIX) not in called
        if key == "timeout_sec" or is_unused_mock:
            yield Difference(key, before, after, keeps_record=True, may_weaken=False)
        else:
            yield Difference(key, before, after, keeps_record=_is_looser(key, before, after))


def _is_looser(key: str, before: Any, after: Any) -> bool:
    if after is msgspec.UNSET:
        # Each of the first two changes what the other does. Without the third, raising fails.
        return key in CHECK_KEYS and key not in ("validator", "expected_output", "expected_error")
    return key in _BUDGETS and isinstance(before, int | float) and isinstance(after, int | float) and after > before


def _shown(value: Any, start: int = 0) -> str:
    text = f"{value:g}" if isinstance(value, float) else as_json(value)
    shown = shorten(text[start:], _SHOWN_VALUE)
    return quote(f"…{shown}" if start else shown)
