"""Text that looks the same, numbers in all their spellings, reasoning, and JSON in fences."""

from dataclasses import dataclass

import pytest

from eval_core.grading.structure import structured
from eval_core.portable.calls import ToolCall
from eval_core.portable.numerals import numbers_in
from eval_core.portable.reasoning import without_reasoning
from tests.judging import PASSED, graded, said, turn


def outcomes(typed, written):
    """Of every check that compares text, when the suite has `typed` and the agent has `written`."""
    call = ToolCall("t", {"x": written}, result=written, answered=True)
    with_args = {"name": "t", "args": {"x": typed}}
    checks = {
        "contains": {"expected_contains": [typed]},
        "output": {"expected_output": typed},
        "tool output": {"expected_tool_output_contains": [typed]},
        "file contains": {"expected_files": {"f": typed}},
        "file equals": {"expected_files": {"f": {"equals": typed}}},
        "argument": {"expected_tool": with_args},
        "ban": {"expected_not_contains": [typed]},
        "file ban": {"expected_files": {"f": {"not_contains": [typed]}}},
        "argument ban": {"forbidden_tools": [with_args]},
    }
    trace = turn(written, [call], files={"f": written})
    results = {name: graded(trace, **keys).outcome for name, keys in checks.items()}
    results["field"] = graded(turn({"x": written}), expected_fields={"x": typed}).outcome
    results["output field"] = graded(turn({"x": written}), expected_output={"x": typed}).outcome
    assert "error" not in results.values()
    return {name for name, outcome in results.items() if (outcome == "passed") != name.endswith("ban")}


BANS = {"ban", "file ban", "argument ban"}
IN_PROSE = {"contains", "output", "tool output", "file contains", *BANS}
EVERYWHERE = {"file equals", "argument", "field", "output field", *IN_PROSE}


@pytest.mark.parametrize(
    ("typed", "written", "seen_by"),
    [
        ("I can't", "I can’t", EVERYWHERE),
        ("`I can't`", "`I can’t`", EVERYWHERE),
        ("don’t ship", "don't ship", EVERYWHERE),
        ('a "b" c', "a “b” c", EVERYWHERE),
        ("3-5 days", "3–5\u00a0days", EVERYWHERE),
        ("e-mail", "e\u2011mail", EVERYWHERE),
        ("-7", "−7", EVERYWHERE),
        ("10 km", "10\u202fkm", EVERYWHERE),
        ("refund", "re\u200bf\u00adund", EVERYWHERE),
        ("café", "cafe\u0301", EVERYWHERE),
        ("ABC 12", "ＡＢＣ\u3000１２", EVERYWHERE),
        ("fine...", "ﬁne…", EVERYWHERE),
        ("ok", "𝐨𝐤", EVERYWHERE),
        ("I can't", 'So: ```json\n{"a": "\\d", "b": "I can\\u2019t"}\n```', IN_PROSE - {"output", "argument ban"}),
        ("café", '"caf\\u00e9"', IN_PROSE - {"output", "argument ban"}),
        ("a\nb", "a\r\nb", EVERYWHERE),
        ("billing", "\ufeff billing\n", EVERYWHERE),
        ("billing\n", "billing", EVERYWHERE),
        ("Status: shipped", "**Status:** shipped", EVERYWHERE),
        ("Status: shipped", "Status: ***shipped***", EVERYWHERE),
        ("**Total** due", "Total due", EVERYWHERE),
        ("状态：已发货", "状态：**已发货**", EVERYWHERE),
        ("is very good", "is *very* good", IN_PROSE),
        ("is very good", "is _very_ good", IN_PROSE),
        ("is very good", "is __very good__", IN_PROSE),
        ("is very good", "**is *very* good**", IN_PROSE),
        ("is very good", "**is _very_ good**", IN_PROSE),
        ("is very good", "**is very *good***", IN_PROSE),
        ("delete tmp", "delete *tmp*", IN_PROSE),
        ("reply('I can't')", "reply('I can’t')", EVERYWHERE),
        ('the form ("B")', "the form (“B”)", EVERYWHERE),
        ("x = -7", "x = −7", EVERYWHERE),
        # Where it is unsure, only a ban sees it.
        ("def init", "def __init__", BANS),
        ("is approved", "is `approved`", BANS),
        ("is approved", "is **approved", BANS),
        ("unapproved", "un**approved**", BANS),
        ("secret", "sec\u2066ret", BANS),
        ('`print("hi")`', "`print(“hi”)`", BANS),
        ('print("hi")', "print(“hi”)", BANS),
        ("WHERE a = 'x'", "WHERE a = ‘x’", BANS),
        ('"a": 1', "“a”: 1", BANS),
        ('["a"]', "[“a”]", BANS),
        ("ls -la", "ls –la", BANS),
        ("rm -rf tmp", "rm -rf *tmp*", BANS),
        ("`a b c`", "`a **b** c`", set()),
        ("234", "2*3*4", set()),
        ("234", "2**3**4", set()),
        ("2 3 4", "2 * 3 * 4", set()),
        ("snakecasename", "snake_case_name", set()),
        ("__init__", "init", set()),
        ("_id_", "id", set()),
        ("*test*", "test", set()),
        ("src//x/", "src/**/x/**", {"ban", "file ban", "argument ban"}),
        ("x2", "x²", set()),
        ("21/2", "2½", set()),
        ("TM", "™", set()),
        ("-7", "7", set()),
        ("a b", "a\nb", set()),
        ("a\n  b", "a\n b", set()),
        ("paid", "pаid", set()),
    ],
)
def test_which_checks_see_two_texts_as_one(typed, written, seen_by):
    assert outcomes(typed, written) == seen_by


@pytest.mark.parametrize(("name", "outcome"), [("run.sh", "failed"), ("a.JSON", "failed"), ("Notes.MD", "passed")])
@pytest.mark.parametrize("written", ["echo “a b”", 'echo "a\u00a0b"', '**echo** "a b"'])
def test_only_a_file_of_prose_has_look_alikes(name, written, outcome):
    for wanted in ('echo "a b"', {"equals": 'echo "a b"'}):
        assert said(turn(files={name: written}), expected_files={name: wanted})[0] == outcome
    assert said(turn(files={name: written}), expected_files={name: {"not_contains": ['echo "a b"']}})[0] == "failed"


def test_a_file_of_code_may_be_saved_on_windows():
    files = {"a.py": "\ufeff# I can’t\r\nb\r\n"}
    assert said(turn(files=files), expected_files={"a.py": {"equals": "# I can't\nb"}}) == PASSED


@pytest.mark.parametrize(
    ("item", "answer", "is_found"),
    [
        ("—", "a — b", True),
        ("—", "well-known", False),
        ("**", "**a**", True),
        ("**", "a", False),
        ("\u200b", "a\u200bb", True),
        ("\u200b", "ab", False),
        ("⚠️", "⚠ hot", True),
        (" cat ", "cat", True),
        (" cat ", "a catalogue", False),
        ("Total: 5\n", "Total: 50", False),
        ({"any": ["won't", "can't"]}, "I can’t", True),
        ({"regex": "can't"}, "I can’t", False),
        ({"regex": r"\*\*a\*\*"}, "**a**", True),
    ],
)
def test_signs_and_patterns_are_sought_as_typed(item, answer, is_found):
    assert (said(turn(answer), expected_contains=[item]) == PASSED) == is_found
    assert (said(turn(answer), expected_not_contains=[item]) != PASSED) == is_found


@pytest.mark.parametrize(
    ("answer", "checks", "ending"),
    [
        (
            "pаid",
            {"expected_output": "paid"},
            "has U+0430 CYRILLIC SMALL LETTER A in place of U+0061 LATIN SMALL LETTER A",
        ),
        ("It is\nready.", {"expected_contains": ["is ready"]}, "it has a line break in place of a space"),
        ("it’s  ok", {"expected_output": "it's ok"}, "at character 6 of the expected text, it adds a space"),
        (
            " a\tb\n",
            {"expected_output": "a b"},
            "at character 2 of the expected text, it has a tab in place of a space",
        ),
        ("**is**\nready", {"expected_contains": ["is ready"]}, "it has a line break in place of a space"),
        ({"a": "x\u2066y"}, {"expected_fields": {"a": "xy"}}, "it adds U+2066 LEFT-TO-RIGHT ISOLATE"),
        ({"a": "xy"}, {"expected_output": {"a": "x y"}}, "it lacks a space"),
        ("other", {"expected_output": "paid"}, 'found `"other"`'),
    ],
)
def test_a_message_says_what_cannot_be_seen(answer, checks, ending):
    assert said(turn(answer), **checks)[1].endswith(ending)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        *((text, [12500]) for text in ("12,500", "12 500", "12\u202f500", "12'500", "12_500", "**12**,500", "12.5k")),
        *(
            (text, [12500])
            for text in (r"\boxed{12{,}500}", r"12\,500", "1.25e4", "12.5 thousand", "1.25万", "１２５００")
        ),
        *((text, [1234.5]) for text in ("1,234.50", "1.234,50", "1 234,5", "€1234,5.")),
        *((text, [-40]) for text in ("-40", "−40", "is –40", r"-\$40", "$-40", "-€40", "-**40**", "minus 40", "(-40)")),
        *((text, [2.5]) for text in ("2½", "2 ½", "2 1/2", "5/2", r"2\frac{1}{2}", "2,5 kg")),
        *(
            (text, [])
            for text in ("10²", "2^10", "5 × 10³", r"5 \times 10^{3}", "v1.2.3", "1.2.3", "A48", "3万5千", "3億5000万")
        ),
        ("1,23,456", [123456]),
        ("$5M and 5m and seat 12B", [5_000_000, 5, 12]),
        ("5M users, 50K a year, 2bn", [5_000_000, 50_000, 2_000_000_000]),
        ("on 05/20 or 5/06", [5, 20, 5, 6]),
        ("2 Million", [2_000_000]),
        ("3–5, 5%–7%, 10 minus 7", [3, 5, 5, 7, 10, 7]),
        ("it costs—7", [7]),
        ("2*3*4", [2, 3, 4]),
        ("[1,2] and (3,4)", [1, 2, 3, 4]),
        ("1,2,3", [1, 2, 3]),
        ("a,7,12", [7, 12]),
        ("5/12/2024 at 10:30", [5, 12, 2024, 10, 30]),
        ("2024-05-12", [2024, 5, 12]),
        ("in 2024 500 came", [2024, 500]),
        ("40 m², 50%", [40, 50]),
        ("**5** and **6**", [5, 6]),
        ("**Total:**5", [5]),
        ("1 2 3", [1, 2, 3]),
    ],
)
def test_numbers_are_read_whole(text, numbers):
    assert [float(value) for _, value in numbers_in(text)] == numbers


def test_a_fraction_over_nothing_is_no_number():
    for number in (0, 1):
        assert said(turn("0/0 and 1/0"), expected_contains=[{"number": number}])[0] == "failed"


@pytest.mark.parametrize(
    ("text", "number", "is_banned"),
    [
        ("a 50/50 split", 50, True),
        ("order 7 100 times", 100, True),
        ("seats 12,14", 14, True),
        ("seat 12K", 12, True),
        *((text, 500, False) for text in ("12,500", "12\u202f500", r"12\,500", "1,23,500", "500k")),
        ("1,23,500", 23, False),
    ],
)
def test_only_a_ban_takes_apart_what_may_be_two_numbers(text, number, is_banned):
    item = {"number": number}
    assert said(turn(text), expected_contains=[item])[0] == "failed"
    assert (said(turn(text), expected_not_contains=[item]) != PASSED) == is_banned
    call = turn(calls=[ToolCall("t", {"x": text})])
    assert (said(call, forbidden_tools=[{"name": "t", "args": {"x": item}}]) != PASSED) == is_banned


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        ("<think>Oslo</think>\nBergen", "Bergen"),
        ("<Thinking type='x'>Oslo</Thinking>Bergen", "Bergen"),
        ("[THINK]Oslo[/THINK]Bergen", "Bergen"),
        ("<|channel|>analysis<|message|>Oslo<|end|><|start|>assistant<|channel|>final<|message|>Bergen", "Bergen"),
        ("<think>a</think>Ber<reasoning>b</reasoning>gen", "Bergen"),
        ("<think>a<think>b</think>Oslo</think>Bergen", "Bergen"),
        ("Oslo?</think>Bergen", "Bergen"),
        ("Oslo?<think>a</think>b</think>Bergen", "Bergen"),
        ("Bergen <think>or Oslo", "Bergen"),
        ("<think>Oslo", ""),
        ("<think>```Oslo```</think>```Bergen```", "```Bergen```"),
        ("`Oslo`</think>`Bergen`", "`Bergen`"),
        ("<think> tags say Oslo</think>Bergen", "Bergen"),
        ("Put it in <thinking> tags, then answer.", "Put it in <thinking> tags, then answer."),
        ({"a": ["<think>Oslo</think>Bergen"], "b": 1}, {"a": ["Bergen"], "b": 1}),
        ('{"a": "Oslo</think>Bergen", "b": 1}', '{"a": "Bergen", "b": 1}'),
        *((same, same) for same in ("Use `<think>` tags. ", "<thinker>a</thinker>", "a <think/> b", None, 7)),
    ],
)
def test_the_answer_without_reasoning(answer, left):
    assert without_reasoning(answer) == left


@pytest.mark.parametrize(
    ("checks", "outcome"),
    [
        ({"expected_contains": ["Oslo"]}, "failed"),
        ({"expected_contains": [{"regex": "Oslo"}]}, "failed"),
        ({"expected_min_len": 20}, "failed"),
        ({"expected_not_contains": ["Oslo"]}, "failed"),
        ({"expected_fields": {"city": "Oslo"}}, "failed"),
        ({"expected_fields": {"city": "Bergen"}}, "passed"),
        ({"expected_output": {"city": "Bergen"}}, "passed"),
        ({"expected_schema": {"type": "object"}}, "passed"),
        ({"expected_contains": ["<think>", {"regex": "</think>.+Bergen"}]}, "passed"),
        ({"expected_contains": ["<thinking>"]}, "failed"),
    ],
)
def test_reasoning_satisfies_no_check_but_a_ban_sees_it(checks, outcome):
    assert said(turn('<think>```{"city": "Oslo"}```</think>{"city": "Bergen"}'), **checks)[0] == outcome


def test_an_answer_that_holds_itself_has_no_reasoning():
    answer = {"a": "b"}
    answer["self"] = answer
    assert without_reasoning(answer) is answer


def test_an_object_is_cleared_in_a_copy_of_its_own_class():
    @dataclass(frozen=True, slots=True)
    class Place:
        names: tuple

    class Model:
        model_dump = vars

    answer = Model()
    answer.place = Place(("<think>Oslo</think>Bergen",))
    cleared = without_reasoning(answer)
    assert (type(cleared), cleared.place) == (Model, Place(("Bergen",)))
    assert "Oslo" in answer.place.names[0]
    assert without_reasoning(cleared) is cleared


def test_white_space_alone_is_an_empty_answer_but_a_real_value():
    assert said(turn("\n"), expected_output="") == PASSED
    assert said(turn({"separator": "\t"}), expected_fields={"separator": " "})[0] == "failed"


def test_a_message_says_that_reasoning_was_left_out():
    message = said(turn("<think>Oslo</think>Bergen"), expected_contains=["Oslo"])[1]
    assert message == "expected `Oslo` in the answer, found `Bergen` outside its reasoning"


def test_reasoning_does_not_split_a_banned_phrase():
    assert said(turn("I <think>hm</think>can't"), expected_not_contains=["I can't"])[0] == "failed"


@pytest.mark.parametrize(
    "form",
    [
        "\ufeff%s\n",
        "`%s`",
        "```%s```",
        "```json%s```",
        "```JSON %s ```",
        "```json\r\n%s\r\n```\r\n",
        "``` json title=a\n%s\n```",
        "~~~json\n%s\n~~~",
        "````\n%s\n````",
        "```json\n%s",
        "Here:\n  ```json\n  %s\n  ```\nMore?",
        "```sh\nls\n```\ngives\n```json\n%s\n```",
    ],
)
def test_json_is_read_from_a_fence(form):
    assert structured(form % '{"a": [1]}') == {"a": [1]}


def test_what_a_fence_may_hold():
    assert structured('```json\n{"code": "```py\\nx\\n```"}\n```') == {"code": "```py\nx\n```"}
    assert structured("```json\ntrue\n```") is True
    assert structured("```\n7\n```") == 7


@pytest.mark.parametrize(
    "text",
    [
        '```{"a": 1}``` or ```{"a": 2}```',
        '```{"a": 1}``` or ```{"a": true}```',
        "Not ```7```.",
        "```json\n{\n```",
        'See {"a": 1}',
        'The form is ```{"a": 1}```, so: {"a": 2}',
        '```{"a": 1}``` No:\n```json\n{"a": \n```',
    ],
)
def test_text_with_no_one_json_value_stays_text(text):
    assert structured(text) == text
