"""The request body of an agent that is a service, from the template in `agent.http.body`."""

from __future__ import annotations

import json
import re
from typing import Any

from eval_core.portable.values import MISSING

PLACEHOLDERS = ("prompt", "input", "history", "messages", "ui_messages", "session")
PLACEHOLDER = re.compile(r"\{\{\s*(" + "|".join(PLACEHOLDERS) + r"|input(?:\.\w+)+)\s*\}\}")


def placeholders_in(template: Any) -> set[str]:
    if isinstance(template, (dict, list)):
        items = template.values() if isinstance(template, dict) else template
        return {name for item in items for name in placeholders_in(item)}
    return set(PLACEHOLDER.findall(template)) if isinstance(template, str) else set()


def body_of(template: Any, prompt: Any, history: list[dict[str, Any]], session: str, beside: Any) -> Any:
    """With no template, that is `MISSING`. `beside` is the case's `input`, unless that is the prompt itself."""
    if template is MISSING:
        body = {"prompt": prompt, "history": history, "session": session} if isinstance(prompt, str) else prompt
        return body if beside is None else {**body, "input": beside}
    if beside is None:
        # `{{input}}` stands for a text prompt only in a body that has no other place for it.
        is_sent = isinstance(prompt, str) and placeholders_in(template) & {"prompt", "messages", "ui_messages"}
        beside = {} if is_sent else prompt
    messages = [*history, {"role": "user", "content": prompt}]
    values = {"prompt": prompt, "input": beside, "history": history, "messages": messages, "session": session}
    return _fill(template, values | {"ui_messages": [_with_parts(*numbered) for numbered in enumerate(messages)]})


def _with_parts(number: int, message: dict[str, Any]) -> dict[str, Any]:
    """As the Vercel AI SDK's `useChat` sends it."""
    text = _as_text(message.get("content"))
    return {"id": str(number), "role": message.get("role"), "parts": [{"type": "text", "text": text}]}


def value_of(placeholder: str, values: Any) -> Any:
    for key in placeholder.split("."):
        values = values.get(key, MISSING) if isinstance(values, dict) else MISSING
    return values


def _fill(template: Any, values: dict[str, Any]) -> Any:
    if isinstance(template, dict):
        return {key: _fill(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_fill(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if whole := PLACEHOLDER.fullmatch(template):
        return value_of(whole[1], values)
    return PLACEHOLDER.sub(lambda match: _as_text(value_of(match[1], values)), template)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
