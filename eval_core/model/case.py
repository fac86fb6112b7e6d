"""A case, as a suite file spells it. Field names are the file's keys, and descriptions go into the editor schema."""

from datetime import date
from itertools import compress
from operator import attrgetter, ne
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = ("critical", "high", "medium", "low")
ToolMatch = Literal["exact", "in_order", "any_order", "includes"]

MAX_TRIALS = 1000
MAX_SECONDS = 86_400

Text = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=0)]
TrialCount = Annotated[int, Meta(ge=1, le=MAX_TRIALS)]
Seconds = Annotated[float, Meta(gt=0, le=MAX_SECONDS)]
Dollars = Annotated[float, Meta(gt=0, le=1_000_000)]
Reference = Annotated[str, Meta(pattern=r"^[^\s:]+:[\w.]+$", description="module:name")]
HistoryMessage = Annotated[dict[str, Any], Meta(description="Such as {role: user, content: Hello}.")]


class Strict(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """Something that users write, so an unknown key is a mistake."""


class Match(Strict, frozen=True):
    """Something to look for in a text: any of several texts, a regular expression, or a number."""

    any: tuple[Text, ...] | None = None
    regex: Text | None = None
    number: int | float | None = None


Needle = Text | Match


class ExpectedCall(Strict, frozen=True):
    """A tool call whose arguments include `args`, at any depth. A matcher may stand for any value."""

    name: Text
    args: dict[str, Any] | None = None


class FileState(Strict, frozen=True):
    """What a file in the workspace holds when the agent is done."""

    exists: bool = True
    equals: str | None = None
    contains: tuple[Needle, ...] = ()
    not_contains: tuple[Needle, ...] = ()


class Mock(Strict, frozen=True):
    """What a tracked tool returns or raises instead of running; with `when`, only for those arguments."""

    result: Any = UNSET
    error: Text | None = None
    when: dict[str, Any] | None = None


class Rubric(Strict, frozen=True):
    """What the judge must find true of the answer. The judge also gets the `reference`, an answer known to be right."""

    rubric: Text
    reference: Text | None = None

    @property
    def wording(self) -> str:
        """As one text, whose digest tells whether a saved ruling answers it."""
        return f"{self.rubric}\0{self.reference}" if self.reference else self.rubric


class Quarantine(Strict, frozen=True):
    """The case is run and shown, but does not block until this date has passed."""

    reason: Text
    until: date


class Triage(Strict, frozen=True):
    """A person's own account of why the case fails."""

    label: Text
    note: str = ""


class Checks(Strict, frozen=True, kw_only=True):
    expected_tool: Annotated[Text | ExpectedCall | None, Meta(description="This tool was called.")] = None
    expected_tools_called: Annotated[
        tuple[Text | ExpectedCall, ...] | None, Meta(description="The calls are this sequence; [] means none.")
    ] = None
    forbidden_tools: Annotated[
        tuple[Text | ExpectedCall, ...], Meta(description="None of these was called, or tried.")
    ] = ()
    expected_contains: Annotated[tuple[Needle, ...], Meta(description="The answer holds all of these.")] = ()
    expected_not_contains: Annotated[tuple[Needle, ...], Meta(description="The answer holds none of these.")] = ()
    expected_tool_output_contains: Annotated[
        tuple[Needle, ...], Meta(description="What the tools returned holds all of these.")
    ] = ()
    expected_min_len: Annotated[int, Meta(ge=1, description="The least characters in the answer.")] | None = None
    expected_output: Annotated[Any, Meta(description="The answer equals this, or the validator gets it.")] = UNSET
    expected_fields: Annotated[
        dict[str, Any] | None, Meta(description="The answer, as data, has these values or fits these matchers.")
    ] = None
    validator: Reference | None = None
    expected_schema: Annotated[dict[str, Any] | None, Meta(description="The answer fits this JSON Schema.")] = None
    expected_files: Annotated[
        dict[str, bool | Text | FileState] | None, Meta(description="The workspace ends in this state.")
    ] = None
    max_tool_calls: Count | None = None
    max_tokens: Count | None = None
    max_cost: Annotated[Dollars | None, Meta(description="The most dollars for the agent's model calls.")] = None
    max_seconds: Seconds | None = None
    expected_error: Annotated[Needle | None, Meta(description="The agent raises an error that holds this.")] = None
    judge: Annotated[
        Text | Rubric | tuple[Text | Rubric, ...] | None, Meta(description="A model finds that each rubric is met.")
    ] = None

    # These change how the checks above compare. A turn takes them from its case unless it sets them.
    tool_match: ToolMatch | None = None
    ignore_tools: Annotated[tuple[Text, ...] | None, Meta(description="Globs of calls to leave out.")] = None
    ignore_failed_calls: bool | None = None
    ignore_case: bool | None = None

    @property
    def rubrics(self) -> tuple[Rubric, ...]:
        listed = (self.judge,) if isinstance(self.judge, str | Rubric) else self.judge or ()
        return tuple([Rubric(each) if isinstance(each, str) else each for each in listed])


MODIFIERS = ("tool_match", "ignore_tools", "ignore_failed_calls", "ignore_case")
CHECK_KEYS = tuple(key for key in Checks.__struct_fields__ if key not in MODIFIERS)
# These cannot hold without an answer.
ANSWER_CHECKS = {
    "expected_contains",
    "expected_min_len",
    "expected_output",
    "expected_fields",
    "expected_schema",
    "judge",
}
_check_values = attrgetter(*CHECK_KEYS)
_ABSENT = _check_values(Checks())


def checks_in(checks: Checks) -> list[str]:
    """The keys of the checks that are set."""
    keys = list(compress(CHECK_KEYS, map(ne, _check_values(checks), _ABSENT)))
    return [key for key in keys if key != "judge"] if checks.judge == () else keys


class Turn(Checks, frozen=True, kw_only=True):
    """One message of a conversation, with the checks on the reply to it."""

    prompt: str


class CaseSettings(Checks, frozen=True, kw_only=True):
    """What `defaults` may set for every case."""

    capability: Text | None = None
    tags: tuple[Text, ...] = ()
    severity: Severity = "medium"
    strict: Annotated[bool, Meta(description="A critical case blocks on any failed trial, whatever the check.")] = False
    timeout_sec: Annotated[Seconds, Meta(description="The limit on one trial.")] = 60.0
    trials: Annotated[TrialCount, Meta(description="The least number of trials.")] = 1
    replay: Annotated[bool, Meta(description="With false, the case always asks the model.")] = True
    mock_tools: dict[str, str | tuple[Mock, ...]] | None = None


class Case(CaseSettings, frozen=True, kw_only=True):
    """One thing to ask of the agent, and the checks on what it does."""

    name: Text
    description: str = ""
    prompt: str | None = None
    input: Annotated[dict[str, Any] | None, Meta(description="Data for the agent, alone or beside prompts.")] = None
    history: Annotated[tuple[HistoryMessage, ...], Meta(description="Earlier messages, which are not run.")] = ()
    turns: tuple[Turn, ...] = ()
    skip: Annotated[Text | None, Meta(description="Why the case is not run.")] = None
    quarantine: Quarantine | None = None
    triage: Triage | None = None
    metadata: Annotated[dict[str, Any] | None, Meta(description="Your own data: shown, and never judged.")] = None

    @property
    def prompts(self) -> list[Any]:
        """What the agent is given in each turn."""
        return [turn.prompt for turn in self.turns] or [self.input if self.prompt is None else self.prompt]

    @property
    def input_beside(self) -> dict[str, Any] | None:
        """The `input`, unless it stands in for the prompt."""
        return self.input if self.prompt is not None or self.turns else None

    @property
    def handed_over(self) -> list[Any]:
        """All that the agent is given. Saved traces hold a digest of it."""
        has_more = self.history or self.input_beside is not None
        return [self.prompts, self.history, self.input_beside] if has_more else self.prompts

    @property
    def expects_error(self) -> bool:
        """In its last turn."""
        return bool(self.expected_error or (self.turns and self.turns[-1].expected_error))

    @property
    def all_checks(self) -> tuple[Checks, ...]:
        """Each turn's checks, then those on the whole trial."""
        return (*self.turns, self)
