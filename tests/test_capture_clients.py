"""Real clients and frameworks through the proxy, at their providers' own names: `make test-frameworks`."""

import itertools
import json
import os
import shutil
import subprocess
import threading

import pytest

from tests.captured import PROVIDERS_CA, office_proxy, trusting
from tests.conftest import ROOT
from tests.providers import HOSTS, KEYS, providing
from tests.test_clients import NOTHING_BUT_LOOPBACK

pytestmark = [pytest.mark.rig, pytest.mark.own_network]

SYNC = ["whole", "streamed"]
BOTH = [*SYNC, "async whole", "async streamed"]
LITELLM_MODELS = ["openai/gpt-4o", "anthropic/claude-haiku-4-5", "gemini/gemini-2.5-flash"]
LITELLM_MODELS += ["bedrock/converse/us.amazon.nova-pro-v1:0"]
WAYS = {
    "litellm": [f"{model} {way}" for model in LITELLM_MODELS for way in BOTH],
    "google_adk": BOTH,
    "openai_chat": BOTH,
    "openai_responses": BOTH,
    "anthropic": BOTH,
    "google_genai": BOTH,
    "boto3": SYNC,
    "langgraph": BOTH,
    "openai_agents": ["whole", "async whole", "async streamed"],
    "pydantic_ai": BOTH,
    "smolagents": SYNC,
}


def cases_for(ways):
    return {
        f"c{n}": {"prompt": f"{way}: stock a{n} and order b{n}", "expected_contains": [f"stocked-a{n}"]}
        for n, way in enumerate(ways)
    }


@pytest.fixture
def agents(project):
    shutil.copytree(ROOT / "tests/rigs/text_agents", project.root, dirs_exist_ok=True)
    (project.root / "node_modules").symlink_to(f"{os.environ['CLIENTS_ENV']}/node_modules")


@pytest.fixture
def traced(project, agents):
    """Runs the cases, and holds each one's trace against what the provider served for it."""

    def run(cases, agent, *arguments, hook=None, **settings):
        project.suite(cases, agent, **settings)
        with providing(hook, PROVIDERS_CA) as provider, office_proxy(provider.server_port) as office:
            variables = NOTHING_BUT_LOOPBACK | KEYS | trusting(project) | {"HTTPS_PROXY": f"http://{office.address}"}
            variables |= {"GOOGLE_GENERATIVE_AI_API_KEY": KEYS["GEMINI_API_KEY"], "HOME": str(project.root)}
            result = project.run("--verbose", *arguments, env=variables)
        assert (result.code, result.calls) == (0, len(cases)), result
        assert {head.split()[1].removesuffix(":443") for head in office.heads} <= set(HOSTS)
        for name, case in cases.items():
            served = [call for call in provider.served if case["prompt"] in call.prompt]
            assert [call.is_streamed for call in served] == ["streamed" in case["prompt"]] * 2
            assert_same(result.whole_traces(name)[0]["turns"][0], served)
        assert KEYS["OPENAI_API_KEY"] not in result.output + "".join(result.files.values())
        return result

    return run


def assert_same(turn, served):
    assert not turn.get("unobserved")
    tokens = [(call["usage"]["input_tokens"], call["usage"]["output_tokens"]) for call in turn["model_calls"]]
    assert tokens == [(call.input_tokens, call.output_tokens) for call in served]
    assert (turn["usage"]["input_tokens"], turn["usage"]["output_tokens"]) == tuple(map(sum, zip(*tokens, strict=True)))
    assert [(call["name"], call["args"]) for call in turn["tool_calls"]] == [call[1:] for call in served[0].calls]
    for call in turn["tool_calls"]:
        assert f"{call['name']}ed-{call['args']['item']}" in str(call["result"])


def python_for(client):
    return ["--python", os.environ["CLIENTS_ENV" if client in ("google_adk", "grpc") else "FRAMEWORKS_ENV"]]


@pytest.mark.parametrize("client", WAYS)
def test_a_python_agent_that_returns_only_text_is_traced(traced, client):
    traced(cases_for(WAYS[client]), {"python": f"by_{client}:run"}, *python_for(client))


def on_node(follows_proxies):
    """The first of `NODES` that can, or cannot, be told to use the proxy variables."""
    for node in os.environ.get("NODES", "node").split():
        if ("--use-env-proxy" in subprocess.check_output([node, "--help"], text=True)) == follows_proxies:
            return {"command": [node, "by_vercel.mjs"]}
    return pytest.skip(f"NODES names no Node {'24' if follows_proxies else '20'}")


def test_the_vercel_sdk_is_traced(traced):
    ways = [f"{provider} {way}" for provider in ("openai", "anthropic", "google") for way in SYNC]
    traced(cases_for(ways), on_node(follows_proxies=True))


def test_an_older_node_works_unobserved(project, agents):
    banned = {"prompt": "openai whole: order pears", "forbidden_tools": ["order"]}
    project.suite(cases_for(["openai whole"]) | {"ban": banned}, on_node(follows_proxies=False))
    with providing(authority=PROVIDERS_CA) as provider:
        result = project.run(env=provider.variables | {"NODE_EXTRA_CA_CERTS": trusting(project)["SSL_CERT_FILE"]})
    assert result.statuses == {"c0": "passed", "ban": "error"}, result
    assert result.trace("c0").get("tokens") is None
    assert "No model calls were observed" in result.output, result


@pytest.mark.parametrize(
    ("client", "isolation"), [("litellm", "fresh"), ("openai_chat", "reuse"), ("openai_chat", "spawn")]
)
def test_32_trials_at_once_keep_their_own_calls(project, traced, monkeypatch, tmp_path, client, isolation):
    """A reused host has two trials."""
    if client == "litellm":  # a preloaded library has it make its module's clients, before there is any trial
        monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path))
        asking = [f"{os.environ['FRAMEWORKS_ENV']}/bin/python", "-c", "import site; print(site.getusersitepackages())"]
        monkeypatch.setenv("PYTHONPATH", site := subprocess.check_output(asking, text=True).strip())
        project.write(f"{site}/eager.py", "from litellm import module_level_aclient, module_level_client")
        project.write("by_litellm.py", "import eager\n" + (project.root / "by_litellm.py").read_text())
    together = threading.Barrier(32)

    def wait_for_all(served):
        if served.calls:
            together.wait(200)

    ways = itertools.islice(itertools.cycle(WAYS[client]), 64 if isolation == "reuse" else 32)
    cases = {name: case | {"timeout_sec": 240} for name, case in cases_for(ways).items()}
    agent = {"python": f"by_{client}:run", "isolation": isolation}
    result = traced(cases, agent, *python_for(client), hook=wait_for_all, limits={"concurrency": 32})
    assert isolation != "fresh" or "eager" in result.output.partition("Preloaded:")[2].splitlines()[0]


@pytest.fixture(scope="module")
def echoing(tmp_path_factory):
    """The ports of a gRPC and a WebSocket server."""
    pem = tmp_path_factory.mktemp("servers") / "server.pem"
    PROVIDERS_CA.issue_cert(*HOSTS).private_key_and_cert_chain_pem.write_to_path(pem)
    command = [f"{os.environ['CLIENTS_ENV']}/bin/python", ROOT / "tests/rigs/unread_servers.py", pem]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as servers:
        yield dict(zip(("grpc", "websocket"), map(int, servers.stdout.readline().split()), strict=True))
        servers.kill()


def assert_works_unobserved(project, client, variables, said, why):
    cases = {"a": {"prompt": "hello", "expected_output": said}, "b": {"max_tokens": 9000}}
    project.suite(cases, {"python": f"unread:by_{client}"})
    result = project.run(*python_for(client), env=KEYS | trusting(project) | variables)
    assert result.statuses == {"a": "passed", "b": "error"}, result
    assert why in result.whole_traces("a")[-1]["turns"][0]["unobserved"]
    assert why in result.output


@pytest.mark.parametrize(
    ("client", "server", "why"),
    [("grpc", "grpc", "gRPC"), ("http_2", "grpc", "HTTP/2"), ("realtime", "websocket", "WebSocket")],
)
def test_another_protocol_works_unobserved(project, agents, echoing, client, server, why):
    with office_proxy(echoing[server]) as office:
        variables = {"https_proxy": f"http://{office.address}"}
        variables["GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"] = trusting(project)["SSL_CERT_FILE"]
        assert_works_unobserved(project, client, variables, "hello", why)


def test_aiohttp_ignores_the_proxy_and_works_unobserved(project, agents):
    with providing(authority=PROVIDERS_CA) as provider:
        assert_works_unobserved(project, "aiohttp", provider.variables, "I found:", "directly")


def test_curl_is_traced(project):
    """It offers HTTP/2, and asks for compression."""
    question = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": "hello"}]})
    curl = ["curl", "-sS", "--compressed", "--json", question, "https://api.openai.com/v1/chat/completions"]
    project.suite({"a": {"expected_contains": ["I found:"]}}, {"command": curl})
    with providing(authority=PROVIDERS_CA) as provider, office_proxy(provider.server_port) as office:
        result = project.run(env=trusting(project) | {"HTTPS_PROXY": f"http://{office.address}"})
    assert result.code == 0, result
    [call], [served] = result.whole_traces("a")[0]["turns"][0]["model_calls"], provider.served
    assert (call["reply"]["text"], call["usage"]["input_tokens"]) == (served.answer, served.input_tokens)
