"""Edges of grading that a small slip would move."""

import urllib.request

import pytest

from eval_core.grading.causes import cause_of
from eval_core.portable.calls import Gaps
from eval_core.portable.failure import Failure
from tests.judging import PASSED, said, turn


@pytest.mark.parametrize(
    ("content", "expected", "outcome"),
    [
        ("a\n\n", "a", "passed"),
        ("a", "a\n", "passed"),
        ("a", "a ", "passed"),
        ("aX", "a", "failed"),
        ("a", "aX", "failed"),
    ],
)
def test_a_file_equals_a_text_but_for_outer_white_space(content, expected, outcome):
    assert said(turn(files={"f": content}), expected_files={"f": {"equals": expected}})[0] == outcome


def test_unseen_calls_cannot_undo_an_order_but_may_complete_one():
    seen = turn(calls=["a", "b"], gaps=Gaps(calls="an unknown part"))
    assert said(seen, expected_tools_called=["a", "b"], tool_match="in_order") == PASSED
    outcome, message = said(seen, expected_tools_called=["a", "c"], tool_match="in_order")
    assert outcome == "error"
    assert message.startswith("calls of `a`, `c` cannot all be seen, since the result has an unknown part")


def test_a_doubt_about_tokens_names_its_turn():
    _, message = said(turn(gaps=Gaps(usage="an unknown part")), turn(), max_tokens=5)
    assert "since the result in turn 1 has an unknown part" in message


def test_a_process_that_died_is_explained_by_its_last_error():
    log = "KeyError: first\nOSError: second\nValueError: last\ngoodbye"
    assert cause_of(Failure("exception", "exited"), log) == "exited: `ValueError: last`"


def test_a_schemas_pattern_minds_case():
    assert said(turn("A"), expected_schema={"type": "string", "pattern": "a"})[0] == "failed"


def test_a_schemas_reference_is_never_fetched(monkeypatch):
    fetched = []
    monkeypatch.setattr(urllib.request, "urlopen", fetched.append)
    outcome, message = said(turn({}), expected_schema={"$ref": "urn:example:elsewhere"})
    assert (outcome, fetched) == ("error", [])
    assert "urn:example:elsewhere" in message


def test_a_pattern_may_run_for_one_second():
    _, message = said(turn("a" * 60 + "!"), expected_contains=[{"regex": "^(a|aa)+$"}])
    assert message == "the pattern `^(a|aa)+$` ran for over 1 s; simplify it"
