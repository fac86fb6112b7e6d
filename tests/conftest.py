"""Tests run the real command, in real processes, on projects that they write to disk."""

import gzip
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import textwrap
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from hypothesis import settings

from eval_core.store.recordings import Shelf
from eval_core.store.sealed import copied
from tests.warm_start import run_warm

ROOT = Path(__file__).parents[1]
GOLDGATE = [sys.executable, "-m", "eval_core"]
ENTRYPOINT = [sys.executable, "-I", str(ROOT / "entrypoint.py")]
ON_LINUX = sys.platform == "linux"
preloads = pytest.mark.skipif(not ON_LINUX, reason="only Linux forks trials, and so preloads libraries")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def outside_any_workflow(monkeypatch, request):
    uses_network = not request.node.get_closest_marker("own_network")
    for name in list(os.environ):
        if re.match(
            "GITHUB_|ACTIONS_|INPUT_|OPENAI_|VIRTUAL_ENV|CONDA_PREFIX|MODEL$|RUNNER_DEBUG|PYTHONDONTWRITEBYTECODE", name
        ) or (re.search("_PROXY$|_CA_BUNDLE$|^SSL_CERT_|^NODE_EXTRA_CA_CERTS", name.upper()) and not uses_network):
            monkeypatch.delenv(name)
    # So that uv finds the Python under test, and fetches none.
    monkeypatch.setenv("PATH", f"{sys.base_prefix}/bin", prepend=os.pathsep)
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")


def text_of(file):
    if file.suffix == ".zip":
        shelf = Shelf(copied([[file.read_bytes()]]))
        return b"\n".join(map(shelf.read, ["suite", *shelf.members()])).decode(errors="replace")
    return gzip.decompress(file.read_bytes()).decode() if file.suffix == ".gz" else file.read_text()


class Result:
    def __init__(self, done, out):
        self.code, self.stdout, self.stderr, self.out = done.returncode, done.stdout, done.stderr, out
        self.output = done.stdout + done.stderr
        assert "eval_core/" not in done.stderr, f"a traceback of ours:\n{done.stderr}"
        # Read now, since the next run writes over them.
        self.files = {f.name: text_of(f) for f in out.iterdir() if f.is_file()} if out.is_dir() else {}
        self.report = json.loads(self.files.get("report.json", "{}"))
        self.cases = {case["name"]: case for case in self.report.get("cases", ())}

    def __repr__(self):
        return f"exit code {self.code}\n{self.output}"

    @property
    def statuses(self):
        return {name: case["status"] for name, case in self.cases.items()}

    @property
    def reasons(self):
        return "\n".join(self.report["verdict"]["reasons"])

    @property
    def calls(self):
        return self.report["summary"]["agent_calls"]

    def why(self, name):
        return self.cases[name]["explanation"]

    def trace(self, name):
        return self.cases[name]["attempts"][0]["trace"]

    def whole_traces(self, name):
        lines = map(json.loads, self.files["traces.jsonl.gz"].splitlines())
        return [line["trace"] for line in lines if line["case"] == name]


class Project:
    def __init__(self, root, is_warm=False, concurrency=None):
        self.is_warm, self.concurrency = is_warm, concurrency
        self.root = root / "project"
        self.temp = root / "temp"
        self.root.mkdir()
        self.temp.mkdir()
        self._commits = itertools.count(1)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def agent(self, source):
        self.write("agent.py", source)

    def suite(self, cases, agent=None, file="goldgate.yaml", gate=(), **settings):
        """`cases` maps names to their keys. The prompt is the name unless one is given.

        The budget is the least unless `gate` has one, since a scripted agent has nothing for a search to find.
        """
        listed = [
            {"name": name, **({} if {"input", "turns"} & set(keys) else {"prompt": name}), **keys}
            for name, keys in cases.items()
        ]
        agent = agent or {}
        agent = agent if {"command", "http"} & set(agent) else {"python": "agent:run", **agent}
        lines = [f"{key}: {json.dumps(value)}" for key, value in {"agent": agent, **settings}.items()]
        lines += ["cases:", *(f"  - {json.dumps(case, ensure_ascii=False)}" for case in listed)]
        if self.concurrency and "limits" not in settings:
            lines.append(f"limits: {{concurrency: {self.concurrency}}}")
        self.write(file, "\n".join([*lines, f"gate: {json.dumps({'budget': 1} | dict(gate))}"]))

    def environment(self, variables=None):
        return os.environ | {"TMPDIR": str(self.temp)} | (variables or {})

    def goldgate(self, *arguments, env=None, out="goldgate-out", **options):
        done = self.execute([*GOLDGATE, *arguments], env, **options)
        return Result(done, self.root / (arguments[arguments.index("--out") + 1] if "--out" in arguments else out))

    def execute(self, command, env=None, **options):
        environment = self.environment(env)
        script = {(*GOLDGATE,): "eval_core/__main__.py", (*ENTRYPOINT,): "entrypoint.py"}.get((*command[:3],))
        if script and self.is_warm and not options:
            return run_warm(ROOT / script, command[3:], self.root, environment, timeout=280)
        return subprocess.run(
            command, cwd=self.root, env=environment, capture_output=True, text=True, timeout=280, **options
        )

    def run(self, *arguments, **options):
        return self.goldgate("run", *arguments, **options)

    def record(self, *arguments, **options):
        earlier = ["--baseline", "base"] if (self.root / "base/report.json").exists() else []
        return self.run("--record", "--out", "base", *earlier, *arguments, **options)

    def check(self, *arguments, **options):
        return self.run("--baseline", "base", *arguments, **options)

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        done = self.execute(["git", *identity, *arguments])
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self):
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
            self.write(".git/info/exclude", "goldgate-out/\n__pycache__/\n.venv/\n")
        self.git("add", "-A")
        # Numbered, or two children of one commit that are made in the same second would be the same commit.
        self.git("commit", "-q", "--allow-empty", "-m", f"change {next(self._commits)}")
        return self.git("rev-parse", "HEAD")

    def leftovers(self):
        """Processes that were started for this project, and temporary files."""
        return [path.name for path in self.temp.iterdir()] + processes_with(f"TMPDIR={self.temp}")


def processes_with(variable):
    """The ids of those that have this NAME=VALUE in their environment."""
    if not ON_LINUX:
        rows = subprocess.check_output(["ps", "-axEww", "-o", "pid=,command="], text=True, errors="replace")
        return [words[0] for words in map(str.split, rows.splitlines()) if variable in words]
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            found += [environ.parent.name] if f"{variable}\0".encode() in environ.read_bytes() else []
    return found


@pytest.fixture
def project(tmp_path, request):
    warm, cold = map(request.node.get_closest_marker, ("warm", "cold"))
    return Project(tmp_path, is_warm=ON_LINUX, **warm.kwargs) if warm and not cold else Project(tmp_path)


ECHO = """
    BROKEN = {broken!r}

    def run(prompt):
        return "wrong" if prompt in BROKEN else "ok " + prompt
"""
OK = {"expected_contains": ["ok"]}


def echo(*broken):
    return ECHO.format(broken=broken)


def ok_cases(count):
    return {f"c{n}": dict(OK) for n in range(count)}


@contextmanager
def listening(respond):
    """A loopback server. `respond(request)` returns a status, a body, and maybe headers."""

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, *headers = respond(self)
            data = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            for name, value in {"Content-Length": len(data), **dict(*headers)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda respond: servers.enter_context(listening(respond))


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}"
        if not ON_LINUX:
            held.close()  # BSD kernels may let a connection to a bound port hang, where Linux refuses it
        yield url
