"""Reading providers' requests and responses. All of them here are made up."""

import gzip
import json
import zlib

import msgspec
import pytest

from eval_core.capture.exchange import Address, Received, Sent
from eval_core.capture.formats import api_of, bodies, failure_in, is_harmless, is_telemetry, read_call
from eval_core.model.model_call import AskedCall, Message, ModelCall, OfferedTool
from eval_core.portable.calls import Usage
from eval_core.portable.refusals import is_throttle
from tests.providers import SHAPES, Script, aws_frame, on_the_wire, server_sent

CHAT, RESPONSES, ANTHROPIC = "/v1/chat/completions", "/v1/responses", "/v1/messages"
GEMINI, BEDROCK = "/v1beta/models/m:generateContent", "/model/m/converse"
AWS_STREAM = "application/vnd.amazon.eventstream"


def read(target, response=None, request=None, *, status=200, is_whole=True, headers=None):
    """A list is sent as a stream of its events."""
    if isinstance(response, list):
        response, headers = b"".join(map(server_sent, response)), {"content-type": "text/event-stream"}
    body = response if isinstance(response, bytes) else json.dumps(response).encode()
    asked = request if isinstance(request, bytes) else json.dumps(request or {}).encode()
    sent = Sent("POST", Address("localhost", 8000), target, {}, asked)
    return read_call(sent, None if response is None else Received(status, headers or {}, body, is_whole), None)


def chat(**message):
    return {"choices": [{"message": message}]}


def chunk(finish_reason=None, index=0, **delta):
    return {"choices": [{"index": index, "delta": delta, "finish_reason": finish_reason}]}


def function(name=None, arguments="", **more):
    return {"function": {"name": name, "arguments": arguments}, **more}


def gemini(*parts, **more):
    return {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP", **more}]}


def bedrock(*parts, **more):
    return {"output": {"message": {"role": "assistant", "content": parts}}, **more}


def asked(call):
    return [(each.name, each.args) for each in call.reply.calls]


@pytest.mark.parametrize(
    ("target", "api", "model"),
    [
        ("/gateway/v1/chat/completions/", "chat", None),
        ("/openai/deployments/prod/chat/completions?api-version=1", "chat", "prod"),
        ("/v1beta/openai/chat/completions", "chat", None),
        ("/openai/v1/responses", "responses", None),
        ("/v1/messages?beta=true", "anthropic", None),
        ("/messages", "anthropic", None),
        ("/v1/projects/p/locations/l/publishers/anthropic/models/c@1:streamRawPredict", "anthropic", "c@1"),
        ("/model/us.anthropic.c-v1%3A0/invoke-with-response-stream", "anthropic", "us.anthropic.c-v1:0"),
        ("/v1/projects/p/locations/l/publishers/google/models/g:streamGenerateContent?alt=sse", "gemini", "g"),
        ("/model/arn%3Aaws%3Aprofile%2Fp/converse-stream", "bedrock", "arn:aws:profile/p"),
        ("/v1/embeddings", "embeddings", None),
        ("/v1beta/models/e:batchEmbedContents", "embeddings", "e"),
        ("/v1/threads/t/messages", None, None),
        ("/v1/messages/batches", None, None),
        ("/model/meta.llama/invoke", None, "meta.llama"),
        ("/v1/images/generations?then=/chat/completions", None, None),
    ],
)
def test_the_path_tells_the_api_and_maybe_the_model(target, api, model):
    assert (api_of("POST", target), read(target).model) == (api, model)
    assert api_of("GET", target) is None
    assert not is_harmless("POST", target)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("POST /v1/traces/ingest", "telemetry"),
        ("GET /v1/models?limit=1", "harmless"),
        ("GET /v1beta/models/gemini", "harmless"),
        ("POST /v1/messages/count_tokens", "harmless"),
        ("POST /v1/responses/input_tokens", "harmless"),
        ("POST /v1/publishers/anthropic/models/count-tokens:rawPredict", "harmless"),
        ("POST /v1/moderations", "harmless"),
        ("POST /api/show", "harmless"),
        ("POST /v1/files", "harmless"),
        ("DELETE /v1/files/f", "harmless"),
        ("GET /v1/responses/resp_1", "unknown"),
        ("GET /v1/realtime?model=m", "unknown"),
        ("GET /v1/threads/t/runs/r", "unknown"),
        ("POST /v1/batches", "unknown"),
        ("POST /api/chat", "unknown"),
    ],
)
def test_what_is_surely_no_model_call(line, kind):
    request = line.split()
    assert (is_harmless(*request), is_telemetry(*request)) == (kind != "unknown", kind == "telemetry")
    assert api_of(*request) is None


PROMPT, SCHEMA = "stock apples", {"type": "object"}
TOOL, ARGS = {"name": "stock", "description": "Counts."}, {"item": "apples"}
USER = {"role": "user", "content": PROMPT}
# Each API's first request, and what the second adds to its conversation.
LOOPS = {
    CHAT: (
        {
            "messages": [{"role": "developer", "content": "Be brief."}, USER],
            "tools": [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}],
            "tool_choice": {"type": "function", "function": {"name": "stock"}},
            "stream_options": {"include_usage": True},
        },
        {"role": "assistant", "tool_calls": [function("stock", json.dumps(ARGS), id="c")]},
        {"role": "tool", "tool_call_id": "c", "content": "12"},
    ),
    RESPONSES: (
        {
            "input": [USER],
            "instructions": "Be brief.",
            "tools": [TOOL | {"type": "function", "parameters": SCHEMA}],
            "tool_choice": "required",
        },
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "stock", "arguments": json.dumps(ARGS)},
        {"type": "function_call_output", "call_id": "c", "output": "12"},
    ),
    ANTHROPIC: (
        {
            "messages": [USER],
            "system": [{"type": "text", "text": "Be brief."}],
            "tools": [TOOL | {"input_schema": SCHEMA}],
            "tool_choice": {"type": "tool", "name": "stock"},
        },
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "stock", "input": ARGS}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "12"}]},
    ),
    GEMINI: (
        {
            "contents": [{"role": "user", "parts": [{"text": PROMPT}]}],
            "systemInstruction": {"parts": [{"text": "Be brief."}]},
            "tools": [{"functionDeclarations": [TOOL | {"parameters": SCHEMA}]}],
            "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["stock"]}},
        },
        {"role": "model", "parts": [{"functionCall": {"id": "c", "name": "stock", "args": ARGS}}]},
        {"role": "user", "parts": [{"functionResponse": {"id": "c", "response": {"result": "12"}}}]},
    ),
    BEDROCK: (
        {
            "messages": [{"role": "user", "content": [{"text": PROMPT}]}],
            "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
            "toolConfig": {
                "tools": [{"toolSpec": TOOL | {"inputSchema": {"json": SCHEMA}}}],
                "toolChoice": {"any": {}},
            },
        },
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "stock", "input": ARGS}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "12"}]}}]},
    ),
}
STREAMS = {
    "chat": (CHAT, CHAT),
    "responses": (RESPONSES, RESPONSES),
    "anthropic": (ANTHROPIC, ANTHROPIC),
    "anthropic on bedrock": (ANTHROPIC, "/model/anthropic.m/invoke-with-response-stream"),
    "gemini": (GEMINI, "/v1beta/models/m:streamGenerateContent?alt=sse"),
    "gemini's array": (GEMINI, "/v1beta/models/m:streamGenerateContent"),
    "bedrock": (BEDROCK, "/model/m/converse-stream"),
}
WAYS = STREAMS | {f"whole {target}": (target, target) for target in LOOPS}


def scripted(way, is_second=False):
    """What was served, its content type and its pieces."""
    loop, target = WAYS[way]
    request, *added = LOOPS[loop]
    history, *_ = request
    request = request | {"model": "m", "stream": way in STREAMS, history: request[history] + added * is_second}
    served = Script().serve(target, request)
    return served, *on_the_wire(served)


def read_served(served, content_type, pieces, is_whole=True):
    headers = {"content-type": content_type}
    return read(served.target, b"".join(pieces), served.request, headers=headers, is_whole=is_whole)


@pytest.mark.parametrize("way", WAYS)
def test_a_tool_loop_reads_the_same_in_every_api(way):
    first, second = read_served(*scripted(way)), read_served(*scripted(way, is_second=True))
    assert asked(first) == [("stock", ARGS)]
    assert second.reply == Message("assistant", "I found: 12")
    assert second.messages == (
        Message("user", PROMPT),
        Message("assistant", calls=(AskedCall("stock", ARGS, "c"),)),
        Message("tool", call_id="c", result="12"),
    )
    for call in (first, second):
        assert (call.system, call.forced_tool, call.host) == ("Be brief.", "stock", "localhost:8000")
        assert call.tools == (OfferedTool("stock", "Counts.", SCHEMA),)
        assert (call.usage, call.status, call.unread, call.failure) == (Usage(118, 107, 11), 200, "", None)
        assert "Counts." not in str(call.settings)
        assert call.settings["stream"] is (way in STREAMS)


@pytest.mark.parametrize("way", WAYS)
def test_a_reply_cut_at_any_byte_is_whole_or_says_that_it_is_not(way):
    served, content_type, pieces = scripted(way, is_second=True)
    body = b"".join(pieces)
    for end in range(0, len(body), 23):
        hung_up = read_served(served, content_type, [body[:end]], is_whole=False)
        ended = read_served(served, content_type, [body[:end]])
        assert hung_up.failure is None
        assert hung_up.usage in (None, Usage(118, 107, 11))
        if hung_up.unread:
            assert hung_up.unread == "an end that was cut off"
            assert ended.failure.kind == "outage" if way in STREAMS and end else ended.unread or ended.failure
        else:
            assert hung_up.reply.text == "I found: 12"
    assert read_served(served, content_type, pieces, is_whole=False) == read_served(served, content_type, pieces)


@pytest.mark.parametrize(("way", "pieces"), [("chat", 3), ("responses", 3), ("anthropic", 4), ("bedrock", 3)])
def test_half_a_call_keeps_its_name(way, pieces):
    served, content_type, stream = scripted(way)
    call = read_served(served, content_type, stream[:pieces], is_whole=False)
    assert (asked(call), call.usage, call.unread) == ([("stock", '{"item": ')], None, "an end that was cut off")


def test_server_sent_events_in_all_their_spellings():
    body = (
        b'\xef\xbb\xbf: waiting\r\n\r\nid: 1\r\ndata:{"choices":\r\n'
        b'data: [{"delta": {"content": "a\xe2\x80\xa8"}}]}\r\n\r\n'
        b'retry: 5\r\rdata: {"choices": [{"delta": {"content": "b"}}]}\n\n\ndata: [DONE]'
    )
    call = read(CHAT, body)
    assert (call.reply.text, call.unread, call.failure, call.usage) == ("a\u2028b", "", None, None)


@pytest.mark.parametrize(
    "pieces",
    [
        [function("a", id="1", index=0), function("b", "{}", id="2", index=1), function(None, '{"x": 1}', index=0)],
        [function("a", '{"x": 1}', id="1", index=0), function("b", "{}", id="2", index=0)],
        [function("a", '{"x": 1}', id="", index=0), function("b", "", id="", index=0)],
        [function("a", '{"x"', id="1"), function("b", id="2"), function(None, ": 1}", id="1")],
        [function("a", '{"x"', id="1", index=0), function("a", ": 1}", id="1", index=0), function("b", index=1)],
    ],
    ids=["interleaved", "one index", "no ids", "no indexes", "names repeated"],
)
def test_streamed_calls_are_kept_apart(pieces):
    call = read(CHAT, [*(chunk(tool_calls=[piece]) for piece in pieces), chunk("tool_calls")])
    assert asked(call) == [("a", {"x": 1}), ("b", {})]


def test_a_block_is_not_lost_when_its_index_is_used_again():
    starts = [{"type": "tool_use", "name": name, "input": {}} for name in "ab"]
    events = [{"type": "content_block_start", "index": 0, "content_block": block} for block in starts]
    assert asked(read(ANTHROPIC, [*events, {"type": "message_stop"}])) == [("a", {}), ("b", {})]


def test_the_first_choice_gives_the_text_and_all_give_their_calls():
    first, second = {"content": "one"}, {"content": "two", "tool_calls": [function("a")]}
    whole = {"choices": [{"message": first}, {"message": second}]}
    for response in (whole, [chunk("stop", **first), chunk("stop", index=1, **second)]):
        assert read(CHAT, response).reply == Message("assistant", "one", (AskedCall("a", {}),))
    assert read(CHAT, [chunk("stop", **first), chunk(index=1, **second)], is_whole=False).unread


def output(*items):
    return {"status": "completed", "output": items}


CODE = {"type": "server_tool_use", "id": "s", "name": "code_execution", "input": {"code": "1"}}
CODE_FAILED = {"type": "code_execution_tool_result_error"}
CODE_RESULT = {"type": "code_execution_tool_result", "tool_use_id": "s", "content": CODE_FAILED}
CALLS = [
    (CHAT, chat(function_call={"name": "a", "arguments": "{oops"}), AskedCall("a", "{oops")),
    (CHAT, chat(tool_calls=[function("a")], function_call={"name": "a"}), AskedCall("a", {})),
    (CHAT, chat(tool_calls=[function("a")], function_call={"name": "", "arguments": ""}), AskedCall("a", {})),
    (CHAT, chat(tool_calls=[{"type": "custom", "custom": {"name": "a", "input": "ls"}}]), AskedCall("a", "ls")),
    (CHAT, chat(tool_calls=[function("final_answer")]), AskedCall("final_answer", {})),
    (CHAT, chat(annotations=[{"type": "url_citation"}]), AskedCall("web_search", {}, hosted=True)),
    (
        RESPONSES,
        output({"type": "web_search_call", "id": "w", "action": {"query": "q"}}),
        AskedCall("web_search", {"query": "q"}, "w", hosted=True),
    ),
    (
        RESPONSES,
        output({"type": "mcp_call", "id": "m", "name": "a", "arguments": "{}", "error": "down"}),
        AskedCall("a", {}, "m", hosted=True, result="down", failed=True),
    ),
    (RESPONSES, output({"type": "mcp_approval_request", "id": "m", "name": "a"}), AskedCall("a", {}, "m")),
    (
        RESPONSES,
        output({"type": "apply_patch_call", "call_id": "c", "status": "completed", "operation": {"path": "f"}}),
        AskedCall("apply_patch", {"operation": {"path": "f"}}, "c"),
    ),
    (RESPONSES, output({"type": "computer_call", "action": {"x": 1}}), AskedCall("computer", {"x": 1})),
    (
        RESPONSES,
        output({"type": "shell_call", "call_id": "c"}, {"type": "shell_call_output", "call_id": "c", "output": "ok"}),
        AskedCall("shell", {}, "c", hosted=True, result="ok"),
    ),
    (
        RESPONSES,
        output({"type": "tool_search_call", "id": "1"}, {"type": "tool_search_output", "id": "2", "tools": [TOOL]}),
        AskedCall("tool_search", {}, "1", hosted=True, result=["stock"]),
    ),
    (
        RESPONSES,
        output({"type": "image_generation_call", "id": "i", "action": "edit", "result": "QUJD"}),
        AskedCall("image_generation", {"action": "edit"}, "i", hosted=True, result="[image, 3 bytes]"),
    ),
    (
        ANTHROPIC,
        {"content": [CODE, CODE_RESULT]},
        AskedCall("code_execution", {"code": "1"}, "s", hosted=True, result=CODE_FAILED, failed=True),
    ),
    (
        GEMINI,
        gemini({"executableCode": {"code": "1"}}, {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "1"}}),
        AskedCall("code_execution", {"code": "1"}, hosted=True, result="1"),
    ),
    (
        GEMINI,
        [gemini(groundingMetadata={"webSearchQueries": ["q"]}), gemini(groundingMetadata={"groundingSupports": [{}]})],
        AskedCall("google_search", {"queries": ["q"]}, hosted=True),
    ),
    (
        GEMINI,
        gemini({"toolCall": {"toolType": "GOOGLE_SEARCH_WEB"}}, groundingMetadata={"groundingChunks": [{"web": {}}]}),
        AskedCall("google_search", {}, hosted=True),
    ),
    (
        GEMINI,
        gemini(urlContextMetadata={"urlMetadata": [{"retrievedUrl": "u"}]}),
        AskedCall("url_context", {"urls": ["u"]}, hosted=True),
    ),
    (BEDROCK, bedrock({"toolUse": {"name": "a", "type": "server_tool_use"}}), AskedCall("a", {}, hosted=True)),
]


@pytest.mark.parametrize(("target", "response", "expected"), CALLS)
def test_every_kind_of_call(target, response, expected):
    call = read(target, response)
    assert (call.reply.calls, call.unread) == ((expected,), "")


BLOCK = {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
NOVEL_DELTA = {"type": "content_block_delta", "index": 0, "delta": {"type": "novel_delta"}}
ADDED = {"type": "response.output_item.added", "output_index": 0, "item": {"type": "function_call", "name": "a"}}


def test_a_last_event_without_the_items_leaves_those_that_were_streamed():
    assert asked(read(RESPONSES, [ADDED, {"type": "response.completed", "response": output()}])) == [("a", {})]


@pytest.mark.parametrize(
    ("target", "response", "unread"),
    [
        (CHAT, b"<html>", "a body that could not be read as JSON"),
        (CHAT, {"answer": "hi"}, "no list of `choices`"),
        (CHAT, chat(tool_calls=[function()]), "a nameless tool call with `function`"),
        (CHAT, chat(tool_calls=function("a")), "the field `tool_calls` of a message"),
        (CHAT, chat(executed_tools=[{"type": "search"}]), "the field `executed_tools` of a message"),
        (CHAT, {"choices": [{"message": {}, "tool_calls": [function("a")]}]}, "calls outside its message"),
        (
            CHAT,
            [{"choices": [{"delta": {}, "message": {"tool_calls": [function("a")]}}]}, "[DONE]"],
            "calls beside those of its stream",
        ),
        (CHAT, [chunk("tool_calls")], "a tool call that it does not show (`tool_calls`)"),
        (CHAT, ["{oops", chunk("stop")], "an event that could not be read"),
        (CHAT, [{"event": "novel"}], "an event of type `novel`"),
        (RESPONSES, output({"type": "hologram"}), "an item of type `hologram`"),
        (RESPONSES, {"status": "queued", "output": []}, "work that goes on in the background"),
        (
            RESPONSES,
            [ADDED, {"type": "response.completed", "response": output({"type": "reasoning"})}],
            "a streamed call that its last event lacks",
        ),
        (ANTHROPIC, {"content": [{"type": "hologram"}]}, "a part of type `hologram`"),
        (ANTHROPIC, {"content": [CODE_RESULT]}, "a tool's result without its call"),
        (ANTHROPIC, [{"type": "novel"}, {"type": "message_stop"}], "an event of type `novel`"),
        (ANTHROPIC, [BLOCK, NOVEL_DELTA, {"type": "message_stop"}], "a piece of an unknown type"),
        (GEMINI, gemini({"functionCall": {"name": "a", "partialArgs": [{}]}}), "a tool call's arguments in pieces"),
        (GEMINI, gemini({"hologram": {}}), "a part with `hologram`"),
        (GEMINI, gemini({"inlineData": {"data": "QUJD"}, "novel": 1}), "a part with `inlineData`, `novel`"),
        (GEMINI, gemini(finishReason="MALFORMED_FUNCTION_CALL"), "a tool call that it does not show"),
        (GEMINI, {"candidates": [{"content": {"parts": {"functionCall": {}}}}]}, "a message that could not be read"),
        (BEDROCK, {"output": {}}, "a message that could not be read"),
        ("/v1/novel", {}, "a format that is not known"),
    ],
)
def test_what_could_hide_a_call_is_named(target, response, unread):
    call = read(target, response)
    assert call.unread.startswith(unread)
    assert call.failure is None


def test_a_message_that_begins_after_a_whole_one_must_end_too():
    events = [{"type": "message_stop"}, {"type": "message_start", "message": {}}]
    assert read(ANTHROPIC, events, is_whole=False).unread == "an end that was cut off"


def test_a_damaged_aws_frame_is_unread():
    stop = aws_frame("messageStop", {})
    call = read(BEDROCK, stop + b"\xff" + stop[1:], headers={"content-type": AWS_STREAM})
    assert call.unread == "an event that could not be read"


def test_a_prompt_that_gemini_blocked_is_an_empty_reply():
    call = read(GEMINI, [{"promptFeedback": {"blockReason": "SAFETY"}}])
    assert (call.reply, call.unread, call.failure) == (Message("assistant"), "", None)


def test_a_search_result_is_kept_without_its_ciphertext():
    page = {"type": "web_search_result", "url": "u"}
    result = CODE_RESULT | {"content": [page | {"encrypted_content": "QUJD"}]}
    assert read(ANTHROPIC, {"content": [CODE, result]}).reply.calls[0].result == [page]


def test_a_hosted_result_may_answer_a_call_of_an_earlier_reply():
    request = {"messages": [{"role": "assistant", "content": [CODE]}]}
    assert read(ANTHROPIC, {"content": [CODE_RESULT]}, request).unread == ""


def test_a_request_that_cannot_be_read_leaves_the_reply_readable():
    call = read(CHAT, chat(tool_calls=[function("a")]), b"\xff")
    assert (asked(call), call.unread) == ([("a", {})], "a request that could not be read")


@pytest.mark.parametrize(
    ("target", "response"),
    [
        (CHAT, chat(content="said", reasoning_content="thought")),
        (CHAT, chat(content=None, refusal="said")),
        (CHAT, [chunk(content=[{"type": "thinking", "thinking": "thought"}]), chunk("stop", content="said")]),
        (
            RESPONSES,
            output({"type": "reasoning", "content": [{"text": "thought"}]}, {"type": "message", "content": "said"}),
        ),
        (ANTHROPIC, {"content": [{"type": "thinking", "thinking": "thought"}, {"type": "text", "text": "said"}]}),
        (GEMINI, gemini({"text": "thought", "thought": True}, {"text": "said"})),
        (BEDROCK, bedrock({"reasoningContent": {"reasoningText": {"text": "thought"}}}, {"text": "said"})),
    ],
)
def test_reasoning_is_not_the_text(target, response):
    call = read(target, response)
    assert (call.reply.text, call.unread) == ("said", "")


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 17}, Usage(17, 10, 7)),
        ({"prompt_tokens": 10, "completion_tokens": 2, "cache_read_input_tokens": 8}, Usage(12, 10, 2)),
        (
            {"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300, "output_tokens": 4},
            Usage(325, 321, 4),
        ),
        ({"inputTokens": 1, "cacheReadInputTokens": 20, "outputTokens": 4, "totalTokens": 25}, Usage(25, 21, 4)),
        ({"promptTokenCount": 9, "thoughtsTokenCount": 5, "totalTokenCount": 14}, Usage(14, 9, 5)),
        ({"input_tokens": 1, "iterations": [{"input_tokens": 30, "output_tokens": 2}] * 2}, Usage(64, 60, 4)),
        ({"total_tokens": 7}, Usage(7)),
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, None),
        ({"prompt_tokens": 10}, None),
        ({"prompt_tokens": "10", "completion_tokens": -1}, None),
        (None, None),
    ],
)
def test_usage_has_the_cache_and_the_thoughts(usage, expected):
    assert read(CHAT, chat(content="") | {"usage": usage}).usage == expected


def test_embeddings_keep_only_the_model_and_the_usage():
    call = read("/v1/embeddings", {"usage": {"prompt_tokens": 5}}, {"model": "e", "input": "private"})
    assert call == ModelCall("embeddings", "localhost:8000", "e", usage=Usage(5, 5, 0), status=200)
    assert read("/v1/embeddings", b"?").unread == ""


@pytest.mark.parametrize(
    ("entry", "result", "failed"),
    [
        ({"role": "tool", "content": "Error: no"}, "Error: no", True),
        ({"role": "function", "name": "a", "content": "fine"}, "fine", False),
        ({"role": "user", "content": [{"type": "tool_result", "content": "no", "is_error": True}]}, "no", True),
        ({"parts": [{"functionResponse": {"name": "a", "response": {"error": "no"}}}]}, {"error": "no"}, True),
        ({"content": [{"toolResult": {"status": "error", "content": [{"json": {"n": 1}}]}}]}, {"n": 1}, True),
        (
            {"type": "computer_call_output", "output": {"type": "computer_screenshot", "file_id": "f"}},
            "[screenshot]",
            False,
        ),
        ({"role": "tool", "content": [{"type": "file", "name": "f"}]}, [{"type": "file", "name": "f"}], False),
    ],
)
def test_a_result_and_whether_it_failed(entry, result, failed):
    (message,) = read(CHAT, request={"messages": [entry]}).messages
    assert (message.role, message.result, message.failed) == ("tool", result, failed)


def test_the_calls_of_one_reply_in_responses_are_one_message():
    calls = [{"type": "function_call", "name": name} for name in "ab"]
    _, reply = read(RESPONSES, request={"input": [USER, {"type": "reasoning"}, *calls]}).messages
    assert [call.name for call in reply.calls] == ["a", "b"]
    assert read(RESPONSES, request={"input": "hi"}).messages == (Message("user", "hi"),)


@pytest.mark.parametrize(
    ("part", "shown"),
    [
        ({"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}, "[image/png, 3 bytes]"),
        ({"type": "image_url", "image_url": {"url": "https://example.com/a?signature=QUJD"}}, "[image]"),
        ({"type": "input_image", "image_url": "data:image/png;base64,QUJD"}, "[image/png, 3 bytes]"),
        ({"type": "input_audio", "input_audio": {"data": "QUJD", "format": "wav"}}, "[audio/wav, 3 bytes]"),
        ({"type": "file", "file": {"file_data": "data:application/pdf;base64,QUJD"}}, "[application/pdf, 3 bytes]"),
        ({"type": "image", "source": {"media_type": "image/gif", "data": "QUJD"}}, "[image/gif, 3 bytes]"),
        ({"inlineData": {"mimeType": "video/mp4", "data": "QUJD"}}, "[video/mp4, 3 bytes]"),
        ({"image": {"format": "png", "source": {"bytes": "QUJD"}}}, "[image/png, 3 bytes]"),
    ],
)
def test_media_are_named_and_not_kept(part, shown):
    entries = [{"role": role, "content": [part]} for role in ("user", "tool")]
    call = read(CHAT, request={"messages": entries, "prompt": {"variables": {"picture": part}}})
    assert (call.messages[0].text, call.messages[1].result) == (shown, [shown])
    assert "QUJD" not in str(call)


def test_no_credential_is_kept():
    server = {"name": "s", "url": "https://me:SECRET@mcp.example/SECRET?key=SECRET", "authorization_token": "SECRET"}
    tool = {"type": "mcp", "server_label": "shop", "authorization": "SECRET", "headers": {"X-Any": "SECRET"}}
    kept = {"max_tokens": 5, "response_format": {"json_schema": {"properties": {"password": {}}}}}
    request = {"mcp_servers": [server], "tools": [tool], "api_key": "SECRET", "extraHeaders": {"a": "SECRET"}, **kept}
    echo, quote = {"detail": [{"input": request}]}, {"error": {"message": "Incorrect API key provided: SECRET"}}
    for response, status in ((echo, 422), (quote, 401)):
        call = read(f"{RESPONSES}?key=SECRET", response, request, status=status)
        assert "SECRET" not in str(call)
    assert call.settings == {"mcp_servers": [{"name": "s", "url": "https://mcp.example"}], **kept}
    assert call.tools == (OfferedTool("mcp", "shop"),)


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("Deflate", lambda body: zlib.compress(body)[2:-4])],
)
def test_compressed_bodies(encoding, pack, monkeypatch):
    headers = {"content-encoding": encoding}
    sent = Sent("POST", Address("localhost", 80), CHAT, headers, pack(b'{"model": "m"}'))
    received = Received(200, headers, pack(json.dumps(chat(content="a" * 2000)).encode()))
    call = read_call(sent, received, None)
    assert (call.model, call.reply.text) == ("m", "a" * 2000)
    monkeypatch.setattr(bodies, "MAX_BODY_BYTES", 1000)
    assert read_call(sent, received, None).unread.startswith("more than")


def test_an_unknown_encoding_is_unread():
    assert read(CHAT, b"?", headers={"content-encoding": "br"}).unread == "the encoding `br`"


def error(**fields):
    return {"error": {"message": "why", **fields}}


@pytest.mark.parametrize(
    ("status", "body", "headers", "kind", "wait"),
    [
        (429, error(), {"retry-after": "2"}, "throttle", 2),
        (429, error(), {"retry-after": "2", "retry-after-ms": "1500"}, "throttle", 1.5),
        (429, [error(details=[{"retryDelay": "7s"}])], {}, "throttle", 7),
        (429, error(code="insufficient_quota"), {}, "error", None),
        (400, {"message": "why"}, {"x-amzn-errortype": "ThrottlingException:x"}, "throttle", None),
        (424, {"message": "why"}, {"x-amzn-errortype": "ModelErrorException"}, "outage", None),
        (503, "", {"retry-after": "Fri, 01 Jan 2027 00:00:09 GMT", "date": "1 Jan 2027 00:00:00 GMT"}, "outage", 9),
        (529, error(), {"retry-after": "soon"}, "outage", None),
        (401, error(), {}, "error", None),
        (400, error(details=[{"reason": "API_KEY_INVALID"}]), {}, "error", None),
        (400, error(message="Your credit balance is too low"), {}, "error", None),
        (400, error(code="context_length_exceeded"), {}, None, None),
        (404, {"message": "why"}, {}, None, None),
    ],
)
def test_whose_fault_a_refusal_is(status, body, headers, kind, wait):
    failure = failure_in(Received(status, headers, json.dumps(body).encode()))
    assert (failure and ("throttle" if is_throttle(failure) else failure.kind)) == kind
    assert (failure and failure.retry_after) == wait
    call = read(CHAT, json.dumps(body).encode(), status=status, headers=headers)
    assert (call.status, call.failure, call.reply, call.unread) == (status, failure, None, "")
    assert call.complaint == ("" if kind else "why")


@pytest.mark.parametrize(
    ("target", "response", "kind"),
    [
        (CHAT, [chunk(content="a"), error(type="server_error"), "[DONE]"], "outage"),
        (CHAT, [chunk("error")], "outage"),
        (CHAT, b"event: error\ndata: it broke\n\n", "outage"),
        (CHAT, error(code=429), "throttle"),
        (CHAT, [error(code="context_length_exceeded")], None),
        (RESPONSES, [{"type": "error", "code": "rate_limit_exceeded"}], "throttle"),
        (RESPONSES, [{"type": "response.failed", "response": error(code="server_error")}], "outage"),
        (RESPONSES, [{"type": "response.failed", "response": error(code="invalid_prompt")}], None),
        (ANTHROPIC, [{"type": "error"} | error(type="overloaded_error")], "outage"),
        (GEMINI, server_sent(gemini({"text": "a"})) + json.dumps(error(code=503), indent=1).encode(), "outage"),
        (BEDROCK, aws_frame("throttlingException", {"message": "why"}, "exception"), "throttle"),
        (BEDROCK, aws_frame("validationException", {"message": "why"}, "exception"), None),
    ],
)
def test_an_error_in_what_began_as_a_success(target, response, kind):
    call = read(target, response, headers={"content-type": AWS_STREAM} if target == BEDROCK else None)
    assert (call.failure and ("throttle" if is_throttle(call.failure) else call.failure.kind)) == kind
    assert (call.complaint, call.unread) == ("" if kind else "why", "")


def test_a_call_that_the_provider_refused_is_unread():
    refusal = error(code="tool_use_failed")
    assert read(CHAT, refusal, status=400).unread == read(CHAT, [refusal]).unread != ""


def test_with_no_response_there_is_only_the_request():
    call = read(CHAT, request={"messages": [USER]})
    assert call == ModelCall("chat", "localhost:8000", messages=(Message("user", PROMPT),))


def misshapen(value):
    """The value with each of its parts, in turn, of another type."""
    yield from (None, 1, "x", [None], {"type": []})
    if isinstance(value, dict):
        yield from (value | {name: other} for name, item in value.items() for other in misshapen(item))
    elif isinstance(value, (list, tuple)):
        yield from (
            [*value[:at], other, *value[at + 1 :]] for at, item in enumerate(value) for other in misshapen(item)
        )


def test_json_of_any_shape_gives_a_call_that_can_be_stored():
    calls = [read(target, json.dumps(other).encode()) for target, response, _ in CALLS for other in misshapen(response)]
    for way in ("chat", "responses", "anthropic", "gemini"):
        served, *_ = scripted(way)
        for events in misshapen(SHAPES[served.api](served)[1]):
            lines = [f"data: {json.dumps(event)}\n\n" for event in events] if isinstance(events, list) else []
            calls.append(read(served.target, "".join(lines).encode()))
    calls += [read(target, {}, other) for target, (request, *_) in LOOPS.items() for other in misshapen(request)]
    calls += [read(CHAT, json.dumps(other).encode(), status=400) for other in misshapen(error(code="c"))]
    assert len(calls) > 1000
    assert msgspec.json.decode(msgspec.json.encode(calls), type=list[ModelCall]) == calls


def test_json_that_only_lenient_parsers_take():
    call = read(CHAT, b'{"n": NaN, "choices": [{"message": {"content": "a\\ud83d \xff"}}]}')
    assert (call.reply.text, call.unread) == ("a? \ufffd", "")


@pytest.mark.parametrize("depth", [150, 100_000])
def test_json_that_is_too_deep_to_store(depth):
    deep = "[" * depth + "]" * depth
    assert asked(read(CHAT, chat(tool_calls=[function("a", deep)]))) == [("a", deep)]
    assert read(CHAT, b'{"choices": [], "x": %s}' % deep.encode()).unread
