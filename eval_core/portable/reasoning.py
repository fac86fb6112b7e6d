"""The answer, without the reasoning that some models write into it."""

from __future__ import annotations

import json
import re
from typing import Any

from eval_core.portable.values import parsed

_NAMES = "(?:seed:)?think|thinking|thoughts?|reasoning|scratchpad"
_OPENING = rf"<(?:{_NAMES})(?:\s[^<>]*)?(?<!/)>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis"
_CLOSING = rf"</(?:{_NAMES})\s*>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>"
# A tag in backticks is only being talked about.
REASONING_TAG = re.compile(
    rf"`(?:{_OPENING}|{_CLOSING})`|(?P<opening>{_OPENING})|(?P<closing>{_CLOSING})", re.IGNORECASE
)


def without_reasoning(answer: Any, containers: tuple[int, ...] = ()) -> Any:
    """An answer with none comes back as it is. In structured data, each text is cleared."""
    if type(answer) in (dict, list) and id(answer) not in containers:
        items = list(answer.values() if type(answer) is dict else answer)
        cleared = [without_reasoning(item, (*containers, id(answer))) for item in items]
        if all(new is old for new, old in zip(cleared, items)):
            return answer
        return dict(zip(answer, cleared)) if type(answer) is dict else cleared
    if not isinstance(answer, str) or not has_reasoning_tag(answer):
        return answer
    if isinstance(data := parsed(answer), (dict, list)):
        return json.dumps(without_reasoning(data), ensure_ascii=False)
    return _outside_tags(answer)


def has_reasoning_tag(text: str) -> bool:
    return ("<" in text or "[" in text or "◁" in text) and any(tag.lastgroup for tag in REASONING_TAG.finditer(text))


def _outside_tags(text: str) -> str:
    """A tag left open means that the model was cut off. One only closed was opened by the chat template."""
    kept: list[str] = []
    start = depth = 0
    for tag in REASONING_TAG.finditer(text):
        if tag["opening"]:
            kept += [] if depth else [text[start : tag.start()]]
            depth += 1
        elif tag["closing"]:
            kept = kept if depth else []
            start, depth = tag.end(), max(depth - 1, 0)
    return "".join(kept if depth else [*kept, text[start:]]).strip()
