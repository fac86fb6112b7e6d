"""Attaching a baseline to a run: each case's record, and every edit made to the suite since."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from eval_core.errors import UsageError
from eval_core.gate.confirm import is_reliable
from eval_core.gate.summary import cost_of
from eval_core.model.case import SEVERITIES
from eval_core.model.policy import GATE, WHOLE_SUITE, Policy
from eval_core.model.report import CaseResult, Report
from eval_core.model.run import Baseline, CaseRun, Edit, Origin, Prior, Record, Run
from eval_core.model.text import percent, quote


def compare(run: Run, baseline: Report, origin: Origin) -> Run:
    """`run` must hold the whole suite, so select cases afterwards."""
    earlier, removed = _pair(run.cases, baseline.cases)
    edits = [edit for case in run.cases for edit in _case_edits(case, earlier.get(case.name))]
    edits += [_taken_out(old.name, old, "was removed") for old in removed]
    edits += _policy_edits(baseline.policy, run.policy)
    if run.harness != baseline.harness:
        edits.append(Edit(WHOLE_SUITE, "the `agent`, `workspace` or `judge` settings were edited"))
    return replace(
        run,
        cases=tuple(replace(case, before=_prior(case, earlier.get(case.name))) for case in run.cases),
        edits=tuple(sorted(edits, key=lambda edit: not edit.guarded)),
        baseline=Baseline(
            origin=origin,
            created=baseline.created,
            commit=baseline.commit,
            accepted=baseline.accept,
            trend=baseline.trend,
            open_regressions=baseline.open_regressions,
        ),
    )


def require_same_suite(run: Run, baseline: Report, source: str, role: str = "baseline") -> None:
    """For a baseline that was picked by hand, and so may be the wrong file."""
    known = {case.name for case in run.cases} | {case.fingerprint for case in run.cases}
    known |= {entry.what for entry in run.accept}
    if run.suite_name and baseline.suite_name and run.suite_name != baseline.suite_name:
        why = f"it is of {quote(baseline.suite_name)}, not {quote(run.suite_name)}"
    elif not any(case.name in known or case.fingerprint in known for case in baseline.cases):
        why = f"it was made from {quote(baseline.suite)}, and has no case in common with {quote(run.suite)}"
    else:
        return
    raise UsageError(
        f"{source}: this {role} is from another suite: {why}. "
        "Pass this suite's own report, or make one with `goldgate run --record`."
    )


def _pair(cases: tuple[CaseRun, ...], olds: tuple[CaseResult, ...]) -> tuple[dict[str, CaseResult], list[CaseResult]]:
    """Each case's earlier self, by name or else by content, and the earlier cases that are left over."""
    unpaired = {old.name: old for old in olds}
    earlier = {case.name: unpaired.pop(case.name) for case in cases if case.name in unpaired}
    by_content = defaultdict(list)
    for old in reversed(unpaired.values()):
        by_content[old.fingerprint].append(old.name)
    for case in cases:
        if case.name not in earlier and by_content.get(case.fingerprint):
            earlier[case.name] = unpaired.pop(by_content[case.fingerprint].pop())
    return earlier, list(unpaired.values())


def _prior(case: CaseRun, old: CaseResult | None) -> Prior | None:
    if old is None:
        return None
    passing = (trial for trial in old.attempts if trial.outcome == "passed")
    example = next(passing, old.attempts[0] if old.attempts else None)
    return Prior(
        name=old.name,
        record=old.record or Record(),
        edited=old.fingerprint != case.fingerprint,
        pending=not (old.attempts or old.skip),
        cost=cost_of(old),
        example=example and replace(example, checks=(), trace=replace(example.trace, log="", traceback="")),
    )


def _taken_out(name: str, old: CaseResult, how: str) -> Edit:
    passed = old.status == "passed" or (old.record is not None and is_reliable(old.record.tally))
    return Edit(name, f"{quote(name)} {how}", not old.skip and (passed or old.severity == "critical"), old.name)


def _case_edits(case: CaseRun, old: CaseResult | None) -> Iterator[Edit]:
    def edit(text: str, guarded: bool = False) -> Edit:
        return Edit(case.name, f"{quote(case.name)} {text}", guarded)

    if old is None:
        yield edit("was added")
        return
    was_critical = old.severity == "critical"
    if case.name != old.name:
        yield edit(f"was renamed from {quote(old.name)}")
    if case.fingerprint != old.fingerprint:
        yield edit("is critical and was edited" if was_critical else "was edited", was_critical)
    if case.severity != old.severity:
        direction = "downgraded" if SEVERITIES.index(case.severity) > SEVERITIES.index(old.severity) else "upgraded"
        yield edit(f"was {direction} from {old.severity} to {case.severity}", was_critical)
    if case.min_trials != old.min_trials:
        yield edit(
            f"went from {old.min_trials} to {case.min_trials} trials", was_critical and case.min_trials < old.min_trials
        )
    if (case.capability, case.tags) != (old.capability, old.tags):
        yield edit("has another capability or other tags")
    if bool(case.skip) != bool(old.skip):
        yield _taken_out(case.name, old, f"is now skipped: {quote(case.skip)}") if case.skip else edit("is run again")
    if case.quarantine and (not old.quarantine or case.quarantine.until > old.quarantine.until):
        yield _taken_out(
            case.name, old, f"is quarantined until {case.quarantine.until}: {quote(case.quarantine.reason)}"
        )
    elif old.quarantine and not case.quarantine:
        yield edit("is out of quarantine")


def _policy_edits(old: Policy, new: Policy) -> Iterator[Edit]:
    def edit(setting: str, before: object, after: object, looser: bool) -> Edit:
        return Edit(
            GATE, f"the gate was {'loosened' if looser else 'tightened'}: {setting}, {before} to {after}", looser
        )

    for severity in SEVERITIES:
        allowed, allows = old.failure_limits.get(severity), new.failure_limits.get(severity)
        if allowed != allows:
            looser = allows is None or (allowed is not None and allows > allowed)
            limits = ("no limit" if limit is None else limit for limit in (allowed, allows))
            yield edit(f"`max_failures` of {severity} cases", next(limits), next(limits), looser)
    for scope in old.minimum_rates | new.minimum_rates:
        asked, asks = old.minimum_rates.get(scope, 0), new.minimum_rates.get(scope, 0)
        if asked != asks:
            yield edit(f"`min_pass_rate` of {quote(scope)}", percent(asked), percent(asks), asks < asked)
    if old.new_failures != new.new_failures:
        yield edit("`new_failures`", old.new_failures, new.new_failures, new.new_failures == "allow")
