"""What a recording run spends, and what it hands to the next."""

from datetime import timedelta

from msgspec.structs import replace

from eval_core.gate.decide import decide
from eval_core.gate.records import Memory, next_memory, next_record, sample_needed, trials_to_prove_a_fix
from eval_core.model.run import Obstacle, OpenRegression, Point
from eval_core.model.tally import Audit, Control, Record, Tally
from tests.gate.builders import (
    ALL_SIX,
    BAD,
    GOOD,
    HELD,
    LONG,
    NONE_OF_SIX,
    NOW,
    SHARD,
    broken,
    broken_on_main,
    case,
    critical,
    first_finding,
    halved,
    passing,
    play,
    recording,
    run,
    slipping,
    table,
)

WAIVED = case(LONG, NONE_OF_SIX, duel="0000")
LOST_THRICE = Control(3, 3, pairs=3, lost=3)
WRONG = ("expected_contains",)


def finding(first, **settings):
    return first_finding(recording(first, *passing(3), **settings))


SIXTY = " ".join("0" + "1" * 59)


@table(
    "was, script, history, calls",
    {
        "a first record": (None, "01", "011111", 6),
        "a later one adds a word": (ALL_SIX, "1", "111111 1", 1),
        "to the last 60": (SIXTY, "1", " ".join("1" * 60), 1),
        "a fix starts afresh": (NONE_OF_SIX, "1", ALL_SIX, 10),
        "a lucky pass does not": (NONE_OF_SIX, "110", "000000 1+--", 4),
    },
)
def test_a_record_and_its_cost(was, script, history, calls):
    result = play(recording(case(was), *[case(LONG)] * 11, gate={"budget": 1}), a=script).cases[0]
    assert (result.record, len(result.attempts)) == (Record(history), calls)


def test_every_trial_is_kept_but_only_rounds_give_a_rate():
    result = play(recording(case(LONG), case(LONG)), a="01").cases[0]
    assert result.trials > 2
    assert (result.record.tally, result.record.unbiased) == (
        Tally(19 + result.trials, 20 + result.trials),
        Tally(20, 21),
    )


@table(
    "scripts, histories, restarts",
    {
        "the named case": ({"a": "0"}, [NONE_OF_SIX, *[LONG] * 11], False),
        "or all": ({name: ("110" * 40)[place:] for place, name in enumerate("abcdefghijkl")}, None, True),
    },
)
def test_a_block_restarts_records(scripts, histories, restarts):
    report = play(recording(*[case(LONG)] * 12), {}, **scripts)
    assert (report.verdict.status, report.trend[-1].restarts) == ("blocked", restarts)
    if histories:
        assert [case.record.history.split()[0] for case in report.cases] == histories
    else:
        assert {case.record.tally for case in report.cases} == {Tally(4, 6)}


def test_a_recording_names_every_culprit():
    report = play(recording(*[case(LONG)] * 12), {"a": "0"}, why_not_clear="it differs", a="0", b="0", c="0")
    assert [case.name for case in report.cases if case.last_good] == list("abc")


def test_also_one_that_the_base_could_have_cleared():
    report = decide(
        recording(broken(), replace(case(LONG, "0", duel="000", audit=Audit()), control=LOST_THRICE), *passing(9))
    )
    assert report.verdict.reasons[0] == "2 cases regressed: `a`, `b`"


@table(
    "found, dropped, history",
    {
        "edited": (finding(case(LONG, "11000", edited=True)), False, "11000"),
        "accepted": (finding(case(LONG, "11000"), accept="a"), False, "11000"),
        "accepted by an unrecorded change": (finding(case(LONG, "11000"), inherited="a"), False, "11000"),
        "a release": (first_finding(run(case(LONG, GOOD), mode="release")), False, GOOD),
        "an outage is no trial": (finding(case(GOOD, "e1")), False, "11111 1"),
        "a broad drop": (finding(case(LONG, "1", sample="11000")), True, "11000"),
        "a drop with no sample": (finding(case(GOOD, "1")), True, "11111 1"),
        "but with trials enough": (finding(case(GOOD, "1", duel="11010")), True, "1++-+-"),
        "mended": (finding(case(BAD, "1111", sample=GOOD, last_good="0111")), False, "0111 11111"),
        "half mended": (finding(broken_on_main("1111", sample="11110")), False, "11110"),
        "one of format 1": (finding(case(Record(GOOD, Tally(2, 3)), "1")), False, "11111++- 1"),
        "thirty trials of a push at most": (finding(case(GOOD, "1" * 31)), False, "11111 " + "1" * 30),
    },
)
def test_the_next_record(found, dropped, history):
    assert next_record(found, dropped) == Record(history)


@table(
    "first, dropped, sample",
    {
        "unchanged": (case(GOOD, "1"), False, 0),
        "a drop": (case(GOOD, "1"), True, 6),
        "part of a sample": (broken(sample="00"), False, 4),
        "afresh already": (case(None, GOOD), True, 0),
        "quarantined": (case(GOOD, "0", quarantine=HELD), True, 0),
    },
)
def test_the_trials_that_a_record_needs(first, dropped, sample):
    assert sample_needed(finding(first), dropped) == sample


@table(
    "first, more",
    {
        "still failing": (case(BAD, "0"), 0),
        "a pass": (case(BAD, "1"), 1),
        "two": (case(BAD, "11"), 2),
        "four prove it": (case(BAD, "1111"), 0),
        "a failure ends it": (case(BAD, "1", confirm="0"), 0),
        "a coin takes more": (case("10" * 15, "1" * 4), 4),
        "reliable already": (case("11110", "1"), 0),
    },
)
def test_following_up_a_fix(first, more):
    assert trials_to_prove_a_fix(finding(first)) == more


@table(
    "found, situation, last_good",
    {
        "working": (finding(broken_on_main("1111", sample=GOOD)), "", None),
        "regressed": (finding(broken(sample=BAD)), "blocks", Record(LONG)),
        "in a drop": (finding(case(LONG, "0", sample=BAD)), "dropped", Record(LONG)),
        "unreliable before the drop": (finding(case("11000", "0", sample=BAD)), "dropped", None),
        "slipping": (finding(case("1110", "0")), "", None),
        "edited and never passing": (finding(case(GOOD, BAD, edited=True)), "", Record(GOOD)),
        "edited and harder": (finding(case(GOOD, "10000", edited=True)), "", None),
        "still broken": (finding(broken_on_main("0")), "", Record(LONG)),
        "accepted": (finding(broken_on_main(BAD), accept="a"), "", None),
        "accepted earlier": (finding(broken(sample=BAD, base="00"), inherited="a"), "", None),
        "broken since that": (finding(broken(sample=BAD, base=GOOD), inherited="a"), "blocks", Record(LONG)),
        "new and blocking": (finding(case(None, BAD)), "blocks", Record()),
        "new and allowed": (finding(case(None, BAD)), "", None),
        "blocking as ever": (finding(critical(BAD, "000")), "blocks", None),
    },
)
def test_the_last_good_record(found, situation, last_good):
    assert next_memory(found, situation == "dropped", situation == "blocks").last_good == last_good


@table(
    "first, fails_by",
    {
        "reliable": (case(LONG, "0"), ()),
        "added to": (case(BAD, "x", fails_by=WRONG), ("exception", *WRONG)),
        "edited": (case(BAD, "xxxxx", fails_by=WRONG, edited=True), ("exception",)),
        "regressed anew": (broken_on_main("ffff", duel="ffff", sample="ffffff"), ("forbidden_tools",)),
        "a timeout": (case(BAD, "t"), ("timeout",)),
        "while the base was quick": (case(LONG, "tttt", sample="0tttt", base=GOOD), (*WRONG, "hang")),
        "a known hang": (case(BAD, "t", fails_by=("hang",)), ("hang",)),
        "wrong while the base works": (broken(sample=BAD, base=GOOD), WRONG),
    },
)
def test_how_a_case_is_known_to_fail(first, fails_by):
    assert decide(recording(first)).cases[0].fails_by == fails_by


@table(
    "first, tools",
    {
        "reliable": (case(GOOD, "1", tools=("b",), calls=("a",)), ("a", "b")),
        "unreliable": (case(BAD, "0", tools=("b",), calls=("a",)), ("a", "b")),
        "edited": (case(GOOD, GOOD, tools=("b",), calls=("a",), edited=True), ("a",)),
    },
)
def test_the_tools_that_a_case_is_known_to_call(first, tools):
    assert decide(recording(first)).cases[0].tools == tools


@table("away", {"skipped": {"skip": "later"}, "quarantined": {"quarantine": HELD, "now": "0"}})
def test_a_case_comes_back_to_the_record_that_it_left(away):
    def memory(first):
        result = decide(recording(first, *passing(1))).cases[0]
        return Memory(result.record, result.last_good, result.fails_by, result.tools)

    assert memory(broken_on_main(tools=("t",), **away)) == Memory(Record(BAD), Record(LONG), WRONG, ("t",))
    assert memory(case(GOOD, edited=True, **away)) == memory(case("", **away)) == memory(case(**away)) == Memory()


@table(
    "given, recorded",
    {
        "complete": (recording(*passing(1)), True),
        "a check": (run(*passing(1)), False),
        "a release": (run(case(GOOD, ALL_SIX), mode="release"), True),
        "blocked": (recording(broken(sample=NONE_OF_SIX), *passing(1)), True),
        "blocked and lacking its sample": (recording(broken(), *passing(1)), False),
        "merged shards take none": (recording(broken(), *passing(1), sharded=True), True),
        "unsure whom to blame": (recording(WAIVED, *passing(2), inherited="a"), True),
        "an outage": (recording(case(GOOD, "e"), *passing(1)), False),
        "outages in quarantine": (recording(*[case(GOOD, "e", quarantine=HELD)] * 2, *passing(1)), True),
        "cancelled": (recording(*passing(1), obstacles=(Obstacle("cancelled"),)), False),
        "nothing passed": (recording(case(None, NONE_OF_SIX), baseline=None), False),
        "a shard": (recording(*passing(1), **SHARD), False),
        "regraded": (recording(*passing(1), regraded=True), False),
    },
)
def test_what_becomes_a_baseline(given, recorded):
    assert decide(given).recorded == recorded


def test_the_trend_holds_the_last_100_recorded_runs():
    trend = tuple(Point(NOW - timedelta(days=100 - day), 0.5) for day in range(100))
    settings = {"known": {"trend": trend}, "commit": "abc"}
    assert decide(recording(*passing(1), **settings)).trend == (*trend[1:], Point(NOW, 1, "abc"))
    assert decide(run(*passing(1), **settings)).trend == trend


def owing(what, *cases, rate=1, **settings):
    return run(*cases, known={"open_regressions": (OpenRegression(what, rate, "old"),)}, **settings)


@table(
    "given, still_open",
    {
        "failing": (owing("a", broken_on_main("0")), "a"),
        "passing here": (owing("a", broken_on_main("1")), ""),
        "one pass is no fix on the branch": (owing("a", broken_on_main("1", confirm="00"), mode="record"), "a"),
        "slipping again": (owing("a", case("0011111", "0", confirm="1"), mode="record"), "a"),
        "reliable again in time": (owing("a", case("0011111", "1"), mode="record"), ""),
        "fixed on the branch": (owing("a", broken_on_main("1111", sample=ALL_SIX), mode="record"), ""),
        "skipped": (owing("a", case(BAD, skip="later")), "a"),
        "removed": (owing("gone", *passing(1)), ""),
        "accepted": (owing("a", broken_on_main("0"), *passing(1), accept="a"), ""),
        "accepted earlier": (owing("a", broken_on_main("0"), *passing(1), inherited="suite"), ""),
        "a collapse is never accepted": (owing("a", broken_on_main("000"), accept="a"), "a"),
        "a release": (owing("a", broken_on_main(BAD), mode="release"), ""),
        "a rate within 2 points": (owing("suite", case("10", "10"), rate=0.52), ""),
        "a rate beyond them": (owing("suite", case("10", "10"), rate=0.521), "suite"),
        "nearly within them": (owing("suite", case("10", "10"), rate=0.519), ""),
        "part of a suite": (owing("suite", *passing(1), suite_size=2), "suite"),
    },
)
def test_a_regression_stays_listed_until_it_is_fixed_or_accepted(given, still_open):
    assert " ".join(regression.what for regression in decide(given).open_regressions) == still_open


def test_an_open_regression_follows_a_renamed_case():
    given = owing("a", broken_on_main("0"))
    renamed = replace(given, cases=(replace(given.cases[0], name="b"),))
    assert decide(renamed).open_regressions == (OpenRegression("b", 1, "old"),)


FALLEN = [*slipping(9, sample=NONE_OF_SIX), *[case(LONG, "1", sample=ALL_SIX)] * 11]


@table(
    "cases, settings, opened",
    {
        "a regression": ([halved(sample=NONE_OF_SIX), *passing(1)], {}, "a"),
        "a flake": ([case(LONG, "0", confirm="1" * 9)], {}, ""),
        "it always failed": ([case(BAD, "0"), *passing(1)], {}, ""),
        "accepted earlier": ([replace(WAIVED, control=Control(0, 2)), *passing(2)], {"inherited": "a"}, ""),
        "broken since that": ([replace(WAIVED, control=Control(5, 5)), *passing(2)], {"inherited": "a"}, "a"),
        "a drop": (FALLEN, {}, "suite"),
        "a drop that was accepted earlier": ([case(LONG, "110" * 2, duel="110" * 2)] * 9, {"inherited": "suite"}, ""),
    },
)
def test_what_a_recording_opens(cases, settings, opened):
    report = decide(recording(*cases, commit="new", **settings))
    assert report.recorded
    assert report.open_regressions == tuple(OpenRegression(what, 1, "new") for what in opened.split())


def test_a_new_case_that_blocked_stays_listed():
    assert decide(recording(case(None, NONE_OF_SIX), *passing(1))).open_regressions == (OpenRegression("a", 0),)


def test_a_pull_request_hands_nothing_on():
    result = decide(run(broken_on_main("0", calls=("t",)))).cases[0]
    assert (result.record, result.last_good, result.fails_by, result.tools) == (None, None, (), ())
