"""With no stored baseline: whether the base commit can be believed."""

from collections.abc import Sequence

from eval_core.gate.controls import base_never_passed
from eval_core.gate.findings import Finding, examine
from eval_core.model.run import Run
from eval_core.model.text import quote
from eval_core.model.trial import Trial


def reason_to_distrust(run: Run, lacks: Sequence[str] = ()) -> str | None:
    """Asked once the base has run all that it must. One that cannot work here makes any failure look like an old one.

    `lacks` is what the checkout has and the base could not be given.
    """
    findings = [finding for finding in examine(run) if finding.case.before and finding.rounds.trials]
    if not findings:
        return None
    for case in (finding.case for finding in findings if finding.never_passed and not finding.record.tally.passes):
        before = case.before and case.before.example
        if before and _stops_sooner(before, case.attempts[0]):
            return f"{quote(case.name)} does not get as far there: it {before.message}"
    # A few cases, all failing on both sides, leave nothing to use as a control.
    lacks_control = (run.partial or run.shard) and not any(finding.overall.passes for finding in findings)
    if base_never_passed(run) and not lacks_control and not _only_showed_its_tools(run, findings):
        examples = (case.before.example for case in run.cases if case.before)
        return ": ".join(["nothing passes there", *[example.message for example in examples if example][:1]])
    if lacks and (excused := _excused_by_the_base(run, findings)):
        return f"{quote(excused[0])} fails there, but may not have had a fair chance"
    return None


def _only_showed_its_tools(run: Run, findings: list[Finding]) -> bool:
    """It got as far as its model, and its failures excuse nothing: this change may be what mends them."""
    is_needed = any(finding.overall.failures for finding in findings) or any(edit.control for edit in run.edits)
    return not is_needed and bool(run.baseline and run.baseline.tools and run.baseline.tools.menus)


def _stops_sooner(there: Trial, here: Trial) -> bool:
    if there.failure_reason != "exception":
        return False
    return here.failure_reason != "exception" or bool(set(there.missing) - set(here.missing))


def _excused_by_the_base(run: Run, findings: list[Finding]) -> list[str]:
    """Cases that may fail here, or leave the gate, only because they never passed there."""
    at_stake = {edit.what: edit.control for edit in run.edits if not edit.guarded}
    at_stake |= {f.case.name: f.case.control for f in findings if f.overall.failures and f.is_compared}
    return [name for name, control in at_stake.items() if control and not control.passes]
