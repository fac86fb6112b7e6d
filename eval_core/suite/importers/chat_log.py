"""Logged conversations, in any format that an agent may return. Checks are drafted from what the agent did."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from eval_core.model.case import MODIFIERS
from eval_core.model.text import as_json, as_text, counted, listed
from eval_core.model.trace import TurnTrace
from eval_core.portable.failure import Failing
from eval_core.portable.shapes.entries import is_conversation, is_entry, read_entries, said_by_user
from eval_core.portable.shapes.fields import get, items, kind_of
from eval_core.portable.shapes.messages import parts_of, role_of
from eval_core.portable.shapes.transcript import Reply, Transcript
from eval_core.portable.values import parsed
from eval_core.suite.drafting import draft_checks
from eval_core.suite.importers.answers import expected_answer
from eval_core.suite.importers.draft import Draft, Translation, as_list
from eval_core.suite.importers.headings import same_heading, sounds_like_a_check
from eval_core.suite.importers.source import Choices, Source

Scrub = Callable[[Any], Any]

SESSION_KEYS = ("conversation_id", "session_id", "thread_id", "chat_id", "trace_id")
_ENVELOPES = ("request", "request_body", "body", "input", "inputs")
REPLIES = ("response", "response_body", "output", "outputs", "completion")
_SETTINGS = ("tools", "functions", "system", "system_instruction", "instructions")
_LANGCHAIN_ROLES = {"human": "user", "ai": "assistant", "tool": "tool", "system": "system"}
_OF_CALLS = ("name", "tool_calls", "tool_call_id")
_MEDIA = ("image", "audio", "video", "file", "document")
_HAS_MEDIA = "the user also sent a picture or a file, which a prompt cannot hold"


def conversation_in(record: Any) -> tuple[list[Any], dict[str, Any]]:
    """Its messages, if it has any, and its other fields. A logged request is joined with its response."""
    if not isinstance(record, dict):
        return messages if is_conversation(messages := _unpacked(record)) else [], {}
    fields = {key: parsed(v) if isinstance(v, str) and v[:2] in ("[{", '{"') else v for key, v in record.items()}
    for key in _ENVELOPES:
        if isinstance(fields.get(key), dict):
            fields = fields.pop(key) | fields
    lists = {key: _unpacked(value) for key, value in fields.items() if isinstance(value, list)}
    found = {key: value for key, value in lists.items() if is_conversation(value)}
    fields |= found
    if not found:
        return [], {}
    messages = fields.pop(min(found, key=lambda key: key in REPLIES))  # the request before its reply
    for key in REPLIES:
        reply = get(fields.get(key), "body") or fields.get(key)
        if reply and (isinstance(reply, str) or is_entry(reply) or is_conversation(reply)):
            reply = {"role": "assistant", "content": reply} if isinstance(reply, str) else reply
            messages = [*messages, *as_list(reply)]
            del fields[key]
            break
    return messages, fields


def _unpacked(value: Any) -> Any:
    return list(map(_without_bookkeeping, value)) if isinstance(value, list) else value


def _without_bookkeeping(entry: Any) -> Any:
    """Most of a message of Pydantic AI or LangChain is that, and is slow to read."""
    if not isinstance(entry, dict):
        return entry
    if entry.get("kind") in ("request", "response") and "parts" in entry:
        return {"kind": entry["kind"], "parts": entry["parts"]}
    # `messages_to_dict` and `dumpd` put a wrapper around it.
    message = entry.get("data") or entry.get("kwargs") or entry
    if not isinstance(message, dict) or "content" not in message:
        return entry
    if "type" not in entry or not (role := _LANGCHAIN_ROLES.get(str(message.get("type")))):
        return entry
    extras = message.get("additional_kwargs")
    is_plain = isinstance(extras, dict) and not any(extras.values()) and not message.get("invalid_tool_calls")
    if not is_plain or message.get("status") == "error":
        return message
    return {"role": role, "content": message["content"]} | {key: message[key] for key in _OF_CALLS if key in message}


def logged_records(source: Source) -> list[Any]:
    """One for each conversation. A log may also have a message to a line, with the id of its conversation."""
    is_one = isinstance(source.content, dict) and conversation_in(source.content)[0]
    records = [source.content] if is_one else source.records
    if not is_conversation(_unpacked(records[:20])):
        return records
    sessions: dict[str, list[Any]] = {}
    for entry in records:
        sessions.setdefault(as_text(get(entry, *SESSION_KEYS)), []).append(entry)
    return [{"messages": entries} | ({"session": key} if key else {}) for key, entries in sessions.items()]


def import_log(source: Source, choices: Choices, scrub: Scrub) -> Iterator[Draft]:
    source.note("The checks are drafted from what the agent did, which may not have been right. Read them.")
    # Calling no tool is a check only if the log would have shown a call.
    tools: dict[str, None] = {}
    chosen: dict[str, tuple[Draft, TurnTrace, str]] = {}
    seen: dict[str, Any] = {}
    empty = repeated = 0
    for record in logged_records(source):
        if choices.limit and len(chosen) >= choices.limit:
            break
        messages, fields = scrub(list(conversation_in(record)))
        turns = list(_turns_worth_a_case(messages, choices.every_turn))
        seen |= fields
        empty += not turns
        for history, turn, has_media in turns:
            tools |= dict.fromkeys(call.name for call in turn.tool_calls or ())
            earlier = "\n".join([message["content"] or "" for message in history])
            key = f"{earlier}\0{turn.prompt}"
            repeated += key in chosen
            # A log of requests has the same turn several times, and the last has the answer.
            if key not in chosen or not chosen[key][1].answer:
                chosen[key] = _draft_of_turn(history, turn, has_media, fields, source, choices), turn, earlier
    if missing := [wanted for wanted in choices.columns if not any(same_heading(wanted, key) for key in seen)]:
        raise source.error(
            f"no conversation has the field {listed(missing)}. They have {listed([*seen], 30) or 'none'}."
        )
    if empty:
        source.note(f"Left out: {counted(empty, 'record')} in which no user says anything.")
    if repeated:
        source.note(f"Left out: {counted(repeated, 'repeat')} of a prompt with the same history.")
    for draft, turn, earlier in chosen.values():
        _add_checks(draft, turn, earlier, tuple(tools), choices)
        yield draft


def _turns_worth_a_case(messages: list[Any], every: bool) -> Iterator[tuple[list[Any], TurnTrace, bool]]:
    """Unless all are wanted, the first in which the agent calls a tool, or else the first."""
    history: list[dict[str, Any]] = []
    first, has_media = None, False
    for prompt, entries in _exchanges(messages):
        reply = _reply_in(entries)
        has_media = has_media or _has_media(entries[0])
        turn = TurnTrace(prompt=prompt, answer=reply.output, tool_calls=reply.calls, gaps=reply.gaps)
        if every or reply.calls:
            yield history, turn, has_media
            if not every:
                return
        first = first or (history, turn, has_media)
        history = [*history, *_as_messages(turn, len(history))]
    if first and not every:
        yield first


def _exchanges(messages: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    """What the user said, and the entries from there to the user's next words."""
    said = list(map(said_by_user, messages))
    starts = [index for index, text in enumerate(said) if text.strip()]
    return ((said[start], messages[start:end]) for start, end in pairwise([*starts, len(messages)]))


def _reply_in(entries: list[Any]) -> Reply:
    transcript = Transcript()
    try:
        read_entries(entries[1:], transcript)
    except (Failing, ValueError):
        transcript.not_understood("an entry that cannot be read")
    return transcript.reply(shows_calls=len(entries) > 1)


def _has_media(entry: Any) -> bool:
    parts = items(get(entry, "content"), "parts") or parts_of(entry)
    return any(
        any(kind in kind_of(part) for kind in _MEDIA) or get(part, "inline_data", "file_data", *_MEDIA)
        for part in parts
        if not isinstance(part, str)
    )


def _as_messages(turn: TurnTrace, number: int) -> Iterator[dict[str, Any]]:
    """In OpenAI's chat format, whatever the log's was."""
    yield {"role": "user", "content": turn.prompt}
    for index, call in enumerate(turn.tool_calls or ()):
        identity, function = f"call_{number}_{index}", {"name": call.name, "arguments": as_json(call.args or {})}
        calls = [{"id": identity, "type": "function", "function": function}]
        yield {"role": "assistant", "content": None, "tool_calls": calls}
        yield {"role": "tool", "tool_call_id": identity, "content": as_text(call.result)}
    if turn.answer:
        yield {"role": "assistant", "content": as_text(turn.answer)}


def _draft_of_turn(
    history: list[Any], turn: TurnTrace, has_media: bool, fields: dict[str, Any], source: Source, choices: Choices
) -> Draft:
    draft = Draft(max(history[0]["content"], as_text(turn.prompt), key=len) if history else "")
    draft.keys["prompt"] = turn.prompt
    if history:
        draft.keys["history"] = history
    if has_media:
        draft.skip(_HAS_MEDIA)
    draft.metadata = {key: value for key, value in fields.items() if key not in _SETTINGS and value not in (None, "")}
    for wanted, role in choices.columns.items():
        for key in [key for key in draft.metadata if same_heading(key, wanted) and role != "metadata"]:
            value = draft.metadata.pop(key)
            if role == "name":
                draft.set(role, as_text(value))
            elif role in ("input", "capability", "description"):
                draft.set(role, draft.keys.get(role, {}) | {key: value} if role == "input" else as_text(value))
            else:
                raise source.error("in a chat log, a field can be the name, description, capability or input only.")
    if unused := [key for key in draft.metadata if sounds_like_a_check(key)]:
        source.note(f"Kept as metadata, and not checked: {listed(unused, 10)}.")
    return draft


def _add_checks(draft: Draft, turn: TurnTrace, earlier: str, tools: tuple[str, ...], choices: Choices) -> None:
    if turn.tool_calls == () and tools:
        turn = TurnTrace(prompt=turn.prompt, answer=turn.answer, tool_calls=(), tracked_tools=tools, gaps=turn.gaps)
    checks = draft_checks(turn, earlier)
    modifiers = {key: checks.pop(key) for key in MODIFIERS if key in checks}
    for key, value in checks.items():
        keys = {key: value} | (modifiers if key == "expected_tools_called" else {})
        draft.carry(key, value, partial(Translation, keys))
    if gap := turn.gaps and (turn.gaps.answer or turn.gaps.calls):
        draft.lose("part of the reply", f"the log has {gap}")
    elif turn.answer and (choices.match or not checks):
        draft.carry("the answer", turn.answer, partial(expected_answer, turn.answer, choices.match))


def set_conversation(draft: Draft, messages: list[Any]) -> None:
    """For messages that are a case's question: the user's last words are the prompt, and the rest its history."""
    last = max((index for index, message in enumerate(messages) if said_by_user(message)), default=None)
    if last is None:
        draft.set("input", {"messages": messages})
        return
    draft.set("prompt", said_by_user(messages[last]))
    if last:
        draft.set("history", messages[:last])
    if _has_media(messages[last]):
        draft.skip(_HAS_MEDIA)
    if after := [message for message in messages[last + 1 :] if role_of(message) != "assistant"]:
        draft.metadata["later_messages"] = after
        draft.skip("more messages follow the user's last")
