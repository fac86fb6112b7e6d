"""Isolation, and agents that misbehave."""

import json
import os
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest

from tests.conftest import GOLDGATE, OK, ON_LINUX, echo, ok_cases, preloads, text_of

ISOLATIONS = ["fresh", "reuse", "spawn"]


def test_the_four_failure_reasons(project):
    project.agent("""
        def run(task):
            if task == "slow":
                raise TimeoutError
            return {"right": 4, "wrong": 5, "half": {"completed": False, "progress": 0.5}}[task]

        def is_complete(actual, expected):
            return actual["completed"]
    """)
    cases = {name: {"expected_output": 4, "capability": "sums"} for name in ("right", "slow", "raises", "wrong")}
    project.suite(cases | {"half": {"validator": "agent:is_complete", "triage": {"label": "gives up"}}})
    result = project.run()
    summary = result.report["summary"]
    assert result.code == 1
    assert (summary["total"], summary["passed"], summary["failed"], summary["agent_calls"]) == (5, 1, 4, 13)
    assert summary["completion_rate"] == 0.2
    assert summary["capabilities"]["sums"]["completion_rate"] == 0.25
    assert summary["failure_reasons"] == {"timeout": 1, "exception": 1, "wrong_output": 1, "partial_completion": 1}
    assert summary["triage"] == {"gives up": 1}
    assert list(result.cases) == ["right", "slow", "raises", "wrong", "half"]


# Only Linux lets a worker adopt, and so end, a process that has left for a session of its own.
UNRULY = """
    import asyncio, ctypes, os, subprocess, sys, time

    def look(): return "seen"
    TOOLS = {"look": look}

    async def run(prompt):
        kind = prompt.split("-")[0]
        if kind == "spin":
            look()
            while True: pass
        if kind == "sleep": time.sleep(600)
        if kind == "holder": subprocess.run(["sleep", "600"])
        if kind == "exit": os._exit(0)
        if kind == "quit": sys.exit(0)
        if kind == "segfault": ctypes.string_at(0)
        if kind == "stdin": input()
        if kind == "junk": os.write(1, b'\\xff{"type": "Done"}\\n' * 100_000)
        if kind == "daemon": subprocess.Popen(["sleep", "600"], start_new_session=sys.platform == "linux")
        if kind == "locked":
            os.makedirs("a/b"); os.chmod("a", 0)
        if kind == "huge": return "ok" * 17_000_000
        return "ok"
"""


@pytest.mark.parametrize("isolation", ISOLATIONS)
def test_misbehaviour_costs_one_case_and_is_named(project, isolation):
    causes = {
        "spin": ("timeout", "did not finish within 1 s"),
        "sleep": ("timeout", "did not finish within 1 s"),
        "holder": ("timeout", "did not finish within 1 s"),
        "exit": ("exception", "exited with code 0"),
        "quit": ("exception", "SystemExit: 0"),
        "segfault": ("exception", "SIGSEGV"),
        "stdin": ("exception", "EOFError"),
        "huge": ("exception", "more than 32 MB"),
    }
    fine = ["junk", "daemon", "locked", "fine"]
    project.agent(UNRULY)
    cases = {name: {**OK, "timeout_sec": 1 if "timeout" in causes.get(name, ()) else 60} for name in (*causes, *fine)}
    project.suite(cases, {"isolation": isolation, "tools": "agent:TOOLS"}, gate={"new_failures": "allow"})
    result = project.run()
    for name, (reason, cause) in causes.items():
        assert result.cases[name]["failure_reason"] == reason
        assert cause in result.why(name)
    assert [name for name, status in result.statuses.items() if status == "passed"] == fine
    assert result.trace("spin")["calls"] == [{"name": "look", "args": "{}", "result": "seen"}]
    assert project.leftovers() == []


def stress(project, trials, isolation):
    kinds = ["sleep", "exit", "segfault", "junk", "daemon"]
    names = [f"{kinds[n // 10 % 5] if n % 10 == 0 else 'fine'}-{n}" for n in range(trials)]
    project.agent(UNRULY)
    cases = {name: {**OK, "timeout_sec": 0.2 if name.startswith("sleep") else 60} for name in names}
    project.suite(cases, {"isolation": isolation}, gate={"new_failures": "allow"})
    # Few descriptors are allowed, so a leak of one a trial would end the run.
    done = project.execute(["sh", "-c", 'ulimit -n 100; exec "$@"', "sh", *GOLDGATE, "run"])
    assert done.returncode == 0, done.stderr
    reasons = {"sleep": "timeout", "exit": "exception", "segfault": "exception"}
    for case in json.loads((project.root / "goldgate-out/report.json").read_bytes())["cases"]:
        reason = reasons.get(case["name"].split("-")[0])
        assert (case["status"], case["failure_reason"]) == ("failed" if reason else "passed", reason), case["name"]
    assert project.leftovers() == []


@pytest.mark.parametrize("isolation", ["fresh", "reuse"])
@pytest.mark.parametrize("trials", [400, pytest.param(10_000, marks=pytest.mark.rig)])
def test_stress(project, trials, isolation):
    stress(project, trials, isolation)


@pytest.mark.parametrize("isolation", ISOLATIONS)
def test_trials_share_no_files_and_unless_reused_no_memory(project, isolation):
    project.write("data/seed.txt", "seed")
    project.write("data/deep/kept.txt", "kept")
    project.agent("""
        import os, shutil
        from pathlib import Path
        HOME, count = Path.cwd(), 0

        def run(prompt):
            global count
            count += 1
            seen = {str(p.relative_to(HOME)): p.read_text() for p in HOME.rglob("*.txt")}
            Path("memo.txt").write_text("left")
            Path("data/seed.txt").write_text("SEED")
            shutil.rmtree("data/deep")
            print(count)
            os.chdir("/")
            return seen
    """)
    wanted = {"expected_output": {"data/seed.txt": "seed", "data/deep/kept.txt": "kept"}}
    project.suite(dict.fromkeys("abc", wanted), {"isolation": isolation}, workspace=["data/"])
    result = project.run("--concurrency", "1")
    assert result.code == 0
    assert "".join(result.trace(name)["log"] for name in "abc").split() == list(
        "123" if isolation == "reuse" else "111"
    )
    assert (project.root / "data/seed.txt").read_text() == "seed"


def test_trials_run_concurrently(project):
    project.agent(f"""
        import os, time
        def run(prompt):
            open({str(project.root)!r} + "/arrived-" + prompt, "w").close()
            while sum(name.startswith("arrived") for name in os.listdir({str(project.root)!r})) < 6:
                time.sleep(0.01)
            return "ok"
    """)
    project.suite(ok_cases(6), defaults={"timeout_sec": 20})
    assert project.run().code == 0


def test_an_agent_that_cannot_be_imported_is_reported_once(project):
    project.agent("import json\nimport no_such_library")
    project.suite(ok_cases(5))
    result = project.run()
    assert (result.code, result.calls) == (3, 0)
    assert result.stdout.count('agent.py", line 2') == 1
    assert "no_such_library" in result.reasons
    assert len(result.files) == 7


def test_a_raising_agent_and_a_raising_validator(project):
    project.agent("""
        def run(prompt):
            if prompt == "two":
                raise ValueError("no such tide")
            return "ok"

        def check(actual, expected):
            raise KeyError("height")
    """)
    project.suite({"one": OK, "two": OK, "three": {"validator": "agent:check"}})
    result = project.run()
    assert result.statuses == {"one": "passed", "two": "failed", "three": "error"}
    assert "ValueError: no such tide" in result.why("two")
    assert "KeyError: 'height'" in result.why("three")
    assert len(result.files) == 7


def test_a_file_outside_the_workspace_is_pointed_out(project):
    project.write("prompts/system.txt", "Be brief.")
    project.suite({"a": OK})
    for source in ("def run(prompt): return open('prompts/system.txt').read()", "open('prompts/system.txt')"):
        project.agent(source)
        assert "add `prompts/system.txt` to `workspace`" in project.run().stdout


def test_an_edit_within_the_second_is_seen(project):
    project.suite({"a": OK})
    moment = time.time() + 1
    for answer, code in (("ok", 0), ("no", 1)):
        project.agent(f"def run(prompt): return '{answer}'")
        os.utime(project.root / "agent.py", (moment, moment))
        assert project.run().code == code


@pytest.fixture
def library(project):
    """Installs a module into the project's own, otherwise empty, virtual environment."""
    venv.create(project.root / ".venv", symlinks=True)
    site = next((project.root / ".venv").glob("lib/*/site-packages")).relative_to(project.root)
    return lambda name, source: project.write(f"{site}/{name}", source)


def outputs(result):
    assert result.code == 0, result
    return [result.trace(name)["output"] for name in result.cases]


def test_the_projects_own_environment(project, library):
    library("theirs.py", "print('warming up')")
    project.agent("""
        import importlib.util, theirs
        from eval_core import ToolCallTracker
        def run(prompt):
            return "ours leaked in" if importlib.util.find_spec("msgspec") else "done"
    """)
    project.suite({"a": {"expected_output": "done"}})
    assert project.run().code == 0
    assert project.run("--python", sys.executable).code == 3
    assert project.run("--python", "nowhere").code == 2
    (project.root / ".venv").rename(project.root / "elsewhere")
    assert project.run("--python", "elsewhere").code == 0
    assert project.run(env={"VIRTUAL_ENV": str(project.root / "elsewhere")}).code == 0


ANY = {f"c{n}": {"expected_min_len": 1} for n in range(6)}


@preloads
def test_libraries_are_imported_once_and_the_project_each_time(project, library):
    library("slow.py", "import os\nPID = os.getpid()")
    library("lazy.py", "import os\nPID = os.getpid()")
    project.agent("""
        import os, slow
        PID = os.getpid()
        def run(prompt):
            import lazy
            return f"{slow.PID} {lazy.PID} {PID}"
    """)
    project.suite(ANY)
    columns = zip(*map(str.split, outputs(project.run("--concurrency", "1"))), strict=True)
    assert [len(set(column)) for column in columns] == [1, 2, 6]


@pytest.mark.parametrize(
    "source",
    [
        "import os, socket\nPAIR = socket.socketpair()\nvalue = os.getpid",
        "import os, _thread, time\n_thread.start_new_thread(time.sleep, (99,))\nvalue = os.getpid",
        "import pathlib\nHOME = pathlib.Path.cwd()\ndef value(): return HOME",
        "import random\nvalue = random.Random().random",
        "import random\nvalue = random.random",
    ],
    ids=["socket", "thread", "directory", "generator", "random"],
)
def test_nothing_is_shared_through_a_library(project, library, source):
    library("shared.py", source.replace("os.getpid", "os.getpid().__int__"))
    project.agent("import shared\ndef run(prompt): return str(shared.value())")
    project.suite(ANY)
    assert len(set(outputs(project.run()))) == 6


@preloads
def test_variables_set_before_a_library_is_imported(project, library):
    for name in ("early", "steady", "varying"):
        library(f"{name}.py", "import os\nSEEN = os.environ.get('SETTING')\nPID = os.getpid()")
    project.agent("""
        import os, early
        assert "SETTING" not in os.environ
        os.environ["SETTING"] = "from dotenv"
        import steady
        os.environ["SETTING"] = os.getcwd()
        import varying
        def run(prompt):
            assert (early.SEEN, steady.SEEN, varying.SEEN) == (None, "from dotenv", os.getcwd())
            return str(steady.PID)
    """)
    project.suite(ANY)
    assert len(set(outputs(project.run()))) == 1


def test_an_installed_copy_of_the_project_is_not_a_library(project, library):
    for name in ("editable/linked.py", "copied.py"):
        (project.write if "/" in name else library)(name, "import os\nPID = os.getpid()")
    library("linked.pth", str(project.root / "editable"))
    library("copied-1.dist-info/direct_url.json", '{"url": "file:///project", "dir_info": {}}')
    library("copied-1.dist-info/RECORD", "copied.py,,")
    project.agent("import os, copied, linked\ndef run(prompt): return copied.PID == linked.PID == os.getpid()")
    project.suite({name: {"expected_output": True} for name in "abc"})
    assert project.run().code == 0


def start_and_wait_for_the_hang(project):
    project.agent(f"""
        import os, subprocess, time
        def run(prompt):
            if prompt == "c2" and not os.path.exists({str(project.root)!r} + "/hanging"):
                subprocess.Popen(["sleep", "600"], start_new_session={ON_LINUX})
                os.symlink(str(os.getppid()), {str(project.root)!r} + "/hanging")
                open({str(project.root)!r} + "/" + str(os.getppid()), "w").close()
                time.sleep(600)
            return "ok"
    """)
    project.suite(ok_cases(4))
    command = [*GOLDGATE, "run", "--concurrency", "1"]
    process = subprocess.Popen(command, cwd=project.root, env=project.environment(), stdout=subprocess.DEVNULL)
    while not (project.root / "hanging").exists():
        assert process.poll() is None
        time.sleep(0.01)
    return process, int(os.readlink(project.root / "hanging"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_finished_trials(project, number):
    process, _ = start_and_wait_for_the_hang(project)
    process.send_signal(number)
    assert process.wait(60) == 3
    report = json.loads((project.root / "goldgate-out/report.json").read_text())
    assert report["verdict"]["reasons"] == ["the run was cancelled"]
    assert [case["status"] for case in report["cases"]] == ["passed", "passed", "error", "error"]
    assert project.leftovers() == []


def test_workers_clean_up_after_goldgate_is_killed(project):
    process, _ = start_and_wait_for_the_hang(project)
    process.kill()
    process.wait()
    for _ in range(600):
        if project.leftovers():
            time.sleep(0.05)
    assert project.leftovers() == []


@pytest.mark.skipif(not ON_LINUX, reason="only Linux lets a worker adopt the processes of one that was killed")
@pytest.mark.parametrize("victims", ["keeper", "server and keeper"])
def test_a_killed_worker_parent_is_replaced(project, victims):
    process, keeper = start_and_wait_for_the_hang(project)
    server = int(Path(f"/proc/{keeper}/stat").read_text().rpartition(")")[2].split()[1])
    for pid in [server, keeper] if "server" in victims else [keeper]:
        os.kill(pid, signal.SIGKILL)
    assert process.wait(60) == 0
    # With both gone, nothing is left that could find a process which made a session of its own.
    escaped = project.leftovers()
    for pid in escaped:
        os.kill(int(pid), signal.SIGKILL)
    assert len(escaped) == ("server" in victims)


def test_caps_on_calls_and_time(project):
    project.agent("import time\ndef run(prompt): return time.sleep(600) if prompt == 'c5' else 'ok'")
    project.suite(ok_cases(6))
    result = project.run("--max-calls", "3")
    assert (result.code, result.calls) == (3, 3)
    assert "cap of 3 agent calls" in result.reasons
    result = project.run("--max-run-sec", "1")
    assert result.code == 3
    assert "cap of 1 s" in result.reasons
    assert project.leftovers() == []


def test_a_failed_write_loses_no_earlier_report(project):
    project.agent(echo())
    project.suite(ok_cases(200), {"isolation": "reuse"})
    earlier = project.record().files
    # A limit on file size fails a write part way, as a full disk does.
    command = ["sh", "-c", 'ulimit -f 40; exec "$@"', "sh", *GOLDGATE, "run", "--record", "--out", "base"]
    done = project.execute(command)
    assert done.returncode == 3
    assert "File too large" in done.stderr
    assert {file.name: text_of(file) for file in (project.root / "base").iterdir()} == {
        name: earlier[name] for name in ("report.json", "traces.jsonl.gz")
    }


@pytest.mark.parametrize("isolation", ISOLATIONS)
def test_a_src_layout_that_loads_its_dotenv(project, isolation):
    project.write(".env", "GREETING=ok")
    project.write(
        "src/bot/agent.py", "import dotenv, os\ndotenv.load_dotenv()\ndef run(_): return os.environ['GREETING']"
    )
    project.suite(ok_cases(3), {"python": "bot.agent:run", "isolation": isolation})
    assert project.run().code == 0


def test_a_reused_worker_gives_each_case_its_own_time_limit(project):
    project.agent("""
        import time
        def run(prompt):
            time.sleep({"longer": 1.2, "shorter": 600}.get(prompt, 0))
            return "ok"
    """)
    limits = {"brief": 1, "longer": 900, "shorter": 0.2}
    cases = {name: {**OK, "timeout_sec": seconds} for name, seconds in limits.items()}
    project.suite(cases, {"isolation": "reuse"}, gate={"new_failures": "allow"})
    result = project.run("--concurrency", "1")
    assert result.statuses == {"brief": "passed", "longer": "passed", "shorter": "failed"}
    assert "within 0.2 s" in result.why("shorter")
