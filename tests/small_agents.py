"""A small project for each of init's adapters. Each has the same system prompt and a `stock` tool."""

SYSTEM = "You mind the shop."
STOCK = '''
def stock(item: str) -> int:
    """Count the units of an item.

    Args:
        item: The item's name.
    """
    return 10 * len(item)
'''
_PYTHON = {
    "langgraph": """
from langchain.agents import create_agent
agent = create_agent("openai:gpt-4o", [stock], system_prompt=SYSTEM)
""",
    "langchain": """
from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
parts = [("system", SYSTEM), ("placeholder", "{chat_history}"), ("user", "{input}")]
prompt = ChatPromptTemplate([*parts, ("placeholder", "{agent_scratchpad}")])
planner = create_tool_calling_agent(ChatOpenAI(model="gpt-4o"), [tool(stock)], prompt)
agent = AgentExecutor(agent=planner, tools=[tool(stock)])
""",
    "openai_agents": """
from agents import Agent, function_tool
agent = Agent(name="shop", instructions=SYSTEM, tools=[function_tool(stock)])
""",
    "pydantic_ai": """
from pydantic_ai import Agent
agent = Agent("openai:gpt-4o", system_prompt=SYSTEM, tools=[stock])
""",
    "adk": """
from google.adk import Agent
agent = Agent(name="shop", model="gemini-2.5-flash", instruction=SYSTEM, tools=[stock])
""",
    "adk_app": """
from google.adk import Agent
from google.adk.apps import App
root_agent = Agent(name="shop", model="gemini-2.5-flash", instruction=SYSTEM, tools=[stock])
agent = App(name="shop", root_agent=root_agent)
""",
    "smolagents": """
from smolagents import OpenAIServerModel, ToolCallingAgent, tool
agent = ToolCallingAgent([tool(stock)], OpenAIServerModel("gpt-4o"), instructions=SYSTEM)
""",
    "strands": """
from strands import Agent, tool
agent = Agent(system_prompt=SYSTEM, tools=[tool(stock)])
""",
    "function": """
import json
from openai import OpenAI
OFFERED = [{"type": "function", "function": {"name": "stock", "parameters": {"type": "object"}}}]
def agent(messages):
    messages = [{"role": "system", "content": SYSTEM}, *messages]
    while True:
        reply = OpenAI().chat.completions.create(model="gpt-4o", messages=messages, tools=OFFERED).choices[0].message
        if not reply.tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            result = stock(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": str(result)})
""",
}
_SDK = f"""
import {{ openai }} from "@ai-sdk/openai";
import {{ convertToModelMessages, stepCountIs, streamText, tool, ToolLoopAgent }} from "ai";
import {{ z }} from "zod";
const system: string = "{SYSTEM}";
const stock = tool({{ inputSchema: z.object({{ item: z.string() }}), execute: ({{ item }}) => 10 * item.length }});
const settings = {{ model: openai("gpt-4o"), tools: {{ stock }}, stopWhen: stepCountIs(3) }};
"""
_NODE = {
    "vercel_route": """
export async function POST(request: Request) {
  const { messages } = await request.json();
  return streamText({ ...settings, system, messages: await convertToModelMessages(messages) })
    .toUIMessageStreamResponse();
}
""",
    "vercel_agent": "export const agent = new ToolLoopAgent({ ...settings, instructions: system });",
}
PROJECTS = {kind: {"my_agent.py": f"SYSTEM = {SYSTEM!r}\n{STOCK}{source}"} for kind, source in _PYTHON.items()}
PROJECTS |= {kind: {"my_agent.ts": _SDK + source, "package.json": "{}"} for kind, source in _NODE.items()}
