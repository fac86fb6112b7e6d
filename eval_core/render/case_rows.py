"""The page's list of cases: a short row for each, worst first, with those that share a cause side by side."""

from msgspec import Struct

from eval_core.model.report import CaseResult, Report
from eval_core.model.text import as_json
from eval_core.render import words
from eval_core.render.grouping import shared_causes


class CaseRow(Struct, omit_defaults=True, gc=False):
    """All that the list needs, and what the page cannot work out from the case itself."""

    name: str
    status: str
    label: str
    counts: str
    rerun: str
    traits: list[str]
    capability: str | None = None
    tags: tuple[str, ...] = ()
    cause: str = ""
    group: int | None = None
    shown: int | None = None
    metadata: str = ""


def listing(report: Report) -> tuple[list[CaseResult], list[CaseRow], list[str]]:
    """The cases, their rows in the same order, and the cause of each group."""
    cases = sorted(report.cases, key=words.rank)
    causes = {case.name: cause for case in cases if (cause := words.cause(case))}
    shared: dict[str, tuple[bool, str]] = {}
    # A case that does not block is never listed among those that do.
    for blocks in (True, False):
        alike = {case.name: causes[case.name] for case in cases if case.blocks == blocks and case.name in causes}
        shared |= {name: (blocks, cause) for name, cause in shared_causes(alike).items()}
    groups = {key: number for number, key in enumerate(dict.fromkeys(shared.values()))}
    first_places: dict[object, int] = {}
    for place, case in enumerate(cases):
        first_places.setdefault(shared.get(case.name, case.name), place)
    cases.sort(key=lambda case: first_places[shared.get(case.name, case.name)])
    rows = [
        _row(case, report, causes.get(case.name, ""), groups[shared[case.name]] if case.name in shared else None)
        for case in cases
    ]
    return cases, rows, [cause for _, cause in groups]


def _row(case: CaseResult, report: Report, cause: str, group: int | None) -> CaseRow:
    traits = {
        "blocking": case.blocks,
        "critical": case.severity == "critical",
        "changed": case.before and case.change != "unchanged",
        "same": case.same,
        "live": case.replay and case.replay.why_live,
    }
    return CaseRow(
        name=case.name,
        status=case.status,
        label=words.label(case),
        counts=_counts(case),
        rerun=words.rerun_command(report, case),
        traits=[trait for trait, holds in traits.items() if holds],
        capability=case.capability,
        tags=case.tags,
        cause=cause or case.skip or "",
        group=group,
        shown=words.shown_trial(case),
        metadata=as_json(case.metadata) if case.metadata else "",
    )


def _counts(case: CaseResult) -> str:
    if not case.trials:
        return "same as main" if case.same else ""
    before = words.before(case)
    was = f", was {before.passes} of {before.trials}" if before.trials else ""
    return f"passed {case.passes} of {case.trials}{was}"
