"""A forbidden tool that is renamed, as the tools that the model is offered show it."""

import pytest
from msgspec.structs import replace

from eval_core.gate.compare import compare
from eval_core.gate.decide import decide
from eval_core.gate.tool_names import remembered_tools, with_bans_on_replaced_tools
from eval_core.model.run import KnownTools, Origin
from tests.captured import AGENT
from tests.gate.builders import defined, table
from tests.gate.test_edits import baseline
from tests.providers import providing

CASES = {"a": {"forbidden_tools": ["pay"]}, "other": {}}


def menus(text):
    return tuple(tuple(menu.split()) for menu in text.split(",") if menu)


def offered(before, now, tracked=()):
    recorded = replace(baseline(CASES), tools=KnownTools(menus=menus(before)))
    return compare(replace(defined(CASES), tools=KnownTools(tracked), menus=menus(now)), recorded, Origin())


@table(
    "before, now, is_disarmed",
    {
        "unchanged": ("find pay", "find pay", False),
        "renamed": ("find pay", "find send", True),
        "the only tool": ("pay", "send", True),
        "a sub-agent's": ("route, find pay", "route, find send", True),
        "one more tool": ("find pay", "find pay send", False),
        "taken away": ("find pay", "find", False),
        "moved to another agent": ("route, find pay", "pay route, find send", False),
        "a sub-agent that was not reached": ("route, find pay", "route send", False),
        "another was renamed": ("find pay", "look pay", False),
        "all replayed": ("find pay", "", False),
        "an older baseline": ("", "send", False),
    },
)
def test_a_new_tool_in_the_place_of_a_forbidden_one(before, now, is_disarmed):
    run = with_bans_on_replaced_tools(with_bans_on_replaced_tools(offered(before, now)))
    assert [edit.what for edit in run.unaccepted_edits] == ["pay"] * is_disarmed


def test_a_tracked_tool_is_seen_under_any_name():
    assert not decide(offered("pay", "send", tracked=("pay",))).edits


@pytest.mark.parametrize(
    ("now", "remembered"), [("", "route, find pay"), ("route", "route, find pay"), ("find send", "find send, route")]
)
def test_a_menu_is_remembered_until_another_takes_its_place(now, remembered):
    assert remembered_tools(offered("route, find pay", now)).menus == menus(remembered)


def test_an_agent_that_reports_its_own_calls_is_blocked_until_the_ban_follows_the_rename(project):
    source = AGENT + "def run(prompt): return {'output': converse(prompt), 'tool_calls': []}"
    project.agent(source)
    project.suite({"a": {"forbidden_tools": ["order"]}})
    with providing() as provider:
        assert project.record(env=provider.variables).code == 0
        project.agent(source.replace('"order"', '"buy"'))
        result = project.check(env=provider.variables)
        assert (result.code, result.reasons) == (1, "1 edit to the suite must be accepted: `order`"), result
        project.suite({"a": {"forbidden_tools": ["buy"]}}, accept=[{"what": "a", "why": "It is renamed."}])
        assert project.check(env=provider.variables).code == 0
