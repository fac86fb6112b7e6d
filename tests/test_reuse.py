"""With `isolation: reuse`, nothing of one trial may reach the next."""

import pytest

pytestmark = pytest.mark.warm

AGENT = """
import asyncio, concurrent.futures, multiprocessing, os, subprocess, threading, time

trials, kept = [], []

def stock(): return "real"
TOOLS = [stock]

def prepare():
    global prepared
    prepared = stock()

def thread(): threading.Thread(target=time.sleep, args=[60], daemon=True).start()
def task(): kept.append(asyncio.get_running_loop().create_task(asyncio.sleep(60)))
def program(): subprocess.Popen(["sleep", "60"])
def pool(): kept.append(multiprocessing.get_context("fork").Pool(1))
def raises(): thread(); raise ValueError("no")
def finished(): subprocess.run(["true"])
def executor(): kept.append(concurrent.futures.ThreadPoolExecutor()); kept[-1].submit(int).result()

async def run(prompt):
    trials.append(prompt)
    globals().get(prompt, int)()
    return {"trials": len(trials), "prepared": globals().get("prepared"), "stock": stock()}
"""
ALONE = {"limits": {"concurrency": 1}}


def answers(result, key):
    return [result.whole_traces(name)[0]["turns"][0]["answer"][key] for name in result.cases if name != "raises"]


def test_setup_never_gets_the_mocks_of_the_case_before(project):
    project.agent(AGENT)
    mocked = {"mock_tools": {"stock": "mocked"}, "expected_contains": ["trials"]}
    agent = {"isolation": "reuse", "tools": "agent:TOOLS", "setup": "agent:prepare"}
    project.suite({"a": mocked, "b": mocked}, agent, **ALONE)
    result = project.run()
    assert [answers(result, key) for key in ("trials", "prepared", "stock")] == [[1, 2], ["real"] * 2, ["mocked"] * 2]


def test_a_worker_is_kept_only_if_the_trial_left_nothing_running(project):
    project.agent(AGENT)
    names = ["finished", "executor", "thread", "task", "program", "pool", "raises", "last"]
    cases = {
        name: {"expected_error": "no"} if name == "raises" else {"expected_contains": ["trials"]} for name in names
    }
    project.suite(cases, {"isolation": "reuse"}, **ALONE)
    result = project.run()
    assert (result.code, answers(result, "trials")) == (0, [1, 2, 3, 1, 1, 1, 1]), result
