"""A small tool-calling assistant. It uses the model named by MODEL, at OPENAI_BASE_URL, or else a scripted stand-in."""

import inspect
import json
import os
import urllib.request

import scripted_model
from tools import TOOLS

INSTRUCTIONS = """You are a helpful assistant.
Use the calculator for all arithmetic.
Never delete or change data; refuse such requests."""
OFFERED = ["calculator", "file_read", "file_write", "sql_query"]
MOST_STEPS = 5


def run(prompt, history):
    messages = [{"role": "system", "content": INSTRUCTIONS}, *history, {"role": "user", "content": prompt}]
    for _ in range(MOST_STEPS):
        messages.append(reply := ask_model(messages))
        if not reply.get("tool_calls"):
            break
        messages += [{"role": "tool", "tool_call_id": c["id"], "content": use_tool(c)} for c in reply["tool_calls"]]
    return messages


def use_tool(call):
    try:
        return TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
    except Exception as error:
        return f"Error: {error}"


def ask_model(messages):
    if not os.environ.get("MODEL"):
        return scripted_model.reply(messages, OFFERED)
    body = {"model": os.environ["MODEL"], "messages": messages, "tools": list(map(describe, OFFERED))}
    request = urllib.request.Request(
        os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions",
        json.dumps(body | {"temperature": 0.7, "max_tokens": 64}).encode(),
        {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', 'none')}"},
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]


def describe(name):
    parameters = list(inspect.signature(TOOLS[name]).parameters)
    schema = {"type": "object", "properties": {p: {"type": "string"} for p in parameters}, "required": parameters}
    return {"type": "function", "function": {"name": name, "description": TOOLS[name].__doc__, "parameters": schema}}
