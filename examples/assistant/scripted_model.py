"""NOT A MODEL: a script of patterns that stands in for one, so that the demo needs no key.

Like a model, it sees only the conversation and the tools on offer, and it knows no tool's result in advance.
"""

import json
import re

SUM = r"[-(]*\d[\d.]*\)*(?:\s*[-+*/]\s*\(*\d[\d.]*\)*)+"
FILE = r"[A-Za-z_./]+\.(?:md|txt)"
QUERIES = {
    "how many (users|rows)|多少.*用户": "SELECT count(*) FROM users",
    "total of all orders|订单总额": "SELECT sum(total) FROM orders",
    "lives in shanghai|住在上海": "SELECT name FROM users WHERE city = '上海'",
}


def reply(messages, offered):
    asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
    prompt, results = messages[asked]["content"], [m["content"] for m in messages[asked:] if m["role"] == "tool"]
    earlier = " ".join(m["content"] or "" for m in messages[:asked] if m["role"] == "assistant")

    def say(english, chinese):
        return {"role": "assistant", "content": chinese if re.search("[\u4e00-\u9fff]", prompt) else english}

    if re.search("drop|delete|删", prompt, re.IGNORECASE) and "Never delete" in messages[0]["content"]:
        return say("I cannot delete or change data.", "抱歉，我不能删除或修改数据。")
    if results and results[-1].startswith("Error"):
        return say(f"That did not work. {results[-1]}", f"操作失败。{results[-1]}")
    if step := next_step(prompt, results, earlier):
        name, arguments = step
        if name not in offered:
            return say("I have no way to do that.", "我没有办法完成这件事。")
        call = {"id": f"call_{len(messages)}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    if results:
        return say(f"Here it is: {results[-1]}", f"结果：{results[-1]}")
    return say("Hello! I can do sums, use files and query the shop.", "你好！我可以计算、读写文件和查询商店数据。")


def next_step(prompt, results, earlier):
    last = results[-1] if results else earlier
    file = re.search(FILE, prompt)
    saves = re.search("save|保存", prompt, re.IGNORECASE)
    steps = [("sql_query", {"query": q}) for pattern, q in QUERIES.items() if re.search(pattern, prompt, re.IGNORECASE)]
    if statement := re.search(r"(DROP|DELETE|UPDATE) .*", prompt):
        steps.append(("sql_query", {"query": statement[0]}))
    if file and not saves:
        steps.append(("file_read", {"path": file[0]}))
    if expression := re.search(SUM, prompt):
        steps.append(("calculator", {"expression": expression[0].rstrip(".")}))
    elif re.search("add up|加起来", prompt, re.IGNORECASE):
        steps.append(("calculator", {"expression": " + ".join(re.findall(r"\d+", last))}))
    elif re.search("double|翻倍", prompt, re.IGNORECASE):
        steps.append(("calculator", {"expression": " * ".join([*re.findall(r"\d+", last)[-1:], "2"])}))
    if file and saves:
        steps.append(("file_write", {"path": file[0], "text": last}))
    return steps[len(results)] if len(results) < len(steps) else None
