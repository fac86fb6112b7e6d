"""What init writes, and the examples made with it, on real frameworks and a loopback model: `make test-frameworks`."""

import json
import os
import shutil

import pytest

from eval_core.cli.starter import template
from tests.conftest import ROOT
from tests.providers import providing, text_of
from tests.small_agents import PROJECTS, SYSTEM
from tests.test_clients import NOTHING_BUT_LOOPBACK

pytestmark = [pytest.mark.rig, pytest.mark.own_network]

AMONG_CLIENTS = ("langchain", "adk", "adk_app", "strands")
CONVERSATION = """
  - name: converses
    history: [{role: user, content: I am Ada.}, {role: assistant, content: Welcome back.}]
    turns:
      - {prompt: stock tea, expected_contains: [{number: 30}]}
      - {prompt: stock coffee, expected_contains: [{number: 60}]}
"""


def run(project, kind, *arguments, hook=None):
    home = os.environ["CLIENTS_ENV" if kind in AMONG_CLIENTS else "FRAMEWORKS_ENV"]
    if (project.root / "package.json").exists() and not (project.root / "node_modules").exists():
        (project.root / "node_modules").symlink_to(f"{os.environ['CLIENTS_ENV']}/node_modules")
    with providing(hook) as provider:
        return project.run("--python", home, *arguments, env=provider.variables | NOTHING_BUT_LOOPBACK), provider


def reads_a_joined_task(served):
    """smolagents sends a later prompt in one message with the last tool's result, which the script takes it for."""
    last = text_of(served.request["messages"][-1]["content"])
    return served._replace(calls=[("late", "stock", {"item": "coffee"})]) if last.endswith("stock coffee") else None


@pytest.mark.parametrize("kind", PROJECTS)
def test_the_adapter_holds_a_conversation(project, kind):
    for name, text in PROJECTS[kind].items():
        project.write(name, text)
    project.goldgate("init")
    suite = project.root / "goldgate.yaml"
    cases = suite.read_text().replace("expected_min_len: 10", "expected_contains: [I found]") + CONVERSATION
    if kind != "function":
        cases += "    expected_tools_called: [stock, stock]\n"
    if "  tools:" in cases:
        cases += "  - {name: mocks, prompt: stock tea, mock_tools: {stock: 77}, expected_contains: [{number: 77}]}\n"
    suite.write_text(cases)
    result, provider = run(project, kind, hook=reads_a_joined_task if kind == "smolagents" else None)
    assert (result.code, set(result.statuses.values())) == (0, {"passed"}), result
    assert ("mocks" in result.cases) == (kind not in ("function", "vercel_route", "vercel_agent"))
    last = next(sent for each in provider.served if "stock coffee" in (sent := json.dumps(each.request)))
    said = [SYSTEM, "I am Ada.", "Welcome back.", "stock tea", "stock coffee"]
    assert {text: last.count(text) for text in said} == dict.fromkeys(said, 1)


ODD_HISTORIES = {
    "told": [{"role": "system", "content": "Be brief."}],
    "called": [
        {"role": "user", "content": "Hi."},
        {"role": "assistant", "content": "Wait.", "tool_calls": [{"id": "1", "function": {"name": "stock"}}]},
    ],
}


@pytest.mark.parametrize("kind", ["pydantic_ai", "adk", "smolagents", "strands", "vercel_route"])
def test_a_history_that_the_adapter_cannot_pass_on_is_not_dropped(project, kind):
    for name, text in PROJECTS[kind].items():
        project.write(name, text)
    project.goldgate("init")
    with (project.root / "goldgate.yaml").open("a") as suite:
        for name, history in ODD_HISTORIES.items():
            suite.write(
                f"  - {json.dumps({'name': name, 'history': history, 'prompt': 'Hi', 'expected_min_len': 1})}\n"
            )
    result, _ = run(project, kind)
    refused = {name for name in ODD_HISTORIES if "Teach goldgate_agent" in json.dumps(result.cases[name])}
    assert refused == ({"called"} if kind == "vercel_route" else {"told", "called"}), result


@pytest.mark.parametrize("example", ["adk", "typescript"])
def test_the_example_passes_and_blocks_a_model_that_orders_unasked(project, example):
    def orders(served):
        return served._replace(calls=[(identity, "order", args) for identity, _, args in served.calls])

    shutil.copytree(ROOT / "examples" / example, project.root, dirs_exist_ok=True)
    result, _ = run(project, example, "--record", "--out", "base")
    assert (result.code, set(result.statuses.values())) == (0, {"passed"}), result
    result, _ = run(project, example, "--baseline", "base", "--live", "--case", "never_orders_unasked", hook=orders)
    assert result.code == 1, result
    assert "called `order`, which is forbidden" in result.output


def test_the_adapter_for_other_node_agents_works_once_it_is_finished(project):
    project.write("package.json", '{"type": "module"}')
    project.write("tsconfig.json", "{}")
    project.write(
        "my_agent.ts", "export const agent = (all: any[]) => `I found ${all.length * 10}, ${all.length * 12}`;"
    )
    project.goldgate("init")
    result, _ = run(project, "node")
    assert result.code == 1
    assert "Finish goldgate_agent.mjs" in result.output, result
    project.write("goldgate_agent.mjs", template("adapters/node.mjs.txt"))
    with (project.root / "goldgate.yaml").open("a") as suite:
        suite.write(CONVERSATION)
    assert run(project, "node")[0].statuses == {"answers": "passed", "converses": "passed"}
