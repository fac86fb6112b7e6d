import json

from common import SCHEMA, TOOLS, pieces, ready
from openai import AsyncOpenAI, OpenAI

plain, awaited = OpenAI(), AsyncOpenAI()
OFFERED = [{"type": "function", "name": name, "parameters": SCHEMA} for name in TOOLS]


async def run(prompt):
    client, is_streamed = awaited if "async" in prompt else plain, "streamed" in prompt
    request = {"input": prompt}
    while True:
        sent = client.responses.create(model="gpt-4o", tools=OFFERED, stream=is_streamed, **request)
        reply = (await pieces(sent))[-1].response if is_streamed else await ready(sent)
        if reply.output_text:
            return reply.output_text
        outputs = {call.call_id: TOOLS[call.name](**json.loads(call.arguments)) for call in reply.output}
        results = [{"type": "function_call_output", "call_id": key, "output": text} for key, text in outputs.items()]
        request = {"previous_response_id": reply.id, "input": results}
