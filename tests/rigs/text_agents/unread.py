"""Clients whose traffic goldgate cannot read. Each gives back what its server said."""

import json
import os


def by_grpc(prompt):
    import grpc

    with grpc.secure_channel("generativelanguage.googleapis.com", grpc.ssl_channel_credentials()) as channel:
        return channel.unary_unary("/model/Echo")(prompt.encode(), timeout=60).decode()


def by_http_2(prompt):
    import httpx

    framed = len(prompt).to_bytes(5, "big") + prompt.encode()
    headers = {"content-type": "application/grpc", "te": "trailers"}
    with httpx.Client(http1=False, http2=True, timeout=60) as client:
        return client.post("https://api.openai.com/model/Echo", content=framed, headers=headers).content[5:].decode()


def by_realtime(prompt):
    from openai import OpenAI

    with OpenAI().realtime.connect(model="gpt-realtime") as connection:
        connection.send({"type": "session.update", "session": {"type": "realtime", "instructions": prompt}})
        return json.loads(connection.recv_bytes())["session"]["instructions"]


async def by_aiohttp(prompt):
    import aiohttp

    question = {"model": "gpt-4o", "messages": [{"role": "user", "content": prompt}]}
    async with aiohttp.ClientSession() as session:
        reply = await session.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=question)
        return (await reply.json())["choices"][0]["message"]["content"]
