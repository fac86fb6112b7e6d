"""Matchers in arguments, bans, fields and mocks."""

import itertools
import random

import pytest
import yaml

from eval_core import load_suite, run_suite
from eval_core.errors import UsageError
from eval_core.grading import needles
from eval_core.portable.calls import ToolCall
from eval_core.portable.failure import Failure
from tests.judging import PASSED, said, turn

ABSENT = object()
SLOW, LONG = "^(a|aa)+$", "a" * 60 + "!"


def calling(*each):
    return turn("done", [ToolCall("t", args, answered=True) for args in each])


def with_x(expected):
    return {"name": "t", "args": {"x": expected}}


@pytest.mark.parametrize(
    ("expected", "fitting", "unfit", "only_banned"),
    [
        ("{any: [EUR, 7]}", ["EUR", 7.0], ["eur", "EURO", None, ABSENT], ["7", ["USD", "EUR"]]),
        ("eve@a.example", ["eve@a.example"], [[], ["bob@a.example"]], [["bob@a.example", "eve@a.example"]]),
        ("{name: Eve}", [{"name": "Eve"}], [[{"name": "Bob"}]], [[{"name": "Bob"}, {"name": "Eve"}]]),
        ("{contains: kettle}", ["my kettle", ["a", "kettle"]], ["pot", None, ABSENT], [["a kettle"], {"a": "kettle"}]),
        ("{contains: [a, b]}", ["b a", ["b", "c", "a"]], ["a", ["a"]], []),
        ("{contains: {any: [a, b]}}", ["xbx", ["b"]], ["x", []], []),
        ("{contains: {id: 7}}", [[{"id": 1}, {"id": 7, "n": 2}]], [[{"id": 1}], "id 7"], []),
        ("{contains: 44}", ["T4471", [44]], ["4", True], []),
        (r"{regex: '^\d+$'}", ["12", 12], ["a", True, None, ABSENT], [["12"], {"a": {"b": 12}}]),
        ("{regex: 'null|true'}", ["null"], [None, True], []),
        ("{number: 1200}", [1200.0, "1200", "$1,200.00"], [12000, "11200", -1200, ABSENT], [[1200]]),
        ("{number: 1}", [1], [True], []),
        ("{optional: EUR}", ["EUR", None, ABSENT], ["USD", ""], []),
        ("{optional: {any: [a, {regex: ^b}]}}", ["a", "bc", ABSENT], ["c"], []),
        ("{absent: true}", [None, ABSENT], ["", 0, False, []], []),
        ("{absent: false}", ["", 0, False], [None, ABSENT], []),
        ("{any: [{absent: true}, 0]}", [0, ABSENT], [1], []),
        ("[{any: [a, b]}, {y: {number: 2}}]", [["b", {"y": "2", "z": 1}]], [["b"], ["c", {"y": 2}]], []),
        ("{exactly: 'a b'}", ["a b"], ["a b ", "a\u00a0b"], []),
        ("{exactly: {regexp: a}}", [{"regexp": "a"}], [{"regexp": "a", "b": 1}, "a"], []),
        # The real value is a mapping with that key.
        ("{contains: a}", [{"contains": "a", "mode": 1}], [{"contains": "ab"}], []),
        ("{any: [a, b]}", [{"any": ["a", "b"]}], [{"any": "a"}], []),
        ("{optional: true}", [{"optional": True}], [{"optional": False}], []),
        ("{number: HAT1}", [{"number": "HAT1"}], [{"number": "HAT2"}], []),
        ("{number: 7, street: Elm}", [{"number": 7, "street": "Elm"}], [{"number": 7}], []),
    ],
)
def test_what_fits(expected, fitting, unfit, only_banned):
    expected = yaml.safe_load(expected)
    for values, outcomes in ((fitting, "passed failed"), (unfit, "failed passed"), (only_banned, "failed failed")):
        wanted, banned = outcomes.split()
        for value in values:
            args = {"other": 1} if value is ABSENT else {"x": value}
            assert said(calling(args), expected_tool=with_x(expected))[0] == wanted, value
            assert said(turn(args), expected_fields={"x": expected})[0] == wanted, value
            assert said(calling(args), forbidden_tools=[with_x(expected)])[0] == banned, value


@pytest.mark.parametrize(
    "expected", ["lund", {"any": ["lund"]}, {"contains": "lu"}, {"regex": "^l"}, {"optional": "lund"}]
)
def test_matchers_obey_ignore_case(expected):
    for ignore_case in (False, True):
        trace, keys = calling({"x": "Lund"}), {"ignore_case": ignore_case}
        assert (said(trace, expected_tools_called=[with_x(expected)], **keys) == PASSED) == ignore_case
        assert (said(trace, forbidden_tools=[with_x(expected)], **keys) != PASSED) == ignore_case
        assert (said(turn({"x": "Lund"}), expected_fields={"x": expected}, **keys) == PASSED) == ignore_case


def test_the_keys_of_args_are_names():
    assert said(calling({"text": "a"}), forbidden_tools=[{"name": "t", "args": {"regex": "a"}}]) == PASSED


@pytest.mark.parametrize(
    ("expected", "found", "message"),
    [
        ({"any": ["a", 1]}, "b", '`x` to be any of `"a"`, `1`, found `"b"`'),
        ({"contains": "a"}, "b", '`x` to contain `"a"`, found `"b"`'),
        ({"regex": r"^\d"}, "b", r'`x` to match `^\d`, found `"b"`'),
        ({"number": 1}, 2, "`x` to have the number `1`, found `2`"),
        ({"absent": True}, 2, "`x` to be absent, found `2`"),
        ({"optional": {"a": 1}}, {"a": 2}, "`x.a` = `1`, found `2`"),
        (
            {"a": [{"absent": False, "b": 1}]},
            {"a": [{}]},
            "`x.a[0].absent` = `false`, found none; and `x.a[0].b` = `1`, found none",
        ),
    ],
)
def test_a_message_says_which_argument_differs_and_how(expected, found, message):
    assert said(calling({"x": found}), expected_tool=with_x(expected)) == ("failed", f"`t` expected {message}")


@pytest.mark.parametrize(
    ("answer", "fields", "message"),
    [
        ('```json\n{"a": {"b": [{"c": 1}], "d": 2}}\n```', {"a": {"d": 2}, "a.b[0].c": 1, "a.b.0.c": 1}, ""),
        ({"a.b": 1, "a": {"b": 2}}, {"a.b": 1}, ""),
        ({"a": {"b": 1}}, {"a.b": {"absent": True}}, "in the answer, expected `a.b` to be absent, found `1`"),
        (
            {"a": [{"b": 1}]},
            {"a.b": {"absent": True}},
            "the path `a.b` leads into a list; give an item's number, or use `contains`",
        ),
        ("No.", {"a": {"absent": True}}, "expected an answer with fields, such as a JSON object, found `No.`"),
        (None, {"a": {"optional": 1}}, "expected an answer with fields, such as a JSON object, found no answer"),
    ],
)
def test_fields(answer, fields, message):
    assert said(turn(answer), expected_fields=fields)[1] == message


def test_calls_are_paired_whenever_they_can_be():
    rng = random.Random(1)
    for _ in range(300):
        values = [rng.randrange(4) for _ in range(rng.randint(1, 5))]
        options = [rng.sample(range(4), rng.randint(1, 3)) for _ in range(rng.randint(1, len(values)))]
        orders = itertools.permutations(values, len(options))
        can_be = any(all(value in each for value, each in zip(order, options, strict=True)) for order in orders)
        trace, expected = calling(*({"x": value} for value in values)), [with_x({"any": each}) for each in options]
        for mode in ("includes", "in_order", "any_order", "exact")[: 4 if len(values) == len(options) else 2]:
            assert (said(trace, expected_tools_called=expected, tool_match=mode) == PASSED) == can_be


def test_a_slow_pattern_is_an_error_and_hides_no_breach(monkeypatch):
    monkeypatch.setattr(needles, "REGEX_SECONDS", 0.02)
    trace, slow = calling({"x": LONG}), with_x({"regex": SLOW})
    assert said(trace, expected_tool=slow)[0] == said(trace, forbidden_tools=[slow])[0] == "error"
    assert said(trace, forbidden_tools=[slow, "t"])[0] == "failed"
    assert said(trace, forbidden_tools=[slow], failure=Failure("outage", "is down"))[0] == "error"


@pytest.mark.parametrize(
    "ban",
    [
        {"starts_with": "a"},
        {"gt": 5},
        {"number": "7"},
        {"regex": "a", "flags": "i"},
        {"any": [{"gt": 5}]},
        {"optional": {"gt": 5}},
    ],
)
def test_a_ban_with_a_made_up_matcher_is_an_error(ban):
    outcome, message = said(calling({"x": "a"}), forbidden_tools=[with_x(ban)])
    assert (outcome, "could never match" in message) == ("error", True)
    assert said(calling({"x": {"b": 1}}), forbidden_tools=[with_x(ban)]) == PASSED


def load(tmp_path, line):
    path = tmp_path / "goldgate.yaml"
    head = "agent: {python: 'a:b', tools: 'a:T'}\ncases:\n- name: a\n  prompt: a\n  max_tool_calls: 1\n"
    path.write_text(f"{head}  {line}\n")
    return load_suite(path)


PLACES = (
    "expected_tool: {name: t, args: {x: %s}}",
    "expected_tools_called: [u, {name: t, args: {x: {optional: %s}}}]",
    "forbidden_tools: [{name: t, args: {x: {y: %s}}}]",
    "expected_fields: {x: {any: [1, %s]}}",
    "mock_tools: {t: {when: {x: %s}, result: 1}}",
)


@pytest.mark.parametrize(
    ("matcher", "cause"),
    [
        ("{regex: '('}", "not a valid regular expression"),
        (r'{regex: "\bword"}', "is a backspace"),
        ("{regex: [a-z]}", "needs quotes"),
        ("{regex: ''}", "`regex` is empty"),
        ("{any: []}", "`any` is empty"),
        ("{any: a}", "takes a list"),
        ("{contains: }", "`contains` is empty"),
        ("{contains: ['']}", "empty item"),
        ("{regexp: a}", "Did you mean `regex`"),
        ("{Regex: a}", "Did you mean `regex`"),
        ("{contain: a}", "Did you mean `contains`"),
        ("{one_of: [a]}", "Did you mean `any`"),
        ("{optinal: a}", "Did you mean `optional`"),
        ("{contains: a, regex: b}", "has one key"),
        ("{contains: a, ignore_case: true}", "belongs in the case"),
        ("[{absent: true}]", "an item cannot be absent"),
        ("{contains: {absent: true}}", "an item cannot be absent"),
    ],
)
def test_a_bad_matcher_does_not_load(tmp_path, matcher, cause):
    for place in PLACES:
        with pytest.raises(UsageError, match=rf"goldgate.yaml:6: at `(t\.)?x.*{cause}"):
            load(tmp_path, place % matcher)


@pytest.mark.parametrize(
    "value",
    [
        "{number: HAT1}",
        "{numbers: 2}",
        "{options: a}",
        "{container: a}",
        "{content: a}",
        "{region: a}",
        "{any: true}",
        "{regexp: {user: a}}",
        "{exactly: {regex: '('}}",
        "{contains: a, mode: b}",
    ],
)
def test_real_keys_load(tmp_path, value):
    for place in PLACES:
        assert load(tmp_path, place % value).cases


def test_other_mistakes(tmp_path):
    with pytest.raises(UsageError, match="names no field"):
        load(tmp_path, "expected_fields: {}")
    assert load(tmp_path, PLACES[0] % r"{regex: '\p{L}'}").cases
    with pytest.raises(UsageError, match="not a valid regular expression"):
        load(tmp_path, PLACES[-1] % r"{regex: '\p{L}'}")


AGENT = """
def find(query, limit=None):
    raise SystemExit("the real tool ran")

TOOLS = [find]

def run(prompt):
    try:
        return find(prompt) if prompt != "think" else "<think>Oslo</think>Bergen"
    except Exception:
        return "caught"

def sees_both(actual, expected, trace):
    return actual == trace["output"] == "Bergen" and "Oslo" in trace["turns"][0]["output"]
"""


def test_mocks_and_validators_in_a_real_worker(project):
    whens = {
        "contains": {"query": {"contains": "can't"}, "limit": {"absent": True}},
        "number": {"query": {"number": 1200}},
        "any": {"query": {"any": ["lund", "oslo"]}},
        "regex": {"query": {"regex": r"^order \d"}},
        "slow": {"query": {"regex": SLOW}},
    }
    mocks = [*({"when": when, "result": name} for name, when in whens.items()), {"result": "none"}]
    asked = [("I can’t", "contains"), ("$1,200", "number"), ("order 7", "regex"), ("Lund", "none"), (LONG, "caught")]
    cases = [{"name": result, "prompt": prompt, "expected_output": result} for prompt, result in asked]
    cases += [{"name": "any", "prompt": "Lund", "expected_output": "any", "ignore_case": True}]
    cases += [{"name": "think", "prompt": "think", "validator": "agent:sees_both"}]
    agent = {"python": "agent:run", "tools": "agent:TOOLS"}
    suite = {"agent": agent, "defaults": {"mock_tools": {"find": mocks}}, "cases": cases}
    project.write("agent.py", AGENT)
    project.write("goldgate.yaml", yaml.safe_dump(suite))

    results = {case.name: case for case in run_suite(project.root / "goldgate.yaml", out=project.root / "out").cases}

    assert {name: case.status for name, case in results.items() if case.status != "passed"} == {"caught": "error"}
    assert "a mock's pattern ran for over 1 s" in results["caught"].attempts[0].message

    cases[0]["ignore_case"] = True  # which may choose another mock
    project.write("goldgate.yaml", yaml.safe_dump(suite))
    assert "its mocks changed" in project.goldgate("regrade", "out/report.json").stdout
