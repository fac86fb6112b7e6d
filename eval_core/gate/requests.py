"""How the gate asks for trials."""

from collections.abc import Iterable
from typing import NamedTuple

from eval_core.gate.findings import Finding
from eval_core.model.trial import Purpose


class Request(NamedTuple):
    """If it `is_paired`, the base commit runs the case beside each of these trials.

    A `control` may name a case that only the base commit has.
    """

    case: str
    purpose: Purpose
    trials: int
    is_paired: bool = False


def ask(purpose: Purpose, wanted: Iterable[tuple[Finding, int]]) -> tuple[Request, ...]:
    return tuple([Request(f.case.name, purpose, trials) for f, trials in wanted if trials > 0 and f.can_be_tried])
