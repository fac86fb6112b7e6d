"""Every check but the judge, in the order in which their failures best explain a failed trial."""

from collections.abc import Callable
from typing import Any

from eval_core.grading import answer_checks, budget_checks, call_bans, call_checks, error_check, file_checks, validators
from eval_core.grading.evidence import Evidence, Miss

CHECKS: dict[str, Callable[[Any, Evidence], Miss | None]] = {
    "forbidden_tools": call_bans.forbidden,
    "expected_error": error_check.raised,
    "expected_tools_called": call_checks.sequence,
    "expected_tool": call_checks.called,
    "expected_not_contains": answer_checks.not_contains,
    "expected_contains": answer_checks.contains,
    "expected_tool_output_contains": call_checks.output_contains,
    "expected_output": answer_checks.output,
    "expected_fields": answer_checks.fields,
    "validator": validators.validator,
    "expected_schema": answer_checks.schema,
    "expected_files": file_checks.files,
    "expected_min_len": answer_checks.min_len,
    "max_tool_calls": call_checks.max_calls,
    "max_tokens": budget_checks.max_tokens,
    "max_cost": budget_checks.max_cost,
    "max_seconds": budget_checks.max_seconds,
}
