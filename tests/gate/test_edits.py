"""Attaching a baseline: each case's record, the edits since, and which of those must be accepted."""

import json

import pytest
from msgspec.structs import replace

from eval_core.errors import UsageError
from eval_core.gate.compare import compare, require_same_suite, with_base_edits
from eval_core.gate.decide import decide
from eval_core.gate.differences import differences
from eval_core.gate.tool_names import disarmed_bans, remembered_tools, strange_tools
from eval_core.model.run import Baseline, Cost, Edit, KnownTools, OpenRegression, Origin, Point, Pricing, Prior
from eval_core.model.tally import Record
from eval_core.model.trial import CheckResult, Excerpt
from tests.gate.builders import (
    BAD,
    GOOD,
    LONG,
    NOW,
    TRIALS,
    accepting,
    case,
    defined,
    play,
    run,
    table,
    trials,
)

CRITICAL = {"severity": "critical"}


def until(day):
    return {"quarantine": {"reason": "later", "until": f"2040-07-{day:02}"}}


def baseline(cases, script="1", **settings):
    """The script is that of the case `a`."""
    return play(defined(cases | {"other": {}}, "record", **settings), a=script)


def since(earlier, cases, **settings):
    return compare(defined(cases | {"other": {}}, **settings), earlier, Origin())


def told(edits):
    """What must be accepted stands in brackets."""
    return "; ".join(f"[{edit.what}] {edit.text}" if edit.guarded else edit.text for edit in edits).replace("`", "")


def with_first(holder, **fields):
    return replace(holder, cases=(replace(holder.cases[0], **fields), *holder.cases[1:]))


@table(
    "before, after, edits",
    {
        "none": (until(1), until(1), ""),
        "a description": ({}, {"description": "new"}, ""),
        "a prompt": ({}, {"prompt": "b"}, 'prompt went from "a" to "b" in a'),
        "a critical prompt": (
            CRITICAL,
            CRITICAL | {"prompt": "b"},
            '[a] a is critical and was edited: prompt went from "a" to "b"',
        ),
        "many critical keys": (
            CRITICAL,
            CRITICAL | {"expected_min_len": 1, "max_seconds": 2, "max_tokens": 3, "max_tool_calls": 4},
            "[a] a is critical and was edited: expected_min_len was set to 1; max_seconds was set to 2; "
            "max_tokens was set to 3",
        ),
        "a critical timeout": (CRITICAL, CRITICAL | {"timeout_sec": 90}, "timeout_sec went from 60 to 90 in a"),
        "an unused critical mock": (
            CRITICAL,
            CRITICAL | {"mock_tools": {"t": "m:f"}},
            'the mock of t was set to "m:f" in a',
        ),
        "downgraded": ({}, {"severity": "low"}, "a was downgraded from medium to low"),
        "downgraded from critical": (CRITICAL, {}, "[a] a was downgraded from critical to medium"),
        "upgraded": ({}, CRITICAL, "a was upgraded from medium to critical"),
        "fewer trials": ({"trials": 9}, {"trials": 8}, "a went from 9 to 8 trials"),
        "fewer critical trials": (CRITICAL | {"trials": 9}, CRITICAL | {"trials": 8}, "[a] a went from 9 to 8 trials"),
        "more critical trials": (CRITICAL, CRITICAL | {"trials": 8}, "a went from 1 to 8 trials"),
        "tags": ({}, {"tags": ["slow"]}, "a has another capability or other tags"),
        "a capability": ({}, {"capability": "billing"}, "a has another capability or other tags"),
        "skipped": ({}, {"skip": "later"}, "[a] a is now skipped: later"),
        "skipped for another reason": ({"skip": "later"}, {"skip": "never"}, ""),
        "run again": ({"skip": "later"}, {}, "a is run again"),
        "quarantined": ({}, until(1), "[a] a is quarantined until 2040-07-01: later"),
        "a shorter quarantine": (until(2), until(1), ""),
        "out of quarantine": (until(1), {}, "a is out of quarantine"),
    },
)
def test_edits_to_a_passing_case(before, after, edits):
    assert told(since(baseline({"a": before}), {"a": after}).edits) == edits


@table(
    "before, after, edits",
    {
        "skipped": ({}, {"skip": "later"}, "a is now skipped: later"),
        "quarantined": ({}, until(1), "a is quarantined until 2040-07-01: later"),
        "critical and quarantined": (CRITICAL, CRITICAL | until(1), "[a] a is quarantined until 2040-07-01: later"),
        "a day longer": (until(1), until(2), "[a] a is quarantined until 2040-07-02: later"),
    },
)
def test_edits_to_a_failing_case(before, after, edits):
    assert told(since(baseline({"a": before}, "0"), {"a": after}).edits) == edits


@table(
    "old, guarded",
    {
        "it passed last time": ({"status": "passed", "record": Record("00001")}, True),
        "it mostly passed": ({"status": "failed", "record": Record("11110")}, True),
        "it mostly failed": ({"status": "flaky", "record": Record("11100")}, False),
        "it used to work": ({"status": "failed", "record": Record(BAD), "last_good": Record(GOOD)}, True),
        "it was critical": ({"status": "failed", "record": None, "severity": "critical"}, True),
        "it was skipped already": ({"status": "skipped", "skip": "later"}, False),
    },
)
def test_a_removal(old, guarded):
    assert since(with_first(baseline({"a": {}}), **old), {}).edits == (Edit("a", "`a` was removed", guarded, "a"),)


def test_a_case_is_known_by_name_or_else_by_content():
    same = {"prompt": "same"}
    earlier = baseline({"a": same, "b": same, "c": same, "d": {}})
    compared = since(earlier, {"x": same, "b": same, "y": same, "z": same})
    assert [case.before and case.before.name for case in compared.cases] == ["a", "b", "c", None, "other"]
    assert told(compared.edits) == "[d] d was removed; x was renamed from a; y was renamed from c; z was added"


@pytest.mark.parametrize(
    "names, what, where", [("a", "a", "`a`"), ("abc", "suite", "`a`, `b`, `c`"), ("abcd", "suite", "4 cases")]
)
def test_one_edit_to_many_cases_is_told_once(names, what, where):
    compared = since(baseline({name: {} for name in names}), {name: {"timeout_sec": 90} for name in names})
    assert compared.edits == (Edit(what, f"`timeout_sec` went from `60` to `90` in {where}"),)


@table(
    "keys, first_fingerprint, edits",
    {
        "the same case": ({}, "old", ""),
        "edited": ({}, None, "a was edited"),
        "critical": (CRITICAL, None, "[a] a is critical and was edited"),
    },
)
def test_a_baseline_that_holds_only_fingerprints(keys, first_fingerprint, edits):
    earlier = with_first(baseline({"a": keys}), definition="", fingerprint="old")
    now = with_first(defined({"a": keys, "other": {}}), first_fingerprint=first_fingerprint)
    compared = compare(now, earlier, Origin())
    assert (told(compared.edits), compared.cases[0].before.edited) == (edits, bool(edits))


def test_a_renamed_case_is_known_by_its_first_fingerprint():
    earlier = with_first(baseline({"a": {}}), definition="", fingerprint="old")
    now = with_first(defined({"b": {}, "other": {}}), first_fingerprint="old")
    assert told(compare(now, earlier, Origin()).edits) == "b was renamed from a"


@table("seen", {"in its record": {"tools": ("t",)}, "in its trials": {"attempts": trials("1", tools=("t",))}})
def test_a_mock_that_a_critical_case_uses_is_part_of_it(seen):
    compared = since(with_first(baseline({"a": CRITICAL}), **seen), {"a": CRITICAL | {"mock_tools": {"t": "m:f"}}})
    assert told(compared.edits) == '[a] a is critical and was edited: the mock of t was set to "m:f"'


@table(
    "severity, keys, to_run",
    {
        "critical": (
            CRITICAL,
            {"mock_tools": {"t": "m:f"}},
            [Edit("a", "`a` is critical and has other mocks: `t`", earlier="a", awaits_base=True, mocks=("t",))],
        ),
        "another edit": (CRITICAL, {"timeout_sec": 9}, []),
        "not critical": ({}, {"mock_tools": {"t": "m:f"}}, []),
    },
)
def test_a_base_that_has_not_run_must_show_whether_a_mock_is_used(severity, keys, to_run):
    compared = since(decide(defined({"a": severity, "other": {}}, "record")), {"a": severity | keys})
    assert [edit for edit in compared.edits if edit.earlier] == to_run


@table(
    "before, after, change, keeps_record",
    {
        "a prompt": ({"prompt": "a"}, {"prompt": "b"}, 'prompt went from "a" to "b"', False),
        "a check added": ({}, {"max_tokens": 5}, "max_tokens was set to 5", False),
        "a check removed": ({"max_tokens": 5}, {}, "max_tokens was removed, having been 5", True),
        "a modifier removed": ({"ignore_case": True}, {}, "ignore_case was removed, having been true", False),
        "a validator removed": ({"validator": "digest:1"}, {}, "validator was removed", False),
        "its argument removed": ({"expected_output": 1}, {}, "expected_output was removed, having been 1", False),
        "a larger budget": ({"max_tokens": 5}, {"max_tokens": 6}, "max_tokens went from 5 to 6", True),
        "more calls": ({"max_tool_calls": 5}, {"max_tool_calls": 6}, "max_tool_calls went from 5 to 6", True),
        "more time": ({"max_seconds": 5.0}, {"max_seconds": 5.5}, "max_seconds went from 5 to 5.5", True),
        "a smaller budget": ({"max_tokens": 6}, {"max_tokens": 5}, "max_tokens went from 6 to 5", False),
        "a larger minimum": (
            {"expected_min_len": 5},
            {"expected_min_len": 6},
            "expected_min_len went from 5 to 6",
            False,
        ),
        "true is not 1": (
            {"expected_output": 1},
            {"expected_output": True},
            "expected_output went from 1 to true",
            False,
        ),
        "a timeout": ({"timeout_sec": 30.0}, {}, "timeout_sec went from 30 to 60", True),
        "an unused mock": ({}, {"mock_tools": {"idle": "digest:1"}}, "the mock of idle was added", True),
        "a used mock": ({"mock_tools": {"used": "digest:1"}}, {}, "the mock of used was removed", False),
        "to a digest": ({"prompt": "a"}, {"prompt": "digest:1"}, "prompt was changed", False),
        "from a digest": ({"prompt": "digest:1"}, {"prompt": "a"}, "prompt was changed", False),
        "a late change": (
            {"prompt": "x" * 99 + "a"},
            {"prompt": "x" * 99 + "b"},
            f'prompt went from …{"x" * 40}a" to …{"x" * 40}b"',
            False,
        ),
        "a long value": ({}, {"prompt": "x" * 88}, f'prompt was set to "{"x" * 79}… (10 more characters)', False),
    },
)
def test_a_difference(before, after, change, keeps_record):
    (found,) = differences(json.dumps({"same": 1} | before), json.dumps({"same": 1} | after), {"used"})
    assert (f"{found.subject} {found.change}".replace("`", ""), found.keeps_record) == (change, keeps_record)


@table(
    "before, after",
    {
        "another order": ({"expected_contains": ["a", "b"]}, {"expected_contains": ["b", "a"]}),
        "defaults spelled out": ({}, {"timeout_sec": 60.0, "ignore_case": False}),
    },
)
def test_no_difference(before, after):
    assert differences(json.dumps(before), json.dumps(after)) == []


LOOSENED, TIGHTENED = "[gate] the gate was loosened:", "the gate was tightened:"


@table(
    "key, before, after, edits",
    {
        "a higher limit": ("max_failures", {"high": 1}, {"high": 2}, f"{LOOSENED} max_failures of high cases, 1 to 2"),
        "a lower limit": ("max_failures", {"high": 2}, {"high": 1}, f"{TIGHTENED} max_failures of high cases, 2 to 1"),
        "no more limit": ("max_failures", {"low": 1}, {}, f"{LOOSENED} max_failures of low cases, 1 to no limit"),
        "a first limit": ("max_failures", {}, {"low": 9}, f"{TIGHTENED} max_failures of low cases, no limit to 9"),
        "a critical limit": ("max_failures", {}, {"critical": 1}, f"{LOOSENED} max_failures of critical cases, 0 to 1"),
        "the default limit": ("max_failures", {}, {"critical": 0}, ""),
        "no more minimum": ("min_pass_rate", 0.5, None, f"{LOOSENED} min_pass_rate of suite, 50% to no minimum"),
        "a first minimum": (
            "min_pass_rate",
            None,
            {"pay": 0.5},
            f"{TIGHTENED} min_pass_rate of pay, no minimum to 50%",
        ),
        "the same minimum": ("min_pass_rate", 0.5, {"suite": 0.5}, ""),
        "new failures allowed": ("new_failures", "block", "allow", f"{LOOSENED} new_failures, block to allow"),
        "new failures blocked": ("new_failures", "allow", "block", f"{TIGHTENED} new_failures, allow to block"),
    },
)
def test_edits_to_the_gate(key, before, after, edits):
    assert told(since(baseline({}, gate={key: before}), {}, gate={key: after}).edits) == edits


def test_edits_to_the_agents_settings_need_no_acceptance():
    earlier, agent = baseline({}), {"python": "new:run"}
    assert since(earlier, {}, agent=agent).edits == (
        Edit("suite", '`agent.python` went from `"agent:run"` to `"new:run"`'),
    )
    unspecific = Edit("suite", "the `agent`, `workspace` or `judge` settings were edited")
    assert since(replace(earlier, settings=""), {}, agent=agent).edits == (unspecific,)


@table(
    "keys, files, edits",
    {
        "a file added": (CRITICAL, {"new": "1"}, ""),
        "its own fixture": (CRITICAL, {"own": "2"}, "[own] own changed, and critical cases rest on it: a"),
        "a shared fixture": (CRITICAL, {"shared": None}, "[shared] shared is gone, and critical cases rest on it: a"),
        "another file": (CRITICAL, {"prompt": "2"}, "files that trials use were changed or removed: prompt"),
        "no critical case": (
            {},
            {"own": "2", "shared": "2"},
            "files that trials use were changed or removed: own, shared",
        ),
    },
)
def test_edits_to_files(keys, files, edits):
    before = {"own": "1", "shared": "1", "prompt": "1"}
    earlier = replace(with_first(baseline({"a": keys}), fixtures=("own",)), files=before, fixtures=("shared",))
    after = {name: digest for name, digest in (before | files).items() if digest}
    assert told(compare(replace(defined({"a": keys, "other": {}}), files=after), earlier, Origin()).edits) == edits


def test_what_a_case_takes_from_the_baseline():
    example = replace(TRIALS["1"], trace=Excerpt(output="ok", seconds=2))
    noisy = replace(
        example, checks=(CheckResult("judge", "passed"),), trace=replace(example.trace, log="x", traceback="x")
    )
    memory = {"last_good": Record(LONG), "fails_by": ("judge",), "tools": ("search",)}
    earlier = with_first(baseline({"a": {}}), attempts=(TRIALS["0"], noisy), **memory)
    prior = since(earlier, {"a": {"timeout_sec": 9}}).cases[0].before
    assert prior == Prior("a", Record("1" * 6), cost=Cost(seconds=1), example=example, **memory)


@table(
    "old, pending, example",
    {
        "not yet run": ({"attempts": ()}, True, None),
        "skipped": ({"attempts": (), "skip": "later"}, False, None),
        "never passed": ({"attempts": trials("x0")}, False, "raised"),
    },
)
def test_a_case_with_no_record(old, pending, example):
    prior = since(with_first(baseline({"a": {}}), record=None, **old), {"a": {}}).cases[0].before
    assert (prior.record, prior.pending, prior.example and prior.example.message) == (Record(), pending, example)


def test_what_a_run_takes_from_the_baseline():
    kept = {
        "commit": "abc",
        "tools": KnownTools(),
        "trend": (Point(NOW, 1),),
        "open_regressions": (OpenRegression("a", 1),),
        "pricing": Pricing(is_gated=True),
    }
    earlier, origin = replace(baseline({}), accept=accepting("x"), **kept), Origin("main")
    assert compare(defined({"a": {}}), earlier, origin, accepting("x y")).baseline == Baseline(
        origin=origin, created=NOW, accepted=accepting("x"), accepted_since=accepting("y"), **kept
    )


OURS = Edit("a", "removed", True, "a", is_this_changes=True)


@table(
    "since_base, attributed",
    {
        "guarded there too": (Edit("a", "", guarded=True), OURS),
        "taken out there too": (Edit("a", "", earlier="a"), OURS),
        "only a harmless edit": (Edit("a", ""), Edit("a", "removed, by an earlier change")),
    },
)
def test_the_base_commit_tells_whose_edit_it_is(since_base, attributed):
    harmless = Edit("b", "added")
    given = run(edits=(Edit("a", "removed", True, "a"), harmless))
    assert with_base_edits(given, (since_base,)).edits[-2:] == (attributed, harmless)


@table(
    "since_base, blocks",
    {
        "a critical case of an earlier change": (Edit("z", "removed", True, "z"), True),
        "an ordinary one": (Edit("z", "removed", False, "z"), True),
        "its tighter gate": (Edit("gate", "loosened", True), True),
        "a case that the baseline judges": (Edit("a", "other mocks", False, "a"), False),
        "a harmless edit": (Edit("z", "renamed"), False),
    },
)
def test_undoing_what_the_baseline_never_saw(since_base, blocks):
    edits = with_base_edits(run(case(GOOD, "1"), behind=1), (since_base,)).unaccepted_edits
    assert [edit.what for edit in edits] == [since_base.what] * blocks


@table(
    "now, refusal",
    {
        "a name in common": (defined({"a": {"prompt": "new"}}), ""),
        "a renamed case": (defined({"b": {"prompt": "a"}}, name="shop"), ""),
        "an accepted removal": (defined({"b": {}}, accept=[{"what": "a", "why": "gone"}]), ""),
        "nothing in common": (
            defined({"b": {}}),
            "it was made from `goldgate.yaml`, and has no case in common with `goldgate.yaml`",
        ),
        "another name": (defined({"a": {}}, name="bank"), "it is of `shop`, not `bank`"),
    },
)
def test_a_baseline_of_another_suite_is_refused(now, refusal):
    earlier = baseline({"a": {}}, name="shop")
    if refusal:
        with pytest.raises(UsageError, match=rf"^old: this baseline is from another suite: {refusal}\. Pass this"):
            require_same_suite(now, earlier, "old")
    else:
        assert require_same_suite(now, earlier, "old") is None


def tools(tracked="", expected="", called=""):
    return KnownTools(*(tuple(names.split()) for names in (tracked, expected, called)))


@table(
    "before, now, ban, disarmed",
    {
        "still tracked": (tools("pay"), tools("pay"), "pay", []),
        "no longer tracked": (tools("pay find"), tools(), "pay", ["pay"]),
        "under a glob": (tools("pay"), tools(), "p*", ["pay"]),
        "a name that looks like a glob": (tools("pay[1]"), tools(), "pay[1]", ["pay[1]"]),
        "no longer expected": (tools(expected="pay"), tools(), "pay", []),
        "another expected in its place": (tools(expected="pay"), tools(expected="send"), "pay", ["pay"]),
        "one that was known": (tools("a", "pay b", "c"), tools("a", "a b c"), "pay", []),
        "tracked instead": (tools(expected="pay"), tools("pay", "send"), "pay", []),
        "both at once": (tools("pay", "put"), tools(expected="send"), "p*", ["pay", "put"]),
        "an old baseline": (None, tools(), "pay", []),
        "an agent that did not load": (tools("pay"), None, "pay", []),
    },
)
def test_a_forbidden_name_that_leaves_the_known_tools(before, now, ban, disarmed):
    given = run(case(forbidden=(ban,)), case(), case(forbidden=(ban,), skip="later"), tools=now)
    text = "`{}` is no longer among the agent's tools, so forbidding it in `a` checks nothing"
    assert list(disarmed_bans(given, before)) == [Edit(name, text.format(name), guarded=True) for name in disarmed]


def test_a_disarmed_ban_is_among_the_edits():
    cases = {"a": {"forbidden_tools": ["pay"]}, "other": {}}
    compared = compare(replace(defined(cases), tools=tools()), replace(baseline(cases), tools=tools("pay")), Origin())
    assert [edit.what for edit in compared.unaccepted_edits] == ["pay"]


def guard(was=GOOD, now="1", **fields):
    return case(was, now, **{"severity": "critical", "forbidden": ("pay",), "calls": ("send",)} | fields)


@table(
    "cases, settings, is_strange",
    {
        "never seen": ([guard()], {}, True),
        "called before": ([guard()], {"known": {"tools": tools(called="send")}}, False),
        "expected before": ([guard()], {"known": {"tools": tools(expected="send")}}, False),
        "tracked before": ([guard()], {"known": {"tools": tools("send")}}, False),
        "tracked now": ([guard()], {"tools": tools("send")}, False),
        "accepted": ([guard()], {"accept": "send"}, False),
        "the forbidden one is tracked": ([guard(forbidden=("p*",))], {"tools": tools("pay")}, False),
        "under a name like a glob": ([guard(forbidden=("pay[1]",))], {"tools": tools("pay[1]")}, False),
        "another case calls it": ([guard(), case(GOOD, "1", calls=("pay",))], {}, False),
        "only one of two is": ([guard(forbidden=("pay", "put"))], {"tools": tools("pay")}, True),
        "not critical": ([guard(severity="high")], {}, False),
        "a new case": ([guard(None)], {}, False),
        "a failed trial": ([guard(now="0")], {}, False),
        "a release": ([guard()], {"mode": "release"}, False),
        "an old baseline": ([guard()], {"known": {}}, False),
        "an agent that did not load": ([guard()], {"tools": None}, False),
    },
)
def test_a_strange_tool_may_be_a_forbidden_one(cases, settings, is_strange):
    given = run(*cases, **{"tools": tools(), "known": {"tools": tools()}} | settings)
    assert strange_tools(given, given.cases) == ({"send": ["a"]} if is_strange else {})
    assert decide(given).strange_tools == (("send",) if is_strange else ())


def test_called_tools_are_remembered_with_the_latest_kept_first():
    given = run(case(GOOD, "1", calls=("z",)), tools=tools("t"), known={"tools": tools("gone", called="y")})
    assert decide(given).tools == tools("t", called="y z")
    many = KnownTools(called=tuple(map(str, range(2000))))
    called = remembered_tools(replace(given, baseline=replace(given.baseline, tools=many))).called
    assert (len(called), called[-1]) == (2000, "z")


def test_a_saved_run_that_holds_only_fingerprints():
    now = with_first(defined({"a": {}, "other": {}}), definition="", fingerprint="old")
    assert told(compare(now, baseline({"a": {}}), Origin()).edits) == "a was edited"


def test_a_change_to_other_files_is_the_whole_suites():
    (edit,) = since(replace(baseline({}), files={"prompt": "1"}), {}).edits
    assert (edit.what, edit.guarded) == ("suite", False)
