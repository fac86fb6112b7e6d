"""A loopback provider with every kind of trouble. The first part of a request's path says which."""

import json
import socket
import struct
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def openai_error(kind, code=None, message="Made up."):
    return {"error": {"message": message, "type": kind, "code": code, "param": None}}


def anthropic_error(kind, message="Made up."):
    return {"type": "error", "error": {"type": kind, "message": message}}


def google_error(status, name, message="Made up.", **more):
    return {"error": {"code": status, "status": name, "message": message, **more}}


def whole(status, body, **headers):
    return status, {"Content-Type": "application/json", **headers}, json.dumps(body).encode()


def aws(status, code):
    return whole(status, {"message": "Made up."}, **{"x-amzn-ErrorType": code})


def events(*named):
    text = "".join((f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n" for name, data in named)
    return 200, {"Content-Type": "text/event-stream"}, text.encode()


def aws_event(code):
    fields = {":message-type": "exception", ":exception-type": code, ":content-type": "application/json"}
    head = b"".join(
        bytes([len(k)]) + k.encode() + struct.pack(">BH", 7, len(v)) + v.encode() for k, v in fields.items()
    )
    body = b'{"message": "Made up."}'
    message = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message += struct.pack(">I", zlib.crc32(message)) + head + body
    return 200, {"Content-Type": "application/vnd.amazon.eventstream"}, message + struct.pack(">I", zlib.crc32(message))


def responses_stream(code, as_event=False):
    response = {"id": "r", "object": "response", "created_at": 1, "model": "m", "output": [], "tools": []}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "status": "in_progress"}
    error = {"code": code, "message": "Made up."}
    failed = {"type": "response.failed", "response": response | {"status": "failed", "error": error}}
    sent = [{"type": "response.created", "response": response}, {"type": "error", **error} if as_event else failed]
    return events(*((event["type"], event | {"sequence_number": n}) for n, event in enumerate(sent)))


REPLIES = {
    "400": whole(400, openai_error("invalid_request_error")),
    "402": whole(402, openai_error("payment_required")),
    "429": whole(429, openai_error("requests", "rate_limit_exceeded")),
    "503": whole(503, openai_error("server_error")),
    "no_quota": whole(429, openai_error("insufficient_quota", "insufficient_quota")),
    "low_balance": whole(400, anthropic_error("invalid_request_error", "Your credit balance is too low.")),
    "openai_stream": events((None, openai_error("server_error"))),
    "openai_stream_own": events((None, openai_error("invalid_request_error", "context_length_exceeded"))),
    "responses_failed": responses_stream("server_error"),
    "responses_error": responses_stream("server_error", as_event=True),
    "responses_limit": responses_stream("rate_limit_exceeded", as_event=True),
    "responses_own": responses_stream("invalid_prompt"),
    "anthropic_stream": events(("error", anthropic_error("overloaded_error"))),
    "anthropic_stream_own": events(("error", anthropic_error("invalid_request_error"))),
    "google_400": whole(400, google_error(400, "INVALID_ARGUMENT")),
    "google_key": whole(400, google_error(400, "INVALID_ARGUMENT", details=[{"reason": "API_KEY_INVALID"}])),
    "google_429": whole(429, google_error(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota.")),
    "google_stream": events((None, google_error(503, "UNAVAILABLE"))),
    "aws_400": aws(400, "ValidationException"),
    "aws_throttled": aws(429, "ThrottlingException"),
    "aws_throttled_400": aws(400, "ThrottlingException"),
    "aws_not_ready": aws(429, "ModelNotReadyException"),
    "aws_model_error": aws(424, "ModelErrorException"),
    "aws_500": aws(500, "InternalServerException"),
    "aws_expired": aws(400, "ExpiredTokenException"),
    "aws_stream": aws_event("modelStreamErrorException"),
    "aws_stream_throttled": aws_event("throttlingException"),
    "aws_stream_own": aws_event("validationException"),
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        trouble = self.path.split("/")[1]
        if trouble in ("cut", "stalls"):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n")
            self.wfile.write(b"Transfer-Encoding: chunked\r\n\r\n2\r\n\n\n\r\n")
        if trouble in ("silent", "stalls"):
            self.rfile.read()  # until the client gives up
        elif trouble == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
        elif trouble != "cut":
            status, headers, body = REPLIES[trouble]
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def troubled():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
