from common import TOOLS, finish, pieces
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

graph = create_agent(ChatOpenAI(model="gpt-4o"), tools=list(TOOLS.values()))


def run(prompt):
    state = {"messages": [{"role": "user", "content": prompt}]}
    if "streamed" in prompt:
        stream = (graph.astream if "async" in prompt else graph.stream)(state, stream_mode="messages")
        return "".join(chunk.text for chunk, _ in finish(pieces(stream)) if chunk.type != "tool")
    return str(finish((graph.ainvoke if "async" in prompt else graph.invoke)(state))["messages"][-1].text)
