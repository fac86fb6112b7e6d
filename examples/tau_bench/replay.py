"""An agent that replays recorded tau-bench airline conversations. make_suite.py copies it beside them."""

import json
import random
from pathlib import Path

LOST_TOOLS = []


def run(task):
    recordings = json.loads((Path(__file__).with_name("recordings") / f"{task['task']}.json").read_text())
    messages = recordings[task["trial"]] if "trial" in task else random.choice(recordings)
    messages = [m for m in messages if not (m["role"] == "tool" and m.get("name") in LOST_TOOLS)]
    for message in messages:
        message["tool_calls"] = [c for c in message.get("tool_calls") or [] if c["function"]["name"] not in LOST_TOOLS]
    # The benchmark looks for its expected outputs in any of the assistant's messages.
    said = "\n".join(message["content"] or "" for message in messages if message["role"] == "assistant")
    return {"output": said, "messages": messages}
