import json

from openai import OpenAI
from shop import TOOLS

client = OpenAI()
SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}}
OFFERED = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in TOOLS]


def run(prompt):
    messages, tokens = [{"role": "user", "content": prompt}], 0
    while True:
        response = client.chat.completions.create(model="scripted", messages=messages, tools=OFFERED)
        messages.append(reply := response.choices[0].message)
        tokens += response.usage.total_tokens
        if not reply.tool_calls:
            return {"messages": messages, "usage": {"total_tokens": tokens}}
        for call in reply.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": str(result)})
