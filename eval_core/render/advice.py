"""What to do next, for every verdict. All formats give this same advice."""

import json
from typing import NamedTuple

from eval_core.model.policy import REASON_TO_FILL_IN, RELEASE, WHOLE_SUITE
from eval_core.model.report import Ground, Report
from eval_core.model.text import counted, listed, quote
from eval_core.render import words

MOST_ACCEPTED_BY_NAME = 5
MOST_ENTRIES = 20

_QUARANTINE = "`quarantine: {{reason: ..., until: YYYY-MM-DD}}`{and_accept}"
_DECLINE = "Fix the agent or, if the change is intended, say so with an `accept` entry."
_COLLAPSE = "Fix the agent, or update the cases. No `accept` entry excuses the loss of over half of the pass rate."

# By the kind of ground. In the order of a verdict's reasons.
STEPS = {
    "critical": (
        "Fix the agent. A critical case blocks while it fails, and an `accept` entry alone does not excuse it. "
        f"To go ahead anyway, give the case {_QUARANTINE}."
    ),
    "regrading": "Correct the checks or, if they are right, fix the agent and use `goldgate run`.",
    "drop": _DECLINE,
    "regression": _DECLINE,
    "edit": "Undo the edits or, if they are intended, say so with an `accept` entry for each.",
    "new_case": f"A new case blocks until it passes. Fix the agent or the case, or give the case {_QUARANTINE}.",
    "quarantine": "Fix the agent, or give the expired quarantine a later date{and_accept}.",
    "failure_limit": "Fix the failing cases, or raise `gate.max_failures`{and_gate}. Accepted cases still count.",
    "minimum_rate": "Fix the failing cases, or lower `gate.min_pass_rate`{and_gate}. Accepted cases still count.",
    "near_minimum": (
        "So far the pass rate is also under `gate.min_pass_rate`, which counts accepted cases. Unless they are fixed, "
        "lower it{and_gate}."
    ),
    "cost": "Bring the cost down or, if the rise is intended, say so with an `accept` entry.",
    "agent_down": "The agent could not start. Fix its error, and run it again.",
    "stopped": "The run could not be completed. This is not a regression: remove the cause, and run it again.",
    "stale": "Use `goldgate run`, since the saved traces cannot judge these cases.",
    "outage": "{unjudged}, because the provider failed or was slow. This is not a regression: run it again.",
    "no_key": "{unjudged}, for lack of a model key. This is not a regression: run it again where the key is set.",
    "refused": (
        "{unjudged}, because the agent could not be tested. This is not a regression: remove the cause, such as a bad "
        "key or no credit, and run it again."
    ),
    "broken_check": "{unjudged}, because a check could not be made. Do as its message says, and run it again.",
    "few_trials": "Use `goldgate run`, which takes the trials that are missing.",
    "poor_base": "The base commit does badly too. Check the provider, and run it again.",
    "undecided": "The trials did not settle it. Run it again, or raise `gate.budget`.",
    "nothing_passed": "Fix the agent or the cases until one passes, and record again.",
    "nothing_to_judge": "Select at least one case that is neither skipped nor quarantined, and run it again.",
    "no_answer": "Fix the agent, which crashed or timed out in every trial, and run it again.",
    "slow": "Run it again. If the same cases time out, the agent is slow: fix it, or raise `timeout_sec`.",
    "unrecorded_base": "An earlier change may be the cause. Record a baseline on the main branch, and run it again.",
    "slow_baseline": "Record the baseline again, with a higher `timeout_sec` if need be, or quarantine the cases.",
    "unasked_base": "Run it again where the base commit can be run, or record a baseline on the main branch.",
    "new_tool": "Add the new tool to `forbidden_tools` or, if it is harmless, say so with an `accept` entry.",
    "unclear_cost": "Find out why the cost differs or, if that is intended, say so with an `accept` entry.",
}
_DECLINES = ("drop", "regression")


class Advice(NamedTuple):
    """`accept` is YAML for the suite file. It is empty unless it settles all that is known to block.

    `where` is the sentence that leads to it.
    """

    steps: tuple[str, ...]
    accept: str = ""
    where: str = ""


def advise(report: Report) -> Advice:
    if report.shard:
        return Advice(("This is one shard. For the verdict, merge them all with `goldgate report`.",))
    if report.verdict.status == "passed":
        return Advice((_after_passing(report),))
    # Of two grounds of a kind, the later names the cases.
    grounds = list({ground.kind: ground for ground in report.verdict.grounds if ground.kind in STEPS}.values())
    steps = list(dict.fromkeys(_step(ground, report) for ground in grounds if not _is_covered(ground, grounds)))
    if (accept := _accept(grounds, report)) and (unsettled := _unsettled(report)):
        steps.append(f"The run stopped before it had settled {listed(unsettled)}, which failed and may block next.")
    # A report of another release may have no grounds that this one knows.
    steps = steps or ["Deal with the reasons given, and run it again."]
    place = f"the `accept` list in {quote(report.suite)}" if report.accept else quote(report.suite)
    return Advice(tuple(steps), accept, f"To accept the change, add this to {place}:" if accept else "")


def _after_passing(report: Report) -> str:
    if report.regraded:
        return "To judge the agent as it is now, use `goldgate run`."
    if report.partial:
        return "Run the whole suite before you merge."
    if words.slips(report):
        return "Nothing blocks, but read the failed trials of the critical cases before you go ahead."
    if report.mode == "release":
        return "Nothing to do: this can be released."
    if report.records:
        return "Nothing to do: later runs can be compared with this one."
    if (base := report.baseline) and base.origin.is_live and base.commit and base.commit == report.commit:
        return "Only uncommitted changes were compared. To judge committed ones, give `--against` an earlier commit."
    if report.baseline or report.introduces_suite:
        return "Nothing to do: this change can be merged."
    return "To catch regressions, record a baseline with `goldgate run --record --out baseline`."


def _is_covered(ground: Ground, grounds: list[Ground]) -> bool:
    """Fixing or quarantining a critical case also ends its regression."""
    critical = {name for other in grounds if other.kind == "critical" for name in other.cases}
    return ground.kind == "regression" and bool(critical) and critical.issuperset(ground.cases)


def _unsettled(report: Report) -> list[str]:
    """A blocked run takes no more trials than its verdict needs."""
    if report.verdict.status != "blocked" or report.broad_drop or report.records:
        return []
    return [
        case.name for case in report.cases if case.change == "suspect" and case.status == "failed" and not case.blocks
    ]


def _step(ground: Ground, report: Report) -> str:
    if ground.kind in _DECLINES and report.collapsed:
        return _COLLAPSE
    named = set(ground.cases)
    is_known = any(case.before for case in report.cases if case.name in named)
    unjudged = f"{counted(len(named), 'case')} {'was' if len(named) == 1 else 'were'} not judged"
    return STEPS[ground.kind].format(
        and_accept=" and an `accept` entry" if is_known else "",
        and_gate=" and accept `gate`" if report.baseline else "",
        unjudged="Nothing was judged" if words.judged_nothing(report) else unjudged,
    )


def _accept(grounds: list[Ground], report: Report) -> str:
    wanted = [(ground, _subjects(ground, report)) for ground in grounds]
    if report.baseline is None or any(ground.blocks and not subjects for ground, subjects in wanted):
        return ""
    subjects = list(dict.fromkeys(subject for _, subjects in wanted for subject in subjects))
    quoted = (json.dumps(subject, ensure_ascii=False) for subject in subjects[:MOST_ENTRIES])
    # Without its quotes, a reason that has a comma or a # would break the entry.
    entries = [f'  - {{what: {what}, why: "{REASON_TO_FILL_IN}"}}' for what in quoted]
    if len(subjects) > MOST_ENTRIES:
        entries.append(f"  # and the same for {counted(len(subjects) - MOST_ENTRIES, 'more edit')}")
    return "\n".join(entries if report.accept or not entries else ["accept:", *entries])


def _subjects(ground: Ground, report: Report) -> list[str]:
    """Of the `accept` entries that would settle it."""
    if ground.kind in (*_DECLINES, "regrading"):
        if report.collapsed:
            return []
        if report.mode == "release":
            return [RELEASE]
        is_broad = report.broad_drop or len(ground.cases) > MOST_ACCEPTED_BY_NAME
        return [WHOLE_SUITE] if is_broad else list(ground.cases)
    if ground.kind == "edit":
        return list(words.unaccepted(report))
    if ground.kind == "new_tool":
        return list(report.strange_tools)
    return list(report.waivers_wanted) if ground.kind in ("cost", "unclear_cost") else []
