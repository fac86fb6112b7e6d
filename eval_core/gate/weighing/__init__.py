"""The arithmetic of the verdict, on tallies alone: is this change worse, and which trials would tell?

It keeps no state. Call `assess` with everything so far, run the wave that it asks for, and call it again:

    while (assessment := assess(contenders, terms)).wave:
        for index, ask in assessment.wave.items():
            # `ask.change` trials of this change go to `search` while the stage is "searching", then to `proof`.
            # `ask.base` trials of the base commit go to `control`.
            # Each of `ask.pairs` is one more trial of both, at the same time. They go to `proof` and `control`,
            # and to `lost` if only the base passed, or to `won` if only this change did.
        # Add the calls and the wave to `terms`.

1. Search. Every case runs once. The odds of "worse" against "unchanged" mix three stories: some cases, one
   capability, or everything (stories.py). Leads are followed, and the rest of the budget goes where a trial tells
   most (budgeting.py). The base is asked only about a failing case whose record is too short to tell.
2. At 10 to 1 the change is suspected, and only fresh trials can convict it. It duels the base commit in pairs, and
   is worse if a bet against it wins a hundredfold (duelling.py). That needs neither a record nor a steady provider.
3. On the cases that the base may not clear, the record decides too: the change is worse if their odds grow tenfold
   from where the search left them, and reach 100 to 1.
4. A duel that ends without a proof clears the change, with two exceptions. If it leaned against the change while
   the base passed as it used to, the record stands. If it was cut short, or nearly lost, the run is undecided.

`reach` says what a run could have caught (foresight.py), and `default_budget` and `ceiling` what it may cost.

A case that gives no judged trials must be dropped from the contenders, and one that the base gives none for must
lose `base_can_run`, or they are asked for until the ceiling. `Terms.calls` counts every call, so a run whose cases
demand many trials of their own needs a budget that covers them.
"""

from eval_core.gate.weighing.assessing import assess
from eval_core.gate.weighing.budgeting import ceiling, default_budget
from eval_core.gate.weighing.contest import Ask, Assessment, Contender, Terms
from eval_core.gate.weighing.foresight import Foresight, reach

__all__ = ["Ask", "Assessment", "Contender", "Foresight", "Terms", "assess", "ceiling", "default_budget", "reach"]
