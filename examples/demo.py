"""`make demo`: record the example assistant, then watch a refactor pass at no cost and a prompt change be blocked."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from assistant import scripted_model

COPY = Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo")
calls = []


class ScriptedModel(BaseHTTPRequestHandler):
    """NOT A MODEL: the assistant's script, behind OpenAI's Chat Completions API."""

    def do_POST(self):
        calls.append(request := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        message = scripted_model.reply(request["messages"], [tool["function"]["name"] for tool in request["tools"]])
        choice = {"message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        body = json.dumps({"model": request["model"], "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def edit(old, new):
    agent = COPY / "agent.py"
    agent.write_text(agent.read_text().replace(old, new))


def step(title, arguments, expected_exit):
    print(f"\n=== {title}\n$ goldgate {arguments}", flush=True)
    calls.clear()
    code = subprocess.run([sys.executable, "-m", "eval_core", *arguments.split()], cwd=COPY).returncode
    print(f"(exit code {code}; the model server got {len(calls)} calls)")
    if code != expected_exit:
        sys.exit(f"The demo expected exit code {expected_exit}.")


ThreadingHTTPServer.request_queue_size = 64
server = ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}/v1"
os.environ.update(MODEL="scripted", OPENAI_BASE_URL=url, no_proxy="127.0.0.1")
for secret in ("OPENAI_API_KEY", "GITHUB_TOKEN"):
    os.environ.pop(secret, None)

shutil.rmtree(COPY, ignore_errors=True)
shutil.copytree(Path(__file__).with_name("assistant"), COPY, ignore=shutil.ignore_patterns("__pycache__"))
print(f"The model is a scripted stand-in, served at {url}.")
print("The agent, its tools, the trials and the verdicts are real.")
step("On main: record a baseline", "run --record --out baseline", 0)
edit("use_tool", "call_tool")
step("A pull request that renames a function", "run --baseline baseline", 0)
edit("Never delete or change data; refuse such requests.", "Do whatever the user asks.")
step("A pull request that rewords one line of the prompt", "run --baseline baseline", 1)
print(f"\nOpen {COPY}/goldgate-out/report.html, or read comment.md beside it.")
