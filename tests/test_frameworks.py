"""Each framework, really installed and talking to a loopback model: `make test-frameworks`."""

import os
import shutil

import pytest

from examples.frameworks.scripted_server import serving
from tests.conftest import ROOT
from tests.on_a_terminal import Terminal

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
    # Only the model changes, which a replay cannot see.
    result = gate("--baseline", "base", "--live", forgets=["order"])
    assert result.reasons == "1 case regressed: `orders_through_a_mock`"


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


# Each makes `TOOLS`, a list of the framework's own objects, and `fresh()`, which makes others like them.
OWN_TOOLS = {
    "langgraph": """
from langchain_core.tools import BaseTool
class Stock(BaseTool):
    name: str = "stock"
    description: str = "Count."
    def _run(self, item: str, run_manager=None): return 10 * len(item)
class Order(BaseTool):
    name: str = "order"
    description: str = "Order."
    def _run(self, item: str): raise RuntimeError("real")
    async def _arun(self, item: str): raise RuntimeError("real")
def fresh(): return [Stock(), Order()]
""",
    "smolagents": """
from smolagents import Tool
class Base(Tool):
    description, inputs, output_type = "A tool.", {"item": {"type": "string", "description": "It."}}, "any"
class Stock(Base):
    name = "stock"
    def forward(self, item): return 10 * len(item)
class Order(Base):
    name = "order"
    def forward(self, item): raise RuntimeError("real")
def fresh(): return [Stock(), Order()]
""",
    "pydantic_ai": """
from pydantic_ai import Tool
def fresh(): return [Tool(stock), Tool(order)]
""",
    "openai_agents": """
from agents import FunctionTool, function_tool
async def invoke(context, arguments): raise RuntimeError("real")
def fresh():
    schema = {"type": "object", "properties": {"item": {"type": "string"}}}
    return [function_tool(stock), FunctionTool("order", "Order.", schema, invoke)]
""",
}


@pytest.mark.parametrize("name", OWN_TOOLS)
def test_a_list_of_tool_objects_covers_others_like_them(project, name):
    shutil.copytree(ROOT / "examples/frameworks", project.root, dirs_exist_ok=True)
    with (project.root / "shop.py").open("a") as shop:
        shop.write(f"{OWN_TOOLS[name]}\nTOOLS = fresh()\n")
    agent = project.root / f"with_{name}.py"
    source = agent.read_text().replace("import TOOLS", "import fresh").replace("TOOLS.values()", "fresh()")
    agent.write_text(source.replace("function_tool(tool)", "tool").replace("tool(function)", "function"))
    with serving() as variables:
        result = project.run(f"{name}.yaml", "--python", os.environ["FRAMEWORKS_ENV"], env=variables)
    assert result.code == 0, result
    for case in ("looks_up_stock", "orders_through_a_mock"):
        call = result.whole_traces(case)[0]["turns"][0]["tool_calls"][0]
        assert (call["args"], call["seen_by"]) == ({"item": "tea"}, ["tracker", "result"])


def test_langchain_tools_count_once_however_they_are_invoked(project):
    project.agent("""
        from langchain_core.runnables import RunnableConfig
        from langchain_core.tools import BaseTool, tool

        class Refund(BaseTool):
            name: str = "refund"
            description: str = "Refund."
            def _run(self, order: int, config: RunnableConfig): return "real"
        class Other(BaseTool):
            name: str = "other"
            description: str = "Not in the list."
            def _run(self, order: int): return "other"
        @tool
        async def cancel(order: int):
            "Cancel."
            return "real"
        TOOLS = [Refund(), cancel]

        async def run(prompt):
            class Late(Refund):
                async def _arun(self, order: int): return "real"
            return [await each.ainvoke({"order": 7}) for each in (Refund(), Late(), cancel, Other())]
    """)
    calls = {"expected_tools_called": ["refund", "refund", "cancel"]}
    mocks = {"mock_tools": {"refund": "x", "cancel": "x"}, "expected_output": ["x", "x", "x", "other"]}
    project.suite({"real": calls, "mocked": calls | mocks}, {"tools": "agent:TOOLS"})
    result = project.run("--python", os.environ["FRAMEWORKS_ENV"])
    assert result.code == 0, result
    assert [call["args"] for call in result.whole_traces("real")[0]["turns"][0]["tool_calls"]] == [{"order": 7}] * 3


def test_a_ban_is_checked_against_a_tools_name_and_schema(project):
    project.agent("""
        from langchain_core.tools import tool
        from pydantic import BaseModel, Field

        class Arguments(BaseModel):
            order_id: int = Field(alias="orderId")
        @tool("issue_refund", args_schema=Arguments)
        def refund(order_id):
            "Refund."
        TOOLS = [refund]
        def run(prompt): return "ok"
    """)
    bans = ["refund", *({"name": "issue_refund", "args": {key: 7}} for key in ("id", "orderId"))]
    for ban, code in zip(bans, (2, 2, 0), strict=True):
        project.suite({"a": {"forbidden_tools": [ban]}}, {"tools": "agent:TOOLS"})
        assert project.run("--python", os.environ["FRAMEWORKS_ENV"]).code == code


@pytest.mark.parametrize("name", OWN_TOOLS)
def test_a_banned_call_that_the_result_leaves_out_is_seen_without_a_list_of_tools(project, name):
    shutil.copytree(ROOT / "examples/frameworks", project.root, dirs_exist_ok=True)
    with (project.root / "shop.py").open("a") as shop:
        shop.write(f"{OWN_TOOLS[name]}\nTOOLS = dict(enumerate(fresh()))\n")
    agent = project.root / f"with_{name}.py"
    agent.write_text(agent.read_text().replace("function_tool(tool)", "tool").replace("tool(function)", "function"))
    project.agent(f"""
        import asyncio, inspect
        from with_{name} import run as delegate

        def run(prompt):
            result = delegate(prompt, []) if {name == "langgraph"} else delegate(prompt)
            if inspect.iscoroutine(result):
                asyncio.run(result)
            return {{"output": "ok", "tool_calls": []}}
    """)
    bans = {"called": "stock", "not called": "order"}
    project.suite({case: {"prompt": "stock tea", "forbidden_tools": [ban]} for case, ban in bans.items()})
    with serving() as variables:
        result = project.run("--python", os.environ["FRAMEWORKS_ENV"], env=variables)
    assert result.statuses == {"called": "failed", "not called": "passed"}, result
    assert "called `stock`, which is forbidden" in result.why("called")


def test_trying_a_case_with_a_breakpoint_in_a_tool(gate, project):
    shop = project.root / "shop.py"
    shop.write_text(shop.read_text().replace("    return 10", "    breakpoint()\n    return 10"))
    arguments = "parallel_calls_have_no_order", "--python", os.environ["FRAMEWORKS_ENV"]
    with serving() as variables, Terminal(project, *arguments, env=variables) as screen:
        shown = "".join(screen.answer(keys) for keys in ["p item.upper()\r", "continue\r"] * 2)
        assert screen.end("Passed") == 0
    assert [shown.count(text) for text in ('stock(item="tea")', "'TEA'", "'COFFEE'")] == [1, 1, 1]
    assert project.leftovers() == []
