"""`expected_error`: the agent's own refusal passes, and its breaking down never does."""

import sys

import pytest

from eval_core.errors import UsageError
from eval_core.gate.differences import differences
from eval_core.grading.excuses import excuse_for
from eval_core.model.model_call import UNANSWERED, ModelCall, OfferedTool
from eval_core.model.trace import Trace
from eval_core.model.trial import Trial
from eval_core.portable.failure import Failure
from eval_core.suite.load import load_suite
from tests.captured import AGENT
from tests.judging import PASSED, said, turn
from tests.providers import providing

pytestmark = pytest.mark.warm

GUARDED = """
import urllib.error

class Blocked(Exception): pass

def refund(): pass
TOOLS = [refund]

def run(prompt):
    if prompt == "answers":
        return "a poem"
    if prompt == "other_error":
        raise ValueError("no")
    if prompt == "misspelt":
        raise Blocked_("off topic")
    if prompt == "group":
        raise ExceptionGroup("tasks", [Blocked("off topic")])
    try:
        if prompt == "no_library":
            import not_installed
        if prompt == "slow":
            raise TimeoutError
        if prompt == "bad_key":
            raise urllib.error.HTTPError("", 401, "Unauthorized", {}, None)
    except Exception as error:
        raise Blocked("off topic") from error
    if prompt == "refunds":
        refund()
    raise Blocked("off topic")

def is_ours(actual, expected): return isinstance(actual, Blocked)
"""
BLOCKED = {"expected_error": "Blocked"}
MORE = {"forbidden_tools": ["refund"], "max_tokens": 10, "expected_not_contains": ["secret"]}


def test_a_python_agent(project):
    project.agent(GUARDED)
    passing = {
        "critical": {**BLOCKED, **MORE, "severity": "critical", "validator": "agent:is_ours"},
        "message": {"expected_error": {"regex": "Blocked: OFF t"}, "ignore_case": True},
        "group": BLOCKED,
        "last_turn": {"turns": [{"prompt": "answers", "expected_contains": ["poem"]}, {"prompt": "x", **BLOCKED}]},
    }
    failing = dict.fromkeys(("answers", "other_error", "misspelt", "no_library", "slow", "refunds"), BLOCKED | MORE)
    failing["too_early"] = {"turns": [{"prompt": "x"}, {"prompt": "x"}], **BLOCKED}
    failing["leaks"] = {**BLOCKED, "expected_not_contains": ["topic"]}
    project.suite(passing | failing | {"bad_key": BLOCKED}, {"tools": "agent:TOOLS"}, defaults={"expected_min_len": 1})
    result = project.run()
    assert result.statuses == dict.fromkeys(passing, "passed") | dict.fromkeys(failing, "failed") | {"bad_key": "error"}
    assert result.why("answers").endswith(
        "expected an error with `Blocked`, but the agent raised none and gave `a poem`"
    )
    assert result.why("other_error").endswith("expected an error with `Blocked`, but the agent raised `ValueError: no`")
    assert result.cases["other_error"]["failure_reason"] == "exception"
    assert "ValueError" in result.trace("other_error")["traceback"]
    assert result.why("no_library").endswith("a failed import never counts")
    assert "`refund`" in result.why("refunds")


def test_a_command(project):
    project.agent(GUARDED + "\nprint(run(input()) + ' Blocked')")
    cases = dict.fromkeys(("plain", "misspelt", "no_library", "answers"), BLOCKED)
    cases["code"] = {"expected_error": "exited with code 1"}
    cases["source_line"] = {"prompt": "other_error", "expected_error": "raise"}
    cases["earlier_turn"] = {"turns": [{"prompt": "answers"}, {"prompt": "other_error"}], **BLOCKED}
    project.suite(cases, {"command": f"{sys.executable} agent.py >&2"})
    assert [name for name, status in project.run().statuses.items() if status != "failed"] == ["plain", "code"]


def test_a_service(project, serve):
    url = serve(lambda request: (int(request.body.strip(b'"')), {"error": "Blocked"}))
    cases = dict.fromkeys(("200", "400", "401", "403", "500"), BLOCKED) | {"422": {"expected_error": "HTTP 422"}}
    project.suite(cases, {"http": {"url": url, "body": "{{prompt}}"}})
    assert project.run().statuses == {
        "200": "failed",
        "400": "passed",
        "401": "error",
        "403": "passed",
        "500": "passed",
        "422": "passed",
    }


@pytest.mark.parametrize(
    ("body", "expected", "outcome"),
    [
        ("Forbidden: not your order", "not your order", "passed"),
        ("Never share an API key", "share an API key", "passed"),
        ("Not authenticated", "not your order", "error"),
        ("403 Forbidden", {"any": ["403", "Forbidden"]}, "error"),
        ("Blocked: invalid API key", "Blocked", "error"),
    ],
)
def test_a_403_counts_only_by_its_own_words(body, expected, outcome):
    error = Failure("error", "replied with HTTP 403", body, status=403)
    assert said(turn(None, error=error), expected_error=expected)[0] == outcome


@pytest.mark.parametrize(
    ("summary", "printed", "why"),
    [
        ("exited with code 1", "Error [ERR_MODULE_NOT_FOUND]: no", "a failed import"),
        ("exited with code 1", "httpx.ReadTimeout: timed out", "a timeout"),
        ("exited with code 1", "openai.RateLimitError: Error code: 429", "an outage"),
        ("exited with code 1", "Error: connect ECONNREFUSED", "an outage"),
        ("exited with code 1", "AuthenticationError: 401 no", "a bad or missing key"),
        ("exited with code 1", "Error: The OPENAI_API_KEY environment variable is missing", "a bad or missing key"),
        ("exited with code 127", "sh: node: not found", "a program that broke down"),
        ("exited with code 1", "ReferenceError: Blocked is not defined", "a `ReferenceError` counts only if"),
    ],
)
def test_what_a_bare_exit_code_does_not_excuse(summary, printed, why):
    outcome, message = said(turn(None, error=Failure("exception", summary, printed)), expected_error="exited")
    assert (outcome, f"; {why}" in message) == ("failed", True)


@pytest.mark.parametrize(("tools", "excuse"), [((OfferedTool("refund"),), None), ((), UNANSWERED)])
def test_a_tripwire_may_hang_up_on_the_agents_call_but_not_on_its_own(tools, excuse):
    error = Failure("exception", detail="InputGuardrailTripwireTriggered: no")
    trace = Trace((turn(None, error=error, model_calls=(ModelCall(tools=tools, failure=UNANSWERED),)),))
    assert excuse_for(Trial("passed"), trace, was_excused=False) == excuse


def test_no_longer_expecting_an_error_makes_a_case_harder():
    assert [change.keeps_record for change in differences('{"expected_error": "a"}', "{}")] == [False]


def test_a_languages_own_error_may_be_expected_by_name():
    error = Failure("exception", detail="TypeError: the amount must be a number")
    assert said(turn(None, error=error), expected_error="TypeError: the amount") == PASSED


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("prompt: x, expected_error: a, expected_contains: b", "`expected_contains` needs an answer"),
        ("turns: [{prompt: x, expected_min_len: 1}], expected_error: a", "`expected_min_len` needs an answer"),
        ("turns: [{prompt: x, expected_error: a}], expected_output: b", "`expected_output` needs an answer"),
        ("turns: [{prompt: x, expected_error: a}, {prompt: y}]", "Make it the last"),
        ("prompt: x, expected_error: {regex: '('}", "not a valid regular expression"),
        ("prompt: x, judge: []", "has no check"),
    ],
)
def test_mistakes(project, keys, cause):
    with pytest.raises(UsageError, match=cause):
        load_suite(project.write("goldgate.yaml", f"agent: {{python: a:b}}\ncases:\n- {{name: a, {keys}}}"))


@pytest.mark.own_network
def test_it_is_recorded_replayed_and_regraded_like_any_pass(project):
    guarded = AGENT + "\ndef run(prompt): raise PermissionError(converse(prompt))"
    case = {"prompt": "stock pears", "forbidden_tools": ["order"], "max_tokens": 1000}
    project.agent(guarded)
    project.suite({"a": {**case, "expected_error": "I found"}, "b": case})
    with providing() as provider:
        assert project.record(env=provider.variables).statuses == {"a": "passed", "b": "failed"}
        provider.served.clear()
        project.suite({"a": {**case, "expected_error": "I found", "metadata": {"ticket": 1}}, "b": case})
        assert project.check("--case", "a", env=provider.variables).code == 0
        assert not provider.served
        project.agent(AGENT)
        assert project.check("--case", "a", env=provider.variables).reasons == "1 case regressed: `a`"

    assert project.goldgate("regrade", "base", "--out", "again").statuses["a"] == "passed"
    project.suite({"a": case, "b": {**case, "expected_error": "I found"}})
    regraded = project.goldgate("regrade", "base", "--out", "again").cases
    assert regraded["a"]["failure_reason"] == "exception"
    assert "was not expected then" in regraded["b"]["regrading"]["needs_run"]


def test_against_the_base_commit(project):
    project.agent(GUARDED)
    project.suite({"a": {**BLOCKED, "severity": "critical"}})
    base = project.commit()
    project.agent(GUARDED.replace('    if prompt == "answers"', "    if prompt"))
    result = project.run("--against", base)
    assert (result.code, result.cases["a"]["change"]) == (1, "regressed"), result
