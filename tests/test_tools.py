"""Tracking and mocking tools."""

import asyncio
import inspect

import pytest

from eval_core import ToolCallTracker
from tests.conftest import OK

pytestmark = pytest.mark.warm


def test_the_tracker_by_hand():
    def divide(a: int, b: int = 1) -> float:
        """Divides."""
        return a / b

    async def fetch(url):
        return url

    tracker = ToolCallTracker({"divide": divide, "fetch": fetch})
    tools = tracker.build_tracked()
    assert (tools["divide"].__name__, tools["divide"].__doc__) == ("divide", "Divides.")
    assert inspect.signature(tools["divide"]) == inspect.signature(divide)
    assert inspect.iscoroutinefunction(tools["fetch"])
    assert (tools["divide"](6, b=3), asyncio.run(tools["fetch"]("u"))) == (2, "u")
    with pytest.raises(ZeroDivisionError) as caught:
        tools["divide"](1, 0)
    assert tracker.calls == ["divide", "fetch", "divide"]
    assert tracker.arguments[0] == {"a": 6, "b": 3}
    assert tracker.results == [2, "u", caught.value]
    tracker.reset()
    assert tracker.calls == tracker.results == []


TOOLED = """
    import asyncio
    from eval_core import ToolCallTracker

    def make(rate):
        def refund(order, *, note="none"):
            return f"really refunded {order * rate}, {note}"
        return refund

    refund = make(2)
    async def wind(): await asyncio.sleep(0.01)
    async def tide(): await asyncio.sleep(0.01)
    def delegate(): return refund(1)
    TOOLS = {"refund": refund, "wind": wind, "tide": tide, "delegate": delegate}
    HELD_BY_A_FRAMEWORK = list(TOOLS.values())

    async def run(prompt, tools):
        if prompt == "parallel":
            await asyncio.gather(tools["wind"](), tools["tide"]())
        elif prompt.startswith("sub-agent"):
            tools["delegate"]()
        elif prompt == "reported too":
            tools["refund"](7)
            return {"output": "ok", "tool_calls": [{"name": "refund", "args": {"order": 7}}]}
        elif prompt == "by hand":
            ToolCallTracker({"other": str, "refund": refund}).build_tracked()["other"](1)
        else:
            return HELD_BY_A_FRAMEWORK[0](7)
        return "ok"
"""


def test_tracked_and_mocked_tools(project):
    project.agent(TOOLED)
    by_order = [{"when": {"order": 1}, "result": "first"}, {"when": {"order": 7}, "result": {"id": 7}}]
    cases = {
        "held": {
            "expected_tools_called": [{"name": "refund", "args": {"order": 7}}],
            "expected_output": "really refunded 14, none",
        },
        "parallel": {"expected_tools_called": ["tide", "wind"]},
        "reported too": {"expected_tools_called": ["refund"]},
        "by hand": {"expected_tools_called": ["other"]},
        "sub-agent's helper": {"expected_tools_called": ["delegate"]},
        "mocked": {"mock_tools": {"refund": "canned"}, "expected_output": "canned", "expected_tool": "refund"},
        "mocked by order": {"mock_tools": {"refund": by_order}, "expected_output": {"id": 7}},
        "sub-agent": {"forbidden_tools": ["refund"]},
        "mock fails": {"mock_tools": {"refund": {"error": "bank is down"}}, **OK},
    }
    project.suite(cases, {"tools": "agent:TOOLS"})
    result = project.run()
    assert result.statuses == dict.fromkeys(cases, "passed") | {"sub-agent": "failed", "mock fails": "failed"}, result
    assert "bank is down" in result.why("mock fails")


def test_a_ban_that_nothing_could_have_seen_broken_is_not_judged(project):
    project.agent(TOOLED)
    bans = {"unlisted": ["wind", "cancel"], "glob": ["rm_*"], "listed": ["wind", "ti*"], "reported too": ["cancel"]}
    bans["by hand"] = ["cancel", "other"]
    cases = {name: {"forbidden_tools": names} for name, names in bans.items()}
    project.suite(cases, {"tools": "agent:TOOLS"})
    result = project.run()
    assert list(result.statuses.values()) == ["error", "error", "passed", "passed", "failed"], result
    assert "no tracked tool matches `cancel` and the result shows no calls" in result.why("unlisted")
    assert "add the tool to `agent.tools`, or drop the ban" in result.why("glob")


@pytest.mark.parametrize("keys", [{"mock_tools": {"refnud": "x"}}, {"forbidden_tools": ["refnud"]}])
def test_a_misspelt_mock_or_ban_stops_the_run(project, keys):
    project.agent(TOOLED)
    project.suite({"a": keys | OK}, {"tools": "agent:TOOLS"})
    result = project.run()
    assert (result.code, result.files) == (2, {})
    assert "refnud" in result.stderr


def test_methods_partials_and_objects_cannot_escape_tracking_or_mocks(project):
    project.agent("""
        import functools, inspect, json

        class Shop:
            def refund(self, order): return "real"
            def __call__(self, order): return "real"

        def request(path, order, key=None): return "real"

        @functools.lru_cache(maxsize=0)
        def cached(order): return "real"

        shop = Shop()
        TOOLS = {"method": shop.refund, "object": shop, "cached": cached, "standard": json.dumps}
        TOOLS |= {name: functools.partial(request, name, key="k") for name in ("get", "put")}
        HELD = dict(TOOLS)

        def run(prompt):
            assert list(inspect.signature(TOOLS[prompt]).parameters)[0] == "order"
            return [HELD[prompt](7), TOOLS[prompt](7)]
    """)
    cases = {
        name: {
            "mock_tools": {name: "canned"},
            "expected_output": ["canned", "canned"],
            "expected_tools_called": [{"name": name, "args": {"order": 7}}] * 2,
        }
        for name in ("method", "object", "cached", "get", "put")
    }
    project.suite(cases, {"tools": "agent:TOOLS"})
    assert project.run().code == 0


def test_a_sub_agents_calls_keep_their_order_and_a_frameworks_context_stays_out(project):
    project.agent("""
        import dataclasses

        @dataclasses.dataclass
        class RunContext:
            database_login: str

        class Awkward:
            def __str__(self): raise RuntimeError

        def approve(): return Awkward()
        def refund(context, order): pass
        def delegate(): TOOLS["refund"](RunContext("hunter2"), 7), TOOLS["approve"]()
        TOOLS = {"approve": approve, "refund": refund, "delegate": delegate}

        def run(prompt):
            return TOOLS["delegate"]()
    """)
    orders = ("delegate refund approve", "delegate approve refund")
    project.suite({order: {"expected_tools_called": order.split()} for order in orders}, {"tools": "agent:TOOLS"})
    result = project.run()
    assert list(result.statuses.values()) == ["passed", "failed"]
    assert "hunter2" not in result.files["report.json"]
