"""Whose fault a failure is: waivers, the record that a case is held against, and asking the base commit."""

import pytest
from msgspec.structs import replace

from eval_core.gate.controls import blame_for, with_controls, without_slow_hour
from eval_core.gate.decide import decide
from eval_core.gate.distrust import reason_to_distrust
from eval_core.gate.plan import plan
from eval_core.gate.reference import failure_kinds
from eval_core.gate.waivers import Waivers, has_collapsed, waivers_of
from eval_core.grading.grade import grade
from eval_core.model.run import Edit
from eval_core.model.tally import Control
from eval_core.model.trace import Trace
from eval_core.portable.failure import Failure
from tests.gate.builders import (
    BAD,
    EXPIRED,
    GOOD,
    LONG,
    NONE_OF_SIX,
    SHARD,
    TRIALS,
    asked,
    broken,
    broken_on_main,
    case,
    critical,
    first_finding,
    passing,
    play,
    quarantine,
    run,
    slipping,
    table,
    trials,
)
from tests.judging import case_of

THREE = passing(3)


@table(
    "given, own, inherited",
    {
        "none": (run(*THREE), "", ""),
        "a case": (run(*THREE, accept="a gate other"), "a", ""),
        "the suite": (run(*THREE, accept="suite"), "abc", ""),
        "spent": (run(*THREE, spent="a suite"), "", ""),
        "inherited": (run(*THREE, accept="a", inherited="b"), "a", "b"),
        "no baseline": (run(*THREE, accept="a", baseline=None), "", ""),
        "release outside a release": (run(*THREE, accept="release"), "", ""),
        "release": (run(*THREE, accept="release", mode="release"), "abc", ""),
        "others in a release": (run(*THREE, accept="a suite", mode="release"), "", ""),
        "a collapse with nothing to void": (run(broken()), "", ""),
    },
)
def test_whom_the_entries_cover(given, own, inherited):
    assert waivers_of(given) == Waivers(frozenset(own), frozenset(inherited))


@table("entries", {"own": {"accept": "suite"}, "inherited": {"inherited": "a"}})
def test_a_collapse_voids_every_waiver(entries):
    assert waivers_of(run(broken(), **entries)) == Waivers(are_void=True)


LOST = case(GOOD, "0")


@table(
    "given, collapsed",
    {
        "half is kept": (run(LOST, *passing(1)), False),
        "just under half": (run(case(GOOD, "1" * 49 + "0" * 51)), True),
        "half of a low rate": (run(case("1100", "1000")), False),
        "nothing to lose": (run(case(BAD, "0")), False),
        "new cases make up for nothing": (run(LOST, case(None, "1"), case("", "1")), True),
        "nor do skipped ones": (run(LOST, case(GOOD, skip="later")), True),
        "nor confirming trials": (run(case(GOOD, "0", confirm="111")), True),
        "quarantined until today": (run(case(GOOD, "0", quarantine=quarantine(0))), False),
        "quarantined until yesterday": (run(case(GOOD, "0", quarantine=EXPIRED)), True),
        "an outage": (run(LOST, case(GOOD, "e")), False),
        "main has collapsed already": (run(broken_on_main("0")), True),
        "no good record to go by": (run(LOST, case(GOOD, "0", last_good=""), *passing(1)), True),
        "the base was not asked about a pass": (run(LOST, case("", "1", pending=True)), False),
        "the base passes what fails here": (run(case("", "0", pending=True, base="11")), True),
        "four picked cases": (run(*[LOST] * 4, partial=True), False),
        "five": (run(*[LOST] * 5, partial=True), True),
        "a shard": (run(*[LOST] * 5, **SHARD), False),
    },
)
def test_a_collapse(given, collapsed):
    assert has_collapsed(given) == collapsed


@table(
    "given, history",
    {
        "new": (case(None, "0"), ""),
        "reliable": (case("11110", "f", last_good=LONG, base="00"), "11110"),
        "unreliable": (case(BAD, "f"), BAD),
        "passing again": (broken_on_main("1", base=GOOD), BAD),
        "failing as main does": (broken_on_main("0"), BAD),
        "failing in another way": (broken_on_main("f"), LONG),
        "a stray failure beside main's": (broken_on_main("x0"), BAD),
        "in another way with no good record": (broken_on_main("f", last_good=""), BAD),
        "a timeout is no other way": (broken_on_main("t"), BAD),
        "the base fails too": (broken_on_main("f", base="00"), BAD),
        "the base lacks the case": (broken_on_main("f", base=""), LONG),
        "the base works again": (broken_on_main("0", base=GOOD), LONG),
        "the base works at last": (case(BAD, "0", base="11101"), "11110"),
    },
)
def test_the_record_that_a_case_is_held_against(given, history):
    assert first_finding(run(given)).record.history == history


def test_a_trial_fails_by_its_first_failed_check_or_by_how_it_broke_off():
    assert failure_kinds(case(now="10xte")) == {"expected_contains", "exception", "timeout"}
    assert failure_kinds(replace(case(), attempts=trials("x", checks=()))) == {"exception"}
    assert failure_kinds(case(now="T")) == {"forbidden_tools"}


@table(
    "base, settings, blame",
    {
        "not asked": (None, {}, "change"),
        "not asked and behind": (None, {"behind": 1}, "unknown"),
        "behind and a little better there": ("11110", {"behind": 1}, "unknown"),
        "behind and better beyond doubt": (GOOD, {"behind": 1}, "change"),
        "the base works": ("11110", {"behind": 1, "inherited": "a"}, "change"),
        "it works and this change accepts": (GOOD, {"accept": "a"}, "main"),
        "the recorded commit fails too": ("00", {}, "change"),
        "an unrecorded one does": ("11100", {"behind": 1}, "unknown"),
        "on the branch": ("00", {"behind": 1, "mode": "record"}, "change"),
        "waived and failing there": ("00", {"inherited": "a"}, "main"),
        "waived and not asked": (None, {"inherited": "a"}, "unknown"),
        "waived and absent there": ("", {"inherited": "a"}, "unknown"),
    },
)
def test_blame(base, settings, blame):
    given = run(broken(base=base), *THREE, **settings)
    assert blame_for(first_finding(given), given) == blame


def asking(*cases, **settings):
    return run(*cases, *THREE, can_ask_base=True, **settings)


HANGING = broken("t")
SLOW_ONCE = case(LONG, "t", confirm="111")


@table(
    "given, wanted",
    {
        "a fresh baseline is enough": (asking(broken()), ""),
        "the base cannot be asked": (run(broken(), behind=1), ""),
        "an old baseline": (asking(broken(), case(BAD, "1"), behind=1), "a2"),
        "after two passes": (asking(broken(base="11"), behind=1), "a3"),
        "after one failure in two": (asking(broken(base="10"), behind=1), "a3"),
        "after one failure": (asking(broken(base="0"), behind=1), "a1"),
        "two failures settle it": (asking(broken(base="100"), behind=1), ""),
        "five trials do": (asking(broken(base="11110"), behind=1), ""),
        "the base lacks the case": (asking(broken(base=""), behind=1), ""),
        "not yet accused": (asking(case(LONG, "0"), behind=1), ""),
        "a shard cannot wait to hear of a new case": (asking(case(None, "0"), behind=1, **SHARD), "a2"),
        "accepted": (asking(case(BAD, "0"), behind=1, accept="a"), ""),
        "the branch answers for its past": (asking(broken(), behind=1, mode="record"), ""),
        "unless that was waived": (asking(case(LONG, NONE_OF_SIX), inherited="a", mode="record"), "a2"),
        "a new case": (asking(case(None, "000")), ""),
        "a case that main may have added": (asking(case(None, NONE_OF_SIX), behind=1, mode="record", accept="a"), "a2"),
        "every regression": (asking(*[broken()] * 6, behind=1), "a2 b2 c2 d2 e2 f2"),
        "a sample of a drop": (asking(*slipping(9), behind=1), "a2 b2 c2 d2 e2"),
        "a hang beside a regression": (asking(broken(), SLOW_ONCE, behind=1), "b2 a2"),
        "a hang": (asking(HANGING), "a2"),
        "a sample of many hangs": (asking(*[HANGING] * 6), "a2 b2 c2 d2 e2"),
        "a hang that main may have accepted": (asking(case(LONG, "t"), inherited="a"), "a2"),
        "a timeout after a forbidden call": (asking(critical(GOOD, "TTT")), ""),
        "timeouts that block nothing": (asking(SLOW_ONCE, SLOW_ONCE), ""),
        "a timeout in a blocked run": (asking(SLOW_ONCE, edits=(Edit("x", "", True),)), "a2"),
        "one about to be recorded": (asking(SLOW_ONCE, mode="record"), ""),
        "two about to be recorded": (asking(SLOW_ONCE, SLOW_ONCE, mode="record"), "a2 b2"),
        "two in a shard": (asking(SLOW_ONCE, SLOW_ONCE, **SHARD), "a2 b2"),
        "main hangs too": (asking(critical(BAD, "ttt", fails_by=("hang",))), ""),
        "it has always failed": (asking(case(BAD, "0")), ""),
        "main may have mended it since": (asking(case(BAD, "0"), behind=1), "a2"),
        "it used to work": (asking(broken_on_main("0")), "a2"),
        "it used to and passes at times": (asking(broken_on_main("01")), ""),
        "it only timed out": (asking(case(BAD, "0", fails_by=("timeout",))), "a2"),
        "blocked for something else": (asking(broken_on_main("0"), broken()), ""),
        "blocked on the branch": (asking(broken_on_main("0"), broken(), mode="record"), "a2"),
        "blocked for that": (asking(broken_on_main("ffff")), "a2"),
    },
)
def test_controls_wanted(given, wanted):
    controls = [request for request in plan(given) if request.purpose == "control"]
    assert asked(controls).removeprefix("control ") == wanted


@pytest.mark.parametrize("there, status", [("0", "passed"), ("1", "blocked")])
def test_after_an_unrecorded_waiver_the_base_is_the_reference(there, status):
    given = run(*[case(LONG)] * 12, inherited="a")
    assert play(given, {"a": there}, why_not_clear="it differs", a="0").verdict.status == status
    assert play(given, {"a": there}, why_not_clear="it differs", a="0", b="0").verdict.status == "blocked"


def test_controls_add_up():
    given = run(broken(base="1t"), broken(), broken(), base_calls=2)
    after = with_controls(given, {"a": trials("11tT0"), "b": ()})
    assert [case.control for case in after.cases] == [Control(3, 7, 2), Control(), None]
    assert after.base_calls == 7


def test_a_base_that_can_say_no_more_takes_back_what_it_said():
    assert with_controls(run(broken(base="11")), {"a": ()}).cases[0].control == Control()


@table(
    "first, settings, outcomes",
    {
        "the base times out twice": (case(GOOD, "t", base="tt"), {}, "e peffp"),
        "once": (case(GOOD, "t", base="t0"), {}, "f pfffp"),
        "twice in a long duel": (case(GOOD, "t", base="tt" + "1" * 10), {}, "f pfffp"),
        "it timed out on the baseline too": (case(BAD, "t", base="tt", fails_by=("timeout",)), {}, "f pfffp"),
        "the hang was accepted": (case(GOOD, "t", base="tt"), {"inherited": "a"}, "f pfffp"),
        "it is new": (case(None, "t", base="tt"), {}, "f pfffp"),
    },
)
def test_a_slow_hour_sets_aside_mere_timeouts(first, settings, outcomes):
    after = without_slow_hour(run(first, case(GOOD, "1tT01"), **settings))
    assert " ".join("".join(trial.outcome[0] for trial in case.attempts) for case in after.cases) == outcomes


def test_a_slow_hour_does_not_excuse_a_case_that_the_base_finishes():
    given = run(case(GOOD, "t", base="tt"), case(GOOD, "t", base=GOOD), behind=1)
    slow, hanging = without_slow_hour(given).cases
    assert hanging == given.cases[1]
    (trial,) = slow.attempts
    assert (trial.failure_reason, [check.outcome for check in trial.checks]) == (None, ["error"])
    assert trial.message.endswith("the provider or the machine is slow, or an unrecorded change hangs")


def unrun(now, base=None, **fields):
    """A case with no stored record. `base` are its trials on the base commit so far."""
    example = {"example": TRIALS[max(base, key="1".__eq__)]} if base else {}
    return case("", now, pending=True, base=base, **example | fields)


def against(*cases, **settings):
    return run(*cases, live=True, can_ask_base=True, **{"gate": {"budget": 1}} | settings)


def leaving(**fields):
    return (Edit("gone", "", earlier="gone", **{"awaits_base": True} | fields),)


@table(
    "given, wanted",
    {
        "all pass": (against(unrun("1"), unrun("1")), ""),
        "a failure": (against(unrun("0"), unrun("1"), case(None, "0")), "a2"),
        "it passed twice there": (against(unrun("0", "11"), unrun("1")), "a4"),
        "an accepted failure may be a collapse": (against(unrun("0"), unrun("1"), accept="a"), "a2"),
        "a critical one is explained": (against(unrun("fffff", severity="critical"), unrun("1")), "a2"),
        "a removal": (against(unrun("1"), edits=leaving()), "gone2"),
        "a removal that is guarded anyway": (against(unrun("1"), edits=leaving(guarded=True, awaits_base=False)), ""),
        "nothing passes there yet": (against(unrun("0", "00"), unrun("1"), unrun("1")), "b2"),
        "a third witness": (against(*[unrun("1", "00")] * 2, unrun("1")), "c2"),
        "but no fourth": (against(*[unrun("1", "00")] * 3, unrun("1")), ""),
    },
)
def test_which_cases_a_base_without_a_baseline_runs(given, wanted):
    assert (
        asked([request for request in plan(given) if request.purpose == "control"]).removeprefix("control ") == wanted
    )


@table(
    "edits, there, status",
    {
        "a case that passed there": (leaving(), "1", "blocked"),
        "after a stumble": (leaving(), "01", "blocked"),
        "one that failed": (leaving(), "0", "passed"),
        "one that cannot be judged": (leaving(), "e", "blocked"),
        "a mock that it calls": (leaving(mocks=("refund",)), "r", "blocked"),
        "a mock that it does not": (leaving(mocks=("refund",)), "1", "passed"),
    },
)
def test_whether_an_edit_is_guarded_rests_on_the_base(edits, there, status):
    kinds = TRIALS | {"r": replace(TRIALS["1"], tools=("refund",))}
    assert play(against(unrun(""), edits=edits), {"gone": there}, kinds).verdict.status == status


@table(
    "here, there, status",
    {
        "broken here": ("0", "1", "blocked"),
        "broken on both": ("0", "0", "passed"),
        "a flake": ("01", "1", "passed"),
        "half broken": ("001" * 40, "1", "blocked"),
        "the base cannot be judged": ("01", "e", "inconclusive"),
        "it only times out on both": ("t", "t", "inconclusive"),
    },
)
def test_with_no_baseline_the_base_is_the_reference(here, there, status):
    assert play(against(*[unrun("")] * 5), {"a": there}, a=here).verdict.status == status


@table("given", {"a failure": against(unrun("0"), unrun("1")), "a removal": against(unrun("1"), edits=leaving())})
def test_what_the_base_has_not_run_is_never_green(given):
    assert decide(replace(given, can_ask_base=False)).verdict.status == "inconclusive"


def test_a_case_is_edited_if_the_base_calls_a_mock_that_changed():
    given = against(unrun("0", other_mocks=("refund",)), unrun("0", other_mocks=("refund",)))
    after = with_controls(given, {"a": trials("1", tools=("refund",)), "b": trials("1", tools=("search",))})
    assert [case.before.edited for case in after.cases] == [True, False]


NOTHING_PASSES = "nothing passes there: wrong answer"
WITNESS = unrun("1", "11")


@table(
    "given, reason",
    {
        "nothing to compare": (against(case(None, "0"), unrun("", "00")), None),
        "it works": (against(unrun("0", "00"), WITNESS), None),
        "it crashes where this does not": (
            against(unrun("0", "xx"), WITNESS),
            "`a` does not get as far there: it raised",
        ),
        "both crash": (against(unrun("x", "xx"), WITNESS), None),
        "this mends the crash": (against(unrun("1", "xx"), WITNESS), None),
        "nothing passes": (against(unrun("0", "0x")), NOTHING_PASSES),
        "picked cases that fail on both": (against(unrun("0", "00"), partial=True), None),
        "such a shard": (against(unrun("0", "00"), **SHARD), None),
        "picked cases that pass here": (against(unrun("1", "00"), partial=True), NOTHING_PASSES),
    },
)
def test_a_base_that_cannot_work_here_is_distrusted(given, reason):
    assert reason_to_distrust(given) == reason


@pytest.mark.parametrize(
    "there, here, is_distrusted",
    [
        ("ModuleNotFoundError: prompts", "ValueError", True),
        ("ModuleNotFoundError: prompts", "ModuleNotFoundError: prompts", False),
        ("ValueError", "ModuleNotFoundError: prompts", False),
        *(
            (missing, "", True)
            for missing in ("No such file", "ENOENT", "FileNotFoundError", "ImportError", "Cannot find module")
        ),
    ],
)
def test_a_base_that_alone_misses_something_is_distrusted(there, here, is_distrusted):
    def crash(words):
        trial = grade(case_of(max_tool_calls=0), Trace((), Failure("exception", detail=words)))
        return replace(trial, message="It is shortened, or worded otherwise.")

    crashing = replace(unrun("", "xx", example=crash(there)), attempts=(crash(here),))
    assert bool(reason_to_distrust(against(crashing, WITNESS))) == is_distrusted


@table(
    "given, name",
    {
        "failing on both": (against(unrun("0", "00"), WITNESS), "a"),
        "passing there at times": (against(unrun("0", "010"), WITNESS), None),
        "passing here": (against(unrun("1", "00"), WITNESS), None),
        "accepted": (against(unrun("0", "00"), WITNESS, accept="a"), None),
        "removed as a failing case": (against(WITNESS, edits=leaving(control=Control(0, 2))), "gone"),
        "its removal is guarded anyway": (against(WITNESS, edits=leaving(control=Control(0, 2), guarded=True)), None),
    },
)
def test_a_base_that_lacks_a_file_excuses_no_failure(given, name):
    reason = name and f"`{name}` fails there, but may not have had a fair chance"
    assert reason_to_distrust(given, lacks=["data.db"]) == reason
