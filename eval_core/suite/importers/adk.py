"""The eval files of Google's Agent Development Kit, old and new, under the criteria of the config beside them."""

from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from eval_core.model.text import as_text
from eval_core.portable.shapes.fields import get, items, set_fields, word
from eval_core.suite.importers.answers import against_reference
from eval_core.suite.importers.draft import CustomCode, Draft, NoSuchCheck, Translation
from eval_core.suite.importers.source import Choices, Source, read_source

_TRAJECTORY = "tool_trajectory_avg_score"
_RESPONSE = ("response_match_score", "final_response_match_v2")
_RUBRICS = ("rubric_based_final_response_quality_v1", "rubric_based_tool_use_quality_v1")
_DEFAULT_CRITERIA = {_TRAJECTORY: 1.0, "response_match_score": 0.8}
# ADK's ANY_ORDER allows other calls too. A config may also give these by number.
_TOOL_MATCHES = {"EXACT": "exact", "IN_ORDER": "in_order", "ANY_ORDER": "includes"}
_TOOL_MATCHES |= {str(number): match for number, match in enumerate(_TOOL_MATCHES.values())}
_FRAMEWORK_CALLS = ("adk_request_confirmation", "adk_request_credential")


def import_eval_set(source: Source, choices: Choices) -> Iterator[Draft]:
    config = _config(source)
    criteria = get(config, "criteria") or _DEFAULT_CRITERIA
    if not isinstance(criteria, dict):
        raise source.error("`criteria` in the test_config.json beside it must be a mapping.")
    for case in _cases(source):
        identity = as_text(get(case, "eval_id", "name"))
        draft = Draft(PurePosixPath(identity).name.partition(".")[0])
        if identity and "/" not in identity:
            draft.set("name", identity)
        session = get(case, "session_input", "initial_session")
        if state := get(session, "state"):
            draft.set("input", state)
        if get(session, "events"):
            draft.skip("its session starts with events; write them as `history`")
        if scenario := get(case, "conversation_scenario"):
            draft.metadata["conversation_scenario"] = scenario
            draft.skip("ADK has a model play the user here; write the user's messages as `turns`")
        invocations = items(case, "conversation", "data")
        for invocation in invocations:
            turn = draft.add_turn() if len(invocations) > 1 else draft
            _fill_turn(draft, turn, invocation, criteria, items(case, "rubrics"))
        if state := get(case, "final_session_state"):
            draft.lose("final_session_state", "a session's state cannot be seen", state)
        for name in (name for name in criteria if name not in (_TRAJECTORY, *_RESPONSE, *_RUBRICS)):
            draft.carry(name, criteria[name], partial(_other_criterion, name, config))
        yield draft


def _config(source: Source) -> Any:
    path = source.path.with_name("test_config.json")
    if not path.is_file():
        source.note("No test_config.json is beside the file, so ADK's default criteria were used.")
        return None
    source.note("The criteria are those of the test_config.json beside the file.")
    return read_source(path).content


def _cases(source: Source) -> list[Any]:
    if isinstance(source.content, dict):
        return list(items(source.content, "eval_cases"))
    # An older test file is one conversation, and an older eval set a list of them.
    is_one = get(source.content[0], "query") is not None
    return [{"name": f"/{source.path.name}", "data": source.content}] if is_one else list(source.content)


def _fill_turn(draft: Draft, turn: Draft, invocation: Any, criteria: dict[str, Any], shared_rubrics: Any) -> None:
    asked = get(invocation, "user_content")
    turn.keys["prompt"] = word(invocation, "query") or _text(asked)
    if not turn.keys["prompt"] or any(set_fields(part).keys() - {"text", "thought"} for part in items(asked, "parts")):
        draft.skip("a message of the user's is not text alone")
    calls = _calls(invocation)
    reference = as_text(get(invocation, "reference")) or _text(get(invocation, "final_response"))
    if _TRAJECTORY in criteria and (calls or _tool_match(criteria[_TRAJECTORY]) == "exact"):
        turn.carry(_TRAJECTORY, calls, partial(_trajectory, calls, criteria[_TRAJECTORY]))
    elif calls:
        draft.metadata.setdefault("unchecked_calls", []).append(calls)
    if reference.strip() and (name := next((name for name in _RESPONSE if name in criteria), None)):
        differs = "the judge compares with the reference, where ADK counts shared words" if name == _RESPONSE[0] else ""
        turn.carry(name, reference, partial(against_reference, reference, differs))
    elif reference.strip():
        draft.metadata.setdefault("unchecked_references", []).append(reference)
    configured = [rubric for name in _RUBRICS for rubric in items(criteria.get(name), "rubrics")]
    for rubric in (*configured, *shared_rubrics, *items(invocation, "rubrics")):
        text = word(get(rubric, "rubric_content"), "text_property")
        turn.carry("rubric", rubric, partial(Translation, {"judge": [text]}))


def _text(content: Any) -> str:
    return "\n".join(filter(None, (word(part, "text") for part in items(content, "parts") if not get(part, "thought"))))


def _calls(invocation: Any) -> Any:
    between = get(invocation, "intermediate_data")
    parts = [part for event in items(between, "invocation_events") for part in items(get(event, "content"), "parts")]
    in_events = list(filter(None, (get(part, "function_call") for part in parts)))
    return get(invocation, "expected_tool_use") or get(between, "tool_uses") or in_events


def _tool_match(criterion: Any) -> str | None:
    return _TOOL_MATCHES.get(str(get(criterion, "match_type") or "EXACT").upper().replace("-", "_").replace(" ", "_"))


def _trajectory(calls: Any, criterion: Any) -> Translation:
    has_args = not get(criterion, "ignore_args")
    expected = [
        {"name": name, "args": {"exactly": get(call, "args", "tool_input") or {}}} if has_args else name
        for call in calls
        if (name := word(call, "name", "tool_name")) not in _FRAMEWORK_CALLS
    ]
    checks: dict[str, Any] = {"expected_tools_called": expected}
    if (match := _tool_match(criterion)) != "exact":
        checks["tool_match"] = match
    threshold = get(criterion, "threshold") if isinstance(criterion, dict) else criterion
    differs = f"every turn must match, where ADK asks it of {threshold:.0%}" if threshold < 1 else ""
    return Translation(checks, differs)


def _other_criterion(name: str, config: Any) -> Translation:
    if name in (get(config, "custom_metrics") or ()):
        raise CustomCode
    if name == "hallucinations_v1":
        rubric = "Every claim in the answer is supported by what the user said or by what the tools returned."
        return Translation({"judge": [rubric]}, "the judge rules on the last answer, where ADK scores each sentence")
    raise NoSuchCheck
