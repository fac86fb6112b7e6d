"""`goldgate compare`: which runs it tells apart, and what it shows of them."""

import random
import re

import cmarkgfm
import pytest
from msgspec.structs import replace

from eval_core.errors import UsageError
from eval_core.gate.decide import decide
from eval_core.gate.lining_up import line_up
from eval_core.gate.statistics import lead_over
from eval_core.model.bill import Basis, Bill
from eval_core.model.run import Cost, Replay, Showing
from eval_core.model.spending import Spending
from eval_core.model.tally import Tally
from eval_core.model.trial import Excerpt
from eval_core.render.lineup_views import render_lineup, render_lineup_markdown, render_lineup_page
from eval_core.store.folder import load_report
from tests.captured import AGENT
from tests.conftest import ROOT
from tests.gate.builders import NOW, SHARD, case, critical, run, table
from tests.providers import providing

pytestmark = pytest.mark.warm

UNTOLD = "Too few trials to tell `B` from `A`"


def report(*cases, **fields):
    """A case may be just the letters of its rounds."""
    cases = [case(None, each) if isinstance(each, str) else each for each in cases]
    return decide(run(*cases, **{"baseline": None, "spending": Spending()} | fields))


def lineup(*reports):
    return line_up(dict(zip("ABC", reports, strict=False)))


def said(*reports):
    return re.sub(" {2,}", "  ", "\n".join(line.text for line in render_lineup(lineup(*reports))))


def billed(*bills, seconds=1.0):
    one = case(None, "1" * len(bills))
    traces = (Excerpt(bill=bill, seconds=seconds) for bill in bills)
    return replace(one, attempts=tuple(replace(t, trace=trace) for t, trace in zip(one.attempts, traces, strict=True)))


def test_models_are_told_apart_by_what_their_replies_name(project):
    def gateway(served):
        if served.model == "judge":
            return served._replace(answer='{"pass": true, "reason": "fine"}', calls=[])
        if served.model == "cheap" and "order" in served.prompt:
            served = served._replace(calls=[], answer="No.")
        return served._replace(model={"best": "big-2040", "cheap": "small-2040"}[served.model])

    project.agent(AGENT.replace('"gpt-4o"', 'os.environ["ALIAS"]'))
    cases = {f"order x{n}": {"capability": "orders", "expected_tool": "order"} for n in range(3)}
    cases["stock tea"] = {"capability": "stock", "judge": "Is polite."}
    prices = {"best": {"input": 10, "output": 10}, "cheap": {"input": 1, "output": 1}}
    project.suite(cases, judge={"model": "judge"}, capture={"prices": prices})
    with providing(gateway) as provider:
        for alias in prices:
            project.run("--trials", "4", "--out", alias, env=provider.variables | {"ALIAS": alias})
    result = project.goldgate("compare", "best", "cheap/report.json")
    text = re.sub(" {2,}", "  ", result.stdout)
    assert result.code == 0
    assert "3 cases differ  big-2040  small-2040\n  order x0  4/4  0/4" in text
    assert "  orders (3 cases)  100%  0% (-100, worse)\n  stock (1 case)  100%  100%\n" in text
    assert re.search(r"`small-2040` is worse than `big-2040`, by more than noise\.\n.* It costs 88% less\.", text)
    assert "| `order x0` | 4/4 | **0/4** | expected" in result.files["compare.md"]
    assert '<p class="said" dir="auto">No.</p>' in result.files["compare.html"]

    twice = project.goldgate("compare", "best", "best/report.json")
    assert (twice.code, twice.files) == (2, {})
    assert "given twice" in twice.stderr


@table(
    "first, other, headline",
    {
        "the same results": (
            ["1"] * 20,
            ["1"] * 20,
            "`B` is within noise of `A`.\n  It may be up to 19.2 points worse.",
        ),
        "a few single trials": (["1"] * 50, ["1"] * 45 + ["0"] * 5, UNTOLD),
        "many single trials": (["1"] * 50, ["1"] * 42 + ["0"] * 8, "`B` is worse than `A`"),
        "as many fixed as broken": (["1", "0"] * 25, ["0", "1"] * 25, UNTOLD),
        "one case in many trials": (["1" * 6] * 50, ["1" * 6] * 49 + ["0" * 6], "`B` is worse than `A`"),
        "one trial against many": (["1" * 60], ["0"], UNTOLD),
        "better": (["0"] * 10, ["1"] * 10, "`B` is better than `A`"),
        "trials chosen by outcome": (["1"] * 20, [case(None, "1", confirm="0000")] * 20, "`B` is within noise"),
    },
)
def test_more_than_noise(first, other, headline):
    assert headline in said(report(*first), report(*other))


@pytest.mark.parametrize("cases, trials", [(5, (6, 6)), (20, (1, 1)), (20, (1, 12)), (100, (3, 3))])
@pytest.mark.parametrize("fall", [0, 0.1])
def test_the_margin_holds_the_true_difference(cases, trials, fall):
    dice, misses = random.Random(0), 0
    for _ in range(300):
        rates = [dice.choice([1, 0.95, 0.8, 0.5]) for _ in range(cases)]
        pairs = [
            [
                Tally(sum(dice.random() < p for _ in range(n)), n)
                for p, n in zip((rate - fall, rate), trials, strict=True)
            ]
            for rate in rates
        ]
        lead, margin = lead_over(pairs, 0.05)
        misses += abs(lead + fall) > margin
    assert misses <= 24  # 15 are allowed for, give or take 4


def test_more_runs_and_capabilities_take_more_evidence():
    def runs(capability):
        return [report(*(case(None, mark, capability=capability(n)) for n in range(8))) for mark in "100"]

    assert "0% (-100, worse)\n  x (8 cases)  100%  0% (-100, worse)" in said(*runs(lambda n: "x")[:2])
    assert "worse)" not in said(*runs(lambda n: "x"))
    spread = [report(*(case(None, mark, capability=name) for name in "xy" for _ in range(8))) for mark in "10"]
    assert "x (8 cases)  100%  0% (-100, within noise)" in said(*spread)


def test_what_an_even_total_hides_is_named():
    def with_rounds(up, down, last):
        parts = [case(None, "11111", capability="even"), *[case(None, up, capability="up")] * 3]
        return report(*parts, *[case(None, down, capability="down")] * 3, critical(None, last))

    first, other = with_rounds("00000", "11111", "11111"), with_rounds("11111", "00000", "11110")
    text = said(first, other)
    assert f"{UNTOLD} overall." in text
    assert "It is worse at `down`, by more than noise. It failed 1 critical case more often: `h`." in text
    assert list(lineup(first, other).capabilities) == ["down", "even", "up"]
    assert [results[0].name for results in lineup(first, other).splits] == list("hefgbcd")


def test_only_cases_that_every_run_judged_alike_are_compared():
    first = report("1", "1", "1", "1", "1")
    other = report("1", "e", case(None, "0", fingerprint="edited"), case(None, skip="later"))
    text = said(first, other)
    assert "Pass rate (1 case)  100%  100%\n" in text
    assert "This rests on 1 of the 5 cases." in text
    assert "Left out: 1 case that a run could not judge: `b`." in text
    assert "Left out: 1 case whose prompt or checks differ between the runs: `c`." in text
    assert "Left out: 2 cases that a run lacks or skips: `d`, `e`." in text
    with pytest.raises(UsageError, match=r"no case in common: 2 cases missing.* Merge each run's shards"):
        lineup(report(case(None, "1", name="x"), **SHARD), report("1", **SHARD))


def test_a_case_that_is_lost_is_named_though_the_total_is_noise():
    steady = ["111"] * 40
    text = said(report("111", "1", "110", *steady), report(*[case(None, "0", confirm="00")] * 3, *steady))
    assert "`B` is within noise of `A` overall." in text
    assert "It failed every trial of 1 case that `A` always passed: `a`." in text


def test_a_run_that_only_crashed_is_not_a_worse_model():
    assert lineup(report("xx", "x"), report("1", "1"), report("x", "x", models=("y",))).idle == ("A",)


def test_an_outage_is_not_a_rate_of_zero():
    text = said(report("e"), report("1"), report("1"))
    assert "`A` judged nothing" in text
    assert "tell `C` from `B`" in text
    alone = lineup(report("1"), report("e"))
    for text in (said(report("1"), report("e")), render_lineup_markdown(alone), render_lineup_page(alone)):
        assert "Nothing was compared." in text
        assert "Pass rate" not in text


@table(
    "models, labels",
    {
        "a shared guardrail": ([("guard", "x"), ("guard", "y")], ["x", "y"]),
        "one mostly falls back": ([("x",), ("x", "y")], ["x", "x + y"]),
        "one falls back at times": ([("x",), ("y", "x")], ["x", "y + x"]),
        "a shared spare does one's work": ([("x", "spare"), ("spare", "y")], ["x + spare", "spare + y"]),
        "many": ([("x",), tuple("abcde")], ["x", "a + b + c + 2 more"]),
        "the variable was ignored": ([("x",), ("x",), ("y",)], ["x (A)", "x (B)", "y"]),
        "not seen": ([(), ("y",)], ["A", "y"]),
    },
)
def test_labels(models, labels):
    reports = [report("1", models=each) for each in models]
    assert [entrant.label for entrant in lineup(*reports).entrants] == labels
    assert ("The same model ran in `A`, `B`." in said(*reports)) == (models[0] == models[1])
    assert ("Every run also used `guard`." in said(*reports)) == ("guard" in models[0])
    assert ("Several models shared the work" in said(*reports)) == (" + " in labels[1])


SEEN, CHEAP = Bill(Basis.SEEN, 100, 0.01), Bill(Basis.SEEN, 100, 0.001)


@table(
    "cases, cost, saving",
    {
        "cheaper": ([billed(CHEAP), billed(CHEAP)], "$1.00 (90% less)", True),
        "cases weigh the same": ([billed(*[CHEAP] * 9), billed(SEEN)], "$5.50 (45% less)", True),
        "a case asks no model": ([billed(SEEN), billed(None)], "$5.00 (50% less)", True),
        "partly seen": ([billed(CHEAP), billed(Bill(Basis.PARTLY_SEEN, 100, 0.001))], "at least $1.00", False),
        "no price": ([billed(CHEAP), billed(Bill(Basis.SEEN, 100))], "not known", False),
        "nothing seen": ([billed(None), billed(None)], "not known", False),
    },
)
def test_what_is_not_known_is_never_a_saving(cases, cost, saving):
    text = said(report(billed(SEEN), billed(SEEN)), report(*cases))
    assert f"Cost of 1,000 trials  $10.00  {cost}\n" in text
    assert ("It costs" in text) == saving


def test_a_saving_from_trials_that_broke_off_says_so():
    text = said(report(*[billed(SEEN)] * 3), report(billed(SEEN), "x", "t"))
    assert "It costs 67% less, but 2 of its 3 trials crashed or timed out." in text
    assert "Crashed or timed out  0  2" in text


def test_a_case_with_many_trials_does_not_set_the_time():
    uneven = report(billed(*[SEEN] * 9, seconds=5.0), billed(SEEN), billed(SEEN))
    assert "Median time  1.00 s  1.00 s\n95th percentile time  1.00 s  5.00 s" in said(
        report(*[billed(SEEN)] * 3), uneven
    )


def test_calls_that_went_unseen_make_the_cost_a_lower_bound():
    blind = report(billed(SEEN), billed(None), spending=Spending(unobserved={"a tunnel": 1}))
    assert "$10.00  at least $5.00" in said(report(billed(SEEN), billed(SEEN)), blind)


def test_a_replayed_case_brings_mains_results_and_model():
    showing = Showing(replay=Replay(1), status="passed")
    same = case("111", showing=showing, replay=Replay(1), bills=(SEEN,), cost=Cost(2.0, 1, 100))
    replayed = decide(run(same, known={"created": NOW, "models": ("main's",)}, spending=Spending()))
    text = said(replayed, report(billed(CHEAP), models=("other",)))
    assert "Cost of 1,000 trials  $10.00  $1.00 (90% less)" in text
    assert "Median time  2.00 s  1.00 s (50% less)" in text
    assert "tell `other` from `main's`" in text
    assert "95th percentile time  not known  1.00 s\n" in text
    assert "`A` replayed 1 case, so those figures are its baseline's." in text


def test_a_changed_judge_is_named():
    reports = [report("1", settings=f'{{"judge.model": "{model}"}}') for model in "xy"]
    assert "The runs differ in `judge.model`" in said(*reports)


def test_a_report_of_format_1_can_be_compared():
    old = load_report(ROOT / "tests/fixtures/format-1.json")
    assert "Pass rate (3 cases)  66.7%  66.7%" in said(old, old)


def test_names_stay_text():
    name = "<img src=x> | @all **x** `"
    reports = [
        report(case(None, mark, name=name, capability=name, prompt=name), models=(name + mark,)) for mark in "10"
    ]
    page, markdown = render_lineup_page(lineup(*reports)), render_lineup_markdown(lineup(*reports))
    rendered = cmarkgfm.github_flavored_markdown_to_html(markdown, options=cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE)
    assert "<img" not in page + rendered
    assert "<strong>x" not in rendered
    assert rendered.count("<td><code>&lt;img src=x&gt; | @all **x** `</code>") == 2
