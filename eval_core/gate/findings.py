"""What a run's trials show so far, case by case. Planning and deciding both start from this."""

from msgspec import Struct

from eval_core.gate import critical
from eval_core.gate.reference import reference_record
from eval_core.gate.waivers import waivers_of
from eval_core.model.run import CaseRun, Run, Showing
from eval_core.model.tally import Record, Tally

CONFIRMED_FAILURE_TRIALS = 3
FIRST_RECORD_TRIALS = 6


class Finding(Struct, frozen=True, kw_only=True, gc=False):
    case: CaseRun
    record: Record  # what it is held against
    is_stand_in: bool  # that record is the base commit's trials, or will be if it needs one
    rounds: Tally
    search: Tally  # its rounds, and the trials that followed them up
    proof: Tally  # its trials once the change was suspected
    overall: Tally
    least_rounds: int
    has_error: bool
    quarantined: bool
    excused: bool  # by an entry that this change adds
    waived_on_main: bool  # by an entry that an earlier change added, and that no baseline holds yet
    starts_afresh: bool  # known before any trial: its record will not be carried on
    same: Showing | None  # how main did, if its recordings stood in for every trial
    regressed: bool = False  # the weighing names it
    fell_by_record: bool = False  # it is among the cases that only their records prove worse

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
        return not (self.record.history or self.is_stand_in)

    @property
    def is_compared(self) -> bool:
        return not (self.is_new or self.excused or self.quarantined)

    @property
    def never_passed(self) -> bool:
        return self.overall.trials > 0 and not self.overall.passes

    @property
    def failure_is_confirmed(self) -> bool:
        if self.same:
            return self.same.failure_is_confirmed
        if self.case.severity == "critical":
            return self.regressed or critical.has_failed(self.case)
        return self.regressed or (self.never_passed and self.overall.trials >= CONFIRMED_FAILURE_TRIALS)


def trials_for(case: CaseRun, run: Run) -> int:
    """The rounds that it gets however well it does."""
    return max(critical.least_trials(case) if case.severity == "critical" else 1, case.min_trials, run.least_trials)


def examine(run: Run) -> list[Finding]:
    """One finding for each case that is not skipped."""
    waivers = waivers_of(run)
    records, is_release = run.records, run.mode == "release"
    # A collapse voids every waiver, so it should not rest on one unlucky round.
    least_of_any = CONFIRMED_FAILURE_TRIALS if waivers.are_void and not run.sharded else 1

    def examine_case(case: CaseRun) -> Finding:
        rounds, search, proof, overall = _tally(case)
        record, is_stand_in = reference_record(case, has_failed=overall.passes < overall.trials)
        prior = case.before
        quarantined = run.is_quarantined(case)
        excused, waived_on_main = case.name in waivers.own, case.name in waivers.inherited
        # A release keeps no history from the one before, or a slow decline would blur into its own record.
        starts_afresh = (
            records
            and not quarantined
            and (is_release or excused or waived_on_main or prior is None or prior.edited or not prior.record.history)
        )
        least = max(FIRST_RECORD_TRIALS if starts_afresh else least_of_any, trials_for(case, run))
        same = prior.showing if prior and case.replay and run.is_same(case) else None
        return Finding(
            case=case,
            record=record,
            is_stand_in=is_stand_in,
            rounds=rounds,
            search=search,
            proof=proof,
            overall=overall,
            least_rounds=0 if same else least,
            has_error=overall.trials < len(case.attempts),
            quarantined=quarantined,
            excused=excused,
            waived_on_main=waived_on_main,
            starts_afresh=starts_afresh,
            same=same,
        )

    return [examine_case(case) for case in run.cases if not case.skip]


_NONE, _ONE_PASS = Tally(), Tally(1, 1)
_GROUPS = {"round": 0, "search": 1, "confirm": 1, "duel": 2}


def _tally(case: CaseRun) -> tuple[Tally, Tally, Tally, Tally]:
    """Its `rounds`, `search`, `proof` and `overall`."""
    attempts = case.attempts
    if not attempts:
        return _NONE, _NONE, _NONE, _NONE
    if len(attempts) == 1 and attempts[0].outcome == "passed" and attempts[0].purpose == "round":
        return _ONE_PASS, _ONE_PASS, _NONE, _ONE_PASS  # most cases of nearly every run
    passes, trials = [0, 0, 0, 0], [0, 0, 0, 0]
    for trial in attempts:
        group = _GROUPS.get(trial.purpose, 3)
        passes[group] += trial.outcome == "passed"
        trials[group] += trial.outcome != "error"
    search = Tally(passes[0] + passes[1], trials[0] + trials[1])
    return Tally(passes[0], trials[0]), search, Tally(passes[2], trials[2]), Tally(sum(passes), sum(trials))
