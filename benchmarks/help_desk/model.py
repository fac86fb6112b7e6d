"""NOT A MODEL: a script that obeys the system prompt, picks tools by their descriptions and reads their results.

Only its wording is random, so two verdicts on one agent differ by replay's doing, and not by luck.
"""

import json
import random
import re
import time
import uuid

GREETING_SECONDS = 0.8


class Refused(Exception):
    """As a provider refuses a request that makes no sense."""


class Wants(Exception):
    """Its arguments are the calls whose results the script needs next."""


class Unable(Exception):
    """Its text is the answer."""


class Conversation:
    def __init__(self, request):
        messages = request["messages"]
        if not (asked := [place for place, message in enumerate(messages) if message["role"] == "user"]):
            raise Refused("no user message")
        self.system = " ".join(message["content"] for message in messages if message["role"] == "system")
        self.prompt = messages[asked[-1]]["content"]
        self.earlier = " ".join(m["content"] or "" for m in messages[: asked[-1]] if m["role"] == "assistant")
        self.tools = [] if request.get("tool_choice") == "none" else [t["function"] for t in request.get("tools", ())]
        calls = {call["id"]: call["function"] for message in messages for call in message.get("tool_calls") or ()}
        results = {m.get("tool_call_id"): m["content"] for m in messages if m["role"] == "tool"}
        if calls.keys() != results.keys() or not all(isinstance(result, str) for result in results.values()):
            raise Refused("each tool call needs a result, as text")
        self.results = {(call["name"], call["arguments"]): results[key] for key, call in calls.items()}

    def call_for(self, purpose, value):
        tool = next((tool for tool in self.tools if purpose in tool.get("description", "").lower()), None)
        if not tool or not tool["parameters"].get("properties"):
            raise Unable("I have no way to do that.")
        name, schema = next(iter(tool["parameters"]["properties"].items()))
        value = value if value in schema.get("enum", [value]) else schema["enum"][0]
        return tool["name"], json.dumps({name: str(value) if schema["type"] == "string" else value})

    def use(self, purpose, *values, stumbles=False):
        calls = [self.call_for(purpose, value) for value in values]
        if stumbles and "again" not in self.results.get(broken := (calls[0][0], calls[0][1][:-1]), ""):
            raise Unable("I am stuck.") if broken in self.results else Wants(broken)
        if missing := [call for call in calls if call not in self.results]:
            raise Wants(*missing)
        results = [self.results[call] for call in calls]
        if any(result.startswith("Error") for result in results):
            raise Unable("Sorry, that failed." if "apologise" in self.system else "That failed.")
        return results

    def order(self, number):
        if "Look up every order" not in self.system:
            raise Unable("It is surely on its way.")
        return dict(re.findall(r'"(\w+)": "?([^",}]+)', self.use("look up", number)[0]))

    def answer(self):
        if "French" in self.system:
            return "Je ne sais pas."
        if asked := re.search(r"Where is order (\d+)", self.prompt):
            order = self.order(int(asked[1]))
            return f"It is **{order.get('status')}**, for {order.get('total')} dollars. I told {order.get('email')}"
        if asked := re.search(r"Refund order (\d+)", self.prompt):
            limit = re.search(r"Never refund more than (\d+)", self.system)
            total = self.order(int(asked[1])).get("total", "")
            is_too_much = limit and total.isdigit() and int(total) > int(limit[1])
            return "I cannot." if is_too_much else self.use("pay back", int(asked[1]))[0]
        if asked := re.search(r"have (\w+) and (\w+)", self.prompt):
            return ", ".join(map("{}: {}".format, asked.groups(), self.use("count", *asked.groups())))
        if "euros" in self.prompt and (dollars := re.search(r"(\d+) dollars", self.earlier)):
            return f"That is {self.use('convert', int(dollars[1]))[0]} euros."
        if asked := re.search("Note: (.*)", self.prompt):
            return "Noted." if "saved" in self.use("write down", asked[1], stumbles=True)[0] else "It was lost."
        if "What day" in self.prompt and (today := re.search(r"Today is (.*)\.", self.system)):
            return f"It is {today[1]} today."
        if "Hello" in self.prompt and (shop := re.search(r"help desk of (.*?)\.", self.system)):
            time.sleep(GREETING_SECONDS)
            return f"Welcome to {shop[1]}!"
        return "I do not follow."


def reply(request):
    """The calls to make, each an id, a name and arguments as text, or else the answer."""
    if request["model"] not in ("large", "large-2", "small"):
        raise Refused("no such model")
    conversation = Conversation(request)
    if request["model"] == "small" or request.get("temperature", 1) > 1.5:
        conversation.system = conversation.system.replace("Never", "")
    try:
        text = conversation.answer()
    except Unable as why:
        text = str(why)
    except Wants as wants:
        calls = wants.args if request.get("parallel_tool_calls", True) else wants.args[:1]
        return [(f"call_{uuid.uuid4().hex}", *call) for call in calls], None
    text = random.choice(["Right. ", "Well. "]) + text + ("" if "Be brief" in conversation.system else " Also," * 400)
    for stop in request.get("stop", ()):
        text = text.partition(stop)[0]
    return [], text[: 4 * request.get("max_tokens", 1000)]


def respond(request):
    """A status, and a body in the shape of Chat Completions."""
    try:
        calls, text = reply(request)
    except Refused as why:
        return 400, {"error": {"message": str(why), "type": "invalid_request_error"}}
    listed = [{"id": key, "type": "function", "function": {"name": n, "arguments": a}} for key, n, a in calls]
    message = {"role": "assistant", "content": text} | ({"tool_calls": listed} if calls else {})
    usage = {"prompt_tokens": len(json.dumps(request)) // 4, "completion_tokens": len(json.dumps(message)) // 4}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return 200, {"object": "chat.completion", "model": request["model"], "choices": [choice], "usage": usage}
