"""Rules on changes to the suite itself."""

from eval_core.gate.findings import CONFIRMED_FAILURE_TRIALS
from eval_core.gate.rules.thresholds import confirming, over_limit
from eval_core.gate.standing import Objection, Opinion, Standing, names_of, naming
from eval_core.model.text import counted, listed


def guarded_edits(standing: Standing) -> Opinion:
    guarded = standing.run.unaccepted_edits
    if not guarded:
        return Opinion()
    names = list(dict.fromkeys(edit.what for edit in guarded))
    return Opinion((Objection(f"{counted(len(guarded), 'edit')} to the suite must be accepted: {listed(names)}"),))


def new_failures(standing: Standing) -> Opinion:
    run = standing.run
    if run.mode != "check" or run.introduces_suite or run.policy.new_failures == "allow":
        return Opinion()
    named_already = set(names_of(over_limit(standing, "critical")))
    failing = [f for f in standing.failing if f.is_new and f.never_passed and f.case.name not in named_already]
    confirmed = [f for f in failing if f.overall.trials >= CONFIRMED_FAILURE_TRIALS]
    reason = f"{counted(len(confirmed), 'new case' if run.baseline else 'case')} never passed"
    return Opinion((naming(reason, confirmed),) if confirmed else (), confirming(failing))


def lost_in_regrading(standing: Standing) -> Opinion:
    """The traces are the same on both sides, so no luck is involved and one trial is proof."""
    lost = [f for f in standing.failing if f.case.regrading and f.case.regrading.saved.passes and f.never_passed]
    reason = f"today's checks fail every saved trial of {counted(len(lost), 'case')} that had passed"
    return Opinion((naming(reason, lost),) if lost else ())
