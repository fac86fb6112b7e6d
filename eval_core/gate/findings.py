"""What a run's trials show so far, case by case. Planning and deciding both start from this."""

from msgspec import Struct

from eval_core.gate.confirm import Inquiry, inquire_decline, inquire_fix
from eval_core.gate.reference import reference_record
from eval_core.gate.waivers import waivers_of
from eval_core.model.run import CaseRun, Record, Run, Showing, Tally

CONFIRMED_FAILURE_TRIALS = 3
FIRST_RECORD_TRIALS = 5

_NO_INQUIRY = Inquiry()


class Finding(Struct, frozen=True, kw_only=True, gc=False):
    case: CaseRun
    record: Record  # what it is held against
    rounds: Tally
    overall: Tally
    least_rounds: int
    has_error: bool
    quarantined: bool
    excused: bool  # by an entry that this change adds
    waived_on_main: bool  # by an entry that an earlier change added, and that no baseline holds yet
    starts_afresh: bool  # known before any trial: its record will not be carried on
    decline: Inquiry
    fix: Inquiry
    same: Showing | None  # how main did, if its recordings stood in for every trial

    @property
    def rated(self) -> Tally:
        """What it brings to a pass rate."""
        return self.record.unbiased if self.same else self.rounds

    @property
    def can_be_tried(self) -> bool:
        """A case that could not be judged is asked for no more, and one that is the same as main for nothing."""
        return not (self.has_error or self.same)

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
        if self.same:
            return self.same.failure_is_confirmed
        if self.case.severity == "critical":
            return self.overall.failures > 0
        return self.regressed or (self.never_passed and self.overall.trials >= CONFIRMED_FAILURE_TRIALS)


def trials_for(case: CaseRun, run: Run) -> int:
    """The rounds that it gets however well it does."""
    return max(CONFIRMED_FAILURE_TRIALS if case.severity == "critical" else 1, case.min_trials, run.least_trials)


def examine(run: Run) -> list[Finding]:
    """One finding for each case that is not skipped."""
    waivers = waivers_of(run)
    records, is_release = run.records, run.mode == "release"
    # A collapse voids every waiver, so it should not rest on one unlucky round.
    least_of_any = CONFIRMED_FAILURE_TRIALS if waivers.are_void and not run.sharded else 1

    def examine_case(case: CaseRun) -> Finding:
        rounds, tested, overall = _tally(case)
        record = reference_record(case, has_failed=overall.passes < overall.trials)
        edited = case.before is not None and case.before.edited
        quarantined = run.is_quarantined(case)
        excused = case.name in waivers.own
        # A release keeps no history from the one before, or a slow decline would blur into its own record.
        starts_afresh = records and not quarantined and (is_release or edited or excused or not record.history)
        decline = fix = _NO_INQUIRY
        if record.history and not (excused or quarantined):
            if tested.passes < tested.trials:
                decline = inquire_decline(record.tally, tested, run.suite_size, edited)
            if records and not starts_afresh:
                fix = inquire_fix(record.tally, tested)
        least = max(FIRST_RECORD_TRIALS if starts_afresh else 1, trials_for(case, run), least_of_any)
        same = case.before.showing if case.before and run.is_same(case) else None
        return Finding(
            case=case,
            record=record,
            rounds=rounds,
            overall=overall,
            least_rounds=0 if same else least,
            has_error=overall.trials < len(case.attempts),
            quarantined=quarantined,
            excused=excused,
            waived_on_main=case.name in waivers.inherited,
            starts_afresh=starts_afresh,
            decline=decline,
            fix=fix,
            same=same,
        )

    return [examine_case(case) for case in run.cases if not case.skip]


_NONE, _ONE_PASS = Tally(), Tally(1, 1)


def _tally(case: CaseRun) -> tuple[Tally, Tally, Tally]:
    """Its rounds; those with the confirming trials, which are tested against the record; and all."""
    attempts = case.attempts
    if not attempts:
        return _NONE, _NONE, _NONE
    if len(attempts) == 1 and attempts[0].outcome == "passed" and attempts[0].purpose == "round":
        return _ONE_PASS, _ONE_PASS, _ONE_PASS  # nearly every case of nearly every run
    passes = {"round": 0, "confirm": 0, "sample": 0, "extend": 0}
    trials = passes.copy()
    for trial in attempts:
        passes[trial.purpose] += trial.outcome == "passed"
        trials[trial.purpose] += trial.outcome != "error"
    rounds = Tally(passes["round"], trials["round"])
    tested = rounds + Tally(passes["confirm"], trials["confirm"])
    return rounds, tested, Tally(sum(passes.values()), sum(trials.values()))
