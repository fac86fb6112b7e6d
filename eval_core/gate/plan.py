"""Which trials the gate wants next."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from eval_core.gate.base_bills import bills_wanted
from eval_core.gate.controls import controls_wanted
from eval_core.gate.findings import examine
from eval_core.gate.hearings import rematch_of, requests_of
from eval_core.gate.records import sample_needed, trials_to_prove_a_fix
from eval_core.gate.requests import Request, ask
from eval_core.gate.rules import review
from eval_core.gate.standing import Opinion, Standing, standing_of
from eval_core.model.run import Run
from eval_core.model.trial import Trial


def plan(run: Run) -> Sequence[Request]:
    """The next trials, which may all run at once. None when the run is ready to be decided."""
    findings = examine(run)
    if first := ask(
        "round", [(f, f.least_rounds - f.rounds.trials) for f in findings if f.rounds.trials < f.least_rounds]
    ):
        return first
    standing = standing_of(run, findings, spends=True)
    opinion = review(standing)
    if run.can_ask_base and (controls := controls_wanted(standing, opinion) or bills_wanted(standing, opinion)):
        return controls
    if opinion.objections and not run.records:
        return ()
    if run.can_ask_base and opinion.doubts and (pairs := [r for h in standing.hearings for r in rematch_of(h, run)]):
        return pairs
    return requests_to_judge(standing, opinion) or requests_to_record(standing)


def with_trials(run: Run, trials: Mapping[str, Sequence[Trial]]) -> Run:
    """Those of one wave."""
    cases = [replace(c, attempts=(*c.attempts, *trials[c.name])) if c.name in trials else c for c in run.cases]
    return replace(run, cases=tuple(cases), waves=run.waves + bool(trials))


def requests_to_judge(standing: Standing, opinion: Opinion) -> Sequence[Request]:
    """Single cases come first: settling them is cheaper than another round, and may make it needless."""
    weighing = [request for hearing in standing.hearings for request in requests_of(hearing, standing.run)]
    if weighing and weighing[0].purpose == "audit":
        return weighing
    mendable = [f for f in standing.counted if f.case.name not in standing.dropped] if standing.run.records else []
    confirming: dict[str, Request] = {}
    for request in (*opinion.requests, *ask("confirm", ((f, trials_to_prove_a_fix(f)) for f in mendable))):
        if request.purpose == "confirm":
            confirming.setdefault(request.case, request)
    return [*weighing, *confirming.values()] or list(dict.fromkeys(opinion.requests))


def requests_to_record(standing: Standing) -> Sequence[Request]:
    if not standing.run.records:
        return ()
    return ask("sample", ((f, sample_needed(f, f.case.name in standing.dropped)) for f in standing.findings))
