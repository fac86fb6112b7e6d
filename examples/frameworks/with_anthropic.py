from anthropic import Anthropic
from shop import TOOLS

client = Anthropic()
OFFERED = [
    {"name": name, "input_schema": {"type": "object", "properties": {"item": {"type": "string"}}}} for name in TOOLS
]


def run(prompt):
    messages = [{"role": "user", "content": prompt}]
    transcript = list(messages)  # with the whole responses, which carry the token usage
    while True:
        response = client.messages.create(model="scripted", max_tokens=200, messages=messages, tools=OFFERED)
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": str(TOOLS[block.name](**block.input))}
            for block in response.content
            if block.type == "tool_use"
        ]
        if not results:
            return [*transcript, response]
        messages += [{"role": "assistant", "content": response.content}, {"role": "user", "content": results}]
        transcript += [response, messages[-1]]
