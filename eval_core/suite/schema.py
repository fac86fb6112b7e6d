"""The suite file's JSON Schema, for editors. It comes from the same types as the loader."""

import json
from typing import Any

import msgspec

from eval_core.suite.load import SuiteFile


def suite_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(SuiteFile)}
    schema["$defs"]["Case"]["patternProperties"] = {"^(#|([Nn]ote|[Rr]emark|[Cc]omment)s?$)": {}}
    return json.dumps(_as_typed(schema), indent=1, ensure_ascii=False) + "\n"


def _as_typed(schema: Any) -> Any:
    """As the loader allows: an editor sees 0123 in a text field as a number, and one item may stand for a list."""
    if isinstance(schema, list):
        return [_as_typed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: _as_typed(value) for key, value in schema.items() if key != "default"}
    if schema.get("type") == "string" and "pattern" not in schema:
        schema["type"] = ["string", "number", "boolean"]
    if schema.get("type") == "array":
        described = {"description": schema.pop("description")} if "description" in schema else {}
        return {**described, "anyOf": [schema, schema["items"]]}
    return schema
