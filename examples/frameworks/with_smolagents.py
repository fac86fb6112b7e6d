from shop import TOOLS
from smolagents import OpenAIServerModel, ToolCallingAgent, tool

agent = ToolCallingAgent([tool(function) for function in TOOLS.values()], OpenAIServerModel("scripted"))


def run(prompt):
    return agent.run(prompt, return_full_result=True)
