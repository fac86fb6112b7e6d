"""The rules that block. Each looks at the findings, and either objects, asks for more trials, or is content."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from eval_core.gate.findings import CONFIRMED_FAILURE_TRIALS, Finding
from eval_core.gate.statistics import mean_rate, odds_of_drop
from eval_core.model.case import SEVERITIES
from eval_core.model.policy import WHOLE_SUITE
from eval_core.model.run import Run
from eval_core.model.text import counted, listed, percent, quote

MOST_EXTRA_ROUNDS = 4
# Doubled with each extra round, so that rounds stop unless the evidence keeps growing.
ODDS_TO_LOOK_AGAIN = 2
ODDS_TO_BLOCK = 150
# One failing case is never a broad drop; it is followed up on its own.
LEAST_CASES_IN_A_DROP = 2
FEW_SUSPECTS = 8
NEAR_MISS_STANDARD_ERRORS = 2.5


class Objection(NamedTuple):
    reason: str
    culprits: list[Finding]


class Review:
    """Applies every rule to a run. `objections` come worst first."""

    def __init__(self, run: Run, findings: list[Finding]) -> None:
        self.run = run
        self.findings = findings
        self._counted = [finding for finding in findings if not finding.quarantined]
        self._failing = [finding for finding in self._counted if finding.overall.failures]
        self.suspects = [finding for finding in self._failing if finding.decline.more_trials]
        self.unconfirmed_failures: dict[str, Finding] = {}
        self.wants_round = False
        self.drop_odds = 0.0
        self.dropped_from: float | None = None
        self._has_its_rounds = all(f.rounds.trials >= f.least_rounds or f.has_error for f in findings)
        self.extra_rounds = min((f.rounds.trials - f.least_rounds for f in findings if not f.has_error), default=0)
        too_many = list(self._failure_limits())
        critical = [objection for objection in too_many if objection.culprits[0].case.severity == "critical"]
        self.objections = [
            *critical,
            *self._regressions(),
            *self._broad_drop(),
            *self._edits(),
            *self._new_failures(named={f.case.name for objection in critical for f in objection.culprits}),
            *too_many[len(critical) :],
            *self._minimum_rates(),
        ]

    @property
    def _can_add_round(self) -> bool:
        is_merged = self.run.sharded and self.run.shard is None
        return self.extra_rounds < MOST_EXTRA_ROUNDS and not is_merged

    def _failure_limits(self) -> Iterator[Objection]:
        limits = self.run.policy.failure_limits
        for severity in filter(limits.__contains__, SEVERITIES):
            failing = [f for f in self._failing if f.case.severity == severity]
            confirmed = [f for f in failing if f.failure_is_confirmed]
            doubtful = [f for f in failing if f.never_passed and not f.failure_is_confirmed]
            if len(confirmed) > limits[severity]:
                allowed = f" (at most {limits[severity]} may)" if limits[severity] else ""
                yield _naming(f"{counted(len(confirmed), f'{severity} case')} failed{allowed}", confirmed)
            elif self.run.shard or len(confirmed) + len(doubtful) > limits[severity]:
                self.unconfirmed_failures |= {f.case.name: f for f in doubtful}

    def _regressions(self) -> Iterator[Objection]:
        if regressed := [f for f in self._failing if f.regressed]:
            yield _naming(f"{counted(len(regressed), 'case')} regressed", regressed)

    def _new_failures(self, named: set[str]) -> Iterator[Objection]:
        if self.run.records or self.run.introduces_suite or self.run.policy.new_failures == "allow":
            return
        failing = [f for f in self._failing if f.is_new and f.never_passed and f.case.name not in named]
        self.unconfirmed_failures |= {f.case.name: f for f in failing if not f.failure_is_confirmed}
        if confirmed := [f for f in failing if f.overall.trials >= CONFIRMED_FAILURE_TRIALS]:
            yield _naming(
                f"{counted(len(confirmed), 'new case' if self.run.baseline else 'case')} never passed", confirmed
            )

    def _edits(self) -> Iterator[Objection]:
        accepted = {entry.what for entry in self.run.live_accepts}
        guarded = [edit for edit in self.run.edits if edit.guarded and edit.what not in accepted]
        if guarded and self.run.mode != "release":
            names = list(dict.fromkeys(edit.what for edit in guarded))
            yield Objection(f"{counted(len(guarded), 'edit')} to the suite must be accepted: {listed(names)}", [])

    def _broad_drop(self) -> Iterator[Objection]:
        compared = [f for f in self._counted if f.is_compared and not f.regressed and f.rounds.trials]
        worse = [f for f in self._failing if f.is_compared and f.rounds.rate < f.record.unbiased.rate]
        if not self._has_its_rounds or sum(not f.regressed for f in worse) < LEAST_CASES_IN_A_DROP:
            return
        # A base commit that was run only where this run failed would make any run look worse.
        if any(f.case.before and f.case.before.pending for f in self._counted):
            return
        self.drop_odds = odds_of_drop((f.record.unbiased, f.rounds) for f in compared)
        # When a few cases may explain it all, find out first: a named case is more use than a lower rate.
        few_suspects = 0 < len(self.suspects) <= min(FEW_SUSPECTS, len(compared) // 2)
        if self.drop_odds >= ODDS_TO_BLOCK and not few_suspects and self.run.shard is None:
            self.dropped_from = mean_rate(f.record.unbiased for f in compared) or 0.0
            now = mean_rate(f.rounds for f in compared) or 0.0
            yield Objection(
                f"the pass rate fell from {percent(self.dropped_from)} to {percent(now)} "
                f"across {counted(len(compared), 'case')}, far more than they vary by luck",
                [f for f in worse if not f.rounds.passes],
            )
        elif self.drop_odds >= ODDS_TO_LOOK_AGAIN * 2**self.extra_rounds:
            self.wants_round |= self._can_add_round

    def _minimum_rates(self) -> Iterator[Objection]:
        if self.run.partial or self.run.shard or not self._has_its_rounds:
            return
        for scope, minimum in self.run.policy.minimum_rates.items():
            group = [f for f in self._counted if scope in (WHOLE_SUITE, f.case.capability)]
            rate = mean_rate(f.rounds for f in group)
            if rate is None or rate >= minimum or any(f.has_error for f in group):
                continue
            middle = (rate + minimum) / 2
            standard_error = math.sqrt(middle * (1 - middle) / sum(f.rounds.trials for f in group))
            if self._can_add_round and minimum - rate <= NEAR_MISS_STANDARD_ERRORS * standard_error:
                self.wants_round = True
            else:
                subject = "the pass rate" if scope == WHOLE_SUITE else f"the pass rate of {quote(scope)}"
                yield Objection(
                    f"{subject} is {percent(rate)}, under the minimum of {percent(minimum)}",
                    [f for f in group if f.rounds.failures],
                )


def _naming(reason: str, culprits: list[Finding]) -> Objection:
    return Objection(f"{reason}: {listed([finding.case.name for finding in culprits])}", culprits)
