"""The arithmetic of the verdict, driven wave by wave on agents whose outcomes follow a fixed pattern."""

from collections import Counter

from msgspec.structs import replace

from eval_core.gate.weighing import Contender, Terms, assess, ceiling, default_budget
from eval_core.model.run import Tally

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
