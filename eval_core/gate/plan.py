"""Which trials the gate wants next."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from eval_core.gate.controls import controls_wanted
from eval_core.gate.drop import FEW_SUSPECTS, ODDS_TO_LOOK_AGAIN
from eval_core.gate.findings import examine
from eval_core.gate.records import extension_needed, sample_needed
from eval_core.gate.rules import review
from eval_core.gate.standing import Opinion, Request, Standing, ask, standing_of
from eval_core.model.run import Run
from eval_core.model.trial import Trial

# One proof settles a pull request, so only this many cases are taken to the end at a time.
MOST_PROOFS_AT_ONCE = 2 * FEW_SUSPECTS


def plan(run: Run) -> Sequence[Request]:
    """The next trials, which may all run at once. None when the run is ready to be decided."""
    findings = examine(run)
    if first := ask("round", ((f, f.least_rounds - f.rounds.trials) for f in findings)):
        return first
    standing = standing_of(run, findings)
    opinion = review(standing)
    culprits = {name for objection in (*opinion.objections, *opinion.doubts) for name in objection.culprits}
    if standing.drop.is_proven and not culprits:
        culprits = {finding.case.name for finding in standing.drop.worse}
    if controls := ask("control", controls_wanted(run, standing.failing, culprits, bool(opinion.objections))):
        return controls
    if opinion.objections and not run.records:
        return ()
    return requests_to_judge(standing, opinion) or requests_to_record(standing)


def with_trials(run: Run, trials: Mapping[str, Sequence[Trial]]) -> Run:
    cases = (replace(c, attempts=(*c.attempts, *trials[c.name])) if c.name in trials else c for c in run.cases)
    return replace(run, cases=tuple(cases))


def requests_to_judge(standing: Standing, opinion: Opinion) -> Sequence[Request]:
    """Single cases come first: settling them is cheaper than another round, and may make it needless."""
    fixes = () if standing.drop.is_proven else ask("confirm", ((f, f.fix.more_trials) for f in standing.findings))
    confirming: dict[str, Request] = {}
    for request in (*opinion.requests, *fixes):
        if request.purpose == "confirm":
            confirming.setdefault(request.case, request)
    requests = list(confirming.values())
    if not standing.run.records:
        costly = [request for request in requests if request.trials > 1]
        requests = [request for request in requests if request.trials == 1] + costly[:MOST_PROOFS_AT_ONCE]
    return requests or list(dict.fromkeys(opinion.requests))


def requests_to_record(standing: Standing) -> Sequence[Request]:
    if not standing.run.records:
        return ()
    dropped = standing.drop.is_proven
    # Only the merge can tell whether the suite dropped, so a shard that suspects it takes the samples in case.
    may_have_dropped = dropped or (standing.run.shard is not None and standing.drop.odds >= ODDS_TO_LOOK_AGAIN)
    samples = ask("sample", ((f, sample_needed(f, may_have_dropped)) for f in standing.findings))
    return samples or ask("extend", ((f, extension_needed(f, dropped)) for f in standing.findings))
