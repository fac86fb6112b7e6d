"""promptfoo's assertions as checks. Their meanings are those of promptfoo 0.121."""

import csv
from typing import Any, TypeVar

from eval_core.model.text import as_json, as_text
from eval_core.suite.decode import data
from eval_core.suite.formats.yaml_file import read_yaml
from eval_core.suite.importers.answers import against_reference
from eval_core.suite.importers.draft import (
    NoSuchCheck,
    Translation,
    Untranslatable,
    as_list,
    call_of,
    escaped,
    pattern_of,
    required_calls,
)
from eval_core.suite.importers.promptfoo.js_regex import from_javascript
from eval_core.suite.nodes import Problems, Unreadable

_Filled = TypeVar("_Filled")

CODE = ("javascript", "python", "ruby", "webhook")
ONLY_SOME_NEED_HOLD = "only some of the set's assertions need hold, and a case needs all of its checks"

_SCORED_LIKENESS = ("similar", "rouge-n", "bleu", "gleu", "meteor")
_RUBRICS = ("llm-rubric", "g-eval", "model-graded-closedqa", "trajectory:goal-success")
_STOCK_RUBRICS = {
    "answer-relevance": "The answer is relevant to the question.",
    "is-refusal": "The assistant refuses the request.",
}
_CONSISTENT = "The answer does not contradict the reference on any fact. It may say less, or more."
# Text that is not JSON stays text, so a schema has to rule that out.
_ANY_JSON = {"type": ["object", "array", "number", "boolean", "null"]}
# We would read JSON in a code fence, after reasoning or with a NaN, and JavaScript would not.
_NOT_JSON = r'\A(?!\s*([\[{"]|(-?\d\S*|true|false|null)\s*\Z))|(":|[\[,])\s*-?(NaN|Infinity)\s*[,\]}]'
_BARE_JSON = {"expected_not_contains": [{"regex": _NOT_JSON}]}


def translate(kind: str, value: Any, threshold: Any, variables: dict[str, Any]) -> Translation:
    """`value` has had its files read and its variables filled in."""
    is_negated, kind = kind.startswith("not-"), kind.removeprefix("not-")
    if (needles := _needles(kind, value, threshold, is_negated)) is not None:
        key = "expected_not_contains" if is_negated else "expected_contains"
        return Translation({key: list(map(_as_typed, needles))}, any_case=kind.startswith("icontains"))
    if kind in _RUBRICS or kind in _STOCK_RUBRICS:
        return _rubrics(kind, value, threshold, is_negated)
    if kind.startswith("trajectory:") or kind == "tool-call-f1":
        return _calls(kind.removeprefix("trajectory:"), value, is_negated)
    if kind == "is-json" and is_negated and not value:
        return Translation(
            {"expected_schema": {"type": "string"}, "expected_not_contains": [{"regex": r"\A\s*[\[{]"}]},
            "the answer must be text that starts with no bracket",
        )
    if is_negated:
        raise NoSuchCheck
    if kind.partition(":")[0] in _SCORED_LIKENESS:
        reference = value if isinstance(value, str) else "\n\nor\n\n".join(value)
        return against_reference(reference, "the judge compares with the reference, where promptfoo scores likeness")
    match kind:
        case "equals" if isinstance(value, dict | list):
            return Translation({"expected_output": value} | _BARE_JSON)
        case "equals" if _is_about_layout(text := js_text(value)):
            return Translation({"expected_contains": [{"regex": rf"\A{escaped(text)}\Z"}]})
        case "equals":
            return Translation({"expected_output": js_text(value)})
        case "is-json" | "contains-json":
            return _json(kind, value)
        case "latency":
            return Translation({"max_seconds": threshold / 1000})
        case "cost":
            return Translation({"max_cost": threshold})
        case "factuality" | "model-graded-factuality":
            return Translation({"judge": [{"rubric": _CONSISTENT, "reference": js_text(value)}]})
        case "context-faithfulness" if variables.get("context"):
            rubric = {
                "rubric": "The reference supports every claim in the answer.",
                "reference": as_text(variables["context"]),
            }
            return Translation({"judge": [rubric]}, "the judge rules on the whole answer, where promptfoo scores it")
    raise NoSuchCheck


def js_text(value: Any) -> str:
    """As JavaScript's `String` would spell it."""
    if value is None:
        raise Untranslatable("it has no value")
    if isinstance(value, list):
        return ",".join(map(js_text, value))
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _listed(value: Any) -> list[str]:
    if isinstance(value, str):
        value = filter(None, map(str.strip, next(csv.reader([value.replace("\n", " ")], skipinitialspace=True))))
    return list(map(js_text, value))


def _needles(kind: str, value: Any, threshold: Any, is_negated: bool) -> list[Any] | None:
    """What must all be found or, if it is negated, none of which may be."""
    match kind:
        case "contains" | "icontains":
            return [js_text(value)]
        case "contains-any" | "icontains-any":
            return _not_empty(_listed(value)) if is_negated else [{"any": _listed(value)}]
        case "contains-all" | "icontains-all" if is_negated:
            return [{"regex": r"(?s)\A" + "".join(f"(?=.*{escaped(text)})" for text in _not_empty(_listed(value)))}]
        case "contains-all" | "icontains-all":
            return _not_empty(_listed(value))
        case "regex":
            return [{"regex": from_javascript(js_text(value))}]
        case "starts-with":
            return [{"regex": rf"\A{escaped(_not_empty(js_text(value)))}"}]
        case "equals" if is_negated and not isinstance(value, dict | list):
            return [{"regex": rf"\A{escaped(js_text(value))}\Z"}]
        case "levenshtein":
            return [{"regex": rf"\A(?:{escaped(js_text(value))}){{e<={int(5 if threshold is None else threshold)}}}\Z"}]
        case "word-count":
            least, most = (value.get("min", 0), value.get("max", "")) if isinstance(value, dict) else (value, value)
            return [{"regex": rf"\A\s*+(?:\S++\s*+){{{int(least)},{most if most == '' else int(most)}}}\Z"}]
    return None


def _as_typed(needle: Any) -> Any:
    """A text check overlooks bold and outer spaces. A pattern does not."""
    texts = [needle] if isinstance(needle, str) else needle.get("any", ())
    return {"regex": pattern_of(needle)} if any(map(_is_about_layout, texts)) else needle


def _is_about_layout(text: str) -> bool:
    return text != text.strip() or "*" in text


def _not_empty(items: _Filled) -> _Filled:
    if not items:
        raise Untranslatable("it has no value")
    return items


def any_of(translations: list[Translation]) -> Translation:
    """For a set of which one assertion is enough."""
    patterns = []
    for one in translations:
        if one.checks.keys() != {"expected_contains"} or len(one.checks["expected_contains"]) != 1:
            raise Untranslatable(ONLY_SOME_NEED_HOLD)
        pattern = pattern_of(one.checks["expected_contains"][0])
        patterns.append(f"(?i:{pattern})" if one.any_case else f"(?:{pattern})")
    return Translation({"expected_contains": [{"regex": "|".join(patterns)}]})


def _rubrics(kind: str, value: Any, threshold: Any, is_negated: bool) -> Translation:
    if kind in _STOCK_RUBRICS:
        texts, differs = [_STOCK_RUBRICS[kind]], "the judge decides, by a rubric of ours"
    else:
        texts = [js_text(text).strip() for text in _not_empty(as_list(value))]
        differs = "the judge says yes or no, where promptfoo wants a score" if kind == "g-eval" or threshold else ""
    if is_negated:
        texts = [f"The answer does not meet this description: {' '.join(map(_not_empty, texts))}"]
    return Translation({"judge": texts}, differs)


def _json(kind: str, schema: Any) -> Translation:
    if isinstance(schema, str) and schema.strip():
        try:
            schema = data(read_yaml(schema, Problems("")))
        except Unreadable as error:
            raise Untranslatable(error.cause.rstrip(".")) from None
    differences = ["`format` is not checked"] if '"format"' in as_json(schema) else []
    if kind == "is-json":
        return Translation({"expected_schema": _ANY_JSON | (schema or {})} | _BARE_JSON, "".join(differences))
    differences.append("the whole answer must be the JSON, bare or in a code fence")
    schema = {"type": "object"} | (schema or {"type": ["object", "array"], "contains": {"type": "object"}})
    return Translation({"expected_schema": schema}, ", and ".join(differences))


def _calls(kind: str, value: Any, is_negated: bool) -> Translation:
    if kind == "tool-used" and isinstance(value, dict) and value.get("max") == 0 and not is_negated:
        return Translation({"forbidden_tools": [_tool(value, is_ban=True)]})
    if kind == "tool-used" and not (isinstance(value, dict) and ("max" in value or value.get("min", 1) != 1)):
        names = [_tool(tool, is_negated) for tool in _not_empty(as_list(value))]
        return Translation({"forbidden_tools": names} if is_negated else required_calls(names))
    if kind == "tool-args-match":
        args, wants_exact = value.get("args", value.get("arguments")), value.get("mode") == "exact"
        is_exact = wants_exact and bool(args) and not is_negated and not value.keys() & {"defaults", "ignore"}
        call = call_of(_tool(value, is_negated), args, is_exact)
        differs = "a call may have more arguments than these" if wants_exact and not is_exact else ""
        return Translation({"forbidden_tools": [call]} if is_negated else {"expected_tool": call}, differs)
    if kind == "tool-sequence" and not is_negated:
        steps, mode = (
            (value, "in_order") if isinstance(value, list) else (value["steps"], value.get("mode", "in_order"))
        )
        return Translation({"expected_tools_called": [_tool(step) for step in _not_empty(steps)], "tool_match": mode})
    if kind == "step-count" and not is_negated and value.keys() == {"type", "max"} and value["type"] == "tool":
        return Translation({"max_tool_calls": value["max"]})
    if kind == "tool-call-f1" and not is_negated:
        checks = {"expected_tools_called": list(dict.fromkeys(_not_empty(_listed(value)))), "tool_match": "any_order"}
        return Translation(checks, "each of these tools must be called once, and no other")
    raise NoSuchCheck


def _tool(matcher: Any, is_ban: bool = False) -> str:
    name = str(matcher if isinstance(matcher, str) else matcher.get("name") or matcher["pattern"])
    if not is_ban and ("*" in name or "?" in name):
        raise Untranslatable("an expected call needs a name, not a pattern")
    return name
