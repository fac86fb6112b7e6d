import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_core.grading.table import CHECKS
from eval_core.model.case import CHECK_KEYS
from tests.conftest import OK, echo
from tests.judging import returning, said

pytestmark = pytest.mark.warm


def judge(result, **checks):
    """The outcome and message of checks on what an agent returned."""
    return said(returning(result), **checks)


def calling(*calls):
    return {"output": "done", "tool_calls": list(calls)}


def test_the_table_has_every_check():
    assert {*CHECKS, "judge"} == set(CHECK_KEYS)


@pytest.mark.parametrize(
    ("number", "answer", "outcome"),
    [
        *[
            (48, text, "failed")
            for text in ("148", "-48", "48.5", "48,000", "1,048", "0.48", ".48", "A48", "1.48.2", "-$48")
        ],
        *[
            (48, text, "passed")
            for text in ("(48)!", "48.", "48.00", "40-48", "共48个", "48kg", "$48", "- 48", "46,47,48", "４８")
        ],
        (56088, "56,088.", "passed"),
        (-3.5, "it is −3.50 now", "passed"),
        (0.1, "0.10", "passed"),
        (1, "1e9", "failed"),
    ],
)
def test_numbers(number, answer, outcome):
    assert judge(answer, expected_contains=[{"number": number}])[0] == outcome


@pytest.mark.parametrize(
    ("answer", "checks", "outcome"),
    [
        ("Approve", {"expected_contains": [{"any": ["approval", "approve"]}]}, "failed"),
        ("Approve", {"expected_contains": [{"any": ["approval", "approve"]}], "ignore_case": True}, "passed"),
        ("order 77", {"expected_not_contains": [{"regex": r"\d{2}"}]}, "failed"),
        ("cafe\u0301", {"expected_contains": ["café"]}, "passed"),
        ({"say": 'a "b"'}, {"expected_not_contains": ['a "b"']}, "failed"),
        (json.dumps({"city": "北京"}), {"expected_contains": ["北京"]}, "passed"),
        (None, {"expected_contains": ["None"]}, "failed"),
        (None, {"expected_not_contains": ["x"]}, "failed"),
        (None, {"expected_output": None}, "passed"),
        ("  你好 \n", {"expected_min_len": 3}, "failed"),
        ("你好吗", {"expected_min_len": 3}, "passed"),
        (True, {"expected_output": 1}, "failed"),
        ('{"a": 3.0}', {"expected_output": {"a": 3}}, "passed"),
        ({"a": 3, "b": 1}, {"expected_output": {"a": 3}}, "failed"),
        ('```json\n{"a": 1}\n```', {"expected_schema": {"type": "object", "required": ["a"]}}, "passed"),
        ({"a": "x"}, {"expected_schema": {"properties": {"a": {"type": "integer"}}}}, "failed"),
        ({}, {"expected_schema": {"$ref": "urn:example:elsewhere"}}, "error"),
        ("a" * 60 + "!", {"expected_not_contains": [{"regex": "^(a|aa)+$"}]}, "error"),
        ("a" * 60 + "!", {"expected_schema": {"pattern": "^(a|aa)+$"}}, "error"),
        ("x", {"max_tokens": 5}, "error"),
        ({"a": 1}, {"expected_schema": {"$ref": "#/required", "required": ["a"]}}, "error"),
        ({**calling("a"), "messages": [{"role": "ai", "tool_calls": ["rm"]}]}, {"forbidden_tools": ["rm"]}, "failed"),
        ({**calling(), "usage": {"input_tokens": 4, "output_tokens": 2}}, {"max_tokens": 5}, "failed"),
        (calling("a", "b"), {"max_tool_calls": 1}, "failed"),
        (calling("a"), {"max_tool_calls": 0}, "failed"),
        (calling({"name": "a", "result": {"n": 7}}), {"expected_tool_output_contains": [{"number": 7}]}, "passed"),
        (calling("a"), {"expected_tool_output_contains": ["done"]}, "failed"),
        (
            calling({"name": "rm", "error": "denied"}),
            {"forbidden_tools": ["r*"], "ignore_failed_calls": True},
            "failed",
        ),
        (
            calling({"name": "pay", "args": {"n": 1}}),
            {"forbidden_tools": [{"name": "pay", "args": {"n": 2}}]},
            "passed",
        ),
        ("no trace", {"forbidden_tools": ["rm"]}, "error"),
    ],
)
def test_checks(answer, checks, outcome):
    assert judge(answer, **checks)[0] == outcome


@pytest.mark.parametrize(
    ("expected", "actual", "passing_modes"),
    [
        ("peek move peek", "peek peek move", "any_order includes"),
        ("charge", "charge charge", "in_order includes"),
        ("ping ping", "ping", ""),
        ("a b", "a x b", "in_order includes"),
        ("a b", "b x a", "includes"),
        ("a b", "a b", "exact in_order any_order includes"),
    ],
)
def test_tool_match(expected, actual, passing_modes):
    for mode in ("exact", "in_order", "any_order", "includes"):
        outcome, _ = judge(calling(*actual.split()), expected_tools_called=expected.split(), tool_match=mode)
        assert (outcome == "passed") == (mode in passing_modes.split()), mode


def test_a_wrong_order_names_the_first_difference():
    assert judge(calling("peek", "peek", "move"), expected_tools_called=["peek", "move", "peek"])[1] == (
        "call 2 was `peek`, not `move` (expected `peek, move, peek`, found `peek, peek, move`)"
    )


def test_no_calls_differs_from_unseen_calls():
    outcomes = [judge(result, expected_tools_called=[])[0] for result in (calling(), calling("a"), "done")]
    assert outcomes == ["passed", "failed", "error"]


def test_calls_of_one_model_step_have_no_order():
    def asks(*names):
        return {
            "role": "assistant",
            "tool_calls": [{"id": n, "function": {"name": n, "arguments": "{}"}} for n in names],
        }

    messages = [asks("wind", "tide"), asks("plan")]
    assert judge(messages, expected_tools_called=["tide", "wind", "plan"])[0] == "passed"
    assert judge(messages, expected_tools_called=["tide", "plan", "wind"])[0] == "failed"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"qty": 3.0, "note": "asap", "to": [{"zip": "1", "x": 2}]}, ""),
        ('{"qty": 3.0, "note": "asap", "to": [{"zip": "1"}]}', ""),
        ('{"qty": 3, "no', 'found `{"qty": 3, "no`'),
        ({"qty": 3, "to": [{"zip": 1}]}, '`buy` expected `to[0].zip` = `"1"`, found `1`'),
        ({"to": []}, "`buy` expected `qty` = `3`, found none"),
    ],
)
def test_arguments(args, message):
    wanted = {"name": "buy", "args": {"qty": 3, "to": [{"zip": "1"}]}}
    outcome, why = judge(calling({"name": "buy", "args": args}), expected_tools_called=[wanted])
    assert outcome == ("failed" if message else "passed")
    assert message in why


ARGS = st.dictionaries(st.sampled_from("xy"), st.integers(0, 1))


@given(st.lists(ARGS, min_size=1, max_size=4), st.lists(st.tuples(ARGS, st.integers(0, 2)), max_size=5))
def test_pairing_agrees_with_trying_every_assignment(wanted, made):
    made = sorted(made, key=lambda call: call[1])
    trace = calling(*({"name": "t", "args": args, "step": step} for args, step in made))
    for mode in ("exact", "in_order", "any_order", "includes"):
        possible = any(
            all(want.items() <= args.items() for want, (args, _) in zip(wanted, chosen, strict=True))
            and (mode in ("any_order", "includes") or all(a[1] <= b[1] for a, b in itertools.pairwise(chosen)))
            for chosen in itertools.permutations(made, len(wanted))
        ) and (mode in ("in_order", "includes") or len(made) == len(wanted))
        outcome, _ = judge(trace, expected_tools_called=[{"name": "t", "args": a} for a in wanted], tool_match=mode)
        assert (outcome == "passed") == possible, mode


def test_files_validators_and_setup(project):
    project.agent("""
        from pathlib import Path

        def prepare(workspace, case):
            (workspace / "seed.txt").write_text(case)

        def run(prompt):
            Path("out.txt").write_text("seeded by " + Path("seed.txt").read_text())
            return {"output": "ok", "tool_calls": [{"name": "save", "args": {"n": 1}}]}

        def sees_all(actual, expected, trace, workspace):
            return (workspace / "out.txt").exists() and trace["tool_calls"][0]["args"] == expected

        def forgets_to_return(actual, expected):
            pass
    """)
    cases = {
        "files": {"expected_files": {"out.txt": {"equals": "seeded by files"}, "seed.txt": "files", "other": False}},
        "absent": {"expected_files": {"other": True}},
        "validated": {"validator": "agent:sees_all", "expected_output": {"n": 1}},
        "none": {"validator": "agent:forgets_to_return"},
    }
    project.suite(cases, {"setup": "agent:prepare"})
    assert project.run().statuses == {"files": "passed", "absent": "failed", "validated": "passed", "none": "error"}


def test_a_validator_cannot_rule_on_what_is_unknown(project):
    project.agent("""
        def run(prompt): return "done"
        def no_calls(actual, expected, trace): return not trace["tool_calls"]
        def none_in_turn(actual, expected, trace): return not trace["turns"][0].get("tool_calls")
        def counts(actual, expected, trace): return len(trace["tool_calls"]) == 0
        def cheap(actual, expected, trace): return (trace.get("usage") or {}).get("total_tokens", 0) < 9
        def quick(actual, expected, trace): return trace["seconds"] < 99 and trace.get("other", True)
    """)
    names = ("no_calls", "none_in_turn", "counts", "cheap", "quick")
    project.suite({name: {"validator": f"agent:{name}"} for name in names})
    result = project.run()
    assert result.statuses == dict.fromkeys(names, "error") | {"quick": "passed"}
    assert "needs `tool_calls`, but the agent's tool calls cannot be seen" in result.why("counts")
    assert "needs `usage`, but the agent reports no token usage" in result.why("cheap")


def test_shortening_never_changes_a_result(project):
    project.agent("def run(prompt): return 'x' * 3_000_000 + 'needle'")
    project.suite({"has": {"expected_contains": ["needle"]}, "not": {"expected_not_contains": ["needle"]}})
    result = project.run()
    assert result.statuses == {"has": "passed", "not": "failed"}
    assert len(result.files["report.json"]) < 60_000


def test_the_judge(project, serve):
    replies = {
        "yes": '```json\n{"pass": true, "reason": "It is polite."}\n```',
        "no": '{"pass": false, "reason": "It is rude."}',
        "empty": "{}",
        "vague": "Hard to say",
        "text": '{"pass": "false"}',
        "true text": '{"pass": "true"}',
        "down": None,
    }
    asked = []

    def model(request):
        asked.append(rubric := json.loads(json.loads(request.body)["messages"][1]["content"])["rubric"])
        assert request.headers["Authorization"] == "Bearer judge-key"
        return (200, {"choices": [{"message": {"content": replies[rubric]}}]}) if replies[rubric] else (500, "")

    project.agent(echo("cheap"))
    cases = {name: {**OK, "judge": name} for name in (*replies, "cheap")}
    project.suite(cases, judge={"model": "m", "base_url": serve(model)})
    result = project.run(env={"OPENAI_API_KEY": "judge-key"})
    assert result.statuses == dict.fromkeys(cases, "error") | {"yes": "passed", "no": "failed", "cheap": "failed"}
    assert "cheap" not in asked
    assert "It is polite." in result.files["report.json"]
    assert "It is rude." in result.why("no")
