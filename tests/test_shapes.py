"""What agents return."""

from types import SimpleNamespace as Obj

import pytest

from eval_core.portable.shapes.returned import read_result

CALL = {"name": "add", "args": {"a": 1}, "result": "2", "failed": False}

OPENAI_CALL = {"id": "1", "function": {"name": "add", "arguments": '{"a": 1}'}}

RESPONSES_ITEMS = [
    {"type": "function_call", "id": "fc", "call_id": "1", "name": "add", "arguments": '{"a": 1}'},
    {"type": "function_call_output", "call_id": "1", "output": "2"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "two"}]},
]

USAGE = {"input_tokens": 5, "output_tokens": 2}

SHAPES = {
    "trace": {"output": "two", "tool_calls": [CALL], "usage": USAGE},
    "openai": [
        {"role": "assistant", "content": None, "tool_calls": [OPENAI_CALL]},
        {"role": "tool", "tool_call_id": "1", "content": "2"},
        {
            "object": "chat.completion",
            "choices": [{"message": {"role": "assistant", "content": "two"}}],
            "usage": USAGE,
        },
    ],
    "responses": {"messages": RESPONSES_ITEMS, "usage": USAGE},
    "anthropic": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "add", "input": {"a": 1}}]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "2"}]}],
        },
        Obj(
            role="assistant",
            content=[Obj(type="text", text="two")],
            usage=Obj(input_tokens=1, cache_read_input_tokens=4, output_tokens=2),
        ),
    ],
    "langgraph": {
        "messages": [
            Obj(
                type="ai",
                content=[{"type": "tool_use", "id": "1", "name": "add"}],
                tool_calls=[{"id": "1", "name": "add", "args": {"a": 1}}],
            ),
            Obj(type="tool", tool_call_id="1", content="2", status="success"),
            Obj(type="ai", content="two", usage_metadata=USAGE),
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
                usage=USAGE,
                parts=[Obj(part_kind="tool-call", tool_name="add", tool_call_id="1", args='{"a": 1}')],
            ),
            Obj(kind="request", parts=[Obj(part_kind="tool-return", tool_call_id="1", content="2")]),
            Obj(
                kind="response",
                parts=[Obj(part_kind="tool-call", tool_name="final_result_Sum", tool_call_id="2", args={})],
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
