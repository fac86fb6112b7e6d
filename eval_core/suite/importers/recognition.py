"""Which tool a file comes from, by its content."""

import shlex
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from eval_core.errors import UsageError
from eval_core.model.case import CHECK_KEYS, Case
from eval_core.model.text import listed
from eval_core.portable.shapes.fields import get, has, items, snake
from eval_core.suite.formats import YAML_SUFFIXES
from eval_core.suite.formats.csv_file import column_keys, is_for_people
from eval_core.suite.importers.chat_log import REPLIES, SESSION_KEYS, conversation_in, logged_records
from eval_core.suite.importers.headings import headings_in, plain_heading, role_of_heading
from eval_core.suite.importers.source import Source, read_source

Kind = Literal["promptfoo", "adk", "pydantic", "deepeval", "log", "rows"]

KIND_NAMES: dict[Kind, str] = {
    "promptfoo": "promptfoo's tests",
    "adk": "an ADK eval file",
    "pydantic": "a pydantic-evals dataset",
    "deepeval": "deepeval's goldens",
    "log": "a chat log",
    "rows": "a table",
}
_SAMPLE = 50
_OUR_KEYS = {"prompt", "turns", *CHECK_KEYS} - {"expected_output"}
_LOG_HEADINGS = {*REPLIES, *SESSION_KEYS, "messages", "conversation", "timestamp", "created_at"}
_GOLDEN_KEYS = {
    "actual_output",
    "retrieval_context",
    "additional_metadata",
    "source_file",
    "tools_called",
    "expectations",
}


def kind_of_source(source: Source) -> Kind:
    top = source.content if isinstance(source.content, dict) else {}
    records = [record for record in source.records[:_SAMPLE] if isinstance(record, dict)]
    keys = {key for record in records for key in record}
    if has(top, "eval_cases") or (not source.is_table and any(map(_is_older_adk, records)) and not top):
        return "adk"
    if any(isinstance(case, dict) and "inputs" in case for case in items(top, "cases")[:_SAMPLE]):
        return "pydantic"
    if top.keys() & {"providers", "targets", "defaultTest", "scenarios"} or top.keys() >= {"prompts", "tests"}:
        return "promptfoo"
    if any(key.startswith("__expected") for key in keys) or (
        not source.is_table and (keys | top.keys()) & {"vars", "assert"}
    ):
        return "promptfoo"
    spelled = set(map(snake, keys))
    if {"scenario", "expected_outcome"} <= spelled or ("input" in spelled and spelled & _GOLDEN_KEYS):
        return "deepeval"
    return "log" if any(map(_is_logged, logged_records(source)[:_SAMPLE])) else "rows"


def _is_older_adk(record: dict[str, Any]) -> bool:
    turn = next(iter(items(record, "data")), record)
    return get(turn, "query") is not None and has(turn, "expected_tool_use")


def _is_logged(record: Any) -> bool:
    """Messages beside the answer that they should get are a row of a dataset."""
    messages, fields = conversation_in(record)
    roles = {role_of_heading(key) for key in fields if key not in REPLIES}
    has_own_prompt = bool(roles & {"prompt", "turns"}) and not has(record, "messages", "events", "request")
    return bool(messages) and "expected" not in roles and not has_own_prompt


def is_table_of_logs(source: Source) -> bool:
    """Not if it has bans on text, where a made-up secret may be the very thing to look for."""
    headings = set(map(plain_heading, headings_in(source.records[:_SAMPLE])))
    has_bans = any(role_of_heading(heading) == "expected_not_contains" for heading in headings)
    return not has_bans and not headings.isdisjoint(_LOG_HEADINGS)


def advice_to_import(path: Path, is_included: bool) -> str | None:
    """For a file that did not load, if that is because it was never meant for us."""
    try:
        source = read_source(path)
    except UsageError:
        return None
    if isinstance(source.content, dict) and "agent" in source.content:
        return None
    # The name to write to must not be one that the user is likely to have.
    source_name, target = (shlex.quote(str(each)) for each in (path, path.with_name(f"{path.stem}-imported.yaml")))
    fix = f"Run `goldgate import {source_name} > {target}`, and include that file."
    is_ours = any(isinstance(row, dict) and "name" in row and row.keys() & _OUR_KEYS for row in source.records)
    if (kind := kind_of_source(source)) != "rows" and not is_ours:
        return f"this looks like {KIND_NAMES[kind]}. {fix}"
    if path.suffix.lower() == ".xlsx":
        return f"a workbook cannot be included. {fix}"
    headings = headings_in(source.records)
    keys = dict(zip(headings, column_keys(headings), strict=True))
    own = [
        heading
        for heading, key in keys.items()
        if not is_for_people(key) and not get_close_matches(key, Case.__struct_fields__, n=1, cutoff=0.85)
    ]
    has_basics = "name" in keys.values() and bool({"prompt", "input", "turns"} & set(keys.values()))
    # A hand-written file of cases is better served by hearing of each mistake.
    is_typed = path.suffix.lower() in YAML_SUFFIXES or len(source.records) == 1
    if not is_included or not source.records or (has_basics and (is_typed or not own)) or (is_typed and not own):
        return None
    if has_basics:
        return f"a case has no key {listed(own, 6)}. To have a heading ignored, start it with #. {fix}"
    if own:
        return f"this has headings of its own, such as {listed(own)}. {fix}"
    return None if "name" in keys.values() else f"its cases have no `name`. {fix}"
