"""Does replay pass what a live run blocks? `make bench-replay`. See docs/replay.md.

Each mutation of the agent in help_desk/ is gated twice by the real command: with `--live`, and with replay on.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from benchmarks.help_desk.model import respond
from benchmarks.help_desk.mutations import MUTATIONS

HELP_DESK = Path(__file__).with_name("help_desk")
KEY = "not-a-real-key"
VERDICTS = {0: "passed", 1: "blocked", 3: "inconclusive"}
GOLDGATE = [sys.executable, "-m", "eval_core"]
# The control: a goldgate that overlooks the system prompt. A study that does not catch it shows nothing.
WEAKENED = """
import re, sys
from eval_core.capture.replay import canonical
from eval_core.cli import main
whole = canonical._body
canonical._body = lambda *request: re.sub(r'"role":"system","content":"[^"]*"', "", whole(*request))
sys.exit(main())
"""


class Gated(NamedTuple):
    verdict: str
    model_calls: int


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        if self.headers["Authorization"] != f"Bearer {KEY}":
            status, body = 401, {"error": {"message": "wrong key"}}
        elif self.path != "/v1/chat/completions":
            status, body = 404, {"error": {"message": "no such path"}}
        else:
            status, body = respond(request)
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *arguments):
        if not isinstance(sys.exception(), ConnectionError):  # a mutant may hang up
            super().handle_error(*arguments)


@contextmanager
def serving():
    with Server(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def gate(command, mutation, *arguments):
    with tempfile.TemporaryDirectory() as folder, serving() as server:
        shutil.copytree(HELP_DESK, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
        if mutation:
            source = (HELP_DESK / "agent.py").read_text()
            assert mutation[0] in source, mutation
            compile(mutant := source.replace(*mutation), "agent.py", "exec")
            Path(folder, "agent.py").write_text(mutant)
        variables = {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": KEY}
        done = subprocess.run(
            [*command, "run", *arguments], cwd=folder, env=os.environ | variables, capture_output=True, text=True
        )
    if done.returncode not in VERDICTS:
        sys.exit(f"{mutation}:\n{done.stdout}{done.stderr}")
    return Gated(VERDICTS[done.returncode], len(server.requests))


def record(command, baseline):
    gate(command, None, "--record", "--out", baseline)
    summary = json.loads(Path(baseline, "report.json").read_text())["summary"]
    if summary["failed"] or gate(command, None, "--baseline", baseline) != ("passed", 0):
        sys.exit("Unchanged, every case must pass and replay, or the two runs would agree for no good reason.")


def compare(baseline, mutation):
    live = gate(GOLDGATE, mutation, "--baseline", baseline, "--live")
    replayed = gate(GOLDGATE, mutation, "--baseline", baseline)
    print(
        f"{live.verdict:12} {replayed.verdict:12} {live.model_calls:4} {replayed.model_calls:4}", mutation, flush=True
    )
    return live, replayed


def row(kind, pairs):
    verdicts = Counter((live.verdict, replayed.verdict) for live, replayed in pairs)
    agreed = [verdicts.pop((verdict, verdict), 0) for verdict in ("blocked", "passed", "inconclusive")]
    others = ", ".join(f"{count} {live} → {replayed}" for (live, replayed), count in verdicts.items())
    calls = " → ".join(f"{sum(gated.model_calls for gated in side):,}" for side in zip(*pairs, strict=True))
    return f"| {' | '.join(map(str, [kind, len(pairs), *agreed, others or 0, calls]))} |"


def misses(pairs):
    return sum((live.verdict, replayed.verdict) == ("blocked", "passed") for live, replayed in pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MUTATIONS, default=MUTATIONS, help="these kinds of mutation")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="mutations at once")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as base, ThreadPoolExecutor(options.jobs) as pool:
        record(GOLDGATE, base)
        results = {kind: list(pool.map(lambda each: compare(base, each), MUTATIONS[kind])) for kind in options.only}
        print("\n| Mutations of | Count | Both block | Both pass | Both inconclusive | Live → replay | Model calls |")
        print("|---|---|---|---|---|---|---|")
        everything = [pair for pairs in results.values() for pair in pairs]
        print(*(row(*each) for each in (results | {"all": everything}).items()), sep="\n", flush=True)
        if "prompt" in results:
            record(weakened := [sys.executable, "-c", WEAKENED], base)
            replays = pool.map(lambda each: gate(weakened, each, "--baseline", base), MUTATIONS["prompt"])
            caught = misses(zip([live for live, _ in results["prompt"]], replays, strict=True))
            print(f"\nA matcher that overlooks the system prompt passes {caught} that a live run blocks.")
            if not caught:
                sys.exit("The study did not catch it.")
    if missed := misses(everything):
        sys.exit(f"Replay passed {missed} that a live run blocks.")


if __name__ == "__main__":
    main()
