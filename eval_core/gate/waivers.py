"""Which cases the `accept` entries excuse. An entry excuses only the change that adds it, and never a collapse."""

from collections.abc import Iterable
from typing import NamedTuple

from eval_core.gate.weighing.contest import LEAST_SHARE_KEPT
from eval_core.model.policy import RELEASE, WHOLE_SUITE, Accept
from eval_core.model.run import CaseRun, Run

# Fewer cases than this, picked by name or tag, may well be just the accepted ones.
LEAST_PART_OF_A_SUITE = 5


class Waivers(NamedTuple):
    """The names of the cases that this change's `own` entries cover, and those that main's unrecorded ones do."""

    own: frozenset[str] = frozenset()
    inherited: frozenset[str] = frozenset()
    are_void: bool = False


def waivers_of(run: Run) -> Waivers:
    own, inherited = _covered(run, run.live_accepts), _covered(run, run.inherited_accepts)
    return Waivers(are_void=True) if (own or inherited) and has_collapsed(run) else Waivers(own, inherited)


def _covered(run: Run, entries: Iterable[Accept]) -> frozenset[str]:
    if not (named := {entry.what for entry in entries}):
        return frozenset()
    names = frozenset(case.name for case in run.cases)
    if run.mode == "release":
        return names if RELEASE in named else frozenset()
    return names if WHOLE_SUITE in named else names & named


def has_collapsed(run: Run) -> bool:
    """The merge asks this for its shards."""
    if run.shard:
        return False
    pairs = list(filter(None, (_rates(case, run) for case in run.cases if not run.is_quarantined(case))))
    if run.partial and len(pairs) < LEAST_PART_OF_A_SUITE:
        return False
    return sum(now for _, now in pairs) < LEAST_SHARE_KEPT * sum(before for before, _ in pairs)


def _rates(case: CaseRun, run: Run) -> tuple[float, float] | None:
    """Before and now. A case that was not judged is taken to do as it did."""
    if (prior := case.before) is None or case.skip:
        return None
    rounds = [t.outcome == "passed" for t in case.attempts if t.purpose == "round" and t.outcome != "error"]
    record = prior.last_good if prior.last_good and prior.last_good.history else prior.record
    now = sum(rounds) / len(rounds) if rounds else (prior.record if run.is_same(case) else record).unbiased.rate
    if prior.pending:  # the base commit is run only where this run fails
        return case.control.rate if case.control else now, now
    return (record.unbiased.rate, now) if record.history else None
