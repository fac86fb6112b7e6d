"""A round's cost beside the baseline's: which cases can be compared, and what a recording keeps. See docs/cost.md."""

import heapq
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from eval_core.gate.findings import Finding, trials_for
from eval_core.gate.growth import Growth, growth_of
from eval_core.model.bill import Basis, Bill
from eval_core.model.policy import COST, RELEASE
from eval_core.model.report import RoundCost
from eval_core.model.run import CaseRun, Run
from eval_core.model.trial import Trial

KEPT_BILLS = 5
# A case has this many trials before its cost can block, or can replace its record.
LEAST_TRIALS = 3
CASES_TO_TRY_WARM = 3

_UNCOUNTED = Bill()


class CostPair(NamedTuple):
    """The bills of a case that is the same on both sides."""

    finding: Finding
    before: Sequence[Bill]
    now: Sequence[Bill]

    @property
    def lost_sight(self) -> bool:
        return _best(self.now) < min(bill.basis for bill in self.before)

    @property
    def lost_price(self) -> bool:
        before, now = ({bill.dollars is not None for bill in _counted(bills)} for bills in (self.before, self.now))
        return (before, now) == ({True}, {False})

    @property
    def is_comparable(self) -> bool:
        """Not if more is counted now."""
        return Basis.NONE < _best(self.now) <= _best(self.before)


class Costs(NamedTuple):
    """`tokens` and `dollars` are over the `compared` cases. The `lost` ones are less well known than they were."""

    compared: Sequence[CostPair] = ()
    lost: Sequence[CostPair] = ()
    tokens: Growth | None = None
    dollars: Growth | None = None
    same_models: bool = True

    @property
    def measures(self) -> list[Growth]:
        """Those that are held to the limit. With the same models tokens are too, as a warm cache could hide them."""
        both = (self.dollars, self.tokens if self.same_models or not self.dollars else None)
        return [growth for growth in both if growth]

    def seems_over(self, allowed: float) -> bool:
        return any(growth.seems_over(allowed) for growth in self.measures)

    def proof(self, allowed: float, caution: float = 1) -> Growth | None:
        over = [growth for growth in self.measures if growth.is_over(allowed, caution)]
        return over[0] if over and not self.was_cold(allowed) else None

    def only_dollars_rose(self, allowed: float) -> bool:
        return self.same_models and self.tokens is not None and not self.tokens.seems_over(allowed)

    @property
    def dearest(self) -> list[CostPair]:
        """The few whose first trials cost the most above the baseline."""

        def rise(pair: CostPair) -> float:
            return (pair.now[0].dollars or 0) - _dollars_in(pair.before) / len(pair.before)

        return heapq.nlargest(CASES_TO_TRY_WARM, (p for p in self.compared if not p.finding.same), key=rise)

    def was_cold(self, allowed: float) -> bool:
        """At what a token cost in the `dearest` cases' later trials, the round is within the limit."""
        repeated = [pair for pair in self.dearest if pair.now[1:]]
        if not (self.tokens and repeated and self.only_dollars_rose(allowed)):
            return False
        before = _price_of([bill for pair in repeated for bill in pair.before])
        now = _price_of([bill for pair in repeated for bill in pair.now[1:]])
        return self.tokens.now * now <= self.tokens.before * before * (1 + allowed)


def bills_of(finding: Finding) -> list[Bill]:
    """The one place that says what a case costs in this run. One that is the same as main costs what it does there."""
    case = finding.case
    return list(case.before.bills) if finding.same and case.before else bills_in(case.attempts)


def bills_in(trials: Sequence[Trial]) -> list[Bill]:
    """A trial that broke off did only part of the work, so mending it would look like a rise."""
    whole = [t for t in trials if t.outcome != "error" and t.failure_reason not in ("timeout", "exception")]
    return [trial.trace.bill or _UNCOUNTED for trial in whole]


def measure_costs(counted: list[Finding]) -> Costs:
    pairs = [
        CostPair(finding, prior.bills, now)
        for finding in counted
        if (prior := finding.case.before) and prior.bills and not prior.edited and (now := bills_of(finding))
    ]
    lost = [pair for pair in pairs if pair.lost_sight or pair.lost_price]
    compared = [CostPair(p.finding, _counted(p.before), _counted(p.now)) for p in pairs if p.is_comparable]
    if not compared:
        return Costs(lost=lost)
    same_models = {b.models for p in compared for b in p.before} == {b.models for p in compared for b in p.now}
    tokens = growth_of([([bill.tokens for bill in p.before], [bill.tokens for bill in p.now]) for p in compared])
    return Costs(compared, lost, tokens, _in_dollars(compared, same_models), same_models)


def _in_dollars(compared: list[CostPair], same_models: bool) -> Growth | None:
    if any(bill.dollars is None for pair in compared for bill in (*pair.before, *pair.now)):
        return None

    def warm(pair: CostPair) -> Sequence[Bill]:
        """The first trial filled the provider's cache, which the baseline may have found full."""
        return pair.now[1:] if same_models and len(pair.now) > 1 and not pair.finding.same else pair.now

    growth = growth_of([([b.dollars or 0 for b in p.before], [b.dollars or 0 for b in warm(p)]) for p in compared])
    return growth if growth.before or growth.now else None


def round_cost(costs: Costs, counted: list[Finding]) -> RoundCost | None:
    """Of the cases that could be compared or, with none, of those whose tokens were counted."""
    if tokens := costs.tokens:
        before, now, _ = costs.dollars or (None, None, None)
        is_whole = all(_is_whole(pair.now) for pair in costs.compared)
        return RoundCost(len(costs.compared), tokens.now, now, tokens.before, before, is_whole)
    return _cost_of_trials((f, 1) for f in counted if any(trial.trace.bill for trial in f.case.attempts))


def saved_cost(run: Run, findings: list[Finding]) -> RoundCost | None:
    """Of the trials that cases which are the same as main would have had."""
    return _cost_of_trials((f, trials_for(f.case, run)) for f in findings if f.same)


def _cost_of_trials(wanted: Iterable[tuple[Finding, int]]) -> RoundCost | None:
    if not (cases := [(bills, trials) for finding, trials in wanted if (bills := _counted(bills_of(finding)))]):
        return None
    is_priced = all(bill.dollars is not None for bills, _ in cases for bill in bills)
    return RoundCost(
        cases=len(cases),
        tokens=sum(trials * sum(bill.tokens for bill in bills) / len(bills) for bills, trials in cases),
        dollars=sum(trials * _dollars_in(bills) / len(bills) for bills, trials in cases) if is_priced else None,
        is_whole=all(_is_whole(bills) for bills, _ in cases),
    )


def waiver_for_cost(run: Run) -> str:
    return RELEASE if run.mode == "release" else COST


def is_accepted(run: Run) -> bool:
    """A recording also answers for the changes that were merged since the last one."""
    entries = (*run.live_accepts, *(run.inherited_accepts if run.records else ()))
    return any(entry.what == waiver_for_cost(run) for entry in entries)


def has_new_level(run: Run, costs: Costs) -> bool:
    """Earlier bills would blame the next change for this one's rise, or let it undo this one's saving unseen."""
    allowed = run.policy.max_cost_increase
    is_over = allowed is not None and costs.proof(allowed) is not None
    return is_over or is_accepted(run) or bool(costs.tokens and costs.tokens.has_moved) or run.is_repriced


def starts_anew(finding: Finding, at_new_level: bool) -> bool:
    """Whether a recording drops the case's earlier bills."""
    before, now = finding.case.before.bills if finding.case.before else (), bills_of(finding)
    if finding.starts_afresh or not (before and now):
        return finding.starts_afresh
    pair = CostPair(finding, before, now)
    return at_new_level or not pair.is_comparable or _kinds(before).isdisjoint(_kinds(now))


def next_bills(finding: Finding, at_new_level: bool) -> tuple[Bill, ...]:
    case = finding.case
    before = case.before.bills if case.before else ()
    if finding.quarantined or not (before or any(trial.trace.bill for trial in case.attempts)):
        return unchanged_bills(case)
    bills = (*(() if starts_anew(finding, at_new_level) else before), *bills_of(finding))[-KEPT_BILLS:]
    return bills if _best(bills) else ()


def unchanged_bills(case: CaseRun) -> tuple[Bill, ...]:
    return case.before.bills if case.before and not case.before.edited else ()


def _best(bills: Sequence[Bill]) -> Basis:
    return max([bill.basis for bill in bills], default=Basis.NONE)


def _counted(bills: Sequence[Bill]) -> list[Bill]:
    return [bill for bill in bills if bill.basis]


def _dollars_in(bills: Sequence[Bill]) -> float:
    return sum(bill.dollars or 0 for bill in bills)


def _price_of(bills: Sequence[Bill]) -> float:
    return _dollars_in(bills) / sum(bill.tokens for bill in bills)


def _kinds(bills: Sequence[Bill]) -> set[tuple[Basis, int, bool]]:
    return {(bill.basis, bill.models, bill.dollars is None) for bill in bills}


def _is_whole(bills: Sequence[Bill]) -> bool:
    return all(bill.basis in (Basis.SEEN, Basis.REPORTED) for bill in bills)
