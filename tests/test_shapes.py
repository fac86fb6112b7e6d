"""What agents return."""

import json
from types import SimpleNamespace as Obj

import pytest

from eval_core.portable.calls import Usage
from eval_core.portable.shapes import is_error_result
from eval_core.portable.shapes.returned import read_output, read_result
from eval_core.portable.values import MAX_DEPTH, parsed

CALL = {"name": "add", "args": {"a": 1}, "result": "2", "failed": False}

OPENAI_CALL = {"id": "1", "function": {"name": "add", "arguments": '{"a": 1}'}}

RESPONSES_ITEMS = [
    {"type": "function_call", "id": "fc", "call_id": "1", "name": "add", "arguments": '{"a": 1}'},
    {"type": "function_call_output", "call_id": "1", "output": "2"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "two"}]},
]

USAGE = {"input_tokens": 5, "output_tokens": 2}


def says(*content, role="assistant", **fields):
    return {"role": role, "content": list(content), **fields}


def gemini(*parts, role="model"):
    return {"role": role, "parts": list(parts)}


def event(*parts, role="model", **fields):
    return {"author": "shop", "invocationId": "e", "content": gemini(*parts, role=role), **fields}


def named(name, /, **fields):
    """An object that only its class identifies."""
    return type(name, (Obj,), {})(**fields)


FIRST, SECOND = {"inputTokens": 2, "outputTokens": 1}, {"totalTokens": 4}
CONVERSE = [
    says({"reasoningContent": {}}, {"toolUse": {"toolUseId": "1", "name": "add", "input": {"a": 1}}}),
    says({"toolResult": {"toolUseId": "1", "status": "success", "content": [{"text": "2"}]}}, role="user"),
    says({"text": "two"}),
]
GEMINI_CALL = {"functionCall": {"name": "add", "args": {"a": 1}}, "thoughtSignature": "c2ln"}
GEMINI_RESULT = {"functionResponse": {"name": "add", "response": {"result": "2"}}}
THOUGHT = {"text": "Is it three?", "thought": True}
V4 = {"toolCallId": "1", "toolName": "add", "args": {"a": 1}}
V5 = {"toolCallId": "1", "toolName": "add", "input": {"a": 1}}
TWO, STEP = {"type": "text", "text": "two"}, {"type": "step-start"}


def strands_result(*invocations):
    traces = [Obj(message=None, children=[Obj(message=m) for m in cycle]) for cycles in invocations for cycle in cycles]
    counted = [Obj(cycles=[Obj(usage=FIRST)] * len(cycles), usage=USAGE) for cycles in invocations]
    return Obj(stop_reason="end_turn", message=CONVERSE[2], metrics=Obj(traces=traces, agent_invocations=counted))


SHAPES = {
    "function_call": {
        "messages": [
            {"role": "assistant", "content": None, "function_call": OPENAI_CALL["function"]},
            {"role": "function", "name": "add", "content": "2"},
            {"role": "assistant", "content": "two"},
        ],
        "usage": 7,
    },
    "converse": [
        {"output": {"message": CONVERSE[0]}, "stopReason": "tool_use", "usage": FIRST},
        CONVERSE[1],
        {"output": {"message": CONVERSE[2]}, "usage": SECOND},
    ],
    "strands messages": [
        {**CONVERSE[0], "metadata": {"usage": FIRST}},
        CONVERSE[1],
        {**CONVERSE[2], "metadata": {"usage": SECOND}},
    ],
    "strands result": strands_result([CONVERSE[:2], CONVERSE[2:]], [CONVERSE[:2], CONVERSE[2:]]),
    "vercel 4 messages": {
        "messages": [
            says({"type": "tool-call", **V4}),
            says({"type": "tool-result", **V4, "result": "2"}, role="tool"),
            says(TWO),
        ],
        "usage": {"promptTokens": 5, "completionTokens": 2},
    },
    "vercel 5 response": {
        "text": "two",
        "response": {
            "messages": [
                says({"type": "tool-call", **V5}),
                says({"type": "tool-result", **V5, "output": {"type": "text", "value": "2"}}, role="tool"),
                says({"type": "reasoning", "text": "Is it three?"}, TWO),
            ]
        },
        "usage": SECOND,
        "totalUsage": {"totalTokens": 7},
    },
    "vercel 4 steps": {
        "text": "two",
        "toolCalls": [],
        "steps": [
            {"toolCalls": [V4], "toolResults": [{**V4, "result": "2"}], "finishReason": "tool-calls", "usage": FIRST},
            {"text": "two", "toolCalls": [], "finishReason": "stop", "usage": SECOND},
        ],
    },
    "vercel 5 steps": {
        "steps": [
            {
                "content": [{"type": "tool-call", **V5}, {"type": "tool-result", **V5, "output": "2"}],
                "finishReason": "tool-calls",
                "usage": FIRST,
            },
            {"content": [TWO], "finishReason": "stop", "usage": SECOND},
        ],
        "usage": SECOND,
    },
    "vercel 4 ui": {
        "messages": [
            {
                "role": "assistant",
                "content": "two",
                "toolInvocations": [{**V4, "state": "result", "result": "2"}],
                "parts": [{"type": "tool-invocation", "toolInvocation": {**V4, "state": "result", "result": "2"}}, TWO],
            }
        ],
        "usage": 7,
    },
    "vercel 5 ui": {
        "role": "assistant",
        "parts": [
            STEP,
            {"type": "text", "text": "Let me add."},
            {"type": "tool-add", "toolCallId": "1", "state": "output-available", "input": {"a": 1}, "output": "2"},
            STEP,
            {"type": "data-progress", "data": 1},
            TWO,
        ],
        "metadata": {"usage": {"totalTokens": 7}},
    },
    "gemini contents": {
        "messages": [gemini(GEMINI_CALL), gemini(GEMINI_RESULT, role="user"), gemini(THOUGHT, {"text": "two"})],
        "usage": {"prompt_token_count": 4, "candidates_token_count": 2, "thoughts_token_count": 1},
    },
    "gemini stream": [
        {
            "candidates": [{"content": gemini(GEMINI_CALL), "finishReason": "STOP"}],
            "usageMetadata": {"totalTokenCount": 3},
        },
        {
            "candidates": [{"content": gemini({"text": "t"})}],
            "usageMetadata": {"totalTokenCount": 2},
            "automaticFunctionCallingHistory": [gemini(GEMINI_CALL), gemini(GEMINI_RESULT, role="user")],
        },
        {"candidates": [{"content": gemini({"text": "wo"})}], "usageMetadata": {"totalTokenCount": 4}},
    ],
    "adk json": [
        event(GEMINI_CALL, partial=True, usageMetadata={"totalTokenCount": 3}),
        event(GEMINI_CALL, usageMetadata={"totalTokenCount": 3}),
        event(GEMINI_RESULT, role="user"),
        event({"text": "t"}, partial=True),
        event({"text": "wo"}, partial=True),
        event(THOUGHT, {"text": "two"}, usageMetadata={"totalTokenCount": 4}),
        {"author": "shop", "invocationId": "e", "actions": {"stateDelta": {"done": True}}},
    ],
    "adk objects": [
        Obj(
            author="shop",
            content=Obj(role="model", parts=[Obj(text=None, function_call=Obj(id="1", name="add", args={"a": 1}))]),
            usage_metadata=Obj(total_token_count=3),
        ),
        Obj(author="shop", content=Obj(parts=[Obj(function_response=Obj(id="1", response={"result": "2"}))])),
        Obj(author="shop", content=Obj(role="model", parts=[Obj(text="two")]), usage_metadata=Obj(total_token_count=4)),
    ],
    "claude agent sdk": [
        named("SystemMessage", subtype="init", data={}),
        named("AssistantMessage", content=[named("ToolUseBlock", id="1", name="add", input={"a": 1})]),
        named("UserMessage", content=[named("ToolResultBlock", tool_use_id="1", content="2", is_error=None)]),
        named("AssistantMessage", content=[named("TextBlock", text="two")]),
        named("ResultMessage", subtype="success", is_error=False, result="two", usage=USAGE),
    ],
    "trace": {"output": "two", "tool_calls": [CALL], "usage": USAGE},
    "openai": [
        {
            "choices": [{"message": {"role": "assistant", "content": None, "tool_calls": [OPENAI_CALL]}}],
            "usage": {"prompt_tokens": 2, "completion_tokens": 1},
        },
        {"role": "tool", "tool_call_id": "1", "content": "2"},
        {
            "object": "chat.completion",
            "choices": [{"message": {"role": "assistant", "content": "two"}}],
            "usage": {"total_tokens": 4},
        },
    ],
    "responses": {"messages": RESPONSES_ITEMS, "usage": USAGE},
    "anthropic": [
        {
            "role": "assistant",
            "content": [{"type": "thinking"}, {"type": "tool_use", "id": "1", "name": "add", "input": {"a": 1}}],
            "usage": {"input_tokens": 1, "output_tokens": 1},
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "2"}]}],
        },
        Obj(
            role="assistant",
            content=[Obj(type="text", text="two")],
            usage=Obj(input_tokens=1, cache_read_input_tokens=2, output_tokens=2),
        ),
    ],
    "langgraph": {
        "messages": [
            Obj(
                type="ai",
                content=[{"type": "tool_use", "id": "1", "name": "add"}],
                tool_calls=[{"id": "1", "name": "add", "args": {"a": 1}}],
                usage_metadata={"total_tokens": 3},
            ),
            Obj(type="tool", tool_call_id="1", content="2", status="success"),
            Obj(type="ai", content="two", usage_metadata={"total_tokens": 4}),
        ]
    },
    "agents sdk": Obj(
        final_output="two", new_items=[Obj(raw_item=item) for item in RESPONSES_ITEMS], context_wrapper=Obj(usage=USAGE)
    ),
    "pydantic ai": Obj(
        output="two",
        new_messages=lambda: [
            Obj(
                kind="response",
                usage={"total_tokens": 3},
                parts=[Obj(part_kind="tool-call", tool_name="add", tool_call_id="1", args='{"a": 1}')],
            ),
            Obj(kind="request", parts=[Obj(part_kind="tool-return", tool_call_id="1", content="2")]),
            Obj(
                kind="response",
                usage={"total_tokens": 4},
                parts=[
                    Obj(part_kind="tool-call", tool_name="final_result_Sum", tool_call_id="2", args={"response": "two"})
                ],
            ),
        ],
    ),
    "smolagents": Obj(
        output="two",
        token_usage=USAGE,
        steps=[
            {"task": "x"},
            {"tool_calls": [OPENAI_CALL], "observations": "2"},
            {"tool_calls": [{"name": "final_answer"}]},
        ],
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_reads_the_same(shape):
    reply = read_result(SHAPES[shape])
    assert (reply.output, reply.usage.total_tokens) == ("two", 7)
    assert reply.gaps is None
    assert [{key: getattr(call, key) for key in CALL} for call in reply.calls] == [CALL]


@pytest.mark.parametrize(
    "result",
    [
        {"output": "x"},
        {"messages": ["saved", "sent"]},
        [{"role": "admin", "content": "x"}],
        {"role": "assistant", "content": "the last message alone"},
        Obj(output=1, token_usage=None, steps=[{"tool_calls": [{"name": "python_interpreter", "arguments": "rm()"}]}]),
    ],
)
def test_results_that_cannot_show_the_calls(result):
    assert read_result(result).calls is None


def test_a_tool_result_that_repeats_the_prompt_does_not_start_a_turn():
    messages = [
        {"role": "user", "content": "4471"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "refund", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "refunded 4471"}]},
    ]
    assert [call.name for call in read_result(messages, since_prompt="4471").calls] == ["refund"]


@pytest.mark.parametrize(
    "shape", [name for name, result in SHAPES.items() if "namespace(" not in repr(result) and "claude" not in name]
)
def test_a_commands_json_reads_the_same(shape):
    assert read_output("starting\n" + json.dumps(SHAPES[shape]) + "\n", None) == read_result(SHAPES[shape])


def test_a_command_may_print_an_entry_to_a_line():
    lines = [
        {"type": "system", "subtype": "init"},
        {"type": "assistant", "message": says({"type": "tool_use", "id": "1", "name": "add"})},
        {"type": "result", "subtype": "success", "is_error": False, "result": "two"},
    ]
    reply = read_output("\n".join(map(json.dumps, lines)), None)
    assert (reply.output, [call.name for call in reply.calls], reply.gaps) == ("two", ["add"], None)


@pytest.mark.parametrize("text", ["plain", "see [1]", '{"total": 3}', '{"level": "info"}\n{"total": 3}', "[]"])
def test_other_output_is_the_answer(text):
    assert read_output(text + "\n", None) == (text, None, None, (), None)


@pytest.mark.parametrize(
    "asks",
    [
        lambda text: says({"text": text}, role="user"),
        lambda text: gemini({"text": f"Customer: {text}"}, role="user"),
        lambda text: event({"text": text}, role="user"),
        lambda text: {"role": "user", "parts": [{"type": "text", "text": text}]},
        lambda text: {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": text}]},
    ],
)
def test_earlier_turns_are_passed_over(asks):
    messages = [asks("first"), *CONVERSE, asks("second"), says({"text": "bye"})]
    assert read_result(messages, since_prompt="second")[:2] == ("bye", ())


@pytest.mark.parametrize(
    "pieces",
    [
        [event({"text": "t"}, partial=True), event({"text": "wo"}, partial=True)],
        [Obj(type="AIMessageChunk", content="t"), Obj(type="AIMessageChunk", content="wo")],
        [{"message": {"role": "assistant", "content": text}, "done": text == "wo"} for text in ("t", "wo")],
    ],
)
def test_pieces_of_a_reply_are_joined(pieces):
    assert read_result(pieces).output == "two"


def test_a_call_in_a_stream_that_broke_off_is_seen():
    assert [call.name for call in read_result([event(GEMINI_CALL, partial=True)]).calls] == ["add"]


def test_a_providers_own_tools_are_calls():
    output = [
        {"type": "reasoning", "summary": []},
        {"type": "teleport_call", "call_id": "1", "action": {"to": "Mars"}},
        {"type": "teleport_call_output", "call_id": "1", "output": "arrived"},
        {"type": "web_search_call", "id": "2", "status": "failed"},
        {"type": "mcp_approval_request", "id": "3", "name": "wipe", "arguments": "{}"},
        {"type": "mcp_call", "id": "4", "approval_request_id": "3", "name": "wipe", "output": "gone"},
    ]
    code = gemini({"executableCode": {"code": "1/0"}}, {"codeExecutionResult": {"outcome": "OUTCOME_FAILED"}})
    grounded = {"content": code, "groundingMetadata": {"webSearchQueries": ["tides"]}}
    reply = read_result([{"object": "response", "output": output}, {"candidates": [grounded]}])
    assert reply.gaps is None
    assert [(call.name, call.args, call.result, call.failed) for call in reply.calls] == [
        ("teleport", {"to": "Mars"}, "arrived", False),
        ("web_search", None, None, True),
        ("wipe", {}, "gone", False),
        ("google_search", {"queries": ["tides"]}, None, False),
        ("code_execution", {"code": "1/0"}, None, True),
    ]


def test_results_without_ids_go_to_the_call_of_their_name():
    calls = gemini(*({"functionCall": {"name": name}} for name in "ab"))
    results = gemini(
        *({"functionResponse": {"name": name, "response": {"result": name}}} for name in "ba"), role="user"
    )
    assert [(call.name, call.result) for call in read_result([calls, results]).calls] == [("a", "a"), ("b", "b")]


def test_strands_structured_output_is_the_answer_and_no_call():
    result = strands_result([[says({"toolUse": {"toolUseId": "1", "name": "dict", "input": {}}})]])
    result.structured_output = {"total": 2}
    assert read_result(result)[:2] == ({"total": 2}, ())


MCP_ERROR = {"content": [{"type": "text", "text": "no seat"}], "isError": True}


@pytest.mark.parametrize(
    "part",
    [
        {"toolResult": {"toolUseId": "1", "status": "error", "content": [{"text": "no"}]}},
        {"type": "tool-result", "toolCallId": "1", "output": {"type": "error-text", "value": "no"}},
        {"type": "tool-result", "toolCallId": "1", "output": {"type": "execution-denied"}},
        {"type": "tool-result", "toolCallId": "1", "output": {"type": "json", "value": MCP_ERROR}},
        {"type": "tool-result", "toolCallId": "1", "result": "no", "isError": True},
        {"type": "tool-error", "toolCallId": "1", "error": {}},
        {"functionResponse": {"id": "1", "response": {"error": "no"}}},
        {"functionResponse": {"id": "1", "response": {"result": MCP_ERROR}}},
        {"type": "tool_result", "tool_use_id": "1", "content": json.dumps(MCP_ERROR)},
        {"type": "web_search_tool_result", "tool_use_id": "1", "content": {"type": "web_search_tool_result_error"}},
    ],
)
def test_failed_calls(part):
    reply = read_result([CONVERSE[0], says(part, role="user")])
    assert ([call.failed for call in reply.calls], reply.gaps) == ([True], None)


@pytest.mark.parametrize(
    ("result", "is_error"),
    [
        (MCP_ERROR, True),
        (json.dumps(MCP_ERROR), True),
        (Obj(content=[], is_error=True), True),
        ({"status": "error", "content": []}, True),
        ("Error: no seat", True),
        ({**MCP_ERROR, "isError": False}, False),
        ({"line": "disk full", "is_error": True}, False),
        ({"job": 7, "status": "error"}, False),
        ('{"isError": tr', False),
        ("Errors: 0", False),
        (None, False),
        ([1], False),
    ],
)
def test_is_error_result(result, is_error):
    assert is_error_result(result) is is_error


@pytest.mark.parametrize(
    ("usage", "read"),
    [
        ({"inputTokens": 1, "cacheReadInputTokens": 3, "cacheWriteInputTokens": 1, "outputTokens": 2}, Usage(7, 5, 2)),
        ({"promptTokenCount": 4, "toolUsePromptTokenCount": 1, "candidatesTokenCount": 2}, Usage(7, 5, 2)),
        ({"total_tokens": 9, **USAGE}, Usage(9, 5, 2)),
        ({"total_tokens": 0}, Usage(0)),
        ({"total_tokens": True}, None),
        ({"total_tokens": -1}, None),
    ],
)
def test_usage(usage, read):
    assert read_result({"output": "", "tool_calls": [], "usage": usage}).usage == read


def test_json_text_gives_only_what_a_trace_can_hold():
    assert parsed('[NaN, -Infinity, 1e999, 0.5, {"a": 1}]') == ["nan", "-inf", "inf", 0.5, {"a": 1}]
    deepest = "[" * MAX_DEPTH + "]" * MAX_DEPTH
    assert parsed(deepest) == json.loads(deepest)
    assert parsed(f"[{deepest}]") == f"[{deepest}]"
