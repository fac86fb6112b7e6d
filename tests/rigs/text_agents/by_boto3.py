import json

import boto3
from common import SCHEMA, TOOLS

client = boto3.client("bedrock-runtime")
OFFERED = {"tools": [{"toolSpec": {"name": name, "inputSchema": {"json": SCHEMA}}} for name in TOOLS]}


def joined(events):
    deltas = [event["contentBlockDelta"] for event in events if "contentBlockDelta" in event]
    blocks = [event["contentBlockStart"]["start"] for event in events if "contentBlockStart" in event]
    for index, block in enumerate(blocks):
        pieces = [delta["delta"]["toolUse"]["input"] for delta in deltas if delta["contentBlockIndex"] == index]
        block["toolUse"]["input"] = json.loads("".join(pieces))
    return blocks or [{"text": "".join(delta["delta"]["text"] for delta in deltas)}]


def run(prompt):
    messages = [{"role": "user", "content": [{"text": prompt}]}]
    request = {"modelId": "us.amazon.nova-pro-v1:0", "messages": messages, "toolConfig": OFFERED}
    while True:
        if "streamed" in prompt:
            blocks = joined(list(client.converse_stream(**request)["stream"]))
        else:
            blocks = client.converse(**request)["output"]["message"]["content"]
        if "text" in blocks[0]:
            return blocks[0]["text"]
        results = [
            {"toolResult": {"toolUseId": use["toolUseId"], "content": [{"text": TOOLS[use["name"]](**use["input"])}]}}
            for use in (block["toolUse"] for block in blocks)
        ]
        messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
