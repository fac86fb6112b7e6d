"""Real clients and frameworks replay, with the provider stopped and no key: `make test-frameworks`."""

import os
import shutil

import pytest

from examples.frameworks.scripted_server import serving
from tests.captured import PROVIDERS_CA, office_proxy, trusting
from tests.conftest import ROOT
from tests.providers import KEYS, providing
from tests.test_capture_clients import SYNC, WAYS, agents, cases_for, on_node, python_for  # noqa: F401
from tests.test_clients import NOTHING_BUT_LOOPBACK
from tests.test_frameworks import NAMES

pytestmark = [pytest.mark.rig, pytest.mark.own_network]

ALL_KEYS = KEYS | {"GOOGLE_GENERATIVE_AI_API_KEY": KEYS["GEMINI_API_KEY"]}
# Appended to `common.py`. The tool that `SLOW` names finishes last.
RACING = """
import functools, os, time

def racing(tool):
    @functools.wraps(tool)
    def raced(item: str) -> str:
        time.sleep(0.3 * (tool.__name__ == os.environ["SLOW"]))
        return tool(item)
    return raced

TOOLS = {name: racing(tool) for name, tool in TOOLS.items()}
"""


def keyless(variables):
    return {name: value for name, value in variables.items() if not name.endswith(("_KEY", "_KEY_ID"))}


def assert_replayed(result):
    why_live = {name: case["replay"] for name, case in result.cases.items() if case["replay"].get("why_live")}
    assert not why_live, result
    assert (result.code, result.calls, set(result.statuses.values())) == (0, 0, {"passed"}), result


@pytest.fixture
def replays(project, agents):  # noqa: F811
    """Records at the providers' own names. Then the tools finish in the other order, and nothing listens."""
    with (project.root / "common.py").open("a") as common:
        common.write(RACING)

    def run(ways, agent, *arguments, **variables):
        project.suite(cases_for(ways), agent)
        variables = NOTHING_BUT_LOOPBACK | ALL_KEYS | trusting(project) | {"HOME": str(project.root)} | variables
        with providing(authority=PROVIDERS_CA) as provider, office_proxy(provider.server_port) as office:
            variables["HTTPS_PROXY"] = f"http://{office.address}"
            assert project.record(*arguments, env=variables | {"SLOW": "stock"}).code == 0
        assert_replayed(project.check(*arguments, env=keyless(variables) | {"SLOW": "order"}))
        return provider

    return run


@pytest.mark.parametrize("client", WAYS)
def test_a_python_client_replays_streamed_and_not(replays, client):
    """The provider gives Gemini's calls no ids, so ADK and litellm invent them."""
    ways = [way for way in WAYS[client] if way.split()[-2:] != ["async", "whole"]]
    provider = replays(ways, {"python": f"by_{client}:run"}, *python_for(client))
    assert {served.is_streamed for served in provider.served} == {True, False}


def test_the_vercel_sdk_replays(replays):
    ways = [f"{provider} {way}" for provider in ("openai", "anthropic", "google") for way in SYNC]
    replays(ways, on_node(follows_proxies=True))


def test_openai_agents_replays_despite_its_cache_key_and_its_trace_export(replays, project):
    project.agent("""
        import by_openai_agents
        from agents.tracing import get_trace_provider

        def run(prompt):
            answer = by_openai_agents.run(prompt)
            get_trace_provider().force_flush()
            return answer
    """)
    provider = replays(["whole", "async streamed"], {}, *python_for("agents"), OPENAI_AGENTS_DISABLE_TRACING="0")
    assert len({served.request["prompt_cache_key"] for served in provider.served}) > 2
    assert "POST /v1/traces/ingest" in provider.others


@pytest.mark.parametrize("name", NAMES)
def test_each_example_replays(project, name):
    shutil.copytree(ROOT / "examples/frameworks", project.root, dirs_exist_ok=True)
    arguments = (f"{name}.yaml", "--python", os.environ["FRAMEWORKS_ENV"])
    with serving() as variables:
        assert project.record(*arguments, env=variables).code == 0
    assert_replayed(project.check(*arguments, env=keyless(variables)))
