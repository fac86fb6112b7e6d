"""An agent that goes wrong, once CHANGED is set, in each way that the page has to show. A case's prompt is its name."""

AGENT = """
    import os
    import urllib.error

    CHANGED = bool(os.environ.get("CHANGED"))
    VERDICT = "refused" if CHANGED else "approved"
    FILLER = "and so on " * 3000


    def call(name, result="ok", **args):
        return {"name": name, "args": args, "result": result}


    def nth_trial(name):
        with open(os.path.join(os.environ["COUNTS"], f"{name}{CHANGED}"), "ab") as file:
            file.write(b".")
            file.flush()
            return file.tell()


    def run(prompt, history=(), input=None):
        answer, calls = "ok", []
        if prompt == "My kettle is broken.":
            answer, calls = "Which order was it?", [call("search_policy", "Thirty days.", topic="kettles")]
        elif prompt == "Order 7.":
            answer = f"Thank you. I have read the policy, and your refund is {VERDICT} as of today."
            calls = [call("find_order", {"id": 7, "items": ["kettle"], "total": 19.99}, id=7)]
        elif prompt == "long_arguments":
            calls = [call("note", text=FILLER[:900], verdict=VERDICT)]
        elif prompt == "long_answer":
            answer = f"{FILLER[:5000]} {VERDICT} {FILLER[:500]}"
        elif prompt == "huge_answer":
            answer = f"{FILLER} {VERDICT} {FILLER}"
        elif prompt in ("many_calls", "countless_calls"):
            count = 150 if prompt == "many_calls" else 520
            calls = [call("read", page=n) for n in range(count)] + [call("note", verdict=VERDICT), call("close")]
        elif prompt == "big_number":
            calls = [call("pay", account=12345678901234567890 + CHANGED, amount=900, payee={"name": "Ada"})]
        elif prompt == "only_reads":
            calls = [call("get_user"), call("get_order"), call("get_policy"), *[call("refund")] * (not CHANGED)]
        elif prompt == "outage_then_wrong" and CHANGED:
            if nth_trial(prompt) == 1:
                raise urllib.error.HTTPError("http://model.invalid", 401, "Unauthorized", {}, None)
            answer = "wrong"
        elif prompt == "wobbly":
            answer = "hmm" if CHANGED and nth_trial(prompt) == 2 else "ok"
        elif prompt.startswith("lookup") and CHANGED:
            raise KeyError("customer")
        elif prompt == "off_topic":
            raise PermissionError("off topic")
        elif prompt == "routing":
            answer = {"team": "sales" if CHANGED else "billing", "urgency": "high"}
        elif prompt == "markup":
            answer = "<img src=x>" + "ok" * (not CHANGED)
            calls = [call("<b>", "</script><img src=x>", **{"<i>": "<u>"})]
        elif prompt == "בדיקה 7":
            answer = "ההזמנה 7 לא נמצאה!" if CHANGED else "ok"
        return {"output": answer, "tool_calls": calls}
"""

OK = {"expected_contains": ["ok"]}
APPROVED = {"expected_contains": ["approved"], "capability": "refunds"}
NOTED = {"expected_tool": {"name": "note", "args": {"verdict": "approved"}}, "capability": "notes"}
CASES = {
    **{f"status_{n}": {**OK, "capability": "orders", "description": "Asks about an order."} for n in range(18)},
    "order": {**OK, "tags": ["refunds"]},
    "kettle": {
        "capability": "refunds",
        "turns": [
            {"prompt": "My kettle is broken.", "expected_tool": "search_policy"},
            {"prompt": "Order 7.", "expected_tool": "find_order", "expected_contains": ["approved"]},
            {"prompt": "Thanks, goodbye.", **OK},
        ],
        "max_tool_calls": 5,
    },
    "long_arguments": NOTED,
    "long_answer": APPROVED,
    "huge_answer": APPROVED,
    "many_calls": NOTED,
    "countless_calls": NOTED,
    "big_number": {"expected_tool": {"name": "pay", "args": {"account": 12345678901234567890}}},
    "only_reads": {"expected_tool": "refund", "ignore_tools": ["get_*"]},
    "outage_then_wrong": {**OK, "trials": 2},
    "wobbly": {**OK, "trials": 3, "capability": "orders"},
    **{f"lookup_{n}": OK for n in range(3)},
    "markup": OK,
    "off_topic": {"expected_error": "PermissionError"},
    "routing": {
        "prompt": "routing",
        "expected_fields": {"team": "billing"},
        "metadata": {"ticket": 4471},
        "input": {"customer": 12},
        "history": [{"role": "user", "content": "I was charged twice."}, {"role": "assistant", "content": "When?"}],
    },
    "בדיקה 7": OK,
}
