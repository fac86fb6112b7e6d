from functools import partial

from common import chat_loop
from openai import AsyncOpenAI, OpenAI
from openai.lib.streaming.chat import ChatCompletionStreamState

plain, awaited = OpenAI(), AsyncOpenAI()


def join(chunks):
    state = ChatCompletionStreamState()
    for chunk in chunks:
        state.handle_chunk(chunk)
    return state.get_final_completion()


async def run(prompt):
    client = awaited if "async" in prompt else plain
    return await chat_loop(prompt, partial(client.chat.completions.create, model="gpt-4o"), join)
