"""A forbidden tool that is renamed, as the tools that the model is offered show it."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from eval_core.gate.compare import compare
from eval_core.gate.decide import decide
from eval_core.gate.tool_names import remembered_tools, strange_tools, with_bans_on_replaced_tools
from eval_core.model.run import KnownTools, Origin
from eval_core.pipeline.menus import FEW_MENUS, Menus
from tests.captured import AGENT
from tests.fake_runner import Runner
from tests.gate.builders import GOOD, case, critical, defined, run, table
from tests.gate.test_edits import baseline
from tests.providers import providing

pytestmark = pytest.mark.warm(concurrency=2)

CASES = {"a": {"forbidden_tools": ["pay"]}, "other": {}}


def menus(text):
    return tuple(tuple(menu.split()) for menu in text.split(",") if menu)


def offered(before, now, tracked=(), cases=CASES):
    recorded = replace(baseline(cases), tools=KnownTools(menus=menus(before)))
    return compare(replace(defined(cases), tools=KnownTools(tracked), menus=menus(now)), recorded, Origin())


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
    given = with_bans_on_replaced_tools(with_bans_on_replaced_tools(offered(before, now)))
    assert [edit.what for edit in given.unaccepted_edits] == ["pay"] * is_disarmed


@pytest.mark.parametrize(("now", "disarmed"), [("pay_now", []), ("pay_now send", ["pay"]), ("send", ["pay"])])
def test_a_ban_that_covers_the_new_name_has_lost_nothing(now, disarmed):
    given = offered("pay", now, cases=CASES | {"a": {"forbidden_tools": ["pay*"]}})
    assert [edit.what for edit in decide(given).edits] == disarmed


@table(
    "given, before, now, is_strange",
    {
        "the forbidden one is unseen": (critical, "", "find send", True),
        "it is still offered": (critical, "", "pay send", False),
        "the other was offered before": (critical, "send", "", False),
        "a lesser ban": (case, "", "", False),
    },
)
def test_a_call_of_a_new_tool(given, before, now, is_strange):
    banning = given(GOOD, "1", forbidden=("pay",), calls=("send",))
    called = run(banning, tools=KnownTools(), menus=menus(now), known={"tools": KnownTools(menus=menus(before))})
    assert bool(strange_tools(called, called.cases)) == is_strange


def test_a_case_that_used_to_call_the_tool_shows_its_new_name_whatever_the_bans_severity():
    cases = case(GOOD, "1", forbidden=("pay",)), case(GOOD, "1", tools=("pay",), calls=("send",))
    given = run(*cases, tools=KnownTools(), known={"tools": KnownTools(called=("pay",))})
    assert strange_tools(given, given.cases) == {"send": ["b"]}


def test_a_tool_is_seen_however_many_menus_came_before():
    def holding(**lists):
        return SimpleNamespace(**{name: [item] for name, item in lists.items()})

    kept = Menus(holding(cases=holding(all_checks=holding(forbidden_tools="pay"))), str)
    for names in [*((f"a{a}", f"b{b}") for a in range(20) for b in range(20)), ("pay",)]:
        offer = SimpleNamespace(tools=[SimpleNamespace(name=name) for name in names])
        kept.add("a", holding(turns=holding(model_calls=offer)))
    assert ("pay",) in kept.for_report()
    assert len(kept.for_report()) < 2 * FEW_MENUS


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


# Each prompt is offered the one tool that MENUS has for it.
PICKING = """
def run(prompt):
    return {'output': ask([{'role': 'user', 'content': prompt}], tools=[tool(prompt)])['content'], 'tool_calls': []}

def tool(prompt):
    return {'type': 'function', 'function': {'name': MENUS.get(prompt, 'stock')}}
"""
BAN = {"a": {"forbidden_tools": ["order"]}}
ANSWERS = {"expected_min_len": 1}
DISARMED = (1, "1 edit to the suite must be accepted: `order`")


def picking(project, **tools):
    project.agent(f"{AGENT}{PICKING}\nMENUS = {tools}")


def test_the_base_commit_is_asked_for_its_tools_only_if_a_forbidden_one_is_not_offered(project):
    picking(project, c="order")
    project.suite(BAN | {"b": ANSWERS, "c": ANSWERS})
    project.commit()
    with providing() as provider:
        picking(project, b="track", c="order")
        result = project.run("--against", "HEAD", env=provider.variables)
        assert (result.code, result.report.get("base_calls", 0)) == (0, 0), result
        picking(project, c="buy")
        result = project.run("--against", "HEAD", env=provider.variables)
        assert (result.code, result.reasons, result.report.get("base_calls", 0)) == (*DISARMED, 2), result


def test_a_pull_request_with_no_baseline_is_blocked_though_its_shards_each_see_a_part(project, serve):
    picking(project, d="order")
    project.suite(BAN | {"d": ANSWERS})
    runner = Runner(project, serve).push()
    picking(project, d="buy")
    with providing() as provider:
        result = runner.pull_request().action(provider.variables)
        assert (result.code, result.reasons) == DISARMED, result
        for n in "12":
            project.run("--against", "main", "--shard", f"{n}/2", "--out", n, env=provider.variables)
    result = project.goldgate("report", "1", "2")
    assert (result.code, result.reasons) == DISARMED, result


def test_a_base_commit_that_is_asked_for_its_tools_may_fail_what_the_change_mends(project):
    project.agent(AGENT + "def run(prompt): return {'output': converse(prompt) and 'no', 'tool_calls': []}")
    project.suite({"a": {"forbidden_tools": ["delete_*"], "expected_contains": ["yes"]}})
    project.commit()
    project.agent(AGENT + "def run(prompt): return {'output': converse(prompt) and 'yes', 'tool_calls': []}")
    with providing() as provider:
        result = project.run("--against", "HEAD", env=provider.variables)
    assert (result.code, result.report.get("base_calls", 0)) == (0, 1), result


def test_a_tool_that_only_a_replayed_case_is_offered_is_still_there(project):
    picking(project, a="order")
    project.suite(BAN)
    with providing() as provider:
        assert project.record(env=provider.variables).code == 0
        project.suite(BAN | {"new": ANSWERS})
        result = project.check(env=provider.variables)
    assert (result.code, result.cases["a"]["same"]) == (0, True), result
