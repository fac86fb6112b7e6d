"""What the agent's model calls cost in one trial, and how well that is known."""

import zlib
from collections.abc import Sequence
from enum import IntEnum

from eval_core.model.model_call import ModelCall
from eval_core.model.trace import TurnTrace
from eval_core.model.value import Value


class Basis(IntEnum):
    """Where a count of tokens comes from. A higher one may count more for the same work."""

    NONE = 0
    PARTLY_REPORTED = 1
    REPORTED = 2
    PARTLY_SEEN = 3
    SEEN = 4


class Bill(Value, frozen=True, array_like=True):
    """`dollars` are for the calls that were seen, if all have a price. `models` is a checksum of their names."""

    basis: Basis = Basis.NONE
    tokens: int = 0
    dollars: float | None = None
    models: int = 0


def billable(calls: Sequence[ModelCall]) -> list[ModelCall]:
    """Those that were seen first-hand, less the refused ones, which cost nothing."""
    return [call for call in calls if call.api and (call.usage or not (call.failure or (call.status or 0) >= 400))]


def model_of(call: ModelCall) -> str:
    return call.model or call.served_by or "unnamed"


def unseen_tokens(turn: TurnTrace) -> int:
    """Those that the agent reported beyond the calls that were seen."""
    seen = sum([call.usage.total_tokens for call in turn.model_calls if call.api and call.usage])
    return max(turn.usage.total_tokens - seen, 0) if turn.usage else 0


def is_free(turn: TurnTrace) -> bool:
    """The agent says that it took no tokens, and nothing says otherwise. One that raised has said nothing."""
    has_doubt = turn.model_calls or turn.unobserved or turn.error or (turn.gaps and turn.gaps.usage)
    return turn.usage is not None and not turn.usage.total_tokens and not has_doubt


def bill_of(turns: Sequence[TurnTrace]) -> Bill | None:
    """None if no token was counted."""
    if not (tokens := sum([turn.usage.total_tokens for turn in turns if turn.usage])):
        return None
    is_whole = all(turn.usage and not (turn.gaps and turn.gaps.usage) for turn in turns)
    calls = [call for turn in turns for call in billable(turn.model_calls)]
    if not (counted := [call for call in calls if call.usage]):
        return Bill(Basis.REPORTED if is_whole else Basis.PARTLY_REPORTED, tokens)
    is_whole = is_whole and len(counted) == len(calls) and not any(t.unobserved or unseen_tokens(t) for t in turns)
    costs = [call.cost for call in counted if call.cost is not None]
    return Bill(
        Basis.SEEN if is_whole else Basis.PARTLY_SEEN,
        tokens,
        round(sum(costs), 9) if len(costs) == len(counted) else None,
        zlib.crc32(ascii(sorted(set(map(model_of, counted)))).encode()),
    )
