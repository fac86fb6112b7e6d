"""Rules on what a round costs: `gate.max_cost_increase`."""

from eval_core.gate.costs import LEAST_TRIALS, Costs, bills_of, has_new_level, is_accepted, starts_anew, waiver_for_cost
from eval_core.gate.growth import Growth
from eval_core.gate.requests import Request, ask
from eval_core.gate.rules.declines import RECORD_MAIN
from eval_core.gate.standing import Objection, Opinion, Standing
from eval_core.model.run import Run
from eval_core.model.text import counted, dollars, listed, percent

# A case may need no model now and then, so this many trials show that its calls have gone out of sight.
TRIALS_TO_LOSE_SIGHT = 5
MOST_FOLLOWED_UP = 5
# While more rounds can be had, a rise blocks only if it would with this many times the noise.
CAUTION_TO_STOP_EARLY = 2


def cost_increase(standing: Standing) -> Opinion:
    run, costs, allowed = standing.run, standing.costs, standing.run.policy.max_cost_increase
    if allowed is None or is_accepted(run) or not costs.seems_over(allowed) or costs.was_cold(allowed):
        return Opinion()
    if standing.can_add_round and (requests := _looking_again(standing, allowed)):
        return Opinion(requests=requests)
    if run.shard or not (proven := costs.proof(allowed)):
        return Opinion()
    rise = f"{_rise(proven, costs)}, and `max_cost_increase` allows {percent(allowed)} more"
    if costs.only_dollars_rose(allowed):
        causes = "longer replies, fewer hits in the provider's cache, or new prices"
        return _doubt(f"{rise}; the models and the tokens do not explain it, so it comes from {causes}", run)
    if _may_be_mains(run):
        return _doubt(rise, run)
    return Opinion((Objection("cost", rise, waiver=waiver_for_cost(run)),))


def _looking_again(standing: Standing, allowed: float) -> tuple[Request, ...]:
    costs, another_round = standing.costs, ask("round", ((finding, 1) for finding in standing.counted))
    if costs.only_dollars_rose(allowed):  # a second trial of a few cases shows whether the cache was merely cold
        return (
            ask("confirm", ((pair.finding, 2 - pair.finding.overall.trials) for pair in costs.dearest)) or another_round
        )
    has_enough = all(
        pair.finding.overall.trials >= LEAST_TRIALS for pair in costs.compared if pair.finding.can_be_tried
    )
    # What is proof within one shard may not be for the suite, and the merge cannot run more.
    is_settled = has_enough and costs.proof(allowed, CAUTION_TO_STOP_EARLY) and not standing.run.shard
    return () if is_settled else another_round


def hidden_cost(standing: Standing) -> Opinion:
    """What was counted on the baseline and is not now could have risen by any amount."""
    run, lost = standing.run, standing.costs.lost
    if run.policy.max_cost_increase is None or not lost or is_accepted(run):
        return Opinion()
    if not (sure := [pair for pair in lost if pair.finding.overall.trials >= TRIALS_TO_LOSE_SIGHT]):
        wanted = ((pair.finding, TRIALS_TO_LOSE_SIGHT - pair.finding.overall.trials) for pair in lost)
        return Opinion(requests=ask("confirm", wanted)[:MOST_FOLLOWED_UP])
    if sure[0].lost_sight:
        why = "tokens that were counted on the baseline are not counted now"
    else:
        models = listed(run.spending.unpriced_models) if run.spending else ""
        why = f"there is no price for {models or 'a model'}; add it to `capture.prices`"
    names = [pair.finding.case.name for pair in lost]
    return _doubt(f"the cost of {counted(len(names), 'case')} cannot be compared ({listed(names)}): {why}", run)


def fresh_bills(standing: Standing) -> Opinion:
    """A recording that drops a case's earlier bills leaves more than one trial's in their place."""
    run = standing.run
    if run.policy.max_cost_increase is None or not (run.records and standing.can_add_round):
        return Opinion()
    at_new_level = has_new_level(run, standing.costs)
    billed = (finding for finding in standing.counted if any(bill.basis for bill in bills_of(finding)))
    anew = (finding for finding in billed if starts_anew(finding, at_new_level))
    return Opinion(requests=ask("round", ((f, min(LEAST_TRIALS - f.overall.trials, 1)) for f in anew)))


def _may_be_mains(run: Run) -> bool:
    return any(entry.what == waiver_for_cost(run) for entry in run.inherited_accepts)


def _doubt(reason: str, run: Run) -> Opinion:
    if _may_be_mains(run):
        reason += f"; an earlier change may have accepted that, so {RECORD_MAIN}"
    return Opinion(doubts=(Objection("unclear_cost", reason, waiver=waiver_for_cost(run)),))


def _rise(growth: Growth, costs: Costs) -> str:
    times = f", {growth.now / growth.before:,.2f}".removesuffix("0") + " times as much" if growth.before else ""
    if growth is costs.dollars:
        return f"one trial of every case went from {dollars(growth.before)} to {dollars(growth.now)}{times}"
    return f"one trial of every case went from {growth.before:,.0f} to {growth.now:,.0f} tokens{times}"
