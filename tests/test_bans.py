"""Bans that are plainly mistakes, and those that only look like it."""

import functools
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated

import pytest

from eval_core.portable.misspelling import Ban, mistaken_bans
from eval_core.portable.tool_facts import ToolFacts
from eval_core.worker.tools.inspection import tool_facts
from eval_core.worker.tools.layers import Anatomy

pytestmark = pytest.mark.warm

TOOLS = dict.fromkeys(["delete_order", "get_user", "lock_card", "search_v1", "open_port", "sendEmail"], ToolFacts())
TOOLS["issue_refund"] = ToolFacts(["refund"], ["item", "order_id"])


@pytest.mark.parametrize(
    ("bans", "ending"),
    [
        *(([Ban(name)], "mean issue_refund?") for name in ("refund", "issue_refnd", "issue_refuund", "issue_refond")),
        *(([Ban(glob)], "mean issue_refund?") for glob in ("Issue_*", "issue-*", "ref*")),
        ([Ban("send_*")], "mean sendEmail?"),
        ([Ban("get_users"), Ban("delete_order")], "mean get_user?"),
        ([Ban("issue_refund", ("itme",))], "mean item?"),
        ([Ban("issue_*", ("itme",))], "mean item?"),
        ([Ban("issue_refund", ("item", "id"))], "the argument id, which it does not take. It takes: item, order_id."),
    ],
)
def test_a_mistaken_ban(bans, ending):
    (mistake,) = mistaken_bans(bans, TOOLS, "agent:TOOLS")
    assert mistake.endswith(ending)


def test_sensible_bans():
    others = ["delete_user", "set_user", "block_card", "unlock_card", "search_v2", "open_post", "rm_*"]
    precautions = ["delete_order", "delete_orders", "issue_*", "refund"]
    with_args = [Ban("issue_refund", ("item",)), Ban("get_user", ("unknown",)), Ban("issue_*", ("force",))]
    for bans in (list(map(Ban, others)), list(map(Ban, precautions)), with_args):
        assert list(mistaken_bans(bans, TOOLS, "agent:TOOLS")) == []


@dataclass
class Order:
    item: str


@dataclass
class Field:
    alias: str


class RunContext: ...


def bare(order_id): ...
def typed(order_id: "int | None"): ...
def described(order_id: Annotated[int, "Which one"]): ...
def two(order: Order, note): ...
def open_ended(order_id, **more): ...
def spread(run: RunContext, order: Order): ...
def spread_later(order: "Order"): ...
def held(args): ...
def aliased(order_id: Annotated[int, Field(alias="id")], note): ...


@pytest.mark.parametrize(
    ("tool", "parameters"),
    [
        *((tool, ["order_id"]) for tool in (bare, typed, described, functools.cache(bare))),
        (two, ["order", "note"]),
        (SimpleNamespace(func=bare, args_schema={"properties": {"id": {}}}), ["id", "order_id"]),
        *((tool, None) for tool in (open_ended, spread, spread_later, held, aliased, dict)),
        (SimpleNamespace(on_invoke_tool=two), None),
    ],
)
def test_parameters_are_known_only_when_sure(tool, parameters):
    assert tool_facts(tool, Anatomy("tool", tool).layers).parameters == parameters


@pytest.mark.parametrize(
    ("ban", "said"),
    [("refund", "Did you mean give_back?"), ({"name": "give_back", "args": {"id": 7}}, "It takes: order_id.")],
)
def test_a_mistaken_ban_stops_the_run_though_another_case_has_it_right(project, ban, said):
    project.agent("def refund(order_id): ...\ndef run(prompt): ...\nTOOLS = {'give_back': refund}")
    cases = {"right": {"forbidden_tools": ["give_back", "give_backs"]}, "wrong": {"forbidden_tools": [ban]}}
    project.suite(cases, {"tools": "agent:TOOLS"})
    result = project.run()
    assert (result.code, "in the case wrong" in result.stderr, said in result.stderr) == (2, True, True), result


def test_a_frameworks_banned_tool_is_seen_though_it_is_not_listed(project):
    project.write("smolagents/tools.py", "class Tool:\n    def __init__(self, **fields): vars(self).update(fields)")
    project.agent("""
        from smolagents.tools import Tool

        class Graph:
            def invoke(self): ...
        class Wire(Tool):
            name = "wire"
            def forward(self, order): ...
        def refund(order): return "real"
        def shared(): ...
        HELD = [Tool(), Wire(), Tool(name="refund", func=refund), Tool(name="billing", func=Graph().invoke)]
        HELD += [Tool(name=name, func=shared) for name in ("admin", "guest")]

        def run(prompt):
            if prompt != "quiet text":
                assert refund(7) == "real"
            Graph().invoke(), shared(), Wire().forward(7)
            if prompt == "crash":
                raise ValueError
            calls = [{"name": "refund", "args": {"order": 7}}] if prompt == "reported" else []
            return "ok" if "text" in prompt else {"output": "ok", "tool_calls": calls}
    """)
    ban, other_order = {"forbidden_tools": ["ref*"]}, {"forbidden_tools": [{"name": "refund", "args": {"order": 8}}]}
    failing = {"hidden": ban, "text": ban, "crash": ban, "another instance": {"forbidden_tools": ["wire"]}}
    passing = {
        "uncounted": other_order | {"max_tool_calls": 0},
        "reported": other_order | {"expected_tools_called": ["refund"]},
        "shared code": {"forbidden_tools": ["billing", "admin"]},
    }
    project.suite(failing | passing | {"quiet text": ban}, {"isolation": "reuse"})
    result = project.run()
    assert list(result.statuses.values()) == ["failed"] * 4 + ["passed"] * 3 + ["error"], result
    assert all("which is forbidden" in result.why(name) for name in failing)
