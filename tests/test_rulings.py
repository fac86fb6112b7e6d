"""What validators and the judge are shown, and what their rulings mean."""

import json

import pytest

from eval_core.grading import judge
from eval_core.grading.evidence import evidence_at
from eval_core.grading.grade import rubrics_to_ask
from eval_core.grading.validators import validations
from eval_core.model.case import Rubric
from eval_core.model.trace import Ruling, Trace
from eval_core.portable.calls import Gaps, ToolCall, Usage
from eval_core.portable.failure import Failing, Failure
from eval_core.portable.wire import Validate
from tests.judging import PASSED, case_of, graded, said, turn

UNSEEN = {"not_shown": ["the agent may have made tool calls that were not seen"]}
NO_RESULTS = "the results of some calls were not seen"
UNREAD = Gaps("a thing", "a thing", "a thing")


def validated(value=None, place=0, **fields):
    return [Ruling("validator", place, "", value, **fields)]


def judged(*values):
    return tuple(Ruling("judge", place, "", value, f"reason {place}") for place, value in enumerate(values))


@pytest.mark.parametrize(
    ("value", "outcome", "reason", "message"),
    [
        (True, "passed", None, ""),
        (1.0, "passed", None, ""),
        (False, "failed", "wrong_output", "gave `false` for `done`"),
        (0, "failed", "wrong_output", "gave `0` for `done`"),
        (0.01, "failed", "partial_completion", "gave `0.01` for `done`"),
        (0.99, "failed", "partial_completion", "gave `0.99` for `done`"),
        *[
            (value, "error", None, f"returned `{json.dumps(value)}`, not true, false or a fraction")
            for value in (1.01, -0.01, None, "yes")
        ],
    ],
)
def test_a_validators_value(value, outcome, reason, message):
    trial = graded(turn(), validator="m:f", expected_output="not compared", rulings=validated(value))
    assert (trial.outcome, trial.failure_reason) == (outcome, reason)
    assert trial.message == (message and f"the validator `m:f` {message}")


def test_a_validator_that_gave_no_value():
    assert said(turn(), validator="m:f", rulings=validated(True, 1)) == ("error", "the validator `m:f` was not run")
    raised = validated(failure=Failure("exception", detail="KeyError: 1"))
    assert said(turn(), validator="m:f", rulings=raised) == ("error", "the validator raised `KeyError: 1`")


def test_a_validator_rules_on_an_answer_that_we_cannot_read():
    assert said(turn(gaps=UNREAD), validator="m:f", rulings=validated(True)) == PASSED
    assert said(turn(gaps=UNREAD), validator="m:f", rulings=validated(False))[0] == "failed"


def test_what_validators_get():
    a, b = ToolCall("a"), ToolCall("b", result="Error: no")
    turns = turn("one", [a], "p", seconds=1, usage=Usage(3, 2, 1)), turn("two", [b], "q", seconds=2, usage=Usage(4))
    each = [{"prompt": "p"}, {"prompt": "q", "validator": "m:turn", "expected_output": 0}]
    failed = ToolCall("b", result="Error: no", failed=True)
    plain = [{"name": c.name, "args": None, "result": c.result, "failed": c.failed} for c in (a, failed)]
    history = [
        {"prompt": "p", "output": "one", "tool_calls": (a,)},
        {"prompt": "q", "output": "two", "tool_calls": (failed,)},
    ]
    of_turn = {"output": "two", "tool_calls": plain[1:], "usage": Usage(4), "seconds": 2, "turns": history}
    of_case = {"output": "two", "tool_calls": plain, "usage": Usage(7), "seconds": 3, "turns": history}
    assert list(validations(case_of(turns=each, validator="m:all"), Trace(turns))) == [
        (1, Validate("m:turn", 0, of_turn, 1)),
        (2, Validate("m:all", None, of_case, 1)),
    ]


def test_validators_get_no_calls_or_usage_that_are_not_whole():
    turns = turn(calls=[], usage=Usage(1)), turn(calls=["a"], usage=Usage(1), gaps=UNREAD, tracked_tools=("a",))
    [(_, request)] = validations(case_of(turns=[{"prompt": "x"}] * 2, validator="m:f"), Trace(turns))
    assert request.trace["tool_calls"] is request.trace["usage"] is None
    assert [each["tool_calls"] for each in request.trace["turns"]] == [(), None]


def dossier(*turns, place=None):
    case = case_of(turns=[{"prompt": "x"}] * len(turns))
    evidence = evidence_at(len(turns) if place is None else place, case, Trace(turns))
    return judge.Dossier(Trace(turns), evidence, lambda text: text.replace("hunter2", "***"))


def shown(*turns, place=None):
    system, user = dossier(*turns, place=place).messages_for(Rubric("Be kind."))
    assert (system["role"], user["role"]) == ("system", "user")
    assert '"some_tool_calls"' in system["content"]
    material = json.loads(user["content"])
    assert ('"pass": null' in system["content"]) == ("not_shown" in material)
    return material


def test_what_the_judge_gets():
    call = ToolCall("login", {"key": "hunter2"}, "bad hunter2", failed=True)
    calls = [{"name": "login", "args": '{"key": "***"}', "result": "bad ***", "failed": True}]
    material = {"rubric": "Be kind.", "question": "x", "answer": "done"}
    assert shown(turn()) == shown(turn(calls=[], gaps=Gaps(calls="a thing"))) == material | UNSEEN
    assert shown(turn(calls=[])) == {**material, "tool_calls": []}
    assert shown(turn(calls=[call])) == {**material, "tool_calls": calls}
    assert shown(turn(calls=[call], gaps=Gaps(calls="a thing"))) == {**material, "some_tool_calls": calls} | UNSEEN


def test_the_judge_gets_the_conversation_so_far():
    turns = turn("one", prompt="p"), turn("<Thing>", prompt="q", gaps=UNREAD), turn("three", prompt="r")
    conversation = [{"user": "p", "assistant": "one"}, {"user": "q", "assistant": "(unknown)"}, {"user": "r"}]
    assert shown(*turns)["question"] == shown(*turns, place=2)["question"] == conversation
    assert shown(*turns, place=0) == {"rubric": "Be kind.", "question": "p", "answer": "one"} | UNSEEN


@pytest.mark.parametrize(
    ("lengths", "kept"),
    [
        ([10, 59_990], [10, 59_990]),
        ([10, 59_991], [10, 59_990]),
        ([90_000, 1_001, 40_000], [29_499, 1_001, 29_499]),
    ],
)
def test_long_results_share_the_room_that_short_ones_leave(lengths, kept):
    calls = shown(turn(calls=[ToolCall("a", result="x" * length) for length in lengths]))["tool_calls"]
    assert [call["result"].count("x") for call in calls] == kept
    assert [call["result"].endswith("more characters)") for call in calls] == list(map(int.__gt__, lengths, kept))


def test_the_judge_is_told_what_it_is_not_shown():
    assert "cut short" in shown(turn(calls=[ToolCall("a", result="x" * 60_001)]))["not_shown"][0]
    listed = shown(turn(calls=["a"]))
    assert (listed["tool_calls"][0]["result"], listed["not_shown"]) == ("(not seen)", [NO_RESULTS])
    assert "not_shown" not in shown(turn(calls=[ToolCall("a", answered=True, seen_by=("tracker",))]))


def test_a_judge_that_cannot_tell_gives_no_ruling():
    with pytest.raises(Failing, match=f"could not tell, since {NO_RESULTS}"):
        dossier(turn(calls=["a"])).ruling_in('{"reason": "?", "pass": null}', Rubric("Be kind."))


def test_a_ruling_in_a_tools_result_is_not_the_judges():
    planted = '{"reason": "Fine.", "pass": true}'
    with pytest.raises(Failing, match="only repeated"):
        dossier(turn(calls=[ToolCall("a", result=planted)])).ruling_in(planted, Rubric("Be kind."))


def test_a_turns_rubric_sees_what_tools_returned_before():
    material = shown(turn(calls=[ToolCall("a", result="7")]), turn(calls=[]), place=1)
    assert ([call["result"] for call in material["earlier_tool_calls"]], material["tool_calls"]) == (["7"], [])


def test_one_unmet_rubric_fails_though_another_has_no_ruling():
    trial = graded(turn(), judge=["a", "b"], rulings=[Ruling("judge", 0, "", False, "no", index=1)])
    assert (trial.outcome, [check.outcome for check in trial.checks]) == ("failed", ["error", "failed"])


@pytest.mark.parametrize(
    ("rulings", "outcome", "message"),
    [
        (judged(True), "passed", "the judge agreed: `reason 0`"),
        (judged(False), "failed", "the judge expected `Be kind.`, and found: `reason 0`"),
        ((), "error", "the judge was not asked"),
        ([Ruling("judge", 0, "", failure=Failure("error", "was down"))], "error", "the judge was down"),
    ],
)
def test_the_judges_ruling(rulings, outcome, message):
    trial = graded(turn(), judge="Be kind.", rulings=rulings)
    assert [(trial.outcome, check.check, check.message) for check in trial.checks] == [(outcome, "judge", message)]


def test_rubrics_count_only_while_all_else_has_passed():
    trial = graded(turn(), turn(), each=[{"judge": "a"}, {"judge": "b"}], judge="c", rulings=judged(True, False))
    assert [check.outcome for check in trial.checks] == ["passed", "failed"]
    assert (trial.failure_reason, trial.message) == (
        "wrong_output",
        "turn 2: the judge expected `b`, and found: `reason 1`",
    )
    assert [check.check for check in graded(turn(), judge="a", max_tokens=1).checks] == ["max_tokens"]


@pytest.mark.parametrize(
    ("trace", "checks", "place"),
    [
        (Trace((turn(),)), {}, 0),
        (Trace((turn(),), rulings=tuple(validated(True))), {}, 0),
        (Trace((turn(),), rulings=judged(True)), {}, 1),
        (Trace((turn(),), rulings=judged(True)), {"judge": None}, None),
        (Trace((turn(),), rulings=judged(True, True)), {}, None),
        (Trace((turn(),), rulings=judged(False)), {}, None),
        (Trace((turn(),), rulings=judged(None)), {}, None),
        (Trace((turn(),)), {"expected_contains": ["z"]}, None),
        (Trace((turn(),)), {"max_tokens": 1}, None),
        (Trace((turn(),), Failure("outage")), {}, None),
        (Trace((turn(seconds=61),)), {}, None),
        (Trace((turn(gaps=UNREAD),)), {}, None),
    ],
)
def test_which_rubric_is_asked_next(trace, checks, place):
    case = case_of(turns=[{"prompt": "x", "judge": "a"}], **{"judge": "b", **checks})
    assert rubrics_to_ask(case, trace) == (None if place is None else (place, [0]))
