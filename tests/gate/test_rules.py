"""Each rule alone: whom it objects to, whom it doubts, and which trials it asks for."""

from msgspec.structs import replace

from eval_core.gate.rules import review
from eval_core.gate.rules.declines import broad_drop, expired_quarantines, hidden_by_timeouts, regressions
from eval_core.gate.rules.exam import guarded_edits, lost_in_regrading, new_failures, renamed_tools
from eval_core.gate.rules.thresholds import critical_failures, minimum_rates, other_failures
from eval_core.model.run import Edit, KnownTools, Regrading
from eval_core.model.tally import Tally
from tests.gate.builders import (
    BAD,
    EXPIRED,
    GOOD,
    HELD,
    LONG,
    SHARD,
    asked,
    broken,
    case,
    critical,
    halved,
    passing,
    quarantine,
    recording,
    run,
    slipping,
    standing,
    table,
)

CONTENT = ""
RECORD_MAIN = "run it again once the branch has recorded a baseline"


def opinion_of(rule, given):
    opinion = rule(standing(given))
    parts = [" ".join(["blocks", *objection.culprits]) for objection in opinion.objections]
    parts += [" ".join(["doubts", *doubt.culprits]) for doubt in opinion.doubts]
    return "; ".join(filter(None, [*parts, asked(opinion.requests)]))


def at_most(**limits):
    return {"max_failures": limits}


def high(now):
    return case(BAD, now, severity="high")


def hanging(**fields):
    return broken("t", **fields)


@table(
    "given, opinion",
    {
        "five passes": (run(critical(GOOD, GOOD)), CONTENT),
        "a slip": (run(critical(GOOD, "10111")), "confirm a25"),
        "a forbidden call": (run(critical(GOOD, "1f111")), "blocks a"),
        "failing on main too": (run(critical(BAD, BAD)), "blocks a"),
        "accepted": (run(critical(GOOD, "1f111"), accept="a"), "blocks a"),
        "an outage": (run(critical(GOOD, "1e1")), CONTENT),
        "on the last day of its quarantine": (run(critical(GOOD, BAD, quarantine=quarantine(0))), CONTENT),
        "on the day after": (run(critical(GOOD, BAD, quarantine=quarantine(-1))), "blocks a"),
        "skipped": (run(critical(GOOD, BAD, skip="later")), CONTENT),
        "at the limit": (run(critical(GOOD, BAD), gate=at_most(critical=1)), CONTENT),
        "over the limit": (run(critical(GOOD, BAD), critical(GOOD, "11f"), gate=at_most(critical=1)), "blocks a b"),
        "beside another limit": (run(critical(GOOD, BAD), high("000"), gate=at_most(high=0)), "blocks a"),
    },
)
def test_critical_failures(given, opinion):
    assert opinion_of(critical_failures, given) == opinion


@table(
    "given, opinion",
    {
        "no limit": (run(high("000"), critical(GOOD, "000")), CONTENT),
        "at the limit": (run(high("000"), gate=at_most(high=1)), CONTENT),
        "over the limit": (run(high("000"), high("000"), high("0"), gate=at_most(high=1)), "blocks a b"),
        "unconfirmed": (run(high("000"), high("00"), high("0"), gate=at_most(high=1)), "confirm b1 c2"),
        "too few to matter": (run(high("0"), case(BAD, "0"), gate=at_most(high=1)), CONTENT),
        "too few in this shard": (run(high("0"), gate=at_most(high=1), **SHARD), "confirm a2"),
        "flaky": (run(high("01"), high("0001"), gate=at_most(high=0)), CONTENT),
        "regressed though it passed once": (
            run(halved(severity="high"), high("0"), gate=at_most(high=1)),
            "confirm b2",
        ),
        "two severities": (run(high("000"), case(BAD, "000"), gate=at_most(high=0, medium=0)), "blocks a; blocks b"),
        "two unconfirmed": (run(high("0"), case(BAD, "0"), gate=at_most(high=0, medium=0)), "confirm a2 b2"),
        "quarantined": (run(case(BAD, "000", quarantine=HELD), gate=at_most(medium=0)), CONTENT),
    },
)
def test_other_failures(given, opinion):
    assert opinion_of(other_failures, given) == opinion


def rated(minimum, *rounds, **settings):
    cases = [case(None, now) if isinstance(now, str) else now for now in rounds]
    return run(*cases, gate={"min_pass_rate": minimum}, **settings)


BILLING = case(None, "00000", capability="billing")


@table(
    "given, opinion",
    {
        "exactly the minimum": (rated(0.5, "1", "0"), CONTENT),
        "a near miss": (rated(0.6, "1", "0"), "round a1 b1"),
        "after three more rounds": (rated(0.6, "1111", "0000"), "round a1 b1"),
        "after four": (rated(0.6, "11111", "00000"), "blocks b"),
        "just within reach of luck": (
            rated(0.8, "1", "0", "0", "0", "0", "1", "0", "1"),
            "round a1 b1 c1 d1 e1 f1 g1 h1",
        ),
        "just beyond it": (rated(0.81, "1", "0", "0", "0", "0", "1", "0", "1"), "blocks b c d e g"),
        "a near miss of a high minimum": (
            rated(0.93, *["1"] * 16, *["0"] * 5),
            "round " + " ".join(f"{name}1" for name in "abcdefghijklmnopqrstu"),
        ),
        "a far one": (rated(0.99, *["1"] * 16, *["0"] * 5), "blocks q r s t u"),
        "merged shards can run no more": (rated(0.6, "1", "0", sharded=True), "blocks b"),
        "a shard": (rated(1, "00000", **SHARD), CONTENT),
        "part of a suite": (rated(1, "00000", partial=True), CONTENT),
        "before every case has run": (rated(1, "00000", ""), CONTENT),
        "an outage": (rated(1, "00000", "e"), CONTENT),
        "confirming trials give no rate": (rated(0.5, case(None, "0", confirm="111"), sharded=True), "blocks a"),
        "quarantined": (rated(1, "1", case(None, "0", quarantine=HELD)), CONTENT),
        "a capability": (rated({"suite": 0.3, "billing": 0.5}, BILLING, "11111", "01111"), "blocks a"),
        "an outage in another": (rated({"billing": 0.5}, BILLING, "e"), "blocks a"),
    },
)
def test_minimum_rates(given, opinion):
    assert opinion_of(minimum_rates, given) == opinion


@table(
    "given, opinion",
    {
        "a pass": (run(case(GOOD, "1")), CONTENT),
        "a first failure": (run(case(GOOD, "0")), CONTENT),
        "a flake": (run(case(GOOD, "0", confirm="1")), CONTENT),
        "proven": (run(broken(), case(GOOD, "0")), "blocks a"),
        "unreliable before": (run(case("11100", "0")), CONTENT),
        "edited and never passing": (run(broken(edited=True)), "blocks a"),
        "edited and passing once": (run(halved(edited=True)), CONTENT),
        "accepted": (run(broken(), broken(), *passing(3), accept="a"), "blocks b"),
        "accepted in the baseline": (run(broken(), *passing(3), spent="a"), "blocks a"),
        "quarantined": (run(broken(quarantine=HELD)), CONTENT),
        "left to the rule on quarantines": (run(broken(quarantine=EXPIRED)), CONTENT),
        "sometimes passing after its quarantine": (run(halved(quarantine=EXPIRED)), "blocks a"),
        "perhaps accepted on main": (
            run(broken(), broken(base=GOOD), *passing(3), inherited="a"),
            "blocks b; doubts a",
        ),
        "accepted on main and failing there": (run(broken(base="00"), *passing(3), inherited="a"), CONTENT),
        "one hang": (run(hanging()), "blocks a"),
        "two may be a slow hour": (run(hanging(), hanging()), "doubts a b"),
        "two with no baseline's origin to ask": (run(hanging(), hanging(), baseline=None), "doubts a b"),
        "unless the base commit is quick": (run(hanging(base=GOOD), hanging()), "blocks a b"),
        "or was run on the spot": (run(hanging(), hanging(), live=True), "blocks a b"),
    },
)
def test_regressions(given, opinion):
    assert opinion_of(regressions, given) == opinion


def dropped(*bases, now="0", **settings):
    """Four cases that mostly fail now, the first of which were run on the base commit too."""
    return run(*(slipping(1, now, base=base)[0] for base in (*bases, None, None, None, None)[:4]), **settings)


@table(
    "given, opinion",
    {
        "no failures": (run(*passing(3)), CONTENT),
        "one failing case": (run(case(LONG, "0"), *passing(1)), CONTENT),
        "proven": (dropped(), "blocks a b c d"),
        "only timeouts": (dropped(now="t"), "doubts a b c d"),
        "the base works": (dropped(LONG * 2, LONG * 2, "00", behind=1), "blocks a b c d"),
        "on a handful of trials": (dropped(GOOD, GOOD, "00", behind=1), "doubts a b c d"),
        "it cannot be run": (dropped(behind=1), "doubts a b c d"),
        "half of it does": (dropped(LONG * 2, "00", behind=1), "blocks a b c d"),
        "most of it fails too": (dropped(GOOD, "00", "00", behind=1), "doubts a b c d"),
        "the recorded commit fails too": (dropped("00", "00"), "blocks a b c d"),
        "accepted": (run(*slipping(9), *passing(11), accept="suite"), CONTENT),
        "perhaps accepted on main": (
            run(*slipping(9), *passing(11), inherited="suite"),
            "doubts a b c d e f g h i",
        ),
        "a collapse is never accepted": (dropped(accept="suite"), "blocks a b c d"),
    },
)
def test_broad_drop(given, opinion):
    assert opinion_of(broad_drop, given) == opinion


@table(
    "given, opinion",
    {
        "its last day": (run(case(BAD, "000", quarantine=quarantine(0))), CONTENT),
        "the day after": (run(case(BAD, "000", quarantine=EXPIRED), case(BAD, "000")), "blocks a"),
        "unconfirmed": (run(case(BAD, "0", quarantine=EXPIRED)), "confirm a2"),
        "passing at times": (run(case(BAD, "001", quarantine=EXPIRED)), CONTENT),
        "accepted": (run(case(BAD, "000", quarantine=EXPIRED), accept="a"), "blocks a"),
    },
)
def test_expired_quarantines(given, opinion):
    assert opinion_of(expired_quarantines, given) == opinion


def timed_out_on_main(now, was=BAD, **fields):
    return case(was, now, fails_by=("timeout",), **fields)


@table(
    "given, opinion",
    {
        "it has always timed out": (run(timed_out_on_main("ttt")), CONTENT),
        "it used to work": (run(timed_out_on_main("ttt", last_good=GOOD)), "doubts a"),
        "it fails in another way": (run(timed_out_on_main("000")), "doubts a"),
        "unconfirmed": (run(timed_out_on_main("0")), "confirm a2"),
        "the base was run on the spot": (run(case("", "ttt", pending=True, base="tt"), live=True), "doubts a"),
        "it passes at times": (run(timed_out_on_main("001")), CONTENT),
        "it passed at times": (run(timed_out_on_main("000", was="10000")), CONTENT),
        "accepted": (run(timed_out_on_main("000"), accept="a"), CONTENT),
        "the base is wrong too": (run(timed_out_on_main("000", base="00")), CONTENT),
        "the base works but for one timeout": (run(timed_out_on_main("000", base="1111t", last_good=BAD)), CONTENT),
        "the base still times out": (run(timed_out_on_main("000", base="tt")), "doubts a"),
        "main hangs": (run(case(BAD, "000", fails_by=("hang",))), CONTENT),
        "new": (run(case(None, "ttt"), baseline=None), CONTENT),
    },
)
def test_hidden_by_timeouts(given, opinion):
    assert opinion_of(hidden_by_timeouts, given) == opinion


REMOVAL = Edit("old", "was removed", guarded=True)


@table(
    "given, opinion",
    {
        "harmless": (run(edits=(Edit("a", "was added"),)), CONTENT),
        "guarded": (run(edits=(REMOVAL,)), "blocks"),
        "accepted": (run(edits=(REMOVAL,), accept="old"), CONTENT),
        "suite excuses no edit": (run(edits=(REMOVAL,), accept="suite"), "blocks"),
        "accepted in the baseline": (run(edits=(REMOVAL,), spent="old"), "blocks"),
        "perhaps made and accepted on main": (run(edits=(REMOVAL,), inherited="old"), "doubts"),
        "main accepted another": (run(edits=(REMOVAL,), inherited="other"), "blocks"),
        "made since main accepted": (
            run(edits=(Edit("old", "", True, is_this_changes=True),), inherited="old"),
            "blocks",
        ),
        "a release": (run(edits=(REMOVAL,), mode="release"), CONTENT),
    },
)
def test_guarded_edits(given, opinion):
    assert opinion_of(guarded_edits, given) == opinion


NEVER = case(None, "000")


@table(
    "given, opinion",
    {
        "one failure": (run(case(None, "0")), "confirm a2"),
        "two": (run(case(None, "00")), "confirm a1"),
        "three": (run(NEVER, case(BAD, "000")), "blocks a"),
        "a pass at last": (run(case(None, "001")), CONTENT),
        "no baseline": (run(NEVER, baseline=None), "blocks a"),
        "on the branch": (recording(NEVER), "blocks a"),
        "a first baseline": (recording(NEVER, baseline=None), CONTENT),
        "a first suite": (run(NEVER, introduces_suite=True), CONTENT),
        "a release": (run(NEVER, mode="release"), CONTENT),
        "allowed": (run(NEVER, gate={"new_failures": "allow"}), CONTENT),
        "accepted": (run(NEVER, accept="a suite"), "blocks a"),
        "quarantined": (run(case(None, "000", quarantine=HELD)), CONTENT),
        "left to the rule on quarantines": (run(case(None, "000", quarantine=EXPIRED)), CONTENT),
        "left to the rule on critical cases": (run(critical(None, BAD)), CONTENT),
        "critical within its limit": (run(critical(None, BAD), gate=at_most(critical=1)), "blocks a"),
        "failing on an unrecorded base too": (run(case(None, "000", base="00"), behind=1), "doubts a"),
        "working there and accepted": (run(case(None, "000", base=GOOD), behind=1, accept="a"), CONTENT),
    },
)
def test_new_failures(given, opinion):
    assert opinion_of(new_failures, given) == opinion


def calling(tool, **fields):
    guarded = critical(GOOD, "111", forbidden=("refund",), calls=(tool,), **fields)
    return run(guarded, tools=KnownTools(), known={"tools": KnownTools(called=("search",))})


@table(
    "given, opinion",
    {
        "a known tool": (calling("search"), CONTENT),
        "a strange one": (calling("pay_back"), "doubts a"),
        "quarantined": (calling("pay_back", quarantine=HELD), CONTENT),
    },
)
def test_renamed_tools(given, opinion):
    assert opinion_of(renamed_tools, given) == opinion


def regraded(saved_passes, now):
    return run(case(GOOD, now, regrading=Regrading(Tally(saved_passes, len(now)))), regraded=True)


def accepted_without_baseline(*scripts):
    cases = [case(None, now, regrading=Regrading(Tally(1, 1), accepted=True)) for now in scripts]
    return replace(run(*cases, regraded=True), baseline=None)


@table(
    "given, opinion",
    {
        "its only trial is lost": (regraded(1, "0"), "blocks a"),
        "one of two": (regraded(2, "01"), CONTENT),
        "it had failed": (regraded(0, "0"), CONTENT),
        "accepted": (
            run(case(GOOD, "0", regrading=Regrading(Tally(1, 1))), case(GOOD, "1"), accept="a"),
            CONTENT,
        ),
        "accepted, with no baseline": (accepted_without_baseline("0", "1"), CONTENT),
        "an accepted collapse": (accepted_without_baseline("0"), "blocks a"),
        "not regraded": (run(case(GOOD, "0")), CONTENT),
    },
)
def test_lost_in_regrading(given, opinion):
    assert opinion_of(lost_in_regrading, given) == opinion


@table(
    "rule, given, reason",
    {
        "a limit": (
            other_failures,
            run(high("000"), high("000"), gate=at_most(high=1)),
            "2 high cases failed (at most 1 may): `a`, `b`",
        ),
        "a rate": (minimum_rates, rated(0.6, "11111", "00000"), "the pass rate is 50%, under the minimum of 60%"),
        "a capability": (
            minimum_rates,
            rated({"billing": 0.5}, BILLING),
            "the pass rate of `billing` is 0%, under the minimum of 50%",
        ),
        "slowness": (
            regressions,
            run(hanging(), hanging()),
            "2 cases now time out (`a`, `b`), and the base commit could not be run to tell a slow provider from a slow "
            "agent; run it again",
        ),
        "a waiver on main": (
            regressions,
            run(broken(), *passing(2), inherited="a"),
            f"1 case regressed (`a`), which an earlier change may have accepted; {RECORD_MAIN}",
        ),
        "a drop on main": (
            broad_drop,
            dropped("00", behind=1),
            "the pass rate fell from 100% to 0% across 4 cases, but the base commit, which was never recorded, fails "
            f"too; {RECORD_MAIN}",
        ),
        "a quarantine": (
            expired_quarantines,
            run(broken(quarantine=EXPIRED)),
            "the quarantine of 1 failing case has expired: `a`",
        ),
        "timeouts": (
            hidden_by_timeouts,
            run(timed_out_on_main("000")),
            "1 failing case only timed out on the baseline, so a break could not be seen (`a`); record again, raise "
            "`timeout_sec`, or quarantine",
        ),
        "an edit on main": (
            guarded_edits,
            run(edits=(REMOVAL,), inherited="old"),
            f"an earlier change may have made and accepted 1 edit (`old`); {RECORD_MAIN}",
        ),
        "a new case": (new_failures, run(NEVER), "1 new case never passed: `a`"),
        "no baseline": (new_failures, run(NEVER, baseline=None), "1 case never passed: `a`"),
        "a strange tool": (
            renamed_tools,
            calling("pay_back"),
            "`a` called `pay_back`, which the baseline never saw and which may be a forbidden tool under a new name; "
            "forbid it or accept it",
        ),
    },
)
def test_a_rule_gives_its_reason(rule, given, reason):
    opinion = rule(standing(given))
    assert [objection.reason for objection in (*opinion.objections, *opinion.doubts)] == [reason]


def test_the_review_hears_every_rule_and_puts_the_worst_first():
    cases = [high("000"), case(BAD, "000", quarantine=EXPIRED), NEVER, broken(), critical(BAD, BAD)]
    cases += [case(BAD, "0", regrading=Regrading(Tally(1, 1))), timed_out_on_main("000")]
    cases += [critical(GOOD, GOOD, forbidden=("refund",), calls=("pay_back",))]
    gate = at_most(high=0) | {"min_pass_rate": 1}
    given = run(*cases, edits=(REMOVAL,), gate=gate, tools=KnownTools(), known={"tools": KnownTools()})
    assert opinion_of(review, given) == (
        "blocks e; blocks f; blocks d; blocks; blocks c; blocks b; blocks a; blocks a b c d e f g; doubts g; doubts h"
    )
