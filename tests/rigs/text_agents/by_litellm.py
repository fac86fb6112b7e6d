from functools import partial

import litellm
from common import chat_loop


async def run(prompt):
    """The prompt's first word is the model."""
    create = litellm.acompletion if "async" in prompt else litellm.completion
    return await chat_loop(prompt, partial(create, model=prompt.split()[0]), litellm.stream_chunk_builder)
