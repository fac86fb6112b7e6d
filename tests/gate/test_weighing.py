"""The arithmetic of the verdict, driven wave by wave on agents whose outcomes follow a fixed pattern."""

from collections import Counter

import pytest
from msgspec.structs import replace

from eval_core.gate.weighing import Contender, Terms, assess, ceiling, default_budget, reach
from eval_core.model.tally import Tally

LONG, SHORT = Tally(40, 40), Tally(6, 6)


def suite(cases=30, record=LONG):
    return [Contender(record, f"skill{i // 10}") for i in range(cases)]


def agent(patterns=None, rest="1"):
    """Each case repeats its pattern of passes and failures, starting at its own place in `rest`."""
    turns = Counter()

    def trial(index):
        pattern, start = ((patterns or {})[index], 0) if index in (patterns or {}) else (rest, index)
        turns[index] += 1
        return int(pattern[(start + turns[index] - 1) % len(pattern)])

    return trial


def play(cases, change, base=None, may_clear=lambda index: True, **terms):
    cases, terms = list(cases), Terms(**{"budget": default_budget(len(cases)), "has_base": bool(base)} | terms)
    while (assessment := assess(cases, terms)).wave:
        assert assessment.conclusion is None
        bucket = "search" if assessment.stage == "searching" else "proof"
        for i, ask in assessment.wave.items():
            mine = [change(i) for _ in range(ask.pairs + ask.change)]
            theirs = [base(i) for _ in range(ask.pairs + ask.base)]
            pairs, case = list(zip(mine, theirs, strict=False))[: ask.pairs], cases[i]
            cases[i] = replace(
                case,
                **{bucket: getattr(case, bucket) + Tally(sum(mine), len(mine))},
                control=case.control + Tally(sum(theirs), len(theirs)),
                lost=case.lost + pairs.count((0, 1)),
                won=case.won + pairs.count((1, 0)),
                base_may_clear=may_clear(i) if theirs else case.base_may_clear,
            )
        calls = sum(ask.calls for ask in assessment.wave.values())
        terms = replace(terms, calls=terms.calls + calls, waves=terms.waves + 1)
        assert terms.calls <= ceiling(terms.budget)
    assert assessment.stage == "settled"
    return assessment, cases, terms


def test_a_clean_run_keeps_to_its_budget_and_asks_nothing_of_the_base():
    for record in (LONG, SHORT, Tally()):
        found, cases, terms = play(suite(record=record), agent(), agent(), has_record=bool(record.trials))
        assert (found.conclusion, terms.waves) == ("nothing found", 2)
        assert terms.calls <= terms.budget
        assert not any(case.control.trials for case in cases)


def test_a_break_is_named_by_the_duel_or_by_the_record():
    for record, base, proof in [(LONG, agent(), "duel"), (LONG, None, "record"), (Tally(), agent(), "duel")]:
        found, _, _ = play(suite(record=record), agent({3: "0"}), base, has_record=bool(record.trials))
        assert (found.conclusion, found.story, found.culprits, found.proved_by) == ("worse", "cases", (3,), proof)


def test_drift_is_cleared_only_by_a_base_that_may_clear_it():
    found, _, _ = play(suite(), agent(rest="1101"), agent(rest="1011"))
    assert (found.conclusion, found.is_drift) == ("cleared", True)
    found, _, _ = play(suite(), agent(rest="1101"), agent(rest="1011"), may_clear=lambda index: False)
    assert (found.conclusion, found.proved_by) == ("worse", "record")


def test_a_break_cannot_hide_in_drift():
    found, _, _ = play(suite(100), agent({3: "0"}, rest="11101"), agent({3: "1"}, rest="10111"))
    assert (found.conclusion, found.story, found.culprits) == ("worse", "cases", (3,))


def test_the_record_decides_the_cases_that_the_base_may_not_clear():
    switched = dict.fromkeys(range(10), "01")
    both = agent(switched), agent(switched)
    found, _, _ = play(suite(), *both, may_clear=lambda index: index >= 10)
    assert (found.conclusion, found.proved_by, found.capability) == ("worse", "record", "skill0")


def test_the_base_clears_no_failing_case_that_it_has_not_run():
    duelled = Contender(LONG, None, Tally(1, 2), Tally(4, 8), Tally(4, 8), lost=2, won=2, base_may_clear=True)
    unasked = Contender(LONG, None, Tally(1, 6))
    found = assess([*[duelled] * 30, unasked], Terms(100, calls=600, waves=4, has_base=True))
    assert (found.stage, list(found.wave)) == ("duelling", [30])
    assert assess([*[duelled] * 30, unasked], Terms(100, calls=800, has_base=True)).conclusion == "undecided"
    assert assess([duelled] * 30, Terms(100, calls=600, has_base=True)).conclusion == "cleared"


def test_a_lost_duel_blocks_where_the_base_may_not_clear():
    case = Contender(Tally(3, 6), None, Tally(0, 4), Tally(0, 12), Tally(12, 12), lost=12, base_may_clear=False)
    assert assess([case, *suite()], Terms(100, has_base=True)).proved_by == "duel"


def test_a_wide_fall_is_told_as_one_and_names_no_case():
    found, _, _ = play(suite(100), agent(rest="1110111"), agent())
    assert (found.conclusion, found.story, found.culprits) == ("worse", "everything", ())


@pytest.mark.parametrize(("base", "conclusion"), [(None, "nothing found"), (agent(), "cleared")])
def test_one_bad_wave_never_blocks(base, conclusion):
    found, _, _ = play(suite(), agent(dict.fromkeys(range(0, 30, 2), "0" + "1" * 999)), base)
    assert (found.conclusion, found.is_drift) == (conclusion, False)


def test_the_base_makes_up_for_a_short_record():
    found, _, _ = play(suite(100, SHORT), agent({3: "001"}), agent())
    assert (found.conclusion, found.culprits) == ("worse", (3,))
    searched = [replace(case, search=Tally(1, 1)) for case in suite(100, SHORT)]
    searched[3] = replace(searched[3], search=Tally(60, 100))
    assert assess(searched, Terms(130, calls=199, has_base=True)).wave[3].base


@pytest.mark.parametrize(("pattern", "conclusion"), [("0", "worse"), ("001", "nothing found")])
def test_an_edited_case_convicts_only_by_never_passing(pattern, conclusion):
    found, _, _ = play([Contender(LONG, is_edited=True), *suite()], agent({0: pattern}))
    assert found.conclusion == conclusion


def test_a_case_with_nothing_to_compare_it_with_is_run_once():
    found, cases, _ = play([Contender(base_can_run=False), *suite()], agent({0: "0"}), agent())
    assert (found.conclusion, cases[0].now.trials) == ("nothing found", 1)


@pytest.mark.parametrize("has_base", [False, True])
def test_a_recording_run_names_every_culprit(has_base):
    def culprits(names_all):
        change = agent({3: "0", 47: "11" + "0" * 99})
        return play(suite(100), change, agent() if has_base else None, names_all=names_all)[0].culprits

    assert (culprits(False), culprits(True)) == ((3,), (3, 47))


def test_a_few_cases_do_not_spend_the_budget_of_the_suite():
    _, _, terms = play(suite(2), agent(), budget=1300)
    assert 8 <= terms.calls <= 20


def test_a_shard_needs_stronger_proof():
    case = Contender(LONG, None, Tally(0, 4), Tally(0, 9), Tally(9, 9), lost=9, base_may_clear=True)
    stages = [assess([case], Terms(100, has_base=True, share=share)).stage for share in (1, 1 / 8)]
    assert stages == ["settled", "duelling"]


@pytest.mark.parametrize("has_base", [False, True])
@pytest.mark.parametrize("calls_left", [0, 29, 30, 33, 38, 45, 60])
def test_a_break_never_passes_at_the_ceiling(calls_left, has_base):
    found, _, _ = play(suite(), agent({3: "0"}), agent() if has_base else None, budget=100, calls=800 - calls_left)
    assert found.conclusion in ("worse", "undecided")


def test_huge_tallies_keep_the_odds_finite():
    cases = [Contender(Tally(5000, 5000), "all", Tally(0, 5000), Tally(0, 5000), Tally(5000, 5000), 5000)] * 2000
    found = assess(cases, Terms(10**8, has_base=True, names_all=True))
    assert (found.conclusion, found.odds < float("inf"), found.duel_odds < float("inf")) == ("worse", True, True)


def test_reach_follows_the_budget_the_record_and_the_base():
    def of(record, has_base=True):
        return reach(suite(100, record), Terms(130, has_base=has_base))

    # 30 spare trials give a halved case a 57.5% chance to fail at all, and 200 give it 87.5%.
    assert of(LONG) == pytest.approx((0.55, 300, 0.85), abs=0.04)
    assert of(SHORT, has_base=False).caught < 0.3 < of(SHORT).caught
    assert of(Tally(20, 40)) is of(Tally()) is reach([], Terms(130)) is None


@pytest.mark.parametrize(
    ("base_passes", "lost", "won", "conclusion"),
    [(9, 32, 15, "worse"), (9, 24, 23, "cleared"), (7, 32, 15, "cleared"), (7, 35, 12, "undecided")],
)
def test_a_duel_that_runs_out(base_passes, lost, won, conclusion):
    case = Contender(Tally(36, 40), None, Tally(1, 2), Tally(5, 10), Tally(base_passes, 10), base_may_clear=True)
    cases = [replace(case, lost=int(i < lost), won=int(i >= 50 - won)) for i in range(50)]
    assert assess(cases, Terms(140, calls=1120, has_base=True)).conclusion == conclusion


def test_a_base_that_clears_most_cases_does_not_clear_the_rest():
    fine = Contender(LONG, "a", Tally(1, 1), Tally(4, 4), Tally(4, 4), base_may_clear=True)
    switched = Contender(LONG, "b", Tally(1, 4), Tally(2, 8), Tally(2, 8), lost=1, won=1, base_may_clear=False)
    found = assess([*[fine] * 30, switched], Terms(100, has_base=True))
    assert (found.proved_by, found.culprits) == ("record", (30,))


def test_fresh_trials_outweigh_a_bad_wave_however_bad():
    cases = [Contender(Tally(400, 400), None, Tally(0, 1), Tally(8, 8))] * 100
    found = assess(cases, Terms(1000, calls=900))
    assert (found.conclusion, found.odds > 100) == ("nothing found", True)


def test_one_pass_acquits_an_edited_case():
    assert assess([Contender(LONG, search=Tally(1, 40), is_edited=True)], Terms(25, calls=40)).odds < 1
