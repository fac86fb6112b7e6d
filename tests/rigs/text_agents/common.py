"""Each agent here returns only text. The words `streamed` and `async` in a prompt say how it calls its model."""

import asyncio
import inspect
import json

SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}


def stock(item: str) -> str:
    """Count an item.

    Args:
        item: Its name.
    """
    return f"stocked-{item}"


def order(item: str) -> str:
    """Order an item.

    Args:
        item: Its name.
    """
    return f"ordered-{item}"


TOOLS = {"stock": stock, "order": order}


async def ready(reply):
    """Lets one loop serve a client and its async twin."""
    return await reply if inspect.isawaitable(reply) else reply


async def pieces(stream):
    if hasattr(stream, "__iter__") and not inspect.isawaitable(stream):
        return list(stream)
    return [piece async for piece in await ready(stream)]


def finish(coroutine):
    return asyncio.run(ready(coroutine))


async def chat_loop(prompt, create, join):
    messages = [{"role": "user", "content": prompt}]
    tools = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in TOOLS]
    while True:
        if "streamed" in prompt:
            stream = create(messages=messages, tools=tools, stream=True, stream_options={"include_usage": True})
            reply = join(await pieces(stream))
        else:
            reply = await ready(create(messages=messages, tools=tools))
        if not (message := reply.choices[0].message).tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
