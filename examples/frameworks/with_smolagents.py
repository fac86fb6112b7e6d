from shop import TOOLS
from smolagents import OpenAIServerModel, ToolCallingAgent, tool

# Its own retries wait a minute, which would turn an outage into a timeout.
model = OpenAIServerModel("scripted", retry=False)
agent = ToolCallingAgent([tool(function) for function in TOOLS.values()], model)


def run(prompt):
    return agent.run(prompt, return_full_result=True)
