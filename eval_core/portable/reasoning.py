"""The answer, without the reasoning that some models write into it."""

from __future__ import annotations

import copy
import dataclasses
import json
import re
from typing import Any

from eval_core.portable.values import parsed

_NAMES = "(?:seed:)?think|thinking|thoughts?|reasoning|scratchpad"
_OPENING = rf"<(?:{_NAMES})(?:\s[^<>]*)?(?<!/)>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis"
_CLOSING = rf"</(?:{_NAMES})\s*>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>"
# A tag is only being talked about in backticks of its own, or as in "use <think> tags".
_MENTION = rf"(?<![\w`])`(?:{_OPENING}|{_CLOSING})`(?![\w`])|(?<=\w )(?:{_OPENING}) (?:tag|block|element)s?\b"
_START = r"(?=[<\[◁`])"  # only for speed: elsewhere, no alternative need be tried
REASONING_TAG = re.compile(rf"{_START}(?:{_MENTION}|(?P<opening>{_OPENING})|(?P<closing>{_CLOSING}))", re.IGNORECASE)


def without_reasoning(answer: Any, containers: tuple[int, ...] = ()) -> Any:
    """An answer with none comes back as it is. In structured data, each text is cleared."""
    if not isinstance(answer, str):
        return answer if id(answer) in containers else _with_parts_cleared(answer, (*containers, id(answer)))
    if not has_reasoning_tag(answer):
        return answer
    if isinstance(data := parsed(answer), (dict, list)):
        return json.dumps(without_reasoning(data), ensure_ascii=False)
    return _outside_tags(answer)


def _with_parts_cleared(answer: Any, containers: tuple[int, ...]) -> Any:
    """A validator gets the agent's own dataclass or Pydantic model, so that is copied and keeps its class."""
    kind = type(answer)
    is_record = dataclasses.is_dataclass(kind) or hasattr(kind, "model_dump")
    if is_record:
        parts = {name: getattr(answer, name, None) for name in getattr(kind, "__dataclass_fields__", ())}
        parts.update(getattr(answer, "__dict__", {}))
    elif kind in (dict, list, tuple):
        parts = answer if kind is dict else dict(enumerate(answer))
    else:
        return answer
    changes = {key: new for key, old in parts.items() if (new := without_reasoning(old, containers)) is not old}
    if not changes:
        return answer
    if not is_record:
        return {**parts, **changes} if kind is dict else kind({**parts, **changes}.values())
    cleared = copy.copy(answer)
    for name, value in changes.items():
        object.__setattr__(cleared, name, value)  # it may be frozen
    return cleared


def has_reasoning_tag(text: str) -> bool:
    return ("<" in text or "[" in text or "◁" in text) and any(tag.lastgroup for tag in REASONING_TAG.finditer(text))


def _outside_tags(text: str) -> str:
    """A tag left open means that the model was cut off. One only closed was opened by the chat template."""
    kept: list[str] = []
    start = depth = 0
    for tag in REASONING_TAG.finditer(text):
        if tag["opening"]:
            if not depth:
                kept.append(text[start : tag.start()])
            depth += 1
        elif tag["closing"]:
            if not depth:
                kept.clear()
            start, depth = tag.end(), max(depth - 1, 0)
    return "".join(kept if depth else [*kept, text[start:]]).strip()
