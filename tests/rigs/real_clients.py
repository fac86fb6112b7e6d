"""Run by the frameworks' interpreter: `CLIENT URL TROUBLE...` prints how each trouble is described."""

import asyncio
import importlib
import json
import sys
from functools import partial

from eval_core.worker.agents.outages import describe

MESSAGES = [{"role": "user", "content": "Hello"}]
KEY = "made-up"


def openai_chat(url, seconds):
    import openai

    client = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0, timeout=seconds)
    list(client.chat.completions.create(model="m", messages=MESSAGES, stream=True))


def openai_responses(url, seconds):
    import openai

    client = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0, timeout=seconds)
    with client.responses.stream(model="m", input="Hello") as stream:
        stream.get_final_response()


async def openai_agents(url, seconds):
    import agents
    import openai

    client = openai.AsyncOpenAI(base_url=url, api_key=KEY, max_retries=0, timeout=seconds)
    agent = agents.Agent("a", model=agents.OpenAIResponsesModel("m", client))
    async for _ in agents.Runner.run_streamed(agent, "Hello").stream_events():
        pass


def langchain(url, seconds):
    from langchain_openai import ChatOpenAI

    options = {"max_retries": 0, "timeout": seconds, "use_responses_api": "responses" in url}
    list(ChatOpenAI(model="m", base_url=url, api_key=KEY, **options).stream("Hello"))


def anthropic_messages(url, seconds):
    import anthropic

    client = anthropic.Anthropic(base_url=url, api_key=KEY, max_retries=0, timeout=seconds)
    list(client.messages.create(model="m", max_tokens=1, messages=MESSAGES, stream=True))


def google_genai(url, seconds):
    from google import genai

    client = genai.Client(api_key=KEY, http_options={"base_url": url, "timeout": int(seconds * 1000)})
    list(client.models.generate_content_stream(model="m", contents="Hello"))


def lite(url, seconds):
    import litellm

    provider = "gemini" if "google" in url else "anthropic" if "anthropic" in url or "balance" in url else "openai"
    messages = [{"role": "user", "content": [7]}] if "malformed" in url else MESSAGES
    options = {"api_base": url, "api_key": KEY, "timeout": seconds, "max_retries": 0, "stream": True}
    list(litellm.completion(f"{provider}/m", messages, **options))


def bedrock(url, seconds):
    import botocore.config
    import botocore.session

    keys = {} if "no_key" in url else {"aws_access_key_id": KEY, "aws_secret_access_key": KEY}
    config = botocore.config.Config(retries={"total_max_attempts": 1}, read_timeout=seconds)
    session = botocore.session.get_session()
    client = session.create_client("bedrock-runtime", "us-east-1", endpoint_url=url, config=config, **keys)
    list(client.converse_stream(modelId="m", messages=[])["stream"])


def plain(name, url, seconds):
    importlib.import_module(name).post(url, json={}, timeout=seconds).raise_for_status()


async def aio(url, seconds):
    import aiohttp

    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=seconds)) as session:
        reply = await session.post(url, json={})
        reply.raise_for_status()
        await reply.read()


async def own_deadline(url, seconds):
    await asyncio.wait_for(aio(url, 60), seconds)


CLIENTS = {**globals(), "httpx": partial(plain, "httpx"), "httpx2": partial(plain, "httpx2")}


def described(client, url, trouble):
    try:
        result = CLIENTS[client](f"{url}/{trouble}", 0.5 if trouble in ("silent", "stalls") else 30)
        if result:
            asyncio.run(result)
    except Exception as error:
        failure = describe(error)
        return [failure.kind, failure.summary, failure.detail[:300]]
    return ["nothing raised", "", ""]


if __name__ == "__main__":
    client, url, *troubles = sys.argv[1:]
    print("\n" + json.dumps({trouble: described(client, url, trouble) for trouble in troubles}))
