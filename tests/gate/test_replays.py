"""Cases that are the same as main: they cost no trial, and hide nothing that a live run would block."""

from datetime import timedelta

from msgspec.structs import replace

from eval_core.action.sources import FORK_ADVICE, _without_secrets
from eval_core.gate.compare import compare
from eval_core.gate.decide import decide
from eval_core.gate.plan import plan
from eval_core.gate.replays import MOST_DIFFS, why_live, with_replays
from eval_core.gate.shards import merge
from eval_core.model.bill import Basis, Bill
from eval_core.model.run import KnownTools, Origin, Pricing, Replay, Shard
from eval_core.model.spending import Spending
from eval_core.model.tally import Record
from eval_core.model.text import quote
from eval_core.model.trial import Excerpt, Trial
from eval_core.pipeline.results import Results
from eval_core.render.badge import render_badge_json
from eval_core.render.html import render_html
from eval_core.render.markdown import render_comment
from eval_core.render.terminal import render_terminal
from tests.gate.builders import NOW, TRIALS, asked, defined, first_finding, play, standing, table

CASES = {name: {} for name in "abcdefghij"}
CRITICAL = CASES | {"a": {"severity": "critical"}}
SAME, PROMPT = Replay(5), Replay(5, "the system prompt changed", "- Be brief.\n+ Be curt.")


def held(days):
    return CASES | {"a": {"quarantine": {"reason": "later", "until": NOW.date() + timedelta(days=days)}}}


def billed(tokens, *tools):
    return Trial("passed", trace=Excerpt(bill=Bill(Basis.SEEN, tokens, tokens / 10_000, 1)), tools=tools)


KINDS = TRIALS | {"1": billed(100), "2": billed(300), "9": billed(5000), "r": billed(100, "refund")}
KINDS["n"] = billed(100, "notify")
NEEDS_KEY = "a live run needs a key"
KINDS["k"] = Trial("error", message=NEEDS_KEY, lacks_key=True)


def recorded(cases=CASES, kept=None, settings=None, baseline=None, **scripts):
    run = defined(cases, "record", **settings or {})
    report = play(compare(run, baseline, Origin()) if baseline else run, kinds=KINDS, **scripts)
    return decide(with_replays(report, dict.fromkeys(cases, SAME) | (kept or {})))


def compared(main, cases=CASES, behind=0, **settings):
    return compare(defined(cases, **settings), main, Origin("`main`", behind))


def replayed(run, replay=PROMPT, **scripts):
    """The cases that have a script diverge."""
    replays = {
        name: Replay(0, why) if why else replay if name in scripts else SAME for name, why in why_live(run).items()
    }
    return play(with_replays(run, replays), kinds=KINDS, **scripts)


def repriced():
    return replace(compared(recorded()), pricing=Pricing(prices={"m": (1, 1)}, is_gated=True))


@table(
    "run_of, why",
    {
        "unchanged": (lambda: compared(recorded()), ""),
        "critical": (lambda: compared(recorded(CRITICAL), CRITICAL), ""),
        "failing": (lambda: compared(recorded(a="0")), ""),
        "passing and behind": (lambda: compared(recorded(), behind=1), ""),
        "still in quarantine": (lambda: compared(recorded(held(3), a="0"), held(3), behind=1), ""),
        "new": (lambda: compared(recorded({"b": {}})), "new or edited since the baseline"),
        "its record kept": (
            lambda: compared(recorded(), CASES | {"a": {"timeout_sec": 1}}),
            "new or edited since the baseline",
        ),
        "upgraded": (lambda: compared(recorded(), CRITICAL), "`severity` changed"),
        "made strict": (
            lambda: compared(recorded(CRITICAL), CASES | {"a": {"severity": "critical", "strict": True}}),
            "`strict` changed",
        ),
        "not recorded": (lambda: compared(recorded(kept={"a": None})), "main kept no recordings"),
        "unstable": (
            lambda: compared(recorded(kept={"a": PROMPT})),
            "main's own recordings do not replay (the system prompt changed)",
        ),
        "few for critical": (
            lambda: compared(recorded(CRITICAL, {"a": Replay(2)}), CRITICAL),
            "main kept too few recordings for 5 trials",
        ),
        "few for the option": (
            lambda: replace(compared(recorded()), least_trials=6),
            "main kept too few recordings for 6 trials",
        ),
        "few for the case": (
            lambda: compared(recorded(), CASES | {"a": {"trials": 7}}),
            "main kept too few recordings for 7 trials",
        ),
        "unjudged": (lambda: compared(recorded(held(3), a="e"), held(3)), "not judged on main"),
        "out of quarantine": (lambda: compared(recorded(held(3), a="0")), "the quarantine has ended"),
        "timing out": (lambda: compared(recorded(a="t")), "timeouts on main"),
        "failing and behind": (
            lambda: compared(recorded(a="0"), behind=1),
            "failures on the baseline, which main may have mended since",
        ),
        "repriced": (repriced, "the prices changed"),
    },
)
def test_when_recordings_may_stand_in(run_of, why):
    assert why_live(run_of())["a"] == why


def test_what_varies_on_main_is_passed_on():
    assert replayed(compared(recorded(kept={"a": PROMPT}))).cases[0].replay.lines == PROMPT.lines


def test_a_run_in_which_all_are_the_same_passes_on_mains_record():
    cases = {name: {"capability": "all"} for name in CASES}
    main = recorded(cases, a="0", b="101010")
    report = replayed(compared(main, cases))
    summary = report.summary
    assert (report.verdict.status, summary.agent_calls, summary.same, summary.pass_k) == ("passed", 0, 10, {})
    assert [(c.status, c.change, c.trials) for c in report.cases] == [(c.status, "unchanged", 0) for c in main.cases]
    assert summary.completion_rate == summary.rate_before == summary.capabilities["all"].completion_rate == 0.85
    assert report.cases[0].explanation == "is the same as on main, where it fails (passed 0 of 6): wrong answer"
    assert "passed 8/10" in render_badge_json(report)


def test_a_recording_run_takes_no_replay_for_a_trial():
    run = with_replays(compare(defined(CASES, "record"), recorded(), Origin()), dict.fromkeys(CASES, SAME))
    assert not decide(run).recorded
    assert len(plan(run)) == len(CASES)


@table(
    "cases, on_main, gate, here, reason",
    {
        "critical": (CRITICAL, {"a": "11f111"}, {}, {}, "1 critical case failed: `a`"),
        "critical, with a slip": (CRITICAL, {"a": "110111"}, {}, {}, None),
        "expired": (held(-1), {"a": "0"}, {}, {}, "the quarantine of 1 failing case has expired: `a`"),
        "within the limit": (CASES, {"a": "0"}, {"max_failures": {"medium": 1}}, {}, None),
        "over the limit together": (
            CASES,
            {"a": "0", "b": "01000"},
            {"max_failures": {"medium": 1}},
            {"b": "0"},
            "2 medium cases failed (at most 1 may): `b`, `a`",
        ),
        "under the rate": (
            CASES,
            {"a": "0"},
            {"min_pass_rate": 0.95},
            {},
            "the pass rate is 90%, under the minimum of 95%, with main's record for 10 cases",
        ),
        "the rate is of all cases": (CASES, {"a": "0"}, {"min_pass_rate": 0.9}, {"a": "0"}, None),
        "a break": (CASES, {}, {}, {"a": "0"}, "1 case regressed: `a`"),
        "all live cases break": (
            CASES,
            {},
            {},
            dict.fromkeys("abcd", "0"),
            "4 cases regressed: `a`, `b`, `c` and 1 more",
        ),
        "one dearer case": (CASES, {}, {"max_cost_increase": 0.5}, {"a": "2"}, None),
        "a dearer round": (
            CASES,
            {},
            {"max_cost_increase": 0.5},
            {"a": "9"},
            "one trial of every case went from $0.10 to $0.59, 5.9 times as much, and `max_cost_increase` allows "
            "50% more",
        ),
    },
)
def test_rules_count_main_for_same_cases(cases, on_main, gate, here, reason):
    report = replayed(compared(recorded(cases, settings={"gate": gate}, **on_main), cases, gate=gate), **here)
    assert report.verdict.reasons == ((reason,) if reason else ())
    assert {case.name for case in report.cases if case.attempts} == set(here)


def test_a_near_miss_gets_more_rounds_of_live_cases_only():
    report = replayed(compared(recorded(a="01010"), gate={"min_pass_rate": 0.97}), a="01")
    assert (report.verdict.status, report.cases[0].rounds.trials) == ("passed", 4)
    assert report.summary.agent_calls == report.cases[0].trials


def test_same_cases_leave_the_budget_to_the_others():
    run = compared(recorded(settings={"gate": {"budget": 10}}), gate={"budget": 10})
    all_live, two_live = replayed(run, **dict.fromkeys(CASES, "1")), replayed(run, a="1", b="1")
    assert (all_live.cases[0].trials, two_live.cases[0].trials > 3) == (1, True)
    assert two_live.summary.agent_calls <= 10


def test_a_miss_is_as_far_as_it_would_be_if_all_ran_live():
    report = replayed(compared(recorded(**dict.fromkeys("bcdef", "0")), gate={"min_pass_rate": 0.99}), a="1")
    assert (report.verdict.status, report.summary.agent_calls) == ("blocked", 1)


@table("first, status", {"once": ("0 0 1", "passed"), "three pushes in a row": ("1 0- 0", "blocked")})
def test_a_failure_that_main_did_not_follow_up(first, status):
    earlier = recorded(a="0")
    rarely_passing = replace(earlier.cases[0], record=Record("0 " * 30 + first))
    main = recorded(baseline=replace(earlier, cases=(rarely_passing, *earlier.cases[1:])), a="0")
    assert main.cases[0].status == "failed" and main.cases[0].trials < 3
    assert replayed(compared(main, gate={"max_failures": {"medium": 0}})).verdict.status == status


def test_the_cost_rule_follows_up_live_cases_only():
    run = compared(recorded(), gate={"max_cost_increase": 0.5})
    assert [pair.finding.case.name for pair in standing(replayed(run, j="1")).costs.dearest] == ["j"]
    assert [case.trials >= 3 for case in replayed(run, j="9").cases] == [False] * 9 + [True]


def test_a_cold_first_bill_on_main_is_no_change():
    main = recorded(**dict.fromkeys(CASES, "21"))
    report = replayed(compared(main))
    assert report.summary.round_cost.dollars == report.summary.round_cost.dollars_before == report.summary.saved.dollars


def test_cases_that_are_broken_on_main_count_towards_a_collapse():
    main = recorded(baseline=recorded(), **dict.fromkeys("abcd", "0"))
    report = replayed(compared(main, accept=[{"what": "suite", "why": "cheaper"}]), e="0", f="0")
    assert (report.verdict.status, report.collapsed) == ("blocked", True)
    assert asked(plan(report)) == ""


def test_a_forbidden_tool_that_a_same_case_calls_was_not_renamed():
    cases = CASES | {"a": {"severity": "critical", "forbidden_tools": ["refund"]}}
    main = replace(recorded(cases, b="r"), tools=KnownTools(called=("refund",)))
    run = replace(compared(main, cases), tools=KnownTools())
    assert replayed(run, a="n").verdict.status == "passed"
    assert replayed(run, a="n", b="1").strange_tools == ("notify",)


def test_picking_only_a_case_that_crashes_on_main_is_still_no_pass():
    run = compared(recorded(a="x"))
    report = replayed(replace(run, partial=True, cases=run.cases[:1]))
    assert report.verdict.reasons == ("the agent gave no answer in any trial",)


def test_shards_merge_to_the_same_verdict():
    run = compared(recorded(a="0", j="0"), gate={"max_failures": {"medium": 1}})
    halves = [replace(run, shard=Shard(n + 1, 2), sharded=True, cases=run.cases[5 * n : 5 * n + 5]) for n in (0, 1)]
    assert decide(merge(list(map(replayed, halves)))).verdict == replayed(run).verdict
    assert replayed(run).verdict.status == "blocked"


def test_sameness_holds_only_for_the_baseline_that_was_replayed():
    main = replace(recorded(), recordings="one")
    report = replayed(compared(main), a="1")
    assert decide(compare(report, main, Origin())).verdict.status == "passed"
    other = decide(compare(report, replace(main, recordings="another"), Origin()))
    assert (other.verdict.status, other.summary.errors, other.summary.same) == ("inconclusive", 9, 0)


def test_few_cases_of_a_group_keep_their_lines_and_blocking_ones_first():
    report = replayed(compared(recorded()), **dict.fromkeys(CASES, "1") | {"j": "0"})
    assert [case.name for case in report.cases if case.replay.lines] == ["a", "b", "j"]


@table(
    "kept, is_late, history",
    {
        "late with one": (1, True, "1111110"),
        "never under five trials": (4, True, "11111"),
        "late with five": (5, True, "11111101"),
        "at the first request": (1, False, "11111101"),
    },
)
def test_trials_that_picked_a_case_are_left_out_of_its_record(kept, is_late, history):
    run = compared(recorded(kept={"a": Replay(kept)}))
    picked = replace(run.cases[0], before=replace(run.cases[0].before, record=Record("11111101")))
    run = with_replays(replace(run, cases=(picked,)), {"a": replace(PROMPT, is_late=is_late)})
    assert first_finding(run).record.history == history


def in_a_fork(**scripts):
    return _without_secrets(Results(replayed(compared(recorded()), **scripts), None), FORK_ADVICE).report.verdict


@table(
    "scripts, status, reason",
    {
        "all the same": ({}, "passed", ""),
        "some diverge": ({"a": "k", "b": "k"}, "inconclusive", f"2 cases could not be judged (`a`, `b`): {NEEDS_KEY}"),
        "all diverge": (dict.fromkeys(CASES, "k"), "inconclusive", "10 cases could not be judged (`a`, `b`, `c` and"),
        "one crashes": ({"a": "x"}, "blocked", "1 case regressed"),
        "all crash": (dict.fromkeys(CASES, "x"), "inconclusive", "the agent could not run"),
    },
)
def test_a_fork(scripts, status, reason):
    verdict = in_a_fork(**scripts)
    assert (verdict.status, "".join(verdict.reasons)[: len(reason)]) == (status, reason)
    assert any("no secrets" in note for note in verdict.notes) == ("k" in scripts.values())


TOOL = Replay(5, "`find_order` returned something else", '- {"status": "shipped"}\n+ {"state": "shipped"}', True)


def mixed(**scripts):
    run = compared(recorded(c="0"), CASES | {"new": {}})
    replays = dict.fromkeys("abc", SAME) | dict.fromkeys("defgh", PROMPT) | dict.fromkeys("ij", TOOL)
    return play(with_replays(run, replays | {"new": Replay(0, why_live(run)["new"])}), kinds=KINDS, **scripts)


def unmeasured():
    replays = dict.fromkeys(CASES, Replay(2)) | {"a": Replay(5, unmeasured=("max_seconds",))}
    return decide(with_replays(compared(recorded()), replays))


@table(
    "report_of",
    {
        "all the same": lambda: replace(replayed(compared(recorded(a="0"))), spending=Spending()),
        "some live": mixed,
        "blocked by the smaller group": lambda: mixed(j="0"),
        "another model": lambda: replayed(
            compared(recorded()), Replay(5, "the model went from `A` to `B`"), **dict.fromkeys(CASES, "1")
        ),
        "no key": lambda: replace(replayed(compared(recorded()), a="k"), spending=Spending()),
        "critical on main": lambda: replayed(compared(recorded(CRITICAL, a="1f1"), CRITICAL)),
        "not measured": unmeasured,
        "a recording": lambda: recorded(kept={"b": TOOL}),
    },
)
def test_what_people_read(report_of, snapshot):
    report = report_of()
    assert render_comment(report) == snapshot
    assert "\n".join(line.text for line in render_terminal(report)) == snapshot


def test_a_difference_stays_text():
    markup = "</pre></details><img src=x> @team \x1b[31m"
    replay = Replay(5, f"{quote(markup)} returned something else", f"```\n+ {markup}")
    report = replayed(compared(recorded()), replay, a="0")
    assert "````diff\n```\n+ </pre></details><img src=x> @team\n````" in render_comment(report)
    assert b"<img" not in render_html(report)[0]


def test_a_comment_has_room_for_few_of_many_reasons():
    cases = {f"c{n}": {} for n in range(300)}
    replays = {name: Replay(5, f"`{name}` returned something else", "+ long\n" * 500) for name in cases}
    report = play(with_replays(compared(recorded(cases), cases), replays))
    assert "290 more such reasons were left out" in render_comment(report)
    assert sum(bool(case.replay.lines) for case in report.cases) == MOST_DIFFS
