"""`goldgate regrade`: today's checks on saved traces."""

import ast
import json

import pytest
from msgspec.structs import replace

from eval_core.gate.compare import compare
from eval_core.gate.decide import decide
from eval_core.gate.replays import with_replays
from eval_core.model.run import Origin, Replay
from eval_core.store.reports import decode_report, encode_report
from eval_core.worker.validator_reach import reach_of
from tests.conftest import OK, ROOT, ok_cases

pytestmark = pytest.mark.warm(concurrency=2)

AGENT = """
    import dataclasses, os, pathlib

    @dataclasses.dataclass
    class Total:
        amount: int

    def look(page): return "x" * 3000 + f"end of {page}"
    TOOLS = {"look": look}

    def run(prompt):
        pathlib.Path("note.txt").write_text("saved")
        for page in range(150 if prompt == "long" else 1):
            look(page)
        special = {"object": Total(7), "secret": "ok " + os.environ.get("SHOP_TOKEN", "")}
        return special.get(prompt, "ok " + "y" * 5000 + " the end")
"""
VALIDATORS = """
    def plain(actual, expected, trace): return len(trace["tool_calls"]) == expected
    def on_disk(actual, expected, workspace): return (workspace / "note.txt").exists()
    def of_object(actual, expected): return actual.amount == expected
"""


class Saved:
    def __init__(self, project, cases, *arguments, env=None, **settings):
        self.project, self.cases, self.settings = project, cases, settings
        project.agent(AGENT)
        project.write("checks.py", VALIDATORS)
        project.suite(cases, {"tools": "agent:TOOLS"}, **settings)
        self.run = project.run(*arguments, env=env)
        project.agent("raise SystemExit('the agent was loaded')")

    def regrade(self, agent=None, **changes):
        cases = self.cases | {name: self.cases.get(name, {}) | keys for name, keys in changes.items()}
        self.project.suite(cases, {"tools": "agent:TOOLS", **(agent or {})}, **self.settings)
        return self.project.goldgate("regrade", "goldgate-out", "--out", "again")


def test_an_unchanged_suite_gets_the_same_verdict_and_nothing_is_written(project):
    saved = Saved(project, ok_cases(2) | {"bad": {"expected_contains": ["no"]}}, "--record")
    result = project.goldgate("regrade", "goldgate-out/report.json")
    assert (result.code, result.files) == (0, saved.run.files)
    assert "0 cases changed, 3 did not" in result.stdout
    again = saved.regrade()
    assert (again.statuses, again.report["recorded"]) == (saved.run.statuses, False)
    assert "regraded, not run" in project.run("--baseline", "again").stderr
    assert "Pass the original" in project.goldgate("regrade", "again").stderr


def test_checks_see_what_the_report_left_out(project):
    saved = Saved(project, {"long": OK, "other": OK})
    whole = {"expected_contains": ["the end"], "expected_tool_output_contains": ["end of 149"]}
    assert saved.regrade(long=whole).code == 0
    result = saved.regrade(long={"forbidden_tools": [{"name": "look", "args": {"page": 149}}]})
    assert (result.code, result.statuses["long"]) == (1, "failed")
    assert "NOW FAILS  long" in result.stdout
    assert "passed 1 of 1 as saved, 0 of 1 with today's checks: called `look`" in result.stdout


def test_a_misspelt_ban_is_a_mistake_here_too(project):
    result = Saved(project, ok_cases(1)).regrade(c0={"forbidden_tools": ["Look"]})
    assert (result.code, "Did you mean look?" in result.stderr) == (2, True)


def test_a_looser_check_passes_what_was_blocked(project):
    saved = Saved(project, {"a": {"expected_contains": ["OK"]}, "b": OK})
    result = saved.regrade(a={"ignore_case": True})
    assert (saved.run.code, result.code) == (1, 0)
    assert "NOW PASSES  a" in result.stdout


@pytest.mark.parametrize(
    ("changes", "name", "why"),
    [
        ({"c0": {"prompt": "other"}}, "c0", "its prompt, input, history or turns changed"),
        ({"c0": {"mock_tools": {"look": "x"}}}, "c0", "its mocks changed"),
        ({"c0": {"expected_files": {"note.txt": False}}}, "c0", "the file `note.txt` was not kept"),
        ({"c0": {"validator": "checks:on_disk"}}, "c0", "needs the trial's directory"),
        ({"object": {"expected_output": 8}}, "object", "needs the agent's own object"),
        ({"secret": {"expected_not_contains": ["hunter22x9"]}}, "secret", "a secret was redacted"),
        ({"fresh": OK}, "fresh", "the report has no trial of it"),
        ({"agent": {"python": "other:run"}}, "c0", "the `agent` settings changed"),
    ],
)
def test_a_case_that_needs_a_run_is_never_passed(project, changes, name, why):
    cases = {"c0": OK, "secret": OK, "object": {"validator": "checks:of_object", "expected_output": 7}}
    result = Saved(project, cases, env={"SHOP_TOKEN": "hunter22x9"}).regrade(**changes)
    assert (result.code, result.statuses[name]) == (3, "error")
    assert f"NEEDS A RUN  {name}" in result.stdout
    assert why in result.why(name)
    assert "agent" in changes or list(result.statuses.values()).count("error") == 1


def test_a_changed_workspace_needs_a_run(project):
    project.write("data.txt", "one")
    saved = Saved(project, ok_cases(1), workspace=["data.txt"])
    assert saved.regrade().code == 0
    project.write("data.txt", "two")
    assert "the files in `workspace` changed" in saved.regrade().reasons


def test_time_limits(project):
    project.agent("import time\ndef run(prompt): return time.sleep(float(prompt)) or 'ok'")
    cases = {"0.2": OK, "600": {**OK, "timeout_sec": 0.1}}
    project.suite(cases, gate={"new_failures": "allow"})
    project.run()
    project.suite({"0.2": {**OK, "timeout_sec": 0.1}, "600": OK})
    result = project.goldgate("regrade", "goldgate-out", "--out", "again")
    assert result.cases["0.2"]["failure_reason"] == "timeout"
    assert "`timeout_sec` is longer now" in result.why("600")


def test_validators_are_asked_again_or_stand(project):
    saved = Saved(
        project, {"a": {"validator": "checks:plain", "expected_output": 1}, "b": {"validator": "checks:on_disk"}}
    )
    assert saved.regrade().code == 0
    project.write("checks.py", VALIDATORS.replace("== expected\n    def on", "> expected\n    def on"))
    assert saved.regrade().statuses == {"a": "failed", "b": "passed"}


def test_the_judge_is_asked_only_about_a_new_rubric(project, serve):
    asked = []

    def model(request):
        asked.append(rubric := json.loads(json.loads(request.body)["messages"][1]["content"])["rubric"])
        return 200, {"choices": [{"message": {"content": json.dumps({"pass": rubric != "harsh"})}}]}

    saved = Saved(
        project, {"a": {"judge": "kind"}, "b": {"judge": "kind"}}, judge={"model": "m", "base_url": serve(model)}
    )
    assert saved.regrade(a=OK, b={"judge": "harsh"}).statuses == {"a": "passed", "b": "failed"}
    assert asked == ["kind", "kind", "harsh"]


def test_traces_that_are_missing_damaged_or_another_runs(project):
    saved = Saved(project, ok_cases(2))
    traces = project.root / "goldgate-out/traces.jsonl.gz"
    for spoil in (lambda: traces.write_bytes(traces.read_bytes()[:-9]), traces.unlink):
        spoil()
        result = saved.regrade()
        assert (result.code, "is not beside it, or is damaged" in result.stderr) == (2, True)
    assert "without whole traces" in project.goldgate("regrade", str(ROOT / "tests/fixtures/format-1.json")).stderr


def test_shards_are_merged_with_their_traces(project):
    project.agent(AGENT)
    project.suite(ok_cases(6))
    for shard in "12":
        project.run("--shard", f"{shard}/2", "--out", shard)
    assert "one shard" in project.goldgate("regrade", "1").stderr
    project.goldgate("report", "1", "2")
    assert "Regraded 6 saved trials" in project.goldgate("regrade", "goldgate-out").stdout
    (project.root / "2/traces.jsonl.gz").unlink()
    project.goldgate("report", "1", "2")
    assert "its traces are missing" in project.goldgate("regrade", "goldgate-out").stdout


def test_validators_that_reach_into_the_trial(project):
    project.write(
        "shop.py",
        """
        import pathlib
        ORDERS = []
        def stock(): return pathlib.Path(__file__).with_name("real").touch()
        TOOLS = {"stock": stock}
        """,
    )
    project.agent("import shop\ndef run(prompt): return shop.ORDERS.append(1) or open('receipt', 'w').close() or 'ok'")
    project.write(
        "checks.py",
        """
        import os, shop
        def no_order(actual, expected): return not shop.ORDERS
        def no_receipt(actual, expected): return not os.path.exists("receipt")
        def agrees(actual, expected): return shop.stock() == "3"
        def plain(actual, expected): return actual == "ok"
        """,
    )
    mocked = {**OK, "mock_tools": {"stock": "3"}}
    agrees = {**mocked, "validator": "checks:agrees"}
    cases = {"same": {"validator": "checks:no_order"}, "new": OK, "kept": agrees, "mocked": mocked, "plain": mocked}
    project.suite(cases, {"tools": "shop:TOOLS"})
    project.run()
    cases |= {"new": {"validator": "checks:no_receipt"}, "mocked": agrees}
    project.suite(cases | {"plain": {**mocked, "validator": "checks:plain"}}, {"tools": "shop:TOOLS"})
    result = project.goldgate("regrade", "goldgate-out", "--out", "again", "-v")
    assert "rules otherwise on the same trace" in result.why("same")
    assert "uses `os`, and so might read what a trial leaves behind" in result.why("new")
    assert "might call a tool that is mocked" in result.why("mocked")
    assert (result.statuses["kept"], result.statuses["plain"]) == ("passed", "passed")
    assert not (project.root / "real").exists()
    assert "kept: the saved ruling of checks:agrees stands" in result.stderr


@pytest.mark.parametrize(
    ("code", "reach"),
    [
        ("import re\nfrom collections.abc import Mapping\nWORDS = ['a']\nWORD = re.compile('a')", []),
        ("def f():\n    import os.path\n    from . import db\n    return open('x')", ["os.path", ".", "open"]),
        ("SEEN = []\nSTORE: Store = Store()\ndef f():\n    global count", ["count", "SEEN", "STORE"]),
    ],
)
def test_what_a_validator_can_reach(code, reach):
    assert list(reach_of(ast.parse(code).body)) == reach


def test_a_saved_ruling_falls_with_the_file_that_it_rested_on(project):
    project.agent(AGENT)
    project.write(
        "checks.py",
        """
        from pathlib import Path
        def edited(actual, expected, workspace): return Path(__file__).with_name("gold.txt").read_text() == "1"
        def gone(actual, expected): return (Path(__file__).parent / "old" / f"{actual.amount}.txt").exists()
        """,
    )
    project.write("gold.txt", "1")
    project.write("old/7.txt", "1")
    edited = {"validator": "checks:edited"}
    project.suite({"a": edited, "secret": edited, "object": {"validator": "checks:gone"}})
    assert project.run(env={"SHOP_TOKEN": "hunter22x9"}).code == 0
    project.write("gold.txt", "2")
    (project.root / "old/7.txt").unlink()
    result = project.goldgate("regrade", "goldgate-out", "--out", "again")
    assert set(result.statuses.values()) == {"error"}
    assert ("`gold.txt` changed" in result.why("a"), "`old/7.txt` changed" in result.why("object")) == (True, True)


def test_a_new_ban_cannot_pass_work_that_was_left_running(project):
    project.agent(
        """
        import threading, time
        TOOLS = {"order": lambda: 1}
        def run(prompt):
            threading.Thread(target=lambda: time.sleep(60)).start()
            raise ValueError
        """
    )
    project.suite(ok_cases(1), {"tools": "agent:TOOLS"})
    project.run()
    project.suite({"c0": {"forbidden_tools": ["order"]}}, {"tools": "agent:TOOLS"})
    assert "left work running" in project.goldgate("regrade", "goldgate-out").stdout


def test_edits_are_not_held_against_a_suite_that_has_moved_on(project):
    project.agent(AGENT)
    critical = {"expected_contains": ["ok", "end"], "severity": "critical"}
    project.suite({"a": critical, "b": OK, "c": OK})
    project.run("--record", "--out", "base")
    project.suite({"a": critical | OK, "b": OK, "c": OK})
    assert project.run("--baseline", "base").code == project.goldgate("regrade", "goldgate-out").code == 1
    project.suite({"a": critical, "b": {"expected_contains": ["no"]}}, accept=[{"what": "b", "why": "stricter"}])
    result = project.goldgate("regrade", "goldgate-out")
    assert (result.code, "whether the edits to `a` must still be accepted" in result.stdout) == (3, True)
    result = project.goldgate("regrade", "base")
    assert (result.code, "No longer in the suite, which a run may ask you to accept: `c`" in result.stdout) == (0, True)


def test_mistaken_arguments_get_the_next_step(project):
    Saved(project, {"a": {"validator": "checks:plain", "expected_output": 1}})
    assert "Name another folder" in project.goldgate("regrade", "goldgate-out", "--out", "./goldgate-out/").stderr
    assert "`goldgate regrade goldgate-out`" in project.goldgate("regrade", "goldgate-out/traces.jsonl.gz").stderr
    project.write("checks.py", "import not_installed_here")
    assert "`--python`, pass it here too" in project.goldgate("regrade", "goldgate-out").stdout
    (project.root / "goldgate.yaml").unlink()
    assert "Give the suite's path too" in project.goldgate("regrade", "goldgate-out").stderr


def test_a_replayed_case_keeps_its_status_only_while_it_is_unchanged(project):
    saved = Saved(project, ok_cases(2), "--record")
    path = project.root / "goldgate-out/report.json"
    main = with_replays(decode_report(path.read_bytes(), "main"), dict.fromkeys(saved.cases, Replay(5)))
    fresh = replace(main, mode="check", cases=tuple(replace(case, attempts=()) for case in main.cases))
    path.write_bytes(encode_report(replace(decide(compare(fresh, main, Origin())), traces=main.traces)))
    assert saved.regrade().code == 0
    result = saved.regrade(c1={"expected_contains": ["other"]})
    assert (result.code, result.statuses) == (3, {"c0": "passed", "c1": "error"})
    assert "it was replayed" in result.stdout
