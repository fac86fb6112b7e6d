"""What replay saves and adds, for 100 cases of the LangGraph example: `make bench-replay`. See docs/replay.md."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.speed import FRAMEWORKS, GOLDGATE
from tests.captured import AGENT as PLAIN_AGENT
from tests.providers import providing

MODEL_SECONDS = 2
PUSHES = 40
CHECK, PUSH = ["--baseline", "base"], ["--baseline", "base", "--record", "--out", "next"]
REFACTOR = ("graph", "workflow")
TOOL_CHANGE = ('"ordered"', '"ordered today"')
PROMPT_CHANGE = ("a shop.", "a stall.")
AGENT = """
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from shop import stock

def order(item: str) -> str:
    "Order more of an item."
    return "ordered"

graph = create_agent(ChatOpenAI(model="scripted"), tools=[stock, order], system_prompt="You keep a shop.")

def run(prompt):
    return graph.invoke({"messages": [{"role": "user", "content": prompt}]})
"""


class Shop:
    """One case in ten orders. If its wording `varies`, no two of the model's answers are alike."""

    def __init__(self, folder, provider, frameworks, agent, cases, varies):
        self.folder, self._provider, self._frameworks = folder, provider, frameworks
        self._agent = agent
        shutil.copy(FRAMEWORKS / "shop.py", folder)
        tools = ["stock" if n % 10 else "order" for n in range(cases)]
        listed = [{"name": f"c{n}", "prompt": f"{tool} item{n}", "expected_tool": tool} for n, tool in enumerate(tools)]
        (folder / "goldgate.yaml").write_text(json.dumps({"agent": {"python": "agent:run"}, "cases": listed}))
        serve = provider.script.serve

        def reworded(*request):
            served = serve(*request)
            return served._replace(answer=served.answer and f"{served.answer} (wording {served.number})")

        provider.script.serve = reworded if varies else serve

    def run(self, arguments, change=("", ""), model_seconds=0):
        """The seconds that it took."""
        (self.folder / "agent.py").write_text(self._agent.replace(*change))
        self._provider.served.clear()
        self._provider.hook = lambda _: time.sleep(model_seconds)
        command = [GOLDGATE, "run", "--python", self._frameworks, *arguments]
        began = time.perf_counter()
        done = subprocess.run(command, cwd=self.folder, env=os.environ | self._provider.variables, capture_output=True)
        assert done.returncode == 0, done
        return time.perf_counter() - began

    def time(self, title, arguments, change=("", ""), against=None):
        seconds, served = self.run(arguments, change, MODEL_SECONDS), self._provider.served
        share = f"{seconds / against:.0%} of --live" if against else ""
        asked = f"{len(served)} model calls for {len({each.prompt for each in served})} cases"
        print(f"  {title:20} {seconds:5.1f} s  {share:15} {asked:30} load {os.getloadavg()[0]:.1f}", flush=True)
        return seconds


@contextmanager
def recorded_shop(frameworks, agent, cases, varies):
    with tempfile.TemporaryDirectory() as folder, providing() as provider:
        shop = Shop(Path(folder), provider, frameworks, agent, cases, varies)
        shop.run(["--record", "--out", "base"])
        yield shop


def time_changes(frameworks, varies):
    print(f"Five recordings that {'all differ in wording' if varies else 'are alike'}", flush=True)
    with recorded_shop(frameworks, AGENT, 100, varies) as shop:
        live = shop.time("--live", [*CHECK, "--live"])
        shop.time("a refactor", CHECK, REFACTOR, live)
        shop.time("a change to a tool", CHECK, TOOL_CHANGE, live)
        shop.time("a prompt change", CHECK, PROMPT_CHANGE, live)
        shop.time("a push to main", PUSH, against=live)


def push_often(frameworks):
    with recorded_shop(frameworks, PLAIN_AGENT, 10, varies=True) as shop:
        sizes = []
        for _ in range(PUSHES):
            shop.run(PUSH)
            shutil.rmtree(shop.folder / "base")
            sizes.append(((shop.folder / "next").rename(shop.folder / "base") / "recordings.zip").stat().st_size)
        print(f"Bytes of 10 cases' recordings after each of {PUSHES} pushes:", *sizes)


def main():
    parts = {
        "alike": lambda frameworks: time_changes(frameworks, varies=False),
        "varied": lambda frameworks: time_changes(frameworks, varies=True),
        "pushes": push_often,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frameworks", type=Path, default=Path("build/frameworks"), help="an environment with them")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    for name in options.only:
        parts[name](options.frameworks.absolute())


if __name__ == "__main__":
    main()
