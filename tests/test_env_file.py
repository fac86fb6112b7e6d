"""`agent.env_file`."""

import os

import pytest

from eval_core.errors import UsageError
from eval_core.llm import chat
from eval_core.model.suite import Agent, Judge, Suite
from eval_core.portable.failure import Failing
from eval_core.project.env_file import variables_of, with_variables
from eval_core.project.environment import Environment

KEY = "sk-Zq81mTx04LwPb7RkV2"


def loaded(folder, content=None, name=".env", **settings):
    if content is not None:
        (folder / name).write_bytes(content)
    environment = Environment(**{"variables": {}} | settings)
    suite = Suite(agent=Agent(command="-", env_file=name), root=folder)
    return with_variables(environment, variables_of(suite, environment)).variables


@pytest.mark.parametrize(
    "content",
    [b"A=1\nB=1 x", b'\xef\xbb\xbfexport A = 1 # one\r\n\r\nC\r\nB="${A} x"\r\n', b"A=0\rA='1'\rB=${Z:-1} x\r"],
)
def test_as_people_write_it(tmp_path, content):
    assert loaded(tmp_path, content) == {"A": "1", "B": "1 x"}


def test_it_overrides_nothing_and_may_be_missing(tmp_path):
    (tmp_path / "src").mkdir()
    assert loaded(tmp_path, variables={"A": "set"}) == {"A": "set"}
    found = loaded(tmp_path, b"A=1\nB=${A}\nC=1\nPYTHONPATH=src", variables={"A": "set", "C": "", "PYTHONPATH": "/x"})
    assert found == {"A": "set", "B": "set", "C": "", "PYTHONPATH": f"/x:{tmp_path}/src"}


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"A=1\n\nKEY: hunter2", "line 3 is not NAME=value"),
        (b"'A=B'=1", "line 1 is not"),
        ("A=1".encode("utf-16"), "not UTF-8"),
        (b"A=" + b"x" * 200_000, "over 120 kB"),
        (b"A=x\n" + b"A=${A}${A}\n" * 99, "grow past"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_loaded(tmp_path, content, why):
    with pytest.raises(UsageError) as caught:
        loaded(tmp_path, content)
    assert why in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_it_cannot_read_what_the_agent_was_not_given(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "ours")
    assert loaded(tmp_path, b"A=${GITHUB_TOKEN}", user=(os.getuid(), 0)) == {"A": ""}
    with pytest.raises(UsageError, match="outside the checkout"):
        loaded(tmp_path, user=(os.getuid() + 1, 0))
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UsageError, match="no regular file"):
        loaded(tmp_path, name="pipe")


def test_the_base_commit_is_led_to_its_own_files(tmp_path):
    copy, checkout = tmp_path / "scratch/base", tmp_path / "work/project"
    copy.mkdir(parents=True)
    checkout.mkdir(parents=True)
    (tmp_path / "work/shared").write_text(f"PROMPTS={checkout}/prompts")
    assert loaded(copy, name="../shared", moved=(str(checkout), str(copy))) == {"PROMPTS": f"{copy}/prompts"}


def test_a_service_and_the_judge_get_it(project, serve):
    asked = []
    url = serve(lambda request: (200, f"ok {request.headers['X-Auth']}"))
    judge = serve(lambda request: asked.append(request.headers.get("Authorization")) or (400, f"no {KEY}"))
    project.write("settings/local", f"SHOP={url}\nLOGIN=open-sesame\nOPENAI_API_KEY={KEY}\n")
    agent = {"http": {"url": "${SHOP}", "headers": {"X-Auth": "${LOGIN}"}}, "env_file": "settings/local"}
    cases = {"a": {"expected_output": "ok open-sesame"}, "b": {"judge": "It is kind."}}
    project.suite(cases, agent, judge={"model": "m", "base_url": judge})
    result = project.run()
    assert (result.statuses["a"], set(asked)) == ("passed", {f"Bearer {KEY}"})
    assert not any(secret in "".join(result.files.values()) for secret in ("open-sesame", KEY))


def test_it_neither_replaces_the_judges_key_nor_says_where_a_key_goes(monkeypatch):
    in_file = {"OPENAI_API_KEY": "filed", "OPENAI_BASE_URL": "http://localhost/v1"}
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "exported")
    assert chat._address_and_key(Judge("m"), in_file) == (chat.DEFAULT_BASE_URL, "exported")
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(Failing, match="put its address in"):
        chat._address_and_key(Judge("m"), in_file)


def test_both_commits_get_it_and_their_model_calls_are_seen(project, serve):
    reply = {"choices": [{"message": {"content": "ok"}, "finish_reason": "stop"}], "usage": {"total_tokens": 5}}
    source = """
        import os, urllib.request
        URL, KEY = os.environ["OPENAI_BASE_URL"], os.environ["OPENAI_API_KEY"]

        def run(prompt):
            urllib.request.urlopen(URL + "/chat/completions", b'{"model": "m", "messages": []}').read()
            return "ok " + KEY
    """
    project.agent(source)
    project.suite({"a": {"expected_contains": ["ok sk-"], "max_tokens": 5}}, {"env_file": "settings"})
    project.commit()
    project.agent(source.replace('"ok "', '"no "'))
    project.write("settings", f"OPENAI_BASE_URL={serve(lambda _: (200, reply))}/v1\nOPENAI_API_KEY={KEY}\n")
    result = project.run("--against", "HEAD")
    assert (result.code, "regressed" in result.reasons) == (1, True), result
    assert KEY not in result.output + "".join(result.files.values())
