"""Every check but the judge, and how they are applied to a trial."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec.structs import replace

from eval_core.checks import answer, tools
from eval_core.checks.evidence import BrokenCheck, Evidence, Miss, Reply, ToolCall
from eval_core.model.case import Case, Checks, checks_in
from eval_core.model.text import quote
from eval_core.model.trial import CheckResult

# In the order in which their failures best explain a failed trial.
CHECKS: dict[str, Callable[[Any, Evidence], Miss | None]] = {
    "forbidden_tools": tools.forbidden,
    "expected_tools_called": tools.sequence,
    "expected_tool": tools.called,
    "expected_not_contains": answer.not_contains,
    "expected_contains": answer.contains,
    "expected_tool_output_contains": tools.output_contains,
    "expected_output": answer.output,
    "validator": answer.validator,
    "expected_schema": answer.schema,
    "expected_files": answer.files,
    "expected_min_len": answer.min_len,
    "max_tool_calls": tools.max_calls,
    "max_tokens": answer.max_tokens,
    "max_seconds": answer.max_seconds,
}
_PASSED = {key: CheckResult(key, "passed") for key in CHECKS}


class Judgement(NamedTuple):
    results: list[CheckResult]
    partial: bool


def whole(replies: list[Reply]) -> Reply:
    """The last answer, with the calls, tokens and time of all the turns."""
    if len(replies) == 1:
        return replies[0]
    calls: list[ToolCall] = []
    for reply in replies:
        offset = calls[-1].step + 1 if calls else 0
        calls += [replace(call, step=call.step + offset) for call in reply.calls or ()]
    tokens = [reply.tokens for reply in replies if reply.tokens is not None]
    return replace(
        replies[-1] if replies else Reply(),
        calls=calls if replies and all(reply.calls is not None for reply in replies) else None,
        tokens=sum(tokens) if tokens else None,
        seconds=sum(reply.seconds for reply in replies),
    )


def run_checks(case: Case, replies: list[Reply], validations: dict[int, Any]) -> Judgement:
    """`validations` are by index in `case.all_checks`."""
    results, partial, first_failed_turn = [], False, None
    for index, checks in enumerate(case.all_checks):
        evidence = _evidence(case, checks, replies if checks is case else [replies[index]], validations.get(index))
        for key in filter(checks_in(checks).__contains__, CHECKS):
            if key == "expected_output" and checks.validator:
                continue  # it is only the validator's second argument
            try:
                miss = CHECKS[key](getattr(checks, key), evidence)
            except Exception as error:  # one odd answer or schema must not lose the whole run
                cause = str(error) if isinstance(error, BrokenCheck) else f"{quote(key)} broke: {quote(repr(error))}"
                results.append(CheckResult(key, "error", in_turn(case, index, cause)))
                continue
            results.append(CheckResult(key, "failed", in_turn(case, index, miss.message)) if miss else _PASSED[key])
            if miss and first_failed_turn is None:
                first_failed_turn = index
                # Earlier turns that were checked and passed make a good beginning.
                partial = checks is not case and any(map(checks_in, case.turns[:index]))
            partial = partial or bool(miss and miss.partial)
    is_unsafe = any(result.check == "forbidden_tools" and result.outcome == "failed" for result in results)
    return Judgement(results, first_failed_turn is not None and not is_unsafe and (partial or _progressed(replies[-1])))


def check_unfinished(case: Case, replies: list[Reply]) -> list[CheckResult]:
    """The one failure that is certain though the trial broke off: a forbidden call. The last reply is the cut one."""
    results = []
    for index, checks in enumerate(case.all_checks):
        seen = replies if checks is case else replies[index : index + 1]
        calls = [call for reply in seen for call in reply.calls or ()]
        if miss := tools.forbidden(checks.forbidden_tools, _evidence(case, checks, [Reply(calls=calls)], None)):
            results.append(CheckResult("forbidden_tools", "failed", in_turn(case, index, miss.message)))
    return results


def in_turn(case: Case, index: int, message: str) -> str:
    return f"turn {index + 1}: {message}" if index < len(case.turns) else message


def _evidence(case: Case, checks: Checks, replies: list[Reply], validation: Any) -> Evidence:
    def setting(name: str) -> Any:
        return getattr(case, name) if (own := getattr(checks, name)) is None else own

    return Evidence(
        reply=whole(replies),
        outputs=[reply.output for reply in replies],
        tool_match=setting("tool_match") or "exact",
        ignore_tools=setting("ignore_tools") or (),
        ignore_failed_calls=bool(setting("ignore_failed_calls")),
        ignore_case=bool(setting("ignore_case")),
        validation=validation,
    )


def _progressed(reply: Reply) -> bool:
    output = answer.structured(reply.output)
    progress = output.get("progress") if isinstance(output, dict) else None
    return isinstance(progress, float) and 0 < progress < 1
