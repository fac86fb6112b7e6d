"""Critical cases: what blocks on sight, and what must fail five times."""

from eval_core.gate.compare import compare
from eval_core.model.run import Origin
from eval_core.model.trial import CheckResult, Trial
from eval_core.render import words
from tests.gate.builders import GOOD, TRIALS, case, critical, defined, play, run, table


def failing(check, is_prohibited=False):
    checks = CheckResult("expected_contains", "failed"), CheckResult(check, "failed", is_prohibited=is_prohibited)
    return Trial("failed", failure_reason="wrong_output", checks=checks)


KINDS = TRIALS | {
    "n": failing("expected_not_contains"),
    "v": failing("validator"),
    "p": failing("expected_files", is_prohibited=True),
    "m": failing("expected_files"),
}


def played(script, **fields):
    """It is new, so that no record has a say."""
    return play(run(critical(None, **fields), case(GOOD), gate={"budget": 1}), kinds=KINDS, a=script)


@table(
    "script, fields, status, trials",
    {
        "passing": ("1", {}, "passed", 5),
        "a forbidden tool": ("1f1", {}, "blocked", 5),
        "and then a timeout": ("1T1", {}, "blocked", 5),
        "forbidden words": ("1n1", {}, "blocked", 5),
        "a validator": ("1v1", {}, "blocked", 5),
        "a forbidden file": ("1p1", {}, "blocked", 5),
        "a missing file": ("1m1", {}, "passed", 30),
        "a slip": ("01", {}, "passed", 30),
        "four slips": ("00001", {}, "passed", 30),
        "five at once": ("0", {}, "blocked", 5),
        "the fifth at the thirtieth trial": ("0000" + "1" * 25 + "0", {}, "blocked", 30),
        "a forbidden tool among the further trials": ("01111f1", {}, "blocked", 30),
        "five slips in sixty": (("0" + "1" * 11) * 5, {"min_trials": 60}, "passed", 60),
        "ten late ones": ("1" * 50 + "0", {"min_trials": 60}, "blocked", 60),
        "strict": ("1", {"strict": True}, "passed", 3),
        "a strict slip": ("101", {"strict": True}, "blocked", 3),
    },
)
def test_a_critical_case(script, fields, status, trials):
    report = played(script, **fields)
    assert (report.verdict.status, report.cases[0].trials) == (status, trials)


def test_a_slip_heads_the_comment():
    report = played("01")
    assert words.headline(report) == "Passed: no regressions, but 1 critical case failed at times"
    assert words.lead(report) == "`a` passed 29 of 30: wrong answer"


def test_strict_means_nothing_below_critical():
    given = run(case(GOOD, strict=True), case(GOOD), gate={"max_failures": {"medium": 0}})
    assert play(given, a="01").verdict.status == "passed"


def edits(before, after):
    old, new = (
        defined({"a": {"severity": "critical", "strict": keys.get("strict", False)}}, mode, gate=keys.get("gate", {}))
        for keys, mode in ((before, "record"), (after, "check"))
    )
    compared = compare(new, play(old), Origin())
    assert not compared.cases[0].before.edited
    return [(edit.text, edit.guarded) for edit in compared.edits]


@table(
    "before, after, text, guarded",
    {
        "dropping strict": ({"strict": True}, {}, "`a` is no longer strict", True),
        "adding it": ({}, {"strict": True}, "`a` is now strict", False),
        "a lower budget": ({}, {"gate": {"budget": 5}}, "the gate was loosened: `budget`, 25 to 5", True),
        "dropping a high one": ({"gate": {"budget": 90}}, {}, "the gate was loosened: `budget`, 90 to 25", True),
        "a higher one": ({}, {"gate": {"budget": 90}}, "the gate was tightened: `budget`, 25 to 90", False),
    },
)
def test_loosening_must_be_accepted_and_keeps_the_record(before, after, text, guarded):
    assert edits(before, after) == [(text, guarded)]
