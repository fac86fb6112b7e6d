"""Where a case first departs from main: by replaying main's recordings or, failing that, by its saved traces."""

from collections.abc import Iterable, Iterator

from eval_core.capture.replay.changed_lines import changed_lines, shared_length
from eval_core.capture.replay.telling import Divergence
from eval_core.model.case import Case
from eval_core.model.text import as_json, as_text, counted
from eval_core.model.trace import Trace
from eval_core.pipeline.replaying import Replayer
from eval_core.render.narration import call_text
from eval_core.runner.tracer import Tracer
from eval_core.store.folder import report_file
from eval_core.store.recordings import Shelf
from eval_core.store.redaction import Redactor
from eval_core.store.reports import StoredBaseline
from eval_core.store.sealed import sealed_in
from eval_core.store.traces import TRACES, read_traces

SAME = Divergence("Given main's recorded replies, the agent sends the same requests and ends the same way.")


async def by_recordings(tracer: Tracer, shelf: Shelf, case: Case, redact: Redactor) -> Divergence | None:
    """None if the case has none. A live trial would not do: a model that varies hides all that comes after."""
    kept, slot = shelf.of(case.name), tracer.pool.slots(1)[0]
    if not (kept and kept.recordings and case.replay and tracer.pool.proxy):
        return None
    replayer = Replayer(tracer, shelf.suite.loading, redact)
    rubrics = {(place, index) for place, checks in enumerate(case.all_checks) for index in range(len(checks.rubrics))}
    try:
        for recording in kept.recordings:
            if any((ruling.place, ruling.index) not in rubrics for ruling in recording.rulings):
                return None  # the case has lost a rubric since
            if differing := (await replayer.replay(slot, case, recording))[0]:
                return Divergence(f"First difference: {differing.why_live}.", differing.lines)
        return SAME
    finally:
        await slot.retire_host()


def by_traces(baseline: StoredBaseline, name: str, trace: Trace) -> Divergence:
    """`trace` is redacted, as main's are. It is held against the one that it follows the longest."""
    if all(case.name != name for case in baseline.report.cases):
        return Divergence("The baseline does not have this case.")
    file = sealed_in(report_file(baseline.source or "").parent, TRACES, baseline.report.traces)
    traces = [saved.trace for saved in read_traces(file) if saved.case == name] if file else []
    if not traces:
        return Divergence(f"No trace of this case is in a {TRACES} beside the baseline, so it cannot be compared.")
    return first_difference(traces, trace)


def first_difference(on_main: Iterable[Trace], trace: Trace) -> Divergence:
    now, candidates = list(_steps(trace)), [list(_steps(each)) for each in on_main]
    before = max(candidates, key=lambda steps: shared_length(steps, now))
    if before == now:
        among = f" in one of its {counted(len(candidates), 'trial')}" if len(candidates) > 1 else ""
        return Divergence(f"This trial has the calls and the answer that main had{among}.")
    place = shared_length(before, now)
    (old_what, old), (what, new) = before[place], now[place]
    if what != old_what:
        what = f"main has {old_what} where this has {what}"
    return Divergence(f"First difference in this trial: {what}.", changed_lines(old, new))


def _steps(trace: Trace) -> Iterator[tuple[str, str]]:
    """Each with what to call it. Calls that were made together may begin in any order."""
    for number, turn in enumerate(trace.turns, 1):
        where = f" in turn {number}" if number > 1 else ""
        yield f"the prompt{where}", as_text(turn.prompt)
        for call in sorted(turn.tool_calls or (), key=lambda call: (call.step, call.name, as_json(call.args))):
            yield f"a call{where}", call_text(call.name, call.args)
            yield f"a result{where}", f"{call.name} → {as_text(call.result)}"
        if turn.error:
            yield "an error", turn.error.detail or turn.error.summary
        elif turn.finished:
            yield f"the answer{where}", as_text(turn.answer)
    yield ("a failure", trace.failure.detail or trace.failure.summary) if trace.failure else ("the end", "")
