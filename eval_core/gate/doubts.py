"""Why a run's trials cannot give a verdict, whatever the rules make of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from eval_core.gate.counts import side_by_side
from eval_core.gate.findings import Finding
from eval_core.gate.plan import requests_to_judge, requests_to_record
from eval_core.gate.standing import Objection, Opinion, Standing
from eval_core.model.run import CaseRun
from eval_core.model.text import counted, listed
from eval_core.model.trial import Trial


def _unjudged(standing: Standing, opinion: Opinion) -> list[Finding]:
    """Cases that broke, or that lack trials which could change the outcome."""
    waiting = {f.case.name for f in standing.findings if f.rounds.trials < f.least_rounds and not f.quarantined}
    waiting |= {f.case.name for f in standing.findings if f.has_error and not f.quarantined}
    if not waiting and (standing.run.records or not opinion.objections):
        # The shards could not know all that their merge would find, and it cannot take samples.
        requests = requests_to_judge(standing, opinion) or (
            () if standing.run.sharded else requests_to_record(standing)
        )
        waiting = {request.case for request in requests}
    return [finding for finding in standing.findings if finding.case.name in waiting]


def doubts_about(standing: Standing, opinion: Opinion) -> Iterator[Objection]:
    run, unjudged = standing.run, _unjudged(standing, opinion)
    errors = [(f.case.name, trial) for f in unjudged for trial in f.case.attempts if trial.outcome == "error"]
    for obstacle in run.obstacles:
        # A run that stopped for its lost trials calls for the same as they do.
        lost = next((trial for _, trial in errors if obstacle.reason.endswith(f": {trial.message}")), None)
        yield Objection("agent_down" if obstacle.in_agent else _kind_of(lost) if lost else "stopped", obstacle.reason)
    if stale := {f.case.name: why for f in unjudged if (why := needs_run(f.case))}:
        why = next(iter(stale.values())) if len(set(stale.values())) == 1 else "their saved traces will not do"
        reason = f"{counted(len(stale), 'case')} could not be judged ({listed(list(stale))}): {why}; use `goldgate run`"
        yield Objection("stale", reason, tuple(stale))
    if (others := [f.case.name for f in unjudged if f.case.name not in stale]) and (errors or not run.obstacles):
        causes = Counter(trial.message for _, trial in errors)
        cause = causes.most_common(1)[0][0] if errors else "more trials are needed, from `goldgate run`"
        reason = f"{counted(len(others), 'case')} could not be judged ({listed(others)}): {cause}"
        by_kind = defaultdict(list)
        for name, trial in errors:
            by_kind[_kind_of(trial)].append(name)
        for kind, names in (by_kind or {"few_trials": others}).items():
            yield Objection(kind, reason, tuple(dict.fromkeys(names) if len(by_kind) > 1 else others))
    if standing.run.records or not opinion.objections:
        yield from _undecided(standing)
    if unjudged or run.obstacles or run.shard or any(f.overall.passes for f in standing.counted):
        return
    same = [f.same for f in standing.counted if f.same]
    if any(main.status != "failed" for main in same):
        return
    reasons = {t.failure_reason for f in standing.findings if not f.quarantined for t in f.case.attempts}
    reasons |= {main.failure_reason for main in same}
    if run.records:
        yield Objection("nothing_passed", "nothing passed, so this run cannot be a baseline")
    elif not any(finding.overall.trials or finding.same for finding in standing.findings):
        yield Objection("nothing_to_judge", "no case could be judged")
    elif reasons and reasons <= {"exception", "timeout"} and not opinion.objections:
        yield Objection("no_answer", "the agent gave no answer in any trial")


def _kind_of(error: Trial) -> str:
    if error.met_outage:
        return "outage"
    if error.lacks_key:
        return "no_key"
    return "broken_check" if error.was_checked else "refused"


def _undecided(standing: Standing) -> Iterator[Objection]:
    """Such a run is not recorded, or the suspect trials would weaken the records."""
    for hearing in standing.hearings:
        if hearing.assessment.is_collapse:
            yield Objection(
                "poor_base",
                "over half of the pass rate is lost, and the base commit fails too often to show whether that is drift"
                f"{side_by_side(hearing.findings, standing.run)}; check the provider, and run it again",
            )
        elif hearing.assessment.conclusion == "undecided":
            suspects = listed([finding.case.name for finding in hearing.culprits]) or "the suite"
            duel = side_by_side(hearing.accused, standing.run)
            reason = f"the trials ran out before a regression in {suspects} could be ruled out{duel}"
            yield Objection("undecided", f"{reason}; run it again, or raise `gate.budget`")


def needs_run(case: CaseRun) -> str:
    return case.regrading.needs_run if case.regrading else ""
