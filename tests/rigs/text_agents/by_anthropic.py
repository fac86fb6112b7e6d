from anthropic import Anthropic, AsyncAnthropic
from common import SCHEMA, TOOLS, ready

plain, awaited = Anthropic(), AsyncAnthropic()
OFFERED = [{"name": name, "input_schema": SCHEMA} for name in TOOLS]


async def ask(prompt, **request):
    if "streamed" not in prompt:
        return await ready((awaited if "async" in prompt else plain).messages.create(**request))
    if "async" in prompt:
        async with awaited.messages.stream(**request) as stream:
            return await stream.get_final_message()
    with plain.messages.stream(**request) as stream:
        return stream.get_final_message()


async def run(prompt):
    messages = [{"role": "user", "content": prompt}]
    while True:
        reply = await ask(prompt, model="claude-haiku-4-5", max_tokens=99, messages=messages, tools=OFFERED)
        if reply.stop_reason != "tool_use":
            return reply.content[0].text
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": TOOLS[call.name](**call.input)}
            for call in reply.content
        ]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
