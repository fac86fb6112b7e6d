"""Where two rules meet."""

import pytest
from msgspec.structs import replace

from eval_core.errors import UsageError
from eval_core.gate.decide import decide
from eval_core.gate.shards import merge
from eval_core.model.run import KnownTools, Shard
from eval_core.render.words import label
from tests.gate.builders import (
    BAD,
    GOOD,
    HELD,
    LONG,
    broken_on_main,
    case,
    critical,
    passing,
    play,
    recording,
    run,
)


def test_a_quarantined_case_with_no_trials_leaves_the_minimum_in_force():
    given = run(case(BAD, BAD), *[case(GOOD, GOOD)] * 2, case(GOOD, quarantine=HELD), gate={"min_pass_rate": 0.9})
    assert decide(given).verdict.status == "blocked"


def test_shards_of_different_baselines_do_not_merge():
    first = decide(run(*passing(1), shard=Shard(1, 2), sharded=True))
    with pytest.raises(UsageError, match="different baselines"):
        merge([first, replace(first, shard=Shard(2, 2), baseline=None)])


def test_a_quarantined_pass_does_not_make_a_first_baseline():
    report = play(recording(case(), case(quarantine=HELD), baseline=None), a="x")
    assert (report.verdict.status, report.recorded) == ("inconclusive", False)


def test_a_drop_with_no_one_culprit_is_put_to_the_base_commit():
    given = run(*[case(LONG, min_trials=3)] * 20, behind=1)
    worse = {each.name: "101" * 20 for each in given.cases}
    assert (
        play(given, dict.fromkeys(worse, "100"), why_not_clear="it differs", **worse).verdict.status == "inconclusive"
    )
    assert play(given, base={}, **worse).verdict.status == "blocked"


def test_one_flake_does_not_make_a_slow_hour_the_changes_fault():
    report = play(run(*[case(LONG)] * 20), **dict.fromkeys("abcdefghij", "t"), k="01")
    assert report.verdict.status == "inconclusive"
    assert "regressed" not in map(label, report.cases)


def test_the_last_good_record_is_not_recorded_as_todays():
    report = play(recording(broken_on_main(min_trials=3), case(GOOD)), a="f11f")
    assert report.cases[0].record.tally.rate < 0.7


@pytest.mark.parametrize(("script", "status"), [("0", "blocked"), ("001", "passed")])
def test_a_case_that_mostly_passed_is_followed_up_in_a_large_suite(script, status):
    assert play(run(case("11110"), *[case(GOOD)] * 200), a=script).verdict.status == status


@pytest.mark.parametrize(("calls", "status"), [(("repay",), "inconclusive"), (("repay", "refund"), "passed")])
def test_a_forbidden_tool_that_another_case_now_calls_by_a_new_name(calls, status):
    cases = critical(GOOD, GOOD, forbidden=("refund",)), case(GOOD, "1", calls=calls, tools=("refund",))
    given = run(*cases, tools=KnownTools(), known={"tools": KnownTools(called=("refund",))})
    assert decide(given).verdict.status == status


def test_an_accepted_critical_case_says_that_it_blocks():
    assert label(play(run(critical(GOOD), *passing(3), accept="a"), a="0").cases[0]) == "accepted, but blocks"
