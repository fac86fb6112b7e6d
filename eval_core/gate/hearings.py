"""Whether the change made the agent worse: puts a run's cases to the weighing, and says what came of it by name."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from eval_core.gate.findings import Finding
from eval_core.gate.reference import is_reliable
from eval_core.gate.requests import Request
from eval_core.gate.shards import shard_of
from eval_core.gate.weighing import Assessment, Contender, Terms, assess, ceiling, default_budget, reach
from eval_core.model.report import Reach
from eval_core.model.run import Run
from eval_core.model.tally import Control, Tally

# However small the budget, the ceiling is reckoned from this many calls, so that a break can be proved.
LEAST_BUDGET = 25

_NO_TRIALS, _NO_CONTROL = Tally(), Control()


class Hearing(NamedTuple):
    """One weighing. A merged run has one for each of its shards, unless all together prove it worse."""

    findings: list[Finding]
    assessment: Assessment

    @property
    def culprits(self) -> list[Finding]:
        return [self.findings[index] for index in self.assessment.culprits]

    @property
    def is_worse(self) -> bool:
        return self.assessment.conclusion == "worse"

    @property
    def is_by_record(self) -> bool:
        return self.assessment.proved_by == "record"

    @property
    def is_broad(self) -> bool:
        """The cases that it names, if any, are not the whole of it."""
        if not self.is_worse or (self.assessment.story == "cases" and self.culprits):
            return False
        named = {finding.case.name for finding in self.culprits}
        return not named or sum(finding.case.name not in named for finding in self.slipping) > 1

    @property
    def slipping(self) -> list[Finding]:
        """Those of the accused that were reliable, and now do worse."""
        return [f for f in self.accused if is_reliable(before := f.record.tally) and f.overall.rate < before.rate]

    @property
    def accused(self) -> list[Finding]:
        """The cases that its story is about."""
        if self.assessment.story == "capability":
            return [f for f in self.findings if f.case.capability == self.assessment.capability]
        return (self.assessment.story == "cases" and self.culprits) or self.findings


def budget_of(run: Run) -> int:
    return run.policy.budget or default_budget(run.suite_size)


def hear(run: Run, findings: list[Finding], spends: bool) -> list[Hearing]:
    """Unless it `spends`, it asks only for the trials that it cannot conclude without."""
    if run.shard_count == 1:
        return [_hear(run, findings, run.shard.count if run.shard else 1, spends)]
    by_shard = defaultdict(list)
    for finding in findings:
        by_shard[shard_of(finding.case.name, run.shard_count)].append(finding)
    parts = [_hear(run, part, run.shard_count, spends=False) for part in by_shard.values()]
    # The shards' trials together may prove what none could alone. The merge can run no more, so it asks for none.
    whole = _hear(replace(run, mode="check"), findings, shards=1, spends=False)
    if whole.is_worse:
        return [whole, *(part for part in parts if part.is_worse and not part.is_broad)]
    # Each shard may have run out of calls with its own duel leaning only a little. Together that clears nobody.
    if whole.assessment.leans_against:
        return [*parts, Hearing(whole.findings, replace(whole.assessment, conclusion="undecided", story="everything"))]
    return parts


def _hear(run: Run, findings: list[Finding], shards: int, spends: bool) -> Hearing:
    compared = _compared(findings)
    budget = budget_of(run) if shards == 1 else math.ceil(budget_of(run) * len(findings) / max(run.suite_size, 1))
    room = max(budget, len(findings), LEAST_BUDGET)
    is_pooled = shards < run.shard_count  # and so out of calls, whatever is left
    calls = ceiling(room) if is_pooled else sum([_calls(finding) for finding in findings])
    # Room that is not to be spent counts as spent, so that it pays for leads and for nothing else.
    withheld = room - budget if spends and not run.partial else room
    terms = Terms(
        budget=room,
        calls=max(calls, min(calls + withheld, room)),
        waves=run.waves,
        has_base=run.has_base,
        share=1 / shards,
        names_all=run.records,
    )
    contenders = [_contender(finding, run) for finding in compared]
    assessment = assess(contenders, terms)
    is_open = assessment.stage == "suspected" or (is_pooled and assessment.conclusion == "undecided")
    if is_open and not (spends or run.has_base or any(finding.proof.trials for finding in compared)):
        # No more can be run, as for a report that meets its baseline afterwards. Its later trials may be proof enough.
        in_hindsight = assess(list(map(_in_hindsight, contenders, compared)), replace(terms, names_all=False))
        assessment = in_hindsight if in_hindsight.conclusion == "worse" else assessment
    return Hearing(compared, assessment)


def _in_hindsight(contender: Contender, finding: Finding) -> Contender:
    first, search = int(finding.case.attempts[0].outcome == "passed"), finding.search
    return replace(contender, search=Tally(first, 1), proof=Tally(search.passes - first, search.trials - 1))


def _compared(findings: list[Finding]) -> list[Finding]:
    return [f for f in findings if f.search.trials and f.is_compared and f.can_be_tried]


def _calls(finding: Finding) -> int:
    """What the budget pays for. Further rounds, and the trials that other rules ask for, come on top."""
    case = finding.case
    if len(case.attempts) <= 1 and case.control is None:
        return len(case.attempts)
    return (
        1 + sum([trial.purpose in ("search", "duel") for trial in case.attempts]) + (case.control or _NO_CONTROL).trials
    )


def _contender(finding: Finding, run: Run) -> Contender:
    case, control = finding.case, finding.case.control or _NO_CONTROL
    return Contender(
        record=finding.record.tally if _has_record(finding, run) else _NO_TRIALS,
        capability=case.capability,
        search=finding.search,
        proof=finding.proof,
        control=Tally(control.passes, control.trials) if control.trials else _NO_TRIALS,
        lost=control.lost,
        won=control.won,
        base_can_run=case.base_can_run,
        base_may_clear=None if case.audit is None else not case.audit.why_not_clear,
        is_edited=case.before is not None and case.before.edited,
    )


def _has_record(finding: Finding, run: Run) -> bool:
    """An earlier change's waiver has voided the record, so the base commit takes its place if it can."""
    return not (finding.is_stand_in or (finding.waived_on_main and run.has_base and finding.case.base_can_run))


def requests_of(hearing: Hearing, run: Run) -> Iterator[Request]:
    """The base commit is audited before its trials of a case are asked for, or relied on."""
    is_searching = hearing.assessment.stage == "searching"
    wave = [(hearing.findings[index], wanted) for index, wanted in hearing.assessment.wave.items()]
    involved = [finding for finding, wanted in wave if wanted.base or wanted.pairs]
    if wave and not is_searching and run.has_base:
        involved += [finding for finding in hearing.findings if finding.case.control]
    if unaudited := dict.fromkeys(f.case.name for f in involved if f.case.audit is None and _has_record(f, run)):
        yield from (Request(name, "audit", 0) for name in unaudited)
        return
    for finding, wanted in wave:
        if wanted.change:
            yield Request(finding.case.name, "search" if is_searching else "duel", wanted.change)
        if wanted.base:
            yield Request(finding.case.name, "control", wanted.base)
        if wanted.pairs:
            yield Request(finding.case.name, "duel", wanted.pairs, is_paired=True)


def rematch_of(hearing: Hearing, run: Run) -> Iterator[Request]:
    """An outdated record shows that the agent is worse, but it takes the duel to show who made it so."""
    if hearing.is_by_record and run.record_may_blame_others:
        going_on = replace(hearing.assessment, wave=hearing.assessment.rematch)
        yield from requests_of(Hearing(hearing.findings, going_on), run)


def reach_of(run: Run, findings: list[Finding]) -> Reach | None:
    terms = Terms(max(budget_of(run), len(findings)), has_base=run.has_base, share=1 / run.shard_count)
    found = reach([_contender(finding, run) for finding in _compared(findings)], terms)
    return found and Reach(round(found.caught, 2), found.larger_budget, round(found.caught_with_larger, 2))
