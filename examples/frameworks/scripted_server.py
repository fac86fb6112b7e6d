"""NOT A MODEL: a loopback server that speaks OpenAI's and Anthropic's chat APIs from a script.

For each "stock ITEM" or "order ITEM" in the prompt it calls that tool, and then it repeats what the tools returned.
"""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def text_of(content):
    if isinstance(content, list):
        return " ".join(part.get("text") or text_of(part.get("content")) for part in content)
    return content or ""


def next_move(request, forgets):
    """The calls to make, or else the answer."""
    messages = [message for message in request["messages"] if message["role"] != "system"]
    calls = [
        (name, {"item": item}) for name, item in re.findall(r"(stock|order) (\w+)", text_of(messages[0]["content"]))
    ]
    calls = [call for call in calls if call[0] not in forgets]
    if calls and len(messages) == 1:
        return calls, None
    answer = "I found: " + " ".join(text_of(message.get("content")) for message in messages[2:])
    if '"final_answer"' in json.dumps(request.get("tools")):
        return [("final_answer", {"answer": answer})], None
    return [], answer


def openai_reply(calls, answer):
    listed = [
        {"id": f"call_{name}_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for n, (name, arguments) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": answer, "tool_calls": listed or None}
    return {
        "id": "reply",
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": 15, "completion_tokens": 5, "total_tokens": 20},
    }


def anthropic_reply(calls, answer):
    blocks = [
        {"type": "tool_use", "id": f"use_{n}", "name": name, "input": args} for n, (name, args) in enumerate(calls)
    ]
    return {
        "id": "reply",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": blocks or [{"type": "text", "text": answer}],
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": 15, "output_tokens": 5},
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        shape = anthropic_reply if self.path.endswith("/messages") else openai_reply
        failure = {"error": {"message": "scripted failure"}}
        body = json.dumps(shape(*next_move(request, self.server.forgets)) if self.server.status == 200 else failure)
        self.send_response(self.server.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After", "0.01")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving(forgets=(), status=200):
    """Yields the environment variables that point the clients at it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.forgets, server.status = forgets, status
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield {
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_KEY": "not-a-real-key",
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "not-a-real-key",
        }
        server.shutdown()
