"""The text and the calls in a whole response of each API."""

from collections.abc import Callable
from typing import Any

from eval_core.capture.formats.conversation import Said
from eval_core.model.model_call import Api
from eval_core.portable.shapes.fields import MISSHAPEN, code, get, items, kind_of, word
from eval_core.portable.shapes.messages import check_other_fields

# A model that stops for one of these reasons tried to call a tool.
_FOR_A_CALL = {"tool_calls", "function_call", "tool_use"}
_FOR_A_LOST_CALL = {"MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "malformed_tool_use"}


def read_response(api: Api, response: dict[str, Any]) -> Said:
    """Of several choices, the first gives the text, and all give their calls."""
    said = Said()
    try:
        _READERS[api](response, said)
    except MISSHAPEN:
        said.may_hide_calls("a shape that is not its API's")
    return said


def _listed(response: dict[str, Any], name: str, said: Said) -> list[Any]:
    if isinstance(found := response.get(name), list):
        return found
    said.may_hide_calls(f"no list of {code(name)}")
    return []


def _check_stop(holder: Any, said: Said) -> None:
    check_other_fields(holder, said, has_calls=True)
    reason = word(holder, "finish_reason", "stop_reason")
    if reason in _FOR_A_LOST_CALL or (reason in _FOR_A_CALL and not said.asked):
        said.may_hide_calls(f"a tool call that it does not show ({code(reason)})")


def _read_chat(response: dict[str, Any], said: Said) -> None:
    texts = []
    for choice in _listed(response, "choices", said):
        message = get(choice, "message")
        said.read_reply({**message, "role": "assistant"} if isinstance(message, dict) else message)
        if any(kind_of(note) == "url_citation" for note in items(message, "annotations")):
            said.add_hosted("web_search")
        if get(choice, "tool_calls", "function_call"):
            said.may_hide_calls("calls outside its message")
        _check_stop(choice, said)
        texts.append(said.text)
    said.text = next(iter(texts), "")


def _read_responses(response: dict[str, Any], said: Said) -> None:
    if response.get("status") in ("queued", "in_progress"):
        said.may_hide_calls("work that goes on in the background")
    for item in _listed(response, "output", said):
        said.read_reply(item)
        if not kind_of(item):
            said.may_hide_calls("an item with no type")


def _read_anthropic(response: dict[str, Any], said: Said) -> None:
    said.read({"content": _listed(response, "content", said)})
    _check_stop(response, said)


def _read_gemini(response: dict[str, Any], said: Said) -> None:
    if get(get(response, "prompt_feedback"), "block_reason") and not response.get("candidates"):
        return
    texts = []
    for candidate in _listed(response, "candidates", said):
        said.read_reply(candidate.get("content") or {})
        for name, args in _lookups(candidate).items():
            if all(call.name != name for call in said.asked):
                said.add_hosted(name, args)
        if any(get(get(part, "function_call"), "partial_args") for part in items(candidate.get("content"), "parts")):
            said.may_hide_calls("a tool call's arguments in pieces")
        _check_stop(candidate, said)
        texts.append(said.text)
    said.text = next(iter(texts), "")


def _lookups(candidate: Any) -> dict[str, Any]:
    """Gemini shows only beside its message that its own tools were used."""
    grounding, found = get(candidate, "grounding_metadata"), {}
    if queries := items(grounding, "web_search_queries") or items(grounding, "image_search_queries"):
        found["google_search"] = {"queries": queries}
    if pages := items(get(candidate, "url_context_metadata"), "url_metadata"):
        found["url_context"] = {"urls": [word(page, "retrieved_url") for page in pages]}
    sources = {source for chunk in items(grounding, "grounding_chunks") for source in chunk}
    if sources - {"maps", "retrievedContext"} and not found:
        found["google_search"] = {}
    for chunk in items(grounding, "grounding_chunks"):
        if "maps" in chunk:
            found["google_maps"] = {}
        elif (context := get(chunk, "retrieved_context")) is not None:
            found["file_search" if get(context, "file_search_store") else "retrieval"] = {}
    return found


def _read_bedrock(response: dict[str, Any], said: Said) -> None:
    said.read_reply(get(response.get("output"), "message"))
    _check_stop(response, said)


_READERS: dict[Api, Callable[[dict[str, Any], Said], None]] = {
    "chat": _read_chat,
    "responses": _read_responses,
    "anthropic": _read_anthropic,
    "gemini": _read_gemini,
    "bedrock": _read_bedrock,
}
