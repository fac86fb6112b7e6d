"""What a run's trials show so far, case by case. Planning and deciding both start from this."""

from msgspec import Struct

from eval_core.gate.confirm import Inquiry, inquire_decline, inquire_fix
from eval_core.model.policy import RELEASE, WHOLE_SUITE
from eval_core.model.run import CaseRun, Record, Run, Tally

CONFIRMED_FAILURE_TRIALS = 3
FIRST_RECORD_TRIALS = 5

_NO_RECORD = Record()
_NO_INQUIRY = Inquiry()


class Finding(Struct, frozen=True, kw_only=True, gc=False):
    case: CaseRun
    record: Record
    rounds: Tally
    tested: Tally  # rounds and confirming trials: what is tested against the record
    overall: Tally
    least_rounds: int
    has_error: bool
    quarantined: bool
    excused: bool
    starts_afresh: bool  # known before any trial: its record will not be carried on
    decline: Inquiry
    fix: Inquiry

    @property
    def is_new(self) -> bool:
        return not self.record.history

    @property
    def is_compared(self) -> bool:
        return not (self.is_new or self.excused or self.quarantined)

    @property
    def regressed(self) -> bool:
        return self.decline.proven

    @property
    def never_passed(self) -> bool:
        return self.overall.trials > 0 and not self.overall.passes

    @property
    def failure_is_confirmed(self) -> bool:
        if self.case.severity == "critical":
            return self.overall.failures > 0
        return self.regressed or (self.never_passed and self.overall.trials >= CONFIRMED_FAILURE_TRIALS)


def examine(run: Run) -> list[Finding]:
    """One finding for each case that is not skipped."""
    accepted = {entry.what for entry in run.live_accepts}
    is_release = run.mode == "release"
    all_excused = (RELEASE if is_release else WHOLE_SUITE) in accepted
    today, records = run.created.date(), run.records

    def examine_case(case: CaseRun) -> Finding:
        record = case.before.record if case.before else _NO_RECORD
        edited = case.before is not None and case.before.edited
        quarantined = case.quarantine is not None and today <= case.quarantine.until
        excused = all_excused or (not is_release and case.name in accepted)
        # A release keeps no history from the one before, or a slow decline would blur into its own record.
        starts_afresh = records and (is_release or edited or excused or not record.history)
        rounds, tested, overall = _tally(case)
        decline = fix = _NO_INQUIRY
        if record.history and not excused:
            if tested.passes < tested.trials and not quarantined:
                decline = inquire_decline(record.tally, tested, run.suite_size, edited)
            if records and not starts_afresh:
                fix = inquire_fix(record.tally, tested)
        least = FIRST_RECORD_TRIALS if starts_afresh else CONFIRMED_FAILURE_TRIALS if case.severity == "critical" else 1
        return Finding(
            case=case,
            record=record,
            rounds=rounds,
            tested=tested,
            overall=overall,
            least_rounds=max(least, case.min_trials, run.least_trials),
            has_error=overall.trials < len(case.attempts),
            quarantined=quarantined,
            excused=excused,
            starts_afresh=starts_afresh,
            decline=decline,
            fix=fix,
        )

    return [examine_case(case) for case in run.cases if not case.skip]


def _tally(case: CaseRun) -> tuple[Tally, Tally, Tally]:
    passes = {"round": 0, "confirm": 0, "sample": 0, "extend": 0}
    trials = passes.copy()
    for trial in case.attempts:
        passes[trial.purpose] += trial.outcome == "passed"
        trials[trial.purpose] += trial.outcome != "error"
    rounds = Tally(passes["round"], trials["round"])
    if rounds.trials == len(case.attempts):
        return rounds, rounds, rounds
    tested = rounds + Tally(passes["confirm"], trials["confirm"])
    return rounds, tested, Tally(sum(passes.values()), sum(trials.values()))
