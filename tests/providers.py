"""NOT A MODEL: a scripted provider on loopback that speaks five APIs, streamed or not.

For each "stock ITEM" or "order ITEM" in the last prompt it calls that tool, if it is offered. Then it repeats what the
tools returned. It shares no code with goldgate's readers, so that it can check them.

    with providing() as provider:
        run_agent(env=provider.variables)
    assert provider.served[0].prompt == "stock apples"
"""

import base64
import itertools
import json
import re
import ssl
import struct
import sys
import threading
import time
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote

KEYS = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "not-a-real-key")
KEYS |= {"AWS_ACCESS_KEY_ID": "not-a-real-id", "AWS_SECRET_ACCESS_KEY": "not-a-real-key"}
KEYS |= {"AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true"}
HOSTS = ("api.openai.com", "api.anthropic.com", "generativelanguage.googleapis.com")
HOSTS += ("bedrock-runtime.us-east-1.amazonaws.com", "localhost", "127.0.0.1")
PATHS = {
    "chat": r"/chat/completions$",
    "responses": r"/responses$",
    "anthropic": r"/messages$|/invoke(-with-response-stream)?$",
    "gemini": r":(stream)?[gG]enerateContent$",
    "bedrock": r"/converse(-stream)?$",
}


class Served(NamedTuple):
    """A request, and what the script makes of it. `calls` are each an id, a name and arguments."""

    number: int
    api: str
    model: str
    prompt: str
    is_streamed: bool
    calls: list
    answer: str
    input_tokens: int
    output_tokens: int
    target: str
    headers: dict
    request: dict


class Trouble(NamedTuple):
    """What a hook may return. A `status` refuses the request, and `cut_after` hangs up after so many pieces."""

    status: int | None = None
    headers: dict | None = None
    body: dict | None = None
    cut_after: int | None = None
    pause: float = 0.0  # before each piece


def text_of(content):
    if isinstance(content, list):
        return "".join(map(text_of, content))
    return content.get("text") or "" if isinstance(content, dict) else content or ""


def results_in(entry):
    if entry.get("role") == "tool" and "parts" not in entry:
        return [text_of(entry["content"])]
    if entry.get("type") == "function_call_output":
        return [text_of(entry["output"])]
    results = []
    for part in (part for part in entry.get("parts") or entry.get("content") or () if isinstance(part, dict)):
        if part.get("type") == "tool_result" or "toolResult" in part:
            content = part.get("toolResult", part)["content"]
            results.append(text_of(content) or json.dumps(content))
        elif response := part.get("functionResponse") or part.get("function_response"):
            results += [
                value if isinstance(value, str) else json.dumps(value) for value in response["response"].values()
            ]
    return results


def next_move(request, entries):
    """The prompt, the calls to make, and else the answer."""
    prompt, results = "", []
    for entry in entries:
        if found := results_in(entry):
            results += found
        elif entry.get("role", "user") == "user" and (text := text_of(entry.get("parts") or entry.get("content"))):
            # smolagents gives results as the user's words.
            prompt, results = (prompt, [*results, text]) if text.startswith("Observation:") else (text, [])
    offered = re.findall(r'"name": "(\w+)"', json.dumps([request.get("tools"), request.get("toolConfig")]))
    calls = [(name, {"item": item}) for name, item in re.findall(r"(stock|order) (\w+)", prompt) if name in offered]
    if calls and not results:
        return prompt, calls, ""
    answer = " ".join(["I found:", *results])
    return (prompt, [("final_answer", {"answer": answer})], "") if "final_answer" in offered else (prompt, [], answer)


def halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def chat(served):
    """Like the four below, it returns the whole response and the events of its stream."""
    head = {"id": f"chat_{served.number}", "created": 1, "model": served.model}
    usage = {"prompt_tokens": served.input_tokens, "completion_tokens": served.output_tokens}
    usage["total_tokens"] = sum(usage.values())
    reason = "tool_calls" if served.calls else "stop"
    message = {"role": "assistant", "content": served.answer or None}
    deltas = [{"role": "assistant", "content": ""}, *({"content": half} for half in halves(served.answer))]
    for index, (identity, name, args) in enumerate(served.calls):
        call = {"id": identity, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        message.setdefault("tool_calls", []).append(call)
        pieces = [call | {"function": {"name": name, "arguments": ""}}]
        pieces += [{"function": {"arguments": half}} for half in halves(json.dumps(args))]
        deltas += [{"tool_calls": [piece | {"index": index}]} for piece in pieces]
    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
    if (served.request.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    choices = [{"index": 0, "message": message, "finish_reason": reason}]
    whole = head | {"object": "chat.completion", "choices": choices, "usage": usage}
    return whole, [*(head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks), "[DONE]"]


def responses(served):
    output = [
        {"type": "function_call", "id": f"fc_{identity}", "call_id": identity, "name": name}
        | {"arguments": json.dumps(args), "status": "completed"}
        for identity, name, args in served.calls
    ]
    part = {"type": "output_text", "text": served.answer, "annotations": []}
    message = {"type": "message", "id": f"msg_{served.number}", "role": "assistant", "status": "completed"}
    output = output or [message | {"content": [part]}]
    usage = {"input_tokens": served.input_tokens, "output_tokens": served.output_tokens}
    usage["total_tokens"] = sum(usage.values())
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    whole = {"id": f"resp_{served.number}", "object": "response", "created_at": 1, "model": served.model}
    whole |= {"status": "completed", "output": output, "usage": usage}
    whole |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    events = [("created", {"response": whole | {"status": "in_progress", "output": [], "usage": None}})]
    for index, item in enumerate(output):
        at = {"output_index": index, "item_id": item["id"]}
        if served.calls:
            events.append(("output_item.added", at | {"item": item | {"arguments": "", "status": "in_progress"}}))
            events += [("function_call_arguments.delta", at | {"delta": half}) for half in halves(item["arguments"])]
            events.append(("function_call_arguments.done", at | {"arguments": item["arguments"], "name": item["name"]}))
        else:
            at |= {"content_index": 0, "logprobs": []}
            events.append(("output_item.added", at | {"item": item | {"content": [], "status": "in_progress"}}))
            events.append(("content_part.added", at | {"part": part | {"text": ""}}))
            events += [("output_text.delta", at | {"delta": half}) for half in halves(served.answer)]
            events += [("output_text.done", at | {"text": served.answer}), ("content_part.done", at | {"part": part})]
        events.append(("output_item.done", at | {"item": item}))
    events.append(("completed", {"response": whole}))
    return whole, [{"type": f"response.{kind}", "sequence_number": n} | rest for n, (kind, rest) in enumerate(events)]


def anthropic(served):
    blocks = [
        {"type": "tool_use", "id": identity, "name": name, "input": args} for identity, name, args in served.calls
    ]
    stop = {"stop_reason": "tool_use" if blocks else "end_turn", "stop_sequence": None}
    blocks = blocks or [{"type": "text", "text": served.answer}]
    head = {"id": f"msg_{served.number}", "type": "message", "role": "assistant", "model": served.model}
    usage = {"input_tokens": served.input_tokens, "output_tokens": served.output_tokens}
    begun = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": begun}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        if served.calls:
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves(json.dumps(block["input"]))]
        else:
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": half} for half in halves(served.answer)]
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": served.output_tokens}})
    return head | stop | {"content": blocks, "usage": usage}, [*events, {"type": "message_stop"}]


def gemini(served):
    def response(parts, is_last):
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
        usage = {"promptTokenCount": served.input_tokens}
        if is_last:
            candidate["finishReason"], usage["candidatesTokenCount"] = "STOP", served.output_tokens
        usage["totalTokenCount"] = sum(usage.values())
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": served.model}

    calls = [{"functionCall": {"name": name, "args": args}} for _, name, args in served.calls]
    pieces = [calls] if calls else [[{"text": half}] for half in halves(served.answer)]
    return response(calls or [{"text": served.answer}], True), [response(each, each is pieces[-1]) for each in pieces]


def bedrock(served):
    blocks, events = [], [("messageStart", {"role": "assistant"})]
    for index, (identity, name, args) in enumerate(served.calls):
        use, at = {"toolUseId": identity, "name": name}, {"contentBlockIndex": index}
        blocks.append({"toolUse": use | {"input": args}})
        events.append(("contentBlockStart", at | {"start": {"toolUse": use}}))
        deltas = [{"toolUse": {"input": half}} for half in halves(json.dumps(args))]
        events += [*(("contentBlockDelta", at | {"delta": delta}) for delta in deltas), ("contentBlockStop", at)]
    stop = {"stopReason": "tool_use" if blocks else "end_turn"}
    if not blocks:
        blocks, at = [{"text": served.answer}], {"contentBlockIndex": 0}
        events += [("contentBlockDelta", at | {"delta": {"text": half}}) for half in halves(served.answer)]
        events.append(("contentBlockStop", at))
    usage = {"inputTokens": served.input_tokens, "outputTokens": served.output_tokens}
    metadata = {"usage": usage | {"totalTokens": sum(usage.values())}, "metrics": {"latencyMs": 1}}
    whole = {"output": {"message": {"role": "assistant", "content": blocks}}} | stop | metadata
    return whole, [*events, ("messageStop", stop), ("metadata", metadata)]


SHAPES = {shape.__name__: shape for shape in (chat, responses, anthropic, gemini, bedrock)}


def server_sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    return ((f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n").encode()


def aws_frame(kind, payload, message_type="event"):
    named = {f":{message_type}-type": kind, ":content-type": "application/json", ":message-type": message_type}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    content = headers + json.dumps(payload).encode()
    prelude = struct.pack(">II", len(content) + 16, len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + content
    return frame + struct.pack(">I", zlib.crc32(frame))


def on_the_wire(served):
    """The content type, and the pieces of the body."""
    whole, events = SHAPES[served.api](served)
    if not served.is_streamed:
        return "application/json", [json.dumps(whole).encode()]
    if served.target.endswith("-stream"):
        if served.api == "anthropic":
            events = [("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}) for event in events]
        return "application/vnd.amazon.eventstream", [aws_frame(*event) for event in events]
    if served.api == "gemini" and "alt=sse" not in served.target:
        pieces = [f"{',' if number else '['}{json.dumps(event)}\r\n".encode() for number, event in enumerate(events)]
        return "application/json", [*pieces, b"]"]
    return "text/event-stream", [server_sent(event) for event in events]


class Script:
    """The provider without its server. No two calls have the same token counts."""

    def __init__(self):
        self._numbers = itertools.count(1)
        self._stored = {}

    def serve(self, target, request, headers=None):
        """None if the target is not a model's."""
        path = unquote(target.partition("?")[0])
        if not (api := next((api for api, pattern in PATHS.items() if re.search(pattern, path)), None)):
            return None
        entries = request.get("messages") or request.get("input") or request.get("contents") or []
        entries = [{"role": "user", "content": entries}] if isinstance(entries, str) else entries
        number = next(self._numbers)
        entries = self._stored.get(request.get("previous_response_id"), []) + entries
        if api == "responses":
            self._stored[f"resp_{number}"] = entries
        prompt, moves, answer = next_move(request, entries)
        calls = [(f"call_{number}_{place}", *move) for place, move in enumerate(moves)]
        model = request.get("model") or re.search(r"/(?:models?|deployments)/(.+?)(:\w+Content$|/)", path)[1]
        is_streamed = bool(request.get("stream") or re.search(":stream|-stream$", path))
        tokens = (100 + 7 * number, 10 + number)
        return Served(number, api, model, prompt, is_streamed, calls, answer, *tokens, target, headers or {}, request)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.others.append(f"{self.command} {self.path}")
        self.send_json(200, {"object": "list", "data": []})

    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        if not (served := self.server.script.serve(self.path, json.loads(self.read_body() or "{}"), headers)):
            return self.do_GET()
        trouble = (self.server.hook and self.server.hook(served)) or Trouble()
        if isinstance(trouble, Served):
            served, trouble = trouble, Trouble()
        if trouble.status:
            self.server.refused.append(served)
            body = trouble.body or {"error": {"message": "scripted failure"}}
            return self.send_json(trouble.status, body, trouble.headers)
        self.server.served.append(served)
        content_type, pieces = on_the_wire(served)
        framing = {"Transfer-Encoding": "chunked"} if served.is_streamed else {"Content-Length": len(pieces[0])}
        self.send_head(200, {"Content-Type": content_type, **framing, **(trouble.headers or {})})
        if served.is_streamed:
            pieces = [b"%x\r\n%s\r\n" % (len(piece), piece) for piece in (*pieces, b"")]
        for piece in pieces[: trouble.cut_after]:
            if trouble.pause:
                time.sleep(trouble.pause)
            self.wfile.write(piece)
        self.close_connection |= trouble.cut_after is not None
        return None

    def read_body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def send_json(self, status, value, headers=None):
        body = json.dumps(value).encode()
        self.send_head(status, {"Content-Type": "application/json", "Content-Length": len(body), **(headers or {})})
        self.wfile.write(body)

    def send_head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


class Provider(ThreadingHTTPServer):
    """It lists the model calls that it `served` and `refused`, and the `others` of its requests."""

    request_queue_size = 256
    block_on_close = False

    def __init__(self, hook, authority, hosts):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.hook = Script(), hook
        self.served, self.refused, self.others = [], [], []
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{self.server_port}"
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert(*hosts).configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    @property
    def variables(self):
        """Those that point the clients at it, with made-up keys."""
        names = ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME")
        return KEYS | dict.fromkeys(names, self.url) | {"OPENAI_BASE_URL": f"{self.url}/v1"}

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):  # clients hang up, and refuse certificates
            super().handle_error(request, client_address)


@contextmanager
def providing(hook=None, authority=None, hosts=HOSTS):
    """`hook` gets each `Served` before it is sent, in the request's own thread, and may wait or return a `Trouble`.
    It may also return another `Served`, to be sent instead.

    With an `authority`, a `trustme.CA`, it speaks TLS under the names of the `hosts`.
    """
    with Provider(hook, authority, hosts) as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()
