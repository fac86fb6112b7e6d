"""Telling noise from change: in one case, in the suite, and the arithmetic of both."""

import math

import pytest
from msgspec.structs import replace

from eval_core.gate.confirm import Inquiry, inquire_decline, inquire_fix, is_reliable
from eval_core.gate.drop import Drop
from eval_core.gate.rules.declines import broad_drop
from eval_core.gate.statistics import chance_of_decline, mean_rate, odds_of_drop, pass_hat_k, wilson_interval
from eval_core.model.run import Record, Tally
from tests.gate.builders import (
    BAD,
    GOOD,
    HELD,
    LONG,
    SHARD,
    asked,
    broken,
    case,
    passing,
    play,
    run,
    standing,
    table,
)

PROVEN, SETTLED = Inquiry(proven=True), Inquiry()


def tally(letters):
    return Record(letters).tally


def more(count):
    return Inquiry(more_trials=count)


@pytest.mark.parametrize("passes, reliable", [(70, True), (69, False)])
def test_a_case_is_reliable_from_70_percent(passes, reliable):
    assert is_reliable(Tally(passes, 100)) == reliable


@table(
    "record, suite_size, failures",
    {
        "a first record": (GOOD, 100, 14),
        "a full record": (LONG, 100, 4),
        "never fewer than four": (LONG, 1, 4),
        "a small suite": (GOOD, 6, 7),
        "the last size that takes 14": (GOOD, 116, 14),
        "the first that takes 15": (GOOD, 117, 15),
        "any suite": (GOOD, 10**6, 30),
    },
)
def test_failures_in_a_row_that_prove_a_regression(record, suite_size, failures):
    report = play(run(case(record), suite_size=suite_size), a="0")
    assert (report.verdict.status, report.cases[0].trials) == ("blocked", failures)


@table(
    "record, now, suite_size, inquiry",
    {
        "no trials": (GOOD, "", 10**6, SETTLED),
        "a pass": (GOOD, "1", 100, SETTLED),
        "one failure": (GOOD, "0", 100, more(1)),
        "two": (GOOD, "00", 100, more(1)),
        "five": (GOOD, "00000", 100, more(4)),
        "no more than would prove it": (GOOD, "0" * 12, 100, more(2)),
        "luck explains it 10.9% of the time": ("1" * 7, "1100", 1, more(1)),
        "luck explains it 12.5% of the time": ("1" * 14, "01", 1, SETTLED),
        "luck explains it 11.8% of the time": ("1" * 15, "01", 1, more(1)),
        "mixed results grow slowly": (LONG, "110000", 1000, more(1)),
        "unreliable": ("11100", "0", 1, SETTLED),
        "unreliable but tried often": ("110" * 6, "0" * 20, 1, PROVEN),
        "never passed": (BAD, "0" * 30, 1, SETTLED),
        "provable at the thirtieth trial": ("11110", "0", 104, more(1)),
        "out of reach of thirty": ("1111", "0", 464, SETTLED),
        "just within it": ("1111", "0", 463, more(1)),
        "too short a record to be certain": ("1111", "0" * 30, 10**6, SETTLED),
        "nearly certain": (GOOD, "0" * 29, 10**6, more(1)),
        "one pass ends the certainty": (GOOD, "1" + "0" * 29, 10**6, SETTLED),
    },
)
def test_following_up_a_decline(record, now, suite_size, inquiry):
    assert inquire_decline(tally(record), tally(now), suite_size, False) == inquiry


@table(
    "record, now, inquiry",
    {
        "never passing": (LONG, "0000", PROVEN),
        "passing once": (LONG, "1" + "0" * 20, SETTLED),
        "unreliable before": ("110" * 6, "0" * 20, SETTLED),
    },
)
def test_an_edited_case_regresses_only_by_never_passing(record, now, inquiry):
    assert inquire_decline(tally(record), tally(now), 1, True) == inquiry


@table(
    "record, now, inquiry",
    {
        "still failing": (BAD, "0", SETTLED),
        "a pass": (BAD, "1", more(1)),
        "three": (BAD, "111", more(1)),
        "four": (BAD, "1111", PROVEN),
        "luck explains it 5.3% of the time": ("11100", "1" * 15, more(1)),
        "luck explains it 4.8% of the time": ("11100", "1" * 16, PROVEN),
        "reliable already": ("11110", "1" * 30, SETTLED),
    },
)
def test_following_up_a_fix(record, now, inquiry):
    assert inquire_fix(tally(record), tally(now)) == inquiry


def failing(count, was=LONG, now="0", **fields):
    return [case(was, now, **fields)] * count


@table(
    "given, is_proven",
    {
        "four of four": (run(*failing(4)), True),
        "a shard": (run(*failing(4), **SHARD), False),
        "eight suspects are followed up first": (run(*failing(8), *passing(12)), False),
        "nine are too many": (run(*failing(9), *passing(12)), True),
        "half of the suite is": (run(*failing(4), *passing(4)), False),
        "over half is too many": (run(*failing(4), *passing(3)), True),
        "one suspect": (run(*failing(9, confirm="111"), *failing(1)), False),
        "no suspects": (run(*failing(9, confirm="111")), True),
    },
)
def test_a_named_case_is_preferred_to_a_drop(given, is_proven):
    drop = standing(given).drop
    assert drop.odds > 150
    assert drop.is_proven == is_proven


@table(
    "given",
    {
        "one failing case": run(*failing(1), *passing(1)),
        "one beside a regression": run(*failing(1), broken()),
        "as bad as before": run(*failing(9, "10", "01")),
        "new": run(*failing(9, None)),
        "quarantined": run(*failing(9, quarantine=HELD)),
        "a case has not run": run(*failing(9), case(GOOD)),
        "the base has not run a case": run(*failing(9), case("", "1", pending=True)),
    },
)
def test_no_drop_is_measured(given):
    assert standing(given).drop == Drop()


def test_a_drop_is_measured_over_the_cases_that_compare():
    left_out = [broken(), case(None, "1"), case(GOOD, "e"), case(GOOD, "1", quarantine=HELD)]
    drop = standing(run(case("1110", "0"), case(GOOD, "01", confirm="11"), *left_out)).drop
    assert (drop.cases, drop.rate_before, drop.rate_now) == (2, 0.875, 0.25)
    assert [finding.case.name for finding in drop.worse] == ["a", "b", "c"]


@pytest.mark.parametrize("odds, is_proven", [(40, False), (149.9, False), (150, True)])
def test_a_drop_blocks_at_150_to_1(monkeypatch, odds, is_proven):
    monkeypatch.setattr("eval_core.gate.drop.odds_of_drop", lambda pairs: odds)
    assert standing(run(*failing(2))).drop.is_proven == is_proven


@pytest.mark.parametrize("extra_rounds, bar", [(0, 2), (1, 4), (2, 8), (3, 16)])
def test_the_bar_for_another_round_doubles(extra_rounds, bar):
    given = standing(run(case(GOOD, "1" + "1" * extra_rounds)))
    assert asked(broad_drop(replace(given, drop=Drop(odds=bar))).requests) == "round a1"
    assert asked(broad_drop(replace(given, drop=Drop(odds=bar - 0.01))).requests) == ""


@pytest.mark.parametrize(
    "before, now, chance",
    [(GOOD, "0", 1 / 6), (GOOD, "000", 1 / 56), (GOOD, "01", 2 / 7), (BAD, "0", 1), ("1100", "1100", 53 / 70)],
)
def test_fishers_test(before, now, chance):
    assert chance_of_decline(tally(before), tally(now)) == pytest.approx(chance)


def plain_odds(pairs):
    """The same model as the gate's, without logarithms or caches, and summed over every way to deal the passes."""
    chances = (0.003, 0.03, 0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.9, 0.96, 0.99, 0.998)
    rate = sum((before + now).rate for before, now in pairs) / len(pairs)

    def binomial(passes, trials, chance):
        return math.comb(trials, passes) * chance**passes * (1 - chance) ** (trials - passes)

    def chance_of_this_deal(before, now, kept):
        total = before.passes + now.passes
        deals = {
            here: sum(binomial(total - here, before.trials, p) * binomial(here, now.trials, p * kept) for p in chances)
            for here in range(total + 1)
        }
        return deals[now.passes] / sum(deals.values())

    return max(
        math.prod(chance_of_this_deal(*pair, kept) / chance_of_this_deal(*pair, 1) for pair in pairs)
        for kept in (max(round(1 - points / 100 / rate, 2), 0.2) for points in (3, 6, 12, 24))
    )


@table(
    "results",
    {
        "a lone case": [(GOOD, "10")],
        "no loss": [(GOOD, "1")] * 10,
        **{
            f"{lost} of 50 lost": [("11110", "1")] * (40 - lost) + [("11110", "0")] * (10 + lost)
            for lost in (0, 2, 4, 6, 8, 12)
        },
        "2 of 16 reliable ones lost": [(LONG, "1")] * 14 + [(LONG, "0")] * 2,
        "5 of 80": [(LONG, "1")] * 55 + [(LONG, "0")] * 5 + [("0" + "1" * 19, "1")] * 20,
        "24 points": [(GOOD, "00"), ("1100", "01"), ("10", "111"), (BAD, "0")],
        "little to lose": [("10000", "000")] * 3,
    },
)
def test_the_odds_of_a_drop(results):
    pairs = [(tally(before), tally(now)) for before, now in results]
    unpaired = [(Tally(), tally("0")), (tally(GOOD), Tally())]
    assert odds_of_drop(pairs + unpaired) == pytest.approx(plain_odds(pairs))


def test_the_odds_are_even_with_nothing_to_lose_and_finite_with_all_lost():
    assert odds_of_drop([]) == odds_of_drop([(tally(BAD), tally("0"))]) == 1
    assert 150 < odds_of_drop([(tally(LONG), tally(BAD))] * 5000) < math.inf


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
