"""Mistakes in a case's conversation: its prompt or turns, its `input` and `history`, and how it ends."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET

from eval_core.model.case import ANSWER_CHECKS, Case, checks_in
from eval_core.model.suite import SuiteSettings
from eval_core.portable.http_body import placeholders_in, value_of
from eval_core.portable.values import MISSING
from eval_core.suite.nodes import did_you_mean

ROLES = ("system", "developer", "user", "assistant", "tool")

# Older OpenAI logs, Gemini and LangChain have their own words for some of them.
_OTHER_ROLES = ("function", "model", "human", "ai")
_BODIES = ("content", "parts", "tool_calls", "function_call", "refusal")


def conversation_mistakes(case: Case, suite: SuiteSettings | None) -> Iterator[tuple[str, str]]:
    has_text = case.prompt is not None or bool(case.turns)
    if case.prompt is not None and case.turns:
        yield "prompt", f"`{case.name}` has both `prompt` and `turns`. Make the prompt one of the turns."
    elif case.history and not has_text:
        yield (
            "history",
            "`history` is not run, so the case needs a `prompt` or `turns` too. Move its last message there.",
        )
    elif not has_text and case.input is None:
        yield "prompt", f"`{case.name}` needs a `prompt`, `turns` or an `input`."
    for number, message in enumerate(case.history, 1):
        if cause := _message_mistake(message):
            yield "history", f"message {number} of `history` {cause}"
    yield from _error_mistakes(case)
    if suite and suite.agent.http and suite.agent.http.body is not UNSET:
        yield from _unsent(case, placeholders_in(suite.agent.http.body))


def _error_mistakes(case: Case) -> Iterator[tuple[str, str]]:
    for number, turn in enumerate(case.turns[:-1], 1):
        if turn.expected_error:
            yield "turns", f"turn {number} has `expected_error`, but an error ends the conversation. Make it the last."
    for checks in case.all_checks[-2:] if case.expects_error else ():
        for key in checks_in(checks):
            if key in ANSWER_CHECKS and not (key == "expected_output" and checks.validator):
                yield key, f"`{key}` needs an answer, and an agent that raises `expected_error` gives none. Remove one."


def _message_mistake(message: dict[str, Any]) -> str:
    if "role" not in message:
        # An item of OpenAI's Responses API, such as a function call, has only a type.
        return "" if "type" in message else "has no `role`. Write it as {role: user, content: TEXT}."
    if (role := message["role"]) not in (*ROLES, *_OTHER_ROLES):
        return f"has the unknown role `{role}`. {did_you_mean(str(role), ROLES)}"
    return "" if any(message.get(key) is not None for key in _BODIES) else "has no `content` or `tool_calls`. Add one."


def _unsent(case: Case, placeholders: set[str]) -> Iterator[tuple[str, str]]:
    """A service that is not sent part of a case would be judged on another question than the case asks."""
    fields = sorted(name for name in placeholders if name.startswith("input."))
    for name in fields:
        if value_of(name, {"input": case.input}) is MISSING:
            yield "input", f"`agent.http.body` uses `{{{{{name}}}}}`, which `{case.name}` does not have. Add it."
    if case.history and not placeholders & {"history", "messages", "ui_messages"}:
        yield "history", "the service would never get `history`. Add {{history}} or {{messages}} to `agent.http.body`."
    if case.input_beside is None:
        return
    if "input" not in placeholders and not fields:
        yield "input", "the service would never get `input`. Add {{input}} or {{input.KEY}} to `agent.http.body`."
    if not placeholders & {"prompt", "messages", "ui_messages"}:
        yield "input", "the service would get `input` but not the prompt. Add {{prompt}} to `agent.http.body`."
