"""Telling noise and drift from change, and the arithmetic of a report's figures."""

import pytest
from msgspec.structs import replace

from eval_core.gate.controls import with_duels
from eval_core.gate.decide import decide
from eval_core.gate.findings import examine
from eval_core.gate.hearings import hear
from eval_core.gate.plan import plan
from eval_core.gate.reference import is_reliable
from eval_core.gate.shards import belongs_to, merge
from eval_core.gate.statistics import mean_rate, pass_hat_k, wilson_interval
from eval_core.model.run import Shard
from eval_core.model.tally import Audit, Control, Record, Tally
from tests.gate.builders import GOOD, HELD, LONG, asked, case, play, recording, run, table, trials

SWITCHED = "it asks for another model"


def tally(letters):
    return Record(letters).tally


def suite(count=12, was=LONG, **settings):
    return run(*[case(was)] * count, **settings)


def in_turns(script, names="abcdefghijkl"):
    """Each case has the same script, begun at another place."""
    return {name: (script * 40)[place:] for place, name in enumerate(names)}


@pytest.mark.parametrize("passes, reliable", [(70, True), (69, False)])
def test_a_case_is_reliable_from_70_percent(passes, reliable):
    assert is_reliable(Tally(passes, 100)) == reliable


@table(
    "first, script, base, status",
    {
        "a break": (case(LONG), "0", None, "blocked"),
        "a break, with the base to ask": (case(LONG), "0", {}, "blocked"),
        "a break on a first record": (case(GOOD), "0", None, "blocked"),
        "a break of an unreliable case": (case("10" * 15), "0", {"a": "10" * 60}, "blocked"),
        "a fall to half": (case(LONG * 3), "01" * 60, None, "blocked"),
        "a fall to half on a first record, which the base lengthens": (case(GOOD), "001" * 40, {}, "blocked"),
        "a flake": (case(LONG), "01", {}, "passed"),
        "as unreliable as ever": (case("10" * 15), "01" * 60, None, "passed"),
        "edited and never passing": (case(LONG, edited=True), "0", None, "blocked"),
        "edited and harder": (case(LONG, edited=True), "001" * 40, None, "passed"),
        "quarantined": (case(LONG, quarantine=HELD), "0", {}, "passed"),
    },
)
def test_one_case(first, script, base, status):
    report = play(run(first, *[case(LONG)] * 11), base, a=script)
    assert report.verdict.status == status
    assert [case.name for case in report.cases if case.blocks] == ["a"] * (status == "blocked")
    assert not report.broad_drop


def test_a_certain_break_blocks_on_a_first_record_of_a_large_suite():
    report = play(suite(1000, GOOD), a="0")
    assert report.verdict.reasons == ("1 case regressed: `a`",)


@pytest.mark.parametrize("rounds, status", [("0" * 8, "blocked"), ("000", "inconclusive")])
def test_a_run_that_meets_its_baseline_afterwards(rounds, status):
    assert decide(run(case(GOOD, rounds), *[case(GOOD, "1")] * 5)).verdict.status == status


def test_the_verdict_explains_itself_by_counts():
    first = replace(case(LONG, "0", duel="0000001100"), control=Control(10, 10, pairs=10, lost=8, tied=2))
    assert decide(run(first, case(LONG, "1"))).cases[0].explanation == (
        "passed 20 of 20 on the baseline, 2 of 11 here; side by side just now, the base commit passed 10 of 10 and "
        "this change 2: wrong answer"
    )


WORSE, AS_BAD = in_turns("110"), in_turns("101")


@table(
    "base, why_not_clear, status, note",
    {
        "the change did it": ({}, "", "blocked", ""),
        "the provider did": (AS_BAD, "", "passed", "The provider or the environment has drifted"),
        "a variable did": (
            AS_BAD,
            SWITCHED,
            "blocked",
            f"The base commit could not show whether this is drift: {SWITCHED}.",
        ),
        "there is no base to ask": (None, "", "blocked", "The base commit was not run"),
    },
)
def test_a_suite_that_does_worse(base, why_not_clear, status, note):
    report = play(suite(), base, why_not_clear=why_not_clear, **WORSE)
    assert (report.verdict.status, report.broad_drop, report.drifted) == (
        status,
        status == "blocked",
        status == "passed",
    )
    assert [text[: len(note)] for text in report.verdict.notes] == [note] * bool(note)
    assert decide(merge([report])) == report


def test_a_capability_that_does_worse_is_named():
    given = run(*[case(LONG, capability="pay")] * 6, *[case(LONG, capability="find")] * 24)
    (reason,) = play(given, {}, **in_turns("110", "abcdef")).verdict.reasons
    assert reason.startswith(
        "the pass rate of `pay` fell across 6 cases; side by side just now, the base commit passed"
    )


def test_a_break_cannot_hide_in_drift():
    report = play(suite(), AS_BAD | {"a": "1"}, **WORSE | {"a": "0"})
    assert report.verdict.reasons == ("1 case regressed: `a`",)


@table("mode", {"a pull request": "check", "a push": "record"})
def test_a_collapse_on_both_commits_clears_nobody_and_stops_early(mode):
    dead = dict.fromkeys("abcdefghijkl", "0")
    report = play(run(*[case(LONG)] * 12, mode=mode), dead, **dead)
    assert (report.verdict.status, report.recorded, report.drifted) == ("inconclusive", False, False)
    assert report.verdict.reasons[0].startswith("over half of the pass rate is lost")
    assert report.base_calls <= 70


def test_a_collapse_clears_nobody_though_the_base_keeps_just_over_half():
    here, there = (dict.fromkeys("abcdefghijkl", script * 40) for script in ("0" + "10" * 4, "10"))
    assert play(suite(), there, **here).verdict.reasons[0].startswith("over half of the pass rate is lost")


@table(
    "here, there, status",
    {
        "main regressed": (WORSE, AS_BAD, "inconclusive"),
        "the change did": (WORSE, {}, "blocked"),
        "main halved a case and starts with luck": ({"a": "001" * 40}, {"a": "1111" + "001" * 40}, "inconclusive"),
        "the change halved it": ({"a": "001" * 40}, {}, "blocked"),
        "the change broke it": ({"a": "0"}, {}, "blocked"),
        "it takes a longer duel to show": (in_turns("110", "ab"), {}, "blocked"),
    },
)
def test_an_outdated_record_blames_only_a_change_that_does_worse_than_its_base(here, there, status):
    assert play(suite(behind=1), there, why_not_clear=SWITCHED, **here).verdict.status == status


def test_drift_counts_only_the_cases_that_do_worse_and_promises_nothing():
    dead = {"a": "0", "b": "0"}
    report = play(run(*[case(LONG)] * 12), dead, **dead)
    assert report.verdict.notes[0].startswith("The provider or the environment has drifted: 2 cases")
    assert report.reach is None


def test_drift_excuses_no_threshold():
    assert play(suite(gate={"min_pass_rate": 0.95}), AS_BAD, **WORSE).verdict.status == "blocked"


def test_a_case_that_fails_on_both_commits_has_drifted():
    report = play(suite(), {"a": "0"}, a="0")
    assert (report.verdict.status, report.cases[0].change) == ("passed", "drifted")


def test_drift_that_a_push_is_cleared_of_leaves_the_records_as_they_were():
    report = play(suite(mode="record"), AS_BAD, **WORSE)
    assert (report.recorded, report.drifted) == (True, True)
    assert {case.record for case in report.cases} == {Record(LONG)}


def test_a_base_that_cannot_be_judged_clears_nothing():
    report = play(suite(), {"a": "e"}, a="0")
    assert report.verdict.status == "blocked"
    assert report.verdict.notes == (
        "The base commit could not show whether this is drift: its trials could not be judged: outage.",
    )


def test_the_base_is_audited_before_it_is_duelled():
    given = run(case(LONG, "0", confirm="000"), case(LONG, "1"), can_ask_base=True)
    assert asked(plan(given)) == "audit a0"
    audited = replace(given, cases=(replace(given.cases[0], audit=Audit()), given.cases[1]))
    assert {(request.case, request.purpose, request.is_paired) for request in plan(audited)} == {("a", "duel", True)}


def test_pairs_add_up_and_one_with_an_error_is_no_pair():
    given = run(case(LONG))
    for ours, theirs in (("0011", "1101"), ("e00", "1e0")):
        given = with_duels(given, {"a": list(zip(trials(ours, "duel"), trials(theirs), strict=True))})
    assert given.cases[0].control == Control(4, 6, pairs=5, lost=2, won=1, tied=1)
    assert (len(given.cases[0].attempts), given.base_calls) == (7, 7)


@table(
    "given, calls",
    {
        "five a case in a small suite": (suite(), range(55, 61)),
        "a smaller budget": (suite(gate={"budget": 20}), range(18, 21)),
        "a budget under one round": (suite(gate={"budget": 1}), [12]),
        "named cases": (suite(2, suite_size=100, partial=True), [2]),
        "a shard has its share": (suite(suite_size=48, shard=Shard(1, 4), gate={"budget": 120}), range(27, 31)),
        "a case's own trials come on top": (run(case(LONG, min_trials=101), *[case(LONG)] * 11), range(155, 161)),
    },
)
def test_what_an_innocent_change_costs(given, calls):
    assert play(given, {}).summary.agent_calls in calls


@pytest.mark.parametrize("budget, ceiling", [(1, 200), (28, 224)])
def test_no_duel_goes_beyond_the_ceiling(budget, ceiling):
    never_splitting = in_turns("10")
    report = play(suite(gate={"budget": budget}), never_splitting, **never_splitting)
    assert ceiling - 2 <= report.summary.agent_calls <= ceiling


def test_a_suspicion_that_the_ceiling_cuts_short_is_neither_green_nor_recorded():
    spent = replace(case(LONG, "1"), attempts=trials("1") + trials("1" * 200, "search"))
    report = decide(recording(case(LONG, "0", confirm="000"), spent, gate={"budget": 1}))
    assert (report.verdict.status, report.recorded) == ("inconclusive", False)
    assert report.verdict.reasons == (
        "the trials ran out before a regression in `a` could be ruled out; run it again, or raise `gate.budget`",
    )


def in_shards(given, base, **scripts):
    def part(shard):
        cases = tuple(case for case in given.cases if belongs_to(case.name, shard))
        return play(replace(given, shard=shard, sharded=True, cases=cases), base, **scripts)

    return decide(merge([part(Shard(index, 3)) for index in (1, 2, 3)]))


@table(
    "base, scripts, status",
    {
        "unchanged": ({}, {"a": "01"}, "passed"),
        "a break": ({}, {"a": "0"}, "blocked"),
        "a drop": ({}, WORSE, "blocked"),
        "drift": (AS_BAD, WORSE, "passed"),
    },
)
def test_shards_come_to_the_same_verdict(base, scripts, status):
    assert in_shards(suite(), base, **scripts).verdict.status == status


def test_a_shard_needs_more_proof_than_a_whole_run():
    lost = replace(case(LONG, "0", duel="0" * 9, audit=Audit()), control=Control(9, 9, pairs=9, lost=9))
    whole = run(lost, case(LONG, "1"), can_ask_base=True)
    assert not plan(whole) and plan(replace(whole, shard=Shard(1, 8), sharded=True))


def test_an_unreliable_base_that_wins_the_duel_is_not_to_blame():
    lost = replace(case("10" * 15, "0", duel="0" * 20), control=Control(10, 20, pairs=20, lost=10))
    assert decide(run(lost, case(LONG, "1"), behind=1, had_base=True)).verdict.status == "blocked"


def test_a_merge_proves_what_no_shard_could():
    def lost_twice(name):
        return replace(case(LONG, "0", duel="100", name=name), control=Control(3, 3, pairs=3, lost=2, tied=1))

    merged = recording(*map(lost_twice, "abcdefgh"), sharded=True, shard_count=8, had_base=True)
    assert (decide(merged).verdict.status, decide(merged).recorded) == ("blocked", True)


def test_only_a_whole_run_that_passed_says_what_it_could_have_caught():
    reach = play(suite(40), {}).reach
    assert 0.5 < reach.caught < reach.caught_with_larger and reach.larger_budget > 100
    assert play(suite(), {}, a="0").reach is play(suite(partial=True), {}).reach is None


def test_every_case_weighs_the_same_in_a_rate():
    assert mean_rate([tally("1"), tally("0" * 9), Tally()]) == 0.5
    assert mean_rate([Tally(7, 10)] * 3) == 0.7
    assert mean_rate([Tally()]) is None


@pytest.mark.parametrize(
    "rate, cases, interval", [(0.8, 10, (0.4902, 0.9433)), (0, 10, (0, 0.2775)), (1, 10, (0.7225, 1)), (0, 0, (0, 1))]
)
def test_wilsons_interval(rate, cases, interval):
    assert wilson_interval(rate, cases) == interval


@pytest.mark.parametrize(
    "rounds, chances",
    [
        ([], {}),
        (["110", "1111", "1111", ""], {1: 0.888889, 2: 0.777778, 3: 0.666667}),
        ([LONG], dict.fromkeys(range(1, 9), 1)),
    ],
)
def test_pass_hat_k(rounds, chances):
    assert pass_hat_k([tally(letters) for letters in rounds]) == chances


def test_shards_that_each_lean_a_little_against_a_change_do_not_clear_it():
    def duelled(name, lost):
        control = Control(6, 6, pairs=6, lost=lost, tied=6 - lost)
        return replace(case(LONG, "0", duel="1" * (6 - lost) + "0" * lost, name=name, audit=Audit()), control=control)

    def leans(lost):
        cases = [duelled(name, int(number < lost)) for number, name in enumerate("abcdefgh")]
        merged = run(*cases, sharded=True, shard_count=8, had_base=True)
        return any(len(hearing.findings) == 8 for hearing in hear(merged, examine(merged), spends=False))

    assert (leans(lost=1), leans(lost=5)) == (False, True)
