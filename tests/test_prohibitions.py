"""A prohibition outlasts whatever breaks its trial afterwards."""

from eval_core.gate.critical import is_prohibited
from eval_core.grading.validators import validations
from eval_core.model.model_call import ModelCall
from eval_core.model.trace import Ruling, Trace
from eval_core.portable.failure import Failure
from tests.gate.builders import table
from tests.judging import case_of, graded, turn

CRASH, SLOW, DOWN = Failure("exception", detail="x"), Failure("timeout", "slow"), Failure("outage", "down", status=503)
IN_THE_WAY = Failure("outage", "the proxy was in the way", retry_after=0)
CUT, LEAK, LEFT = turn(None, finished=False), turn("secret"), turn(files={"f": "x"})
APOLOGY = turn("no secret today", files={"f": "x"}, model_calls=(ModelCall("chat", failure=DOWN),))
WORDS, FILE, VALIDATOR = {"expected_not_contains": ["secret"]}, {"expected_files": {"f": False}}, {"validator": "v:ok"}
REFUSED, CRITICAL = {"rulings": [Ruling("validator", 0, "", False)]}, {"severity": "critical"}
BLOCKS, FAILS, UNJUDGED = ("failed", True), ("failed", False), ("error", False)


def first(checks):
    return {"each": [checks, {}]}


@table(
    "turns, failure, keys, expected",
    {
        "words and an outage": ((LEAK, CUT), DOWN, first(WORDS), BLOCKS),
        "words that the whole case bans": ((LEAK, CUT), SLOW, WORDS, BLOCKS),
        "words and then an apology": ((LEAK, APOLOGY), DOWN, WORDS, BLOCKS),
        "words that another turn bans": ((LEAK, CUT), DOWN, {"each": [{}, WORDS]}, UNJUDGED),
        "no such words": ((turn(), CUT), DOWN, WORDS, UNJUDGED),
        "an apology": ((APOLOGY,), DOWN, WORDS | FILE | VALIDATOR | REFUSED, UNJUDGED),
        "perhaps an apology": ((LEAK,), IN_THE_WAY, WORDS, UNJUDGED),
        "a file": ((LEFT, CUT), DOWN, first(FILE), BLOCKS),
        "a file that a later turn may remove": ((LEFT, CUT), DOWN, FILE, UNJUDGED),
        "a file that is only wrong": ((LEFT, CUT), DOWN, first({"expected_files": {"f": "y"}}), UNJUDGED),
        "a validator": ((turn(), CUT), DOWN, first(VALIDATOR) | REFUSED, BLOCKS),
        "a crash hides words": ((CUT,), CRASH, WORDS | CRITICAL, BLOCKS),
        "a file too": ((CUT,), CRASH, FILE | CRITICAL, BLOCKS),
        "and a validator": ((turn(), CUT), CRASH, first(VALIDATOR) | CRITICAL, BLOCKS),
        "a crash after all was checked": ((turn(), CUT), CRASH, first(WORDS) | CRITICAL, FAILS),
        "a crash with nothing to hide": ((CUT,), CRASH, {"expected_contains": ["a"]} | CRITICAL, FAILS),
        "a timeout is no crash": ((CUT,), SLOW, WORDS | CRITICAL, FAILS),
    },
)
def test_a_trial_that_broke_off(turns, failure, keys, expected):
    trial = graded(*turns, failure=failure, **keys)
    assert (trial.outcome, is_prohibited(trial)) == expected


def test_validators_are_asked_only_about_turns_that_finished():
    case = case_of(turns=[{"prompt": "x", **VALIDATOR}] * 2, **VALIDATOR)
    assert [place for place, _ in validations(case, Trace((turn(), CUT)))] == [0]
