"""What to do next: every verdict says it, all formats agree, and following it works."""

import json
from datetime import timedelta
from html import unescape
from xml.etree import ElementTree

import yaml
from msgspec.structs import replace

from eval_core.gate.decide import decide
from eval_core.model.report import Ground, Verdict
from eval_core.model.run import Obstacle, Regrading
from eval_core.model.tally import Tally
from eval_core.model.trial import CallExcerpt, CheckResult, Excerpt, Trial
from eval_core.render.advice import STEPS, advise
from eval_core.render.badge import render_badge_json
from eval_core.render.html import render_html
from eval_core.render.junit import render_junit
from eval_core.render.markdown import render_comment
from eval_core.render.terminal import render_terminal
from eval_core.render.words import other_reasons, rate
from eval_core.store.reports import encode_report
from tests.gate.builders import (
    BAD,
    EXPIRED,
    GOOD,
    NOW,
    SHARD,
    broken,
    case,
    critical,
    passing,
    recording,
    run,
    slipping,
    table,
)
from tests.gate.test_snapshots import CASES, SHOP, printed, pull_request

OUTAGE = SHOP["e"]
STOPPED = Obstacle(f"the run stopped after 8 trials in a row were lost: {OUTAGE.message}")


def lost(trial, **fields):
    return replace(case(GOOD, **fields), attempts=(trial,))


def error(message, check="agent"):
    return Trial("error", message=message, checks=(CheckResult(check, "error", message),))


def said_in_each_format(report):
    """Without what marks code."""
    texts = [
        printed(render_terminal(report)),
        render_comment(report),
        "".join(ElementTree.fromstring(render_junit(report)).itertext()),
        unescape(render_html(report)[0].decode().replace("<code>", "").replace("</code>", "")),
    ]
    return [text.replace("`", "") for text in texts]


@table(
    ("given", "steps"),
    {
        "clean": (run(*passing(2)), ["this change can be merged"]),
        "against its own commit": (
            run(*passing(2), live=True, commit="a1", known={"commit": "a1"}),
            ["Only uncommitted changes"],
        ),
        "against another": (run(*passing(2), live=True, commit="b2", known={"commit": "a1"}), ["can be merged"]),
        "recorded": (recording(*passing(2)), ["later runs can be compared"]),
        "a release": (run(case(GOOD, "111111"), mode="release"), ["can be released"]),
        "no baseline": (run(case(None, "1"), baseline=None), ["record a baseline"]),
        "partial": (run(*passing(2), partial=True), ["Run the whole suite"]),
        "a shard": (run(*passing(2), **SHARD), ["merge them all"]),
        "regraded": (run(*passing(2), regraded=True), ["use `goldgate run`"]),
        "critical": (run(critical(GOOD, "fffff"), *passing(3)), ["YYYY-MM-DD}` and an `accept` entry."]),
        "critical and new": (run(critical(None, "fffff"), *passing(3)), ["YYYY-MM-DD}`."]),
        "a regression": (run(broken(), *passing(3)), ["if the change is intended"]),
        "a drop": (run(*slipping(9), *passing(9)), ["if the change is intended"]),
        "a collapse": (run(*slipping(9)), ["No `accept` entry excuses"]),
        "a new case": (run(case(None, "000"), *passing(1)), ["A new case blocks"]),
        "an expired quarantine": (run(case(BAD, "000", quarantine=EXPIRED), *passing(1)), ["a later date"]),
        "too many failures": (run(case(BAD, "000"), gate={"max_failures": {"medium": 0}}), ["`gate.max_failures`"]),
        "too low a rate": (run(*[case(BAD, "00000")] * 9, gate={"min_pass_rate": 0.9}), ["`gate.min_pass_rate`"]),
        "an outage": (run(lost(OUTAGE), *passing(1)), ["1 case was not judged, because the provider failed"]),
        "an outage that stops the run": (
            run(lost(OUTAGE), case(GOOD), obstacles=(STOPPED,)),
            ["Nothing was judged, because the provider failed or was slow. This is not a regression: run it again."],
        ),
        "no key": (run(lost(replace(error("no key"), lacks_key=True))), ["where the key is set"]),
        "a bad key, and a broken check": (
            run(lost(error("refused")), lost(error("broke", "validator")), *passing(1)),
            ["1 case was not judged, because the agent could not be tested", "a check could not be made"],
        ),
        "a regression in an outage": (run(broken(), lost(OUTAGE), *passing(3)), ["Fix the agent", "run it again"]),
        "an agent that does not load": (run(case(GOOD), obstacles=(Obstacle("no", in_agent=True),)), ["not start"]),
        "a cap": (run(case(GOOD), obstacles=(Obstacle("too long"),)), ["could not be completed"]),
        "stale traces": (run(case(GOOD, regrading=Regrading(needs_run="edited"))), ["saved traces cannot"]),
        "stricter checks": (run(case(GOOD, "0", regrading=Regrading(Tally(1, 1))), regraded=True), ["Correct the"]),
        "too few trials": (run(critical(GOOD, "11")), ["trials that are missing"]),
        "nothing to record": (recording(case(None, "000000"), baseline=None), ["until one passes"]),
        "all skipped": (run(case(GOOD, skip="later")), ["Select at least one"]),
        "no answer": (run(case(BAD, "x")), ["crashed or timed out"]),
        "timeouts": (run(broken("t"), broken("t"), *passing(5)), ["`timeout_sec`"]),
        "perhaps main's": (run(broken(base="00"), *passing(3), behind=1), ["An earlier change"]),
        "main only timed out": (run(case(BAD, "000", fails_by=("timeout",)), *passing(1)), ["Record the baseline"]),
    },
)
def test_every_format_gives_the_same_advice(given, steps):
    report = decide(given)
    advice = advise(report)
    assert len(advice.steps) == len(steps), advice
    assert all(part in step for part, step in zip(steps, advice.steps, strict=True)), advice
    for text in said_in_each_format(report):
        assert all(step.replace("`", "") in text for step in advice.steps)
        assert ("YOUR REASON" in text) == bool(advice.accept)


def test_every_kind_of_ground_has_its_advice():
    report = decide(run(broken(), *passing(3)))
    for kind in (*STEPS, "of a later release"):
        (step,) = advise(replace(report, verdict=Verdict("blocked", ("why",), grounds=(Ground(kind),)))).steps
        assert ("Deal with the reasons" in step) == (kind not in STEPS)


FEWER = {name: keys for name, keys in CASES.items() if name != "lost_parcel"}
MOST = dict.fromkeys(["order_status", "change_address", "opening_hours", "lost_parcel"], "0")


@table(
    ("change", "is_offered"),
    {
        "a regression": ({"order_status": "0"}, True),
        "two": ({"order_status": "0", "greeting": "0"}, True),
        "an edit": ({"cases": FEWER}, True),
        "a critical failure": ({"refund_needs_approval": "f"}, False),
        "a regression beside one": ({"refund_needs_approval": "f", "order_status": "0"}, False),
        "an edit beside one": ({"cases": FEWER, "refund_needs_approval": "f"}, False),
        "a regression under the minimum": ({"gate": {"min_pass_rate": 0.95}, "order_status": "0"}, False),
        "a regression over the limit": (
            {"gate": {"min_pass_rate": 0.5, "max_failures": {"medium": 0}}, "order_status": "0"},
            False,
        ),
        "a regression beside a new failure": ({"cases": CASES | {"new": {}}, "new": "0", "order_status": "0"}, False),
        "a collapse": (MOST, False),
    },
)
def test_an_accept_is_offered_exactly_where_it_unblocks(change, is_offered):
    change = dict(change)
    settings = {"gate": change.pop("gate")} if "gate" in change else {}
    snippet = advise(pull_request(settings=settings, **change)).accept
    assert bool(snippet) == is_offered
    everything = [{"what": what, "why": "meant"} for what in (*CASES, "new", "suite", "gate")]
    entries = yaml.safe_load(snippet) if snippet else {"accept": everything}
    assert (pull_request(settings=settings | entries, **change).verdict.status == "passed") == is_offered


def test_an_accept_can_be_pasted_at_the_end_of_the_suite_whatever_the_reason():
    def pasted(text, **change):
        advice = advise(pull_request(settings=yaml.safe_load(text) or {}, **change))
        return advice.where, f"{text}\n{advice.accept.replace('YOUR REASON', 'Slower, but cheaper: see #12')}"

    where, suite = pasted("", order_status="0")
    assert where == "To accept the change, add this to `goldgate.yaml`:"
    where, suite = pasted(suite, order_status="0", greeting="0")
    assert where == "To accept the change, add this to the `accept` list in `goldgate.yaml`:"
    assert [entry["why"] for entry in yaml.safe_load(suite)["accept"]] == ["Slower, but cheaper: see #12"] * 2
    assert pull_request(settings=yaml.safe_load(suite), order_status="0", greeting="0").verdict.status == "passed"


def test_an_accept_that_may_not_be_the_last_says_so():
    advice = advise(pull_request(FEWER, order_status="0"))
    assert advice.accept
    assert advice.steps[-1] == "The run stopped before it had settled `order_status`, which failed and may block next."


def test_the_way_out_for_a_critical_case_takes_both_parts():
    name = "refund_needs_approval"
    held = CASES | {name: CASES[name] | {"quarantine": {"reason": "later", "until": str((NOW + timedelta(7)).date())}}}
    accept = {"accept": [{"what": name, "why": "meant"}]}
    statuses = [pull_request(held, settings=settings, **{name: "f"}).verdict.status for settings in ({}, accept)]
    assert statuses == ["blocked", "passed"]


def test_no_rate_is_not_a_rate_of_zero():
    report = decide(run(*[lost(OUTAGE, capability="pay")] * 12))
    summary = json.loads(encode_report(report))["summary"]
    assert summary["completion_rate"] is summary["capabilities"]["pay"]["completion_rate"] is None
    assert json.loads(render_badge_json(report))["message"] == "inconclusive, nothing judged"
    terminal, comment, *_ = said_in_each_format(report)
    assert "pay  not judged  (was 100%)" in terminal
    assert not any(zero in text for zero in (" 0%", "0 of 12", "0/0") for text in (terminal, comment))


def test_an_outage_is_told_once_and_shows_no_calls_as_lost():
    example = Trial("passed", trace=Excerpt("ok", calls=(CallExcerpt("refund"),), tool_calls=1))
    cut_off = replace(OUTAGE, trace=Excerpt(calls=(), traceback="Traceback"))
    report = decide(run(*[lost(cut_off, example=example)] * 12, obstacles=(STOPPED,)))
    terminal, comment, *_ = said_in_each_format(report)
    for text in (terminal, comment):
        assert text.count("503 Service Unavailable") == 2  # in the headline, and in one row
        assert not any(part in text for part in ("- refund", "Traceback", "Rerun"))
    assert "| a, b, c, d, e and 7 more | not judged |" in comment
    assert "the same for b, c, d, e, f, g, h, i and 3 more" in terminal
    failed = Trial("failed", message="wrong", trace=Excerpt("Go away"))
    assert "Go away" in render_comment(decide(run(replace(case(GOOD), attempts=(OUTAGE, failed, OUTAGE)))))
    broke = replace(error("broke", "validator"), trace=cut_off.trace)
    assert "- refund" not in render_comment(decide(run(lost(broke, example=example))))


def test_the_answer_shown_is_that_of_the_turn_that_failed():
    check = CheckResult("judge", "failed", "turn 1: rude", turn=1)
    trial = Trial("failed", message=check.message, checks=(check,), trace=Excerpt("Goodbye", ("Go away",)))
    for text in said_in_each_format(decide(run(replace(case(None), attempts=(trial,) * 3), *passing(1))))[:3]:
        assert "nswer in turn 1" in text
        assert "Go away" in text
        assert "Goodbye" not in text


def test_right_to_left_names_keep_their_order_in_the_comment():
    comment = render_comment(decide(run(broken(name="טעות 70"), broken(name="طلب"), *passing(5))))
    assert "regressed: \u2068`טעות 70`\u2069, \u2068`طلب`\u2069**" in comment


def test_a_narrow_interval_is_not_rounded_away():
    report = decide(run(*passing(2)))
    assert "(likely 95.6% to 96.4%)" in rate(replace(report, summary=replace(report.summary, interval=(0.956, 0.964))))


def test_a_rate_in_part_is_held_against_the_same_cases():
    report = decide(run(lost(OUTAGE, capability="pay"), case("10", "1", capability="pay")))
    assert json.loads(render_badge_json(report))["message"] == "inconclusive 1/1, 1 not judged"
    assert "pay  100% of 1 judged of 2 cases  (was 50%)" in printed(render_terminal(report))


@table(
    ("second", "is_told"),
    {
        "the same case regressed": ("1 case regressed: `a`", False),
        "another did too": ("2 cases regressed: `b`, `a`", True),
        "it was edited": ("1 edit to the suite must be accepted: `a`", True),
    },
)
def test_a_second_reason_is_told_if_it_is_news(second, is_told):
    verdict = Verdict("blocked", ("1 critical case failed: `a`", second))
    assert other_reasons(replace(decide(run(*passing(1))), verdict=verdict)) == [f"Also: {second}"] * is_told
