"""Reading chat messages: OpenAI's (both APIs), Anthropic's, LangChain's and Pydantic AI's."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

from eval_core.portable.calls import ModelCall, ToolCall, Usage, total_usage
from eval_core.portable.failure import Failing
from eval_core.portable.values import parsed, plain

_ROLES = {"assistant": "assistant", "ai": "assistant", "AIMessageChunk": "assistant", "user": "user", "human": "user"}
_ROLES.update(tool="tool", function="tool", system="system", developer="system")
_CALLS = {"function_call", "custom_tool_call", "mcp_call", "tool_use", "server_tool_use", "mcp_tool_use"}
_CALLS |= {"tool-call", "builtin-tool-call"}
_RESULTS = {"function_call_output", "custom_tool_call_output", "tool_result", "mcp_tool_result"}
_RESULTS |= {"tool-return", "builtin-tool-return", "retry-prompt"}
_HOSTED_CALLS = {f"{tool}_call" for tool in ("web_search", "file_search", "code_interpreter", "image_generation")}
_HOSTED_CALLS |= {f"{tool}_call" for tool in ("computer", "shell", "local_shell", "apply_patch")}
_ITEMS = {"reasoning", "mcp_list_tools", *_CALLS, *_RESULTS, *_HOSTED_CALLS}
_BOOKKEEPING = re.compile(r"final_answer|final_result(_\w+)?")
# Chat formats have no flag for a failed call, so frameworks and hand-written loops say it in the result.
_ERROR_TEXT = re.compile(r"Error\b|An error occurred while running the tool")


def get(value: Any, *names: str) -> Any:
    """The first of these keys or attributes that is set."""
    is_mapping = isinstance(value, (dict, Mapping))
    for name in names:
        if (found := value.get(name) if is_mapping else getattr(value, name, None)) is not None:
            return found
    return None


def _has(value: Any, name: str) -> bool:
    return name in value if isinstance(value, Mapping) else hasattr(value, name)


def _word(value: Any, *names: str) -> str:
    word = get(value, *names)
    return word if isinstance(word, str) else ""


def is_message(value: Any) -> bool:
    if _word(value, "role", "type") in _ROLES:
        return _has(value, "content") or _has(value, "tool_calls")
    is_pydantic_ai = _word(value, "kind") in ("request", "response") and _has(value, "parts")
    return is_pydantic_ai or _word(value, "type") in _ITEMS or _word(value, "object") in ("chat.completion", "response")


def usage_in(usage: Any) -> Usage | None:
    if usage is None:
        return None
    read = [get(usage, "input_tokens", "prompt_tokens")]
    read += [get(usage, "cache_creation_input_tokens"), get(usage, "cache_read_input_tokens")]
    written = [get(usage, "output_tokens", "completion_tokens")]
    total = usage if isinstance(usage, (int, float)) else get(usage, "total_tokens")
    count = _count([*read, *written] if total is None else [total])
    return None if count is None else Usage(count, _count(read), _count(written))


def _count(numbers: list[Any]) -> int | None:
    counts = [number for number in numbers if isinstance(number, (int, float)) and 0 <= number < 1e15]
    return int(sum(counts)) if counts else None


def _text_of(content: Any) -> Any:
    if isinstance(content, list) and content and all(_word(part, "type").endswith("text") for part in content):
        return "".join(_word(part, "text") for part in content)
    return content


def _start_of_turn(messages: Sequence[Any], prompt: str) -> int:
    """The agent may have wrapped the prompt. Tool results also come as user messages, and may repeat it."""
    is_user = (_ROLES.get(_word(message, "role", "type")) == "user" for message in messages)
    texts = {index: _text_of(get(messages[index], "content")) for index, user in enumerate(is_user) if user}
    holding = [index for index, text in texts.items() if isinstance(text, str) and prompt in text]
    return max([index for index in holding if texts[index] == prompt] or holding, default=0)


class Transcript:
    def __init__(self) -> None:
        self.answer: str | None = None
        self.calls: list[ToolCall] = []
        self.model_calls: list[ModelCall] = []
        self.step = 0
        # Ids may repeat, or be missing, so results go to the earliest call that still has none.
        self._waiting: dict[Any, deque[int]] = defaultdict(deque)

    @property
    def usage(self) -> Usage | None:
        return total_usage(call.usage for call in self.model_calls)

    def read(self, messages: Sequence[Any], since_prompt: str | None) -> None:
        for message in messages[0 if since_prompt is None else _start_of_turn(messages, since_prompt) :]:
            self._read_message(message)

    def _read_message(self, message: Any) -> None:
        if usage := usage_in(get(message, "usage_metadata", "usage")):
            model = _word(message, "model", "model_name") or _word(get(message, "response_metadata"), "model_name")
            self.model_calls.append(ModelCall(model or None, usage))
        role = _ROLES.get(_word(message, "role", "type"))
        if _word(message, "object") == "chat.completion":
            self._read_message(get(get(message, "choices")[0], "message"))
        elif _word(message, "object") == "response":
            self.step += 1
            self.read(get(message, "output"), None)
        elif role == "tool":
            self._read_result(message)
        elif role or _has(message, "parts"):
            self._read_content(message, role == "assistant" or _word(message, "kind") == "response")
        else:
            self._read_part(message)

    def _read_content(self, message: Any, is_assistant: bool) -> None:
        self.step += 1
        content = get(message, "content", "parts", "refusal")
        parts = content if isinstance(content, (list, tuple)) else [content or ""]
        calls = [*(get(message, "tool_calls") or ()), *(get(message, "invalid_tool_calls") or ())]
        for call in calls:
            self.add_call(call)
        # LangChain repeats the provider's own call blocks in the content.
        listed = {get(call, "id") for call in calls}
        texts = [self._read_part(part) for part in parts if not listed or get(part, "call_id", "id") not in listed]
        if is_assistant and (any(texts) or not calls):
            self.answer = "".join(texts)

    def _read_part(self, part: Any) -> str:
        kind = _word(part, "part_kind", "type")
        if kind in _CALLS or kind in _HOSTED_CALLS:
            self.add_call(part, fallback_name=kind.removesuffix("_call"))
            if kind == "mcp_call":
                self._read_result(part)
        elif kind in _RESULTS:
            self._read_result(part)
        elif kind in ("text", "output_text", "refusal"):
            return _word(part, "text", "content", "refusal")
        return part if isinstance(part, str) else ""

    def _read_result(self, part: Any) -> None:
        failed = (
            bool(get(part, "is_error", "error"))
            or _word(part, "status") == "error"
            or _word(part, "part_kind") == "retry-prompt"
            or _word(part, "outcome") not in ("", "success")
        )
        identity = get(part, "tool_call_id", "tool_use_id", "call_id", "id")
        self.add_result(identity, _text_of(get(part, "content", "output", "error")), failed)
        self.step += 1

    def add_call(self, call: Any, fallback_name: str = "") -> None:
        if made := _read_call(call, self.step, fallback_name):
            self._waiting[get(call, "tool_call_id", "call_id", "id")].append(len(self.calls))
            self.calls.append(made)

    def add_result(self, identity: Any, result: Any, failed: bool) -> None:
        if self._waiting[identity]:
            index = self._waiting[identity].popleft()
            self.calls[index] = _answered(self.calls[index], result, failed)


def read_listed_call(call: Any, index: int) -> ToolCall | None:
    """An entry of a trace's `tool_calls`, which carries its own result. Those that share a `step` are parallel."""
    step, error, result = get(call, "step"), get(call, "error"), get(call, "result", "output")
    made = _read_call(call, step if isinstance(step, int) else index)
    failed = bool(error or get(call, "failed"))
    return made and _answered(made, result if result is not None or not error else error, failed)


def _read_call(call: Any, step: int, fallback_name: str = "") -> ToolCall | None:
    """None for a framework's own way to give the answer."""
    details = get(call, "function", "custom") or call
    name = call if isinstance(call, str) else _word(details, "name", "tool_name", "tool") or fallback_name
    if not name:
        raise Failing("error", "a reported tool call has no `name`", str(plain(call)))
    args = get(details, "args", "arguments", "input", "action")
    return (
        None if _BOOKKEEPING.fullmatch(name) else ToolCall(name, {} if args == "" else plain(parsed(args)), step=step)
    )


def _answered(call: ToolCall, result: Any, failed: bool) -> ToolCall:
    failed = failed or (isinstance(result, str) and bool(_ERROR_TEXT.match(result)))
    return ToolCall(call.name, call.args, plain(result), failed, answered=True, step=call.step)
