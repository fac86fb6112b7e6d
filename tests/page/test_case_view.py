"""One case on the page: which trials it shows, and how they differ."""

from urllib.parse import quote

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from eval_core.gate.decide import decide
from eval_core.model.trace import Trace, TurnTrace
from eval_core.model.trial import CallExcerpt, CheckResult, Excerpt, Trial
from eval_core.portable.calls import ToolCall
from eval_core.portable.failure import Failure
from eval_core.render.excerpts import excerpt_of, figures_of
from tests.gate.builders import GOOD, case, run, table
from tests.gate.test_replays import compared, recorded, replayed
from tests.page.conftest import PHONE


@pytest.fixture
def visit(page, shop):
    def visit(name, address=shop):
        page.goto(f"{address}#case={quote(name)}")
        expect(page.locator("#case h1")).to_have_text(name)

    return visit


@table(
    ("name", "place", "marks"),
    {
        "in an earlier turn": ("kettle", "the answer in turn 2", ["approved", "refused"]),
        "after 900 characters of arguments": ("long_arguments", "a call of note", ["approved", "refused"]),
        "after 5,000 of answer": ("long_answer", "the answer", ["approved", "refused"]),
        "after 150 calls": ("many_calls", "a call of note", ["approved", "refused"]),
        "in a long number": ("big_number", "a call of pay", ["12345678901234567890", "12345678901234567891"]),
        "in a field of the answer": ("routing", "the answer", ["billing", "sales"]),
    },
)
def test_the_first_difference_is_marked_to_the_word_on_the_first_screen(page, visit, name, place, marks):
    visit(name)
    expect(page.locator(".caption")).to_contain_text(f"They first differ in {place}.")
    expect(page.locator("#case mark")).to_have_text(marks)
    expect(page.locator(".first mark").last).to_be_in_viewport()


def test_a_difference_in_what_was_cut_is_said(page, visit):
    visit("huge_answer")
    expect(page.locator(".first")).to_contain_text("They differ in the part that was cut.")
    expect(page.locator(".first .gap")).to_have_text(["40,010 characters cut", "40,009 characters cut"])
    visit("countless_calls")
    expect(page.locator(".first")).to_contain_text("last 22 calls here, or 22 in the other trial. They differ.")


def excerpt(answer="ok", *calls):
    trace = Trace((TurnTrace("hi", answer, tool_calls=calls),))
    return excerpt_of(trace, figures_of(trace))


def raised(detail, is_expected=False):
    error = Failure("exception", detail=detail)
    trace = Trace((TurnTrace("hi", error=error),)) if is_expected else Trace((TurnTrace("hi"),), error)
    return excerpt_of(trace, figures_of(trace))


LONG = "word " * 2000
READS = tuple(ToolCall("read", {"page": n}) for n in range(101))
OLD_READS = tuple(CallExcerpt("read", f'{{"page": {n}}}') for n in range(100))
OLD_LONG = Excerpt(f"{LONG[:4000]}… (6,000 more characters)", calls=())
SAME, UNSURE = "Their calls and answers are the same.", "No difference shows, but not everything could be compared."
PAIRS = {
    "equal": (excerpt(LONG * 9, *READS * 6), excerpt(LONG * 9, *READS * 6), SAME),
    "keys in another order": (
        excerpt("", ToolCall("a", {"a": 1, "b": 2})),
        excerpt("", ToolCall("a", {"b": 2, "a": 1})),
        SAME,
    ),
    "JSON in another layout": (excerpt('{"a":1}'), excerpt('{"a": 1}'), '{"a":␣1}'),
    "a space of no width": (excerpt("pay"), excerpt("pa\u200by"), "pa<U+200B>y"),
    "a line end": (excerpt("yes"), excerpt("yes\n"), "yes↵"),
    "calls in another order": (excerpt("", *READS[:2]), excerpt("", *READS[1::-1]), "made later"),
    "an ignored call, then one that counts": (
        excerpt("", ToolCall("pay")),
        replace(excerpt("", ToolCall("think"), ToolCall("pay"), ToolCall("refund")), ignored=(0,)),
        "They first differ in a call of refund, leaving aside calls that are ignored.",
    ),
    "only an ignored call": (excerpt("a"), replace(excerpt("b", ToolCall("think")), ignored=(0,)), "a call of think."),
    "another error": (raised("PermissionError: no", True), raised("KeyError: 7"), "They first differ in the error."),
    "the end of an error": (raised(f"{LONG}a{LONG}"), raised(f"{LONG}b{LONG}"), "They differ in the part that was cut"),
    "the same error": (raised("KeyError: 7"), raised("KeyError: 7"), "Neither gave an answer, and no difference"),
    "an answer for an error": (raised("Refused", True), excerpt("Refused"), "No answer, but an error\nRefused"),
    "format 1, with no answer": (Excerpt(), raised("KeyError: 7"), UNSURE),
    "a number and its text": (excerpt({"a": 7}), excerpt({"a": "7"}), "They first differ"),
    "colour codes": (excerpt("\x1b[31mok"), excerpt("ok"), "They differ in characters that cannot be shown."),
    "a result": (excerpt("", ToolCall("a", {}, 1)), excerpt("", ToolCall("a", {}, 2)), "other result"),
    "a tool's failure": (excerpt("", ToolCall("a")), excerpt("", ToolCall("a", failed=True)), "tool failed"),
    "no answer": (excerpt(""), excerpt(None), "No answer"),
    "no answers": (excerpt(None), excerpt(None), "Neither gave an answer"),
    "unseen calls": (replace(excerpt(), calls=None), replace(excerpt(), calls=None), "not all their calls"),
    "format 1, whole": (Excerpt("ok", calls=OLD_READS[:2], tool_calls=2), excerpt("ok", *READS[:2]), SAME),
    "format 1, with its answer cut": (OLD_LONG, excerpt(LONG), UNSURE),
    "format 1, before the cut": (OLD_LONG, excerpt(f"other {LONG}"), "They first differ in the answer"),
    "format 1, with its calls cut": (Excerpt("ok", calls=OLD_READS, tool_calls=101), excerpt("ok", *READS), UNSURE),
    "format 1, in an earlier turn": (Excerpt("ok", ("a",)), Excerpt("ok", ("b",)), "the answer in turn 1"),
    "no text kept": (Excerpt(figures_only=True), excerpt(), "No text of a trial on the baseline was kept"),
}


def test_two_trials_are_called_the_same_only_if_they_are(page, visit, address_of):
    def pair(name, before, now):
        failed = Trial("failed", failure_reason="wrong_output", message="wrong", trace=now)
        return replace(case(GOOD, name=name, example=Trial("passed", trace=before)), attempts=(failed,))

    address = address_of(decide(run(*(pair(name, before, now) for name, (before, now, _) in PAIRS.items()))))
    for name, (_, _, said) in PAIRS.items():
        visit(name, address)
        text = page.locator("#case").inner_text()
        assert said in text, name
        assert (SAME in text) == (said == SAME), name


def test_an_ignored_call_that_broke_a_ban_is_not_passed_over(page, visit, address_of):
    trace = replace(excerpt("", ToolCall("wipe"), ToolCall("pay")), ignored=(0,))
    failed = Trial("failed", checks=(CheckResult("forbidden_tools", "failed", "called `wipe`"),), trace=trace)
    before = case(GOOD, example=Trial("passed", trace=excerpt("")))
    visit("a", address_of(decide(run(replace(before, attempts=(failed,))))))
    expect(page.locator(".caption")).to_contain_text("They first differ in a call of wipe.")


def test_only_real_differences_are_marked_beside_a_cut(page, visit, address_of):
    text = " ".join(f"word{n}" for n in range(100))
    before = replace(excerpt(f"Yes, {text}"), output=f"Yes, {text[:40]}[…639 cut…]{text[-10:]}")
    failed = Trial("failed", trace=excerpt(f"Certainly not, {text}"))
    visit("a", address_of(decide(run(replace(case(GOOD, example=Trial("passed", trace=before)), attempts=(failed,))))))
    expect(page.locator("#case mark")).to_have_text(["Yes", "Certainly not"])
    expect(page.locator(".caveat")).to_contain_text("They may also differ in the part that was cut.")


def test_it_shows_the_failure_and_not_the_outage_and_says_which_trials(page, visit):
    visit("outage_then_wrong")
    caption = page.locator(".caption")
    expect(caption).to_contain_text("Trial 2 of 2 failed")
    expect(caption).to_contain_text("compared with one of the trials on the baseline, which passed")
    page.get_by_role("link", name="Trial 1, not judged").click()
    expect(caption).to_contain_text("Trial 1 of 2 was not judged")
    expect(page.locator(".side")).to_have_count(0)


def test_the_reader_picks_the_trials_and_a_reload_keeps_them(page, visit):
    visit("wobbly")
    expect(page.locator(".side h3")).to_have_text(["Baseline · passed", "This run, trial 2 · failed"])
    page.get_by_label("Compare with").select_option("Trial 3, passed")
    expect(page.locator(".side h3")).to_have_text(["Trial 3 · passed", "This run, trial 2 · failed"])
    page.get_by_role("link", name="Trial 4, passed").click()
    page.reload()
    expect(page.locator(".caption")).to_contain_text("Trial 4 of 4 passed (an extra trial, ")
    expect(page.locator(".caption")).to_contain_text(f"trial 3 of this run, which passed. {SAME}")


def test_the_failing_side_is_red_and_a_phone_stacks_the_sides(page, visit):
    visit("kettle")
    sides = page.locator(".side").all()
    colours = [side.evaluate("e => getComputedStyle(e).borderLeftColor.match(/\\d+/g).map(Number)") for side in sides]
    assert [red > green for red, green, _ in colours] == [False, True]
    assert sides[0].bounding_box()["y"] == sides[1].bounding_box()["y"]
    page.set_viewport_size(PHONE)
    assert sides[0].bounding_box()["x"] == sides[1].bounding_box()["x"]
    for name in ("kettle", "long_arguments", "big_number", "lookup_0"):
        visit(name)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_conversation_has_each_turns_calls_and_checks_and_folds_what_is_equal(page, visit):
    visit("kettle")
    first, second, third, whole = page.locator(".turn").all()
    assert [turn.get_attribute("open") for turn in (first, second, third)] == [None, "", None]
    expect(second.locator(".check")).to_contain_text(["failed expected_contains: expected", "passed expected_tool"])
    expect(whole.locator(".check")).to_have_text(["✓ passed max_tool_calls"])
    first.get_by_text("Turn 1").click()
    expect(first.locator(".tool")).to_have_text(["search_policy"])
    second.get_by_text("find_order").click()
    expect(second.locator("dt")).to_have_text(["id", "id", "items[0]", "total"])

    visit("many_calls")
    expect(page.locator(".tool")).to_have_text(["note", "close"])
    page.get_by_text("150 calls are the same").click()
    expect(page.locator(".tool")).to_have_count(152)
    visit("long_answer")
    page.locator(".unfold").first.click()
    assert len(page.locator(".side .text").first.inner_text()) > 5000


def test_ignored_calls_are_called_so(page, visit):
    visit("only_reads")
    expect(page.locator(".check.failed")).to_contain_text("found no calls, besides 3 that are ignored")
    page.get_by_label("Compare with").select_option("Nothing")
    expect(page.locator(".call .pill")).to_have_text(["ignored"] * 3)


def test_all_that_a_case_is_given_and_expects_is_shown(page, visit):
    visit("routing")
    expect(page.locator(".metadata")).to_have_text("ticket4471")
    expect(page.locator("#case .copy pre")).to_have_text("goldgate try routing")
    expect(page.locator(".step.asked")).to_have_text(["Inputcustomer12", "Promptrouting"])
    page.get_by_text("2 earlier messages").click()
    expect(page.locator("details.turn .step")).to_have_text(["userI was charged twice.", "assistantWhen?"])
    page.get_by_text("The case, as the suite defines it").click()
    expect(page.locator("#case > details")).to_contain_text("expected_fields.teambilling")
    visit("off_topic")
    expect(page.locator(".check")).to_contain_text(["passed expected_error"])
    visit("lookup_0")
    expect(page.locator("#case pre").last).to_contain_text('raise KeyError("customer")')


def test_each_rubric_has_its_line(page, visit, address_of):
    checks = (CheckResult("judge", "passed", "it is `polite`"), CheckResult("judge", "failed", "it gives `a date`"))
    trial = Trial("failed", "confirm", "wrong_output", checks[1].message, checks, excerpt())
    visit("a", address_of(decide(run(replace(case(), attempts=(trial,))))))
    expect(page.locator(".check")).to_have_text(["✓ passed judge: it is polite", "✕ failed judge: it gives a date"])
    expect(page.locator(".caption")).to_contain_text("wrong answer or action · an extra trial, to check a surprise")


def test_a_case_says_what_changed_in_its_requests_or_that_it_was_replayed(page, visit, address_of):
    address = address_of(replayed(compared(recorded()), a="0", b="0", c="0", d="0"))
    visit("d", address)  # only three cases of a reason keep its lines
    expect(page.locator("#case .change")).to_contain_text("Not replayed: the system prompt changed, as in a")
    expect(page.locator("#case .came")).to_be_visible()
    visit("e", address)
    expect(page.locator("#case")).to_contain_text("Same as main")


def test_an_address_of_no_case_says_so(page, shop):
    page.goto(f"{shop}#case=gone")
    expect(page.get_by_role("alert")).to_contain_text("no case of the name")


def test_an_agents_text_is_never_markup(page, visit):
    visit("markup")
    page.locator(".tool").click()
    expect(page.locator("#case")).to_contain_text("</script><img src=x>")
    expect(page.locator("dt")).to_have_text(['"<i>"'])
    expect(page.locator("img, #case :is(b, i, u)")).to_have_count(0)
