"""From a finished run to its report."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from eval_core.gate.controls import blame_for
from eval_core.gate.costs import has_new_level, next_bills, round_cost, saved_cost, unchanged_bills
from eval_core.gate.counts import counts_of
from eval_core.gate.doubts import doubts_about, needs_run
from eval_core.gate.findings import Finding, examine
from eval_core.gate.hearings import reach_of
from eval_core.gate.notes import notes_on, notes_on_cost, notes_on_the_base
from eval_core.gate.records import Memory, is_fixed, next_memory, unchanged_memory
from eval_core.gate.reference import is_reliable, works
from eval_core.gate.replays import with_few_diffs
from eval_core.gate.rules import review
from eval_core.gate.rules.thresholds import minimum_rates
from eval_core.gate.standing import Objection, Opinion, Standing, standing_of
from eval_core.gate.statistics import mean_rate
from eval_core.gate.summary import summarise
from eval_core.gate.tool_names import remembered_tools, strange_tools, with_bans_on_replaced_tools
from eval_core.gate.waivers import has_collapsed
from eval_core.model.policy import WHOLE_SUITE
from eval_core.model.report import FORMAT, CaseResult, Change, Ground, Report, Status, Verdict
from eval_core.model.run import CaseRun, CaseStatus, OpenRegression, Run, Showing
from eval_core.model.tally import Tally
from eval_core.model.value import fields_of

TREND_LENGTH = 100
RECOVERED_WITHIN = 0.02

_NO_MEMORY = Memory()


def decide(run: Run) -> Report:
    run = with_bans_on_replaced_tools(run)
    standing = standing_of(run, examine(run))
    opinion = review(standing)
    culprits = {name for objection in opinion.objections for name in objection.culprits}
    at_new_level = has_new_level(run, standing.costs)
    drifted = {finding.case.name for finding in standing.drifted}
    results = {
        f.case.name: _result(f, standing, f.case.name in culprits, f.case.name in drifted, at_new_level)
        for f in standing.findings
    }
    cases = with_few_diffs(tuple(results.get(case.name) or _skipped(case) for case in run.cases))
    summary = summarise(
        cases, run.base_calls, round_cost(standing.costs, standing.counted), saved_cost(run, standing.findings)
    )
    waivers = dict.fromkeys(reason.waiver for reason in (*opinion.objections, *opinion.doubts) if reason.waiver)

    doubts = list(doubts_about(standing, opinion))
    # A rule's doubt is about whom to blame. The trials themselves are sound, and recording them ends it.
    recorded = run.records and not doubts and run.shard is None
    doubts += opinion.doubts
    status: Status = "blocked" if opinion.objections else "inconclusive" if doubts else "passed"
    collapsed = bool(opinion.objections) and has_collapsed(run)
    trend = run.baseline.trend if run.baseline else ()
    if recorded:
        restarts = bool(standing.dropped) or all(finding.starts_afresh for finding in standing.counted)
        trend = (*trend, summary.point(run, restarts))[-TREND_LENGTH:]
    still_open = tuple(_still_open(standing, results, summary.rate or 0.0))
    notes = (*notes_on_the_base(standing), *notes_on(run, cases, still_open, recorded))
    is_clean = status == "passed" and run.mode == "check" and not (run.partial or run.shard or run.regraded)
    return Report(
        **fields_of(
            replace(run, cases=cases, tools=remembered_tools(run), can_ask_base=False, had_base=run.has_base), Run
        ),
        format=FORMAT,
        verdict=Verdict(
            status,
            tuple(dict.fromkeys(objection.reason for objection in (*opinion.objections, *doubts))),
            (*notes, *(() if waivers else notes_on_cost(standing, summary))),
            tuple(_grounds(standing, opinion, doubts)),
        ),
        summary=summary,
        recorded=recorded,
        broad_drop=bool(standing.dropped),
        drifted=bool(drifted),
        reach=reach_of(run, standing.findings) if is_clean and not drifted else None,
        collapsed=collapsed,
        strange_tools=tuple(strange_tools(run, [finding.case for finding in standing.counted])),
        waivers_wanted=tuple(waivers),
        trend=trend,
        open_regressions=(*still_open, *_newly_open(standing, results, still_open)) if recorded else still_open,
    )


def _grounds(standing: Standing, opinion: Opinion, doubts: list[Objection]) -> Iterator[Ground]:
    yield from (Ground(objection.kind, objection.culprits, blocks=True) for objection in opinion.objections)
    # A blocked run stops short of the rounds that would settle a near miss. Once accepted, it would take them.
    if opinion.objections and minimum_rates(standing).requests and not has_collapsed(standing.run):
        yield Ground("near_minimum", blocks=True)
    yield from (Ground(doubt.kind, doubt.culprits) for doubt in doubts)


def _result(finding: Finding, standing: Standing, blocks: bool, has_drifted: bool, at_new_level: bool) -> CaseResult:
    if finding.same:
        return _same(finding, finding.same, blocks)
    case, status = finding.case, _status(finding)
    reasons = [trial.failure_reason for trial in case.attempts if trial.failure_reason] if status == "failed" else []
    change = _change(finding, standing.run, has_drifted)
    if not standing.run.records:
        memory = _NO_MEMORY
    elif has_drifted and not finding.starts_afresh and not is_fixed(finding):
        memory = unchanged_memory(case)  # or the drift would become the standard unseen
    else:
        memory = next_memory(finding, case.name in standing.dropped, blocks)
    is_notable = status != "passed" or change == "fixed" or bool(case.regrading and case.regrading.changed_trials)
    return CaseResult(
        **fields_of(case, CaseRun),
        status=status,
        change=change,
        passes=finding.overall.passes,
        trials=finding.overall.trials,
        failure_reason=max(reasons, key=reasons.count) if reasons else None,
        rounds=finding.rounds,
        blocks=blocks,
        quarantined=finding.quarantined,
        explanation=_explain(finding, standing.run, status) if is_notable else "",
        record=memory.record,
        last_good=memory.last_good,
        fails_by=memory.fails_by,
        tools=memory.tools,
        bills=next_bills(finding, at_new_level) if standing.run.records else (),
    )


def _same(finding: Finding, main: Showing, blocks: bool) -> CaseResult:
    record = finding.record.tally
    how = {"failed": "fails", "flaky": "is flaky"}.get(main.status)
    explanation = f"is the same as on main, where it {how} (passed {record.passes} of {record.trials})"
    return CaseResult(
        **fields_of(finding.case, CaseRun),
        status=main.status,
        change="unchanged",
        passes=0,
        trials=0,
        failure_reason=main.failure_reason,
        rounds=Tally(),
        blocks=blocks,
        quarantined=finding.quarantined,
        same=True,
        explanation=f"{explanation}: {main.message}".removesuffix(": ") if how else "",
    )


def _skipped(case: CaseRun) -> CaseResult:
    before = case.before
    return CaseResult(
        **fields_of(case, CaseRun),
        status="skipped",
        change="unchanged" if before else "new",
        passes=0,
        trials=0,
        failure_reason=None,
        rounds=Tally(),
        bills=unchanged_bills(case),
        **unchanged_memory(case)._asdict(),
    )


def _status(finding: Finding) -> CaseStatus:
    if finding.failure_is_confirmed:
        return "failed"
    if finding.has_error or not finding.overall.trials:
        return "error"
    return "failed" if finding.never_passed else "flaky" if finding.overall.failures else "passed"


def _change(finding: Finding, run: Run, has_drifted: bool) -> Change:
    before, record, now = finding.case.before, finding.record.tally, finding.overall
    if before is None:
        return "new"
    if now.failures and (finding.regressed or is_reliable(record)):
        blame = blame_for(finding, run)
        if finding.never_passed and not finding.quarantined and (finding.excused or blame == "main"):
            return "accepted"
        if finding.never_passed and finding.regressed and blame == "unknown":
            return "suspect"
        critical = finding.case.severity == "critical" and finding.failure_is_confirmed and not record.failures
        if finding.regressed or (critical and not finding.quarantined):
            return "regressed"
        if finding.never_passed and not finding.quarantined:
            return "drifted" if has_drifted and finding.case.control and not works(finding.case.control) else "suspect"
    if (run.records and is_fixed(finding)) or (
        record.trials > 1 and not record.passes and now.passes and not now.failures
    ):
        return "fixed"
    return "edited" if before.edited else "unchanged"


def _explain(finding: Finding, run: Run, status: CaseStatus) -> str:
    now = finding.overall
    wanted = "error" if status == "error" else "failed"
    causes = Counter(trial.message for trial in finding.case.attempts if trial.outcome == wanted)
    cause = causes.most_common(1)[0][0] if causes else ""
    if not now.trials:
        return cause or needs_run(finding.case) or "not run"
    counts = counts_of(finding, run)
    if (regrading := finding.case.regrading) and regrading.changed_trials:
        saved = regrading.saved
        counts = f"passed {saved.passes} of {saved.trials} as saved, {now.passes} of {now.trials} with today's checks"
    return f"{counts}: {cause}" if cause else counts


def _still_open(standing: Standing, results: dict[str, CaseResult], rate: float) -> Iterator[OpenRegression]:
    run = standing.run
    entries = (*run.live_accepts, *run.inherited_accepts)
    accepted = {entry.what for entry in entries} if entries and not has_collapsed(run) else set()
    if not run.baseline or WHOLE_SUITE in accepted or run.mode == "release":
        return
    renamed = {case.before.name: case.name for case in run.cases if case.before}
    is_whole = len(run.cases) == run.suite_size
    for regression in run.baseline.open_regressions:
        name = renamed.get(regression.what, regression.what)
        if regression.what == WHOLE_SUITE:
            is_open = not is_whole or rate < regression.rate_before - RECOVERED_WITHIN
        elif result := results.get(name):
            is_open = not (is_reliable(result.record.tally) if result.record else result.change == "fixed")
        else:
            is_open = regression.what in renamed
        if is_open and name not in accepted:
            yield OpenRegression(name, regression.rate_before, regression.commit)


def _newly_open(
    standing: Standing, results: dict[str, CaseResult], still_open: tuple[OpenRegression, ...]
) -> Iterator[OpenRegression]:
    rates = {}
    for finding in standing.failing:
        result = results[finding.case.name]
        has_fallen = finding.regressed or (finding.never_passed and result.last_good is not None)
        if has_fallen and not (finding.waived_on_main and result.last_good is None):
            rates[result.name] = finding.record.tally.rate
    if standing.dropped and not any(finding.waived_on_main for finding in standing.failing):
        rates[WHOLE_SUITE] = mean_rate(f.record.unbiased for f in standing.counted if f.is_compared) or 0.0
    already = {regression.what for regression in still_open}
    yield from (OpenRegression(what, rate, standing.run.commit) for what, rate in rates.items() if what not in already)
