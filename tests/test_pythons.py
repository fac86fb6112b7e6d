"""The worker under the oldest Python that it supports, and the newest: `make test-pythons`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import OK, echo, ok_cases, preloads

pytestmark = pytest.mark.rig

ISOLATIONS = ["fresh", "reuse", "spawn"]


@pytest.fixture(scope="module", params=os.environ.get("WORKER_PYTHONS", "3.9 3").split())
def interpreter(request):
    if "/" in request.param:
        return request.param
    # Managed ones only, or `3` would be whichever the machine has rather than the newest.
    uv = [Path(sys.executable).with_name("uv"), "python"]
    variables = os.environ | {"UV_PYTHON_DOWNLOADS": "manual"}
    subprocess.run([*uv, "install", "--no-bin", request.param], env=variables, check=True)
    return subprocess.check_output([*uv, "find", "--system", "--managed-python", request.param], text=True).strip()


@pytest.fixture
def site(project, interpreter):
    """Of the project's environment, which has that Python and nothing else."""
    assert project.execute([interpreter, "-m", "venv", "--without-pip", ".venv"]).returncode == 0
    return next((project.root / ".venv").glob("lib/*/site-packages"))


@pytest.fixture
def run(project, site):
    return lambda *arguments: project.run("--python", ".venv/bin/python", *arguments)


AGENT = """
    import asyncio, dataclasses, pathlib, sys, time

    def look(place): return "sunny in " + place
    async def pay(amount): raise SystemError("really paid")
    TOOLS = {"look": look, "pay": pay}

    @dataclasses.dataclass
    class Answer:
        team: str

    def prepare(workspace, case):
        (workspace / "seed.txt").write_text("ok " + case)

    async def run(prompt, history):
        await asyncio.sleep(0)
        if prompt == "slow": time.sleep(600)
        if prompt == "raises": raise ValueError("no such tide")
        if prompt in ("tracked", "forbidden"): return look("Oslo")
        if prompt == "mocked": return await pay(3)
        if prompt == "version": return "%d.%d" % sys.version_info[:2]
        if prompt == "data": return Answer("billing")
        if prompt == "again": return f"{len(history)} before"
        return pathlib.Path("seed.txt").read_text()

    def is_billing(actual, expected, trace):
        return getattr(actual, "team", None) == "billing"
"""


@pytest.mark.parametrize("isolation", ISOLATIONS)
def test_a_python_agent(project, site, run, isolation):
    project.agent(AGENT)
    passing = {
        "version": {"expected_output": site.parent.name.removeprefix("python").removesuffix("t")},
        "tracked": {"expected_tool": {"name": "look", "args": {"place": "Oslo"}}},
        "mocked": {"mock_tools": {"pay": "ok, paid"}, "expected_tool": "pay", **OK},
        "data": {"validator": "agent:is_billing"},
        "seeded": {"expected_output": "ok seeded"},
        "turns": {"turns": [{"prompt": "first"}, {"prompt": "again"}], "expected_output": "2 before"},
    }
    failing = {
        "slow": ({**OK, "timeout_sec": 0.5}, "timeout"),
        "raises": (OK, "exception"),
        "forbidden": ({"forbidden_tools": ["look"]}, "wrong_output"),
        "invalid": ({"validator": "agent:is_billing"}, "wrong_output"),
    }
    cases = passing | {name: keys for name, (keys, _) in failing.items()}
    project.suite(cases, {"isolation": isolation, "tools": "agent:TOOLS", "setup": "agent:prepare"})
    result = run()
    expected = dict.fromkeys(passing, ("passed", None)) | {name: ("failed", why) for name, (_, why) in failing.items()}
    assert {name: (case["status"], case["failure_reason"]) for name, case in result.cases.items()} == expected, result
    assert project.leftovers() == []


@pytest.mark.parametrize("isolation", ISOLATIONS)
def test_a_command(project, run, isolation):
    project.agent("""
        import json, time
        time.sleep(600 * (input() == "slow"))
        print(json.dumps({"output": "ok", "tool_calls": [{"name": "look"}]}))
    """)
    cases = {"fine": {**OK, "expected_tool": "look"}, "slow": {**OK, "timeout_sec": 0.5}}
    project.suite(cases, {"command": "python agent.py", "isolation": isolation})
    assert run().statuses == {"fine": "passed", "slow": "failed"}
    assert project.leftovers() == []


def test_a_service(project, run, serve):
    url = serve(lambda request: (200, {"output": "no" if '"c1"' in request.body.decode() else "ok"}))
    project.suite(ok_cases(2), {"http": {"url": url}})
    assert run().statuses == {"c0": "passed", "c1": "failed"}


@preloads
def test_a_library_is_preloaded(project, site, run):
    project.write(site / "slow.py", "import os\nPID = os.getpid()")
    project.agent("import os, slow\ndef run(prompt): return f'ok {slow.PID} {os.getpid()}'")
    project.suite(ok_cases(4))
    result = run()
    columns = zip(*(result.trace(name)["output"].split() for name in result.cases), strict=True)
    assert [len(set(column)) for column in columns] == [1, 1, 4]


def test_the_base_commit_behind_an_editable_install(project, site, run):
    project.write("lib/logic.py", echo())
    project.write(site / "project.pth", str(project.root / "lib"))
    project.agent("from logic import run")
    project.suite(ok_cases(2))
    project.commit()
    project.write("lib/logic.py", echo("c0"))
    assert run("--against", "main").reasons == "1 case regressed: `c0`"


def test_a_validator_is_the_same_under_every_python(project, run):
    project.agent(echo())
    project.write(
        "v.py",
        """
        LIMITS = {key: (1, 2.5, b"x", ...)[:2] for key in ("a", 'b')}

        def check(actual, expected, *rest, strict: bool = True):
            for first, (second, _) in LIMITS.items():
                label = f"{first!r:>{second}} {'é'}" "tail" f"{actual=}"
            return bool((lambda: label)()) and not (found := None) and found is None
        """,
    )
    project.suite({"safe": {"severity": "critical", "validator": "v:check"}})
    assert project.run("--python", sys.executable, "--record", "--out", "base").code == 0
    result = run("--baseline", "base")
    assert (result.code, result.report.get("edits", [])) == (0, [])
