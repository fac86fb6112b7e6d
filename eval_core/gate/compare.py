"""Attaching a baseline to a run: each case's record, and every edit made to the suite since."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from eval_core.errors import UsageError
from eval_core.gate.edits import Counterparts, changes_in, edits_since, mocks_among
from eval_core.gate.replays import showing_of, without_replays
from eval_core.gate.summary import cost_of
from eval_core.model.policy import Accept
from eval_core.model.report import CaseResult, Report
from eval_core.model.run import Baseline, CaseRun, Edit, Origin, Prior, Run
from eval_core.model.tally import Record
from eval_core.model.text import quote


def compare(run: Run, baseline: Report, origin: Origin, accepted_since: Iterable[Accept] = ()) -> Run:
    """`run` must hold the whole suite, so select cases afterwards."""
    if run.mode == "check" and run.baseline and _identity(run.baseline) != _identity(baseline):
        run = without_replays(run)
    earlier, removed = _pair(run.cases, baseline.cases)
    pairings = [Counterparts(case, old := earlier.get(case.name), changes_in(case, old)) for case in run.cases]
    return replace(
        run,
        cases=tuple(replace(pairing.case, before=_prior(pairing)) for pairing in pairings),
        edits=edits_since(baseline, run, pairings, removed),
        baseline=Baseline(
            origin=origin,
            created=baseline.created,
            commit=baseline.commit,
            accepted=baseline.accept,
            accepted_since=tuple(entry for entry in accepted_since if entry not in baseline.accept),
            tools=baseline.tools,
            trend=baseline.trend,
            open_regressions=baseline.open_regressions,
            pricing=baseline.pricing,
            recordings=baseline.recordings,
            models=baseline.models,
        ),
    )


def _identity(baseline: Baseline | Report) -> tuple[object, ...]:
    return baseline.commit, baseline.created, baseline.recordings


def with_base_edits(run: Run, since_base: tuple[Edit, ...]) -> Run:
    """Of the edits since an older baseline, only those that the base commit lacks are this change's to answer for."""
    ours = {edit.what for edit in since_base if edit.guarded or edit.earlier}

    def attributed(edit: Edit) -> Edit:
        if not edit.guarded or edit.what in ours:
            return replace(edit, is_this_changes=edit.guarded)
        return replace(edit, guarded=False, earlier=None, text=f"{edit.text}, by an earlier change")

    # The baseline shows no edit where this change undoes an earlier one's, or takes out a case that it added.
    seen = {edit.what for edit in run.edits if edit.guarded}
    recorded = {case.before.name for case in run.cases if case.before} | {edit.earlier for edit in run.edits}
    unseen = [
        replace(edit, guarded=True, is_this_changes=True)
        for edit in since_base
        if edit.what not in seen and (edit.guarded or (edit.earlier and edit.earlier not in recorded))
    ]
    unseen = [replace(edit, awaits_base=False) for edit in unseen]
    return replace(run, edits=(*unseen, *map(attributed, run.edits)))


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
        twins = by_content.get(case.fingerprint) or by_content.get(case.first_fingerprint or "")
        if twins and case.name not in earlier:
            earlier[case.name] = unpaired.pop(twins.pop())
    return earlier, list(unpaired.values())


def _prior(pairing: Counterparts) -> Prior | None:
    if (old := pairing.old) is None:
        return None
    passing = (trial for trial in old.attempts if trial.outcome == "passed")
    example = next(passing, old.attempts[0] if old.attempts else None)
    return Prior(
        name=old.name,
        record=old.record or Record(),
        edited=not all(change.keeps_record for change in pairing.changes),
        pending=not (old.attempts or old.skip),
        cost=cost_of(old),
        last_good=old.last_good,
        fails_by=old.fails_by,
        tools=old.tools,
        bills=old.bills,
        other_mocks=() if old.attempts else mocks_among(pairing.changes),
        showing=showing_of(old, pairing.case),
        example=example and replace(example, checks=(), trace=replace(example.trace, log="", traceback="")),
    )
