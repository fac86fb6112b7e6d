"""The page's first view: the cause, the figures, and finding one's way among the cases."""

import re
from datetime import timedelta

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from eval_core.gate.decide import decide
from eval_core.model.report import RoundCost
from eval_core.model.run import Point
from tests.gate.builders import GOOD, NOW, broken, case, run
from tests.gate.test_advice import OUTAGE, lost
from tests.gate.test_replays import compared, recorded, replayed
from tests.page.conftest import LAPTOP, PHONE


def names(page):
    return page.locator(".row .name")


def load(page, address):
    """Afresh, even if only the part after # is new."""
    page.goto("about:blank")
    page.goto(address)


@pytest.mark.parametrize("screen", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_the_cause_and_the_changed_request_are_on_the_first_screen(page, address_of, screen):
    page.set_viewport_size(screen)
    load(page, address_of(replace(replayed(compared(recorded()), a="0"), models=("small",))))
    expect(page.locator("#cause .lead")).to_have_text("a: wrong answer")
    for part in ("#cause .lead", "#cause .gone", "#cause .came", "#advice p >> nth=0"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    expect(page.locator(".verdict")).to_contain_text("model small")
    assert page.evaluate("document.documentElement.scrollWidth") == screen["width"]


def test_cases_that_fail_for_one_reason_are_grouped_and_the_worst_capability_is_first(page, shop):
    load(page, shop)
    expect(page.locator(".row p").first).to_be_in_viewport()
    crashes = page.locator(".group", has_text="3 cases · raised KeyError: 'customer'")
    expect(crashes.locator(".name")).to_have_text(["lookup_0", "lookup_1", "lookup_2"])
    expect(page.locator(".group h3").first).to_have_text("3 cases · expected approved in the answer, found …")
    expect(page.locator(".bar bdi")).to_have_text(["refunds", "notes", "orders"])
    assert not re.search(r"pass\^|a round|to confirm|wrong_output|partial_completion", page.inner_text("body"))


def test_an_outage_has_no_rate_and_flaky_cases_are_no_clean_sheet(page, address_of):
    load(page, address_of(decide(run(*[lost(OUTAGE, capability="pay")] * 12))))
    expect(page.locator("#advice")).to_contain_text("Nothing was judged")
    expect(page.locator(".bar")).to_have_text(re.compile(r"pay\s*not judged, was 100%"))
    expect(page.locator(".track")).to_have_count(0)
    assert not re.search(r"\b0%|\b0 of", page.inner_text("body"))
    page.get_by_role("button", name="Show 8 more").click()
    expect(names(page)).to_have_count(12)
    expect(page.locator(".row").nth(4)).to_be_focused()

    load(page, address_of(decide(run(*[case("1010", "10")] * 36))))
    expect(page.locator("#reasons tr")).to_have_text(["Passed only at times36"])


def test_the_trend_has_dates_commits_a_fitting_scale_and_cost(page, address_of):
    points = [Point(NOW - timedelta(3 - n), 0.92 + n / 100, f"{n}" * 40, dollars=0.1 * (n + 1)) for n in range(3)]
    report = decide(run(case(GOOD, "1"), known={"trend": tuple(points)}))
    load(page, address_of(replace(report, summary=replace(report.summary, round_cost=RoundCost(1, 900, 0.5)))))
    days = ["2040-06-12", "2040-06-15"]
    expect(page.locator("#trend text")).to_have_text(["100%", "90%", *days, "$0.50", "$0.00", *days])
    rows = ["2040-06-15this run100%$0.50", "2040-06-14222222294%$0.30"]
    expect(page.locator("#trend tbody tr")).to_contain_text(rows)


def test_reload_and_back_keep_the_filters_the_case_and_the_place(page, shop):
    def expect_the_filters():
        expect(page.get_by_role("button", name="Passed")).to_have_attribute("aria-pressed", "true")
        expect(page.get_by_label("Capability", exact=True)).to_have_value("orders")
        expect(page.get_by_label("Search cases")).to_have_value("status")
        expect(names(page)).to_have_count(18)

    load(page, shop)
    page.get_by_role("button", name="Passed").click()
    page.get_by_label("Capability", exact=True).select_option("orders")
    page.get_by_label("Search cases").fill("status")
    page.wait_for_url("**q=status")
    page.reload()
    expect_the_filters()

    last = page.get_by_role("link", name="status_17")
    last.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    last.click()
    expect(page.locator("#case h1")).to_have_text("status_17")
    page.go_back()
    expect(last).to_be_focused()
    assert page.evaluate("scrollY") == place > 0
    page.go_forward()
    page.reload()
    expect(page.locator("#case nav")).to_contain_text("18 of 18")
    page.get_by_role("link", name="All cases").click()
    expect_the_filters()

    page.get_by_label("Capability", exact=True).select_option("notes")
    expect(page.locator("#count")).to_have_text("No case matches.")
    page.go_back()
    expect_the_filters()


def test_search_reaches_earlier_turns_and_calls_and_ranks_a_name_first(page, shop):
    load(page, shop)
    search = page.get_by_label("Search cases")
    for query, name, snippet in (
        ("which order WAS it", "kettle", "In answer: Which order was it?"),
        ("search_policy", "kettle", "In call: search_policy"),
        ("thirty days", "kettle", "Thirty days."),
        ("payee ada", "big_number", "In call: "),
        ("4471", "routing", "In metadata: "),
        ("charged twice", "routing", "In history: "),
    ):
        search.fill(query)
        expect(page.locator(".row")).to_contain_text([snippet])
        expect(names(page)).to_have_text([name])
    search.fill("order")
    expect(names(page).first).to_have_text("order")
    assert names(page).count() > 16


def test_a_tag_is_not_a_capability_and_the_buttons_count_what_is_chosen(page, shop):
    load(page, shop)
    page.get_by_label("Tag").select_option("refunds")
    expect(names(page)).to_have_text(["order"])
    page.locator(".bar", has_text="refunds").click()
    expect(names(page)).to_have_text(["kettle", "long_answer", "huge_answer"])
    expect(page.locator("#statuses button")).to_contain_text(["All 3", "Blocking 3", "Flaky 0", "Passed 0"])


LEFT_EDGES = """(element, parts) => parts.map((part) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), range = new Range();
    while (!walker.nextNode().data.includes(part));
    range.setStart(walker.currentNode, walker.currentNode.data.indexOf(part));
    range.setEnd(walker.currentNode, range.startOffset + part.length);
    return range.getBoundingClientRect().left;
})"""


def test_right_to_left_text_keeps_its_order_and_leaves_the_counts_alone(page, shop):
    def expect_from_left_to_right(element, *parts):
        edges = element.evaluate(LEFT_EDGES, list(parts))
        assert edges == sorted(edges), parts

    load(page, shop)
    row = page.locator(".row", has_text="בדיקה")
    expect_from_left_to_right(row, "regressed", "7", "בדיקה", "passed 0 of")
    expect_from_left_to_right(row.locator("p"), "found", "!", "נמצאה", "ההזמנה")
    row.click()
    expect_from_left_to_right(page.locator(".side.failed .text"), "!", "נמצאה", "ההזמנה")


def test_the_keyboard_alone_will_do(page, shop):
    load(page, shop)
    page.keyboard.press("/")
    page.keyboard.type("lookup")
    expect(names(page)).to_have_count(3)
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#case h1")).to_be_focused()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#case h1")).to_have_text("lookup_1")
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="lookup_1")).to_be_focused()


def test_leaving_a_case_unfolds_the_list_as_far_as_it(page, address_of):
    address = address_of(
        decide(run(*(broken(name=f"b{n}") for n in range(9)), *(case(GOOD, "1", name=f"p{n}") for n in range(120))))
    )
    for name in ("b4", "b8", "p119"):
        page.goto("about:blank")
        page.goto(f"{address}#case={name}")
        expect(page.locator("#case h1")).to_have_text(name)
        page.keyboard.press("Escape")
        expect(page.locator(".row:focus .name")).to_have_text(name)
        expect(page.locator(".row:focus")).to_be_in_viewport()


FAINT_TEXT = """() => {
    const known = {};
    const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const luminance = (colours) => (known[colours] ??= painted(colours));
    const painted = (colours) => {
        for (const colour of colours) Object.assign(paint, { fillStyle: colour }).fillRect(0, 0, 1, 1);
        const linear = (byte) => (byte <= 10 ? byte / 3294.6 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
        const [red, green, blue] = [...paint.getImageData(0, 0, 1, 1).data].map(linear);
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
    };
    const behind = (e) => (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
    const hasText = (e) => e.checkVisibility() && [...e.childNodes].some((node) => node.data?.trim());
    return [...document.querySelectorAll("main *")].filter(hasText).filter((e) => {
        const [text, ground] = [luminance([getComputedStyle(e).color]), luminance(behind(e))];
        return Math.max(text, ground) / Math.min(text, ground) < 4.5;
    }).map((e) => e.outerHTML);
}"""


def test_all_text_has_contrast_in_light_and_dark(page, shop):
    grounds = set()
    for view, part in (("#q=thirty", ".row mark"), ("#case=kettle", ".side"), ("#case=outage_then_wrong", ".trials")):
        page.goto(shop + view)
        expect(page.locator(part).first).to_be_visible()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(FAINT_TEXT) == [], (scheme, view)
            grounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(grounds) == 2


def test_a_large_report_draws_a_page_at_a_time(page, address_of):
    load(page, address_of(decide(run(*[case(GOOD, "1")] * 1000))))
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#count")).to_have_text("200 of 1,000 cases")
    page.get_by_label("Search cases").fill("999")
    expect(names(page)).to_have_count(1)
