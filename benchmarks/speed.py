"""goldgate and its peers, in turn, on the same work: `make bench-speed`. See docs/performance.md.

Each figure is a whole process's wall time, with its reports written. Run it in a loopback-only network namespace,
as the make target does, because the peers send telemetry.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from examples.frameworks.scripted_server import serving

FRAMEWORKS = Path(__file__).parents[1] / "examples/frameworks"
GOLDGATE = str(Path(sys.executable).with_name("goldgate"))
QUIET = {"PROMPTFOO_DISABLE_TELEMETRY": "1", "PROMPTFOO_DISABLE_UPDATE": "1", "LOGFIRE_IGNORE_NO_CONFIG": "1"}

AGENT = """
import time

def run(prompt):
    if {wait}:
        time.sleep({wait})
    calls = [{{"name": "lookup", "args": {{"q": prompt}}}}]
    return {{"output": f"The answer to {{prompt}} is ready.", "tool_calls": calls}}

def call_api(prompt, options, context):
    result = run(prompt)
    return {{"output": result["output"], "metadata": {{"tools": [call["name"] for call in result["tool_calls"]]}}}}
"""
CASE = """
  - name: case_{n}
    prompt: question {n}
    expected_contains: [question {n}]
    expected_not_contains: [sorry]
    expected_tool: lookup"""
PYTEST = """
import pytest
from agent import run

@pytest.mark.parametrize("n", range({cases}))
def test_case(n):
    result = run(f"question {{n}}")
    assert f"question {{n}}" in result["output"]
    assert "sorry" not in result["output"]
    assert "lookup" in [call["name"] for call in result["tool_calls"]]
"""
PYDANTIC_EVALS = """
from dataclasses import dataclass
from pathlib import Path
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator
from pydantic_evals.reporting import EvaluationReportAdapter
from agent import run

@dataclass
class Checks(Evaluator):
    async def evaluate(self, ctx):
        answer, tools = ctx.output["output"], [call["name"] for call in ctx.output["tool_calls"]]
        return {{"contains": ctx.inputs in answer, "not_contains": "sorry" not in answer, "tool": "lookup" in tools}}

cases = [Case(name=f"case_{{n}}", inputs=f"question {{n}}") for n in range({cases})]
dataset = Dataset(name="speed", cases=cases, evaluators=[Checks()])
report = dataset.evaluate_sync(run, max_concurrency={at_once}, progress=False)
Path("results.json").write_bytes(EvaluationReportAdapter.dump_json(report))
assert report.averages().assertions == 1
"""


def write_canned_work(folder, cases, isolation="fresh", wait=0, at_once=8):
    (folder / "agent.py").write_text(AGENT.format(wait=wait))
    head = f"agent: {{python: 'agent:run', isolation: {isolation}}}\nlimits: {{concurrency: {at_once}}}\ncases:"
    (folder / "goldgate.yaml").write_text(head + "".join(CASE.format(n=n) for n in range(cases)))
    (folder / "test_agent.py").write_text(PYTEST.format(cases=cases))
    (folder / "evals.py").write_text(PYDANTIC_EVALS.format(cases=cases, at_once=at_once))
    checks = [
        {"type": "contains", "value": "{{q}}"},
        {"type": "not-contains", "value": "sorry"},
        {"type": "javascript", "value": "context.providerResponse.metadata.tools.includes('lookup')"},
    ]
    tests = [{"vars": {"q": f"question {n}"}} for n in range(cases)]
    config = {"prompts": ["{{q}}"], "providers": ["file://agent.py"], "defaultTest": {"assert": checks}, "tests": tests}
    (folder / "promptfooconfig.json").write_text(json.dumps(config))


def write_framework_work(folder, framework, cases):
    """Each case has an answer of its own, so a trial that got another's would fail."""
    for name in ("shop.py", f"with_{framework}.py"):
        shutil.copy(FRAMEWORKS / name, folder)
    listed = [
        {
            "name": f"case_{n}",
            "prompt": f"stock {'x' * n}",
            "expected_tools_called": [{"name": "stock", "args": {"item": "x" * n}}],
            "expected_contains": [{"number": 10 * n}],
        }
        for n in range(1, cases + 1)
    ]
    for name, extra in (("goldgate.yaml", {}), ("spawn.yaml", {"isolation": "spawn"})):
        (folder / name).write_text(json.dumps({"agent": {"python": f"with_{framework}:run", **extra}, "cases": listed}))


def measure(command, folder, variables=None):
    """Wall seconds, and the peak megabytes of the largest process."""
    environment = os.environ | QUIET | {"PROMPTFOO_CONFIG_DIR": str(folder / "promptfoo")} | (variables or {})
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        log.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{log.read().decode()[-3000:]}")
    return seconds, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="an environment with pytest and pydantic-evals")
    parser.add_argument("--frameworks", type=Path, required=True, help="one with examples/frameworks/requirements.txt")
    parser.add_argument("--promptfoo", type=Path, required=True, help="its executable")
    parser.add_argument("--only", default="", help="only the rows whose name holds this")
    options = parser.parse_args()
    python = str(options.peers.absolute() / "bin/python")
    peers = {
        "pydantic-evals": [python, "evals.py"],
        "pytest": [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--junitxml=junit.xml", "test_agent.py"],
        "promptfoo": [
            str(options.promptfoo.absolute()),
            "eval",
            "--no-cache",
            "--no-table",
            "-j",
            "8",
            "-o",
            "out.json",
        ],
        "an interpreter a trial": [GOLDGATE, "run", "spawn.yaml", "--python", str(options.frameworks.absolute())],
    }
    canned, real = write_canned_work, write_framework_work
    rows = [
        ("20 cases", "pydantic-evals", 7, canned, {"cases": 20}),
        ("1,000 cases, reuse", "pytest", 7, canned, {"cases": 1000, "isolation": "reuse"}),
        ("10,000 cases, reuse", "pytest", 3, canned, {"cases": 10_000, "isolation": "reuse"}),
        ("1,000 cases, fresh", "promptfoo", 3, canned, {"cases": 1000}),
        ("200 cases of 0.5 s, 32 at once", "pydantic-evals", 3, canned, {"cases": 200, "wait": 0.5, "at_once": 32}),
        ("100 LangGraph cases", "an interpreter a trial", 1, real, {"framework": "langgraph", "cases": 100}),
        ("100 OpenAI Agents cases", "an interpreter a trial", 1, real, {"framework": "openai_agents", "cases": 100}),
    ]
    print("| Work | Peer | goldgate, s | Peer, s | Ratio | Peak, MB |")
    for work, peer, repeats, write, settings in (row for row in rows if options.only in row[0]):
        with tempfile.TemporaryDirectory() as scratch, serving() as model:
            write(folder := Path(scratch), **settings)
            ours = [GOLDGATE, "run", "--python", str(options.frameworks.absolute()) if write is real else python]
            for command in (ours, peers[peer])[: 1 if write is real else 2]:
                measure(command, folder, model)  # so that both have their bytecode and the disk's cache
            pairs = [(measure(ours, folder, model), measure(peers[peer], folder, model)) for _ in range(repeats)]
        we, they = (median(pair[side][0] for pair in pairs) for side in (0, 1))
        print(f"| {work} | {peer} | {we:.2f} | {they:.2f} | {we / they:.2f} | {pairs[0][0][1]:.0f} |", flush=True)


if __name__ == "__main__":
    main()
