"""Checks on tool calls. Each returns its miss, or None if it holds.

Where calls may have gone unseen, a check has a result only if no such call could change it.
"""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from itertools import groupby

from eval_core.grading import needles
from eval_core.grading.evidence import BrokenCheck, Evidence, Miss, evidence_at, require_no
from eval_core.grading.wording import mismatch_in_words
from eval_core.model.case import Case, ExpectedCall, Needle
from eval_core.model.text import as_text, counted, quote, show
from eval_core.model.trace import Trace
from eval_core.portable.calls import ToolCall
from eval_core.portable.matchers import Comparer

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


def name_of(wanted: Wanted) -> str:
    return wanted if isinstance(wanted, str) else wanted.name


def _comparer(evidence: Evidence) -> Comparer:
    return Comparer(needles.search, evidence.ignore_case)


def _fits(call: ToolCall, wanted: Wanted, comparer: Comparer) -> bool:
    if isinstance(wanted, str):
        return call.name == wanted
    args = wanted.args
    return call.name == wanted.name and (not args or any(comparer.has_fields(form, args) for form in call.forms))


def _names(names: list[str]) -> str:
    return quote(", ".join(names)) if names else "no calls"


def _lacking(wanted: Wanted, candidates: Sequence[ToolCall], comparer: Comparer) -> str | None:
    """How the nearest call of that name differs, if there is one."""
    namesakes = [call for call in candidates if call.name == name_of(wanted)]
    if isinstance(wanted, str) or not wanted.args or not namesakes:
        return None
    each = [list(comparer.mismatches(call.args, wanted.args)) for call in namesakes]
    nearest = min(each, key=lambda mismatches: (any(not it.path for it in mismatches), len(mismatches)))
    if not nearest:
        return None
    if not nearest[0].path:
        found = quote(as_text(nearest[0].found))
        return f"{quote(wanted.name)} expected the arguments {show(wanted.args)}, found {found}"
    return f"{quote(wanted.name)} expected " + "; and ".join(map(mismatch_in_words, nearest))


def called(wanted: Wanted, evidence: Evidence) -> Miss | None:
    calls, comparer = _calls(evidence), _comparer(evidence)
    if any(_fits(call, wanted, comparer) for call in calls):
        return None
    require_no(evidence.calls_doubt([name_of(wanted)]))
    found = _names([call.name for call in calls]) + _besides(calls, evidence)
    return Miss(_lacking(wanted, calls, comparer) or f"expected a call to {quote(name_of(wanted))}, found {found}")


def output_contains(expected: tuple[Needle, ...], evidence: Evidence) -> Miss | None:
    text = "\n".join([needles.searchable(call.result) for call in _calls(evidence)])
    if lacking := needles.missing(expected, text, evidence.ignore_case):
        require_no(evidence.calls_doubt())
        if unseen := next(filter(_is_only_asked_for, _calls(evidence)), None):
            raise BrokenCheck(f"the result of {quote(unseen.name)} went to no model, so name it in `agent.tools`")
        return Miss(needles.lack(lacking, text, "from the tools", quote(text) if text else "no output"))
    return None


def max_calls(most: int, evidence: Evidence) -> Miss | None:
    calls, doubt = _calls(evidence), evidence.calls_doubt()
    if (made := len(calls)) > most:
        _require_real(calls, (), lambda surely_real: len(surely_real) > most)
        return Miss(f"expected at most {counted(most, 'tool call')}, found {'at least ' if doubt else ''}{made}")
    require_no(doubt)
    return None


def sequence(expected: tuple[Wanted, ...], evidence: Evidence) -> Miss | None:
    calls, mode, comparer = _calls(evidence), evidence.tool_match, _comparer(evidence)
    if miss := _sequence_miss(expected, calls, evidence):
        _require_real(calls, list(map(name_of, expected)), lambda real: bool(_sequence_miss(expected, real, evidence)))
    if doubt := evidence.calls_doubt([name_of(wanted) for wanted in expected]):
        is_certain = miss is None if mode in ("in_order", "includes") else _has_surplus(expected, calls, comparer)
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


def _has_surplus(expected: tuple[Wanted, ...], calls: list[ToolCall], comparer: Comparer) -> bool:
    pairing = _Pairing(calls, comparer)
    for wanted in expected:
        pairing.add(wanted)
    return bool(pairing.spare())


def _sequence_miss(expected: tuple[Wanted, ...], calls: list[ToolCall], evidence: Evidence) -> Miss | None:
    mode, comparer = evidence.tool_match, _comparer(evidence)
    is_ordered, allows_others = mode in ("exact", "in_order"), mode in ("in_order", "includes")
    steps = [list(step) for _, step in groupby(calls, lambda call: call.step)] if is_ordered else [calls]
    matched, spare = 0, []
    for step in steps:
        pairing = _Pairing(step, comparer)
        while matched < len(expected) and pairing.add(expected[matched]):
            matched += 1
        spare += pairing.spare()
        if spare and not allows_others:
            break
    if matched == len(expected) and (allows_others or not spare):
        return None

    if matched == len(expected):
        is_repeat = spare[0].name in map(name_of, expected)
        difference = f"called {quote(spare[0].name)}{' once too often' if is_repeat else ', which was not expected'}"
    elif arguments := _lacking(expected[matched], spare, comparer):
        difference = arguments
    elif spare and mode == "exact":
        difference = f"call {matched + 1} was {quote(spare[0].name)}, not {quote(name_of(expected[matched]))}"
    else:
        after = f" after {quote(name_of(expected[matched - 1]))}" if matched and is_ordered else ""
        difference = f"did not call {quote(name_of(expected[matched]))}{after}"
    lists = f"expected {_names(list(map(name_of, expected)))}, found {_names([call.name for call in calls])}"
    stopped_early = 0 < matched < len(expected) and not (
        any(call.name == name_of(expected[matched]) for call in spare) if allows_others else spare
    )
    return Miss(f"{difference} ({lists}{_besides(calls, evidence)})", partial=stopped_early)


class _Pairing:
    """Pairs expectations with calls one to one. An earlier pair gives up its call if another would do for it."""

    def __init__(self, calls: list[ToolCall], comparer: Comparer) -> None:
        self._calls = calls
        self._comparer = comparer
        self._taken: dict[int, Wanted] = {}

    def add(self, wanted: Wanted, tried: set[int] | None = None) -> bool:
        tried = set() if tried is None else tried
        untried = (index for index in range(len(self._calls)) if index not in tried)
        fitting = [index for index in untried if _fits(self._calls[index], wanted, self._comparer)]
        tried.update(fitting)
        for index in sorted(fitting, key=self._taken.__contains__):
            if index not in self._taken or self.add(self._taken[index], tried):
                self._taken[index] = wanted
                return True
        return False

    def spare(self) -> list[ToolCall]:
        return [call for index, call in enumerate(self._calls) if index not in self._taken]
