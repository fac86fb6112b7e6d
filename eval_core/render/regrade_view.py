"""What `goldgate regrade` prints: the cases that today's checks grade otherwise, and those that need a run."""

from collections.abc import Iterator, Sequence

from eval_core.model.report import CaseResult, Report
from eval_core.model.run import Regrading
from eval_core.model.text import counted, listed, shorten_spans
from eval_core.render import cost_words, words
from eval_core.render.terminal import MOST_ROWS, Line, case_lines, left_out, verdict_lines


def render_regrade(report: Report, removed: Sequence[str] = ()) -> Iterator[Line]:
    cases = [(case, case.regrading) for case in sorted(report.cases, key=words.rank) if case.regrading]
    changed = [(case, regrading) for case, regrading in cases if regrading.changed_trials]
    stale = [case for case, regrading in cases if regrading.needs_run]
    blocking = [case for case, regrading in cases if case.blocks and not regrading.changed_trials]
    for case, regrading in changed[:MOST_ROWS]:
        yield from case_lines(case, _change(case, regrading))
    yield from left_out(len(changed), "changed case")
    for title, group in (("still blocks", blocking), ("needs a run", stale)):
        for case in group[:MOST_ROWS]:
            yield from case_lines(case, title)
        yield from left_out(len(group), "such case")
    waiting = [Line(f"Must be accepted: {shorten_spans(edit.text)}") for edit in report.unaccepted_edits]
    yield from waiting[:MOST_ROWS]
    yield from left_out(len(waiting), "edit")
    if removed:
        yield Line(f"No longer in the suite, which a run may ask you to accept: {listed(list(removed))}")
    if changed or stale or blocking or waiting or removed:
        yield Line()
    trials = counted(sum(len(case.attempts) for case in report.cases), "saved trial")
    yield Line(
        f"Regraded {trials} without the agent: {counted(len(changed), 'case')} changed, "
        f"{len(cases) - len(changed) - len(stale):,} did not, {len(stale):,} could not be regraded"
    )
    yield Line(words.standing(report))
    if cost := cost_words.line(report):
        yield Line(cost)
    yield from verdict_lines(report)


def _change(case: CaseResult, regrading: Regrading) -> str:
    if case.status == "error":
        return "not judged"
    if case.passes == regrading.saved.passes:
        return "changed"
    if case.status == "passed":
        return "now passes"
    return "now fails" if not case.passes else "better" if case.passes > regrading.saved.passes else "worse"
