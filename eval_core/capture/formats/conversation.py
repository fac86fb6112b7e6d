"""Messages in any provider's spelling, as `Message`s. The parts are told apart by `portable.shapes`."""

from typing import Any

from msgspec.structs import replace

from eval_core.capture.formats.bodies import loaded
from eval_core.capture.formats.media import encoded, placeholder, without_media
from eval_core.model.model_call import AskedCall, Message
from eval_core.portable.shapes.entries import read_grounding
from eval_core.portable.shapes.fields import get, items, kind_of, named, word
from eval_core.portable.shapes.messages import check_other_fields, listed_calls, parts_of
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
        if isinstance(args, str):
            args = loaded(args, args)
        elif args is None:
            args = {key: value for key, value in call.items() if key not in _NOT_ARGUMENTS} if fallback_name else {}
        is_hosted = kind_of(call) in _HOSTED or word(call, "execution") == "server"
        self.asked.append(AskedCall(name, args, identity_of(call), is_hosted))
        if kind_of(call) == "image_generation_call" and (image := word(call, "result")):
            self.add_result(identity_of(call), name, encoded("image", image), failed=False)

    def add_result(self, identity: str, name: str, result: Any, failed: bool) -> None:
        if isinstance(result, list) and len(result) == 1 and isinstance(result[0], dict) and [*result[0]] == ["json"]:
            result = result[0]["json"]  # as Bedrock wraps it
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
        for part in parts_of(message):
            self._read_part(part, "a part")
        for call in listed_calls(message):
            self.add_call(call)

    def _read_part(self, part: Any, noun: str) -> None:
        text = read_part(part, self)
        self.text += text or placeholder(part)
        if text is None and not placeholder(part):
            self.may_hide_calls(named(noun, part))

    def read_reply(self, message: Any) -> None:
        if not isinstance(message, dict):
            self.may_hide_calls("a message that could not be read")
            return
        self.read(message)
        if "role" in message:
            check_other_fields(message, self, has_calls=bool(self.asked))

    def read_searches(self, candidate: Any) -> None:
        """Gemini shows its searches beside the message."""
        before = len(self.asked)
        read_grounding(candidate, self)
        self.asked[before:] = [replace(call, hosted=True) for call in self.asked[before:]]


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
    said, speaker = Said(), word(entry, "role")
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
