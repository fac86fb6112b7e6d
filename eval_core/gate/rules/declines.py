"""Rules on doing worse than the baseline."""

from eval_core.gate.drop import ODDS_TO_LOOK_AGAIN
from eval_core.gate.standing import Objection, Opinion, Standing, ask, names_of, naming
from eval_core.model.text import counted, percent


def regressions(standing: Standing) -> Opinion:
    regressed = [finding for finding in standing.failing if finding.regressed]
    objections = (naming(f"{counted(len(regressed), 'case')} regressed", regressed),) if regressed else ()
    if standing.drop.is_proven:
        return Opinion(objections)  # following up each case would add nothing
    return Opinion(objections, ask("confirm", ((f, f.decline.more_trials) for f in standing.failing)))


def broad_drop(standing: Standing) -> Opinion:
    drop = standing.drop
    if drop.is_proven:
        reason = (
            f"the pass rate fell from {percent(drop.rate_before)} to {percent(drop.rate_now)} "
            f"across {counted(drop.cases, 'case')}, far more than they vary by luck"
        )
        return Opinion((Objection(reason, names_of(f for f in drop.worse if not f.rounds.passes)),))
    if drop.odds >= ODDS_TO_LOOK_AGAIN * 2**standing.extra_rounds and standing.can_add_round:
        return Opinion(requests=standing.another_round())
    return Opinion()
