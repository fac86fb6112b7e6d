"""Which trials the gate wants next."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from eval_core.gate.findings import CONFIRMED_FAILURE_TRIALS, Finding, examine
from eval_core.gate.records import extension_needed, next_record, sample_needed
from eval_core.gate.rules import FEW_SUSPECTS, ODDS_TO_LOOK_AGAIN, Review
from eval_core.model.run import Run
from eval_core.model.trial import Purpose, Trial

# One proof settles a pull request, so only this many cases are taken to the end at a time.
MOST_PROOFS_AT_ONCE = 2 * FEW_SUSPECTS


class Request(NamedTuple):
    case: str
    purpose: Purpose
    trials: int


def plan(run: Run) -> list[Request]:
    """The next trials, which may all run at once. None when the run is ready to be decided."""
    findings = examine(run)
    if first := _ask("round", ((f, f.least_rounds - f.rounds.trials) for f in findings)):
        return first
    review = Review(run, findings)
    if review.objections and not run.records:
        return []
    return requests_to_judge(review) or requests_to_record(review)


def with_trials(run: Run, trials: dict[str, list[Trial]]) -> Run:
    replace = msgspec.structs.replace
    cases = (replace(c, attempts=(*c.attempts, *trials[c.name])) if c.name in trials else c for c in run.cases)
    return replace(run, cases=tuple(cases))


def requests_to_judge(review: Review) -> list[Request]:
    wanted = {
        name: (finding, CONFIRMED_FAILURE_TRIALS - finding.overall.trials)
        for name, finding in review.unconfirmed_failures.items()
    }
    if review.dropped_from is None:
        wanted |= {f.case.name: (f, f.decline.more_trials) for f in review.suspects}
        wanted |= {f.case.name: (f, f.fix.more_trials) for f in review.findings if f.fix.more_trials}
    requests = _ask("confirm", wanted.values())
    if not review.run.records:
        costly = [request for request in requests if request.trials > 1]
        requests = [request for request in requests if request.trials == 1] + costly[:MOST_PROOFS_AT_ONCE]
    if not requests and review.wants_round:
        return _ask("round", ((finding, 1) for finding in review.findings))
    return requests


def requests_to_record(review: Review) -> list[Request]:
    if not review.run.records:
        return []
    dropped = review.dropped_from is not None
    # Only the merge can tell whether the suite dropped, so a shard that suspects it takes the samples in case.
    may_have_dropped = dropped or (review.run.shard is not None and review.drop_odds >= ODDS_TO_LOOK_AGAIN)
    samples = _ask("sample", ((f, sample_needed(f, may_have_dropped)) for f in review.findings))
    return samples or _ask("extend", ((f, extension_needed(next_record(f, dropped))) for f in review.findings))


def _ask(purpose: Purpose, wanted: Iterable[tuple[Finding, int]]) -> list[Request]:
    return [Request(f.case.name, purpose, trials) for f, trials in wanted if trials > 0 and not f.has_error]
