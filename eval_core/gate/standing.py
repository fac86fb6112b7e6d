"""What every rule is given, and what it gives back."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from eval_core.gate.costs import Costs, measure_costs
from eval_core.gate.drop import Drop, measure_drop
from eval_core.gate.findings import Finding
from eval_core.model.run import Run
from eval_core.model.text import listed
from eval_core.model.trial import Purpose

MOST_EXTRA_ROUNDS = 4


class Request(NamedTuple):
    """If it `is_paired`, the base commit runs the case beside each of these trials.

    A `control` may name a case that only the base commit has.
    """

    case: str
    purpose: Purpose
    trials: int
    is_paired: bool = False


class Objection(NamedTuple):
    """`culprits` are the cases that it is about. An `accept` entry for `waiver` would settle it."""

    reason: str
    culprits: tuple[str, ...] = ()
    waiver: str = ""


class Opinion(NamedTuple):
    """One rule's. A doubt leaves the run inconclusive. With none of the three, the rule is content."""

    objections: tuple[Objection, ...] = ()
    requests: tuple[Request, ...] = ()
    doubts: tuple[Objection, ...] = ()


class Standing(Struct, frozen=True, kw_only=True):
    """A run so far. `counted` findings are not quarantined, and `failing` are those of them with a failed trial."""

    run: Run
    findings: list[Finding]
    counted: list[Finding]
    failing: list[Finding]
    failing_on_main: list[Finding]  # the same as main, where their failure is confirmed
    has_its_rounds: bool
    extra_rounds: int
    drop: Drop
    costs: Costs

    @property
    def can_add_round(self) -> bool:
        is_merged = self.run.sharded and self.run.shard is None
        return self.extra_rounds < MOST_EXTRA_ROUNDS and not is_merged

    @property
    def all_failing(self) -> list[Finding]:
        """For the rules that hold whatever the baseline says."""
        return [*self.failing, *self.failing_on_main]

    def another_round(self) -> tuple[Request, ...]:
        return ask("round", ((finding, 1) for finding in self.findings))


def standing_of(run: Run, findings: list[Finding]) -> Standing:
    counted = [finding for finding in findings if not finding.quarantined]
    failing = [finding for finding in counted if finding.overall.failures]
    has_its_rounds = all(f.rounds.trials >= f.least_rounds or f.has_error for f in counted)
    return Standing(
        run=run,
        findings=findings,
        counted=counted,
        failing=failing,
        failing_on_main=[finding for finding in counted if finding.same and finding.failure_is_confirmed],
        has_its_rounds=has_its_rounds,
        extra_rounds=min((f.rounds.trials - f.least_rounds for f in counted if f.can_be_tried), default=0),
        drop=measure_drop(counted, failing, is_shard=run.shard is not None) if has_its_rounds else Drop(),
        costs=measure_costs(counted) if has_its_rounds else Costs(),
    )


def ask(purpose: Purpose, wanted: Iterable[tuple[Finding, int]]) -> tuple[Request, ...]:
    return tuple([Request(f.case.name, purpose, trials) for f, trials in wanted if trials > 0 and f.can_be_tried])


def names_of(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(finding.case.name for finding in findings)


def naming(reason: str, culprits: list[Finding]) -> Objection:
    names = names_of(culprits)
    return Objection(f"{reason}: {listed(list(names))}", names)
