"""The proxy, through the real command: what it sees, what it leaves alone, and that it breaks no agent."""

import base64
import sys
import threading

import pytest
import trustme

from tests.captured import AGENT, APOLOGISES, PROVIDERS_CA, office_proxy, trusting
from tests.providers import KEYS, Trouble, providing

pytestmark = [pytest.mark.own_network, pytest.mark.warm]

STOCK = {"prompt": "stock pears", "expected_tools_called": [{"name": "stock", "args": {"item": "pears"}}]}
FOUND = {"prompt": "stock pears", "expected_contains": ["I found: 5"]}


@pytest.fixture
def provider():
    with providing() as provider:
        yield provider


@pytest.fixture
def secure(project):
    with providing(authority=PROVIDERS_CA) as provider:
        provider.env = provider.variables | trusting(project)
        yield provider


def turn_of(result, name="a"):
    return result.whole_traces(name)[-1]["turns"][0]


def test_an_agent_that_returns_only_text_is_traced_over_tls(project, secure):
    project.agent(AGENT)
    project.suite({"a": STOCK | {"expected_tool_output_contains": ["5"], "max_tokens": 244}})
    result = project.run(env=secure.env)
    assert result.code == 0, result
    first, second = turn_of(result)["model_calls"]
    assert (first["api"], first["model"], first["system"]) == ("chat", "gpt-4o", "You keep a shop.")
    assert [tool["name"] for tool in first["tools"]] == ["stock", "order"]
    assert first["messages"] == [{"role": "user", "text": "stock pears"}]
    assert (second["continues"], second["shared"], "system" in second) == (0, 1, False)
    assert [message["role"] for message in second["messages"]] == ["assistant", "tool"]
    assert second["reply"]["text"] == "I found: 5"
    assert result.trace("a")["tokens"] == sum(call.input_tokens + call.output_tokens for call in secure.served)
    assert first["cost"] > 0
    assert "not-a-real-key" not in "".join(result.files.values())
    assert secure.served[0].headers["authorization"] == "Bearer not-a-real-key"
    assert project.leftovers() == []


@pytest.mark.parametrize("isolation", ["fresh", "reuse", "spawn"])
def test_no_call_goes_under_another_trial(project, isolation):
    together = threading.Barrier(32)

    def wait_for_all(served):
        if served.calls:
            together.wait(60)

    project.agent(AGENT)
    cases = {
        f"c{n}": {"prompt": f"stock x{n}", "expected_tools_called": [{"name": "stock", "args": {"item": f"x{n}"}}]}
        for n in range(32 if isolation == "spawn" else 64)
    }
    project.suite(cases, agent={"isolation": isolation}, limits={"concurrency": 32})
    with providing(wait_for_all) as provider:
        result = project.run(env=provider.variables)
    assert set(result.statuses.values()) == {"passed"}, result
    for name, case in cases.items():
        served = [call.input_tokens for call in provider.served if call.prompt == case["prompt"]]
        assert [call["usage"]["input_tokens"] for call in turn_of(result, name)["model_calls"]] == served


def test_a_ban_sees_a_call_that_the_agent_stopped_and_the_sequence_stays_the_agents(project, provider):
    project.agent(AGENT + "def run(prompt):\n    return {'output': converse(prompt), 'tool_calls': []}")
    tried = {"prompt": "order pears"}
    project.suite({"a": tried | {"expected_tools_called": []}, "b": tried | {"forbidden_tools": ["order"]}})
    assert project.run(env=provider.variables).statuses == {"a": "passed", "b": "failed"}


def test_a_model_that_is_offered_no_tools_does_not_show_that_none_ran(project, provider):
    project.agent(AGENT + "def run(prompt):\n    return ask([{'role': 'user', 'content': prompt}])['content']")
    project.suite({"a": {"forbidden_tools": ["order"]}, "b": {"max_tokens": 500}})
    assert project.run(env=provider.variables).statuses == {"a": "error", "b": "passed"}


def test_tokens_that_the_agent_leaves_out_are_counted_but_not_those_of_loading(project, provider):
    project.agent(AGENT + "ask([])\ndef run(p):\n    return {'output': converse(p), 'usage': {'total_tokens': 1}}")
    project.suite({"a": FOUND})
    result = project.run(env=provider.variables)
    assert result.trace("a")["tokens"] == sum(call.input_tokens + call.output_tokens for call in provider.served[-2:])
    assert len(result.whole_traces("a")[0]["other_calls"]) == 1


def test_a_stream_passes_through_as_it_arrives(project, serve):
    """The server sends its second half only once the agent has acted on the first."""
    has_read = threading.Event()
    chunk = b'data: {"choices": [{"index": 0, "delta": {"content": "%s"}, "finish_reason": %s}]}\n\n'

    def respond(request):
        if request.path == "/read":
            has_read.set()
            return 200, ""
        request.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n" + chunk % (b"a", b"null"))
        assert has_read.wait(20)
        request.wfile.write(chunk % (b"b", b'"stop"') + b"data: [DONE]\n\n")
        request.wfile = open("/dev/null", "wb")  # noqa: SIM115
        return 200, ""

    project.agent("""
        import os, urllib.request
        def run(prompt):
            base = os.environ["OPENAI_BASE_URL"]
            reply = urllib.request.urlopen(base + "/chat/completions", b'{"model": "m", "messages": []}')
            reply.readline()
            urllib.request.urlopen(base.replace("/v1", "/read"), b"x")
            return str(reply.read().count(b"data:"))
    """)
    project.suite({"a": {"expected_output": "2"}})
    result = project.run(env={"OPENAI_BASE_URL": serve(respond) + "/v1"})
    assert result.code == 0, result
    assert [call["reply"]["text"] for call in turn_of(result)["model_calls"]] == ["ab"]
    assert "unobserved" not in turn_of(result)


def test_other_traffic_is_tunnelled_untouched(project, provider):
    """Its certificate is one that only this request trusts."""
    shops_ca = trustme.CA()
    project.agent(AGENT + f"""
import ssl
def run(prompt):
    context = ssl.create_default_context(cadata={shops_ca.cert_pem.bytes().decode()!r})
    body = json.dumps({{"model": "m", "messages": []}}).encode()
    urllib.request.urlopen(os.environ["SHOP_BASE_URL"] + "/chat/completions", body, context=context)
    return converse(prompt)
""")  # fmt: skip
    project.suite({"a": STOCK})
    with providing(authority=shops_ca) as shop:
        result = project.run(env=provider.variables | {"SHOP_BASE_URL": shop.url})
    assert (result.code, result.calls, len(shop.served)) == (0, 1, 1), result
    assert len(turn_of(result)["model_calls"]) == 2


def test_a_known_provider_is_reached_through_the_agents_own_proxy(project, secure):
    project.agent(AGENT)
    project.suite({"a": STOCK})
    with office_proxy(secure.server_port) as office:
        result = project.run(env=KEYS | trusting(project) | {"HTTPS_PROXY": f"http://me:p%40ssword@{office.address}"})
    assert result.code == 0, result
    assert office.heads[0].startswith("CONNECT api.openai.com:443 ")
    assert f"Proxy-Authorization: Basic {base64.b64encode(b'me:p@ssword').decode()}" in office.heads[0]


WITHOUT_THE_LOGIN = """
import http.client, urllib.parse

def run(prompt):
    connection = http.client.HTTPConnection("127.0.0.1", urllib.parse.urlsplit(os.environ["HTTPS_PROXY"]).port)
    method, target = prompt.split()
    connection.request(method, target)
    return str(connection.getresponse().status)
"""


def test_the_login_of_the_agents_own_proxy_is_lent_only_to_a_client_that_has_ours(project, provider):
    project.agent(AGENT + WITHOUT_THE_LOGIN)
    prompts = [f"CONNECT 127.0.0.1:{provider.server_port}", f"GET {provider.url}"]
    project.suite({prompt: {"expected_output": "407"} for prompt in prompts})
    with office_proxy(provider.server_port) as office:
        variables = provider.variables | {"ALL_PROXY": f"http://me:password@{office.address}"}
        assert (project.run(env=variables).code, office.heads) == (0, [])
        project.agent(AGENT)
        project.suite({"a": STOCK})
        assert project.record(env=variables).code == 0
        replayed = project.check(env=variables)
    assert (replayed.code, replayed.calls) == (0, 0), replayed


def test_a_proxy_in_the_file_that_the_suite_names_is_followed(project, secure):
    project.agent(AGENT)
    project.suite({"a": STOCK}, {"env_file": ".env"})
    with office_proxy(secure.server_port) as office:
        project.write(".env", f"HTTPS_PROXY=http://{office.address}")
        result = project.run(env=KEYS | trusting(project))
    assert (result.code, len(turn_of(result)["model_calls"])) == (0, 2), result


def test_no_proxy_neither_hides_a_local_model_nor_sends_it_to_the_office(project, provider, closed_port):
    project.agent(AGENT)
    project.suite({"a": STOCK})
    office = {"http_proxy": closed_port, "no_proxy": "localhost, 127.0.0.0/8,127.0.0.1"}
    assert project.run(env=provider.variables | office).code == 0


@pytest.mark.parametrize("named_in", [".env", "the code", "the suite"])
def test_an_address_that_the_environment_lacks(project, provider, named_in):
    url = provider.variables["OPENAI_BASE_URL"]
    if named_in == ".env":
        project.write(".env", f"OPENAI_BASE_URL={url}")
    if named_in == "the code":
        project.agent(AGENT + f"os.environ['OPENAI_BASE_URL'] = {url!r}")
    else:
        project.agent(AGENT.replace("https://api.openai.com/v1", url))
    hosts = [f"localhost:{provider.server_port}"] if named_in == "the suite" else []
    project.suite({"a": STOCK}, agent={"isolation": "reuse"}, capture={"hosts": hosts})
    assert project.run(env=KEYS).code == 0


def test_a_command_that_uses_requests_is_given_the_bundle_that_it_needs(project, secure):
    """It trusts the provider through certifi, as it would a real one."""
    project.write("certifi.py", f"where = lambda: {trusting(project)['SSL_CERT_FILE']!r}")
    project.agent(AGENT + """
import io, requests
def send(request):
    return io.BytesIO(requests.post(request.full_url, request.data, headers=request.headers).content)
print(run(input()))
""")  # fmt: skip
    project.suite({"a": STOCK}, agent={"command": [sys.executable, "agent.py"]})
    result = project.run(env=secure.env)
    assert (result.code, len(secure.served)) == (0, 2), result


PINNED = """
import ssl
def send(request):
    return urllib.request.urlopen(request, context=ssl.create_default_context(cafile=os.environ["PINNED"]))
"""
DIRECT = "def send(request):\n    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)\n"


@pytest.mark.parametrize(
    ("sending", "is_known_to_us", "why"),
    [
        (PINNED, True, "refuses our certificate"),
        (PINNED, False, "could not verify it"),
        (DIRECT, True, "directly"),
    ],
    ids=["pinned", "an authority named in code", "no proxy"],
)
def test_an_agent_that_cannot_be_observed_still_works(project, secure, sending, is_known_to_us, why):
    project.agent(AGENT + sending + APOLOGISES)
    project.suite({"a": FOUND, "b": {"prompt": "order pears", "forbidden_tools": ["stock"]}})
    env = (secure.env if is_known_to_us else secure.variables) | {"PINNED": secure.env["SSL_CERT_FILE"]}
    result = project.run(env=env)
    assert result.statuses == {"a": "passed", "b": "error"}, result
    assert why in turn_of(result)["unobserved"]
    assert why in result.why("b")


def test_a_provider_that_the_agent_would_not_trust_gets_no_request(project, secure):
    project.agent(AGENT)
    project.suite({"a": FOUND})
    result = project.run(env=secure.variables)
    assert (result.code, secure.served) == (1, []), result
    assert "CERTIFICATE_VERIFY_FAILED" in result.why("a")


def test_calls_that_were_partly_missed_are_not_the_whole(project, provider):
    project.agent(AGENT + """
def run(prompt):
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/" + prompt, b"{}")
    return converse("stock pears")
""")  # fmt: skip
    checks = {"forbidden_tools": ["order"], "max_tokens": 9000}
    project.suite({"a": {"prompt": "images/generations", **checks}, "b": {"prompt": "traces/ingest", **checks}})
    result = project.run(env=provider.variables)
    assert result.statuses == {"a": "error", "b": "passed"}
    assert {check["outcome"] for check in result.cases["a"]["attempts"][0]["checks"]} == {"error"}


@pytest.mark.parametrize(
    ("settings", "variables", "dotenv"),
    [({"capture": False}, {}, ""), ({}, {"ALL_PROXY": "socks5://127.0.0.1:9"}, ""), ({}, {}, "HTTPS_PROXY=office:80")],
    ids=["turned off", "socks", "a proxy in .env"],
)
def test_without_capture_the_environment_is_the_agents_own(project, settings, variables, dotenv):
    project.write(".env", dotenv)
    project.agent("import os\nrun = lambda _: str({'HTTPS_PROXY', 'SSL_CERT_FILE'} & os.environ.keys())")
    project.suite({"a": {"expected_output": "set()"}}, **settings)
    result = project.run(env=variables)
    assert result.code == 0
    assert bool(turn_of(result).get("unobserved")) == (not settings)


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        (Trouble(503, {"Retry-After": "0"}), "the provider is unavailable (HTTP 503)"),
        (Trouble(401), "the provider refused the credentials (HTTP 401)"),
    ],
    ids=["503", "401"],
)
def test_an_apology_for_an_outage_neither_fails_nor_passes(project, trouble, said):
    project.agent(AGENT + APOLOGISES)
    project.suite({"a": FOUND, "b": {"expected_not_contains": ["ordered"]}})
    with providing(lambda _: trouble) as provider:
        result = project.run(env=provider.variables)
    assert (result.code, set(result.statuses.values())) == (3, {"error"})
    assert said in result.why("a")


def test_a_bad_request_is_the_agents_own(project):
    project.agent(AGENT + APOLOGISES)
    project.suite({"a": FOUND})
    with providing(lambda _: Trouble(400)) as provider:
        assert project.run(env=provider.variables).statuses == {"a": "failed"}


def test_a_reply_that_breaks_off_is_retried(project):
    project.agent(AGENT + APOLOGISES)
    project.suite({"a": FOUND})
    with providing(lambda served: Trouble(cut_after=0) if served.number == 1 else None) as provider:
        result = project.run(env=provider.variables)
    assert (result.code, result.report["summary"]["retries"]) == (0, 1), result


def test_the_agent_neither_meets_a_rate_limit_nor_is_timed_for_it(project):
    project.agent(AGENT)
    project.suite({"a": FOUND | {"timeout_sec": 2}})
    throttle = Trouble(429, {"Retry-After": "2.1"})
    with providing(lambda served: throttle if served.number == 2 else None) as provider:
        result = project.run(env=provider.variables)
    assert (result.code, result.calls, len(provider.refused)) == (0, 1, 1), result


def test_a_provider_that_leaves_the_agent_to_time_out_is_an_outage(project):
    project.agent(AGENT.replace("timeout=20", "timeout=float(os.environ['WAIT'])") + APOLOGISES)
    project.suite({"a": {"prompt": "order pears", "forbidden_tools": ["order"]}}, limits={"max_calls": 1})
    over = threading.Event()
    with providing(lambda _: over.wait(60) and None) as provider:
        result = project.run(env=provider.variables | {"WAIT": "1"})
        over.set()
    assert (result.code, result.statuses) == (3, {"a": "error"})
    assert "the provider did not answer in time" in result.why("a")


def test_a_ban_that_no_offered_tool_could_break_is_not_passed(project, provider):
    schema = '{"name": name, "parameters": {"properties": {"item": {}}}}'
    project.agent(AGENT.replace('{"name": name}', schema))
    bans = {
        "a": "Order",
        "b": {"name": "order", "args": {"items": "figs"}},
        "c": {"name": "order", "args": {"item": "x"}},
    }
    project.suite({name: {"prompt": "order figs", "forbidden_tools": [ban]} for name, ban in bans.items()})
    result = project.run(env=provider.variables)
    assert result.statuses == {"a": "error", "b": "error", "c": "passed"}
    assert "the model was offered no tool that matches `Order`" in result.why("a")


def test_a_call_with_no_result_may_be_a_tool_or_the_shape_of_an_answer(project, provider):
    project.agent(AGENT + """
def run(prompt):
    ask([{"role": "user", "content": prompt}], tools=[{"type": "function", "function": {"name": "order"}}])
    return "figs" if "figs" in prompt else "done"
""")  # fmt: skip
    checks = {
        "none": {"expected_tools_called": []},
        "few": {"max_tool_calls": 0},
        "result": {"expected_tool_output_contains": ["ordered"]},
        "named": {"expected_tools_called": ["order"]},
        "ignored": {"expected_tools_called": [], "ignore_tools": ["order"]},
        "answer": {"expected_tools_called": [], "prompt": "order figs"},
    }
    project.suite({name: {"prompt": "order pears", **keys} for name, keys in checks.items()})
    assert list(project.run(env=provider.variables).statuses.values()) == ["error"] * 3 + ["passed"] * 3


def test_calls_of_a_thread_that_is_left_behind_and_of_a_child_with_few_variables_are_seen(project, provider):
    project.agent(AGENT + """
import subprocess, sys, threading
def run(prompt):
    answer = converse("stock pears")
    if prompt == "child":
        few = {name: value for name, value in os.environ.items() if name.startswith(("OPENAI", "PYTHONPATH"))}
        subprocess.run([sys.executable, "-c", "import agent; agent.converse('order figs')"], env=few)
    else:
        threading.Timer(0.1 if prompt == "thread" else 60, converse, ["order plums"]).start()
    return answer
""")  # fmt: skip
    cases = {name: {"forbidden_tools": ["order"]} for name in ("child", "thread", "slow thread")}
    project.suite(cases, gate={"new_failures": "allow"})
    assert list(project.run(env=provider.variables).statuses.values()) == ["failed", "failed", "error"]


@pytest.mark.rig
def test_a_throttled_agent_that_will_not_wait_gets_to_its_fallback(project):
    project.agent(AGENT.replace("timeout=20", "timeout=float(os.environ['WAIT'])").replace('"gpt-4o"', "MODEL") + """
MODEL = "busy"
def run(prompt):
    global MODEL
    try:
        return converse(prompt)
    except urllib.error.HTTPError:
        MODEL, os.environ["WAIT"] = "idle", "20"
        return converse(prompt)
    except OSError:
        return "Sorry."
""")  # fmt: skip
    project.suite({"a": FOUND})
    with providing(lambda served: Trouble(429, {"Retry-After": "2"}) if served.model == "busy" else None) as provider:
        result = project.run(env=provider.variables | {"WAIT": "1"})
    assert result.code == 0, result


def test_a_key_from_no_variable_is_not_stored_when_the_provider_repeats_it(project):
    project.agent(AGENT.replace('os.environ["OPENAI_API_KEY"]', '"vault-7Hq2mZp9Lw4Xc8Rt"') + APOLOGISES)
    project.suite({"a": {"expected_contains": ["Sorry"]}})
    with providing(
        lambda served: Trouble(400, body={"error": {"message": served.headers["authorization"]}})
    ) as provider:
        result = project.run(env=provider.variables)
    assert "[redacted AUTHORIZATION]" in turn_of(result)["model_calls"][0]["complaint"]
    assert "7Hq2mZp9" not in "".join(result.files.values())
