"""What is written is read back exactly, and drafted checks hold for the turn that they came from."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from eval_core.model.trace import TurnTrace
from eval_core.portable.calls import Gaps, ToolCall
from eval_core.suite.decode import data
from eval_core.suite.drafting import draft_checks
from eval_core.suite.formats.yaml_file import read_yaml
from eval_core.suite.nodes import Problems
from eval_core.suite.writer import case_text

AWKWARD = [*" \n\t\r#:-?,[]{}'\"\\|>&*!%@`~é\x00\x85\xa0\u2028\ufeff😀", "  ", ": ", " #x", "\n\n", "---", "<<"]
AWKWARD += ["no", "null", "True", "7", "1.10", "1e3", "word", "a long run of words " * 7, "x" * 300]
TEXTS = st.lists(st.sampled_from(AWKWARD), max_size=6).map("".join) | st.text(max_size=8)
SCALARS = TEXTS | st.none() | st.booleans() | st.integers() | st.floats(-1e99, 1e99)
DATA = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(DATA, TEXTS, st.sampled_from([0, 2]))
@example({"<<": {"a": 1}, "é" * 600: ["a\n", "a\n  \n b", 1e-200]}, "a\rb: c", 0)
def test_what_is_written_is_read_back(value, remark, indent):
    case, problems = {"name": "a", "input": value}, Problems("")
    text = "cases:\n" + case_text(case, [remark], indent) * 2
    assert repr(data(read_yaml(text, problems))) == repr({"cases": [case, case]})
    assert not problems.found


def test_it_reads_as_if_typed():
    case = {
        "name": "refund",
        "prompt": "Order 7.\nRefund it.",
        "expected_tools_called": ["find", {"name": "refund", "args": {"id": "7", "why": "broken " * 17 + "kettle"}}],
        "expected_contains": [{"regex": r"\d+ days"}, "no", {"number": 19.99}],
    }
    assert case_text(case, ["Look at this."], 2).splitlines() == [
        "  - name: refund",
        "    prompt: |-",
        "      Order 7.",
        "      Refund it.",
        "    expected_tools_called:",
        "      - find",
        "      - name: refund",
        "        args:",
        '          id: "7"',
        "          why: >-",
        "            " + "broken " * 14 + "broken",
        "            broken broken kettle",
        r'    expected_contains: [{regex: \d+ days}, "no", {number: 19.99}]',
        "    # Look at this.",
    ]


@pytest.mark.parametrize(
    ("args", "kept"),
    [
        ({"order": 7, "limit": 5, "rush": True, "size": None}, {"order": 7, "rush": True}),
        (
            {"cabin": "basic_economy", "city": "New York", "to": "Los Angeles"},
            {"cabin": "basic_economy", "city": "New York"},
        ),
        ({"query": "kettle", "why": "order 7 to New York", "order": "7"}, {"order": "7"}),
        ({"day": "2027-03-01", "until": "2027-03-09", "cart": "c_81f3", "requestId": "abc"}, {"day": "2027-03-01"}),
        ({"user": {"name": "Ann", "password": "hunter"}, "meta": {"n": 3}}, {"user": {"name": "Ann"}}),
        ({"orders": [7], "others": [7, 8], "part": 20}, {"orders": [7]}),
    ],
)
def test_only_stable_arguments_are_drafted(args, kept):
    turn = TurnTrace(prompt="Send order 7 to New York on 2027-03-01", tool_calls=(ToolCall("send", args),))
    assert draft_checks(turn) == {"expected_tool": {"name": "send", "args": kept}}


def test_failed_repeated_and_nested_calls_are_not_expected():
    calls = [ToolCall("a", failed=True), ToolCall("b"), ToolCall("b"), ToolCall("c", nested=True), ToolCall("d")]
    checks = draft_checks(TurnTrace(prompt="", tool_calls=(*calls, ToolCall("e", result="Error: no"))))
    assert checks == {"expected_tools_called": ["b", "d"], "tool_match": "includes"}


def test_only_figures_that_came_from_tools_are_drafted():
    result = '{"total": 1250.5, "items": 2, "order": 731, "ticket_id": 9911, "note": "due 20 or 2027, fee 30, 40"}'
    answer = "Order 731 has 2 items at $1,250.50, with a fee of 30. "
    answer += "Ticket 9911, due May 20, 2027. Call 555. We hold 40 million."
    turn = TurnTrace(prompt="Order 731?", answer=answer, tool_calls=(ToolCall("find", result=result),))
    assert draft_checks(turn)["expected_contains"] == [{"number": 1250.5}, {"number": 30}]


@pytest.mark.parametrize(
    ("answer", "figure", "is_drafted"),
    [
        ("I opened ticket 861.", 861, False),
        ("Your reference is: **427**", 427, False),
        ("Done, quote 60427 if you call.", 60427, False),
        ("It costs $1250.", 1250, True),
        ("We hold 60,427 of them.", 60427, True),
        ("The invoice is 1250.50 in all.", 1250.5, True),
    ],
)
def test_a_number_that_names_a_thing_is_not_drafted(answer, figure, is_drafted):
    turn = TurnTrace(prompt="Go", answer=answer, tool_calls=(ToolCall("do", result=figure),))
    assert draft_checks(turn).get("expected_contains") == ([{"number": figure}] if is_drafted else None)


def test_an_amount_that_is_handed_from_tool_to_tool_is_drafted():
    calls = ToolCall("find", result={"total": 19.99, "cart": 81}), ToolCall("refund", {"amount": 19.99, "cart": 81})
    checks = draft_checks(TurnTrace(prompt="Refund it", tool_calls=calls))
    assert checks["expected_tools_called"] == ["find", {"name": "refund", "args": {"amount": 19.99}}]


@pytest.mark.parametrize(
    ("seen", "checks"),
    [
        ({"tool_calls": (), "tracked_tools": ("a",)}, {"expected_tools_called": []}),
        ({"tool_calls": ()}, {}),
        ({"tracked_tools": ("a",)}, {}),
        ({"tool_calls": (), "tracked_tools": ("a",), "gaps": Gaps(calls="an item")}, {}),
        ({"answer": "billing"}, {"expected_output": "billing"}),
        ({"answer": "billing", "gaps": Gaps(answer="an item")}, {}),
        ({"answer": '{"team": "billing", "why": "It is about a charge."}'}, {"expected_fields": {"team": "billing"}}),
        ({"answer": "It is 42 in all."}, {}),
    ],
)
def test_no_check_is_drafted_that_could_not_fail_or_be_made(seen, checks):
    assert draft_checks(TurnTrace(prompt="Hello", **seen)) == checks
