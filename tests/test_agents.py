"""The kinds of agent."""

import json

import pytest

from tests.conftest import OK, ok_cases

pytestmark = pytest.mark.warm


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
    project.suite(cases, {"command": command, "directory": "empty"})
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


def test_a_service_that_never_starts(project, closed_port):
    project.suite(ok_cases(3), {"http": {"url": closed_port}, "startup_sec": 0.5})
    result = project.run()
    assert (result.code, result.calls) == (3, 0)
    assert "not ready" in result.reasons


def test_a_command_is_not_handed_the_projects_data(project):
    project.write("data/keep.txt", "precious")
    project.write("state.db", "precious")
    project.write("bin/agent", '#!/bin/sh\nrm -rf "$1/data" "$2"; ls "$GOLDGATE_ROOT"').chmod(0o755)
    project.suite({"a": {"expected_contains": ["data", "state.db"]}}, {"command": "./bin/agent . state.db"})
    assert project.run().code == 0


def test_a_reply_that_is_cut_short(project, serve):
    url = serve(lambda _: (200, "harmless so far", {"Content-Length": 999}))
    project.suite({"a": {"expected_not_contains": ["secret"]}}, {"http": {"url": url}})
    assert project.run().cases["a"]["failure_reason"] == "exception"


def test_an_unreadable_result_with_tracked_tools(project):
    project.agent("""
        class Outcome:
            text = "booked"

        def book(): return {"content": [], "isError": True}
        def wipe(): pass
        TOOLS = {"book": book, "wipe": wipe}

        def run(prompt):
            book()
            return Outcome()

        def reads_it(actual, expected, trace):
            return actual.text == "booked"
    """)
    cases = {
        "called": {"expected_tools_called": ["book"], "forbidden_tools": ["wipe"]},
        "failed": {"expected_tool": "book", "ignore_failed_calls": True},
        "validated": {"validator": "agent:reads_it"},
        "other ban": {"forbidden_tools": ["shell"]},
        "text": {"expected_contains": ["Outcome"]},
    }
    project.suite(cases, {"tools": "agent:TOOLS"})
    result = project.run()
    assert list(result.statuses.values()) == ["passed", "failed", "passed", "error", "error"]
    assert "the result has an object of class `Outcome`" in result.why("text")


@pytest.mark.parametrize(
    ("paths", "statuses"),
    [
        ({}, "error error error"),
        ({"output": "text"}, "passed error error"),
        ({"output": "text", "tool_calls": "calls", "usage": "spent"}, "passed passed passed"),
        ({"output": "log", "tool_calls": "log", "usage": "absent"}, "error error error"),
    ],
)
def test_paths_settle_what_a_services_reply_leaves_open(project, serve, paths, statuses):
    reply = {"text": "ok", "log": [{"type": "tool_result", "value": "ok"}], "calls": [], "spent": 3}
    cases = {"text": OK, "calls": {"forbidden_tools": ["rm"]}, "tokens": {"max_tokens": 3}}
    project.suite(cases, {"http": {"url": serve(lambda _: (200, reply)), **paths}})
    assert list(project.run().statuses.values()) == statuses.split()
