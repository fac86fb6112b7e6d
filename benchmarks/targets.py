"""The rows of `make bench-verdict`: what is measured, its target, and the figure of the released rule.

The released rule (Fisher's test for a case, and odds for the suite) is gone from the code, so its figures are quoted.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from benchmarks import noise
from benchmarks import scenarios as sc
from benchmarks.naive_rules import NAIVE_RULES
from benchmarks.scenarios import FIRST, LONG, Scenario, Team, broken, halved, ten_points, three_halved, weak_capability


class Row(NamedTuple):
    """`figure` is a field of `Outcome`, which is averaged, or "most budgets" or "forecast error"."""

    title: str
    figure: str
    scenarios: tuple[Scenario, ...]
    target: str = ""  # such as "≤1%" or "≥48%"
    released: str = ""


def row(title, figure, target="", released="", **scenario):
    return Row(title, figure, (Scenario(**scenario),), target, released)


NEW, SMALL, CRITICAL = Team(history=FIRST), Team("20 cases"), Team("20 of 100 critical")
# The released rule's unchanged blocked, one broken named, and 10 points blocked.
RELEASED = {
    ("tau-bench", FIRST): ("0.4%", "99.8%"),
    ("tau-bench", LONG): ("0.6%", "99.9%"),
    ("tau-bench", sc.MENDED): ("0.4%", "99.9%"),
    ("tau-bench", sc.SWAPPED): ("0.4%", "99.8%"),
    ("Terminal-Bench", FIRST): ("0.4%", "100%", "96.5%"),
    ("Terminal-Bench", LONG): ("0.4%", "100%", "98.6%"),
    ("Terminal-Bench", sc.MENDED): ("0.4%", "100%", "98.9%"),
    ("Terminal-Bench", sc.SWAPPED): ("0.0%", "100%", "96.2%"),
    ("20 cases", FIRST): ("0.1%", "100%"),
    ("20 cases", LONG): ("0.1%", "100%"),
    ("100 cases", FIRST): ("0.2%", "99.9%", "99.2%"),
    ("100 cases", LONG): ("0.1%", "99.8%", "100%"),
    ("1,000 cases", FIRST): ("0.3%", "99.8%", "100%"),
    ("1,000 cases", LONG): ("0.2%", "99.9%", "100%"),
}


def false_blocks() -> Iterator[Row]:
    for points, released in ((2, "37%"), (5, "95%"), (10, "100%")):
        yield row(f"Unchanged; the provider loses {points} points", "red", "≤1%", released, drift=points / 100)
    yield row("Unchanged; 20 critical cases at 97-100%", "red", "≤1%", "60%", team=CRITICAL)
    for name, team, released, on_main in (
        ("measured shocks", Team(weather=noise.measured_shocks), "1.8% on MCPMark", "2.6% on MCPMark"),
        ("1-point shocks", Team(weather=noise.point_shocks), "1.3%", "2.3%"),
        ("1-point shocks, 1,000 cases", Team("1,000 cases", weather=noise.point_shocks), "4%", "8%"),
    ):
        yield row(f"Unchanged; {name}", "red", "≤0.5%", released, team=team)
        yield row(f"A push, unchanged; {name}", "red", "≤0.5%", on_main, team=team, mode="record")
    yield row("Unchanged; fives share a chance and 70% of draws", "red", "≤1.5%", "7.2%", team=Team("twins"))


def regressions() -> Iterator[Row]:
    yield row("One reliable case to 0%", "named", "≥99%", "99.7%", change=broken)
    yield row("The same, while the provider loses 10 points", "blocked", "≥99%", "100%", change=broken, drift=0.1)
    to_67, to_0 = (partial(sc.first_case_falls, to=to) for to in (0.67, 0))
    yield row("A critical case to 67%", "named", "≥85%", "70%", team=CRITICAL, change=to_67)
    yield row("One reliable case to 50%", "blocked", "≥48%", "34%", change=halved)
    yield row("One to 50%, `budget: 300`", "blocked", "≥75%", change=halved, budget=300)
    yield row("One to 50%, first baseline", "blocked", "≥33%", "0.7%", team=NEW, change=halved)
    yield row("One to 50%, 20 cases", "blocked", "≥85%", "40%", team=SMALL, change=halved)
    yield row("Three to 50%", "blocked", "≥85%", "72%", change=three_halved)
    yield row("Three to 50%, first baseline", "blocked", "≥75%", "3%", team=NEW, change=three_halved)
    yield row("A capability loses 30 points", "blocked", "≥90%", "71%", change=weak_capability)
    yield row("A capability, first baseline", "blocked", "≥90%", "16%", team=NEW, change=weak_capability)
    yield row("A 60% case to 0%", "blocked", "≥68%", "32%", team=Team("the first at 60%"), change=to_0)
    for cases, released in ((20, "68%"), (30, "87%"), (50, "96%")):
        team = Team(f"{cases} cases")
        yield row(f"{cases} cases lose 10 points", "blocked", "≥95%", released, team=team, change=ten_points)
    yield row("A variable switches the model: 30 points", "blocked", "≥99%", "100%", drift=0.3, base=sc.CANNOT_CLEAR)
    yield row("Main loses 0.25 points a push, within 30", "red", "≥95%", "92%", erodes=True)


def costs() -> Iterator[Row]:
    yield row("Unchanged, 100 cases", "calls", "≤145", "122")
    yield row("Unchanged, 20 cases", "calls", "≤110", "24", team=SMALL)
    yield row("Unchanged, 100 cases, first baseline", "calls", released="121", team=NEW)
    yield row("The provider loses 10 points", "calls", drift=0.1)
    yield row("A push, unchanged", "calls", released="139", mode="record")
    dearest = (Scenario(drift=0.02), Scenario(drift=0.05), Scenario(drift=0.1), Scenario(Team("30 cases"), drift=0.1))
    yield Row("The dearest pull request under drift", "most budgets", dearest, "≤8", "no ceiling")
    settings = (Scenario(), Scenario(budget=300), Scenario(NEW), Scenario(SMALL))
    yield Row("The report's line on a fall to half", "forecast error", settings, "≤7%", "no line")
    for cases, target, released in (("100", "≤6", "5"), ("1,000", "≤8", ""), ("10,000", "≤10", "")):
        yield row(f"Unchanged, {cases} cases", "waves", target, released, team=Team(f"{cases} cases"))


def basics(title, released=(), targets=("≤1%", "≥99%", "≥90%"), **scenario) -> Iterator[Row]:
    """An unchanged agent, a broken case, and from 80 cases up a drop of 10 points."""
    kinds = [("unchanged", "red", sc.unchanged), ("one to 0%", "named", broken), ("10 points", "blocked", ten_points)]
    team = scenario.get("team", Team())
    for (kind, figure, change), target, old in zip(kinds, targets, (*released, "", "", ""), strict=False):
        if change is broken and team.history == sc.MENDED:
            change = partial(sc.first_case_falls, to=0)  # the case that main mended
        if change is not ten_points or team.size >= 80:
            yield row(f"{title}: {kind}", figure, target, old, change=change, **scenario)


def real_noise() -> Iterator[Row]:
    for (suite, history), released in RELEASED.items():
        yield from basics(f"{suite}, {history}", released, team=Team(suite, history))


def untuned_noise() -> Iterator[Row]:
    yield from basics("A service ails in one run in five", team=Team(weather=noise.ailing_service))
    yield from basics("Each case has good and bad days", team=Team(weather=noise.moody_cases))


def shards() -> Iterator[Row]:
    targets = ("≤1%", "≥99%", "")
    yield from basics("4 shards, first baseline", ("0.2%", "100%", "94.2%"), targets, team=NEW, shards=4)
    real = Team("Terminal-Bench", FIRST)
    yield from basics("4 shards, Terminal-Bench", ("0.1%", "100%", "82.7%"), targets, team=real, shards=4)
    yield row("4 shards: the provider loses 5 points", "red", "≤1%", drift=0.05, shards=4)


def without_base_or_record() -> Iterator[Row]:
    yield from basics("No base", RELEASED["100 cases", LONG], base=sc.NO_BASE)
    for suite in ("100 cases", "Terminal-Bench", "tau-bench"):
        team = Team(suite, FIRST)
        yield from basics(f"No base, {suite}, first baseline", RELEASED[suite, FIRST], team=team, base=sc.NO_BASE)
    yield row("No base: one to 50%", "blocked", released="34%", change=halved, base=sc.NO_BASE)
    yield row("No base, first baseline: one to 50%", "blocked", "", "0.7%", team=NEW, change=halved, base=sc.NO_BASE)
    yield row("No base: the provider loses 5 points", "red", released="95%", drift=0.05, base=sc.NO_BASE)
    yield row("A base that cannot clear: unchanged", "red", "≤1%", base=sc.CANNOT_CLEAR)
    yield from basics("No record", targets=("≤1%", "≥99%", ""), team=Team(history=sc.NO_RECORD))
    yield row("No record: one to 50%", "blocked", team=Team(history=sc.NO_RECORD), change=halved)


def replay() -> Iterator[Row]:
    for suite, released in (
        ("tau-bench", ("0.3%", "0.5%", "0.5%", "0.4%", "0.4%")),
        ("100 cases", ("0.2%", "0.3%", "0.2%", "0.1%", "0.0%")),
    ):
        team, picked = Team(suite), [(f"those that {how}", kept) for how in ("passed", "failed") for kept in (1, 5)]
        for (live, kept), old in zip([("a random 30%", 5), *picked], released, strict=True):
            title = f"{suite}, {kept} recorded: unchanged, and {live} run live"
            yield row(title, "red", "≤1%", old, team=team, live=live, recordings=kept)
        for kept in (1, 5):
            title = f"{suite}, {kept} recorded: one to 0%, and only it runs live"
            yield row(title, "named", "≥99%", "100%", team=team, change=broken, live="the broken case", recordings=kept)
    yield row("100 cases: a random 30% run live", "calls", released="37", live="a random 30%")


def hard_suites() -> Iterator[Row]:
    yield from basics("5 cases, first baseline", ("0.1%", "100%"), team=Team("5 cases", FIRST))
    for suite, unchanged, dropped in (("100 cases at 90%", "0.3%", "73.9%"), ("100 cases at 50%", "0.6%", "34.0%")):
        team = Team(suite, FIRST)
        yield row(f"{suite}, first baseline: unchanged", "red", "≤1%", unchanged, team=team)
        yield row(f"{suite}, first baseline: 10 points", "blocked", "", dropped, team=team, change=ten_points)


def simpler_rules() -> Iterator[Row]:
    for suite in ("Terminal-Bench", "100 cases"):
        for rule in NAIVE_RULES:
            scenario = {"team": Team(suite, sc.NO_RECORD), "naive_rule": rule}
            yield from basics(f"{suite}, {rule}", targets=("", "", ""), **scenario)
            yield row(f"{suite}, {rule}", "calls", **scenario)


SECTIONS = {
    "False blocks": false_blocks,
    "Regressions": regressions,
    "Costs": costs,
    "Real noise": real_noise,
    "Untuned noise": untuned_noise,
    "Shards": shards,
    "No base or no record": without_base_or_record,
    "Replay": replay,
    "Hard suites": hard_suites,
    "Simpler rules": simpler_rules,
}
