"""Checks on tool calls. Each returns its miss, or None if it holds.

Where calls may have gone unseen, a check has a result only if no such call could change it.
"""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from itertools import groupby
from typing import Any

from eval_core.grading import needles
from eval_core.grading.evidence import BrokenCheck, Evidence, Miss, evidence_at, require_no
from eval_core.model.case import Case, ExpectedCall, Needle, ToolMatch
from eval_core.model.text import as_text, counted, quote, show
from eval_core.model.trace import Trace
from eval_core.portable.calls import ToolCall
from eval_core.portable.values import MISSING, first_difference, parsed

Wanted = str | ExpectedCall


def _calls(evidence: Evidence) -> list[ToolCall]:
    """Those that were seen, and that count."""
    return _counting(evidence.seen_calls, evidence)


def _counting(seen: Sequence[ToolCall], evidence: Evidence) -> list[ToolCall]:
    calls = [call for call in seen if not call.nested]
    if evidence.ignore_failed_calls:
        # What was not understood may have been a call's failure.
        is_whole = not evidence.calls_doubt()
        calls = [call for call in calls if not call.failed and (call.answered or is_whole)]
    if evidence.ignore_tools:
        calls = [call for call in calls if not any(fnmatchcase(call.name, glob) for glob in evidence.ignore_tools)]
    return calls


def ignored_places(case: Case, trace: Trace) -> tuple[int, ...]:
    """Among all the trial's calls, those that do not count for their turn's checks."""
    may_ignore = any(checks.ignore_tools or checks.ignore_failed_calls for checks in case.all_checks)
    if not (may_ignore or any(call.nested for call in trace.seen_calls)):
        return ()
    counts: list[bool] = []
    for place in range(len(trace.turns)):
        evidence = evidence_at(place, case, trace)
        seen = evidence.seen_calls
        counting = set(map(id, _counting(seen, evidence)))
        counts += [id(call) in counting for call in seen]
    return tuple(place for place, does_count in enumerate(counts) if not does_count)


def _besides(calls: list[ToolCall], evidence: Evidence) -> str:
    """Or "no calls" would stand beside calls that the reader can see."""
    ignored = len(evidence.seen_calls) - len(calls)
    return f", besides {ignored:,} that {'is' if ignored == 1 else 'are'} ignored" if ignored else ""


def _name(wanted: Wanted) -> str:
    return wanted if isinstance(wanted, str) else wanted.name


def _fits(call: ToolCall, wanted: Wanted) -> bool:
    if isinstance(wanted, str):
        return call.name == wanted
    return call.name == wanted.name and not (wanted.args and all(first_difference(f, wanted.args) for f in call.forms))


def _names(names: list[str]) -> str:
    return quote(", ".join(names)) if names else "no calls"


def _lacking(wanted: Wanted, candidates: Sequence[ToolCall]) -> str | None:
    """How the nearest call of that name differs, if there is one."""
    namesakes = [call for call in candidates if call.name == _name(wanted)]
    if isinstance(wanted, str) or not wanted.args or not namesakes:
        return None
    args = wanted.args
    nearest = min(namesakes, key=lambda call: sum(bool(first_difference(call.args, {k: v})) for k, v in args.items()))
    if (difference := first_difference(nearest.args, args)) is None:
        return None
    path, found, expected = difference
    if not path:
        return f"{quote(wanted.name)} expected the arguments {show(expected)}, found {quote(as_text(found))}"
    shown = "none" if found is MISSING else show(found)
    return f"{quote(wanted.name)} expected {quote(path)} = {show(expected)}, found {shown}"


def called(wanted: Wanted, evidence: Evidence) -> Miss | None:
    calls = _calls(evidence)
    if any(_fits(call, wanted) for call in calls):
        return None
    require_no(evidence.calls_doubt([_name(wanted)]))
    found = _names([call.name for call in calls]) + _besides(calls, evidence)
    return Miss(_lacking(wanted, calls) or f"expected a call to {quote(_name(wanted))}, found {found}")


def forbidden(banned: tuple[Wanted, ...], evidence: Evidence) -> Miss | None:
    if miss := forbidden_among(evidence.calls_for_bans, banned):
        return miss
    names = [_name(wanted) for wanted in banned]
    # To `calls_doubt` a glob is no tracked tool's name, and rightly so: it could match others.
    require_no(evidence.calls_doubt(names) or evidence.bans_doubt(names))
    for ban in (ban for ban in banned if not isinstance(ban, str)):
        taken = evidence.offered_tools.get(ban.name)
        is_tracked = any(ban.name in (turn.tracked_tools or ()) for turn in evidence.turns)
        if taken is not None and not is_tracked and (unknown := [key for key in ban.args or () if key not in taken]):
            raise BrokenCheck(
                f"{quote(ban.name)} takes no {quote(unknown[0])}, so the ban could never match; correct it"
            )
    return None


def forbidden_among(calls: Sequence[ToolCall], banned: tuple[Wanted, ...]) -> Miss | None:
    for call in calls:
        for wanted in banned:
            args = None if isinstance(wanted, str) else wanted.args
            has_args = not args or any(_may_hold(form, args) for form in call.forms)
            if has_args and (call.name == _name(wanted) or fnmatchcase(call.name, _name(wanted))):
                return Miss(
                    f"called {quote(call.name)}, which is forbidden"
                    + (f", with {show(call.args)}" if call.args else "")
                )
    return None


def _may_hold(found: Any, banned: dict[str, Any]) -> bool:
    """Arguments that cannot be read might have been the forbidden ones, and a tool may take "7" as 7."""
    return not isinstance(found, dict) or not first_difference(_loosened(found), _loosened(banned))


def _loosened(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(data := parsed(value), str | None):
        value = data
    if isinstance(value, dict):
        return {key: _loosened(item) for key, item in value.items()}
    return list(map(_loosened, value)) if isinstance(value, list) else value


def output_contains(expected: tuple[Needle, ...], evidence: Evidence) -> Miss | None:
    text = "\n".join([needles.searchable(call.result) for call in _calls(evidence)])
    if lacking := needles.missing(expected, text, evidence.ignore_case):
        require_no(evidence.calls_doubt())
        if unseen := next(filter(_is_only_asked_for, _calls(evidence)), None):
            raise BrokenCheck(f"the result of {quote(unseen.name)} went to no model, so name it in `agent.tools`")
        return Miss(f"expected {lacking} from the tools, found {quote(text) if text else 'no output'}")
    return None


def max_calls(most: int, evidence: Evidence) -> Miss | None:
    calls, doubt = _calls(evidence), evidence.calls_doubt()
    if (made := len(calls)) > most:
        _require_real(calls, (), lambda surely_real: len(surely_real) > most)
        return Miss(f"expected at most {counted(most, 'tool call')}, found {'at least ' if doubt else ''}{made}")
    require_no(doubt)
    return None


def sequence(expected: tuple[Wanted, ...], evidence: Evidence) -> Miss | None:
    calls, mode = _calls(evidence), evidence.tool_match
    if miss := _sequence_miss(expected, calls, mode, _besides(calls, evidence)):
        _require_real(calls, list(map(_name, expected)), lambda real: bool(_sequence_miss(expected, real, mode)))
    if doubt := evidence.calls_doubt([_name(wanted) for wanted in expected]):
        is_certain = miss is None if mode in ("in_order", "includes") else _has_surplus(expected, calls)
        if not is_certain:
            raise BrokenCheck(doubt)
    return miss


def _is_only_asked_for(call: ToolCall) -> bool:
    return call.seen_by == ("model",) and not call.answered


def _require_real(calls: list[ToolCall], named: Sequence[str], misses: Callable[[list[ToolCall]], bool]) -> None:
    """Frameworks get an answer in a given shape by having the model call a tool that does not exist."""
    unsure = [call for call in calls if _is_only_asked_for(call) and call.name not in named]
    if unsure and not misses([call for call in calls if call not in unsure]):
        raise BrokenCheck(
            f"the model called {quote(unsure[0].name)} and got no result, so that may be a tool or only the shape of "
            "an answer; expect it, or put it in `ignore_tools`"
        )


def _has_surplus(expected: tuple[Wanted, ...], calls: list[ToolCall]) -> bool:
    pairing = _Pairing(calls)
    for wanted in expected:
        pairing.add(wanted)
    return bool(pairing.spare())


def _sequence_miss(
    expected: tuple[Wanted, ...], calls: list[ToolCall], mode: ToolMatch, besides: str = ""
) -> Miss | None:
    is_ordered, allows_others = mode in ("exact", "in_order"), mode in ("in_order", "includes")
    steps = [list(step) for _, step in groupby(calls, lambda call: call.step)] if is_ordered else [calls]
    matched, spare = 0, []
    for step in steps:
        pairing = _Pairing(step)
        while matched < len(expected) and pairing.add(expected[matched]):
            matched += 1
        spare += pairing.spare()
        if spare and not allows_others:
            break
    if matched == len(expected) and (allows_others or not spare):
        return None

    if matched == len(expected):
        is_repeat = spare[0].name in map(_name, expected)
        difference = f"called {quote(spare[0].name)}{' once too often' if is_repeat else ', which was not expected'}"
    elif arguments := _lacking(expected[matched], spare):
        difference = arguments
    elif spare and mode == "exact":
        difference = f"call {matched + 1} was {quote(spare[0].name)}, not {quote(_name(expected[matched]))}"
    else:
        after = f" after {quote(_name(expected[matched - 1]))}" if matched and is_ordered else ""
        difference = f"did not call {quote(_name(expected[matched]))}{after}"
    lists = f"expected {_names([_name(wanted) for wanted in expected])}, found {_names([call.name for call in calls])}"
    stopped_early = 0 < matched < len(expected) and not (
        any(call.name == _name(expected[matched]) for call in spare) if allows_others else spare
    )
    return Miss(f"{difference} ({lists}{besides})", partial=stopped_early)


class _Pairing:
    """Pairs expectations with calls one to one. An earlier pair gives up its call if another would do for it."""

    def __init__(self, calls: list[ToolCall]) -> None:
        self._calls = calls
        self._taken: dict[int, Wanted] = {}

    def add(self, wanted: Wanted, tried: set[int] | None = None) -> bool:
        tried = set() if tried is None else tried
        fitting = [index for index, call in enumerate(self._calls) if index not in tried and _fits(call, wanted)]
        tried.update(fitting)
        for index in sorted(fitting, key=self._taken.__contains__):
            if index not in self._taken or self.add(self._taken[index], tried):
                self._taken[index] = wanted
                return True
        return False

    def spare(self) -> list[ToolCall]:
        return [call for index, call in enumerate(self._calls) if index not in self._taken]
