"""`gate.max_cost_increase`, on bills that are built here."""

from itertools import chain, repeat

import pytest
from msgspec.structs import replace

from benchmarks.simulation import answer
from eval_core.gate.compare import compare
from eval_core.gate.controls import with_controls
from eval_core.gate.costs import bills_in
from eval_core.gate.decide import decide
from eval_core.gate.growth import Growth
from eval_core.gate.plan import plan, with_trials
from eval_core.gate.shards import merge
from eval_core.model.bill import Basis, Bill
from eval_core.model.run import Edit, Origin, Pricing, Shard
from eval_core.model.spending import ModelUse, Spending
from eval_core.model.trial import Excerpt, Trial
from eval_core.render import cost_words
from eval_core.render.advice import advise
from tests.gate.builders import HELD, TRIALS, accepting, asked, case, defined, run, table

GATED = {"max_cost_increase": 0.5}
CRASH = TRIALS["x"]


def seen(tokens=1000, price=1.0, models=1, basis=Basis.SEEN):
    return Bill(basis, tokens, None if price is None else tokens * price / 1000, models)


def reported(tokens=1000):
    return Bill(Basis.REPORTED, tokens)


USUAL = (seen(),) * 5


def spend(run, *bills, **scripts):
    """Gives the gate all that it asks for. Each case has these bills, or its own script, and repeats the last."""
    scripts = {c.name: chain(script := scripts.get(c.name, bills), repeat(script[-1])) for c in run.cases}
    run = replace(run, policy=replace(run.policy, budget=1))

    def trial(name, purpose):
        step = next(scripts[name])
        return replace(step if isinstance(step, Trial) else Trial("passed", trace=Excerpt(bill=step)), purpose=purpose)

    for _ in range(60):
        if not (requests := plan(run)):
            return decide(run)
        run = answer(run, requests, lambda r: [trial(r.case, r.purpose) for _ in range(r.trials)], None, None)
    raise AssertionError(f"the gate still asks for {asked(requests)}")


def suite(before=USUAL, size=10, **settings):
    return run(*[case("11111", bills=tuple(before))] * size, **{"gate": GATED} | settings)


@table(
    ("before", "now", "status", "calls", "said"),
    {
        "the same": (USUAL, [seen()], "passed", 10, "one trial of every case costs $10.00, was $10.00"),
        "at the limit": (USUAL, [seen(1500)], "passed", 10, "costs $15.00, was $10.00"),
        "more tokens": (USUAL, [seen(7600)], "blocked", 30, "from $10.00 to $76.00, 7.6 times as much"),
        "more reported tokens": ([reported()] * 5, [reported(7600)], "blocked", 30, "10,000 to 76,000 tokens"),
        "no price on either side": ([seen(price=None)] * 5, [seen(3000, None)], "blocked", 30, "30,000 tokens"),
        "a dearer model": (USUAL, [seen(price=5, models=2)], "blocked", 30, "$10.00 to $50.00"),
        "a wordier, cheaper model": (USUAL, [seen(3000, 0.1, models=2)], "passed", 10, "costs $3.00"),
        "from a free model": ([seen(price=0)] * 5, [seen(models=2)], "blocked", 30, "$0.00 to $10.00, and"),
        "one dear round": (USUAL, [seen(2400), seen()], "passed", 30, ""),
        "a cold cache": (USUAL, [seen(price=4), seen()], "passed", 13, "cache is cold"),
        "a cache that stays cold": (USUAL, [seen(price=4)], "inconclusive", 53, "the provider's cache"),
        "a warm cache hides the tokens": (USUAL, [seen(3000, 0.2)], "blocked", 30, "to 30,000 tokens"),
        "an earlier release's baseline": ((), [seen(7600)], "passed", 10, "was not applied"),
        "more is counted now": ([reported()] * 5, [seen(7600)], "passed", 10, "was not applied"),
        "neither side counted": ((), [None], "passed", 10, ""),
        "nothing is counted now": (USUAL, [None], "inconclusive", 30, "are not counted now"),
        "only reported now": (USUAL, [reported()], "inconclusive", 30, "are not counted now"),
        "partly seen now": (USUAL, [seen(basis=Basis.PARTLY_SEEN)], "inconclusive", 30, "at least $10.00"),
        "a lower bound that is too much": (USUAL, [reported(7600)], "blocked", 0, "76,000 tokens"),
        "uncounted once": (USUAL, [None, seen()], "passed", 50, ""),
        "often uncounted before too": ([seen(), Bill()], [None], "passed", 10, ""),
        "a model with no price": (USUAL, [seen(price=None, models=2)], "inconclusive", 30, "`capture.prices`"),
    },
)
def test_a_round_beside_the_baseline(before, now, status, calls, said):
    report = spend(suite(before), *now)
    assert report.verdict.status == status
    assert not calls or report.summary.agent_calls == calls
    assert said.lower() in " ".join([*report.verdict.reasons, *report.verdict.notes, cost_words.line(report)]).lower()
    assert ('what: "cost"' in advise(report).accept) == (status != "passed")
    accepted = spend(suite(before, accept="cost"), *now)
    assert (accepted.verdict.status, accepted.verdict.notes, accepted.summary.agent_calls) == ("passed", (), 10)
    assert spend(suite(before, gate={}), *now).verdict.status == "passed"


@table(
    ("settings", "status"),
    {
        "a spent entry": ({"spent": "cost"}, "blocked"),
        "an entry for the suite": ({"accept": "suite"}, "blocked"),
        "an unrecorded change's entry": ({"inherited": "cost"}, "inconclusive"),
        "that entry as main records": ({"inherited": "cost", "mode": "record"}, "passed"),
        "a release": ({"accept": "cost", "mode": "release"}, "blocked"),
        "an accepted release": ({"accept": "release", "mode": "release"}, "passed"),
        "part of the suite": ({"partial": True, "suite_size": 50}, "blocked"),
    },
)
def test_what_excuses_a_rise(settings, status):
    assert spend(suite(**settings), seen(3000)).verdict.status == status


def test_only_cases_that_both_sides_have_unedited_count():
    cases = case("11111", bills=USUAL), case("11111", bills=USUAL, edited=True), case()
    report = spend(run(*cases, gate=GATED), seen(9000), a=[seen()])
    assert (report.verdict.status, cost_words.line(report)) == (
        "passed",
        "One trial each of 1 case costs $1.00, was $1.00",
    )


def test_luck_on_either_side_does_not_block():
    assert spend(suite(size=1), seen(20_000), seen()).verdict.status == "passed"
    assert spend(suite(size=1), *[seen(1700)] * 3, seen(600)).verdict.status == "passed"
    report = spend(suite([seen(300)], size=1), seen(1500), seen(400), seen(2000), seen(700))
    assert (report.verdict.status, report.summary.agent_calls) == ("passed", 5)
    assert "vary too much" in report.verdict.notes[0]


def test_a_rise_must_be_beyond_luck_and_clear_of_the_limit():
    assert [Growth(100, 200, error).is_over(0.5) for error in (0.2, 0.25)] == [True, False]
    assert [Growth(100, 160, error).is_over(0.5) for error in (0.05, 0.1)] == [True, False]


def test_a_cold_first_trial_is_left_out_of_the_dollars():
    assert spend(suite(least_trials=2), seen(price=9), seen()).summary.round_cost.dollars == 10


def test_a_trial_that_broke_off_leaves_no_bill():
    crash = replace(CRASH, trace=Excerpt(bill=seen(10)))
    wrong = replace(TRIALS["0"], trace=Excerpt(bill=seen()))
    assert bills_in([crash, TRIALS["t"], TRIALS["e"], wrong]) == [seen()]


@table(
    ("settings", "now", "kept"),
    {
        "a like trial is added": ({}, seen(1010), (*USUAL[1:], seen(1010))),
        "a blocked rise": ({}, seen(3000), (seen(3000),) * 3),
        "a rise within the limit": ({}, seen(1400), (seen(1400),) * 3),
        "a small blocked rise": ({"gate": {"max_cost_increase": 0}, "size": 50}, seen(1080), (seen(1080),) * 3),
        "a saving": ({}, seen(300), (seen(300),) * 3),
        "an accepted rise": ({"accept": "cost"}, seen(price=3), (seen(price=3),) * 3),
        "another model": ({}, seen(models=2), (seen(models=2),) * 3),
        "with no rule, no more trials": ({"gate": {}}, seen(3000), (seen(3000),)),
        "out of sight": ({}, None, ()),
    },
)
def test_what_a_recording_keeps(settings, now, kept):
    report = spend(suite(mode="record", **settings), now)
    assert (report.recorded, report.cases[0].bills) == (True, kept)


@table(
    ("before", "now", "settings"),
    {
        "more is counted": ([reported()] * 5, [reported(), seen()], {"least_trials": 2}),
        "dollars alone rose": (USUAL, [seen(price=3)], {}),
        "other prices": (USUAL, [seen(price=0.5)], {"pricing": Pricing(prices={"m": (1, 1)})}),
    },
)
def test_a_recording_drops_bills_that_no_longer_compare(before, now, settings):
    marked = [replace(bill, tokens=999) for bill in before]
    report = spend(suite(marked, mode="record", known={"pricing": Pricing()}, **settings), *now)
    assert {bill.tokens for bill in report.cases[0].bills} == {1000}
    assert report.summary.agent_calls >= 30
    assert report.recorded


@pytest.mark.parametrize("held", [{"skip": "later"}, {"quarantine": HELD}])
def test_a_case_out_of_the_gate_keeps_its_bills(held):
    report = spend(run(case("11111", bills=USUAL, **held), case(), mode="record"), seen(7))
    assert report.cases[0].bills == USUAL


@pytest.mark.parametrize(("dear", "status"), [(1800, "passed"), (5000, "blocked")])
def test_the_merge_judges_the_cost_of_its_shards(dear, status):
    whole = suite()

    def shard(index, cases, bill):
        spending = Spending({"m": ModelUse(calls=index, dollars=1)}, unobserved={"why": 1})
        return spend(replace(whole, cases=cases, shard=Shard(index, 2), sharded=True, spending=spending), bill)

    shards = [shard(1, whole.cases[:5], seen()), shard(2, whole.cases[5:], seen(dear))]
    assert [(part.verdict.status, part.summary.agent_calls) for part in shards] == [("passed", 5), ("passed", 25)]
    merged = decide(merge(shards))
    assert merged.verdict.status == status
    assert merged.spending == Spending({"m": ModelUse(calls=3, dollars=2)}, unobserved={"why": 2})


def test_the_base_commit_is_run_only_as_far_as_the_cost_needs():
    def after_a_round(bill, size=10, **settings):
        pending = run(*[case("", pending=True)] * size, can_ask_base=True, **{"gate": GATED} | settings)
        return with_trials(pending, {c.name: [Trial("passed", trace=Excerpt(bill=bill))] for c in pending.cases})

    def bills_wanted(run):
        return [request for request in plan(run) if request.purpose == "control"]

    assert asked(bills_wanted(after_a_round(seen(), size=2))) == "control a5 b5"
    assert asked(bills_wanted(after_a_round(None))) == "control a1 b1 c1"
    assert not bills_wanted(after_a_round(seen(), gate={}))
    assert not bills_wanted(after_a_round(seen(), edits=(Edit("gate", "was loosened", guarded=True),)))
    assert not bills_wanted(after_a_round(seen(), accept="cost"))
    done = {name: [Trial("passed", "control", trace=Excerpt(bill=seen()))] for name in "abcdefghij"}
    assert not bills_wanted(with_controls(after_a_round(seen()), done))
    assert asked(bills_wanted(with_controls(after_a_round(None), done))) == "control a4 b4 c4"
    assert [r.trials for r in bills_wanted(with_controls(after_a_round(seen(3000)), done))] == [4] * 10


def priced(model="m", price=2):
    return {"capture": {"prices": {model: {"input": 1, "output": price}}}}


@table(
    ("before", "now", "guarded"),
    {
        "a higher limit": ({}, {"gate": {"max_cost_increase": 0.6}}, True),
        "no limit": ({}, {"gate": {}}, True),
        "a lower limit": ({}, {"gate": {"max_cost_increase": 0}}, False),
        "a first limit": ({"gate": {}}, {}, False),
        "capture off": ({}, {"capture": False}, True),
        "capture on": ({"capture": False}, {}, False),
        "capture off with no rule": ({"gate": {}}, {"gate": {}, "capture": False}, False),
        "a lower price": (priced(), priced(price=1), True),
        "a higher price": (priced(), priced(price=3), False),
        "a price removed": (priced(), {}, True),
        "a price for a new model": ({}, priced(), True),
        "a price that was lacking": ({}, priced("unpriced"), False),
    },
)
def test_edits_that_loosen_the_rule_must_be_accepted(before, now, guarded):
    old, new = (defined({"a": {}}, **{"gate": GATED} | settings) for settings in (before, now))
    baseline = decide(replace(old, spending=Spending({"unpriced": ModelUse(calls=1, unpriced=1)})))
    assert [(edit.what, edit.guarded) for edit in compare(new, baseline, Origin()).edits] == [("gate", guarded)]
    assert not compare(replace(new, accept=accepting("gate")), baseline, Origin()).unaccepted_edits


def test_max_cost_is_a_budget_that_prices_bear_on():
    baseline = decide(defined({"a": {"max_cost": 0.5}}))
    for most, starts_afresh in ((1, False), (0.1, True)):
        assert compare(defined({"a": {"max_cost": most}}), baseline, Origin()).cases[0].before.edited == starts_afresh
    assert compare(defined({"a": {"max_cost": 0.5}}, **priced()), baseline, Origin()).unaccepted_edits
