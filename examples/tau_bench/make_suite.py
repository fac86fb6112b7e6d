"""Suites from tau-bench's recorded airline conversations: python make_suite.py CONVERSATIONS.jsonl FOLDER

The data (sierra-research/tau-bench, MIT) is not part of this repository. Each line needs `task`, `trial`,
`official_passed`, `expected_actions`, `expected_outputs` and `messages`.

goldgate.yaml has a case for each task, which replays one of its conversations at random. each.yaml has a case for each
conversation; this script runs that one, and compares the results with the official verdicts.
"""

import json
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import yaml

from eval_core import run_suite
from eval_core.gate.statistics import pass_hat_k
from eval_core.model.tally import Tally

READING_TOOLS = ["get_*", "search_*", "list_*", "calculate", "think", "transfer_to_human_agents"]
WRITING_TOOLS = ("book_", "cancel_", "send_", "update_")


def case(name, row, **which):
    writes = [action for action in row["expected_actions"] if action["name"].startswith(WRITING_TOOLS)]
    checks = {"expected_tools_called": [{"name": action["name"], "args": action["kwargs"]} for action in writes]}
    if row["expected_outputs"]:
        checks["expected_contains"] = [{"number": int(output)} for output in row["expected_outputs"]]
    return {"name": name, "input": {"task": row["task"], **which}, **checks}


def write_suite(path, cases):
    defaults = {"tool_match": "any_order", "ignore_tools": READING_TOOLS, "ignore_failed_calls": True}
    path.write_text(
        yaml.safe_dump({"agent": {"python": "replay:run"}, "defaults": defaults, "cases": cases}, sort_keys=False)
    )


def main(conversations, folder):
    tasks = defaultdict(list)
    for row in sorted(map(json.loads, conversations.read_text().splitlines()), key=lambda r: (r["task"], r["trial"])):
        tasks[row["task"]].append(row)
    (folder / "recordings").mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).with_name("replay.py"), folder)
    for task, rows in tasks.items():
        (folder / "recordings" / f"{task}.json").write_text(json.dumps([row["messages"] for row in rows]))
    each = {f"{task}/{row['trial']}": row for task, rows in tasks.items() for row in rows}
    write_suite(folder / "goldgate.yaml", [case(task, rows[0]) for task, rows in tasks.items()])
    write_suite(folder / "each.yaml", [case(name, row, trial=row["trial"]) for name, row in each.items()])

    results = run_suite(folder / "each.yaml").cases
    differing = [
        result.name for result in results if (result.status == "passed") != each[result.name]["official_passed"]
    ]
    print(f"Agree with the official verdict: {len(each) - len(differing)} of {len(each)}. Differ: {differing}")
    official = [Tally(sum(row["official_passed"] for row in rows), len(rows)) for rows in tasks.values()]
    print("pass^k from the official verdicts:", pass_hat_k(official))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
