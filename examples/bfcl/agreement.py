"""How often goldgate agrees with the Berkeley Function Calling Leaderboard's verdicts on recorded calls.

    python agreement.py DATA RESULTS FOLDER MODEL... [--plain]

DATA is berkeley-function-call-leaderboard/data in ShishirPatil/gorilla at de8307b4, and RESULTS is 2024-08-11 in
HuanzhiMao/BFCL-Result. Neither is part of this repository. For each model that calls functions natively, this writes a
suite in FOLDER, runs it on the recorded calls, and lists the cases on which the two verdicts differ.

The leaderboard ignores spaces and some signs in a text, so that `x^2` equals `x*2`. Each text becomes a pattern that
says so. With --plain it stays a text, as it would in a suite written by hand.
"""

import argparse
import json
import re
from pathlib import Path

from eval_core import run_suite

CATEGORIES = ("simple", "multiple_function", "parallel_function", "parallel_multiple_function")
LEFT_OUT = ""  # among the possible values, this says that the argument is optional
IGNORED_SIGNS = r"[ ,./_*^-]*"
AGENT = "def run(recorded):\n    return {'output': '', 'tool_calls': recorded['calls']}\n"


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def tool_name(name):
    """Most providers allow no dot in a name."""
    return name.replace(".", "_")


def loose_text(text):
    letters = [re.escape(letter) for letter in re.sub(IGNORED_SIGNS, "", text)]
    return {"regex": IGNORED_SIGNS.join(["^", *letters, "$"])}


def matcher(possible, text_rule):
    values = [expectation(value, text_rule) for value in possible]
    one_of = values[0] if len(values) == 1 else {"any": values}
    return {"optional": one_of} if LEFT_OUT in possible else one_of


def expectation(value, text_rule):
    """In a mapping, each key again lists its possible values."""
    if isinstance(value, dict):
        return {key: matcher(item if isinstance(item, list) else [item], text_rule) for key, item in value.items()}
    if isinstance(value, list):
        return [expectation(item, text_rule) for item in value]
    return text_rule(value) if isinstance(value, str) else value


def expected_calls(question, answer, text_rule):
    """Every argument is checked: one that the answer does not list must be absent."""
    functions = question["function"] if isinstance(question["function"], list) else [question["function"]]
    parameters = {function["name"]: function["parameters"]["properties"] for function in functions}
    calls = []
    for name, possible in answer["ground_truth"].items():
        name = name if name in parameters else re.sub(r"[_ ]\d+$", "", name)  # repeated calls are numbered
        unlisted = {key: {"absent": True} for key in parameters.get(name, ())}
        # One answer has a misplaced bracket.
        listed = expectation(possible, text_rule) if isinstance(possible, dict) else {}
        calls.append({"name": tool_name(name), "args": unlisted | listed})
    return calls


def recorded_calls(result):
    """A model that called nothing left text."""
    calls = [call for call in result if isinstance(call, dict)] if isinstance(result, list) else []
    return [{"name": tool_name(name), "args": args} for call in calls for name, args in call.items()]


def cases_and_verdicts(data, results, model, text_rule):
    for category in CATEGORIES:
        file = f"gorilla_openfunctions_v1_test_{category}"
        # A score file has the totals, and then the failures, numbered from 1.
        failures = {row["id"]: row for row in rows(results / "score" / model / f"{category}_score.json")[1:]}
        questions, answers = rows(data / f"{file}.json"), rows(data / "possible_answer" / f"{file}.json")
        replies = rows(results / "result" / model / f"{file}_result.json")
        for number, (question, answer, reply) in enumerate(zip(questions, answers, replies, strict=True), 1):
            case = {
                "name": question["id"],
                "input": {"calls": recorded_calls(reply["result"])},
                "expected_tools_called": expected_calls(question, answer, text_rule),
            }
            yield case, failures[number]["error_type"] if number in failures else None


def compare(data, results, folder, model, text_rule):
    """The number of cases, and of those on which the verdicts agree."""
    cases, official_errors = zip(*cases_and_verdicts(data, results, model, text_rule), strict=True)
    defaults = {"tool_match": "any_order", "ignore_case": True}
    suite = folder / f"{model}.json"
    suite.write_text(json.dumps({"agent": {"python": "recorded:run"}, "defaults": defaults, "cases": cases}, indent=1))
    agreed = 0
    for result, error in zip(run_suite(suite).cases, official_errors, strict=True):
        if result.status == ("failed" if error else "passed"):
            agreed += 1
        else:
            print(f"  {result.name}: {result.status} here, {error or 'passed'} there. {result.attempts[0].message}")
    print(f"{model}: agree on {agreed} of {len(cases)}")
    return len(cases), agreed


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("data", "results", "folder"):
        parser.add_argument(name, type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--plain", dest="text_rule", action="store_const", const=str, default=loose_text)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    (given.folder / "recorded.py").write_text(AGENT)
    counts = [compare(given.data, given.results, given.folder, model, given.text_rule) for model in given.models]
    total, agreed = map(sum, zip(*counts, strict=True))
    print(f"Agree with the official verdict: {agreed} of {total}, {agreed / total:.2%}")


if __name__ == "__main__":
    main()
