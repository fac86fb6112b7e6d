"""Telling the provider's trouble from the agent's."""

import asyncio
import os
import signal
import tarfile
import urllib.request
from types import SimpleNamespace

import pytest
import requests

from eval_core.worker.agents.outages import describe
from tests.conftest import OK, ok_cases
from tests.troubled_provider import troubled

pytestmark = pytest.mark.warm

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


@pytest.mark.rig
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


def test_no_credit_is_inconclusive_and_not_retried(project, serve):
    project.agent(CLIENTS)
    project.suite({"a": OK})
    result = project.run(env={"PROVIDER": serve(lambda _: (429, {"error": {"code": "insufficient_quota"}}))})
    assert (result.code, "no credit" in result.why("a"), "retried" in result.stdout) == (3, True, False)


@pytest.fixture(scope="module")
def provider():
    with troubled() as url:
        yield url


def kind_of(attempt):
    with pytest.raises(Exception) as caught:
        attempt()
    return describe(caught.value).kind


@pytest.mark.parametrize(
    "post",
    [
        lambda url, seconds: requests.post(url, timeout=seconds).raise_for_status(),
        lambda url, seconds: urllib.request.urlopen(url, b"", seconds).read(),
    ],
    ids=["requests", "urllib"],
)
@pytest.mark.parametrize(
    ("trouble", "kind"),
    [
        *((trouble, "outage") for trouble in ("reset", "cut", "silent", "stalls", "google_429")),
        *((trouble, "error") for trouble in ("402", "no_quota", "low_balance", "google_key")),
        *((trouble, "exception") for trouble in ("400", "google_400")),
    ],
)
def test_plain_http_clients(provider, post, trouble, kind):
    assert kind_of(lambda: post(f"{provider}/{trouble}", 0.1 if trouble in ("silent", "stalls") else 30)) == kind


def test_the_agents_own_deadlines_and_pipes(provider):
    def expire(*_):
        raise TimeoutError

    earlier = signal.signal(signal.SIGALRM, expire)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        assert kind_of(lambda: urllib.request.urlopen(f"{provider}/silent", b"")) == "timeout"
    finally:
        signal.signal(signal.SIGALRM, earlier)
    assert kind_of(lambda: asyncio.run(asyncio.wait_for(asyncio.sleep(60), 0.01))) == "timeout"
    reader, writer = os.pipe()
    os.close(reader)
    assert kind_of(lambda: os.write(writer, b"x")) == "exception"
    os.close(writer)


def like(name, message="", **attributes):
    """An exception that looks like the one of this dotted name."""
    module, _, kind = name.rpartition(".")
    return type(kind, (Exception,), {"__module__": module, **attributes})(message)


def aws(code, status=None):
    response = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
    error = like("botocore.exceptions.ClientError", response=response)
    return error if status else type("EventStreamError", (type(error),), {})()


def in_stream(**body):
    response = SimpleNamespace(status_code=200)
    return like("openai.APIError", body=body, code=body.get("code"), request=object(), response=response)


def during(earlier, error):
    error.__context__ = earlier
    return error


BUSY = like("openai.RateLimitError", status_code=429)
LOOP = RuntimeError()


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (aws("ThrottlingException", 400), "outage"),
        (aws("ModelNotReadyException", 429), "outage"),
        (aws("ModelErrorException", 424), "outage"),
        (aws("modelStreamErrorException"), "outage"),
        (aws("ExpiredTokenException", 400), "error"),
        (aws("ValidationException", 400), "exception"),
        (aws("validationException"), "exception"),
        (aws("NotModified", 304), "exception"),
        (like("botocore.exceptions.NoCredentialsError"), "error"),
        (in_stream(type="error", error={"type": "overloaded_error"}), "outage"),
        (in_stream(message="Something new."), "outage"),
        (in_stream(code="insufficient_quota"), "error"),
        (in_stream(type="authentication_error"), "error"),
        (in_stream(type="invalid_request_error"), "exception"),
        (in_stream(code=400), "exception"),
        (ValueError("ResponseError(code='server_error', message='')"), "outage"),
        (ValueError("ResponseError(code='invalid_prompt', message='')"), "exception"),
        (RuntimeError("Didn't receive a `response.completed` event."), "error"),
        (like("google.genai.errors.APIError", "API key not valid.", code=400), "error"),
        (like("openai.APITimeoutError"), "outage"),
        (like("httpx2.ReadTimeout"), "outage"),
        (like("aiohttp.client_exceptions.ServerDisconnectedError"), "outage"),
        (during(KeyError("role"), like("litellm.APIConnectionError", status_code=500)), "exception"),
        (during(in_stream(code="insufficient_quota"), like("litellm.RateLimitError", status_code=429)), "error"),
        (tarfile.ReadError(), "exception"),
        (like("shop.ReadTimeout"), "exception"),
        (like("shop.APIError", body={"order": 7}), "exception"),
        (like("fastapi.HTTPException", status_code=402), "exception"),
        (ValueError("insufficient balance"), "exception"),
        (like("bank.HTTPError", "insufficient balance", status_code=400), "exception"),
        (like("shop.Odd", __str__=None, response=property(lambda _: 1 / 0)), "exception"),
        (during(LOOP, LOOP), "exception"),
        (during(BUSY, RuntimeError("no model answered")), "outage"),
        (during(BUSY, ZeroDivisionError()), "exception"),
        (during(BUSY, TimeoutError()), "timeout"),
        (during(BUSY, like("openai.BadRequestError", status_code=400)), "exception"),
        (during(BUSY, like("litellm.BadRequestError", status_code=400)), "exception"),
        (ExceptionGroup("", [BUSY, BUSY]), "outage"),
        (ExceptionGroup("", [BUSY, KeyError("order")]), "exception"),
    ],
)
def test_whose_failure_it_is(error, kind):
    assert describe(error).kind == kind
