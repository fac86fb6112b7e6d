from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from shop import TOOLS

agent = Agent(OpenAIChatModel("scripted"), tools=list(TOOLS.values()))


async def run(prompt):
    return await agent.run(prompt)
