"""Runs one tool loop with each real client against tests/providers.py, and prints the answer and tokens that it saw."""

import json
import os
import sys

PROMPT, SYSTEM = "stock apples and order pears", "Be brief."
SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}
TOOLS = [{"name": name, "description": f"To {name} an item."} for name in ("stock", "order")]


def run(name, args):
    return f"{name}ed-{args['item']}"


def chat_loop(complete):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": PROMPT}]
    tools = [{"type": "function", "function": tool | {"parameters": SCHEMA}} for tool in TOOLS]
    while True:
        reply = complete(messages=messages, tools=tools)
        message = reply.choices[0].message
        yield message.content, reply.usage.prompt_tokens, reply.usage.completion_tokens
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = run(call.function.name, json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def openai_chat(is_streamed):
    import openai
    from openai.lib.streaming.chat import ChatCompletionStreamState

    def complete(**request):
        create = openai.OpenAI().chat.completions.create
        if not is_streamed:
            return create(model="gpt-4o", **request)
        state = ChatCompletionStreamState()
        for chunk in create(model="gpt-4o", stream=True, stream_options={"include_usage": True}, **request):
            state.handle_chunk(chunk)
        return state.get_final_completion()

    return chat_loop(complete)


def openai_responses(is_streamed):
    import openai

    client, entries = openai.OpenAI(), [{"role": "user", "content": PROMPT}]
    tools = [tool | {"type": "function", "parameters": SCHEMA} for tool in TOOLS]
    request = {"model": "gpt-4o", "instructions": SYSTEM, "input": entries, "tools": tools}
    while True:
        if is_streamed:
            with client.responses.stream(**request) as stream:
                reply = stream.get_final_response()
        else:
            reply = client.responses.create(**request)
        yield reply.output_text, reply.usage.input_tokens, reply.usage.output_tokens
        entries += reply.output
        for call in reply.output:
            result = run(call.name, json.loads(call.arguments))
            entries.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def anthropic_loop(client, model, is_streamed):
    messages = [{"role": "user", "content": PROMPT}]
    tools = [tool | {"input_schema": SCHEMA} for tool in TOOLS]
    request = {"model": model, "max_tokens": 99, "system": SYSTEM, "messages": messages, "tools": tools}
    while True:
        if is_streamed:
            with client.messages.stream(**request) as stream:
                reply = stream.get_final_message()
        else:
            reply = client.messages.create(**request)
        yield getattr(reply.content[0], "text", ""), reply.usage.input_tokens, reply.usage.output_tokens
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": run(call.name, call.input)}
            for call in reply.content
        ]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]


def anthropic(is_streamed):
    import anthropic

    return anthropic_loop(anthropic.Anthropic(), "claude-haiku-4-5", is_streamed)


def anthropic_bedrock(is_streamed):
    import anthropic

    client = anthropic.AnthropicBedrock(base_url=os.environ["ANTHROPIC_BASE_URL"], aws_region="us-east-1")
    return anthropic_loop(client, "us.anthropic.claude-haiku-4-5-20251001-v1:0", is_streamed)


def gemini(is_streamed):
    from google import genai

    client, contents = genai.Client(), [{"role": "user", "parts": [{"text": PROMPT}]}]
    tools = [{"function_declarations": [tool | {"parameters_json_schema": SCHEMA} for tool in TOOLS]}]
    request = {"model": "gemini-2.5-flash", "contents": contents, "config": {"system_instruction": SYSTEM}}
    request["config"]["tools"] = tools
    while True:
        models = client.models
        pieces = (
            list(models.generate_content_stream(**request)) if is_streamed else [models.generate_content(**request)]
        )
        parts, usage = [part for piece in pieces for part in piece.parts], pieces[-1].usage_metadata
        yield "".join(part.text or "" for part in parts), usage.prompt_token_count, usage.candidates_token_count
        results = [
            {"function_response": {"name": call.name, "response": {"result": run(call.name, call.args)}}}
            for call in (part.function_call for part in parts)
        ]
        contents += [{"role": "model", "parts": parts}, {"role": "user", "parts": results}]


def boto3(is_streamed):
    import boto3

    client, messages = boto3.client("bedrock-runtime"), [{"role": "user", "content": [{"text": PROMPT}]}]
    request = {"modelId": "us.amazon.nova-pro-v1:0", "system": [{"text": SYSTEM}], "messages": messages}
    request["toolConfig"] = {"tools": [{"toolSpec": tool | {"inputSchema": {"json": SCHEMA}}} for tool in TOOLS]}
    while True:
        if is_streamed:
            blocks, usage = joined(list(client.converse_stream(**request)["stream"]))
        else:
            reply = client.converse(**request)
            blocks, usage = reply["output"]["message"]["content"], reply["usage"]
        yield blocks[0].get("text"), usage["inputTokens"], usage["outputTokens"]
        results = [
            {"toolResult": {"toolUseId": call["toolUseId"], "content": [{"text": run(call["name"], call["input"])}]}}
            for call in (block["toolUse"] for block in blocks)
        ]
        messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]


def joined(events):
    deltas = [event["contentBlockDelta"] for event in events if "contentBlockDelta" in event]
    blocks = [event["contentBlockStart"]["start"] for event in events if "contentBlockStart" in event]
    for index, block in enumerate(blocks):
        pieces = [delta["delta"]["toolUse"]["input"] for delta in deltas if delta["contentBlockIndex"] == index]
        block["toolUse"]["input"] = json.loads("".join(pieces))
    return blocks or [{"text": "".join(delta["delta"]["text"] for delta in deltas)}], events[-1]["metadata"]["usage"]


def litellm(is_streamed, model):
    import litellm

    def complete(**request):
        request |= {"model": model, "api_base": os.environ["ANTHROPIC_BASE_URL"]}
        if not is_streamed:
            return litellm.completion(**request)
        chunks = litellm.completion(stream=True, stream_options={"include_usage": True}, **request)
        return litellm.stream_chunk_builder(list(chunks))

    return chat_loop(complete)


if __name__ == "__main__":
    client, *models = sys.argv[1:]
    seen = []
    for is_streamed in (False, True):
        loop = globals()[client](is_streamed, *models)
        seen += [next(loop), next(loop)]
    print(json.dumps([[text or "", *tokens] for text, *tokens in seen]))
