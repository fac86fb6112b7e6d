"""Puts runs side by side, on the cases that all of them judged, and holds each against the first."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import msgspec

from eval_core.errors import UsageError
from eval_core.gate.outlay import outlay_of, own_rounds
from eval_core.gate.statistics import lead_over, mean_rate
from eval_core.model.lineup import Entrant, Lead, Lineup, Omission, Score
from eval_core.model.report import CaseResult, Report
from eval_core.model.text import counted

# How often runs that are all alike may be told apart: once for the whole suite, and once for all its capabilities.
FALSE_ALARMS = 0.05
MOST_MODELS_IN_LABEL = 3
# With fewer trials of a case, all of them often go one way by chance.
TELLING_TRIALS = 3

Row = tuple[CaseResult, ...]

_CUT_SHORT = ("exception", "timeout")
_WHY_NOT_SHARED = {
    "missing": "missing from a run or skipped",
    "edited": "edited between the runs",
    "unjudged": "not judged in every run",
}


def line_up(reports: Mapping[str, Report]) -> Lineup:
    """`reports` are by their paths. With fewer than two that judged anything, there are no entrants."""
    judged = {source: report for source, report in reports.items() if _has_results(report)}
    idle = tuple(source for source in reports if source not in judged)
    if len(judged) < 2:
        return Lineup(entrants=(), cases=0, capabilities={}, splits=(), left_out={}, idle=idle, settings=())
    rows, left_out = _shared_cases(list(judged.values()))
    if not rows:
        why = ", ".join(f"{counted(len(names), 'case')} {_WHY_NOT_SHARED[kind]}" for kind, names in left_out.items())
        step = "Merge each run's shards with `goldgate report` first" if any(r.shard for r in judged.values()) else ""
        raise UsageError(f"These runs have no case in common: {why}. {step or 'Run one suite for each model'}.")
    by_capability = defaultdict(list)
    for row in rows:
        if capability := row[0].capability:
            by_capability[capability].append(row)
    risk = FALSE_ALARMS / (len(judged) - 1)
    bystanders = _bystanders([report.models_that_ran for report in judged.values()])
    labels = _labels(judged, bystanders)
    entrants = tuple(
        Entrant(
            label=label,
            source=source,
            models=report.models_that_ran,
            trials=sum(row[place].rated.trials for row in rows),
            overall=_score(rows, place, risk),
            capabilities={name: _score(part, place, risk / len(by_capability)) for name, part in by_capability.items()},
            outlay=outlay_of([row[place] for row in rows], report),
            weaker_critical=tuple(row[0].name for row in rows if _is_weaker_and_critical(row, place)),
            lost=tuple(row[0].name for row in rows if _is_lost(row, place)),
            cut_short=sum(trial.failure_reason in _CUT_SHORT for row in rows for trial in own_rounds(row[place])),
            replayed=sum(row[place].same for row in rows),
        )
        for place, (label, (source, report)) in enumerate(zip(labels, judged.items(), strict=True))
    )
    worst_first = sorted(by_capability, key=lambda name: min(_lead_in(name, entrant) for entrant in entrants[1:]))
    return Lineup(
        entrants=entrants,
        cases=len(rows),
        capabilities={name: len(by_capability[name]) for name in worst_first},
        splits=tuple(sorted((row for row in rows if len({case.seen.rate for case in row}) > 1), key=_urgency)),
        left_out=left_out,
        idle=idle,
        settings=_differing_settings(list(judged.values())),
        bystanders=bystanders,
    )


def _has_results(report: Report) -> bool:
    """A run that only crashed and got no reply, as with a misspelt model, says nothing about a model."""
    if not any(case.rated.trials for case in report.cases):
        return False
    trials = (trial for case in report.cases for trial in own_rounds(case))
    has_replies = bool(report.models_that_ran) or any(case.same for case in report.cases)
    return has_replies or any(trial.failure_reason != "exception" for trial in trials)


def _shared_cases(reports: Sequence[Report]) -> tuple[list[Row], dict[Omission, list[str]]]:
    by_name: dict[str, list[CaseResult]] = defaultdict(list)
    for report in reports:
        for case in report.cases:
            if not case.skip:
                by_name[case.name].append(case)
    rows: list[Row] = []
    left_out: dict[Omission, list[str]] = defaultdict(list)
    for name, results in by_name.items():
        if len(results) < len(reports):
            left_out["missing"].append(name)
        elif not all(_is_one_case(case, results[0]) for case in results[1:]):
            left_out["edited"].append(name)
        elif not all(case.rated.trials for case in results):
            left_out["unjudged"].append(name)
        else:
            rows.append(tuple(results))
    return rows, dict(left_out)


def _is_one_case(one: CaseResult, other: CaseResult) -> bool:
    return one.fingerprint in (other.fingerprint, other.first_fingerprint) or one.first_fingerprint == other.fingerprint


def _bystanders(used: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Models that play one part in every run, such as a guardrail's. One that a run falls back on is not such."""
    shared = tuple(peers[0] for peers in zip(*used, strict=False) if len(set(peers)) == 1)
    return shared if all(len(models) > len(shared) for models in used) else ()


def _labels(reports: Mapping[str, Report], bystanders: tuple[str, ...]) -> list[str]:
    """A name that two runs share tells neither apart, so it gets the path."""
    names = []
    for report in reports.values():
        own = [model for model in report.models_that_ran if model not in bystanders]
        if len(own) > MOST_MODELS_IN_LABEL:
            own = [*own[:MOST_MODELS_IN_LABEL], f"{len(own) - MOST_MODELS_IN_LABEL} more"]
        names.append(" + ".join(own))
    uses = Counter(names)
    return [
        name if name and uses[name] == 1 else f"{name} ({source})" if name else source
        for name, source in zip(names, reports, strict=True)
    ]


def _score(rows: Sequence[Row], place: int, risk: float) -> Score:
    rate = mean_rate(row[place].rated for row in rows) or 0.0
    return Score(rate, Lead(*lead_over([(row[place].rated, row[0].rated) for row in rows], risk)) if place else None)


def _lead_in(capability: str, entrant: Entrant) -> float:
    lead = entrant.capabilities[capability].lead
    return lead.size if lead else 0.0


def _is_weaker_and_critical(row: Row, place: int) -> bool:
    return "critical" in (row[0].severity, row[place].severity) and row[place].seen.rate < row[0].seen.rate


def _is_lost(row: Row, place: int) -> bool:
    first, own = row[0].seen, row[place].seen
    return min(first.trials, own.trials) >= TELLING_TRIALS and first.rate == 1 and own.rate == 0


def _urgency(row: Row) -> tuple[bool, float, float]:
    rates = [case.seen.rate for case in row]
    return all(case.severity != "critical" for case in row), min(rates) - rates[0], min(rates) - max(rates)


def _differing_settings(reports: Sequence[Report]) -> tuple[str, ...]:
    known = [msgspec.json.decode(report.settings) for report in reports if report.settings]
    keys = sorted({key for settings in known for key in settings})
    return tuple(key for key in keys if any(settings.get(key) != known[0].get(key) for settings in known))
