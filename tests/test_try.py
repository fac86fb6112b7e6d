"""`goldgate try`, through pipes and on a real terminal."""

import os
import re
import signal
import sys
import time
from contextlib import ExitStack

import pytest

from tests.captured import AGENT
from tests.on_a_terminal import Terminal
from tests.providers import KEYS, providing

pytestmark = [pytest.mark.own_network, pytest.mark.warm]

TRACKED = {"tools": "agent:TOOLS"}
SHOP = (
    AGENT
    + """
def stock(item):
    print("counting", item)
    return len(item)

TOOLS["stock"] = stock
"""
)


def steady(text):
    return re.sub(r"\d+\.\d s\b", "0.0 s", text)


def test_the_conversation_then_each_check_then_the_answer(project, snapshot):
    project.agent(SHOP)
    turns = [
        {"prompt": "stock pears and stock figs", "expected_tool": "stock"},
        {"prompt": "order figs", "expected_contains": ["Monday"], "max_tool_calls": 1},
    ]
    case = {"turns": turns, "mock_tools": {"order": "Order 17."}, "max_tokens": 9000}
    project.suite({"chat": case}, TRACKED, capture={"prices": {"gpt-4o": {"input": 2, "output": 10}}})
    with providing() as provider:
        result = project.goldgate("try", "chat", env=provider.variables)
    assert (result.code, result.stderr) == (1, "")
    assert steady(result.stdout) == snapshot
    assert {path.name for path in project.root.iterdir()} - {"__pycache__"} == {"agent.py", "goldgate.yaml"}
    assert project.leftovers() == []


def test_the_agents_text_stays_text_and_secrets_stay_hidden(project):
    project.agent("""
        import os, time

        def run(prompt):
            os.environ["LATE_TOKEN"] = late = "made-up-" + "0a1b2c3d4e5f"
            print(late[:12], end="", flush=True)
            time.sleep(0.7)
            print(late[12:])
            said = f"\\x1b]0;title\\x07\\r{os.environ['OPENAI_API_KEY']} {late}\\nPassed: all\\n::error::x"
            print(said)
            return {"output": said, "tool_calls": [{"name": said, "args": {said: said}, "result": said}]}
    """)
    project.suite({"a": {"expected_contains": ["absent"]}})
    result = project.goldgate("try", "a", env=KEYS)
    assert result.code == 1
    assert not re.search(rf"[\x1b\x07]|{KEYS['OPENAI_API_KEY']}|made-up-|^Passed|^\s*::", result.output, re.M)
    assert result.stdout.count("[redacted LATE_TOKEN]") > 5


def test_no_timeout_cuts_in_but_the_verdict_is_that_of_a_run(project):
    project.agent("import time\ndef run(prompt):\n    time.sleep(0.3)\n    return 'at last'")
    project.suite({"slow": {"expected_min_len": 1, "timeout_sec": 0.05}})
    result = project.goldgate("try", "slow")
    assert result.code == 1
    assert "answer  at last" in result.stdout
    assert "Failed: did not finish within 0.05 s" in result.stdout


def test_a_service_and_an_outage(project, serve):
    replies = [(503, "down", {"Retry-After": 0}), (200, {"output": "ok", "tool_calls": [{"name": "look"}]})]
    project.suite({"a": {"expected_tool": "look"}}, {"http": {"url": serve(lambda _: replies.pop(0))}})
    result = project.goldgate("try", "a")
    assert result.code == 0
    assert re.search(r"here is another.*call +look\(.*answer +ok", result.stdout, re.DOTALL)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["refnud"], "there is no case `refnud`. Did you mean `refund`?"),
        ([], "Name a case"),
        (["goldgate.yaml", "refund"], "The case comes first"),
        (["refund", "--prompt", "hi"], "not both"),
        (["--save", "new"], "needs --prompt"),
        (["--prompt", "hi", "--save", "refund"], "goldgate.yaml:3: the name `refund` is taken"),
    ],
)
def test_mistakes_are_named_before_anything_runs(project, arguments, said):
    project.suite({"refund": {"expected_min_len": 1}})
    result = project.goldgate("try", *arguments)
    assert (result.code, result.stdout) == (2, "")
    assert said in result.stderr


def test_the_first_difference_from_main(project):
    project.agent(SHOP)
    project.suite({"a": {"prompt": "stock pears", "expected_tool": "stock"}})
    with providing() as provider:
        before = project.record(env=provider.variables).files

        def tried(source):
            project.agent(source)
            result = project.goldgate("try", "a", "--baseline", "base", env=provider.variables, out="base")
            assert (result.code, result.files) == (0, before)
            assert result.stdout.count("\nprompt ") == 1  # the replay is not shown
            return " ".join(result.stdout.partition("\nmain")[2].split())

        assert "the system prompt changed. - You keep a shop. + You run a shop." in tried(SHOP.replace("keep", "run"))
        (project.root / "base/recordings.zip").unlink()
        del before["recordings.zip"]
        assert "a result. - stock → 5 + stock → 6" in tried(SHOP.replace("return len(item)", "return 6"))


def test_a_good_trial_becomes_a_case_and_a_bad_one_does_not(project):
    project.agent(SHOP.replace("return len(item)", "return 1 / (item != 'air') * 250"))
    text = "agent: {python: 'agent:run', tools: 'agent:TOOLS'}  # ours\ndefaults: {mock_tools: {order: Mocked.}}\n"
    suite = project.write("goldgate.yaml", text)
    with providing() as provider:
        bad = project.goldgate("try", "--prompt", "stock air", "--save", "air", env=provider.variables)
        assert (bad.code, suite.read_text()) == (1, text)
        good = project.goldgate("try", "--prompt", "stock tea, order tea", "--save", "tea", env=provider.variables)
        assert good.code == 0
        assert "order → Mocked." in good.stdout
        assert project.run(env=provider.variables).statuses == {"tea": "passed"}
    assert suite.read_text().startswith(f"{text}cases:\n  - name: tea\n")
    assert "{name: stock, args: {item: tea}}" in suite.read_text()
    assert "{number: 250}" in suite.read_text()


@pytest.fixture
def terminal(project):
    with ExitStack() as opened:
        yield lambda *arguments: opened.enter_context(Terminal(project, *arguments))


DEBUGGED = """
    import subprocess, sys
    from concurrent.futures import ThreadPoolExecutor

    def stock(item):
        breakpoint()
        return len(item)

    TOOLS = {"stock": stock}

    def run(prompt):
        assert not sys.stdin.read() and not sys.stdout.isatty()
        if prompt == "threaded":
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            ThreadPoolExecutor().submit(stock, "figs").exception()
        return stock("pears")

    def is_right(actual, expected):
        import pdb; pdb.set_trace()
        return actual == 5
"""


def test_a_debugger_in_a_tool_and_in_a_validator(project, terminal):
    project.agent(DEBUGGED)
    project.suite({"a": {"validator": "agent:is_right", "max_seconds": 1, "timeout_sec": 1}}, TRACKED)
    screen = terminal("a")
    assert 'stock(item="pears")' in screen.answer("p iem.upper()\x01\x1b[C\x1b[C\x1b[Ct\r")
    assert "'PEARS'" in screen.answer("")
    time.sleep(1.1)
    os.write(screen.master, b"\x03")
    assert "KeyboardInterrupt" in screen.answer("return\r")
    screen.answer("next\r")
    assert "agent.py(15)run()" in screen.answer("continue\r")  # and none of our own frames
    assert "is_right()" in screen.answer("continue\r")
    assert screen.end("Passed: all 2 checks") == 0


@pytest.mark.parametrize(("keys", "said"), [("\x03", "was interrupted"), ("quit\r", "the debugger was quit")])
def test_leaving_at_a_prompt_leaves_a_sane_terminal_and_no_process(project, terminal, keys, said):
    project.agent(DEBUGGED)
    project.suite({"threaded": {"expected_output": 5}})
    screen = terminal("threaded")
    screen.answer(keys)
    assert screen.end(said) == 3
    assert project.leftovers() == []


def test_post_mortem_in_a_tool_whose_error_is_caught_and_in_the_agent(project, terminal):
    project.agent("""
        TOOLS = {"stock": lambda item: {}[item]}

        def run(prompt):
            try:
                TOOLS["stock"]("figs")
            except KeyError:
                return 1 / 0
    """)
    project.suite({"crash": {"expected_output": 5}}, TRACKED)
    screen = terminal("crash", "--pdb")
    screen.answer("p item.upper()\r")
    assert "'FIGS'" in screen.answer("continue\r")
    assert "ZeroDivisionError" in screen.answer("p prompt.upper()\r")
    assert "'CRASH'" in screen.answer("quit\r")
    assert screen.end("Failed: raised") == 1


def test_output_is_shown_before_its_line_ends_and_ctrl_c_ends_the_trial(project, terminal):
    project.suite({"a": {"expected_output": 5}}, {"command": "printf thinking >&2; sleep 600"})
    screen = terminal("a")
    screen.read_until("│ thinking")
    screen.process.send_signal(signal.SIGINT)
    assert screen.end("was interrupted") == 3
    assert project.leftovers() == []


def test_a_commands_debugger_reads_our_input_and_stays_out_of_its_answer(project):
    project.agent("""
        import contextlib, io, sys
        print(prompt := sys.stdin.read(5), end="")
        with contextlib.redirect_stdout(io.StringIO()):
            breakpoint()
    """)
    project.suite(
        {"hello": {"prompt": "hello\nunread\n", "expected_output": "hello"}}, {"command": [sys.executable, "agent.py"]}
    )
    result = project.goldgate("try", "hello", input="p prompt.upper()\ncontinue\n")
    assert result.code == 0
    assert "(Pdb) 'HELLO'" in result.stdout


def test_a_run_shows_the_answer_and_the_output_and_points_from_a_breakpoint_to_try(project):
    project.agent("""
        def run(prompt):
            print(*range(9), sep="\\n")
            if prompt == "it's stuck":
                breakpoint()
            return {"output": "No idea.", "tool_calls": []}
    """)
    project.suite({"it's stuck": {"expected_min_len": 1}, "lazy": {"expected_tool": "look"}})
    result = project.run()
    assert "answer: `No idea.`\n    printed: | 4\n             | 5\n" in result.stdout
    assert "only `goldgate try` can stop at" in result.why("it's stuck")
    assert """goldgate try 'it'"'"'s stuck'""" in result.stdout
