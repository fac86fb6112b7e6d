"""An agent that returns only text, and a provider with a certificate of its own, for tests of capture and replay."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager

import trustme

# With the standard library alone, which starts quickly. Tests change its constants, or add to its text.
AGENT = """
import json, os, urllib.request

SYSTEM = "You keep a shop."
TOOLS = {"stock": lambda item: len(item), "order": lambda item: "ordered " + item}

def send(request):
    return urllib.request.urlopen(request, timeout=20)

def ask(messages, **more):
    url = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions"
    body = json.dumps({"model": "gpt-4o", "messages": messages, **more}).encode()
    request = urllib.request.Request(url, body, {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]})
    return json.load(send(request))["choices"][0]["message"]

def converse(prompt):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": prompt}]
    offered = [{"type": "function", "function": {"name": name}} for name in TOOLS]
    while (reply := ask(messages, tools=offered)).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": str(result)})
    return reply["content"]

run = converse
"""

APOLOGISES = """
def run(prompt):
    try:
        return converse(prompt)
    except Exception:
        return "Sorry, try later."
"""

PROVIDERS_CA = trustme.CA()


def trusting(project):
    """The variable by which the agent trusts the provider."""
    return {"SSL_CERT_FILE": str(project.write("roots.pem", PROVIDERS_CA.cert_pem.bytes().decode()))}


@contextmanager
def office_proxy(port):
    """A company's proxy, which leads every tunnel and request to this port. It lists the `heads` that it got."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            head = self.request.recv(1 << 16)
            self.server.heads.append(head.partition(b"\r\n\r\n")[0].decode())
            with socket.create_connection(("127.0.0.1", port)) as far:
                is_tunnel = head.startswith(b"CONNECT")
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n") if is_tunnel else far.sendall(head)
                other = {self.request: far, far: self.request}
                while data := (source := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[source].sendall(data)

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 256

        def handle_error(self, *_):
            pass

    with Server(("127.0.0.1", 0), Handler) as server:
        server.heads, server.address = [], f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
