from common import TOOLS, finish
from pydantic_ai import Agent

agent = Agent("openai:gpt-4o", tools=list(TOOLS.values()))


async def streamed(prompt):
    async with agent.run_stream(prompt) as result:
        return await result.get_output()


def run(prompt):
    if "streamed" in prompt:
        return finish(streamed(prompt)) if "async" in prompt else agent.run_stream_sync(prompt).get_output()
    return finish((agent.run if "async" in prompt else agent.run_sync)(prompt)).output
