"""What a request asks of a model. The APIs' keys do not clash, so one reader serves them all."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from eval_core.capture.formats.conversation import read_history, system_text
from eval_core.capture.formats.scrubbing import scrubbed
from eval_core.model.model_call import ModelCall, OfferedTool
from eval_core.portable.shapes.fields import get, items, kind_of, snake, word

_SYSTEM = ("system", "instructions", "system_instruction")
_MESSAGES = ("messages", "input", "contents")
_NOT_SETTINGS = {*_SYSTEM, *_MESSAGES, "model", "tools", "functions"}


def with_request(call: ModelCall, request: dict[str, Any]) -> ModelCall:
    call = replace(call, model=call.model or word(request, "model") or None)
    if call.api == "embeddings":
        return call
    messages = read_history(get(request, *_MESSAGES))
    leading = [message.text for message in takewhile(lambda message: message.role == "system", messages)]
    config = get(request, "tool_config")
    tools = (*items(request, "tools"), *items(request, "functions"), *items(config, "tools"))
    offered = tuple(offer for tool in tools for offer in _offered(tool))
    settings = {name: value for name, value in request.items() if snake(name) not in _NOT_SETTINGS}
    if items(config, "tools"):
        settings["toolConfig"] = {name: value for name, value in config.items() if name != "tools"}
    return replace(
        call,
        settings=scrubbed(settings),
        system="\n".join(filter(None, [system_text(get(request, *_SYSTEM)), *leading])),
        tools=offered,
        forced_tool=_forced_tool(request, offered),
        messages=tuple(messages[len(leading) :]),
    )


def _offered(tool: Any) -> Iterator[OfferedTool]:
    """Of a hosted tool, only the name is kept: its settings may hold credentials."""
    if not isinstance(tool, dict):
        return
    if kind_of(tool) == "namespace":
        yield from (offer for inner in items(tool, "tools") for offer in _offered(inner))
        return
    details = get(tool, "function", "custom", "tool_spec", "system_tool") or tool
    if name := word(details, "name") or kind_of(tool):
        schema = get(details, "parameters", "input_schema", "parameters_json_schema")
        yield OfferedTool(name, word(details, "description", "server_label"), get(schema, "json") or schema)
        return
    # Gemini's tools are told by their fields.
    for name, value in tool.items():
        if snake(name) == "function_declarations":
            yield from (offer for inner in items(tool, name) for offer in _offered(inner))
        elif value is not None and name != "cachePoint":
            yield OfferedTool(snake(name))


def _forced_tool(request: dict[str, Any], offered: tuple[OfferedTool, ...]) -> str:
    config = get(request, "tool_config")
    choice = get(request, "tool_choice", "function_call") or get(config, "tool_choice", "function_calling_config")
    if name := word(get(choice, "function", "custom", "tool") or choice, "name"):
        return name
    mode = choice if isinstance(choice, str) else word(choice, "mode", "type")
    if mode.lower() not in ("required", "any") and get(choice, "any") is None:
        return ""
    allowed = items(choice, "allowed_function_names") or [tool.name for tool in offered]
    return str(allowed[0]) if len(allowed) == 1 else ""
