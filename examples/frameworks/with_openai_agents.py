from agents import Agent, Runner, function_tool, set_default_openai_api, set_tracing_disabled
from shop import TOOLS

set_default_openai_api("chat_completions")
set_tracing_disabled(True)
agent = Agent(name="shop", model="scripted", tools=[function_tool(tool) for tool in TOOLS.values()])


async def run(prompt):
    return await Runner.run(agent, prompt)
