"""A result that may lack some of a turn's calls is not judged as if it had them all, and a whole one is."""

from types import SimpleNamespace as Obj

import pytest

from eval_core.portable.calls import Gaps
from eval_core.portable.shapes.returned import read_result
from tests.judging import PASSED, returning, said
from tests.test_shapes import RESPONSES_ITEMS, STEP, TWO, USAGE, event, says

REPLY = says(TWO)


def asks(prompt, **fields):
    return says(prompt, role="user", **fields)


def banning(result):
    return said(returning(result), forbidden_tools=["add"])


def names(reply):
    return [call.name for call in reply.calls]


def agents_run(history, new=(REPLY,), output="two", **fields):
    new_items = [Obj(raw_item=item) for item in new]
    return Obj(input=history, new_items=new_items, final_output=output, context_wrapper=Obj(usage=USAGE), **fields)


def request(prompt):
    return Obj(kind="request", parts=[Obj(part_kind="user-prompt", content=prompt)])


def response(tool=None, **args):
    part = Obj(part_kind="tool-call", tool_name=tool, args=args) if tool else Obj(part_kind="text", content="two")
    return Obj(kind="response", usage=USAGE, parts=[part])


def pydantic_run(history, new, **fields):
    return Obj(all_messages=lambda: [*history, *new], new_messages=lambda: new, **fields)


def test_usage_that_is_already_a_value_is_not_called():
    class Usage:
        requests = 1

        def __call__(self):
            raise DeprecationWarning

    assert read_result(pydantic_run([], [response()], output="two", usage=Usage()))[0] == "two"


@pytest.mark.parametrize("result", [[REPLY], {"messages": [REPLY]}, [{"type": "reasoning"}, RESPONSES_ITEMS[2]]])
def test_a_last_reply_in_a_container_shows_no_calls(result):
    assert read_result(result)[:2] == ("two", None)
    outcome, message = banning(result)
    assert outcome == "error"
    assert "only a reply, not the whole list of messages from the prompt on" in message


@pytest.mark.parametrize(
    "result",
    [
        [asks("x"), REPLY],
        {"messages": [REPLY], "tool_calls": []},
        [event({"text": "two"})],
        [says(STEP, TWO)],
        [{"object": "response", "output": [REPLY]}],
        [Obj(type="AIMessageChunk", content="two")],
        [asks("x"), says({"type": "compaction"}, TWO)],
        agents_run("x"),
        agents_run("x", is_complete=True),
        agents_run("x", output=None, is_complete=True),
        pydantic_run([], [request("x"), response()], output="two", usage=Obj(requests=1, tool_calls=0)),
        pydantic_run([request("x"), response()], [request("more"), response()], output="two", usage=Obj(requests=2)),
        pydantic_run([], [response("final_result", orderId="7")], output={"order_id": 7, "note": None}),
        pydantic_run([], [response("final_result", response=[7])], output=[7]),
    ],
)
def test_a_whole_turn_with_no_calls_is_judged(result):
    assert banning(result) == PASSED


def agents_follow_up(*prompts):
    history = [item for prompt in prompts for item in (asks(prompt), *RESPONSES_ITEMS)]
    return agents_run([*history, asks("summarise")])


def pydantic_follow_up(*prompts):
    history = [message for prompt in prompts for message in (request(prompt), response("add"), response())]
    return pydantic_run(history, [request("summarise"), response()], output="two")


@pytest.mark.parametrize("follow_up", [agents_follow_up, pydantic_follow_up])
def test_a_follow_up_run_has_the_calls_since_the_prompt(follow_up):
    assert names(read_result(follow_up("reworded"), first_prompt="x")) == ["add"]
    assert names(read_result(follow_up("an example", "go"), first_prompt="go")) == ["add"]
    assert names(read_result(follow_up("go", "go"), since_prompt="go")) == ["add"]
    assert names(read_result(follow_up("go"), since_prompt="summarise")) == []
    unplaced = read_result(follow_up("go"), since_prompt="reworded")
    assert names(unplaced) == []
    assert "not the prompt" in unplaced.gaps.calls


def test_a_follow_up_run_counts_the_first_runs_tokens_or_says_that_it_cannot():
    assert read_result(pydantic_follow_up("go")).usage.total_tokens == 21
    assert "an earlier run" in read_result(agents_follow_up("go")).gaps.usage
    assert read_result(agents_follow_up("go"), since_prompt="summarise").gaps is None


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        ({"messages": [asks("So far", additional_kwargs={"lc_source": "summarization"}), REPLY]}, "a summary"),
        ([{"type": "compaction"}, asks("x"), REPLY], "a summary"),
        (pydantic_run([], [response()], output="two", usage=Obj(requests=2)), "more requests"),
        (pydantic_run([], [response()], output="two", usage=lambda: Obj(tool_calls=1)), "more requests or tool calls"),
        ([{"messages": [asks("x"), *RESPONSES_ITEMS]}, {"messages": [asks("x"), REPLY]}], "several states"),
    ],
)
def test_a_shortened_history_lacks_calls_and_tokens(result, cause):
    gaps = read_result(result).gaps
    assert cause in gaps.calls
    assert gaps.usage == gaps.calls


def test_a_summary_of_earlier_turns_hides_nothing_of_this_one():
    messages = [asks("So far", additional_kwargs={"lc_source": "summarization"}), asks("go"), REPLY]
    assert read_result(messages, since_prompt="go").gaps is None


@pytest.mark.parametrize("output", ["refunded", None, {"receipt": 1}])
def test_an_output_function_is_a_call_without_a_name(output):
    result = pydantic_run([], [response("final_result", item="tea")], output=output)
    assert "an output function" in read_result(result).gaps.calls


@pytest.mark.parametrize(
    "result",
    [
        agents_run("x", (), None, is_complete=False),
        agents_run("x", (), None, is_complete=True),
        pydantic_run([], [request("x")], is_complete=False),
    ],
)
def test_a_stream_that_was_not_read_shows_nothing_for_sure(result):
    unfinished = "a streamed run that was not read to its end"
    assert read_result(result).gaps == Gaps(unfinished, unfinished, unfinished, answer_is_partial=True)


@pytest.mark.parametrize(
    "result",
    [
        Obj(value={"messages": RESPONSES_ITEMS}, interrupts=()),
        [{"messages": RESPONSES_ITEMS[:count]} for count in (1, 2, 3)],
        pydantic_run([], [], is_complete=True, result=pydantic_follow_up("go")),
    ],
)
def test_wrapped_and_streamed_results_are_read(result):
    reply = read_result(result)
    assert (reply.output, names(reply), reply.gaps) == ("two", ["add"], None)


def test_a_call_that_needed_approval_counts_once():
    result = agents_run("x")
    result.new_items = [
        Obj(type=kind, raw_item=RESPONSES_ITEMS[0]) for kind in ("tool_call_item", "tool_approval_item")
    ]
    assert names(read_result(result)) == ["add"]
    del result.new_items[0]
    assert names(read_result(result)) == ["add"]


def test_beside_tracked_tools(project):
    project.agent("""
        from types import SimpleNamespace as Obj

        def refund(): ...

        TOOLS = [refund]

        def run(prompt):
            if prompt == "reply":
                return [{"role": "assistant", "content": "ok"}]
            example = [{"role": "assistant", "tool_calls": ["refund"]}, {"role": "user", "content": prompt}]
            fields = {"new_items": [], "final_output": "ok", "context_wrapper": Obj(usage=None)}
            return Obj(input=example, is_complete=prompt != "unread", **fields)
    """)
    ban = {"forbidden_tools": ["refund"]}
    project.suite({"reply": {"expected_tools_called": []}, "seeded": ban, "unread": ban}, {"tools": "agent:TOOLS"})
    result = project.run()
    assert result.statuses == {"reply": "passed", "seeded": "passed", "unread": "error"}
    assert "read all of the stream" in result.why("unread")
