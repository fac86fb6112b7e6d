"""Traces stay whole, and reports stay small."""

import json
import re
import subprocess
import sys

import pytest

from eval_core import Agent, Case, Suite, run_suite
from eval_core.gate.decide import decide
from eval_core.model.trace import Trace, TurnTrace
from eval_core.model.trial import Trial
from eval_core.render import excerpts
from eval_core.store import reports
from tests.conftest import OK, echo, ok_cases
from tests.gate.builders import GOOD, case, run

pytestmark = pytest.mark.warm

TALKATIVE = """
    def run(prompt):
        calls = [{"name": "look", "args": {"page": n}, "result": f"<p>{prompt} {n}</p>" * 60} for n in range(15)]
        answer = ("wrong " if prompt == "c7" else "ok ") + "word " * 300
        return {"output": answer, "tool_calls": calls, "usage": {"input_tokens": 5, "output_tokens": 2}}
"""


def suite_of(project, count):
    cases = tuple(Case(name=f"c{n}", prompt=f"c{n}", expected_contains=("ok",)) for n in range(count))
    return Suite(agent=Agent(python="agent:run", isolation="reuse"), cases=cases, root=project.root)


def test_a_trace_holds_every_turn_whole(project):
    project.agent("""
        def run(prompt):
            print("thinking about", prompt)
            call = {"id": "1", "function": {"name": "look", "arguments": '{"q": "%s"}' % ("q" * 900)}}
            reply = {"role": "assistant", "model": "small", "usage": {"input_tokens": 5, "output_tokens": 2}}
            result = {"role": "tool", "tool_call_id": "1", "content": "r" * 900}
            return [{**reply, "tool_calls": [call]}, result, {**reply, "content": "ok" + prompt * 9000}]
    """)
    project.suite({"a": {"turns": [{"prompt": "x"}, {"prompt": "y"}], **OK}})
    result = project.run()
    (trace,) = result.whole_traces("a")
    assert [(turn["prompt"], turn["answer"]) for turn in trace["turns"]] == [(p, "ok" + p * 9000) for p in "xy"]
    assert trace["log"] == "thinking about x\nthinking about y\n"
    for turn in trace["turns"]:
        (call,) = turn["tool_calls"]
        assert (call["args"], call["result"], call["seen_by"]) == ({"q": "q" * 900}, "r" * 900, ["result"])
        assert [model_call["model"] for model_call in turn["model_calls"]] == ["small", "small"]
        assert turn["usage"] == {"total_tokens": 14, "input_tokens": 10, "output_tokens": 4}
    assert [turn[0] for turn in result.trace("a")["turns"]] == [1, 1]


def test_a_text_that_is_cut_twice_still_says_how_much_is_missing(monkeypatch):
    trace = Trace((TurnTrace("", "a" * 50_000 + "z"),))
    trial = Trial("passed", trace=excerpts.excerpt_of(trace, excerpts.figures_of(trace)))
    assert trial.trace.output == "a" * 15_000 + "[…30,001 cut…]" + "a" * 4999 + "z"
    monkeypatch.setattr(excerpts, "REPORT_BYTES", 0)
    report = excerpts.with_excerpts(decide(run(case(GOOD, "0", example=trial))), lambda *_: None)
    again = report.cases[0].before.example.trace
    start, missing, end = re.fullmatch(r"(a+)\[…([\d,]+) cut…\](a+z)", again.output).groups()
    assert (len(start) + int(missing.replace(",", "")) + len(end), again.turns) == (50_001, trial.trace.turns)
    assert len(again.output) < 8000


def test_a_large_run_keeps_within_its_budget_and_serves_the_worst_first(project, monkeypatch):
    monkeypatch.setattr(excerpts, "REPORT_BYTES", 600_000)
    project.agent(TALKATIVE)
    out = project.root / "out"
    for baseline in (None, out):
        report = run_suite(suite_of(project, 100), record=True, baseline=baseline, out=out)
        assert (out / "report.json").stat().st_size < 610_000
        assert (out / "report.html").stat().st_size < 700_000
        assert all(case.example.trace.output and len(case.example.trace.calls) == 15 for case in report.cases)
        assert report.cases[7].example.trace.output == "wrong " + "word " * 300
        assert (report.summary.cost.tool_calls, report.summary.cost.tokens) == (1500, 700)
        (out / "traces.jsonl.gz").unlink()  # the report alone is the baseline


def test_a_report_that_could_not_be_read_back_is_no_baseline(project, monkeypatch):
    project.agent(echo())
    monkeypatch.setattr(reports, "MAX_REPORT_BYTES", 3000)
    report = run_suite(suite_of(project, 10), record=True)
    assert (report.recorded, report.verdict.status) == (False, "inconclusive")
    assert "no later run could read" in report.verdict.reasons[0]


def test_a_baseline_that_is_moved_aside_keeps_its_traces(project):
    project.agent(echo())
    project.suite(ok_cases(2))
    project.run("--record")
    project.run()
    assert "Regraded 12 saved trials" in project.goldgate("regrade", "goldgate-out/baseline.json").stdout


@pytest.mark.parametrize("arguments", [[], ["--record"]])
def test_a_run_that_fails_leaves_no_earlier_verdict(project, arguments):
    project.agent(echo())
    project.suite(ok_cases(2))
    project.run(*arguments, "--html-report", "page.html")
    project.suite(ok_cases(2), oops=1)
    result = project.run(*arguments, "--html-report", "page.html")
    assert (result.code, (project.root / "page.html").exists()) == (2, False)
    assert sorted(result.files) == (["baseline.json", "baseline.traces.jsonl.gz"] if arguments else [])
    if arguments:
        project.suite(ok_cases(2))
        assert project.run("--baseline", "goldgate-out", "--out", "next").report["baseline"]


def test_a_folder_that_is_not_ours_is_left_alone(project):
    project.write("goldgate-out/junit.xml", "another tool's")
    project.write("goldgate-out/report.json", "{}")
    assert sorted(project.run().files) == ["junit.xml", "report.json"]


def test_commands_that_write_one_folder_at_once(project):
    project.agent(TALKATIVE)
    project.suite(ok_cases(6), {"isolation": "reuse"})
    project.record()
    source = """
import sys
from pathlib import Path
from eval_core.pipeline.results import Results, write_results
from eval_core.store.folder import load_with_files
results = Results(*load_with_files("base"))
for _ in range(25):
    write_results(results, Path("shared"))
    assert load_with_files("shared")[1]
"""
    (project.root / "shared").mkdir()
    writers = [subprocess.Popen([sys.executable, "-c", source], cwd=project.root) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert json.loads((project.root / "shared/report.json").read_bytes())["recorded"]
