"""Everything else that users call, on small and large inputs: `make bench-scale`. See docs/performance.md."""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed import GOLDGATE, measure, write_canned_work
from tests.conftest import OK, Project, echo, listening, ok_cases
from tests.fake_runner import Runner

LONG_TRACE = """
def run(prompt):
    calls = [{"name": "step", "args": {"n": n}, "result": "data " * 200} for n in range(1000)]
    return {"output": "ok", "tool_calls": calls}
"""


ORDINARY = """
import random
WORDS = ["".join(random.Random(n).choices("etaoinshrdlucmfw", k=3 + n % 6)) for n in range(3000)]
TEXT = " ".join(random.Random(0).choices(WORDS, k=300_000))

def text(length):
    start = random.randrange(len(TEXT) - length)
    return TEXT[start : start + length]

def run(task):
    calls = [{"name": "look", "args": {"q": text(40)}, "result": text(600)} for _ in range(task["calls"])]
    return {"output": "ok " + text(1500), "tool_calls": calls}
"""


def row(work, project, *arguments):
    seconds, megabytes = measure([GOLDGATE, *arguments], project.root)
    # A child starts with its parent's peak, so a smaller one cannot be seen.
    is_visible = megabytes > 1 + resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"| {work} | {seconds:.2f} | {f'{megabytes:.0f}' if is_visible else ''} |", flush=True)


def large_suites(project):
    row("`--help`", project, "--help")
    for cases in (10_000, 100_000):
        write_canned_work(project.root, cases, "reuse")
        row(f"`--list`, {cases:,} cases", project, "run", "--list")
        row(f"{cases:,} cases, `reuse`", project, "run")
        row(f"first `--record`, {cases:,} cases", project, "run", "--record", "--out", "base")
        row(f"against that baseline, {cases:,} cases", project, "run", "--baseline", "base")
        row(f"`report`, {cases:,} cases", project, "report", "goldgate-out", "--out", "again")
        row(f"`regrade`, {cases:,} cases", project, "regrade", "goldgate-out")
        for shard in "1234":
            measure([GOLDGATE, "run", "--shard", f"{shard}/4", "--out", shard], project.root)
        row(f"merging 4 shards, {cases:,} cases", project, "report", *"1234")


def tables(project):
    project.agent(echo())
    rows = [{"name": f"c{n}", "prompt": f"question {n}", "expected_contains": "ok"} for n in range(100_000)]
    project.write("cases.csv", "\n".join(",".join(cells) for cells in [rows[0], *map(dict.values, rows)]))
    project.write("cases.jsonl", "\n".join(map(json.dumps, rows)))
    for file in ("cases.csv", "cases.jsonl"):
        project.write("goldgate.yaml", f"agent: {{python: 'agent:run'}}\ninclude: [{file}]")
        row(f"`--list`, 100,000 cases in {file}", project, "run", "--list")


def other_agents(project):
    project.suite(ok_cases(1000), {"command": "echo ok"})
    row("1,000 cases, `command`", project, "run")
    with listening(lambda _: (200, "ok")) as url:
        project.suite(ok_cases(1000), {"http": {"url": url}})
        row("1,000 cases, `http`", project, "run")
    project.agent(LONG_TRACE)
    project.suite({f"c{n}": {"expected_tools_called": ["step"], "tool_match": "includes"} for n in range(100)})
    row("100 cases, each with 1,000 calls and 1 MB of results", project, "run")


def long_traces(project):
    """The text is random words, since a report that repeats itself would flatter the compression."""
    project.agent(ORDINARY)
    for cases, calls in ((5000, 15), (1100, 150)):
        project.suite({f"c{n}": {"input": {"calls": calls}, **OK} for n in range(cases)}, {"isolation": "reuse"})
        work, base = f"{cases:,} cases of {calls} calls", f"base{cases}"
        row(f"first `--record`, {work}", project, "run", "--record", "--out", base)
        sizes(project.root / base)
        row(f"the next `--record`, {work}", project, "run", "--record", "--baseline", base)
        sizes(project.root / "goldgate-out")
        row(f"`regrade` of the first, {work}", project, "regrade", base)


def sizes(folder):
    files = ("report.json", "report.html", "traces.jsonl.gz")
    print("|", ", ".join(f"{name} {(folder / name).stat().st_size / 1e6:.1f} MB" for name in files), "| | |")


def large_workspace(project):
    project.agent(echo())
    for number in range(2000):
        project.write(f"data/{number % 20}/{number}.txt", "x" * 25_000)
    project.suite(ok_cases(200), workspace=["data"])
    row("200 cases, a workspace of 2,000 files and 50 MB", project, "run")


def action(project):
    project.agent(echo())
    project.suite(ok_cases(20))
    servers = []
    runner = Runner(project, lambda respond: servers.append(listening(respond)) or servers[-1].__enter__())
    runner.push().action()
    runner.pull_request()
    start = time.perf_counter()
    assert runner.action().code == 0
    print(f"| the action on a pull request, 20 cases, loopback GitHub | {time.perf_counter() - start:.2f} | |")


if __name__ == "__main__":
    print("| Work | Seconds | Peak, MB |")
    for part in (large_suites, tables, other_agents, long_traces, large_workspace, action):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                part(Project(Path(scratch)))
