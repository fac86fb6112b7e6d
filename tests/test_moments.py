"""A text with its own trial's date or time replays on a later day, and one with any other does not."""

import json
import random
import time
from datetime import UTC, datetime, timedelta, timezone

import pytest

from eval_core.capture.replay.moments import Span, masked, rewound, stamps_in
from eval_core.model.recording import Stamp

THEN = datetime(2027, 1, 2, 18, 7, 36, 123456, UTC)  # a Saturday
LATER = datetime(2028, 9, 21, 3, 41, 5, 987654, UTC)  # a Thursday
DAY = timedelta(days=1)


@pytest.fixture(autouse=True)
def local_zone():
    with pytest.MonkeyPatch.context() as patch:

        def move_to(zone):
            patch.setenv("TZ", zone)
            time.tzset()

        move_to("UTC0")
        yield move_to
    time.tzset()


def around(moment, seconds=2):
    return Span(moment.timestamp() - seconds, moment.timestamp() + seconds)


def spelt(form, moment):
    """By the C library, which shares nothing with the code under test."""
    ending = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}.get(moment.day, "th")
    extras = {"ms": f"{moment.microsecond // 1000:03}", "th": ending, "epoch": int(moment.timestamp())}
    extras |= {"zh": "一二三四五六日"[moment.weekday()], "ja": "月火水木金土日"[moment.weekday()]}
    return moment.strftime(form.format(**extras, iso=moment.isoformat(), pm="p.m." if moment.hour > 11 else "a.m."))


def replays(recorded, live, then=THEN, now=LATER, given=(), seconds=2):
    stamps = stamps_in(recorded, around(then, seconds))
    return rewound(live, stamps, around(now, seconds), given.__contains__) == recorded


def in_request(text, depth):
    for _ in range(depth):
        text = json.dumps({"born": "1990-04-05", "content": f"Context:\n{text}\nGo."}, ensure_ascii=False)
    return text


DATED = [
    *("%Y-%m-%d", "Today:%Y-%m-%d", "%B %d, %Y", "%a %b %-d, %Y", "%A, %B %-d, %Y", "%A, %d %B %Y", "%Y-%-m-%-d"),
    *("%B %-d{th}, %Y", "the %-d{th} of %B %Y", "%A, %B %-d", "%d-%b-%Y", "%Y-%m-%d (%A)", '"%m/%d/%Y"', "%m/%d/%y"),
    *("%d.%m.%Y", "%Y/%m/%d", "%Y%m%d", "report_%Y%m%d_%H%M%S.md", "%Y%m%d%H%M%S", "%Y-%m-%d_%H-%M-%S"),
    *("{iso}", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.{ms}Z", "%Y%m%dT%H%M%SZ", "%Y-%m-%dT00:00:00", "%H:%M on %d/%m/%Y"),
    *("%a %b %e %H:%M:%S %Y", "%a %b %e %H:%M:%S UTC %Y", "%a, %d %b %Y %H:%M:%S +0000", "%a, %d %b %Y %T GMT"),
    *("%-m/%-d/%Y, %-I:%M:%S %p", "%-m/%-d/%Y, %-I:%M:%S\u202f%p", "%-d.%-m.%Y, %T", "%Y/%-m/%-d %T", "%T %b %-d %Y"),
    *("%a %b %d %Y %T GMT+0000 (Coordinated Universal Time)", "%A, %B %-d, %Y at %-I:%M {pm}", "%d/%b/%Y %-I:%M%P"),
    *(
        "今天是%Y年%-m月%-d日，星期{zh}",
        "%Y年%m月%d日 %H时%M分%S秒",
        "%Y年%-m月%-d日({ja}) %-H時%M分",
        "%Y년 %-m월 %-d일",
    ),
    *("{epoch}", "{epoch}{ms}", "{epoch}.%f", "Date: %F\nTime: %T\nDay of the week: %A"),
    "Today is %A, %B %d, %Y. The current time is %I:%M %p UTC.",
    "It is %F %T.%f+00:00.\nIn seconds, that is {epoch}.\nToday is %A.",
]
UNDATED = ["%B %Y", "%Y年%-m月", "%H:%M", "Time:%T", "%-I:%M %p", "It is %I:%M:%S %p."]


@pytest.mark.parametrize("form", DATED + UNDATED)
def test_now_replays_later_and_the_old_text_does_not(form):
    for depth in range(3):
        recorded = in_request(spelt(form, THEN), depth)
        assert replays(recorded, in_request(spelt(form, LATER), depth))
        assert not replays(recorded, recorded)


@pytest.mark.parametrize("seed", range(4))
def test_any_moment_replays_at_any_other_and_no_other_day_does(seed, local_zone):
    chance = random.Random(seed)
    local_zone("XXX-5:30")
    for form in DATED * 3:
        is_local = not any(mark in form for mark in ("Z", "UTC", "GMT", "+00"))
        zone = chance.choice([UTC, timezone(timedelta(hours=5.5))]) if is_local else UTC
        then, now = (datetime.fromtimestamp(chance.uniform(1.8e9, 1.9e9), zone) for _ in range(2))
        depth = chance.randrange(3)
        recorded = in_request(spelt(form, then), depth)
        wrong = now + chance.choice([-40, -7, -2, 2, 28]) * DAY
        assert replays(recorded, in_request(spelt(form, now), depth), then, now), (form, then, now)
        assert not replays(recorded, in_request(spelt(form, wrong), depth), then, now), (form, then, now)


@pytest.mark.parametrize("form", DATED)
def test_yesterday_and_tomorrow_diverge(form):
    assert not any(replays(spelt(form, THEN), spelt(form, LATER + step)) for step in (-DAY, DAY))


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        ("%Y-%m-%d", "%Y/%m/%d"),
        ("%m/%d/%Y", "%d/%m/%Y"),
        ("%m/%d/%Y", "%-m/%-d/%Y"),
        ("%B %-d, %Y", "%b %-d, %Y"),
        ("%F %H:%M", "%F %H:%M:%S"),
        ("%F %T.%f", "%F %T.{ms}"),
        ("%F %T", "%FT%T"),
        ("%F %T", "%F"),
        ("%F %H:%M", "%F %I:%M %p"),
        ("%F %I:%M %p", "%F %I:%M PM"),
        ("%F %H:%M", "%F 03:40"),
        ("%F %T", "%F 03:41:15"),
        ("%F %H:%M", "%F 04:41"),
        ("{epoch}", "{epoch}{ms}"),
        ("%A, %F", "Saturday, %F"),
        ("%A, %F", "%a, %F"),
        ("%a %b %e %T %Y", "%a %b %e %T 2027"),
        ("%F. Be brief.", "%F. Be terse."),
        ("%F, and then %F", "%F, and then 2027-01-02"),
        ("closed on %A", "closed on %A"),
        ("%F %T,250", "%F %T,999"),
    ],
)
def test_a_new_format_or_a_wrong_part_diverges(recorded, live):
    assert not replays(spelt(recorded, THEN), spelt(live, LATER))


@pytest.mark.parametrize(
    "text",
    [
        *("", "closed on Saturday", "2027-01-01", "2027-01-03", "12027-01-02", "2027-01-021", "11/2/2027", "3/1/2/27"),
        *("January 20, 2027", "January 2, 2024", "Jan  2 09:00:00 2021", "15 January 2027", "15th of January 2027"),
        *("2027年1月15日", "2 Janitors", "DeJan 2", "a20270102f", "2024-05-15T18:07:36", "05/15/2024, 18:07", "18:09"),
        *("3:18:07", "118:07", "+18:07", "6:07 AM", "18:07 PM", "11798913256", "17989132567", "1798913200", "09:07"),
        *("18:07:36+09:00", "18:07:36+07:13", "2027-01-01 18:07", "2027"),
    ],
)
def test_these_are_not_now(text):
    assert stamps_in(text, around(THEN)) == ()


@pytest.mark.parametrize("before", [r"\n", r"\\n", r"\t", r"\"", r"\\u4e00", "是"])
@pytest.mark.parametrize("date", ["January 2, 2027", "20270102", "2027-01-02", "18:07", "1798913256"])
def test_an_escape_before_a_date_is_no_part_of_it(before, date):
    assert [stamp[:2] for stamp in places(before + date)] == [(len(before), date)]


def places(text, moment=THEN):
    return [(stamp.offset, stamp.text, *stamp.spellings) for stamp in stamps_in(text, around(moment))]


def test_a_chinese_date_is_found_in_a_result_that_was_dumped_as_ascii():
    recorded, live = (in_request(json.dumps(spelt("%Y年%-m月%-d日", moment)), 1) for moment in (THEN, LATER))
    assert replays(recorded, live)


def test_spellings_are_stored_so_they_stay_as_they_are():
    assert places("Sat 2027-01-02T18:07:36.123Z") == [
        (0, "Sat", "UTC %a"),
        (4, "2027-01-02", "&UTC %Y-%m-%d"),
        (15, "18:07:36.123", "&UTC %H:%M:%S.%3f", "&UTC %-H:%M:%S.%3f"),
    ]
    assert places("Jan 2nd, 2027") == [(0, "Jan 2nd, 2027", "UTC %b %o, %Y", "local %b %o, %Y")]
    assert places("1/3/27 3:07 AM") == [(0, "1/3/27", "+09:00 %-m/%-d/%y"), (7, "3:07 AM", "&+09:00 %-I:%M %p")]


@pytest.mark.parametrize(
    ("day", "forms"),
    [
        ((1, 1), ["%m/%d/%Y", "%d/%m/%Y"]),
        ((1, 12), ["%B %d, %Y", "%B %-d, %Y"]),
        ((5, 3), ["%B %-d", "%b %-d"]),
    ],
)
def test_every_spelling_that_fits_is_kept(day, forms):
    then, now = THEN.replace(month=day[0], day=day[1]), LATER.replace(day=4)
    assert all(replays(spelt(forms[0], then), spelt(form, now), then, now) for form in forms)


def test_the_local_date_is_now_and_is_not_the_date_in_utc(local_zone):
    local_zone("JST-9")
    evening = LATER.replace(hour=20)
    assert replays("2027-01-03", "2028-09-22", now=evening)
    assert not replays("2027-01-03", "2028-09-21", now=evening)
    assert not replays("2027-01-02", "2028-09-22", now=evening)


def test_a_date_and_its_time_come_from_one_zone(local_zone):
    recorded, evening = "2027-01-02, and the time is 18:07", LATER.replace(hour=20)
    stamps = stamps_in(recorded, around(THEN))
    local_zone("JST-9")
    lives = ["2028-09-21, and the time is 20:41", "2028-09-22, and the time is 05:41"]
    lives += ["2028-09-21, and the time is 05:41", "2028-09-22, and the time is 20:41"]
    assert [rewound(live, stamps, around(evening), bool) for live in lives] == [recorded, recorded, None, None]


def test_local_time_that_claims_to_be_utc_diverges(local_zone):
    stamps = stamps_in("2027-01-02T18:07:36Z", around(THEN))
    local_zone("JST-9")
    assert rewound("2028-09-21T03:41:05Z", stamps, around(LATER), bool)
    assert not rewound("2028-09-21T12:41:05Z", stamps, around(LATER), bool)


@pytest.mark.parametrize(
    ("live", "is_same"),
    [
        ("Thu 2028-09-21 23:59:59", True),
        ("Fri 2028-09-22 00:00:01", True),
        ("Thu 2028-09-21 00:00:01", False),
        ("Fri 2028-09-22 23:59:59", False),
        ("Thu 2028-09-22 00:00:01", False),
    ],
)
def test_over_midnight_a_phrase_is_still_one_moment(live, is_same):
    assert replays("Sat 2027-01-02 18:07:36", live, now=datetime(2028, 9, 22, tzinfo=UTC)) == is_same


def test_when_the_clocks_go_forward_the_hour_between_is_not_now(local_zone):
    local_zone("EST5EDT,M3.2.0,M11.1.0")
    change = datetime(2027, 3, 14, 7, tzinfo=UTC)
    assert [stamp[1] for stamp in places("01:59:59, 02:00:01, 02:59:59, 03:00:01", change)] == ["01:59:59", "03:00:01"]


@pytest.mark.parametrize("hours", [-12, -8, -3.5, 5.75, 9, 14])
@pytest.mark.parametrize("form", ["{iso}", "%A, %B %d, %Y. The current time is %I:%M %p"])
def test_another_zone_counts_for_a_date_with_its_time(form, hours):
    zone, other = timezone(timedelta(hours=hours)), timezone(timedelta(hours=hours + 1))
    recorded = spelt(form, THEN.astimezone(zone))
    assert replays(recorded, spelt(form, LATER.astimezone(zone)))
    assert not replays(recorded, spelt(form, LATER.astimezone(other)))
    assert not replays(recorded, spelt(form, LATER))


def test_a_time_at_home_is_preferred_to_a_nearer_one_abroad():
    assert [stamp[1] for stamp in places("2027-01-02, opens 09:07, now 18:07")] == ["2027-01-02", "18:07"]


@pytest.mark.parametrize("form", ["%F" + " " * 60 + "%A", "%F" + " " * 60 + "09:%M", "%B %Y, on %A"])
def test_a_weekday_or_a_foreign_time_counts_only_close_to_a_date(form):
    assert len(places(spelt(form, THEN))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "2027-01-02, seen 2024-05-15T18:07:36",
        "seen 2024-05-15T18:07:36, 2027-01-02",
        "2027-01-02 Satisfied",
        "2027-01-02T09:00:00-06:07",
        "2027-01-02 09:00:02 Jan",
    ],
)
def test_a_date_takes_nothing_that_belongs_to_its_neighbours(text):
    assert [stamp[1] for stamp in places(text)] == ["2027-01-02"]


def test_two_zones_may_stand_side_by_side():
    def text(moment):
        return spelt("%a %F %T / ", moment) + spelt("%a %F %T", moment.astimezone(timezone(timedelta(hours=9))))

    assert replays(text(THEN), text(LATER))


def test_a_very_long_span_does_not_make_every_day_now():
    assert [stamp.text for stamp in stamps_in("2026-12-30 2027-01-02", Span(0, THEN.timestamp()))] == ["2027-01-02"]
    assert stamps_in("2027-01-02", Span(THEN.timestamp() + 5, THEN.timestamp())) == ()


def test_what_was_given_may_stay_as_it_was_recorded():
    recorded = "Today is January 2, 2027. The user said: January 2, 2027."
    live = "Today is September 21, 2028. The user said: January 2, 2027."
    assert replays(recorded, live, given={"January 2, 2027"})
    assert not replays(recorded, live)
    assert not replays(recorded, live.replace("January 2", "January 3"), given={"January 2, 2027"})


@pytest.mark.parametrize(
    ("live", "given", "is_same"),
    [
        ("2027-01-02 18:07", {"2027-01-02", "18:07"}, True),
        ("2027-01-02 18:07", {"2027-01-02"}, False),
        ("2027-01-02 03:41", {"2027-01-02", "18:07"}, False),
        ("2028-09-21 18:07", {"2027-01-02", "18:07"}, False),
    ],
)
def test_a_phrase_is_given_whole_or_is_now_whole(live, given, is_same):
    assert replays("2027-01-02 18:07", live, given=given) == is_same


@pytest.mark.parametrize("live", ["on Jan 2.", "on Jan 21."])
def test_one_date_may_begin_like_another(live):
    second, twenty_first = THEN, THEN.replace(day=21)
    assert replays("on Jan 2.", live, second, twenty_first, given={"Jan 2"})
    assert replays("on Jan 21.", live, twenty_first, second, given={"Jan 21"})


@pytest.mark.parametrize("spellings", [(), ("",), ("Mars %Y",), ("UTC %Z",), ("&UTC %M",), ("UTC %s%",)])
def test_a_spelling_that_is_not_known_never_matches(spellings):
    stamps = [Stamp(0, "2027", spellings)]
    assert rewound("2028", stamps, around(LATER), lambda _: False) is None
    assert masked("2027", stamps).startswith("⟨")


def test_masks_name_the_format():
    text = "On Saturday, 2027-01-02 at 6:07 PM (1798913256123), not 2024-05-15."
    assert masked(text, stamps_in(text, around(THEN))) == (
        "On ⟨today as Weekday⟩, ⟨today as YYYY-MM-DD⟩ at ⟨now as h:mm AM/PM⟩ (⟨now as epoch ms⟩), not 2024-05-15."
    )


@pytest.mark.parametrize("seed", range(3))
def test_in_any_jumble_stamps_lie_apart_and_rewind_at_once(seed, local_zone):
    chance = random.Random(seed)
    local_zone("JST-9")
    for _ in range(150):
        moments = [THEN, THEN + timedelta(hours=9), THEN - timedelta(hours=5), LATER]
        words = [spelt(form, chance.choice(moments)) for form in chance.choices(DATED + UNDATED, k=6)]
        text = "".join(word[chance.choice([0, 0, 3]) :] + chance.choice(["", " ", ", ", ":", r"\n"]) for word in words)
        stamps, at = stamps_in(text, around(THEN)), 0
        for stamp in stamps:
            assert stamp.offset >= at and text.startswith(stamp.text, stamp.offset), text
            at = stamp.offset + len(stamp.text)
        assert rewound(text, stamps, around(THEN), lambda _: False) == text
        assert rewound(text, stamps, around(THEN + 400 * DAY), lambda _: True) == text
