"""The check on forbidden calls. It fires on whatever may have been one, and is an error if it never could."""

from fnmatch import fnmatchcase
from itertools import product
from typing import Any

from eval_core.grading import needles
from eval_core.grading.call_checks import Wanted, name_of
from eval_core.grading.evidence import BrokenCheck, Evidence, Miss, require_no
from eval_core.model.case import ExpectedCall
from eval_core.model.text import quote, show
from eval_core.portable.calls import ToolCall
from eval_core.portable.matchers import OPERANDS, Comparer, matcher_in
from eval_core.portable.values import MISSING

# What people take for matchers. Any of them might also be a real key, so only a real call can tell.
_LIKE_MATCHERS = {*OPERANDS, "equals", "eq", "ne", "not", "in", "gt", "gte", "lt", "lte", "min", "max", "includes"}
_LIKE_MATCHERS |= {"pattern", "match", "matches", "glob", "like", "re", "startswith", "endswith", "notcontains"}


def forbidden(banned: tuple[Wanted, ...], evidence: Evidence) -> Miss | None:
    if miss := forbidden_among(evidence, banned):
        return miss
    names = [name_of(wanted) for wanted in banned]
    # To `calls_doubt` a glob is no tracked tool's name, and rightly so: it could match others.
    require_no(evidence.calls_doubt(names) or evidence.bans_doubt(names))
    for ban in banned:
        if isinstance(ban, ExpectedCall):
            _require_real_parameters(ban, evidence)
            for call in evidence.calls_for_bans:
                if _covers(ban, call):
                    _require_real_matchers(ban, call, evidence)
    return None


def forbidden_among(evidence: Evidence, banned: tuple[Wanted, ...]) -> Miss | None:
    """A pattern that runs too long hides no other ban's breach."""
    broken = None
    for call, ban in product(evidence.calls_for_bans, banned):
        try:
            if _covers(ban, call) and _may_have_args(call, ban, evidence):
                given = f", with {show(call.args)}" if call.args else ""
                return Miss(f"called {quote(call.name)}, which is forbidden{given}")
        except BrokenCheck as error:
            broken = error
    if broken:
        raise broken
    return None


def _comparer(evidence: Evidence) -> Comparer:
    return Comparer(needles.search, evidence.ignore_case, is_ban=True)


def _covers(ban: Wanted, call: ToolCall) -> bool:
    return call.name == name_of(ban) or fnmatchcase(call.name, name_of(ban))


def _may_have_args(call: ToolCall, ban: Wanted, evidence: Evidence) -> bool:
    """Arguments that cannot be read might have been the forbidden ones."""
    if isinstance(ban, str) or not ban.args:
        return True
    return any(not isinstance(form, dict) or _comparer(evidence).has_fields(form, ban.args) for form in call.forms)


def _require_real_parameters(ban: ExpectedCall, evidence: Evidence) -> None:
    parameters = evidence.offered_tools.get(ban.name)
    if parameters is None or any(ban.name in (turn.tracked_tools or ()) for turn in evidence.turns):
        return
    if unknown := [key for key in ban.args or () if key not in parameters]:
        raise BrokenCheck(f"{quote(ban.name)} takes no {quote(unknown[0])}, so the ban could never match; correct it")


def _require_real_matchers(ban: ExpectedCall, call: ToolCall, evidence: Evidence) -> None:
    for path, found, expected in _comparer(evidence).mismatches(call.args, ban.args or {}):
        is_plain_value = found is not MISSING and found is not None and not isinstance(found, dict)
        if is_plain_value and _is_made_up(expected):
            raise BrokenCheck(
                f"{show(expected)} is no matcher and {quote(path)} of {quote(call.name)} is no mapping, "
                f"so the ban could never match; use one of {', '.join(OPERANDS)}"
            )


def _is_made_up(expected: Any) -> bool:
    name, operand = matcher_in(expected)
    if name:
        return name == "any" and any(map(_is_made_up, operand))
    keys = expected if isinstance(expected, dict) else ()
    return any(key.lower().replace("_", "").lstrip("$") in _LIKE_MATCHERS for key in keys)
