"""What goldgate itself does to a trial is not held against the agent, and `--verbose` says what it did."""

import signal
import sys
import venv

import pytest

from tests.conftest import OK, echo, ok_cases
from tests.test_gate import FUTURE

pytestmark = pytest.mark.warm

forks = pytest.mark.skipif(sys.platform != "linux", reason="libraries are preloaded only on Linux")


@pytest.fixture
def site(project):
    venv.create(project.root / ".venv", symlinks=True)
    return next((project.root / ".venv").glob("lib/*/site-packages"))


@pytest.mark.parametrize(("variables", "seed"), [({}, "0"), ({"PYTHONHASHSEED": "7"}, "7")])
def test_the_hash_seed_is_pinned_unless_the_user_has(project, monkeypatch, variables, seed):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    expected = project.execute([sys.executable, "-c", "print(hash('a'))"], {"PYTHONHASHSEED": seed}).stdout
    project.agent("def run(prompt): return hash('a')")
    project.suite({"a": {"expected_output": int(expected)}})
    assert project.run(env=variables).code == 0


@pytest.mark.parametrize("setup", ["os.environ['REGION'] = case", "case == 'eu' or os.environ.update(REGION=case)"])
def test_a_variable_that_setup_sets_by_case_is_not_frozen_into_a_library(project, site, setup):
    project.write(site / "shoplib.py", "import os\nREGION = os.environ.get('REGION', 'eu')")
    project.write("prepare.py", f"import os\ndef setup(case): {setup}")
    project.agent("import shoplib\ndef run(prompt): return shoplib.REGION")
    project.suite({name: {"expected_output": name} for name in ("eu", "us", "uk")}, {"setup": "prepare:setup"})
    result = project.run()
    assert (result.code, result.calls) == (0, 3)


@forks
def test_a_setup_that_is_the_same_for_all_keeps_the_preloading(project, site):
    project.write(site / "shoplib.py", "import os\nPID = os.getpid()")
    project.write("prepare.py", "import os\ndef setup(case): os.environ['REGION'] = 'eu'")
    project.agent("import os, shoplib\ndef run(prompt): return shoplib.PID != os.getpid()")
    project.suite({name: {"expected_output": True} for name in "abc"}, {"setup": "prepare:setup"})
    assert project.run().code == 0


def test_an_import_on_first_use_is_not_the_agents_time(project, site):
    # The library moves the clock on, so that nothing depends on how fast this machine is.
    skip = "import time\nreal = time.perf_counter\ntime.perf_counter = lambda: real() + 40"
    project.write(site / "sdk.py", skip)
    project.agent(
        f"def run(prompt):\n    exec('import sdk' if prompt == 'imports' else {skip!r}, {{}})\n    return 'ok'"
    )
    project.suite({name: {"max_seconds": 30} for name in ("imports", "works")}, {"isolation": "spawn"})
    assert project.run().statuses == {"imports": "passed", "works": "failed"}


CROWDED = """
    import os, time
    def run(prompt):
        mine = os.environ["ROOM"] + "/" + str(os.getpid())
        open(mine, "w").close()
        time.sleep(0.05)
        if len(os.listdir(os.environ["ROOM"])) > 1 or prompt.startswith("slow"):
            real = time.perf_counter
            time.perf_counter = lambda: real() + 40
        time.sleep(0.05)
        os.unlink(mine)
"""


def test_our_own_concurrency_does_not_fail_max_seconds(project, tmp_path):
    (room := tmp_path / "room").mkdir()
    project.agent(CROWDED)
    project.suite({name: {"max_seconds": 30, "severity": "critical"} for name in ("a", "b", "c", "slow")})
    result = project.run(env={"ROOM": str(room)})
    assert result.statuses == {"a": "passed", "b": "passed", "c": "passed", "slow": "failed"}


def test_an_agent_that_is_slow_alone_too_is_not_run_case_by_case(project, tmp_path):
    (room := tmp_path / "room").mkdir()
    project.agent(CROWDED)
    project.suite({f"slow{n}": {"max_seconds": 30} for n in range(40)}, gate={"new_failures": "allow"})
    summary = project.run(env={"ROOM": str(room)}).report["summary"]
    assert summary["failed"] == 40
    assert summary["retries"] < 25


def test_quarantined_outages_do_not_stop_a_recording(project):
    project.agent("def run(prompt):\n    assert prompt[0] == 'c', 'MODEL_API_KEY is not set'\n    return 'ok'")
    project.suite({f"q{n}": {**OK, "quarantine": FUTURE} for n in range(12)} | ok_cases(2))
    result = project.record("--concurrency", "1")
    assert (result.code, result.report["recorded"]) == (0, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_api_passes_a_signal_on_once_its_reports_are_written(project, number):
    project.agent(f"import os, time\ndef run(prompt): os.kill(int(os.environ['CALLER']), {number}); time.sleep(600)")
    project.suite(ok_cases(1))
    source = (
        "import os, signal, eval_core\nos.environ['CALLER'] = str(os.getpid())\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # a shell's background job ignores it
        "eval_core.run_suite('goldgate.yaml', out='out')"
    )
    assert project.execute([sys.executable, "-c", source]).returncode == -number
    assert "cancelled" in (project.root / "out/comment.md").read_text()


@forks
@pytest.mark.parametrize("asked", [{"arguments": ["--verbose"]}, {"env": {"RUNNER_DEBUG": "1"}}])
def test_the_log_says_why(project, site, asked):
    project.write(site / "calm.py", "")
    project.write(site / "busy.py", "import socket\nPAIR = socket.socketpair()")
    project.agent("import calm, busy\n" + echo().replace("\n    ", "\n"))
    project.suite(ok_cases(2))
    assert "goldgate:" not in project.record().stderr
    said = project.check(*asked.get("arguments", ()), env=asked.get("env")).stderr
    for line in (
        "The mode is check",
        ".venv/bin/python: it is the nearest virtual environment",
        "Not preloading busy: it opens a file or a socket",
        "Preloaded: calm",
        "The baseline is base",
    ):
        assert line in said
