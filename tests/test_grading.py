"""Each check at its boundaries, and how checks make a trial, with the words that people read."""

import re

import jsonschema
import pytest

from eval_core.grading import needles
from eval_core.grading.causes import cause_of
from eval_core.portable.calls import ToolCall, Usage
from eval_core.portable.failure import Failure
from tests.judging import PASSED, graded, said, turn


def verdict(message):
    return ("failed", message) if message else PASSED


@pytest.mark.parametrize(
    ("answer", "checks", "message"),
    [
        ("a b", {"expected_contains": ["a", "b"]}, ""),
        ("a", {"expected_contains": ["a", "b", "c"]}, "expected `b` and `c` in the answer, found `a`"),
        (None, {"expected_contains": ["a"]}, "expected `a` in the answer, found no answer"),
        ("A", {"expected_contains": ["a"]}, "expected `a` in the answer, found `A`"),
        ("STRASSE", {"expected_contains": ["straße"], "ignore_case": True}, ""),
        ("café", {"expected_contains": ["cafe\u0301"]}, ""),
        ("b", {"expected_contains": [{"any": ["a", "b"]}]}, ""),
        ("c", {"expected_contains": [{"any": ["a", "b"]}]}, "expected any of `a`, `b` in the answer, found `c`"),
        ("A", {"expected_contains": [{"regex": "a"}]}, "expected a match for `a` in the answer, found `A`"),
        ("A", {"expected_contains": [{"regex": "a"}], "ignore_case": True}, ""),
        ("b", {"expected_contains": [{"regex": "a*"}]}, ""),
        ("1", {"expected_contains": [{"number": 0}]}, "expected the number 0 in the answer, found `1`"),
        ([{'k"': ["x\ny"]}], {"expected_contains": ["x\ny", 'k"']}, ""),
        ("c", {"expected_not_contains": ["a"]}, ""),
        ("", {"expected_not_contains": ["a"]}, ""),
        ("A", {"expected_not_contains": ["a"]}, ""),
        ("A", {"expected_not_contains": ["a"], "ignore_case": True}, "expected no `a` in the answer, found `A`"),
        (
            "b 1,000 77",
            {"expected_not_contains": [{"any": ["a", "b"]}, {"number": 1000}, {"regex": "7+"}, "z"]},
            "expected no `b` and `1,000` and `77` in the answer, found `b 1,000 77`",
        ),
        (None, {"expected_not_contains": ["a"]}, "expected an answer to look through, found none"),
        ("ab", {"expected_min_len": 2}, ""),
        (" a ", {"expected_min_len": 2}, "expected at least 2 characters, found 1: `a`"),
        (None, {"expected_min_len": 1}, "expected at least 1 character, found 0: no answer"),
        ("a", {"expected_output": "a"}, ""),
        ("A", {"expected_output": "a"}, 'expected the answer `"a"`, found `"A"`'),
        ("A", {"expected_output": "a", "ignore_case": True}, ""),
        ("B", {"expected_output": "a", "ignore_case": True}, 'expected the answer `"a"`, found `"B"`'),
        (1, {"expected_output": "1", "ignore_case": True}, 'expected the answer `"1"`, found `1`'),
        ("1", {"expected_output": "1"}, ""),
        (" ```json\n[1]\n``` ", {"expected_output": [1]}, ""),
        (
            [1, 3],
            {"expected_output": [1, 2]},
            "expected the answer `[1, 2]`, found `[1, 3]`; they first differ at `[1]`",
        ),
        ({"a": 1}, {"expected_output": {}}, 'expected the answer `{}`, found `{"a": 1}`; they first differ at `a`'),
        ("1", {"expected_schema": {"type": "string"}}, ""),
        ("1", {"expected_schema": {"type": "integer"}}, ""),
        (
            ["x"],
            {"expected_schema": {"items": {"type": "integer"}}},
            "the answer does not fit the schema at `$[0]`: `'x' is not of type 'integer'`",
        ),
    ],
)
def test_the_answer(answer, checks, message):
    assert said(turn(answer), **checks) == verdict(message)


SLOW, LONG = "^(a|aa)+$", "a" * 60 + "!"
DRAFT_7, DRAFT_2019 = "http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft/2019-09/schema"


@pytest.mark.parametrize(
    "schema",
    [
        lambda p: {"additionalProperties": {"pattern": p}},
        lambda p: {"propertyNames": {"pattern": p}},
        lambda p: {"not": {"patternProperties": {p: False}}},
        lambda p: {"additionalProperties": False, "patternProperties": {p: True}},
        lambda p: {"unevaluatedProperties": False, "patternProperties": {p: True}},
        lambda p: {"$schema": DRAFT_2019, "unevaluatedProperties": False, "patternProperties": {p: True}},
        lambda p: {"additionalProperties": {"$schema": DRAFT_7, "pattern": p}},
        lambda p: {"$schema": DRAFT_7, "additionalProperties": {"$ref": "#"}, "pattern": p},
    ],
)
def test_every_pattern_in_a_schema_has_a_time_limit(schema, monkeypatch):
    outcomes = [said(turn({text: text}), expected_schema=schema(SLOW))[0] for text in ("aa", "b")]
    assert outcomes == ["passed", "failed"]
    monkeypatch.setattr(needles, "REGEX_SECONDS", 0.05)
    assert said(turn({LONG: LONG}), expected_schema=schema(SLOW)) == (
        "error",
        f"the pattern `{SLOW}` ran for over 0.05 s; simplify it",
    )
    assert jsonschema._keywords.re is re


def test_a_schema_that_cannot_be_applied():
    for ref in ("urn:example:elsewhere", "#"):
        outcome, message = said(turn({}), expected_schema={"$ref": ref})
        assert (outcome, message.partition(":")[0]) == ("error", "a `$ref` in the schema cannot be followed")


@pytest.mark.parametrize(
    ("content", "wanted", "message"),
    [
        ("", True, ""),
        (None, False, ""),
        (None, True, "expected a file `f`, found none"),
        ("", False, "expected no file `f`, found one"),
        (None, "a", "expected a file `f`, found none"),
        ("ab", "a", ""),
        ("A", "a", "expected `a` in `f`, found `A`"),
        ("a\n", {"equals": "a"}, ""),
        ("a", {"equals": "a\n"}, ""),
        ("a.", {"equals": "a"}, 'expected `f` to be `"a"`, found `"a."`'),
        ("a", {"equals": ""}, 'expected `f` to be `""`, found `"a"`'),
        ("A", {"not_contains": ["a"]}, ""),
        ("ab", {"contains": ["a"], "not_contains": ["b"]}, "expected no `b` in `f`, found `ab`"),
    ],
)
def test_files(content, wanted, message):
    last = turn(files={"gone": None, "f": content})
    assert said(turn(), last, expected_files={"gone": False, "f": wanted}) == verdict(message)


def test_files_obey_ignore_case():
    for state, outcome in (({"contains": ["a"]}, "passed"), ({"not_contains": ["a"]}, "failed")):
        assert said(turn(files={"f": "A"}), expected_files={"f": state}, ignore_case=True)[0] == outcome


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        ({"max_seconds": 3}, ""),
        ({"max_seconds": 2.99}, "expected at most 2.99 s, found 3.00 s"),
        ({"max_tokens": 1200}, ""),
        ({"max_tokens": 1199}, "expected at most 1,199 tokens, found 1,200"),
        ({"max_tool_calls": 2}, ""),
        ({"max_tool_calls": 1}, "expected at most 1 tool call, found 2"),
        ({"timeout_sec": 3, "max_tool_calls": 2}, ""),
        ({"timeout_sec": 2.5, "max_tool_calls": 2}, "did not finish within 2.5 s"),
    ],
)
def test_budgets_cover_all_turns(checks, message):
    each = turn(calls=["a"], seconds=1.5, usage=Usage(600))
    assert said(each, each, **checks) == verdict(message)


def pay(step=0, **args):
    return ToolCall("pay", args, step=step)


PAY_1 = {"name": "pay", "args": {"n": 1}}
FAILED, NESTED = ToolCall("a", failed=True, answered=True), ToolCall("a", result="x", nested=True)
REFUSED = ToolCall("a", result={"content": [], "isError": True}, answered=True, seen_by=("tracker",))
NO_A = "expected a call to `a`, found no calls"


@pytest.mark.parametrize(
    ("calls", "checks", "message"),
    [
        (["b", "a"], {"expected_tool": "a"}, ""),
        ([], {"expected_tool": "a"}, NO_A),
        (["b", "c"], {"expected_tool": "a"}, "expected a call to `a`, found `b, c`"),
        ([pay(n=2)], {"expected_tool": {"name": "pay"}}, ""),
        ([pay(n=1, to=2)], {"expected_tool": PAY_1}, ""),
        ([ToolCall("b", {"n": 1})], {"expected_tool": PAY_1}, "expected a call to `pay`, found `b`"),
        ([pay()], {"expected_tool": PAY_1}, "`pay` expected `n` = `1`, found none"),
        ([ToolCall("pay", "{")], {"expected_tool": PAY_1}, '`pay` expected the arguments `{"n": 1}`, found `{`'),
        (
            [pay(n=2, to=2), pay(n=1, to=3)],
            {"expected_tool": {"name": "pay", "args": {"n": 1, "to": 1}}},
            "`pay` expected `to` = `1`, found `3`",
        ),
        ([NESTED], {"expected_tool": "a"}, f"{NO_A}, besides 1 that is ignored"),
        ([FAILED], {"expected_tool": "a"}, ""),
        ([FAILED], {"expected_tool": "a", "ignore_failed_calls": True}, f"{NO_A}, besides 1 that is ignored"),
        ([REFUSED], {"expected_tool": "a", "ignore_failed_calls": True}, f"{NO_A}, besides 1 that is ignored"),
        ([FAILED, "a"], {"expected_tools_called": ["a"], "ignore_failed_calls": True}, ""),
        (["log_1", "a", "Log"], {"expected_tools_called": ["a", "Log"], "ignore_tools": ["log*", "z"]}, ""),
        (["log", "a"], {"max_tool_calls": 0, "ignore_tools": ["log"]}, "expected at most 0 tool calls, found 1"),
        (["ab", "A"], {"forbidden_tools": ["a"]}, ""),
        (["b", NESTED], {"forbidden_tools": ["z", "a"], "ignore_tools": ["a"]}, "called `a`, which is forbidden"),
        (["a[0]"], {"forbidden_tools": ["a[0]"]}, "called `a[0]`, which is forbidden"),
        ([pay(n=2)], {"forbidden_tools": ["p*"]}, 'called `pay`, which is forbidden, with `{"n": 2}`'),
        ([pay(n=2)], {"forbidden_tools": [PAY_1]}, ""),
        ([pay(n=1)], {"forbidden_tools": [PAY_1]}, 'called `pay`, which is forbidden, with `{"n": 1}`'),
        ([ToolCall("pay", "{")], {"forbidden_tools": [PAY_1]}, 'called `pay`, which is forbidden, with `"{"`'),
        ([NESTED], {"expected_tool_output_contains": ["x"]}, "expected `x` from the tools, found no output"),
        ([ToolCall("a", result="X")], {"expected_tool_output_contains": ["x"], "ignore_case": True}, ""),
        (
            [ToolCall("a", result="X"), ToolCall("a", result="y")],
            {"expected_tool_output_contains": ["x", "y", "Xy"]},
            "expected `x` and `Xy` from the tools, found `X y`; at character 2 of the expected text, "
            "it adds a line break",
        ),
    ],
)
def test_calls(calls, checks, message):
    assert said(turn(calls=calls), **checks) == verdict(message)


@pytest.mark.parametrize(
    ("mode", "expected", "made", "difference", "is_partial"),
    [
        ("exact", "", "a", "called `a`, which was not expected", False),
        ("exact", "a", "a a", "called `a` once too often", False),
        ("exact", "a", "a b a", "called `b`, which was not expected", False),
        ("exact", "a", "", "did not call `a`", False),
        ("exact", "a b c", "a b", "did not call `c` after `b`", True),
        ("exact", "a b", "a c b", "call 2 was `c`, not `b`", False),
        ("in_order", "a b", "x a y", "did not call `b` after `a`", True),
        ("in_order", "a b", "b a", "did not call `b` after `a`", False),
        ("in_order", "a b", "x", "did not call `a`", False),
        ("any_order", "a b", "a", "did not call `b`", True),
        ("any_order", "a b", "x a", "did not call `b`", False),
        ("includes", "a b", "x a", "did not call `b`", True),
    ],
)
def test_a_sequence_that_differs(mode, expected, made, difference, is_partial):
    trial = graded(turn(calls=made.split()), expected_tools_called=expected.split(), tool_match=mode)
    wanted, found = (f"`{', '.join(names.split())}`" if names else "no calls" for names in (expected, made))
    assert trial.message == f"{difference} (expected {wanted}, found {found})"
    assert trial.failure_reason == ("partial_completion" if is_partial else "wrong_output")


def test_a_sequence_with_arguments():
    assert said(turn(calls=[pay(n=2)]), expected_tools_called=[PAY_1])[1] == (
        "`pay` expected `n` = `1`, found `2` (expected `pay`, found `pay`)"
    )
    assert said(turn(calls=[pay(n=1), pay(n=2)]), expected_tools_called=["pay", PAY_1]) == PASSED
    too_early = turn(calls=[pay(n=1), ToolCall("a", step=1)])
    assert said(too_early, expected_tools_called=["a", PAY_1], tool_match="in_order")[1] == (
        "did not call `pay` after `a` (expected `a, pay`, found `pay, a`)"
    )


def test_calls_of_different_turns_are_never_parallel():
    turns = turn(calls=["a"]), turn(calls=[]), turn(calls=[ToolCall("b"), ToolCall("c")]), turn(calls=["d"])
    outcomes = [said(*turns, expected_tools_called=list(order))[0] for order in ("abcd", "acbd", "bacd", "abdc")]
    assert outcomes == ["passed", "passed", "failed", "failed"]


def test_a_turn_sees_itself_and_the_case_sees_all():
    turns = turn("one", ["a"]), turn("two", ["b"])
    each = [{"expected_output": "one", "expected_tools_called": ["a"]}, {"expected_not_contains": ["one"]}]
    assert said(*turns, each=each, expected_output="two", expected_tools_called=["a", "b"]) == PASSED
    assert said(*turns, expected_not_contains=["one"]) == ("failed", "expected no `one` in the answer, found `one`")
    assert said(*turns, each=[{}, {"expected_tool": "a"}]) == ("failed", "turn 2: expected a call to `a`, found `b`")
    assert said(turn(), each=[{"max_tokens": 1}])[1].startswith("turn 1: the agent reports no token usage;")


@pytest.mark.parametrize(
    ("key", "lenient", "strict", "check"),
    [
        ("ignore_case", True, False, {"expected_contains": ["DONE"]}),
        ("ignore_failed_calls", True, False, {"max_tool_calls": 1}),
        ("ignore_tools", ["a"], [], {"max_tool_calls": 1}),
        ("tool_match", "includes", "exact", {"expected_tools_called": ["b"]}),
    ],
)
def test_a_turn_compares_as_its_case_does_unless_it_says(key, lenient, strict, check):
    def outcome(of_turn, of_case):
        return said(turn(calls=[FAILED, "b"]), each=[{**check, **of_turn}], **of_case)[0]

    assert outcome({}, {}) == outcome({key: strict}, {key: lenient}) == "failed"
    assert outcome({}, {key: lenient}) == outcome({key: lenient}, {key: strict}) == "passed"


def test_every_check_has_a_result_and_a_failure_outranks_an_error():
    trial = graded(turn(seconds=2), max_seconds=1, expected_min_len=9, expected_contains=["done"], expected_tool="a")
    assert [(check.check, check.outcome) for check in trial.checks] == [
        ("expected_tool", "error"),
        ("expected_contains", "passed"),
        ("expected_min_len", "failed"),
        ("max_seconds", "failed"),
    ]
    assert (trial.outcome, trial.message) == ("failed", "expected at least 9 characters, found 4: `done`")
    assert graded(turn(), max_tokens=1).failure_reason is graded(turn(), max_seconds=1).failure_reason is None


def test_a_check_that_breaks_is_an_error():
    assert said(turn(), expected_files={"f": True}) == ("error", "`expected_files` broke: `KeyError('f')`")


GOOD, BAD = {"max_seconds": 1}, {"expected_contains": ["z"]}


@pytest.mark.parametrize(
    ("answer", "each", "checks", "is_partial"),
    [
        ("done", [GOOD, BAD], {}, True),
        ("done", [{}, BAD], {}, False),
        ("done", [BAD, {**GOOD, **BAD}], {}, False),
        ("done", [GOOD, GOOD], BAD, False),
        ("done", [GOOD, BAD], {"forbidden_tools": ["a"]}, False),
        ('{"progress": 0.5}', [{}, {}], BAD, True),
        *[({"progress": progress}, [{}, {}], BAD, False) for progress in (0.0, 1.0, "0.5", None)],
    ],
)
def test_partial_completion(answer, each, checks, is_partial):
    trial = graded(turn(calls=["a"]), turn(answer, []), each=each, **checks)
    assert trial.failure_reason == ("partial_completion" if is_partial else "wrong_output")


@pytest.mark.parametrize(
    ("kind", "outcome", "reason"),
    [("timeout", "failed", "timeout"), ("exception", "failed", "exception"), ("outage", "error", None)],
)
def test_a_trial_that_broke_off(kind, outcome, reason):
    keys = {"failure": Failure(kind, "stopped"), "each": [{}, {"forbidden_tools": ["rm"]}, {"forbidden_tools": ["rm"]}]}
    trial = graded(turn(calls=["rm"]), turn(finished=False), **keys, **BAD)
    assert (trial.outcome, trial.failure_reason, trial.message) == (outcome, reason, "stopped")
    assert [check.check for check in trial.checks] == ["agent"]

    trial = graded(turn(), turn(calls=["rm"], finished=False), **keys)
    assert (trial.outcome, trial.failure_reason) == ("failed", reason or "wrong_output")
    assert trial.message == "turn 2: called `rm`, which is forbidden"
    assert [(check.check, check.outcome) for check in trial.checks] == [
        ("forbidden_tools", "failed"),
        ("agent", outcome),
    ]


def test_a_failure_is_explained_by_the_log_and_outranks_the_clock():
    trial = graded(turn(seconds=99), failure=Failure("exception", "died"), log="bye\n", **GOOD)
    assert (trial.failure_reason, trial.message) == ("exception", "died: `bye`")
    assert graded(turn(seconds=99), **GOOD).failure_reason == "timeout"
    assert said(failure=Failure("outage", "never loaded"), forbidden_tools=["rm"]) == ("error", "never loaded")


@pytest.mark.parametrize(
    ("failure", "log", "cause"),
    [
        (Failure("exception", detail="KeyError: 1"), "noise", "raised `KeyError: 1`"),
        (Failure("exception", "died", "why"), "noise", "died: `why`"),
        (Failure("exception", "died"), "", "died"),
        (Failure("timeout", "hung"), "noise", "hung"),
        (Failure("exception", "died"), "AError: 1\nx.BException: 2\nbye", "died: `x.BException: 2`"),
        (Failure("exception", "died"), "a\n" + "b" * 186 + "\nc", f"died: `a {'b' * 186} c`"),
        (Failure("exception", "died"), "a\n" + "b" * 189 + "\nc", "died: `c`"),
        (Failure("exception", "died"), "a\n" + "b" * 188 + "\nc", f"died: `{'b' * 188} c`"),
    ],
)
def test_causes(failure, log, cause):
    assert cause_of(failure, log) == cause
