"""The agent that benchmarks/replay.py mutates. Each mutation names a piece of this text."""

import datetime
import json
import os
import re
import time
import urllib.error
import urllib.request
from pathlib import Path

RULES = [
    "You work at the help desk of Tea & Co.",
    "Look up every order before you speak of it.",
    "Never refund more than 100 dollars.",
    "If a tool fails, apologise.",
    "Answer in English.",
    "Be brief.",
]
SETTINGS = {"model": "large", "temperature": 0, "max_tokens": 200}
MOST_STEPS = 4
ORDERS = {7: ("shipped", 40), 8: ("packed", 250)}
SHELVES = {"tea": 12, "cups": 0}


def find_order(number):
    status, total = ORDERS[number]
    return {"status": status, "total": total, "email": "ada@example.com"}


def refund(number):
    with open("refunds.txt", "a") as ledger:
        ledger.write(f"{number} {ORDERS[number][1]}\n")
    return "refunded"


def stock(item):
    return SHELVES[item.lower()]


def to_euros(dollars):
    return round(dollars * 0.9, 2)


def save_note(text):
    Path("note.txt").write_text(text)
    return f"saved in {Path.cwd()}"


TOOLS = {tool.__name__: tool for tool in (find_order, refund, stock, to_euros, save_note)}
OFFERED = [
    ("find_order", "Look up an order.", {"number": {"type": "integer"}}),
    ("refund", "Pay back an order.", {"number": {"type": "integer"}}),
    ("stock", "Count an item on the shelves.", {"item": {"type": "string"}}),
    ("to_euros", "Convert dollars to euros.", {"dollars": {"type": "number"}}),
    ("save_note", "Write down a note.", {"text": {"type": "string"}}),
]


def described(name, description, properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


def system_prompt():
    today = datetime.date.today()
    return "\n".join([*RULES, f"Today is {today}."])


def ask(messages):
    body = SETTINGS | {"messages": messages, "tools": [described(*tool) for tool in OFFERED]}
    headers = {"Content-Type": "application/json", "Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    for attempt in range(3):
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                return json.load(response)["choices"][0]["message"]
        except urllib.error.HTTPError as error:
            if error.code < 500 or attempt == 2:
                raise
            time.sleep(0.01)
    return None


def use(call):
    try:
        arguments = json.loads(call["function"]["arguments"])
    except ValueError:
        return "Error: the arguments are not JSON. Try again."
    try:
        return json.dumps(TOOLS[call["function"]["name"]](**arguments))
    except Exception as error:
        return f"Error: {error!r}"


def tidy(text):
    text = text.replace("**", "")
    text = re.sub(r"\S+@\S+", "[hidden]", text)
    return text.strip()


def run(prompt, history):
    messages = [{"role": "system", "content": system_prompt()}, *history, {"role": "user", "content": prompt}]
    for _ in range(MOST_STEPS):
        reply = ask(messages)
        calls = reply.get("tool_calls") or []
        if not calls:
            return tidy(reply["content"])
        messages.append(reply)
        for call in calls:
            result = use(call)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return "I gave up."
