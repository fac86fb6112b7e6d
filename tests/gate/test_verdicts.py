"""Planning trials, and the report that comes of them: verdict, cases, notes, figures and merged shards."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from eval_core.errors import UsageError
from eval_core.gate.decide import decide
from eval_core.gate.plan import plan
from eval_core.gate.shards import belongs_to, merge
from eval_core.model.case import Triage
from eval_core.model.policy import Policy
from eval_core.model.report import Capability, Summary
from eval_core.model.run import Cost, Edit, Obstacle, OpenRegression, Regrading, Shard
from eval_core.model.tally import Tally
from eval_core.model.trial import Excerpt
from tests.gate.builders import (
    BAD,
    EXPIRED,
    GOOD,
    HELD,
    LONG,
    NOW,
    SHARD,
    accepting,
    asked,
    broken,
    broken_on_main,
    case,
    critical,
    first_finding,
    halved,
    passing,
    recording,
    run,
    slipping,
    table,
    trials,
)

LOST = case(LONG, "0")


@table(
    "given, requests",
    {
        "a pull request": (run(case(GOOD), case(), critical(GOOD), case(GOOD, skip="later")), "round a1 b1 c5"),
        "a case's own trials": (run(case(GOOD, "1", min_trials=4), critical(GOOD, min_trials=2)), "round a3 b5"),
        "the run's own": (run(case(GOOD), case(GOOD, min_trials=4), least_trials=2), "round a2 b4"),
        "a recording": (
            recording(case(GOOD), case(), case(GOOD, edited=True), case(quarantine=HELD)),
            "round a1 b6 c6 d1",
        ),
        "a release": (run(case(GOOD), mode="release"), "round a6"),
        "all passed": (run(*passing(2), case(BAD, "1")), ""),
        "an outage is not tried again": (run(critical(GOOD, "e"), case(GOOD, "0", confirm="e")), ""),
        "a collapse under a waiver is run again": (run(LOST, LOST, accept="suite"), "round a2 b2"),
        "merged shards cannot be": (run(*[broken()] * 4, accept="suite", sharded=True), ""),
        "a blocked pull request stops": (run(broken(), LOST), ""),
        "a recording follows up a fix": (recording(case(BAD, "1")), "confirm a1"),
        "a regression restarts its record": (recording(broken(), *passing(2)), "sample a6"),
        "a drop restarts every record": (
            recording(*[case(LONG, "0", duel="10")] * 9, case(BAD, "1")),
            "sample a6 b6 c6 d6 e6 f6 g6 h6 i6 j6",
        ),
        "two rules share a follow up": (
            run(case(None, "0"), gate={"max_failures": {"medium": 0}}),
            "confirm a2",
        ),
        "two rules share a round": (run(case(None, "01"), gate={"min_pass_rate": {"suite": 0.6}}), "round a1"),
    },
)
def test_the_next_trials(given, requests):
    assert asked(plan(replace(given, policy=replace(given.policy, budget=1)))) == requests


@table(
    "given, purposes",
    {
        "a blocked recording goes on": (recording(broken(), LOST, *passing(9)), {"duel"}),
        "cases come before rounds": (run(LOST, *passing(9), gate={"min_pass_rate": 0.95}), {"search"}),
        "rules and the search share a wave": (run(LOST, case(None, "0"), *passing(9)), {"search", "confirm"}),
    },
)
def test_what_shares_a_wave(given, purposes):
    assert {request.purpose for request in plan(given)} == purposes


CANCELLED = (Obstacle("cancelled"),)
UNJUDGED = "inconclusive: 1 case could not be judged (`a`):"
ALLOW = {"new_failures": "allow"}


@table(
    "given, verdict",
    {
        "clean": (run(*passing(2)), "passed: "),
        "failing as before": (run(case(BAD, "0")), "passed: "),
        "a regression": (run(broken(), LOST), "blocked: 1 case regressed: `a`"),
        "an outage": (run(case(GOOD, "1e"), LOST), f"{UNJUDGED} outage"),
        "an outage in quarantine": (run(case(GOOD, "e", quarantine=HELD), *passing(1)), "passed: "),
        "not run in quarantine": (run(case(GOOD, quarantine=HELD), *passing(1)), "passed: "),
        "both": (
            run(case(GOOD, "e"), broken()),
            "blocked: 1 case regressed: `b`; 1 case could not be judged (`a`): outage",
        ),
        "too few rounds": (run(critical(GOOD, "11")), f"{UNJUDGED} more trials are needed, from `goldgate run`"),
        "an unconfirmed failure": (run(LOST), f"{UNJUDGED} more trials are needed, from `goldgate run`"),
        "stale traces": (
            run(case(GOOD, regrading=Regrading(needs_run="stale"))),
            f"{UNJUDGED} stale; use `goldgate run`",
        ),
        "stale for two reasons, beside too few rounds": (
            run(*(case(GOOD, regrading=Regrading(needs_run=why)) for why in "xy"), critical(GOOD, "11")),
            "inconclusive: 2 cases could not be judged (`a`, `b`): their saved traces will not do; use `goldgate run`; "
            "1 case could not be judged (`c`): more trials are needed, from `goldgate run`",
        ),
        "cancelled": (run(case(GOOD), obstacles=CANCELLED), "inconclusive: cancelled"),
        "cancelled at the very end": (run(case(BAD, "x"), obstacles=CANCELLED), "inconclusive: cancelled"),
        "cancelled in an outage": (
            run(case(GOOD, "e"), obstacles=CANCELLED),
            "inconclusive: cancelled; 1 case could not be judged (`a`): outage",
        ),
        "nothing to judge": (run(case(GOOD, "e", quarantine=HELD)), "inconclusive: no case could be judged"),
        "all skipped": (run(case(GOOD, skip="later")), "inconclusive: no case could be judged"),
        "an empty shard": (run(**SHARD), "passed: "),
        "no answer": (
            run(case(None, "xt"), case(BAD, "0", quarantine=HELD), gate=ALLOW),
            "inconclusive: the agent gave no answer in any trial",
        ),
        "some answer": (run(case(None, "x0"), gate=ALLOW), "passed: "),
        "no answer and blocked": (run(case(None, "xxx")), "blocked: 1 new case never passed: `a`"),
        "nothing to record": (
            recording(case(BAD, "0")),
            "inconclusive: nothing passed, so this run cannot be a baseline",
        ),
    },
)
def test_the_verdict(given, verdict):
    found = decide(given).verdict
    assert f"{found.status}: {'; '.join(found.reasons)}" == verdict


def test_a_rules_doubt_is_never_green():
    assert decide(run(broken(), *passing(2), inherited="a")).verdict.status == "inconclusive"


@table(
    "given, broad_drop, collapsed",
    {
        "a regression": (run(broken(), *passing(2)), False, False),
        "a drop": (run(*slipping(9), *passing(9)), True, False),
        "a collapse": (run(*slipping(9)), True, True),
        "main's collapse": (run(broken_on_main("0")), False, False),
    },
)
def test_a_report_says_how_wide_the_damage_is(given, broad_drop, collapsed):
    report = decide(given)
    assert (report.broad_drop, report.collapsed) == (broad_drop, collapsed)


@table(
    "first, settings, result",
    {
        "passing": (case(GOOD, "1"), {}, "passed unchanged"),
        "flaky": (case(GOOD, "0", confirm="1"), {}, "flaky unchanged"),
        "an outage": (case(GOOD, "1e"), {}, "error unchanged"),
        "not run": (case(GOOD), {}, "error unchanged"),
        "skipped": (case(GOOD, skip="later"), {}, "skipped unchanged"),
        "new and skipped": (case(skip="later"), {}, "skipped new"),
        "new": (case(None, "1"), {}, "passed new"),
        "edited": (case(GOOD, "1", edited=True), {}, "passed edited"),
        "unconfirmed": (LOST, {}, "failed suspect"),
        "regressed": (broken(), {}, "failed regressed blocks"),
        "regressed with a pass": (halved(), {}, "failed regressed blocks"),
        "regressed from unreliable": (case("110" * 6, "0" * 10, duel="0" * 10), {}, "failed regressed blocks"),
        "failing as before": (case(BAD, "0"), {}, "failed unchanged"),
        "accepted": (LOST, {"accept": "a"}, "failed accepted"),
        "accepted and flaky": (case(GOOD, "01"), {"accept": "a"}, "flaky unchanged"),
        "accepted earlier": (broken(base="00"), {"inherited": "a"}, "failed accepted"),
        "perhaps main's": (broken(base="00"), {"behind": 1}, "failed suspect"),
        "critical": (critical(GOOD, "1f1"), {}, "failed regressed blocks"),
        "critical, with a slip": (critical(GOOD, "101"), {}, "flaky unchanged"),
        "critical and flaky before": (critical("11110", "1f1"), {}, "failed unchanged blocks"),
        "critical despite an outage": (critical(GOOD, "fe"), {}, "failed regressed blocks"),
        "quarantined": (critical(GOOD, "000", quarantine=HELD), {"accept": "a"}, "failed unchanged quarantined"),
        "not run and accepted": (case(GOOD), {"accept": "a"}, "error unchanged"),
        "a first pass": (case(BAD, "1"), {}, "passed fixed"),
        "a pass of an unreliable case": (case("10000", "1"), {}, "passed unchanged"),
        "a first pass among failures": (case(BAD, "10"), {}, "flaky unchanged"),
        "a first pass with no record": (case("", "1"), {}, "passed unchanged"),
        "a proven fix": (case("10000", "1" * 9), {"mode": "record"}, "passed fixed"),
    },
)
def test_a_cases_status_and_change(first, settings, result):
    found = decide(run(first, *passing(2), **settings)).cases[0]
    flags = [flag for flag in ("blocks", "quarantined") if getattr(found, flag)]
    assert " ".join([found.status, found.change, *flags]) == result


@table(
    "first, counts",
    {
        "whatever its name": (case(GOOD, "0xx"), (0, 3, Tally(0, 3), "exception")),
        "its commonest reason": (case(GOOD, "x0", confirm="0e"), (0, 3, Tally(0, 2), "wrong_output")),
        "flaky": (case(GOOD, "0", confirm="1"), (1, 2, Tally(0, 1), None)),
        "a lone follow up is no round": (case(GOOD, confirm="1"), (1, 1, Tally(), None)),
        "samples count overall": (case(GOOD, "1", sample="11", duel="1"), (4, 4, Tally(1, 1), None)),
        "skipped": (case(GOOD, skip="later"), (0, 0, Tally(), None)),
    },
)
def test_a_cases_counts(first, counts):
    found = decide(run(first)).cases[0]
    assert (found.passes, found.trials, found.rounds, found.failure_reason) == counts


@table(
    "first, explanation",
    {
        "passing": (case(GOOD, "1"), ""),
        "fixed": (case(BAD, "1"), "passed 0 of 5 on the baseline, 1 of 1 here"),
        "new": (case(None, "x00"), "passed 0 of 3: wrong answer"),
        "an outage": (case(None, "00e1"), "passed 1 of 3: outage"),
        "only an outage": (case(GOOD, "e"), "outage"),
        "not run": (case(GOOD), "not run"),
        "stale": (case(GOOD, regrading=Regrading(needs_run="stale")), "stale"),
        "regraded": (
            case(GOOD, "11", regrading=Regrading(Tally(1, 2), 1)),
            "passed 1 of 2 as saved, 2 of 2 with today's checks",
        ),
        "regraded alike": (case(GOOD, "1", regrading=Regrading(Tally(1, 1))), ""),
        "the base was asked": (
            broken(base="11110"),
            "passed 20 of 20 on the baseline, 0 of 8 here, and the base commit 4 of 5 just now: wrong answer",
        ),
    },
)
def test_a_cases_explanation(first, explanation):
    assert decide(run(first)).cases[0].explanation == explanation


def aged(days):
    return run(*passing(1), known={"created": NOW - timedelta(days=days)})


def owing(*regressions):
    return run(broken_on_main("0"), known={"open_regressions": regressions})


TEN = ", ".join(f"`{name}`" for name in "abcdefghij")


@table(
    "given, note",
    {
        "recorded": (recording(*passing(1)), ""),
        "not recorded": (recording(case(GOOD, "e")), "This run was not recorded, so it cannot be a baseline."),
        "a shard": (recording(*passing(1), **SHARD), ""),
        "a collapse": (run(broken()), "The base commit could not show whether this is drift: it differs."),
        "29 days": (aged(29), ""),
        "30 days": (aged(30), "The baseline is 30 days old, and the model may have drifted since. Record a new one."),
        "an open regression": (
            owing(OpenRegression("a", 1)),
            "Regressed before this change, and not yet fixed or accepted: `a`.",
        ),
        "many of them": (
            run(
                *[broken_on_main("0")] * 11,
                known={"open_regressions": tuple(OpenRegression(name, 1) for name in "abcdefghijk")},
            ),
            f"Regressed before this change, and not yet fixed or accepted: {TEN} and 1 more.",
        ),
        "an open drop": (
            owing(OpenRegression("suite", 0.9, "0123456789")),
            "The pass rate fell from 90% at `0123456`, and that is not yet accepted.",
        ),
        "of no commit": (
            owing(OpenRegression("suite", 0.9)),
            "The pass rate fell from 90%, and that is not yet accepted.",
        ),
        "expired": (
            run(*[case(GOOD, "1", quarantine=EXPIRED)] * 11),
            f"Quarantine has expired, so these count again: {TEN} and 1 more.",
        ),
        "held or skipped": (run(case(GOOD, "1", quarantine=HELD), case(quarantine=EXPIRED, skip="later")), ""),
        "a misspelt entry": (run(*passing(1), accept="typo"), "These `accept` entries name no case: `typo`."),
        "many": (
            run(case(GOOD, "1", name="z"), accept="a b c d e f g h i j k"),
            f"These `accept` entries name no case: {TEN} and 1 more.",
        ),
        "in part of a suite": (run(*passing(1), accept="typo", suite_size=2), ""),
        "entries that name something": (
            run(case(GOOD, "1", calls=("tool",)), edits=(Edit("gone", ""),), accept="a gate suite release gone tool"),
            "",
        ),
    },
)
def test_notes(given, note):
    assert " ".join(decide(given).verdict.notes) == note


def test_the_summary():
    triage = Triage("prompt")
    cases = [
        case("1100", "11", capability="pay", triage=triage),
        case(GOOD, "01", confirm="1", capability="pay"),
        case(BAD, "xx", triage=triage),
        case(None, "00"),
        case(None, "00", capability="find"),
        case("1", "e", capability="idle"),
        case(BAD, skip="later", capability="pay"),
    ]
    assert decide(run(*cases, base_calls=4)).summary == Summary(
        total=7,
        passed=1,
        failed=3,
        flaky=1,
        errors=1,
        skipped=1,
        completion_rate=0.3,
        interval=(0.0726, 0.7012),
        pass_k={1: 0.3, 2: 0.2},
        failure_reasons={"wrong_output": 2, "exception": 1},
        triage={"prompt": 1},
        capabilities={
            "pay": Capability(2, 1, 0.75, 0.75),
            "find": Capability(1, 0, 0),
            "idle": Capability(1, 0, None, 1, 1),
        },
        agent_calls=16,
        retries=0,
        cost=Cost(),
        rate_before=0.5,
    )


def test_a_base_that_ran_only_some_cases_gives_no_rate():
    assert decide(run(case(GOOD, "1"), case("", "1", pending=True))).summary.rate_before is None


def test_the_cost_is_of_one_round_and_a_new_case_counts_on_both_sides():
    dear, cheap = Excerpt(seconds=3.0004, tool_calls=4, tokens=50), Excerpt(seconds=1, tool_calls=1)
    attempts = (*trials("1e", trace=dear, retries=1), *trials("1", "confirm", trace=dear), *trials("1", trace=cheap))
    old, new = (
        replace(case(GOOD, cost=Cost(1, 1, 1)), attempts=attempts),
        replace(case(), attempts=trials("11", trace=dear)),
    )
    summary = decide(run(old, new)).summary
    assert (summary.cost, summary.cost_before) == (Cost(5.001, 6.5, 75), Cost(4, 5, 51))
    assert (summary.retries, summary.agent_calls) == (2, 8)


def test_a_case_stays_in_its_shard_from_one_version_to_the_next():
    homes = {name: [index for index in (1, 2, 3) if belongs_to(name, Shard(index, 3))] for name in ("a", "b", "g")}
    assert homes == {"a": [1], "b": [3], "g": [2]}


def shard(index, count=2, **fields):
    whole = run(*passing(4), commit="abc", shard=Shard(index, count), sharded=True)
    return decide(replace(whole, **{"cases": whole.cases[index - 1 :: count]} | fields))


def test_shards_merge_in_the_suites_order():
    merged = merge([shard(2, seconds=2, base_calls=1), shard(1, seconds=3, base_calls=2)])
    assert [case.name for case in merged.cases] == list("abcd")
    assert (merged.shard, merged.sharded, merged.seconds, merged.base_calls) == (None, True, 3, 3)
    assert decide(merged).verdict.status == "passed"


def test_missing_shards_leave_the_run_inconclusive():
    verdict = decide(merge([shard(2, 4, obstacles=CANCELLED), shard(3, 4, obstacles=CANCELLED)])).verdict
    assert (verdict.status, verdict.reasons) == ("inconclusive", ("2 shards of 4 left no report: 1, 4", "cancelled"))


def test_a_shard_that_could_not_start_loses_no_baseline():
    assert merge([shard(1, baseline=None, obstacles=CANCELLED), shard(2)]).baseline == shard(2).baseline


def test_a_whole_report_merges_to_its_own_run():
    report = decide(run(broken(), *passing(1)))
    assert decide(merge([report])) == report


@table(
    "other, aspects",
    {
        "commit": (shard(2, commit="def"), "commit"),
        "sources": (shard(2, sources="edited"), "code or cases"),
        "count": (shard(2, 3), "number of shards"),
        "no shard": (shard(2, shard=None), "number of shards"),
        "name": (shard(2, suite_name="other"), "suite"),
        "size": (shard(2, suite_size=9), "suite"),
        "agent": (shard(2, harness="other"), "suite"),
        "policy": (shard(2, policy=Policy(min_pass_rate=1)), "suite"),
        "entries": (shard(2, accept=accepting("a")), "suite"),
        "mode": (shard(2, mode="record"), "options"),
        "two at once": (shard(2, commit="def", partial=True), "commit and options"),
    },
)
def test_shards_of_different_runs_do_not_merge(other, aspects):
    with pytest.raises(UsageError, match=rf"they differ in their {aspects}\. Run every shard again\.$"):
        merge([shard(1), other])


@table(
    "reports, message",
    {
        "twice": ([shard(1), shard(2), shard(2)], "Shard 2/2 was given twice. Give each shard's report once."),
        "whole runs": (
            [shard(1, shard=None)] * 2,
            "Only shards of one run can be merged. To compare two reports, give one as --baseline.",
        ),
    },
)
def test_other_reports_that_do_not_merge(reports, message):
    with pytest.raises(UsageError) as refusal:
        merge(reports)
    assert str(refusal.value) == message


def test_a_report_is_of_format_1_and_can_ask_no_base_commit():
    report = decide(run(*passing(1), can_ask_base=True))
    assert (report.format, report.can_ask_base) == (2, False)


def test_a_case_that_was_never_judged_has_not_failed():
    assert not first_finding(run(case(GOOD, "e"))).never_passed
