from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from shop import TOOLS

graph = create_agent(ChatOpenAI(model="scripted"), tools=list(TOOLS.values()))


def run(prompt, history):
    return graph.invoke({"messages": [*history, {"role": "user", "content": prompt}]})
