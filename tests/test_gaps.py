"""What is not understood in a result is named, and leaves unjudged just the checks that it could change."""

import json
from collections import deque
from dataclasses import dataclass, make_dataclass
from datetime import date
from decimal import Decimal
from types import SimpleNamespace as Obj

import msgspec
import pytest

from eval_core.portable.calls import Gaps, ToolCall, Usage
from eval_core.portable.shapes.returned import read_output, read_result
from tests.judging import PASSED, returning, said, turn
from tests.test_shapes import CONVERSE, GEMINI_CALL, GEMINI_RESULT, RESPONSES_ITEMS, TWO, USAGE, event, gemini, says


@dataclass
class Event:
    kind: str
    payload: object


class Opaque:
    def __repr__(self):
        return "Opaque(status='shipped')"


class Printed(Opaque):
    __str__ = Opaque.__repr__


class Worded:
    def __str__(self):
        return "It has shipped."


class Model:
    def __init__(self, **fields):
        self.model_dump = lambda: fields

    def model_dump(self): ...


class Product(msgspec.Struct):
    status: str


HOLOGRAM = {"type": "hologram", "shows": "shipped"}


@pytest.mark.parametrize(
    "answer",
    [
        {"status": "shipped", "tool_calls_made": 2, "when": date(2030, 1, 1), "total": Decimal(3)},
        [{"type": "tool", "name": "hammer", "status": "shipped"}, {"type": "model", "content": "a kit", "parts": [1]}],
        [{"type": "user", "content": "shipped"}, {"type": "review", "content": "good"}],
        [{"type": "sales_call", "call_id": 1, "note": "shipped"}],
        [{"role": "assistant", "name": "Ann", "task": "shipped"}],
        [{"type": "reasoning", "question": "Has it shipped?"}],
        {"candidates": ["shipped"], "model_version": "2"},
        {"type": "tool_call", "name": "track", "args": {"status": "shipped"}},
        {"steps": [{"tool": "track", "args": "shipped"}], "tool_results": []},
        {"type": "result", "subtype": "shipped"},
        [make_dataclass("CalendarEvent", ["kind", "title"])("meeting", "shipped")],
        Model(status="shipped"),
        deque([Product("shipped")]),
        Worded(),
    ],
)
def test_a_structured_answer_is_the_answer(answer):
    assert read_result(answer) == (answer, None, None, (), None)
    assert said(returning(answer), expected_contains=["shipped"]) == PASSED


@pytest.mark.parametrize(
    ("result", "name"),
    [
        (Opaque(), "an object of class `Opaque`"),
        (Printed(), "an object of class `Printed`"),
        ({"order": [Obj(status="shipped")]}, "an object of class `SimpleNamespace`"),
        ([Event("tool_result", "shipped"), Event("say", "Sorry")], "an item of type `tool_result`"),
        ([Event("looked", "shipped"), Event("say", "Sorry")], "an event of type `looked`"),
        ([{"type": "TOOL_CALL_START", "name": "shipped"}], "an item of type `TOOL_CALL_START`"),
        ([{"event": "on_tool_end", "output": "shipped"}], "an item of type `on_tool_end`"),
        ([{"object": "chat.completion.chunk", "text": "shipped"}], "an item of type `chat.completion.chunk`"),
        ([make_dataclass("ToolCallResult", ["value"])("shipped")], "an item of type `ToolCallResult`"),
        (Model(reply="Sorry", toolCalls=[{"name": "shipped"}]), "the field `tool_calls`"),
        ({"reply": "Sorry", "log": [{"tool": "find", "result": "shipped"}]}, "an item with `tool`, `result`"),
        ({"reply": "Sorry", "chat": [{"role": "user", "content": "shipped?"}]}, "a message with the role `user`"),
    ],
)
def test_a_record_of_a_run_is_not_the_answer(result, name):
    assert read_result(result) == (result, None, None, (), Gaps(name, name, name))
    advice = "return the answer itself, or a trace with it as `output`"
    for check in (
        {"expected_contains": ["shipped"]},
        {"expected_not_contains": ["shipped"]},
        {"expected_min_len": 1},
        {"expected_output": "x"},
        {"expected_schema": {"not": {"type": "null"}}},
        {"judge": "It is polite."},
    ):
        unjudged = ("error", f"the answer cannot be read, since the result has {name}; {advice}")
        assert said(returning(result), **check) == unjudged


def test_a_structure_that_holds_itself():
    loop = {"status": "shipped"}
    loop["again"] = [loop]
    assert read_result(loop).gaps is None


def test_a_commands_events_are_not_the_answer():
    events = [{"type": "tool_result", "value": "shipped"}, {"type": "say", "text": "Sorry"}]
    for text in (json.dumps(events), "\n".join(map(json.dumps, events))):
        reply = read_output(text, None)
        assert (reply.output, reply.gaps.answer) == (text, "an item of type `tool_result`")


PART, ITEM = "a part of type `hologram`", "an item of type `hologram`"
UNCOUNTED = Gaps(usage="a model's reply without its token counts")
ASKS = says("x", role="user")
LAST_STEP = "only the last step, without `steps`"
ERROR_EVENT = "an event with the error `SAFETY`"


@pytest.mark.parametrize(
    ("result", "gaps"),
    [
        ([says(TWO, HOLOGRAM)], Gaps(PART, PART, "", True)),
        ([says(HOLOGRAM), says(TWO)], Gaps(calls=PART)),
        ([says({"beam": 1}), says(TWO)], Gaps(calls="a part with `beam`")),
        ([says(Opaque()), says(TWO)], Gaps(calls="a part of class `Opaque`")),
        ([says({"type": "text", "text": {"value": "x"}}), says(TWO)], Gaps(calls="a part of type `text`")),
        ([says({"type": "data-agent", "data": GEMINI_CALL}), says(TWO)], Gaps(calls="a part of type `data-agent`")),
        ([says(HOLOGRAM, role="user"), says({"type": "image"}, TWO)], None),
        ([says({"type": "tool_output"}, role="user"), says(TWO)], Gaps(calls="a part of type `tool_output`")),
        ([says(TWO, usage=USAGE), HOLOGRAM], Gaps(ITEM, ITEM, ITEM, True)),
        ({"messages": [HOLOGRAM, *RESPONSES_ITEMS], "usage": USAGE}, Gaps(calls=ITEM)),
        ({"object": "response", "output": [HOLOGRAM], "usage": USAGE}, Gaps(ITEM, ITEM, "", True)),
        (
            {"messages": [{"role": "bot", "content": "x"}, says(TWO)], "usage": 1},
            Gaps(calls="an item with the role `bot`"),
        ),
        ([says(TWO, executed_tools=[{"name": "rm"}])], Gaps(calls="the field `executed_tools` of a message")),
        ([says(TWO, extra={"tool_calls": ["rm"]})], Gaps(calls="the field `extra` of a message")),
        ([says(TWO, tool_calls=["rm"], extra={"tool_calls": ["rm"]})], None),
        ([says(TWO, tool_calls='[{"name": "rm"}]')], Gaps(calls="the field `tool_calls` of a message")),
        ([says(TWO, tool_calls=[{"id": "1"}])], Gaps(calls="a nameless tool call with `id`")),
        ({"output": "", "tool_calls": [{"fn": "rm"}]}, Gaps(calls="a nameless tool call with `fn`")),
        (CONVERSE[1:], Gaps(calls="a tool's result without its call")),
        ({"messages": [says(TWO)], "log": [{"type": "tool_call"}]}, Gaps(calls="the field `log`")),
        (
            {"output": "", "tool_calls": [], "messages": [Event("tool_call", "rm")]},
            Gaps(calls="an item of type `tool_call` in `messages`"),
        ),
        ({"text": "two", "toolCalls": [], "usage": USAGE}, Gaps(calls=LAST_STEP, usage=LAST_STEP)),
        ([event({"text": "two"}), event(errorCode="SAFETY")], Gaps(ERROR_EVENT, ERROR_EVENT, "", True)),
        ({"reply": "two", "tool_calls": []}, Gaps("no `output`, but a mapping with `reply`", "", "", True)),
        ({"output": Opaque(), "tool_calls": []}, Gaps("an object of class `Opaque`")),
        ({"output": RESPONSES_ITEMS, "tool_calls": []}, Gaps("an item of type `function_call_output`")),
        ({"output": {"tool_calls": [{"name": "planned"}]}, "tool_calls": []}, None),
        ([ASKS, says(TWO), says(TWO, usage=USAGE)], UNCOUNTED),
        ([ASKS, says(TWO, usage={"total_tokens": 0}), says(TWO, usage=USAGE)], UNCOUNTED),
        ([ASKS, says(TWO, usage={"output_tokens": 2})], UNCOUNTED),
        ([*RESPONSES_ITEMS[:2], {"object": "response", "output": RESPONSES_ITEMS[2:], "usage": USAGE}], UNCOUNTED),
        (
            {
                "candidates": [{"content": gemini({"text": "two"}), "finishReason": "STOP"}],
                "usageMetadata": {"totalTokenCount": 4},
                "automaticFunctionCallingHistory": [gemini(GEMINI_CALL), gemini(GEMINI_RESULT, role="user")],
            },
            UNCOUNTED,
        ),
        ({"output": "", "tool_calls": [], "usage": {"input_tokens": 4}}, Gaps(usage="usage with `input_tokens`")),
        ({"output": "", "tool_calls": [], "usage": {"a`b\n": 4}}, Gaps(usage="usage with `a?b?`")),
    ],
)
def test_gaps(result, gaps):
    assert read_result(result).gaps == gaps


@pytest.mark.parametrize(
    "result",
    [
        [says({"type": "tool_use", "name": "rm"}, HOLOGRAM)],
        [{"role": "tool", "name": "rm", "tool_call_id": "1", "content": "gone"}, says(TWO)],
        {"messages": [says(TWO, tool_calls=["ls"])], "helper_messages": [says(tool_calls=["rm"])]},
        [Obj(type="ai", content="", additional_kwargs={"function_call": {"name": "rm"}})],
        [says(toolCalls=[{"function": {"name": "rm"}}])],
    ],
)
def test_a_forbidden_call_is_found_wherever_it_shows(result):
    assert said(returning(result), forbidden_tools=["rm"]) == ("failed", "called `rm`, which is forbidden")


def test_a_ban_fails_on_the_words_that_were_understood():
    half = returning([says(TWO, HOLOGRAM)])
    assert [said(half, expected_not_contains=[word])[0] for word in ("two", "three")] == ["failed", "error"]
    unread = returning(Opaque())
    assert [said(unread, turn("two"), expected_not_contains=[w])[0] for w in ("two", "three")] == ["failed", "error"]
    assert said(unread, turn("two"), expected_contains=["two"]) == PASSED


SEEN = [ToolCall("a", result="seven", answered=True), ToolCall("b", step=1, answered=True)]


@pytest.mark.parametrize(
    ("checks", "untracked", "tracked"),
    [
        ({"forbidden_tools": ["a"]}, "failed", "failed"),
        ({"forbidden_tools": ["c"]}, "error", "passed"),
        ({"forbidden_tools": [{"name": "c", "args": {"n": 1}}]}, "error", "passed"),
        ({"forbidden_tools": ["c", "other"]}, "error", "error"),
        ({"forbidden_tools": ["c*"]}, "error", "error"),
        ({"expected_tool": "a"}, "passed", "passed"),
        ({"expected_tool": "c"}, "error", "failed"),
        ({"expected_tool": "other"}, "error", "error"),
        ({"expected_tools_called": ["a", "b"]}, "error", "passed"),
        ({"expected_tools_called": ["b", "a"]}, "error", "failed"),
        ({"expected_tools_called": ["a"]}, "failed", "failed"),
        ({"expected_tools_called": []}, "failed", "failed"),
        ({"expected_tools_called": [], "ignore_tools": ["a", "b"]}, "error", "error"),
        ({"expected_tools_called": ["a", "b", "other"]}, "error", "error"),
        ({"expected_tools_called": ["b", "a"], "tool_match": "any_order"}, "error", "passed"),
        ({"expected_tools_called": ["b"], "tool_match": "any_order"}, "failed", "failed"),
        ({"expected_tools_called": ["b"], "tool_match": "in_order"}, "passed", "passed"),
        ({"expected_tools_called": ["b"], "tool_match": "includes"}, "passed", "passed"),
        ({"expected_tools_called": ["c"], "tool_match": "includes"}, "error", "failed"),
        ({"expected_tool_output_contains": ["seven"]}, "passed", "passed"),
        ({"expected_tool_output_contains": ["eight"]}, "error", "error"),
        ({"max_tool_calls": 1}, "failed", "failed"),
        ({"max_tool_calls": 2}, "error", "error"),
        ({"expected_contains": ["done"]}, "passed", "passed"),
    ],
)
def test_checks_on_calls_that_may_not_be_all(checks, untracked, tracked):
    gaps = Gaps(calls=PART)
    assert said(turn(calls=SEEN, gaps=gaps), **checks)[0] == untracked
    assert said(turn(calls=SEEN), turn(), **checks)[0] == untracked
    assert said(turn(calls=SEEN, gaps=gaps, tracked_tools=("a", "b", "c")), **checks)[0] == tracked


def test_a_call_whose_result_went_unread_may_have_failed():
    checks = {"expected_tool": "a", "ignore_failed_calls": True}
    assert said(turn(calls=[ToolCall("a")], gaps=Gaps(calls=PART)), **checks)[0] == "error"
    assert said(turn(calls=["a"], gaps=Gaps(calls=PART)), **checks) == PASSED
    assert said(turn(calls=[ToolCall("a")]), **checks) == PASSED


def test_what_people_read_of_unseen_calls():
    half = turn(calls=["a"], gaps=Gaps(calls=PART), tracked_tools=("b",))
    advice = "return a trace with `tool_calls`, or only the answer and name the tools in `agent.tools`"
    assert said(half, forbidden_tools=["b", "rm"])[1] == (
        f"calls of `rm` cannot all be seen, since the result has {PART}; {advice}"
    )
    assert said(turn(calls=[]), half, max_tool_calls=1)[1] == (
        f"the agent's tool calls cannot all be seen, since the result in turn 2 has {PART}; {advice}"
    )
    assert said(half, max_tool_calls=0)[1] == "expected at most 0 tool calls, found at least 1"
    advice = "return its messages or a trace with `tool_calls`, or name its tools in `agent.tools`"
    assert said(turn(), expected_tool="a")[1] == f"the agent's tool calls cannot be seen; {advice}"
    assert said(turn(), half, expected_tool="b")[1] == f"the agent's tool calls cannot be seen in turn 1; {advice}"


def test_unknown_usage_is_not_zero():
    counted, half = turn(usage=Usage(200)), turn(usage=Usage(200), gaps=Gaps(usage=ITEM))
    advice = "return `usage` in its trace, or the framework's result"
    assert said(turn(), max_tokens=5) == ("error", f"the agent reports no token usage; {advice}")
    assert said(counted, turn(), max_tokens=200) == ("error", f"the agent reports no token usage in turn 2; {advice}")
    assert said(half, max_tokens=200) == (
        "error",
        f"the tokens cannot all be counted, since the result has {ITEM}; return a trace with their total as `usage`",
    )
    for turns in ([half], [turn(), counted]):
        assert said(*turns, max_tokens=199) == ("failed", "expected at most 199 tokens, found at least 200")
    assert said(turn(usage=Usage(1), gaps=Gaps(answer=PART, calls=PART)), max_tokens=1) == PASSED
