"""A case in the making. It takes only what the loader would, and keeps account of all that it could not take."""

import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from eval_core.model.case import CHECK_KEYS, MODIFIERS
from eval_core.model.text import as_text, quote
from eval_core.suite.formats.csv_file import NEEDLE_KEYS
from eval_core.suite.importers.vetting import mistake_in

Fate = Literal["carried", "changed", "lost", "code"]

INCOMPLETE_TAG = "incomplete"
LIST_KEYS = {*NEEDLE_KEYS, "forbidden_tools", "judge"}

_SEES_CASE = {*NEEDLE_KEYS, "expected_output", "expected_fields", "expected_error", "forbidden_tools", "expected_tool"}
_CALLS = {"expected_tool", "expected_tools_called"}
_BUDGETS = {"max_seconds", "max_cost", "max_tokens"}
_FIRST = ("name", "description", "capability", "tags", "severity", "skip", "input", "history", "prompt", "turns")
_ORDER = {key: place for place, key in enumerate((*_FIRST, *CHECK_KEYS, *MODIFIERS))} | {"metadata": 1000}


class Translation(NamedTuple):
    """Another tool's check as keys of ours, and how that `differs` from it. With `any_case`, case is ignored."""

    checks: dict[str, Any]
    differs: str = ""
    any_case: bool = False


class Untranslatable(Exception):
    """The message says why."""


class NoSuchCheck(Untranslatable):
    def __init__(self) -> None:
        super().__init__("goldgate has no such check")


class CustomCode(Untranslatable):
    def __init__(self, why: str = "it is custom code; write it as a `validator`") -> None:
        super().__init__(why)


class Mark(NamedTuple):
    """What became of one check."""

    fate: Fate
    what: str
    why: str = ""
    original: Any = None


class Draft:
    """`title` is what to name the case after, if `keys` has no name. `suffix` tells it from its twins."""

    def __init__(self, title: str = "") -> None:
        self.title = title
        self.suffix = ""
        self.keys: dict[str, Any] = {}
        self.metadata: dict[str, Any] = {}
        self.marks: list[Mark] = []
        self.remarks: list[str] = []
        self.turns: list[Draft] = []
        self._any_case: list[tuple[str, Any]] = []

    def add_turn(self) -> "Draft":
        turn = Draft()
        turn.marks = self.marks
        self.turns.append(turn)
        return turn

    def set(self, key: str, value: Any) -> None:
        """For what is no check. A value that the key cannot take goes to the metadata."""
        if value in ([], {}):
            return
        if not (mistake := mistake_in({key: value})):
            self.keys[key] = value
            return
        self.metadata[key] = value
        self.remarks.append(f"`{key}` is kept as metadata: {mistake}")
        if key in ("prompt", "input", "history", "turns", "mock_tools"):
            self.skip(f"its `{key}` could not be imported")

    def skip(self, why: str) -> None:
        """For a case that would ask another question than the original does."""
        self.keys.setdefault("skip", f"Not ready: {why}.")

    def carry(self, what: str, original: Any, translate: Callable[[], Translation]) -> None:
        try:
            translation = translate()
            if mistake := mistake_in(translation.checks):
                raise Untranslatable(mistake.rstrip("."))
            self._merge(translation)
        except Untranslatable as error:
            self.marks.append(Mark("code" if isinstance(error, CustomCode) else "lost", what, str(error), original))
        except (TypeError, ValueError, LookupError, AttributeError, ArithmeticError):
            self.lose(what, "its settings were not understood", original)
        else:
            self.marks.append(Mark("changed" if translation.differs else "carried", what, translation.differs))

    def lose(self, what: str, why: str, original: Any = None) -> None:
        self.marks.append(Mark("lost", what, why, original))

    def _merge(self, translation: Translation) -> None:
        keys = dict(self.keys)
        checks = _with_calls_joined(translation.checks, keys)
        for key, value in checks.items():
            if key in NEEDLE_KEYS and translation.any_case:
                self._any_case += [(key, needle) for needle in value]
            elif key in LIST_KEYS:
                keys[key] = [*keys.get(key, ()), *(item for item in value if item not in keys.get(key, ()))]
            elif keys.get(key, value) == value:
                keys[key] = value
            elif key.startswith("max_"):
                keys[key] = min(keys[key], value)
            elif key == "expected_schema" and "$ref" not in repr([keys[key], value]):
                keys[key] = {"allOf": [keys[key], value]}
            elif key == "expected_fields" and keys[key].keys().isdisjoint(value):
                keys[key] = keys[key] | value
            else:
                raise Untranslatable(f"the case already has another `{key}`")
        self.keys = keys

    def finished(self) -> tuple[dict[str, Any], list[str]]:
        """The case's keys, and the comments for it."""
        case = self._own_keys()
        if self.turns:
            case["turns"] = [turn._own_keys() for turn in self.turns]
        if "turns" in case and "prompt" in case:
            self.metadata["prompt"] = case.pop("prompt")
            case.setdefault("skip", "Not ready: it has both a prompt and turns.")
        if not case.keys() & {"prompt", "turns"} and ("input" not in case or "history" in case):
            case |= {"prompt": "", "skip": case.get("skip", "Not ready: it has no prompt.")}
        if case.get("expected_tools_called") == []:
            case.pop("tool_match", None)
        if "expected_error" in case and (mistake := mistake_in(case)):
            self.metadata["expected_error"] = case.pop("expected_error")
            case.setdefault("skip", f"Not ready: {mistake}")
        is_incomplete = any(mark.fate in ("lost", "code") for mark in self.marks)
        checks = {key for keys in (case, *case.get("turns", ())) for key in keys}.intersection(CHECK_KEYS)
        if not (checks - _BUDGETS if is_incomplete else checks):
            why = "its checks could not be imported" if is_incomplete else "it has no check"
            case.setdefault("skip", f"Not ready: {why}.")
        if is_incomplete:
            case["tags"] = [*case.get("tags", ()), INCOMPLETE_TAG]
        if self.metadata and (mistake := mistake_in({"metadata": self.metadata})):
            self.remarks.append(f"The metadata is left out: {mistake}")
        elif self.metadata:
            case["metadata"] = self.metadata
        comments = [*self.remarks, *(_comment(mark) for mark in self.marks if mark.fate != "carried")]
        return dict(sorted(case.items(), key=lambda item: _ORDER.get(item[0], 999))), list(dict.fromkeys(comments))

    def _own_keys(self) -> dict[str, Any]:
        """`ignore_case` would loosen every check of the case, so beside exact ones each pattern says it for itself."""
        keys = {key: value for key, value in self.keys.items() if value or key not in LIST_KEYS}
        minds_case = not _SEES_CASE.isdisjoint(keys) or bool(keys.get("expected_tools_called"))
        for key, needle in self._any_case:
            keys[key] = [*keys.get(key, ()), {"regex": f"(?i){pattern_of(needle)}"} if minds_case else needle]
        if self._any_case and not minds_case:
            keys["ignore_case"] = True
        if len(keys.get("judge", ())) == 1:
            keys["judge"] = keys["judge"][0]
        return keys


def _with_calls_joined(checks: dict[str, Any], keys: dict[str, Any]) -> dict[str, Any]:
    """A case has one `expected_tool`, so several become a list. Takes those that it joins out of `keys`."""
    if _CALLS.isdisjoint(checks) or _CALLS.isdisjoint(keys):
        return checks
    required = [*_required(keys), *_required(checks)]
    sequences = [each for each in (keys, checks) if "expected_tools_called" in each and not _is_loose(each)]
    if not required:
        return checks
    for each in (keys, checks := dict(checks)):
        for key in ("expected_tool", "expected_tools_called", "tool_match") if _is_loose(each) else ("expected_tool",):
            each.pop(key, None)
    listed = [call for each in sequences for call in each["expected_tools_called"]]
    # A bare name says nothing more than a call of that name with arguments.
    covered = [*listed, *(call["name"] for call in (*listed, *required) if isinstance(call, dict))]
    calls = list({repr(call): call for call in required if call not in covered}.values())
    if len(calls) > 1 and sequences:
        raise Untranslatable("a case cannot ask for a sequence of calls and for several others too")
    return checks | (required_calls(calls) if calls else {})


def _is_loose(keys: dict[str, Any]) -> bool:
    return keys.get("tool_match") == "includes"


def _required(keys: dict[str, Any]) -> list[Any]:
    single = [keys["expected_tool"]] if "expected_tool" in keys else []
    return single + (keys.get("expected_tools_called", []) if _is_loose(keys) else [])


def required_calls(calls: list[Any]) -> dict[str, Any]:
    """These calls, in any order and among others."""
    return (
        {"expected_tool": calls[0]} if len(calls) == 1 else {"expected_tools_called": calls, "tool_match": "includes"}
    )


def call_of(name: Any, args: Any, is_exact: bool = False) -> Any:
    return {"name": name, "args": {"exactly": args} if is_exact else args} if args else name


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def escaped(text: str) -> str:
    """As `re.escape`, but spaces and dashes stay readable."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)


def pattern_of(needle: Any) -> str:
    if isinstance(needle, str):
        return escaped(needle)
    return "|".join(map(escaped, needle["any"])) if "any" in needle else str(needle["regex"])


def _comment(mark: Mark) -> str:
    if mark.fate == "changed":
        return f"CHANGED {quote(mark.what)}: {mark.why}."
    lines = as_text(mark.original).strip().splitlines()
    return "\n  ".join([f"NOT IMPORTED {quote(mark.what)}: {mark.why}.", *lines])
