"""Saying how a replay differs from its recording. Both texts must be redacted, since they are cut here."""

import json
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import msgspec

from eval_core.capture.exchange import Address, Sent
from eval_core.capture.formats import read_call
from eval_core.capture.formats.bodies import loaded
from eval_core.capture.replay.changed_lines import changed_lines, shared_length
from eval_core.model.model_call import Message, ModelCall
from eval_core.model.text import listed, quote

ASKED_LESS = "the agent asked the model less"
_ENDINGS = {
    "calls": "the tool calls or their results changed",
    "answer": "the answer changed",
    "files": "a checked file changed",
}


class Divergence(NamedTuple):
    """Cases are grouped by `what`, so it holds nothing that is particular to one."""

    what: str
    lines: str = ""


def of_request(live: str, unused: Sequence[str]) -> Divergence:
    if not unused:
        return Divergence("the agent asked the model more")
    recorded = max(unused, key=lambda text: _likeness(text, live))
    (old_head, _, old_body), (new_head, _, new_body) = recorded.partition("\n\n"), live.partition("\n\n")
    old, new = _read(old_head, old_body), _read(new_head, new_body)
    if old.model != new.model and old.model and new.model:
        return Divergence(f"the model went from {quote(old.model)} to {quote(new.model)}")
    if old_head.partition("\n")[0] != new_head.partition("\n")[0]:
        return _showing("the request went to another address", old_head, new_head)
    if old.system != new.system:
        return _showing("the system prompt changed", old.system, new.system)
    if divergence := _of_tools(old, new) or _of_settings(old, new) or _of_messages(old, new):
        return divergence
    if old_head != new_head:
        return _showing("the request's headers changed", old_head, new_head)
    if old_body == new_body:
        return Divergence("a secret, a date or a time in the request changed")
    return _showing("the request changed", loaded(old_body, old_body), loaded(new_body, new_body))


def _likeness(one: str, other: str) -> tuple[bool, int]:
    """A request is most like one of the same step, which has as many messages and calls."""
    is_same_step = all(one.count(key) == other.count(key) for key in ('"role"', '"call_id"'))
    return is_same_step, shared_length(one, other)


def _read(head: str, body: str) -> ModelCall:
    method, _, url = head.partition("\n")[0].partition(" ")
    return read_call(Sent(method, Address("", 0), f"/{url.partition('/')[2]}", {}, body.encode()), None)


def _of_tools(old: ModelCall, new: ModelCall) -> Divergence | None:
    before, now = ({tool.name: tool for tool in call.tools} for call in (old, new))
    gone, added = [name for name in before if name not in now], [name for name in now if name not in before]
    if gone and added:
        return Divergence(f"the model is offered {listed(added)} in place of {listed(gone)}")
    if gone or added:
        return Divergence(f"the model is {'no longer' if gone else 'now'} offered {listed(gone or added)}")
    for name, tool in now.items():
        if tool.description != before[name].description:
            return _showing(f"the description of {quote(name)} changed", before[name].description, tool.description)
        if _text(tool.parameters) != _text(before[name].parameters):
            return _showing(f"the parameters of {quote(name)} changed", before[name].parameters, tool.parameters)
    return None if list(before) == list(now) else _showing("the tools are in another order", list(before), list(now))


def _of_settings(old: ModelCall, new: ModelCall) -> Divergence | None:
    keys = [key for key in old.settings | new.settings if old.settings.get(key) != new.settings.get(key)]
    if not keys:
        return None
    before, now = ({key: call.settings[key] for key in keys if key in call.settings} for call in (old, new))
    return _showing(f"the {'settings' if keys[1:] else 'setting'} {listed(keys)} changed", before, now)


def _of_messages(old: ModelCall, new: ModelCall) -> Divergence | None:
    names = {call.id: call.name for message in new.messages for call in message.calls}
    for before, now in zip_longest(old.messages, new.messages):
        if before == now:
            continue
        if before is None or now is None or before.role != now.role:
            return _showing("the model is sent other messages", _outline(old.messages), _outline(new.messages))
        if now.role == "tool" and before.call_id == now.call_id and before.result != now.result:
            name = now.name or names.get(now.call_id)
            return _showing(f"{quote(name) if name else 'a tool'} returned something else", before.result, now.result)
        if before.text != now.text:
            return _showing(
                f"{'an' if now.role == 'assistant' else 'a'} {now.role} message changed", before.text, now.text
            )
        return _showing("a call or its result is passed back differently", before, now)
    return None


def _outline(messages: Sequence[Message]) -> str:
    said = [message.text or message.result or [call.name for call in message.calls] for message in messages]
    return "\n".join(f"{m.role}: {' '.join(_text(each).split())}" for m, each in zip(messages, said, strict=True))


def of_ending(part: str, recorded: str, live: str, is_short: bool) -> Divergence:
    """It `is_short` if some recorded requests were never made."""
    if part == "failure":
        how = "no longer fails" if not live else "fails in another way" if recorded else "now fails"
        return _showing(f"the agent {how}", recorded, live)
    before, now = ("\n".join([_text(loaded(line, line)) for line in text.split("\n")]) for text in (recorded, live))
    return _showing(ASKED_LESS if is_short else _ENDINGS[part], before, now)


def of_checks(recorded: Sequence[tuple[str, str]], live: Sequence[tuple[str, str]]) -> Divergence | None:
    changed = [now or before for before, now in zip_longest(recorded, live) if before != now]
    return Divergence(f"the check {quote(changed[0][0])} has another result") if changed else None


def _showing(what: str, before: Any, now: Any) -> Divergence:
    return Divergence(what, changed_lines(_text(before), _text(now)))


def _text(value: Any) -> str:
    """With a line for each field, also where the value is JSON inside a string."""
    value = loaded(value, value) if isinstance(value, str) and value.startswith(("{", "[")) else value
    return value if isinstance(value, str) else json.dumps(msgspec.to_builtins(value), indent=1, ensure_ascii=False)
