"""What recordings take to store: python -m benchmarks.recording_size CONVERSATIONS.jsonl TAU_BENCH_CHECKOUT

The conversations are as for examples/tau_bench, and the checkout gives their system prompt and tools. The responses'
envelopes are made up, in OpenAI's shape. See docs/performance.md.
"""

import ast
import hashlib
import json
import random
import re
import resource
import string
import sys
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path

from eval_core.model.recording import CaseRecordings, Entry, Imprint, Recording, SuiteRecordings
from eval_core.store.recordings import Packer, Pending, shelf_of

CASES = 1000


def as_json(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def letters(count):
    return "".join(random.choices(string.ascii_letters + string.digits, k=count))


def imprint(text):
    return Imprint(hashlib.sha256(text.encode()).hexdigest(), text)


def tools_in(airline):
    for file in sorted((airline / "tools").glob("[a-z]*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.FunctionDef) and node.name == "get_info":
                yield ast.literal_eval(node.body[-1].value)


def response(message, style):
    head = {"id": f"chatcmpl-{letters(29)}", "created": random.randrange(10**9, 10**9 + 999), "model": "gpt-4o"}
    head |= {"object": "chat.completion", "service_tier": "default", "system_fingerprint": "fp_07871e2ad8"}
    usage = {"prompt_tokens": random.randrange(9999), "completion_tokens": random.randrange(300)}
    if style == "whole":
        return as_json(head | {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage})
    tokens = re.compile(r" ?[A-Za-z]{1,8}|\d{1,3}| ?[^\w\s]{1,3}|[\s\S]").findall
    deltas = [{"role": "assistant"}, *({"content": token} for token in tokens(message["content"] or ""))]
    for call in message.get("tool_calls") or ():
        deltas.append({"tool_calls": [call | {"index": 0, "function": call["function"] | {"arguments": ""}}]})
        pieces = tokens(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in pieces]
    events = [{"choices": [{"index": 0, "delta": each, "logprobs": None, "finish_reason": None}]} for each in deltas]
    events.append({"choices": [], "usage": usage})
    return "".join(f"data: {as_json(head | event)}\n\n" for event in events) + "data: [DONE]\n\n"


def recording(messages, system, tools, style):
    entries = []
    for index, message in enumerate(messages):
        if message["role"] == "assistant":
            body = {"messages": [{"role": "system", "content": system}, *messages[:index]], "model": "gpt-4o"}
            request = f"POST api.openai.com/v1/chat/completions\nauthorization\n\n{as_json(body | {'tools': tools})}"
            reply = response(message, style).encode()
            entries.append(Entry(imprint(request), 200, {"content-type": "application/json"}, reply))
    asked = [call["function"] for message in messages for call in message.get("tool_calls") or ()]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    calls = sorted(as_json([c["name"], json.loads(c["arguments"]), r]) for c, r in zip(asked, results, strict=False))
    answers = [as_json(m["content"]) for m in messages if m["role"] == "assistant" and not m.get("tool_calls")]
    ending = {"calls": imprint("\n".join(calls)), "answer": imprint("\n\n".join(answers))}
    places = {"directory": f"/tmp/goldgate-{letters(8)}/0", "session": random.randbytes(16).hex()}
    return Recording(random.randbytes(10).hex(), tuple(entries), ending, (("expected_tool", "passed"),), (), places)


def measure(tasks, system, tools, style):
    """Each case is compressed alone, so going through the tasks again saves nothing. A task's fifth is another's."""
    seconds, packer, pending, raw = Counter(), Packer(), Pending(), 0

    @contextmanager
    def timing(what):
        began = time.process_time()
        yield
        seconds[what] += time.process_time() - began

    for index, trials in enumerate(tasks):
        five = tuple(recording(messages, system, tools, style) for messages in [*trials, tasks[index - 1][0]][:5])
        case = CaseRecordings("0" * 20, tuple(one.path for one in five), five)
        for name in map(str, range(index, CASES, len(tasks))):
            raw += sum(len(entry.request.shown) + len(entry.body) for one in five for entry in one.entries)
            with timing("set aside"):
                for one in five:
                    pending.add(name, one)
            with timing("take back"):
                assert tuple(pending.of(name)) == five
            with timing("pack"):
                packer.add(name, case)
    with timing("pack"):
        file = packer.seal(SuiteRecordings())
    with timing("read"):
        shelf = shelf_of(file)
        assert all(shelf.of(str(number)) for number in range(CASES))
    assert shelf.of(name) == case
    spent = ", ".join(f"{what} {value:.1f} s" for what, value in seconds.items())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{style}: {raw / 1e6:,.0f} MB in {sum(map(len, file.blocks())) / 1e6:.1f} MB; {spent}; peak {peak} MB")


def main(conversations, checkout):
    random.seed(0)
    tasks = defaultdict(list)
    for line in map(json.loads, Path(conversations).read_text().splitlines()):
        tasks[line["task"]].append(line["messages"])
    airline = Path(checkout, "tau_bench/envs/airline")
    system, tools = (airline / "wiki.md").read_text(), list(tools_in(airline))
    print(f"{CASES} cases of five recordings, with {len(tools)} tools. Times are CPU.")
    for style in ("whole", "streamed"):
        measure(list(tasks.values()), system, tools, style)


if __name__ == "__main__":
    main(*sys.argv[1:])
