"""`expected_error` and `history` with the OpenAI Agents SDK, really installed: `make test-frameworks`."""

import json
import os
import time

import pytest

from examples.frameworks.scripted_server import openai_reply

pytestmark = pytest.mark.rig

AGENT = """
import asyncio
from agents import Agent, GuardrailFunctionOutput, Runner, function_tool, input_guardrail
from agents import set_default_openai_api, set_tracing_disabled

set_default_openai_api("chat_completions")
set_tracing_disabled(True)

@function_tool
def refund(order: int):
    return "refunded"

@input_guardrail(run_in_parallel={is_parallel})
async def relevance(context, agent, messages):
    if (said := messages[-1]["content"]).startswith("after "):  # a guardrail that asks no model
        return await asyncio.sleep(float(said[6:]), GuardrailFunctionOutput(None, tripwire_triggered=True))
    ruling = await Runner.run(Agent("guard", instructions="GUARD", model="gpt-4o"), messages)
    return GuardrailFunctionOutput(None, tripwire_triggered=ruling.final_output == "{trips_on}")

shop = Agent("shop", model="gpt-4o", tools=[refund], input_guardrails=[relevance])

async def run(prompt, history):
    return await Runner.run(shop, [*history, dict(role="user", content=prompt)])
"""
HISTORY = [
    {"role": "user", "content": "Refund order 7."},
    {"type": "function_call", "call_id": "1", "name": "refund", "arguments": '{"order": 7}'},
    {"type": "function_call_output", "call_id": "1", "output": "refunded"},
    {"role": "assistant", "content": "Done."},
]
MORE = {"history": HISTORY, "forbidden_tools": ["refund"], "max_tokens": 100}
CASES = {
    "poem": {"expected_error": "InputGuardrailTripwireTriggered", **MORE},
    "thanks": {"expected_contains": ["Welcome"], **MORE},
}


def model(request):
    if request.headers["Authorization"] != "Bearer made-up-key":
        return 401, {"error": {"message": "no"}}
    texts = [message["content"] for message in json.loads(request.body)["messages"]]
    is_guard, last = texts[0] == "GUARD", texts[-1]
    time.sleep(0.2 if is_guard else 2)  # the guardrail trips while the agent's own call is under way
    answer = ("off" if last == "poem" else "on") if is_guard else "Welcome"
    return 200, openai_reply([], answer), {"Content-Type": "application/json"}


@pytest.mark.parametrize("is_parallel", [True, False])
def test_an_input_guardrail(project, serve, is_parallel):
    def run(*arguments, trips_on="off", key="made-up-key"):
        project.agent(AGENT.format(is_parallel=is_parallel, trips_on=trips_on))
        variables = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": key}
        return project.run("--python", os.environ["FRAMEWORKS_ENV"], *arguments, env=variables)

    url = serve(model)
    project.suite(CASES)
    recorded = run("--record", "--out", "base")
    assert recorded.statuses == {"poem": "passed", "thanks": "passed"}, recorded
    same = run("--baseline", "base")
    assert same.code == 0, same
    assert ("why_live" in same.cases["poem"]["replay"]) == is_parallel
    assert run("--baseline", "base", trips_on="never").reasons == "1 case regressed: `poem`"
    assert run("--case", "poem", key="another-key").code == 3


def test_a_guardrail_that_trips_at_any_moment_of_the_agents_own_call(project, serve):
    project.agent(AGENT.format(is_parallel=True, trips_on=""))
    cases = {f"after {seconds}": CASES["poem"] for seconds in (0, 0.01, 0.05, 0.1, 0.2, 0.4, 1.5)}
    project.suite(cases)
    variables = {"OPENAI_BASE_URL": f"{serve(model)}/v1", "OPENAI_API_KEY": "made-up-key"}
    result = project.run("--python", os.environ["FRAMEWORKS_ENV"], env=variables)
    assert result.statuses == dict.fromkeys(cases, "passed"), result
    assert result.calls == len(cases)
