"""The real command against a loopback provider with a rate limit: `make bench-rate-limit`. See docs/outages.md.

The provider has a bucket of `--rate` requests, refilled each second, and says `Retry-After: 1`. Each figure is the
whole process's wall time, over the time in which that bucket could serve the run's calls.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

from tests.rate_limits import Bucket

GOLDGATE = str(Path(sys.executable).with_name("goldgate"))
CASES, CALLS, LATENCY = 30, 3, 0.2
MESSAGE = {"role": "assistant", "content": json.dumps({"pass": True, "reason": "ok"})}
REPLY = {"choices": [{"index": 0, "message": MESSAGE, "finish_reason": "stop"}], "model": "m"}

URLLIB = """
import json, os, urllib.request

def ask(prompt):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": prompt}]}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]
"""
OPENAI = """
import openai

client = openai.OpenAI()

def ask(prompt):
    reply = client.chat.completions.create(model="m", messages=[{"role": "user", "content": prompt}])
    return reply.choices[0].message.content
"""
RUN = f"""
def run(prompt):
    return "ok" if "ok" in [ask(prompt) for _ in range({CALLS})][-1] else "wrong"
"""
ROWS = {
    "urllib, captured": (URLLIB + RUN, True),
    "openai, captured": (OPENAI + RUN, True),
    "urllib, not captured": (URLLIB + RUN, False),
    "openai, not captured": (OPENAI + RUN, False),
    "judge": ("def run(prompt): return 'ok'", False),
}


@contextmanager
def provider(rate):
    bucket, lock, statuses = Bucket(rate, max(1, rate)), threading.Lock(), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            with lock:
                is_admitted = bucket.refuse(time.monotonic()) is None
            time.sleep(LATENCY * is_admitted)
            statuses.append(status := 200 if is_admitted else 429)
            body = json.dumps(REPLY if is_admitted else {"error": {"code": "rate_limit_exceeded"}}).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            if not is_admitted:
                self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", statuses
        finally:
            server.shutdown()


def measure(row, rate, python):
    """The time over the ideal, the trials that were taken again, the cases left unjudged, and the 429s."""
    agent, capture = ROWS[row]
    suite = {"agent": {"python": "agent:run"}, "capture": capture}
    count, checks = CASES, {"expected_contains": ["ok"]}
    if row == "judge":
        count, checks, suite["judge"] = CASES * CALLS, {"judge": "It says ok."}, {"model": "m"}
    suite["cases"] = [{"name": f"c{n}", "prompt": f"p{n}", **checks} for n in range(count)]
    with tempfile.TemporaryDirectory() as folder, provider(rate) as (url, statuses):
        Path(folder, "agent.py").write_text(agent)
        Path(folder, "goldgate.yaml").write_text(json.dumps(suite))
        env = {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "made-up"}
        command = [GOLDGATE, "run", *(["--python", python] if row.startswith("openai") else [])]
        started = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if done.returncode not in (0, 3):
            sys.exit(done.stdout + done.stderr)
        summary = json.loads(Path(folder, "goldgate-out/report.json").read_text())["summary"]
    ideal = max(CASES * CALLS - max(1, rate), 0) / rate + LATENCY
    return seconds / ideal, summary["retries"], count - summary["passed"], statuses.count(429)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    parser.add_argument("--frameworks", type=Path, default=Path("build/frameworks"))
    parser.add_argument("--rate", type=float, default=4)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    python = str(options.frameworks.absolute() / "bin/python")
    print("| Caller | Time over ideal (range) | Trials taken again | Cases lost | 429s |\n|---|---|---|---|---|")
    for row in options.rows:
        ratios, retries, lost, refused = zip(
            *(measure(row, options.rate, python) for _ in range(options.runs)), strict=True
        )
        spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"| {row} | {spread} | {median(retries):g} | {sum(lost)} | {median(refused):g} |", flush=True)


if __name__ == "__main__":
    main()
