"""Keeping secrets out of all that we write."""

import json

import pytest

from tests.conftest import OK, ok_cases

pytestmark = pytest.mark.warm


def test_secrets_stay_out_of_everything(project):
    secret = 'shop/9f8e7d"6c5b4a3'
    project.agent("""
        import os, urllib.parse
        os.environ["DOTENV_API_KEY"] = "loaded-from-a-file"
        def send(token): return urllib.parse.quote(token, safe="")
        TOOLS = {"send": send}
        def run(prompt):
            token = os.environ["SHOP_TOKEN"]
            print(token, os.environ["DOTENV_API_KEY"], os.environ["DATABASE_URL"], os.environ["PLAIN"])
            send(token)
            if prompt == "raises":
                raise ValueError(f"bad token {token}")
            return "x" * int(prompt) + token
    """)
    project.suite(dict.fromkeys(("raises", "190", "3990"), OK), {"tools": "agent:TOOLS"}, redact=["PLAIN"])
    result = project.run(env={"SHOP_TOKEN": secret, "DATABASE_URL": "pg://u:hunter22@db/x", "PLAIN": "tenant-9"})
    assert result.code == 1
    assert "[redacted SHOP_TOKEN]" in result.why("raises")
    for text in (result.output, *result.files.values()):
        assert not [part for part in ("9f8e", "shop/", "from-a-file", "hunter22", "tenant-9") if part in text]


@pytest.mark.parametrize("agent", [{"command": '. "$GOLDGATE_ROOT/.env"; echo "$FILE_KEY"'}, {"isolation": "reuse"}])
def test_secrets_that_the_agent_finds_for_itself(project, agent):
    project.write(".env", 'export FILE_KEY="value-in-a-file"')
    project.agent("import os\ndef run(prompt): return os.environ.setdefault('VAULT_TOKEN', 'value-in-a-vault')")
    project.suite(ok_cases(3), agent)
    report = project.run().files["report.json"]
    assert ("[redacted" in report, "value-in-a" in report) == (True, False)


@pytest.mark.parametrize("end", ["time.sleep(60)", "os.kill(os.getpid(), 9)"])
def test_a_variable_set_in_a_trial_that_is_killed(project, end):
    project.agent(f"""
        import os, time
        def run(prompt):
            os.environ["VAULT_TOKEN"] = "fetched-" + os.urandom(8).hex()
            print("using", os.environ["VAULT_TOKEN"], flush=True)
            {end}
    """)
    project.suite({"a": {**OK, "timeout_sec": 1}})
    result = project.run("--verbose")
    assert result.whole_traces("a")[0]["log"] == "using [redacted VAULT_TOKEN]\n"
    assert "fetched-" not in "".join([result.output, *result.files.values()])


def test_every_part_of_a_trace_and_the_judges_calls(project, serve):
    asked = []

    def judge(request):
        asked.append(json.loads(json.loads(request.body)["messages"][1]["content"]))
        return 200, {"choices": [{"message": {"content": json.dumps({"pass": False, "reason": asked[-1]["answer"]})}}]}

    project.write("config/.env", "SHOP_DB='Server=db;Password=q7Zp\"3kLm9'")
    project.agent("""
        import json, pathlib, sys
        SECRET = pathlib.Path(__file__).with_name("config").joinpath(".env").read_text().split("=")[-1][:-1]
        def send(body): return {SECRET: json.dumps({"nested": json.dumps(SECRET)})}
        TOOLS = {"send": send}
        def check(actual, expected): raise ValueError(SECRET)
        def run(prompt):
            send({SECRET: [SECRET]})
            pathlib.Path("out.txt").write_text(SECRET)
            print(SECRET[:3] + "\\x1b[1m" + SECRET[3:], file=sys.stderr)
            if prompt == "raises":
                raise ValueError(SECRET[:3] + "\\x1b[1m" + SECRET[3:])
            return SECRET
    """)
    cases = {"raises": OK, "judged": {"judge": "Polite."}, "validated": {"validator": "agent:check"}}
    cases["file"] = {"expected_files": {"out.txt": "other"}}
    project.suite(cases, {"tools": "agent:TOOLS"}, judge={"model": "m", "base_url": serve(judge)})
    result = project.run("--verbose", env={"OPENAI_API_KEY": "made-up-key"})
    assert result.whole_traces("judged")[0]["rulings"][0]["reason"] == "[redacted SHOP_DB]"
    assert asked[0]["answer"] == 'q7Zp"3kLm9'
    for text in (result.output, *result.files.values(), json.dumps(asked[0]["tool_calls"])):
        assert "q7Z" not in text and "kLm9" not in text


def test_settings_and_plain_passwords_leave_a_trace_fit_to_regrade(project):
    project.agent("def run(prompt): return 'ok: the default refund in postgresql is 100000'")
    project.suite({"a": OK})
    settings = {"AUTH_MODE": "default", "TOKEN_LIMIT": "100000", "CACHE_KEY": "refund", "DB_PASSWORD": "postgres"}
    assert "[redacted" not in "".join(project.run(env=settings).files.values())
    project.suite({"a": {"expected_contains": ["default refund"]}})
    assert project.goldgate("regrade", "goldgate-out", env=settings).code == 0


def test_an_answer_that_is_a_secret_number(project):
    project.agent("def run(prompt): return 481516")
    project.suite({"a": OK})
    assert "481516" not in "".join(project.run(env={"DOOR_PASS": "481516"}).files.values())


def test_a_password_that_is_one_of_our_own_words(project):
    project.agent("def run(prompt): raise ValueError('no exception')")
    project.suite({"a": OK})
    failure = project.run(env={"DB_PASSWORD": "exception"}).whole_traces("a")[0]["failure"]
    assert (failure["kind"], failure["detail"]) == ("exception", "ValueError: no [redacted DB_PASSWORD]")


def test_a_secret_that_only_a_later_trial_names(project):
    project.agent("""
        import os
        def run(prompt):
            if prompt == "c1":
                os.environ["VAULT_TOKEN"] = "made-up-9f8e7d6c"
            return "made-up-9f8e7d6c"
    """)
    project.suite(ok_cases(2))
    result = project.run("--concurrency", "1")
    assert "9f8e7d6c" not in "".join([result.output, *result.files.values()])
