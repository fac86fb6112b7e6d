"""What `goldgate try` shows before and after the conversation."""

from collections.abc import Iterable, Iterator

import msgspec

from eval_core.model.case import Case, Checks, checks_in
from eval_core.model.run import Obstacle
from eval_core.model.spending import Spending
from eval_core.model.text import as_json, counted, shorten
from eval_core.model.trace import Trace
from eval_core.model.trial import AGENT_CHECK, CheckResult, Trial
from eval_core.render import cost_words
from eval_core.render.narration import MARGIN, Layout
from eval_core.render.terminal import Line, diff_style

LONGEST_EXPECTATION = 200

_CHECK_WORDS = {"passed": ("pass", "green"), "failed": ("FAIL", "red"), "error": ("ERROR", "yellow")}
_VERDICTS = {
    "passed": ("Passed", "bold green"),
    "failed": ("Failed", "bold red"),
    "error": ("Not judged", "bold yellow"),
}


def heading(case: Case, position: tuple[str, int] | None, layout: Layout) -> Iterator[Line]:
    where = f"{position[0]}:{position[1]}, {case.severity}" if position else "not in the suite yet"
    yield from layout.entry("case", f"{case.name}  ({where})", "bold")
    if case.skip:
        yield from layout.entry("note", f"`goldgate run` skips this case: {case.skip}", "yellow")
    if case.quarantine:
        yield from layout.entry("note", f"It is in quarantine until {case.quarantine.until}.", "yellow")
    if case.mock_tools:
        yield from layout.entry("mocks", ", ".join(case.mock_tools), "dim")


def differences(from_main: Iterable[tuple[str, str]], layout: Layout) -> Iterator[Line]:
    """Each is a sentence, and the lines that changed."""
    for what, lines in from_main:
        yield Line()
        yield from layout.entry("main", what, "bold" if lines else "")
        for line in lines.splitlines():
            yield from layout.entry("", line, diff_style(line))


def findings(case: Case, trial: Trial, trace: Trace, layout: Layout) -> Iterator[Line]:
    """Every check, and then the answer."""
    for failure in filter(None, (trace.failure, *(ruling.failure for ruling in trace.rulings))):
        if failure.traceback and (failure.kind != "outage" or layout.is_full):
            yield Line()
            yield from layout._replace(is_full=True).entry("raised", failure.traceback, "red")
    if checks := list(_checks(case, trial, layout)):
        yield from (Line(), *checks)
    if len(trace.turns) == len(case.prompts) and (last := trace.turns[-1]).finished:
        yield Line()
        if last.error:
            yield from layout.entry("raised", last.error.detail or last.error.summary, "bold")
        else:
            yield from layout.entry("answer", last.answer, "bold")


def _checks(case: Case, trial: Trial, layout: Layout) -> Iterator[Line]:
    for turn, checks in zip([*range(1, len(case.turns) + 1), 0], case.all_checks, strict=True):
        results = [result for result in trial.checks if result.turn == turn and result.check != AGENT_CHECK]
        where = f"turn {turn}: " if turn else ""
        for result in results:
            word, style = _CHECK_WORDS[result.outcome]
            yield from layout.entry(word, f"{where}{result.check}: {_detail(result, checks, where, layout)}", style)
        for key in checks_in(checks):
            is_only_an_argument = key == "expected_output" and checks.validator
            if not is_only_an_argument and all(result.check != key for result in results):
                yield from layout.entry("-", f"{where}{key}: not checked", "dim")


def _detail(result: CheckResult, checks: Checks, where: str, layout: Layout) -> str:
    if result.message:
        return result.message.removeprefix(where)
    expected = msgspec.to_builtins(getattr(checks, result.check))
    return shorten(layout.redact(as_json(expected)), LONGEST_EXPECTATION)


def verdict(trial: Trial, trace: Trace, spending: Spending) -> Iterator[Line]:
    title, style = _VERDICTS[trial.outcome]
    yield Line()
    yield Line(" · ".join(_totals(trace, spending)))
    count = len(trial.checks)
    passes = {0: "the agent answered, and there is no check yet", 1: "its one check"}.get(count, f"all {count} checks")
    yield Line(f"{title}: {trial.message or passes}", style)


def _totals(trace: Trace, spending: Spending) -> Iterator[str]:
    if (total := spending.total).calls:
        yield counted(total.calls, "model call")
    if tokens := total.tokens + spending.reported_tokens:
        yield counted(tokens, "token")
    yield cost_words.cost(total, spending.missed_calls) if total.calls else "no model calls were observed"
    if any(turn.tool_calls is not None for turn in trace.turns):
        yield counted(len(trace.seen_calls), "tool call")
    yield f"{trace.seconds:.1f} s"


def not_judged(obstacle: Obstacle) -> Iterator[Line]:
    yield from (Line(f"{'':<{MARGIN}}│ {line}", "dim") for line in obstacle.detail.splitlines())
    title, style = _VERDICTS["error"]
    yield Line()
    yield Line(f"{title}: {obstacle.reason}", style)
