"""Mistakes that types alone cannot catch. Each comes with the key to point at."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec import UNSET

from eval_core.errors import UsageError
from eval_core.model.base_url import base_of
from eval_core.model.case import CHECK_KEYS, Case, Checks, ExpectedCall, FileState, Match, Needle, checks_in
from eval_core.model.policy import ACCEPT_KEYWORDS, COST, REASON_TO_FILL_IN, WHOLE_SUITE
from eval_core.model.suite import Suite, SuiteSettings
from eval_core.model.text import printable
from eval_core.portable.http_body import PLACEHOLDER, PLACEHOLDERS
from eval_core.project.paths import matching
from eval_core.suite.conversations import conversation_mistakes
from eval_core.suite.matcher_mistakes import field_mistakes, pattern_mistakes
from eval_core.suite.nodes import did_you_mean

KeyAndCause = tuple[str, str]

MAX_CASES = 200_000
LONGEST_NAME = 200


def suite_mistakes(suite: Suite) -> Iterator[KeyAndCause]:
    agent = suite.agent
    if sum(kind is not None for kind in (agent.python, agent.command, agent.http)) != 1 or agent.command == ():
        yield "agent", "`agent` needs exactly one of `python`, `command` and `http`."
    elif agent.tools and not agent.python:
        yield "agent", "`tools` can be tracked only in a `python` agent. Report the calls in a JSON trace instead."
    if agent.stream and agent.python:
        yield "agent", "`stream` is for a `command` or an `http` agent. A `python` agent can yield its text."
    elif agent.stream and not (agent.stream.delta or agent.stream.message):
        yield "agent", "`stream` needs `delta` or `message`, to say where the text is."
    if agent.directory and not agent.command:
        yield "agent", "`directory` is only for a `command`. List the files that the agent needs in `workspace`."
    for reference in filter(None, (agent.python, agent.tools, agent.setup)):
        if ".py:" in reference or "/" in reference:
            yield "agent", f"`{reference}` must name a module, not a file. Drop `.py`, and write `.` for `/`."
    for placeholder in re.findall(r"\{\{\s*(.*?)\s*\}\}", str(agent.http.body) if agent.http else ""):
        if re.fullmatch(r"[\w.]+", placeholder) and not PLACEHOLDER.fullmatch("{{" + placeholder + "}}"):
            yield (
                "agent",
                f"`body` has the unknown placeholder `{placeholder}`. {did_you_mean(placeholder, PLACEHOLDERS)}",
            )
    for host in () if isinstance(suite.capture, bool) else suite.capture.hosts:
        if not base_of(host):
            yield "capture", f"`{host}` in `hosts` is no address. Write one such as `llm.example.com:8443`, or a URL."
    if any(entry.why == REASON_TO_FILL_IN for entry in suite.accept):
        yield "accept", f"replace `{REASON_TO_FILL_IN}` with why the change is intended."
    if not 0 < len(suite.cases) <= MAX_CASES:
        yield "cases", f"a suite needs between 1 and {MAX_CASES:,} cases, and this has {len(suite.cases):,}."
    for path in suite.workspace:
        if _leaves_folder(path):
            yield (
                "workspace",
                f"`{path}` is outside the suite's folder. Move the suite file up; `include` can find its cases.",
            )
        elif not matching(suite.root, path):
            yield "workspace", f"`{path}` does not exist beside the suite file. Correct it, or remove it."
    capabilities = sorted({case.capability for case in suite.cases if case.capability})
    for scope in suite.gate.minimum_rates:
        if scope != WHOLE_SUITE and scope not in capabilities:
            yield "gate", f"no case has the capability `{scope}`. {did_you_mean(scope, [*capabilities, WHOLE_SUITE])}"


def checked(suite: Suite) -> Suite:
    """Objects are not validated when they are made, so hold them to the rules of a file."""
    try:
        fields = {name: msgspec.to_builtins(getattr(suite, name)) for name in SuiteSettings.__struct_fields__}
        settings = msgspec.convert(fields, SuiteSettings)
    except (msgspec.ValidationError, TypeError) as error:
        raise UsageError(f"The suite is wrong: {error}. Functions are named as text, module:name.") from None
    suite = msgspec.structs.replace(suite, **msgspec.structs.asdict(settings), root=Path(suite.root).resolve())
    mistakes = [f"{case.name}: {cause}" for case in suite.cases for _, cause in case_mistakes(case, suite)]
    names = Counter(case.name for case in suite.cases)
    mistakes += [f"{name}: two cases have this name." for name, count in names.items() if count > 1]
    if mistakes := mistakes + [cause for _, cause in suite_mistakes(suite)]:
        raise UsageError("\n".join(mistakes))
    return suite


def case_mistakes(case: Case, suite: SuiteSettings | None) -> Iterator[KeyAndCause]:
    gates_cost = suite is not None and suite.gate.max_cost_increase is not None
    if case.name in ACCEPT_KEYWORDS or (case.name == COST and gates_cost):
        yield "name", f"`{case.name}` has its own meaning in `accept`. Give the case another name."
    if not case.name.strip() or len(case.name) > LONGEST_NAME or "\n" in case.name or printable(case.name) != case.name:
        yield "name", f"a case's name must be one line of text, of at most {LONGEST_NAME} characters."
    yield from conversation_mistakes(case, suite)
    if case.skip and case.skip.lower() in ("false", "no", "null", "~", "0"):
        yield "skip", f"`skip` takes a reason, so `{case.skip}` would skip the case. Remove it."
    misplaced = [key for key in case.input or () if key in CHECK_KEYS and key.startswith(("expected_", "forbidden_"))]
    keys = [checks_in(checks) for checks in case.all_checks]
    if not any(keys) and not case.skip:
        fix = f"Move `{misplaced[0]}` out of `input`." if misplaced else "Add one, such as `expected_contains`."
        yield "name", f"`{case.name}` has no check, so it could never fail. {fix}"
    elif misplaced:
        yield "input", f"`{misplaced[0]}` is indented under `input`, where it checks nothing. Move it out."
    for checks, used in zip(case.all_checks, keys, strict=True):
        for key in used:
            for cause in _check_mistakes(checks, key, suite):
                yield key, cause
        if checks.expected_tools_called == () and (checks.tool_match or case.tool_match) in ("in_order", "includes"):
            yield "tool_match", "with this `tool_match`, `expected_tools_called: []` can never fail. Remove one."
    if case.mock_tools and suite and not suite.agent.tools:
        yield "mock_tools", "mocks can stand in only for tracked tools. Add `tools: module:NAME` to a `python` agent."
    for name, mocks in (case.mock_tools or {}).items():
        if not isinstance(mocks, str) and not (mocks and all((m.result is UNSET) != (m.error is None) for m in mocks)):
            yield "mock_tools", f"each mock of `{name}` needs either `result` or `error`."
        for mock in () if isinstance(mocks, str) else mocks:
            yield from (("mock_tools", cause) for cause in field_mistakes(mock.when, name, in_worker=True))


def _check_mistakes(checks: Checks, key: str, suite: SuiteSettings | None) -> Iterator[str]:
    value = getattr(checks, key)
    for call in value if isinstance(value, tuple) else (value,):
        if isinstance(call, ExpectedCall):
            yield from field_mistakes(call.args, call.name)
    if key.endswith("contains"):
        yield from _needle_mistakes(value)
    elif key == "expected_error":
        yield from _needle_mistakes((value,))
    elif key == "expected_fields":
        yield from field_mistakes(value) if value else ["`expected_fields` names no field."]
    elif key == "forbidden_tools":
        yield from (
            f"`{name}` is one name. Write a list: [{name}]." for name in value if isinstance(name, str) and "," in name
        )
    elif key == "judge" and suite and not suite.judge:
        yield "`judge` needs a model. Add `judge: {model: NAME}` at the top level of the suite."
    elif key == "expected_schema":
        yield from _schema_mistakes(value)
    elif key == "expected_files":
        if not value:
            yield "`expected_files` names no file."
        for path, state in value.items():
            if _leaves_folder(path):
                yield f"`{path}` is outside the workspace. Give a path inside it."
            if isinstance(state, FileState):
                yield from _needle_mistakes((*state.contains, *state.not_contains))


def _needle_mistakes(needles: tuple[Needle, ...]) -> Iterator[str]:
    for needle in needles:
        if isinstance(needle, Match):
            if bool(needle.any) + bool(needle.regex) + (needle.number is not None) != 1:
                yield "an item needs exactly one of `any`, `regex` and `number`, and it may not be empty."
            elif needle.regex:
                yield from pattern_mistakes(needle.regex)


def _schema_mistakes(schema: dict[str, Any]) -> Iterator[str]:
    import jsonschema

    if not isinstance(schema.get("$schema", ""), str):
        yield "`$schema` must be text."
        return
    try:
        jsonschema.validators.validator_for(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        yield f"this is not a valid JSON Schema: {error.message}."
    keywords = list(jsonschema.Draft202012Validator.VALIDATORS)
    for key in schema.keys() - keywords:
        if close := get_close_matches(key, keywords, n=1, cutoff=0.85):
            yield f"JSON Schema ignores `{key}`. Did you mean `{close[0]}`?"
    if not schema:
        yield "an empty schema fits every answer. Add a `type`."


def _leaves_folder(path: str) -> bool:
    return os.path.isabs(path) or ".." in path.split("/")
