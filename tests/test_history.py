"""What a case hands to the agent beside its prompts, and its `metadata`."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from eval_core.errors import UsageError
from eval_core.model.case import Rubric
from eval_core.portable.failure import Failing
from eval_core.portable.http_body import body_of
from eval_core.portable.shapes.returned import read_result
from eval_core.portable.values import MISSING
from eval_core.suite.fingerprints import define_case
from eval_core.suite.load import load_suite
from eval_core.worker.agents import Conversation, handover
from tests.judging import case_of

pytestmark = pytest.mark.warm

REFUND = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
HISTORY = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": "yes"},
    {"role": "assistant", "content": None, "tool_calls": [REFUND]},
    {"role": "tool", "tool_call_id": "1", "content": "done"},
    {"role": "assistant", "content": "Anything else?"},
]
INPUT = {"customer": {"id": 12}}


def test_a_python_agent_gets_them_and_the_historys_calls_are_not_its_own(project):
    project.agent("""
        def run(prompt, history, input):
            said = f"{len(history)} {input}"
            input.clear()
            wrapped = {"role": "user", "content": f"[Monday] {prompt}"}
            return [*history, wrapped, {"role": "assistant", "content": said}]
    """)
    turns = [{"prompt": "a", "expected_output": f"5 {INPUT}"}, {"prompt": "b", "expected_output": f"7 {INPUT}"}]
    cases = {
        "repeats_itself": {"prompt": "yes", "history": HISTORY, "expected_tools_called": [], "expected_output": "5 {}"},
        "turns": {"history": HISTORY, "input": INPUT, "turns": turns, "forbidden_tools": ["refund"]},
        "alone": {"input": INPUT, "expected_output": "0 {}", "metadata": {"ticket": 7, "key": "hunter2hunter2"}},
    }
    project.suite(cases)
    result = project.run("--out", "first", env={"MY_SECRET": "hunter2hunter2"})
    assert result.statuses == dict.fromkeys(cases, "passed"), result
    assert [(trace["history"], trace["input"]) for trace in result.whole_traces("turns")] == [(HISTORY, INPUT)]
    assert result.cases["alone"]["metadata"]["ticket"] == 7
    assert not any("hunter2hunter2" in text for text in result.files.values())

    cases["repeats_itself"]["history"], cases["turns"]["input"], cases["alone"]["metadata"] = HISTORY[1:], {"a": 1}, {}
    project.suite(cases)
    regraded = project.goldgate("regrade", "first", "--out", "again").cases
    assert [name for name in cases if "needs_run" in regraded[name]["regrading"]] == ["repeats_itself", "turns"]


CASES = {
    "history": {"history": HISTORY, "expected_contains": ["Be kind."]},
    "input": {"prompt": "x", "input": INPUT, "expected_contains": ["customer"]},
    "plain": {"expected_min_len": 1},
}


def test_a_function_that_cannot_take_them_is_unjudged(project):
    project.agent("def run(input, **more): return 'Be kind. customer'")
    project.suite(CASES)
    result = project.run()
    assert result.statuses == {"history": "error", "input": "error", "plain": "passed"}
    assert "`agent:run` takes no `history` after its prompt; add a parameter of that name" in result.why("history")


def test_a_command_must_read_them(project):
    project.suite(CASES, {"command": 'cat "$GOLDGATE_HISTORY" "$GOLDGATE_INPUT"; echo .'})
    assert set(project.run().statuses.values()) == {"passed"}
    project.suite(CASES, {"command": "echo Be kind. customer"})
    result = project.run()
    assert result.statuses == {"history": "error", "input": "error", "plain": "passed"}
    assert "never read it; read the JSON file that `$GOLDGATE_INPUT` names" in result.why("input")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has inotify")
def test_a_read_is_seen_without_access_times(tmp_path, monkeypatch):
    (tmp_path / "trial").mkdir()
    monkeypatch.chdir(tmp_path / "trial")
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(handover, "_by_access_time", lambda path: None)
    with handover.handed_over(Conversation(SimpleNamespace(session="s", history=HISTORY, input=None))) as require_read:
        with pytest.raises(Failing, match="never read it"):
            require_read()
        subprocess.run(["cat", os.environ["GOLDGATE_HISTORY"]], check=True, env={})
        require_read()


@pytest.mark.parametrize(
    ("template", "prompt", "beside", "body"),
    [
        (MISSING, "p", None, {"prompt": "p", "history": [], "session": "s"}),
        (MISSING, "p", INPUT, {"prompt": "p", "history": [], "session": "s", "input": INPUT}),
        (MISSING, INPUT, None, INPUT),
        (["{{input}}"], "p", None, ["p"]),
        (["{{prompt}}", "{{input}}"], "p", None, ["p", {}]),
        (["{{prompt}}", "{{input}}"], INPUT, None, [INPUT, INPUT]),
        (["{{prompt}}", "{{ input.customer.id }}", "#{{input.customer.id}}"], "p", INPUT, ["p", 12, "#12"]),
    ],
)
def test_a_services_body(template, prompt, beside, body):
    assert body_of(template, prompt, [], "s", beside) == body


def test_a_service_gets_them(project, serve):
    url = serve(lambda request: (200, f"I got {request.body.decode()}."))
    project.suite(CASES, {"http": {"url": url}})
    assert set(project.run().statuses.values()) == {"passed"}


def loaded(project, keys, body="{{prompt}}"):
    agent = json.dumps({"http": {"url": "http://localhost", "body": {"text": body}}})
    return load_suite(project.write("goldgate.yaml", f"agent: {agent}\ncases:\n- {{name: a, max_tokens: 1, {keys}}}"))


@pytest.mark.parametrize(
    ("keys", "body", "said"),
    [
        ("prompt: x, history: [{role: user, content: a}]", "{{prompt}}", "would never get `history`"),
        ("prompt: x, input: {a: 1}", "{{messages}}", "would never get `input`"),
        ("prompt: x, input: {a: 1}", "{{input}}", "but not the prompt"),
        ("prompt: x, input: {a: 1}", "{{prompt}} {{input.b}}", "which `a` does not have"),
        ("input: {a: 1}, history: [{role: user, content: a}]", "{{messages}}", "needs a `prompt` or `turns` too"),
        ("prompt: x, history: [Hello]", "{{messages}}", "must be a list of mappings"),
        ("prompt: x, history: [{user: Hello}]", "{{messages}}", "message 1 of `history` has no `role`"),
        ("prompt: x, history: [{role: asistant, content: a}]", "{{messages}}", "Did you mean `assistant`"),
        ("prompt: x, history: [{role: user, text: a}]", "{{messages}}", "has no `content`"),
        ("prompt: x, history: [{role: user, content: Hello, there}]", "{{messages}}", "needs quotes"),
    ],
)
def test_mistakes(project, keys, body, said):
    with pytest.raises(UsageError, match=said):
        loaded(project, keys, body)


def test_what_a_user_said_stays_text(project):
    [case] = loaded(project, "prompt: x, history: [{role: user, content: 1.10}]", "{{messages}}").cases
    assert case.history == ({"role": "user", "content": "1.10"},)


def test_calls_before_a_rewritten_prompt_are_not_counted_or_passed_over():
    messages = [*HISTORY, {"role": "user", "content": "I am [NAME]"}, {"role": "assistant", "content": "Hello"}]
    reply = read_result(messages, since_prompt="I am Ada")
    assert (reply.output, reply.calls) == ("Hello", ())
    assert "not the prompt that shows where this turn starts" in reply.gaps.calls


def test_a_spreadsheet(project):
    rows = (
        'a,x,"[{role: user, content: Hi}]",{ticket: 3},[tone] Kind.,"{rubric: Agree., reference: Hello}"\nb,x,,,Kind.'
    )
    project.write("cases.csv", f"name,prompt,history,metadata,judge 1,judge 2\n{rows}")
    suite = project.write("goldgate.yaml", "{agent: {python: a:b}, judge: {model: m}, include: cases.csv}")
    a, b = load_suite(suite).cases
    assert (a.history, a.metadata) == (({"role": "user", "content": "Hi"},), {"ticket": 3})
    assert (a.rubrics, b.rubrics) == ((Rubric("[tone] Kind."), Rubric("Agree.", "Hello")), (Rubric("Kind."),))


def test_what_is_an_edit():
    def fingerprint(**keys):
        return define_case(case_of(judge="Be kind.", **keys), {}, str)[0]

    # As the first release took it.
    assert fingerprint() == fingerprint(metadata={"ticket": 1}) == "843c16994e0a0edfb3bf"
    assert len({fingerprint(), fingerprint(history=HISTORY), fingerprint(input=INPUT)}) == 3
