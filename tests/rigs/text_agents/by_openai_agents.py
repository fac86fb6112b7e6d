from agents import Agent, Runner, function_tool
from common import TOOLS, finish, pieces

agent = Agent(name="shop", model="gpt-4o", tools=[function_tool(tool) for tool in TOOLS.values()])


async def streamed(prompt):
    result = Runner.run_streamed(agent, prompt)
    await pieces(result.stream_events())
    return result


def run(prompt):
    if "streamed" in prompt:
        return finish(streamed(prompt)).final_output
    return finish((Runner.run if "async" in prompt else Runner.run_sync)(agent, prompt)).final_output
