"""The commands and kinds of agent of daily work, on small and large inputs: `make bench-daily`."""

import json
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.scale import row
from benchmarks.speed import GOLDGATE, measure, write_canned_work
from tests.conftest import OK, Project, listening, ok_cases
from tests.test_import import workbook

SIZES = (20, 10_000)
WORDS = ["".join(random.Random(n).choices("etaoinshrdlucmfw", k=3 + n % 6)) for n in range(3000)]

NOISY = """
import os, random

def run(prompt):
    return "ok " + prompt if random.random() < float(os.environ["SKILL"]) else "no"
"""
RICH = """
import json

def run(prompt, history):
    answer = json.dumps({"team": "billing", "note": "I can’t find **order 7** – it cost $1,200.50. " * 10})
    calls = [{"name": "search", "args": {"query": prompt + " kettle", "limit": 5}}]
    return {"output": f"<think>Hm.</think>\\n```json\\n{answer}\\n```", "tool_calls": calls}
"""
RICH_CHECKS = {
    "history": [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}],
    "metadata": {"ticket": 1},
    "expected_tool": {"name": "search", "args": {"query": {"contains": "kettle"}, "page": {"optional": 1}}},
    "forbidden_tools": [{"name": "search", "args": {"query": {"regex": r"\d{3}-\d{2}-\d{4}"}}}],
    "expected_fields": {"team": {"any": ["billing", "sales"]}},
    "expected_contains": ["can't find order 7", {"number": 1200.5}],
}


def sentence(length):
    return " ".join(random.choices(WORDS, k=length))


def conversation(number):
    call = {"id": "a", "type": "function", "function": {"name": "find", "arguments": json.dumps({"order": number})}}
    return [
        {"role": "user", "content": f"{sentence(12)} order {number}"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": json.dumps({"total": number + 0.5, "note": sentence(20)})},
        {"role": "assistant", "content": f"{sentence(30)} {number + 0.5}"},
    ]


def importing(project):
    for size in SIZES:
        rows = [["question", "expected_answer", "owner"], *([sentence(12), sentence(2), "ann"] for _ in range(size))]
        checks = [{"type": "icontains", "value": "x"}, {"type": "llm-rubric", "value": "Is polite."}]
        tests = [{"vars": {"q": question}, "assert": checks} for question, *_ in rows[1:]]
        project.write("table.csv", "\n".join(map(",".join, rows)))
        (project.root / "table.xlsx").write_bytes(workbook(Cases=rows))
        project.write("promptfoo.yaml", "prompts: ['{{q}}']\ntests:" + "".join(f"\n- {json.dumps(t)}" for t in tests))
        project.write("log.jsonl", "\n".join(json.dumps({"messages": conversation(n)}) for n in range(size)))
        for file in ("table.csv", "table.xlsx", "promptfoo.yaml", "log.jsonl"):
            row(f"`import` of {file}, {size:,} rows", project, "import", file)


def comparing(project):
    project.agent(NOISY)
    for size in SIZES:
        cases = {f"c{n}": {"capability": f"part {n % 10}", **OK} for n in range(size)}
        project.suite(cases, {"isolation": "reuse"})
        for skill in ("0.95", "0.9", "0.8"):
            measure([GOLDGATE, "run", "--record", "--out", skill], project.root, {"SKILL": skill})
        row(f"`compare`, three runs of {size:,} cases with six trials each", project, "compare", "0.95", "0.9", "0.8")


def trying(project):
    for size in SIZES:
        write_canned_work(project.root, size, "reuse")
        measure([GOLDGATE, "run", "--record", "--out", "base"], project.root)
        row(f"`try`, in a suite of {size:,}", project, "try", "case_1")
        row(f"`try --baseline`, in a suite of {size:,}", project, "try", "case_1", "--baseline", "base")
        row(f"`try --save`, in a suite of {size:,}", project, "try", "--prompt", "order 7", "--save", "new")


def starting(project):
    source = "import json\n\n" + "".join(f"def f{n}(x):\n    return json.dumps(x)\n\n" for n in range(100))
    project.write("app/main.py", "from agents import Agent\n\nagent = Agent(name='shop')\n")
    for size in SIZES:
        for number in range(size):
            project.write(f"app/part{number % 50}/module{number}.py", source)
        for written in project.root.glob("goldgate*"):
            written.unlink()
        row(f"`init`, in a project of {size:,} modules", project, "init")


def checking(project):
    project.agent(RICH)
    for size in SIZES:
        project.suite({f"c{n}": RICH_CHECKS for n in range(size)}, {"isolation": "reuse"})
        row(f"{size:,} cases with history, matchers, reasoning and fenced JSON", project, "run")


def streaming(project):
    for cases, pieces in ((1000, 100), (20, 20_000)):
        deltas = [{"delta": {"content": "ok "}}] * pieces + [{"delta": {}, "finish_reason": "stop"}]
        events = [json.dumps({"object": "chat.completion.chunk", "choices": [{"index": 0, **d}]}) for d in deltas]
        stream = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
        with listening(lambda _, stream=stream: (200, stream)) as url:
            project.suite(ok_cases(cases), {"http": {"url": url}})
            row(f"{cases:,} cases of a service that streams {pieces:,} pieces", project, "run")


def copying(project):
    for files in (20, 4000):
        for number in range(files):
            project.write(f"src/{number % 40}/{number}.ts", sentence(500))
        project.suite(ok_cases(200), {"command": "echo ok", "directory": "project"})
        row(f"200 cases of a command, in a copy of {files:,} files", project, "run")


if __name__ == "__main__":
    random.seed(0)
    print("| Work | Seconds | Peak, MB |")
    for part in (importing, comparing, trying, starting, checking, streaming, copying):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                part(Project(Path(scratch)))
