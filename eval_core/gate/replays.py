"""Which cases main's recordings may stand in for. A replay is never a trial: it only shows that a case is the same."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from eval_core.gate.findings import CONFIRMED_FAILURE_TRIALS, trials_for
from eval_core.gate.reference import HANG, TIMEOUT, is_reliable
from eval_core.model.report import CaseResult
from eval_core.model.run import CaseRun, Replay, Run, Showing
from eval_core.model.tally import Record
from eval_core.model.text import counted

NEW_OR_EDITED = "new or edited since the baseline"
DIFFS_A_GROUP = 3
MOST_DIFFS = 200


def why_live(run: Run) -> dict[str, str]:
    """For each case that is not skipped, before any trial. It is empty where recordings may stand in for the case."""
    return {case.name: _why_live(case, run) for case in run.cases if not case.skip}


def _why_live(case: CaseRun, run: Run) -> str:
    if (prior := case.before) is None:
        return NEW_OR_EDITED
    if (main := prior.showing) is None:
        return NEW_OR_EDITED if prior.edited else "main kept no recordings"
    if main.differs:
        return main.differs
    if main.status in ("error", "skipped") or not (prior.record.history or main.was_quarantined):
        return "not judged on main"
    if main.replay.why_live:
        return _varies(main.replay)
    # Neither a quarantined case's trials nor timeouts are both in the record and in the recordings.
    if main.was_quarantined and not run.is_quarantined(case):
        return "the quarantine has ended"
    if TIMEOUT in prior.fails_by or HANG in prior.fails_by:
        return "timeouts on main"
    if main.replay.trials < (trials := trials_for(case, run)):
        return f"main kept too few recordings for {counted(trials, 'trial')}"
    fails = main.status == "failed" or not is_reliable(prior.record.tally)
    if fails and run.is_ahead_of_baseline and not run.is_quarantined(case):
        return "failures on the baseline, which main may have mended since"
    if main.status == "failed" and not main.failure_is_confirmed and _is_limited(case, run):
        return "main has not confirmed a failure that would count towards `max_failures`"
    if run.is_repriced and run.pricing and run.pricing.is_gated:
        return "the prices changed"
    return ""


def _is_limited(case: CaseRun, run: Run) -> bool:
    return case.severity != "critical" and case.severity in run.policy.failure_limits and not run.is_quarantined(case)


def _varies(on_main: Replay) -> str:
    return f"main's own recordings do not replay ({on_main.why_live})"


def with_replays(run: Run, replays: Mapping[str, Replay]) -> Run:
    def replayed(case: CaseRun) -> CaseRun:
        replay, main = replays[case.name], case.before and case.before.showing
        if main and main.replay.lines and replay.why_live == _varies(main.replay):
            replay = replace(replay, lines=main.replay.lines)
        return replace(case, replay=replay)

    return replace(run, cases=tuple(replayed(case) if case.name in replays else case for case in run.cases))


def showing_of(old: CaseResult, case: CaseRun) -> Showing | None:
    """`old` is the baseline's result for the case."""
    if old.replay is None:
        return None
    differs = "`severity` changed" if case.severity != old.severity else ""
    if case.severity == "critical" and case.strict != old.strict:
        differs = differs or "`strict` changed"
    has_failed_enough = old.trials >= CONFIRMED_FAILURE_TRIALS or (
        old.record is not None and _last_trials_failed(old.record)
    )
    return Showing(
        replay=old.replay,
        status=old.status,
        differs=NEW_OR_EDITED if case.fingerprint != old.fingerprint else differs,
        was_quarantined=old.quarantined,
        failure_is_confirmed=old.status == "failed" and has_failed_enough,
        failure_reason=old.failure_reason,
        message=example.message if (example := old.example) else "",
        tools=tuple(dict.fromkeys(name for trial in old.attempts for name in trial.tools)),
    )


def _last_trials_failed(record: Record) -> bool:
    return record.history.replace(" ", "").replace("-", "0").endswith("0" * CONFIRMED_FAILURE_TRIALS)


def without_replays(run: Run) -> Run:
    """For a comparison with another baseline than the one whose recordings were replayed."""
    unjudged = Replay(why_live="replayed against another baseline")
    cases = (replace(case, replay=unjudged if run.is_same(case) else None, audit=None) for case in run.cases)
    return replace(run, cases=tuple(cases))


def with_few_diffs(cases: tuple[CaseResult, ...]) -> tuple[CaseResult, ...]:
    """One changed prompt gives every case the same lines. Those of blocking cases are kept first."""
    seen = Counter[str]()
    kept: set[str] = set()
    with_lines = [(case, case.replay) for case in cases if case.replay and case.replay.lines]
    for case, replay in sorted(with_lines, key=lambda pair: not pair[0].blocks):
        seen[replay.why_live] += 1
        if seen[replay.why_live] <= DIFFS_A_GROUP and len(kept) < MOST_DIFFS:
            kept.add(case.name)
    cut = {c.name: replace(c, replay=replace(replay, lines="")) for c, replay in with_lines if c.name not in kept}
    return tuple([cut.get(case.name, case) for case in cases]) if cut else cases
