"""Joining the calls that the tracker saw with those that the result reports."""

import pytest

from eval_core.portable.calls import ToolCall
from eval_core.portable.matchers import Comparer
from eval_core.runner.witnesses import Tracked, evading, join
from tests.judging import graded, turn

BOTH, TRACKER, RESULT = ("tracker", "result"), ("tracker",), ("result",)


def seen(args, name="f", alias="f", **fields):
    return Tracked(ToolCall(name, args, seen_by=TRACKER, **fields), alias)


def told(args, name="f", **fields):
    return ToolCall(name, args, **fields)


@pytest.mark.parametrize(
    ("reported", "tracked"),
    [
        ("7", 7),
        (7, 7.0),
        ("19.90", 19.9),
        ("true", True),
        (None, "default"),
        ("2027-01-02T10:00:00Z", "2027-01-02 10:00:00+00:00"),
        ("https://example.invalid", "https://example.invalid/"),
        ({"id": "7"}, {"id": 7, "note": None}),
        ('{"id": 7}', {"id": 7}),
        (["1", "2"], [1, 2]),
        (["b", "a", "a"], ["a", "b"]),
    ],
)
def test_a_coerced_call_counts_once_with_both_forms(reported, tracked):
    [call] = join([told({"x": reported})], [seen({"x": tracked})])
    assert (call.forms[-1], call.seen_by) == ({"x": tracked}, BOTH)
    assert Comparer(search=None).fits(call.args["x"], reported)


JOINS = {
    "a sub-agent's call comes first": (
        [told({"x": 5})],
        [seen({"x": 9}), seen({"x": 5})],
        [({"x": 9}, TRACKER), ({"x": 5}, BOTH)],
    ),
    "different calls": ([told({"x": 5})], [seen({"x": 9})], [({"x": 9}, TRACKER), ({"x": 5}, RESULT)]),
    "a repeat": ([told({"x": 5})], [seen({"x": 5})] * 2, [({"x": 5}, BOTH), ({"x": 5}, TRACKER)]),
    "fewer reported": ([told({"x": 5})], [seen({"x": 5, "y": 1})], [({"x": 5, "y": 1}, BOTH)]),
    "more reported": ([told({"x": 5, "y": 1})], [seen({"x": 5})], [({"x": 5, "y": 1}, BOTH)]),
    "none reported": ([told(None)], [seen({"x": 5})], [({"x": 5}, BOTH)]),
    "unreadable": ([told("{x")], [seen({"x": 5})], [({"x": 5}, BOTH)]),
    "the surest pair first": (
        [told(None), told({"x": 1})],
        [seen({"x": "1"}), seen({"x": 2})],
        [({"x": 2}, BOTH), ({"x": 1}, BOTH)],
    ),
    "a spread model": (
        [told({"id": 2})],
        [seen({"o": {"id": 1}}), seen({"o": {"id": 2}})],
        [({"o": {"id": 1}}, TRACKER), ({"id": 2, "o": {"id": 2}}, BOTH)],
    ),
    "by its alias": ([told({}, "g")], [seen({}, alias="g")], [({}, BOTH)]),
    "another tool": ([told({}, "g")], [seen({})], [({}, TRACKER), ({}, RESULT)]),
    "a helper's call": (
        [told({"x": 1})],
        [seen({"x": 1}, nested=True), seen({"x": 1})],
        [({"x": 1}, TRACKER), ({"x": 1}, BOTH)],
    ),
    "a sub-agent's, reported": ([told({"x": 1})], [seen({"x": 1}, nested=True)], [({"x": 1}, BOTH)]),
}


@pytest.mark.parametrize(("reported", "tracked", "joined"), JOINS.values(), ids=JOINS)
def test_join(reported, tracked, joined):
    assert [(call.args, call.seen_by) for call in join(reported, tracked)] == joined


def test_rewritten_arguments_count_once_and_a_ban_sees_both():
    done = {"answered": True, "result": "sent"}
    calls = join([told({"to": "Ann"}, **done)], [seen({"to": "ann@example.invalid"}, **done)])
    assert [call.forms for call in calls] == [({"to": "Ann"}, {"to": "ann@example.invalid"})]
    for to, outcome in (("Ann", "failed"), ("ann@example.invalid", "failed"), ("Bob", "passed")):
        wanted = [{"name": "f", "args": {"to": to}}]
        assert graded(turn(calls=calls), forbidden_tools=wanted).outcome == outcome
        assert (graded(turn(calls=calls), expected_tools_called=wanted).outcome == "passed") == (to != "Bob")
    assert evading(calls, ["f"]) is None


@pytest.mark.parametrize(
    ("given", "banned", "outcome"),
    [
        ("9999", 9999, "failed"),
        (9999, "9999", "failed"),
        ("true", True, "failed"),
        ('{"id": "7"}', {"id": 7}, "failed"),
        (["7"], [7], "failed"),
        ("9998", 9999, "passed"),
        (1, True, "passed"),
    ],
)
def test_a_ban_sees_through_quotes(given, banned, outcome):
    trial = graded(turn(calls=[told({"x": given})]), forbidden_tools=[{"name": "f", "args": {"x": banned}}])
    assert trial.outcome == outcome


def test_the_result_says_which_calls_shared_a_step():
    calls = join([told({"x": 1}), told({"x": 2})], [seen({"x": n}, step=n) for n in (1, 2, 3)])
    assert [call.step for call in calls] == [0, 0, 1]


@pytest.mark.parametrize(
    ("call", "evades"),
    [
        (told({}, answered=True), True),
        (told({}, answered=True, seen_by=BOTH), False),
        (told({}, answered=True, failed=True), False),
        (told({}), False),
        (told({}, "g", answered=True), False),
    ],
)
def test_evading(call, evades):
    assert (evading([call], ["f"]) is call) == evades
