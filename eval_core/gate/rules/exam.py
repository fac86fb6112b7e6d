"""Rules on changes to the suite itself."""

from eval_core.gate.findings import CONFIRMED_FAILURE_TRIALS, Finding
from eval_core.gate.rules.declines import RECORD_MAIN, holding_to_account
from eval_core.gate.rules.thresholds import confirming, over_limit
from eval_core.gate.standing import Objection, Opinion, Standing, names_of, naming
from eval_core.gate.tool_names import strange_tools
from eval_core.gate.weighing.contest import LEAST_SHARE_KEPT
from eval_core.model.run import Edit
from eval_core.model.text import counted, listed


def guarded_edits(standing: Standing) -> Opinion:
    inherited = {entry.what for entry in standing.run.inherited_accepts}
    ours = [edit for edit in standing.run.unaccepted_edits if edit.what not in inherited or edit.is_this_changes]
    unknown = [edit for edit in standing.run.unaccepted_edits if edit not in ours]
    doubt = f"an earlier change may have made and accepted {counted(len(unknown), 'edit')} ({_subjects(unknown)})"
    reason = f"{counted(len(ours), 'edit')} to the suite must be accepted: {_subjects(ours)}"
    return Opinion(
        (Objection("edit", reason),) if ours else (),
        doubts=(Objection("unrecorded_base", f"{doubt}; {RECORD_MAIN}"),) if unknown else (),
    )


def _subjects(edits: list[Edit]) -> str:
    return listed(list(dict.fromkeys(edit.what for edit in edits)))


def new_failures(standing: Standing) -> Opinion:
    """On the branch too: one change may add a case while another breaks it. A first baseline takes them as they are."""
    run = standing.run
    is_first = run.introduces_suite or (run.mode == "record" and run.baseline is None)
    if is_first or run.mode == "release" or run.policy.new_failures == "allow":
        return Opinion()
    named_already = set(names_of(over_limit(standing, "critical")))

    def is_new_failure(f: Finding) -> bool:
        return f.is_new and f.never_passed and not f.case.quarantine and f.case.name not in named_already

    failing = list(filter(is_new_failure, standing.failing))
    confirmed = [finding for finding in failing if finding.overall.trials >= CONFIRMED_FAILURE_TRIALS]
    noun = "new case" if run.baseline else "case"
    opinion = holding_to_account(standing, confirmed, "new_case", noun, "never passed")
    return opinion._replace(requests=confirming(failing))


def renamed_tools(standing: Standing) -> Opinion:
    """Without a list of the agent's tools, a forbidden one under a new name looks just like a new tool."""
    if not (strange := strange_tools(standing.run, [finding.case for finding in standing.counted])):
        return Opinion()
    cases = list(dict.fromkeys(case for names in strange.values() for case in names))
    doubt = (
        f"{listed(cases)} called {listed(list(strange))}, which the baseline never saw and which may be a forbidden "
        "tool under a new name; forbid it or accept it"
    )
    return Opinion(doubts=(Objection("new_tool", doubt, tuple(cases)),))


def lost_in_regrading(standing: Standing) -> Opinion:
    """The traces are the same on both sides, so no luck is involved and one trial is proof."""
    had_passed = {f.case.name: r for f in standing.findings if (r := f.case.regrading) and r.saved.passes}
    lost = [f for f in standing.failing if f.case.name in had_passed and f.never_passed and not f.excused]
    # With no baseline there are no waivers, so the saved run stands in for one. A collapse cannot be accepted.
    if standing.run.baseline is None and len(had_passed) - len(lost) >= LEAST_SHARE_KEPT * len(had_passed):
        lost = [finding for finding in lost if not had_passed[finding.case.name].accepted]
    reason = f"today's checks fail every saved trial of {counted(len(lost), 'case')} that had passed"
    return Opinion((naming("regrading", reason, lost),) if lost else ())
