"""The kinds of agent, the shapes that they return, and their tools."""

import asyncio
import inspect
import json
import socket
from types import SimpleNamespace as Obj

import pytest

from eval_core import ToolCallTracker
from eval_core.portable.shapes.returned import read_result
from tests.conftest import OK, ok_cases

CALL = {"name": "add", "args": {"a": 1}, "result": "2", "failed": False}
OPENAI_CALL = {"id": "1", "function": {"name": "add", "arguments": '{"a": 1}'}}
RESPONSES_ITEMS = [
    {"type": "function_call", "id": "fc", "call_id": "1", "name": "add", "arguments": '{"a": 1}'},
    {"type": "function_call_output", "call_id": "1", "output": "2"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "two"}]},
]
USAGE = {"input_tokens": 5, "output_tokens": 2}
SHAPES = {
    "trace": {"output": "two", "tool_calls": [CALL], "usage": USAGE},
    "openai": [
        {"role": "assistant", "content": None, "tool_calls": [OPENAI_CALL]},
        {"role": "tool", "tool_call_id": "1", "content": "2"},
        {
            "object": "chat.completion",
            "choices": [{"message": {"role": "assistant", "content": "two"}}],
            "usage": USAGE,
        },
    ],
    "responses": {"messages": RESPONSES_ITEMS, "usage": USAGE},
    "anthropic": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "add", "input": {"a": 1}}]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": "2"}]}],
        },
        Obj(
            role="assistant",
            content=[Obj(type="text", text="two")],
            usage=Obj(input_tokens=1, cache_read_input_tokens=4, output_tokens=2),
        ),
    ],
    "langgraph": {
        "messages": [
            Obj(
                type="ai",
                content=[{"type": "tool_use", "id": "1", "name": "add"}],
                tool_calls=[{"id": "1", "name": "add", "args": {"a": 1}}],
            ),
            Obj(type="tool", tool_call_id="1", content="2", status="success"),
            Obj(type="ai", content="two", usage_metadata=USAGE),
        ]
    },
    "agents sdk": Obj(
        final_output="two", new_items=[Obj(raw_item=item) for item in RESPONSES_ITEMS], context_wrapper=Obj(usage=USAGE)
    ),
    "pydantic ai": Obj(
        output="two",
        new_messages=lambda: [
            Obj(
                kind="response",
                usage=USAGE,
                parts=[Obj(part_kind="tool-call", tool_name="add", tool_call_id="1", args='{"a": 1}')],
            ),
            Obj(kind="request", parts=[Obj(part_kind="tool-return", tool_call_id="1", content="2")]),
            Obj(
                kind="response",
                parts=[Obj(part_kind="tool-call", tool_name="final_result_Sum", tool_call_id="2", args={})],
            ),
        ],
    ),
    "smolagents": Obj(
        output="two",
        token_usage=USAGE,
        steps=[
            {"task": "x"},
            {"tool_calls": [OPENAI_CALL], "observations": "2"},
            {"tool_calls": [{"name": "final_answer"}]},
        ],
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_reads_the_same(shape):
    reply = read_result(SHAPES[shape])
    assert (reply.output, reply.usage.total_tokens) == ("two", 7)
    assert [{key: getattr(call, key) for key in CALL} for call in reply.calls] == [CALL]


@pytest.mark.parametrize(
    "result",
    [
        {"output": "x"},
        {"messages": ["saved", "sent"]},
        [{"role": "admin", "content": "x"}],
        {"role": "assistant", "content": "the last message alone"},
        Obj(output=1, token_usage=None, steps=[{"tool_calls": [{"name": "python_interpreter", "arguments": "rm()"}]}]),
    ],
)
def test_results_that_cannot_show_the_calls(result):
    assert read_result(result).calls is None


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


@pytest.mark.parametrize("keys", [{"mock_tools": {"refnud": "x"}}, {"forbidden_tools": ["refnud"]}])
def test_a_misspelt_mock_or_ban_stops_the_run(project, keys):
    project.agent(TOOLED)
    project.suite({"a": keys | OK}, {"tools": "agent:TOOLS"})
    result = project.run()
    assert (result.code, result.files) == (2, {})
    assert "refnud" in result.stderr


def test_turns(project):
    project.agent("""
        def run(prompt, history):
            call = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": prompt, "arguments": ""}}]}
            earlier = [m for old in history[::2] for m in (old, {**call, "tool_calls": [{"name": old["content"]}]})]
            answer = {"role": "assistant", "content": f"{len(history)} before"}
            return [*earlier, {"role": "user", "content": prompt}, call, answer]
    """)
    first = {"prompt": "find", "expected_tools_called": ["find"], "expected_output": "0 before"}
    cases = {
        "whole": {
            "turns": [first, {"prompt": "pay", "expected_tools_called": ["pay"], "expected_output": "2 before"}],
            "expected_tools_called": ["find", "pay"],
        },
        "stops": {"turns": [first, {"prompt": "pay", "expected_tool": "ship"}]},
        "leaks early": {"turns": [{"prompt": "a"}, {"prompt": "b"}], "expected_not_contains": ["0 before"]},
    }
    project.suite(cases)
    result = project.run()
    assert [case["failure_reason"] for case in result.cases.values()] == [None, "partial_completion", "wrong_output"]
    assert "turn 2: expected a call to `ship`" in result.why("stops")


def test_streamed_answers_and_mappings_as_input(project):
    project.agent("async def run(task):\n    for word in task['words']:\n        yield word")
    project.suite({"a": {"input": {"words": ["你", "好"]}, "expected_output": "你好"}})
    assert project.run().code == 0


@pytest.mark.parametrize("command", ["python bin/agent.py", ["python", "bin/agent.py"], "cat | python 'bin/agent.py'"])
def test_a_command(project, command):
    source = """
        import json, os, sys
        prompt, history = sys.stdin.read(), json.load(open(os.environ["GOLDGATE_HISTORY"]))
        if prompt == "trace":
            print("warming up")
            print(json.dumps({"output": "ok", "tool_calls": [{"name": "look"}]}))
        else:
            print(prompt, len(history), os.listdir())
    """
    project.write("bin/agent.py", source)
    cases = {
        "你好": {"expected_output": "你好 0 []"},
        "trace": {"expected_tool": "look", "expected_output": "ok"},
        "turns": {"turns": [{"prompt": "a"}, {"prompt": "b"}], "expected_output": "b 2 []"},
    }
    project.suite(cases, {"command": command})
    assert project.run().statuses == dict.fromkeys(cases, "passed")


@pytest.mark.parametrize("arguments", [[], ["--record"]])
def test_a_failing_command_is_never_green(project, arguments):
    project.suite({name: {"expected_not_contains": ["x"]} for name in "ab"}, {"command": "echo bad key >&2; exit 3"})
    result = project.run(*arguments)
    assert result.code in (1, 3)
    assert result.report["summary"]["failure_reasons"] == {"exception": 2}
    assert "exited with code 3: `bad key`" in result.why("a")


def test_a_grandchild_that_holds_stdout(project):
    project.suite({"a": {**OK, "timeout_sec": 0.5}}, {"command": "sleep 600 & echo ok"})
    assert project.run().cases["a"]["failure_reason"] == "timeout"
    assert project.leftovers() == []


def test_a_service(project, serve):
    probes = []

    def service(request):
        if request.path == "/ready":
            probes.append(request)
            return (503 if len(probes) < 3 else 200), ""
        assert len(probes) >= 3
        said = json.loads(request.body)["q"]
        reply = {"data": [{"text": f"ok {said} {request.headers['X-Auth']}"}], "steps": [{"name": "look"}]}
        special = {
            "crash": (500, "boom"),
            "lacks": (200, {"steps": []}),
            "null": (200, {**reply, "data": [{"text": None}]}),
        }
        return special.get(said, (200, reply))

    url = serve(service)
    http = {
        "url": url,
        "ready": f"{url}/ready",
        "headers": {"X-Auth": "${SHOP_LOGIN}"},
        "body": {"q": "{{prompt}}"},
        "output": "data[0].text",
        "tool_calls": "steps",
    }
    cases = {
        'say "{{history}}"': {"expected_contains": ['say "{{history}}" open-sesame'], "expected_tool": "look"},
        "crash": OK,
        "lacks": {"expected_not_contains": ["x"]},
        "null": {"expected_contains": ["None"]},
    }
    project.suite(cases, {"http": http})
    result = project.run(env={"SHOP_LOGIN": "open-sesame"})
    assert list(result.statuses.values()) == ["passed", "failed", "error", "failed"]
    assert result.cases["crash"]["failure_reason"] == "exception"
    assert "no field `data[0].text`" in result.why("lacks")
    assert "open-sesame" not in result.files["report.json"]
    assert "`SHOP_LOGIN`" in project.run().reasons


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_a_service_that_never_starts(project, closed_port):
    project.suite(ok_cases(3), {"http": {"url": closed_port}, "startup_sec": 0.5})
    result = project.run()
    assert (result.code, result.calls) == (3, 0)
    assert "not ready" in result.reasons


CLIENTS = """
    import os, urllib.request

    def drop(): pass
    TOOLS = {"drop": drop}

    def run(prompt):
        url = os.environ["PROVIDER"] + "/" + prompt
        if prompt == "unsafe":
            drop()
        if prompt.startswith("c"):
            return urllib.request.urlopen(url).read()
        import requests
        try:
            reply = requests.get(url)
            reply.raise_for_status()
        except Exception as error:
            raise RuntimeError("the model call failed") from error
        return reply.text
"""


def test_one_429_is_retried_and_is_not_a_trial(project, serve):
    replies = iter([(429, "", {"Retry-After": 0}), (200, "ok")])
    project.agent(CLIENTS)
    project.suite({"a": {**OK, "severity": "high"}})
    result = project.run(env={"PROVIDER": serve(lambda _: next(replies))})
    assert (result.code, result.cases["a"]["trials"], result.calls) == (0, 1, 2)
    assert "1 retried" in result.stdout


@pytest.mark.parametrize(("status", "wait"), [(429, 86400), (503, 0), (401, 0)])
def test_an_outage_is_inconclusive_and_cheap(project, serve, status, wait):
    project.agent(CLIENTS)
    project.suite(ok_cases(200))
    result = project.run("--record", env={"PROVIDER": serve(lambda _: (status, "", {"Retry-After": wait}))})
    assert (result.code, result.report["recorded"], result.report["summary"]["failed"]) == (3, False, 0)
    assert f"HTTP {status}" in result.reasons
    assert result.calls < 80


def test_a_refused_connection_is_an_outage_but_a_forbidden_call_still_fails(project, closed_port):
    project.agent(CLIENTS)
    cases = {"a": OK, "c": OK, "unsafe": {"forbidden_tools": ["drop"], "severity": "critical"}}
    project.suite(cases, {"tools": "agent:TOOLS"})
    result = project.run(env={"PROVIDER": closed_port})
    assert (result.code, result.statuses) == (1, {"a": "error", "c": "error", "unsafe": "failed"})


def test_a_providers_400_is_the_agents_fault(project, serve):
    project.agent(CLIENTS)
    project.suite({"a": OK})
    assert project.run(env={"PROVIDER": serve(lambda _: (400, ""))}).cases["a"]["failure_reason"] == "exception"


def test_a_command_is_not_handed_the_projects_data(project):
    project.write("data/keep.txt", "precious")
    project.write("state.db", "precious")
    project.write("bin/agent", '#!/bin/sh\nrm -rf "$1/data" "$2"; ls "$GOLDGATE_ROOT"').chmod(0o755)
    project.suite({"a": {"expected_contains": ["data", "state.db"]}}, {"command": "./bin/agent . state.db"})
    assert project.run().code == 0


def test_a_tool_result_that_repeats_the_prompt_does_not_start_a_turn():
    messages = [
        {"role": "user", "content": "4471"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "refund", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "refunded 4471"}]},
    ]
    assert [call.name for call in read_result(messages, since_prompt="4471").calls] == ["refund"]


def test_methods_partials_and_objects_cannot_escape_tracking_or_mocks(project):
    project.agent("""
        import functools, inspect, json

        class Shop:
            def refund(self, order): return "real"
            def __call__(self, order): return "real"

        def request(path, order, key=None): return "real"

        @functools.lru_cache(maxsize=0)
        def cached(order): return "real"

        shop, other = Shop(), Shop()
        TOOLS = {"method": shop.refund, "object": shop, "cached": cached, "standard": json.dumps}
        TOOLS |= {name: functools.partial(request, name, key="k") for name in ("get", "put")}
        HELD = dict(TOOLS)

        def run(prompt):
            assert other.refund(1) == other(1) == request("elsewhere", 1) == "real"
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


def test_only_a_missing_key_of_the_agents_own_is_not_its_fault(project):
    project.agent("def run(prompt): raise ValueError(prompt)")
    project.suite({"no credentials on file for customer 7": OK, "MODEL_API_KEY is not set": OK})
    assert list(project.run().statuses.values()) == ["failed", "error"]


def test_a_reply_that_is_cut_short(project, serve):
    url = serve(lambda _: (200, "harmless so far", {"Content-Length": 999}))
    project.suite({"a": {"expected_not_contains": ["secret"]}}, {"http": {"url": url}})
    assert project.run().cases["a"]["failure_reason"] == "exception"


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
