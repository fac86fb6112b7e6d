"""Each framework, really installed and talking to a loopback model: `make test-frameworks`."""

import os
import shutil

import pytest

from examples.frameworks.scripted_server import serving
from tests.conftest import ROOT

pytestmark = pytest.mark.rig

NAMES = ["openai_agents", "langgraph", "pydantic_ai", "smolagents", "openai", "anthropic"]


@pytest.fixture(params=NAMES)
def gate(request, project):
    shutil.copytree(ROOT / "examples/frameworks", project.root, dirs_exist_ok=True)
    (project.root / f"{request.param}.yaml").rename(project.root / "goldgate.yaml")

    def run(*arguments, without=(), **script):
        with serving(**script) as variables:
            variables = {name: value for name, value in variables.items() if not name.endswith(without)}
            return project.run("--python", os.environ["FRAMEWORKS_ENV"], *arguments, env=variables)

    return run


def test_a_model_that_forgets_a_tool_is_blocked(gate):
    assert gate("--record", "--out", "base").report["summary"]["passed"] == 4
    assert gate("--baseline", "base", forgets=["order"]).reasons == "1 case regressed: `orders_through_a_mock`"


def test_calls_and_tokens_are_read_from_the_result_alone(gate, project):
    suite, cases = project.root / "goldgate.yaml", project.root / "cases.yaml"
    suite.write_text(suite.read_text().replace("  tools:", "  # tools:"))
    cases.write_text(cases.read_text().replace("  mock_tools:", "  skip: x\n  # mock_tools:"))
    result = gate()
    assert (result.code, result.trace("looks_up_stock")["tokens"]) == (0, 40), result


@pytest.mark.parametrize(
    ("trouble", "said"),
    [({"status": 429}, "HTTP 429"), ({"status": 401}, "HTTP 401"), ({"without": "_KEY"}, "no API key")],
    ids=["429", "401", "no key"],
)
def test_provider_trouble_is_inconclusive(gate, trouble, said, request):
    if request.node.callspec.id == "pydantic_ai-no key":
        pytest.skip("Pydantic AI asks for no key where a base URL is set")
    result = gate("--case", "needs_no_tool", **trouble)
    assert result.code == 3
    assert said in result.reasons


@pytest.mark.parametrize(
    ("name", "imported"),
    [("smolagents", "smolagents"), ("langgraph", "langchain_core.tools")],
    ids=["smol", "langchain"],
)
def test_a_frameworks_own_tool_objects_are_tracked_and_mocked(project, name, imported):
    shutil.copytree(ROOT / "examples/frameworks", project.root, dirs_exist_ok=True)
    with (project.root / "shop.py").open("a") as shop:
        shop.write(f"from {imported} import tool\nTOOLS = {{name: tool(f) for name, f in TOOLS.items()}}\n")
    agent = project.root / f"with_{name}.py"
    agent.write_text(agent.read_text().replace("tool(function)", "function").replace(", return_full_result=True", ""))
    (project.root / "cases.yaml").write_text((project.root / "cases.yaml").read_text().replace("max_tokens", "# "))
    with serving() as variables:
        result = project.run(f"{name}.yaml", "--python", os.environ["FRAMEWORKS_ENV"], env=variables)
    assert result.statuses["looks_up_stock"] == result.statuses["orders_through_a_mock"] == "passed", result
