"""A dataset of pydantic-evals, as YAML or JSON."""

import re
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import Any

import msgspec

from eval_core.errors import UsageError
from eval_core.model.text import as_text
from eval_core.portable.shapes.fields import get
from eval_core.suite.importers.answers import expected_answer
from eval_core.suite.importers.draft import (
    CustomCode,
    Draft,
    NoSuchCheck,
    Translation,
    Untranslatable,
    call_of,
    escaped,
    required_calls,
)
from eval_core.suite.importers.source import Choices, Source, read_source, text_of

# A spec may give an evaluator's first argument alone.
_FIRST_ARGUMENTS = {
    "Equals": "value",
    "EqualsExpected": "evaluation_name",
    "Contains": "value",
    "IsInstance": "type_name",
    "MaxDuration": "seconds",
    "LLMJudge": "rubric",
    "GEval": "criteria",
    "ToolCorrectness": "expected_tools",
    "TrajectoryMatch": "expected_trajectory",
    "ArgumentCorrectness": "tool_name",
    "MaxToolCalls": "max_calls",
    "HasMatchingSpan": "query",
    "StructuredJudge": "questions",
    "MaxModelRequests": "max_requests",
}
_JSON_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_WAS_SCORED = "it was only scored, and must now hold"


class _DatasetCase(msgspec.Struct):
    inputs: Any
    name: Any = None
    metadata: Any = None
    expected_output: Any = None
    evaluators: list[str | dict[str, Any]] = []


class _Dataset(msgspec.Struct):
    cases: list[_DatasetCase]
    evaluators: list[str | dict[str, Any]] = []
    report_evaluators: list[Any] = []


def import_dataset(source: Source, choices: Choices) -> Iterator[Draft]:
    try:
        dataset = msgspec.convert(source.content, _Dataset)
    except msgspec.ValidationError as error:
        raise source.error(f"this is not a dataset that pydantic-evals would read: {error}.") from None
    if dataset.report_evaluators:
        source.note(f"NOT IMPORTED `report_evaluators`, which judge a whole run: {as_text(dataset.report_evaluators)}")
    source.note("An answer that is JSON text counts as that data, so the text `42` is the number 42.")
    types = _types(source)
    answer_types = {type(case.expected_output) for case in dataset.cases}
    for case in dataset.cases:
        draft = Draft()
        if case.name is not None:
            draft.set("name", as_text(case.name))
        if isinstance(case.inputs, str):
            draft.set("prompt", case.inputs)
        else:
            draft.set("input", case.inputs if isinstance(case.inputs, dict) else {"inputs": case.inputs})
        if case.metadata is not None:
            draft.metadata |= case.metadata if isinstance(case.metadata, dict) else {"metadata": case.metadata}
        specs, expected = [*case.evaluators, *dataset.evaluators], case.expected_output
        for spec in specs:
            name = spec if isinstance(spec, str) else next(iter(spec), "")
            # Without an expected output, pydantic-evals passes over this one.
            if name != "EqualsExpected" or expected is not None:
                translate = partial(_evaluator, name, spec, expected, types, answer_types)
                draft.carry(name, None if spec == name else spec, translate)
        if expected is not None and (choices.match or not specs):
            draft.carry("expected_output", expected, partial(expected_answer, expected, choices.match))
        elif expected is not None and "expected_output" not in draft.keys:
            draft.metadata["expected_output"] = expected
            source.note("An `expected_output` that no evaluator compares is kept as metadata. --match checks it.")
        yield draft


def _types(source: Source) -> dict[str, Any]:
    """The schemas of the dataset's own classes, from the file that it names for editors."""
    try:
        named = re.search(r"\$schema=(\S+)", text_of(source.path)[:500]) if source.path.is_file() else None
        path = source.path.parent / str(named[1] if named else source.content.get("$schema"))
        types = get(read_source(path).content, "$defs") if path.is_file() else None
    except UsageError:
        return {}
    return types if isinstance(types, dict) else {}


def _evaluator(name: str, spec: Any, expected: Any, types: dict[str, Any], answer_types: set[type]) -> Translation:
    if name not in _FIRST_ARGUMENTS:
        raise CustomCode
    given = {} if isinstance(spec, str) else spec[name]
    args = given if isinstance(given, dict) else {_FIRST_ARGUMENTS[name]: given}
    failed = {} if args.get("include_failed", name == "MaxToolCalls") else {"ignore_failed_calls": True}
    match name:
        case "Equals" | "EqualsExpected":
            return Translation({"expected_output": args["value"] if name == "Equals" else expected})
        case "Contains":
            return _contains(args["value"], args, answer_types)
        case "IsInstance":
            return _instance(args["type_name"], types)
        case "MaxDuration":
            return Translation({"max_seconds": _seconds(args["seconds"])})
        case "LLMJudge":
            has_reference = args.get("include_expected_output") and expected is not None
            rubric = {"rubric": args["rubric"], "reference": as_text(expected)} if has_reference else args["rubric"]
            return Translation({"judge": [rubric]}, _WAS_SCORED if args.get("assertion") is False else "")
        case "GEval":
            rubric = "\n".join([args["criteria"], *args["evaluation_steps"]])
            return Translation({"judge": [rubric]}, _WAS_SCORED)
        case "ToolCorrectness" if args.get("allow_extra"):
            return Translation(required_calls(args["expected_tools"]) | failed)
        case "ToolCorrectness":
            return Translation({"expected_tools_called": args["expected_tools"], "tool_match": "any_order"} | failed)
        case "TrajectoryMatch":
            order = {"tool_match": "any_order" if args.get("order") == "any_order" else "exact"}
            checks = {"expected_tools_called": args["expected_trajectory"]} | order | failed
            return Translation(checks, "it was only scored, and must now match in full")
        case "ArgumentCorrectness":
            call = call_of(args["tool_name"], args["expected_arguments"], args.get("match_mode") == "exact")
            return Translation({"expected_tool": call} | failed, "any call of the tool may be the one that matches")
        case "MaxToolCalls":
            return Translation({"max_tool_calls": args["max_calls"]} | (failed or {"ignore_failed_calls": False}))
    raise NoSuchCheck


def _contains(value: Any, args: dict[str, Any], answer_types: set[type]) -> Translation:
    if args.get("as_strings") or (isinstance(value, str) and answer_types.isdisjoint((dict, list))):
        is_text = bool(args.get("as_strings")) or str in answer_types
        differs = "" if is_text else "a list or a mapping is searched as text, not for an item or a key"
        return Translation({"expected_contains": [str(value)]}, differs, args.get("case_sensitive") is False)
    if isinstance(value, str):  # each keyword applies to one type: an item, a key, or part of a text
        schema = {"contains": {"const": value}, "required": [value], "pattern": escaped(value)}
        return Translation({"expected_schema": {"type": ["array", "object", "string"]} | schema})
    if not isinstance(value, dict):
        return Translation({"expected_schema": {"type": "array", "contains": {"const": value}}})
    fields = {key: {"const": item} for key, item in value.items()}
    return Translation({"expected_schema": {"type": "object", "required": list(value), "properties": fields}})


def _instance(name: str, types: dict[str, Any]) -> Translation:
    if name in _JSON_TYPES:
        differs = "42 and 42.0 are alike" if name in ("int", "float") else ""
        return Translation({"expected_schema": {"type": _JSON_TYPES[name]}}, differs)
    if name not in types:
        raise Untranslatable("a class cannot be seen in an answer; describe it with `expected_schema`")
    used, pending = {}, [name]
    while pending:
        if (current := pending.pop()) not in used:
            used[current] = _bare(types[current])
            pending += re.findall(r'"#/\$defs/([^"]+)"', as_text(types[current]))
    schema = used[name] | ({"$defs": used} if "$ref" in as_text(used) else {})
    return Translation({"expected_schema": schema}, "the answer must have the class's fields, whatever its class")


def _bare(schema: Any) -> Any:
    """Without what is there for readers. A property of such a name is a mapping, and stays."""
    if not isinstance(schema, dict) or "const" in schema:
        return schema
    return {k: _bare(v) for k, v in schema.items() if not (k in ("title", "description") and isinstance(v, str))}


def _seconds(duration: Any) -> Any:
    return msgspec.convert(duration, timedelta).total_seconds() if isinstance(duration, str) else duration
