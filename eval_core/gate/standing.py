"""What every rule is given, and what it gives back."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from eval_core.gate.costs import Costs, measure_costs
from eval_core.gate.findings import Finding
from eval_core.gate.hearings import Hearing, hear
from eval_core.gate.requests import Request, ask
from eval_core.model.run import Run
from eval_core.model.text import listed

MOST_EXTRA_ROUNDS = 4


class Objection(NamedTuple):
    """`culprits` are the cases that it is about. An `accept` entry for `waiver` would settle it.

    Its `kind` picks the advice in render/advice.py.
    """

    kind: str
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
    hearings: list[Hearing]
    dropped: frozenset[str]  # the cases of a suite, or a shard, that does worse as a whole or in a capability
    costs: Costs

    @property
    def can_add_round(self) -> bool:
        is_merged = self.run.sharded and self.run.shard is None
        return self.extra_rounds < MOST_EXTRA_ROUNDS and not is_merged

    @property
    def all_failing(self) -> list[Finding]:
        """For the rules that hold whatever the baseline says."""
        return [*self.failing, *self.failing_on_main]

    @property
    def drifted(self) -> list[Finding]:
        """The cases of a suite, or a shard, in which the base commit does as badly as this change."""
        return [finding for hearing in self.hearings if hearing.assessment.is_drift for finding in hearing.findings]

    def another_round(self) -> tuple[Request, ...]:
        return ask("round", ((finding, 1) for finding in self.findings))


def standing_of(run: Run, findings: list[Finding], spends: bool = False) -> Standing:
    hearings = hear(run, findings, spends)
    if named := {finding.case.name for hearing in hearings if hearing.is_worse for finding in hearing.culprits}:
        findings = [replace(f, regressed=True) if f.case.name in named else f for f in findings]
    if fallen := {f.case.name for h in hearings if h.is_by_record for f in (*h.culprits, *h.accused)}:
        findings = [replace(f, fell_by_record=True) if f.case.name in fallen else f for f in findings]
    counted = [finding for finding in findings if not finding.quarantined]
    failing = [finding for finding in counted if finding.overall.passes < finding.overall.trials]
    has_its_rounds = all(f.rounds.trials >= f.least_rounds or f.has_error for f in counted)
    return Standing(
        run=run,
        findings=findings,
        counted=counted,
        failing=failing,
        failing_on_main=[finding for finding in counted if finding.same and finding.failure_is_confirmed],
        has_its_rounds=has_its_rounds,
        extra_rounds=min((f.rounds.trials - f.least_rounds for f in counted if f.can_be_tried), default=0),
        hearings=hearings,
        dropped=frozenset(f.case.name for hearing in hearings if hearing.is_broad for f in hearing.findings),
        costs=measure_costs(counted) if has_its_rounds else Costs(),
    )


def names_of(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(finding.case.name for finding in findings)


def naming(kind: str, reason: str, culprits: list[Finding]) -> Objection:
    names = names_of(culprits)
    return Objection(kind, f"{reason}: {listed(list(names))}", names)
