"""Messages in any provider's spelling, as `Message`s. The parts are told apart by `portable.shapes`."""

from typing import Any

from msgspec.structs import replace

from eval_core.capture.formats.bodies import loaded
from eval_core.capture.formats.media import encoded, placeholder, without_media
from eval_core.model.model_call import AskedCall, Message
from eval_core.portable.shapes.fields import get, items, kind_of, named, word
from eval_core.portable.shapes.messages import check_other_fields, parts_of
from eval_core.portable.shapes.parts import read_part, read_tool_result
from eval_core.portable.shapes.tool_results import is_error_result
from eval_core.portable.shapes.transcript import Transcript, identity_of, name_and_raw_args

_HOSTED = {"server_tool_use", "mcp_tool_use", "mcp_call", "web_search_call", "file_search_call", "x_search_call"}
_HOSTED |= {"code_interpreter_call", "image_generation_call"}
_NOT_ARGUMENTS = {"type", "id", "call_id", "name", "status", "result", "results", "output", "outputs", "error"}
_ROLES: dict[Any, Any] = {"assistant": "assistant", "model": "assistant", "system": "system", "developer": "system"}


class Said(Transcript):
    """What one message holds. Unlike an agent's result, it keeps ids, and a framework's calls for its answer."""

    def __init__(self) -> None:
        super().__init__()
        self.text = ""
        self.asked: list[AskedCall] = []
        self.results: list[Message] = []

    def add_call(self, call: Any, fallback_name: str = "") -> None:
        name, args = name_and_raw_args(call)
        if not (name := name or fallback_name):
            self.may_hide_calls(named("a nameless tool call", call))
            return
        kind, args = kind_of(call), loaded(args, args) if isinstance(args, str) else args
        if name == fallback_name and not isinstance(args, dict):
            args = {key: value for key, value in call.items() if key not in _NOT_ARGUMENTS}
        is_hosted = kind in _HOSTED or call.get("execution") == "server"
        self.asked.append(AskedCall(name, {} if args is None else args, identity_of(call), is_hosted))
        if kind == "image_generation_call" and (image := word(call, "result")):
            self.add_result(identity_of(call), name, encoded("image", image), failed=False)

    def add_hosted(self, name: str, args: Any = None, identity: str = "") -> None:
        self.asked.append(AskedCall(name, args or {}, identity, hosted=True))

    def add_result(self, identity: str, name: str, result: Any, failed: bool) -> None:
        match result:
            case [{"json": data, **others}] if not others:
                result = data  # as Bedrock wraps it
        result, failed = without_media(result), failed or is_error_result(result)
        for place, call in enumerate(self.asked):
            # Only a call that the provider ran has its result in the same message.
            if call.result is None and (call.id == identity if identity and call.id else call.name == name):
                self.asked[place] = replace(call, hosted=True, result=result, failed=failed)
                return
        self.results.append(Message("tool", call_id=identity, name=name, result=result, failed=failed))

    def read(self, message: dict[str, Any]) -> None:
        """A message, or one of the items that stand between messages in Responses."""
        if "role" not in message and kind_of(message) not in ("", "message"):
            self._read_part(message, "an item")
            return
        before = len(self.asked)
        for part in parts_of(message):
            self._read_part(part, "a part")
        for call in items(message, "tool_calls"):
            self.add_call(call)
        # Some gateways repeat a call in the older field, and some fill that with empty text.
        older = message.get("function_call")
        if older and any(older.values()) and all(call.name != word(older, "name") for call in self.asked[before:]):
            self.add_call(older)

    def _read_part(self, part: Any, noun: str) -> None:
        if isinstance(part, str):
            self.text += part
        elif (kind := kind_of(part)) == "tool_search_output":
            found = [word(tool, "name") for tool in items(part, "tools")]
            self.add_result(word(part, "call_id"), "tool_search", found, failed=False)
        elif not kind and (name := _gemini_name(call := get(part, "tool_call"))):
            self.add_hosted(name, get(call, "args"), identity_of(call))
        elif not kind and (name := _gemini_name(result := get(part, "tool_response"))):
            read_tool_result(result, self, name)
        else:
            text = read_part(part, self)
            self.text += (shown := text or placeholder(part))
            # Of Responses' kinds of media, `read_part` knows none.
            if text is None and not (shown and kind):
                self.may_hide_calls(named(noun, part))

    def read_reply(self, message: Any) -> None:
        if not isinstance(message, dict) or not isinstance(message.get("parts") or [], list):
            self.may_hide_calls("a message that could not be read")
            return
        self.read(message)
        if "role" in message:
            check_other_fields(message, self, has_calls=bool(self.asked))


def _gemini_name(call: Any) -> str:
    return word(call, "tool_type").lower().removesuffix("_web")


def read_history(entries: Any) -> list[Message]:
    messages: list[Message] = []
    for entry in entries if isinstance(entries, list) else [entries]:
        for message in _read_entry(entry):
            if message.role == "assistant" and "role" not in entry and messages and messages[-1].role == "assistant":
                # Responses has an item for each call of a reply.
                messages[-1] = replace(messages[-1], calls=messages[-1].calls + message.calls)
            else:
                messages.append(message)
    return messages


def _read_entry(entry: Any) -> list[Message]:
    if not isinstance(entry, dict):
        return [Message("user", entry)] if isinstance(entry, str) else []
    speaker = word(entry, "role")
    if len(entry) == 2 and speaker in ("user", *_ROLES) and isinstance(text := entry.get("content"), str):
        return [Message(_ROLES.get(speaker, "user"), text)]  # the commonest, so it is made quick
    said = Said()
    if speaker in ("tool", "function") and not items(entry, "parts"):
        read_tool_result(entry, said)
    else:
        said.read(entry)
    role: Any = "assistant" if said.asked else _ROLES.get(speaker, "user")
    text = said.text + (f"[{said.calls_gap}]" if said.calls_gap else "")
    return [*said.results, Message(role, text, tuple(said.asked))] if text or said.asked else said.results


def system_text(system: Any) -> str:
    parts = get(system, "parts") or system
    texts = [part if isinstance(part, str) else word(part, "text") for part in _as_list(parts)]
    return "\n".join(filter(None, texts))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
