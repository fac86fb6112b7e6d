"""What every format says, worked out once. Text from users and agents is in `code spans`."""

import re
import shlex
from datetime import timedelta

from eval_core.model.case import SEVERITIES
from eval_core.model.report import Capability, CaseResult, Report
from eval_core.model.tally import Tally
from eval_core.model.text import counted, listed, percent, quote
from eval_core.model.trial import Trial
from eval_core.render import cost_words

ICONS = {"passed": "✅", "blocked": "❌", "inconclusive": "⚠️"}
REASONS = {
    "wrong_output": "wrong answer or action",
    "partial_completion": "stopped partway",
    "exception": "crashed",
    "timeout": "timed out",
}
# Smaller differences in calls are ordinary variation. Time varies more, and with the machine.
NOTABLE_COST_CHANGE = {"tool_calls": 0.2, "seconds": 0.5}
LEAST_NOTABLE_COST = 10
LEAST_GAIN_OF_A_BUDGET = 0.05
NARROW_INTERVAL = 0.03


def headline(report: Report) -> str:
    verdict, shard = report.verdict, report.shard
    scope = [f"partial run, {len(report.cases):,} of {counted(report.suite_size, 'case')}"] if report.partial else []
    scope += [f"shard {shard.index}/{shard.count}"] if shard else []
    scope += ["regraded"] if report.regraded else []
    title = verdict.status.capitalize() + (f" ({', '.join(scope)})" if scope else "")
    if verdict.reasons:
        return f"{title}: {verdict.reasons[0]}"
    warnings = [f"{counted(len(slipped), 'critical case')} failed at times"] if (slipped := slips(report)) else []
    warnings += ["the provider or the environment has drifted"] if report.drifted else []
    but = f", but {' and '.join(warnings)}" if warnings else ""
    return f"{title}: {'no regressions' if report.baseline else 'nothing blocks'}{but}"


def other_reasons(report: Report) -> list[str]:
    """After the headline's. It is no news that the cases it names regressed, or that they met the outage it names."""
    first, *others = report.verdict.reasons or ("",)
    endings = {reason: re.split(r" regressed: |\): ", reason, maxsplit=1)[-1] for reason in others}
    return [f"Also: {reason}" for reason, ending in endings.items() if not first.endswith(f": {ending}")]


def _is_slip(case: CaseResult) -> bool:
    """A critical case that failed in this run, whether or not that blocks."""
    return case.severity == "critical" and case.passes < case.trials and not case.quarantined


def slips(report: Report) -> list[CaseResult]:
    return list(filter(_is_slip, report.cases))


def reach(report: Report) -> str:
    if (found := report.reach) is None:
        return ""
    line = f"A reliable case that fell to passing half the time would be caught in {found.caught:.0%} of such runs"
    if found.caught_with_larger - found.caught >= LEAST_GAIN_OF_A_BUDGET:
        return f"{line}; in {found.caught_with_larger:.0%} with `gate.budget: {found.larger_budget}`."
    # Where more trials of the change do not help, it is the record that is too short.
    return f"{line}, until the baseline has more recorded runs." if found.caught < 0.5 else f"{line}."


def worst_case(report: Report) -> CaseResult | None:
    """The one that best explains the verdict, if any does."""
    worst = next(iter(changed_cases(report)), None)
    if worst and (worst.blocks or (worst.status == "error" and not report.obstacles)):
        return worst
    return next(iter(slips(report)), None) if report.verdict.status == "passed" else None


def lead(report: Report) -> str:
    """The worst cause or, where nothing is wrong, how the cases stand."""
    if worst := worst_case(report):
        return f"{quote(worst.name)} {worst.explanation}"
    return report.unaccepted_edits[0].text if report.unaccepted_edits else standing(report)


def judged_nothing(report: Report) -> bool:
    return not any(case.trials or case.same for case in report.cases)


def standing(report: Report) -> str:
    summary = report.summary
    if judged_nothing(report):
        return f"None of the {summary.total:,} cases was judged" if summary.total > 1 else "No case was judged"
    others = {
        "failed": summary.failed,
        "flaky": summary.flaky,
        "not judged": summary.errors,
        "skipped": summary.skipped,
    }
    counts = [f"{summary.passed:,} of {counted(summary.total, 'case')} passed"]
    return ", ".join(counts + [f"{count:,} {word}" for word, count in others.items() if count])


def rate(report: Report) -> str:
    summary = report.summary
    if summary.rate is None:
        return "No pass rate"
    low, high = summary.interval
    was = "" if summary.rate_before is None else f", was {percent(summary.rate_before)}"
    scope = " of those judged" if summary.errors else ""
    likely = f"{low:.0%} to {high:.0%}" if high - low >= NARROW_INTERVAL else f"{percent(low)} to {percent(high)}"
    return f"Pass rate {percent(summary.rate)}{scope} (likely {likely}){was}"


def steadiness(report: Report) -> str:
    """What the literature calls pass^k, for the largest k."""
    trials, chance = max(report.summary.pass_k.items(), default=(0, 0.0))
    return f"{percent(chance)} of cases pass {trials} times in a row" if trials > 1 else ""


def capabilities(report: Report) -> list[tuple[str, Capability]]:
    """The one that fell furthest comes first, then the lowest. Those with no rate come last."""

    def badness(part: Capability) -> tuple[float, ...]:
        if (now := part.completion_rate) is None:
            return (1,)
        return 0, round(min(now - (part.rate_before or 0), 0), 6), now

    return sorted(report.summary.capabilities.items(), key=lambda item: badness(item[1]))


def capability_rate(part: Capability) -> str:
    if part.completion_rate is None:
        return "not judged"
    judged = f"{part.total - part.unrated:,} judged of " if part.unrated else ""
    return f"{percent(part.completion_rate)} of {judged}{counted(part.total, 'case')}"


def failure_reasons(report: Report) -> dict[str, int]:
    """How many cases failed, always or at times, in each way."""
    reasons = {REASONS.get(reason, reason): count for reason, count in report.summary.failure_reasons.items()}
    return reasons | ({"passed only at times": report.summary.flaky} if report.summary.flaky else {})


def models(report: Report) -> str:
    now, before = report.models_that_ran, report.baseline.models if report.baseline else ()
    was = f", was {listed(list(before))}" if before and set(before) != set(now) else ""
    return f"{'model' if len(now) == 1 else 'models'} {listed(list(now))}{was}" if now else ""


def baseline(report: Report) -> str:
    if report.baseline is None:
        if report.obstacles:
            return "not compared"
        if report.introduces_suite and not report.records:
            return "this change adds the suite, so only its thresholds apply"
        return "recorded as the first baseline" if report.recorded else "no baseline, so every case is new"
    origin, commit = report.baseline.origin, report.baseline.commit
    parts = [f"against {origin.label}" + (f" at {quote(commit[:7])}" if commit else "")]
    parts.append("run on the spot" if origin.is_live else f"recorded {_age(report.created - report.baseline.created)}")
    if origin.commits_behind:
        parts.append(f"with {counted(origin.commits_behind, 'unrecorded commit')} since")
    return ", ".join(parts)


def _age(age: timedelta) -> str:
    for unit, seconds in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if count := int(max(age.total_seconds(), 0) // seconds):
            return f"{counted(count, unit)} ago"
    return "just now"


def notes(report: Report) -> list[str]:
    return [*report.verdict.notes, *cost_words.unobserved(report), *_effort_changes(report)]


def _effort_changes(report: Report) -> list[str]:
    now, before = report.summary.cost, report.summary.cost_before
    changes = []
    for field, share in NOTABLE_COST_CHANGE.items() if before else ():
        old, new = getattr(before, field), getattr(now, field)
        if old and abs(new - old) >= max(share * old, LEAST_NOTABLE_COST):
            changes.append(f"One trial of every case takes {new:,.0f} {field.replace('_', ' ')}, was {old:,.0f}.")
    return changes


def _is_news(case: CaseResult, report: Report) -> bool:
    if case.blocks or _is_slip(case) or (case.status == "error" and case.attempts):
        return True
    if case.change in ("new", "edited"):
        return case.status == "failed" and not case.quarantined and (bool(report.baseline) or not report.records)
    return case.change != "unchanged"


def rank(case: CaseResult) -> tuple[int, ...]:
    """Worst first."""
    status = ("failed", "error", "flaky", "passed", "skipped").index(case.status)
    is_old = case.change == "unchanged"
    return (
        not case.blocks,
        not _is_slip(case),
        status,
        is_old,
        SEVERITIES.index(case.severity),
        case.change != "regressed",
    )


def changed_cases(report: Report) -> list[CaseResult]:
    return sorted((case for case in report.cases if _is_news(case, report)), key=rank)


def met_outage(case: CaseResult) -> bool:
    """And nothing else is wrong with it."""
    return case.status == "error" and case.passes == case.trials and bool(case.example and case.example.met_outage)


def quiet_failures(report: Report) -> list[CaseResult]:
    """Those that failed in this run, and neither block nor are news."""
    failing = (case for case in report.cases if case.status in ("failed", "flaky") and not case.same)
    return sorted((case for case in failing if not _is_news(case, report)), key=rank)


def label(case: CaseResult) -> str:
    if case.status == "error":
        return "not judged"
    if case.quarantined:
        return "quarantined"
    if case.same and case.status != "passed":
        return f"{case.status} on main"
    if case.change == "accepted" and case.blocks:
        return "accepted, but blocks"
    if case.change == "regressed" and not case.blocks:
        return "does worse"
    if case.change == "drifted":
        return "fails on the base too"
    if case.change in ("regressed", "accepted", "fixed"):
        return "now passes" if case.change == "fixed" else case.change
    if case.status == "failed" and case.change != "unchanged":
        return "now fails" if case.change == "suspect" else f"{case.change}, fails"
    if case.status == "failed" and (earlier := before(case)).failures:
        return "unreliable before too" if earlier.passes else "also failed before"
    return case.status


def before(case: CaseResult) -> Tally:
    """Its record or, with no stored baseline, the base commit's trials."""
    if case.before is None:
        return Tally()
    return case.control if case.before.pending and case.control else case.before.record.tally


def shown_trial(case: CaseResult) -> int | None:
    """The place of the trial to look at first: one that failed before one that an outage spoiled."""

    def merit(place: int) -> tuple[object, ...]:
        trial = case.attempts[place]
        outcome = ("passed", "error", "failed").index(trial.outcome)
        return outcome, not trial.trace.figures_only, case.explanation.endswith(trial.message)

    return 0 if len(case.attempts) == 1 else max(range(len(case.attempts)), key=merit, default=None)


def answer_at_fault(trial: Trial) -> tuple[str, str | None]:
    """What to call it, and the answer of the turn that the first failed check is about, or else the last one."""
    turn = next((check.turn for check in trial.checks if check.outcome != "passed"), 0)
    if 0 < turn <= len(earlier := trial.trace.earlier_outputs):
        return f"answer in turn {turn}", earlier[turn - 1]
    return "last answer" if trial.trace.earlier_outputs else "answer", trial.trace.output


def cause(case: CaseResult) -> str:
    """Why it has its status, without the counts. Empty if it passed."""
    if case.same and case.before and case.before.showing:
        return case.before.showing.message
    if case.status == "error":
        return case.example.message if case.example else case.explanation
    return "" if (shown := shown_trial(case)) is None else case.attempts[shown].message


def cause_and_counts(case: CaseResult) -> tuple[str, str]:
    """Its explanation in two parts, so that the cause can come first."""
    if (why := cause(case)) and case.explanation.endswith(f": {why}"):
        return why, case.explanation.removesuffix(f": {why}")
    return case.explanation, ""


def unaccepted(report: Report) -> dict[str, None]:
    return dict.fromkeys(edit.what for edit in report.unaccepted_edits)


def edit_lines(report: Report) -> list[str]:
    waiting = unaccepted(report)
    lines = [f"Must be accepted: {edit.text}" for edit in report.edits if edit.guarded and edit.what in waiting]
    edited = {edit.what for edit in report.edits if edit.guarded}
    honoured = [entry for entry in report.live_accepts if entry.what in edited or not report.collapsed]
    lines += [f"Accepted for {quote(entry.what)}: {quote(entry.why)}" for entry in honoured]
    return lines + [f"Edit: {edit.text}" for edit in report.edits if not (edit.guarded and edit.what in waiting)]


def rerun_command(report: Report, case: CaseResult) -> str:
    names = [case.name] if report.suite == "goldgate.yaml" else [case.name, report.suite]
    end_of_options = ["--"] if any(name.startswith("-") for name in names) else []
    return shlex.join(["goldgate", "try", *end_of_options, *names])


def first_rerun(report: Report, cases: list[CaseResult]) -> str:
    """For the first that did not pass. An outage is nothing to look into."""
    case = next((case for case in cases if case.status != "passed" and not met_outage(case)), None)
    return rerun_command(report, case) if case else ""
