"""The counts that explain a verdict, in words."""

from collections.abc import Iterable

from eval_core.gate.findings import Finding
from eval_core.model.run import Run


def counts_of(finding: Finding, run: Run) -> str:
    """Such as "passed 58 of 60 on main, 9 of 20 here", with how the base commit did."""
    record, now, control = finding.record.tally, finding.overall, finding.case.control
    counts = f"passed {now.passes} of {now.trials}"
    if run.baseline and record.trials and (run.baseline.origin.is_live or not finding.is_stand_in):
        counts = f"passed {record.passes} of {record.trials} on {run.baseline.origin.label}, "
        counts += f"{now.passes} of {now.trials} here"
    if control and not control.pairs and not (run.baseline and run.baseline.origin.is_live):
        return f"{counts}, and the base commit {control.passes} of {control.trials} just now"
    return counts + side_by_side([finding], run)


def side_by_side(findings: Iterable[Finding], run: Run) -> str:
    """A clause to end a sentence with, if there was a duel."""
    controls = [finding.case.control for finding in findings if finding.case.control]
    if not (pairs := sum(control.pairs for control in controls)):
        return ""
    theirs, ours = sum(c.tied + c.lost for c in controls), sum(c.tied + c.won for c in controls)
    rival = "an earlier commit" if run.mode == "record" else "the base commit"
    return f"; side by side just now, {rival} passed {theirs:,} of {pairs:,} and this change {ours:,}"
