from common import TOOLS
from smolagents import OpenAIServerModel, ToolCallingAgent, tool

model = OpenAIServerModel("gpt-4o", retry=False)
tools = [tool(function) for function in TOOLS.values()]


def run(prompt):
    return str(ToolCallingAgent(tools, model, stream_outputs="streamed" in prompt).run(prompt))
