"""Telling the provider's trouble from the agent's."""

import pytest

from tests.conftest import OK, ok_cases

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


def test_only_a_missing_key_of_the_agents_own_is_not_its_fault(project):
    project.agent("def run(prompt): raise ValueError(prompt)")
    project.suite({"no credentials on file for customer 7": OK, "MODEL_API_KEY is not set": OK})
    assert list(project.run().statuses.values()) == ["failed", "error"]
