"""`goldgate import`. Cases are judged by what they then pass and fail, and not only by how they are spelled."""

import io
import json
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from eval_core.errors import UsageError
from eval_core.grading.grade import grade
from eval_core.model.case import Rubric
from eval_core.model.trace import Trace
from eval_core.portable.calls import ToolCall
from eval_core.store.logged_secrets import LogScrubber
from eval_core.store.redaction import Redactor
from eval_core.suite.importers.conversion import convert
from eval_core.suite.importers.destination import Destination, destination_at
from eval_core.suite.importers.source import Choices
from eval_core.suite.load import load_suite
from tests.judging import turn

pytestmark = pytest.mark.warm

HEAD = "agent: {python: 'agent:run', tools: 'agent:TOOLS'}\njudge: {model: m}\n"


class Imported:
    def __init__(self, folder, content, name="in.json", beside=(), known=(), **choices):
        for file, text in {name: content, **dict(beside)}.items():
            text = text if isinstance(text, str | bytes) else json.dumps(text)
            (folder / file).write_bytes(text if isinstance(text, bytes) else text.encode())
        conversion = convert(folder / name, Choices(**choices), LogScrubber(Redactor(dict(known))), Destination())
        self.text, self.account, self.fates = conversion.text, "\n".join(conversion.account), conversion.fates
        (folder / "goldgate.yaml").write_text(f"{HEAD}cases:\n{self.text}")
        self.cases = load_suite(folder / "goldgate.yaml").cases
        self.case = self.cases[0]

    def passes(self, answer="done", calls=None):
        assert not self.case.skip, self.text
        outcome = grade(self.case, Trace((turn(answer, calls),))).outcome
        assert outcome in ("passed", "failed")
        return outcome == "passed"


@pytest.fixture
def imported(tmp_path):
    return lambda *arguments, **options: Imported(tmp_path, *arguments, **options)


def one_test(*assertions, **keys):
    return [{"vars": {"q": "Hi", "city": "Paris"}, "assert": list(assertions), **keys}]


def of_type(kind, value=None, **keys):
    return {"type": kind, "value": value, **keys}


@pytest.mark.parametrize(
    ("assertions", "good", "bad"),
    [
        ([of_type("contains", "{{city}}")], ["In Paris."], ["in paris"]),
        ([of_type("icontains", "Paris")], ["in paris"], ["Rome"]),
        ([of_type("icontains", "a.b"), of_type("contains", "USD")], ["A.B USD"], ["a.b usd", "axb USD"]),
        ([of_type("icontains", "a"), of_type("not-contains", "No")], ["A no"], ["A No"]),
        ([of_type("contains-any", 'a, "b, c"')], ["a", "b, c"], ["b"]),
        ([of_type("not-icontains-any", ["a", "b"])], ["c"], ["A", "B"]),
        ([of_type("contains-all", ["a", 7])], ["7a"], ["a", "7"]),
        ([of_type("not-contains-all", ["a", "b"])], ["a", "b"], ["b\na"]),
        ([of_type("equals", 5.0)], ["5"], ["5.0", "15"]),
        ([of_type("equals", {"a": 1})], ['{"a":1}'], ['{"a":1,"b":2}', '```json\n{"a":1}\n```']),
        ([of_type("contains", " no ")], ["a no b"], ["no"]),
        ([of_type("contains-any", ["**Note**", "NB"])], ["**Note**", "NB"], ["Note"]),
        ([of_type("not-contains", "**Note**")], ["Note"], ["**Note**"]),
        ([of_type("equals", "**a**")], ["**a**"], ["a"]),
        ([of_type("is-json")], ['{"a": "NaN"}', "1"], ['{"a": NaN}', "<think>a</think>{}"]),
        ([of_type("is-json", {"type": "string"})], ['"a"'], ["a"]),
        ([of_type("not-equals", "a")], ["ab"], ["a"]),
        ([of_type("starts-with", "(a")], ["(ab"], ["b\n(a"]),
        ([of_type("regex", r"^\d+$")], ["12"], ["12\n", "١٢"]),
        ([of_type("regex", r"\bcaf\b[^]\A[\w-.]{,2}")], ["caféA-{,2}"], ["caféA-"]),
        ([of_type("not-regex", r"(?<x>a)\k<x>")], ["ab"], ["aa"]),
        ([of_type("is-json")], ['{"a": "```"}', "[1]"], ["text", "See:\n```json\n{}\n```"]),
        ([of_type("is-json", "required: [a]")], ['{"a": 1}'], ["{}", "text"]),
        ([of_type("levenshtein", "kitten", threshold=1)], ["mitten"], ["sitting"]),
        ([of_type("word-count", {"min": 2, "max": 3})], [" a b\nc "], ["abc", "a b c d"]),
        ([{"type": "assert-set", "assert": [of_type("contains", "a"), of_type("contains", "b")]}], ["ab"], ["a"]),
        (
            [{"type": "assert-set", "threshold": 0.5, "assert": [of_type("icontains", "a"), of_type("contains", "b")]}],
            ["A", "b"],
            ["B"],
        ),
    ],
)
def test_an_assertion_keeps_its_meaning(imported, assertions, good, bad):
    result = imported(one_test(*assertions))
    assert set(result.fates) == {"carried"}
    assert [answer for answer in good + bad if result.passes(answer)] == good


def test_assertions_on_tools_are_joined(imported):
    result = imported(
        one_test(
            of_type("trajectory:tool-used", ["find", "refund"]),
            of_type("trajectory:tool-args-match", {"name": "refund", "args": {"id": 7}, "mode": "exact"}),
            of_type("not-trajectory:tool-used", "delete_*"),
        )
    )
    refund = ToolCall("refund", {"id": 7})
    assert result.passes(calls=[refund, "other", "find"])
    for calls in ([refund], [refund, "find", "delete_all"], ["find", ToolCall("refund", {"id": 7, "all": True})]):
        assert not result.passes(calls=calls)


@pytest.mark.parametrize(
    ("assertion", "said"),
    [
        (
            of_type("javascript", "output.length > 1\n&& true"),
            "custom code; write it as a `validator`.\n    #   output",
        ),
        (of_type("contains", "a", transform="output.x"), "what a `transform` makes"),
        (of_type("contains", "a", weight=0), "never fails"),
        (of_type("contains", "{{missing}}"), "cannot be filled in"),
        (of_type("contains", "file://gone.txt"), "no file `gone.txt`"),
        (of_type("contains", ""), "empty"),
        (of_type("contains-all", []), "no value"),
        (of_type("regex", "(?i)a"), "JavaScript does not accept"),
        (of_type("regex", "(a"), "not a valid regular expression"),
        (of_type("not-cost", threshold=1), "no such check"),
        (of_type("latency"), "not understood"),
        ({"type": "assert-set", "threshold": 0.6, "assert": [of_type("contains", "a")] * 2}, "only some"),
    ],
)
def test_what_is_not_carried_over_is_marked_and_counted(imported, assertion, said):
    result = imported(one_test(assertion, of_type("latency", threshold=1500)))
    assert f"# NOT IMPORTED `{assertion['type']}`" in result.text
    assert said in result.text
    assert "Carried over 1 of 2 checks.\n1 left out" in result.account
    # A budget alone says nothing about the answer.
    assert (result.case.max_seconds, result.case.tags) == (1.5, ("incomplete",))
    assert result.case.skip


def test_a_promptfoo_config(imported):
    config = """
prompts: [file://prompt.txt]
providers: [openai:gpt-4o]
shared: {polite: {type: llm-rubric, value: Is polite}}
defaultTest: {vars: {tone: dry}, assert: [{$ref: "#/shared/polite"}], options: {suffix: "!"}}
tests:
  - vars: {city: [Paris, Rome], answer: file://answer.txt}
    threshold: 0.5
    assert: [{type: similar, value: "{{answer}}"}]
  - file://more.csv
"""
    more = (
        "city,__expected1,__expected2,__description,__metadata:team\nOslo,not-icontains: sorry,Note: cold,North,geo\n"
    )
    beside = {
        "prompt.txt": "Describe {{city | upper}}, {{tone}}\n---\n{{city}}?",
        "answer.txt": "Big\n",
        "more.csv": more,
    }
    result = imported(config, "config.yaml", beside)
    first, *_, last = result.cases
    assert [case.prompt for case in result.cases[:4]] == [
        "Describe PARIS, dry!",
        "Paris?!",
        "Describe ROME, dry!",
        "Rome?!",
    ]
    assert (first.judge[0], first.judge[1].reference, first.input) == ("Is polite", "Big", None)
    assert "# CHANGED `similar`" in result.text
    assert "# CHANGED: every check must hold" in result.text
    assert (last.name, last.expected_output, last.metadata["team"]) == ("north_prompt_2", "Note: cold", "geo")
    assert last.expected_not_contains[0].regex == "(?i)sorry"


def test_variables_reach_the_agent_unless_they_hold_the_answer(imported):
    variables = {"question": "Hi", "user": "ann", "city": "Paris", "expected": "x"}
    case = imported([{"vars": variables, "assert": [of_type("contains", "{{city}}")]}]).case
    assert (case.prompt, case.input, case.metadata) == ("Hi", {"user": "ann"}, {"city": "Paris", "expected": "x"})


def content(text):
    return {"parts": [{"text": text, "thought": None}], "role": "user"}


OLDER_ADK = [
    {"query": "Cart?", "expected_tool_use": [{"tool_name": "cart", "tool_input": {"id": 1}}], "reference": "Soil"}
]
INVOCATION = {"userContent": content("Cart?"), "finalResponse": content("Soil")}
INVOCATION["intermediateData"] = {"toolUses": [{"name": "cart", "args": {"id": 1}}]}


@pytest.mark.parametrize(
    "file",
    [OLDER_ADK, [{"name": "a", "data": OLDER_ADK}], {"evalCases": [{"evalId": "a", "conversation": [INVOCATION]}]}],
)
def test_adk_wants_the_exact_calls(imported, file):
    assert imported(file).case.judge.reference == "Soil"
    result = imported(file, beside={"test_config.json": {"criteria": {"tool_trajectory_avg_score": 1.0}}})
    cart = ToolCall("cart", {"id": 1})
    assert result.fates == {"carried": 1}
    assert result.passes(calls=[cart])
    assert not any(result.passes(calls=calls) for calls in ([], [cart, "x"], [ToolCall("cart", {"id": 1, "n": 2})]))


def test_adk_criteria_and_sessions(imported):
    criteria = {"tool_trajectory_avg_score": {"threshold": 0.5, "match_type": "ANY_ORDER"}, "safety_v1": 1}
    talk = {"eval_id": "a", "conversation": [INVOCATION] * 2, "session_input": {"state": {"user": 1}}}
    played = {"eval_id": "b", "conversation_scenario": {"starting_prompt": "Hi"}}
    result = imported({"eval_cases": [talk, played]}, beside={"test_config.json": {"criteria": criteria}})
    assert [each.tool_match for each in result.case.turns] == ["includes"] * 2
    assert result.case.input == {"user": 1}
    assert "where ADK asks it of 50%" in result.text
    assert "NOT IMPORTED `safety_v1`" in result.text
    assert "play the user" in result.cases[1].skip


@pytest.mark.parametrize(
    ("evaluator", "good", "bad"),
    [
        ("EqualsExpected", ("Paris",), ("paris",)),
        ({"Contains": "Par"}, ("Paris",), ("paris",)),
        ({"Contains": {"value": "Par", "case_sensitive": False}}, ("paris",), ("Rome",)),
        ({"Contains": {"value": {"a": {"b": 1}}}}, ({"a": {"b": 1}, "c": 2},), ({"a": {"b": 1, "c": 2}},)),
        ({"IsInstance": "City"}, ({"title": "Paris"},), ({"title": 1},)),
        ({"ToolCorrectness": ["a", "b"]}, ("", ["b", "a"]), ("", ["a", "b", "c"])),
        ({"MaxToolCalls": 1}, ("", ["a"]), ("", ["a", ToolCall("a", failed=True)])),
    ],
)
def test_an_evaluator_keeps_its_meaning(imported, evaluator, good, bad):
    types = {"$defs": {"City": {"title": "City", "type": "object", "properties": {"title": {"type": "string"}}}}}
    dataset = {"$schema": "s.json", "cases": [{"inputs": "Hi", "expected_output": "Paris"}], "evaluators": [evaluator]}
    result = imported(dataset, beside={"s.json": types})
    assert (result.passes(*good), result.passes(*bad)) == (True, False)


def test_a_pydantic_dataset(imported):
    judge = {"LLMJudge": {"rubric": "Agrees", "include_expected_output": True}}
    case = {
        "name": "a",
        "inputs": {"q": 1},
        "expected_output": "x",
        "evaluators": [judge, "Mine", {"MaxDuration": "PT2S"}],
    }
    result = imported({"cases": [case]})
    assert (result.case.input, result.case.judge, result.case.max_seconds) == (
        {"q": 1},
        Rubric(rubric="Agrees", reference="x"),
        2,
    )
    assert result.fates == {"carried": 2, "code": 1}


def test_goldens(imported):
    tools = [{"name": "find", "input_parameters": {"id": 1}}]
    golden = {"input": "Hi", "actual_output": "Rome", "expected_output": "Paris", "expected_tools": tools}
    result = imported([golden | {"additional_metadata": {"a": 1}, "context": None}])
    assert result.case.metadata == {"actual_output": "Rome", "a": 1}
    assert result.passes("It is Paris.", ["other", ToolCall("find", {"id": 1})])
    assert not result.passes("It is Paris.", ["other"])
    turns = [{"role": role, "content": text} for role, text in (("user", "a"), ("assistant", "b"), ("user", "c"))]
    talks = [{"scenario": "s", "expected_outcome": "Booked", "turns": json.dumps(turns)}, {"scenario": "t"}]
    first, second = imported(talks).cases
    assert (first.prompt, list(first.history), first.judge.endswith("Booked")) == ("c", turns[:2], True)
    assert second.skip


def workbook(**sheets):
    """A cell is a text, a number, or the XML in it with its number format."""
    formats = ["General"]

    def cell(value, place):
        if isinstance(value, str):
            return f"<c r='{place}' t='inlineStr'><is><t>{value}</t></is></c>"
        held, code = value if isinstance(value, tuple) else (value, "General")
        formats.append(code)
        return f"<c r='{place}' s='{len(formats) - 1}'>{held if isinstance(held, str) else f'<v>{held}</v>'}</c>"

    def row(y, values):
        return (
            f"<row r='{y}' hidden='1'>{''.join(cell(v, f'{x}{y}') for x, v in zip('ABCD', values, strict=False))}</row>"
        )

    kinds = {
        "workbook.xml": "officedocument.spreadsheetml.sheet.main",
        "_rels/workbook.xml.rels": "package.relationships",
    }
    kinds["styles.xml"] = "officedocument.spreadsheetml.styles"
    parts = [
        f"<Override PartName='/xl/{n}' ContentType='application/vnd.openxmlformats-{k}+xml'/>" for n, k in kinds.items()
    ]
    with zipfile.ZipFile(raw := io.BytesIO(), "w") as file:
        file.writestr("[Content_Types].xml", f"<Types>{''.join(parts)}</Types>")
        names = "".join(f"<sheet name='{name}' r:id='{name}'/>" for name in sheets)
        file.writestr("xl/workbook.xml", f"<workbook><sheets xmlns:r='r'>{names}</sheets></workbook>")
        targets = "".join(f"<Relationship Id='{name}' Type='t' Target='{name}.xml'/>" for name in sheets)
        file.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{targets}</Relationships>")
        for name, rows in sheets.items():
            body = "".join(row(y, values) for y, values in enumerate(rows, 1))
            file.writestr(f"xl/{name}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>")
        own = "".join(f"<numFmt numFmtId='{164 + n}' formatCode='{code}'/>" for n, code in enumerate(formats))
        styles = "".join(f"<xf numFmtId='{c if isinstance(c, int) else 164 + n}'/>" for n, c in enumerate(formats))
        file.writestr("xl/styles.xml", f"<styleSheet><numFmts>{own}</numFmts><cellXfs>{styles}</cellXfs></styleSheet>")
    return raw.getvalue()


CELLS = {
    (45356, 14): "2024-03-05",
    (45356, 31): "2024-03-05",
    (45356, r"[$-F800]dddd\,\ mmmm\ dd\,\ yyyy"): "2024-03-05",
    (45356, "mmm-yy"): "2024-03",
    (45356.604166666664, 22): "2024-03-05 14:30",
    (0.6041666666666666, "h:mm AM/PM"): "14:30",
    (1.5, "[h]:mm"): "36:00",
    (0.125, "0.0%"): "12.5%",
    (0.125, 10): "12.5%",
    (2134, "00000"): "02134",
    (5551234567, r'\(000") "000\-0000'): "(555) 123-4567",
    (3.145, "0.00"): "3.15",
    (1234.5, 44): "1234.5",
    (-1234.5, r"#,##0.00\ [$€-407];[Red]\-#,##0.00"): "-1234.5",
    (30, '0 "days"'): "30",
    (0.1 + 0.2, "General"): "0.3",
    (1.234e-7, "0.00E+00"): "0.0000001234",
    ("<f>6*7</f><v>42</v>", "General"): "42",
    "a_x000D_\nb": "a\nb",
}


def test_a_cell_is_read_as_its_owner_sees_it(imported):
    cases = imported(workbook(A=[["question", "answer"], *([cell, "a"] for cell in CELLS)]), "a.xlsx").cases
    assert [case.prompt for case in cases] == list(CELLS.values())


def test_a_formula_with_no_saved_value_is_not_taken_for_an_empty_cell(imported):
    formula = ("<f>6*7</f><v/>", "General")
    rows = [["question", "answer", "keywords"], ["q", formula, "a"], [formula, "a"], ["When?", (45356, 14)]]
    lacking, unasked, dated = imported(workbook(A=rows), "a.xlsx").cases
    assert (lacking.tags, bool(unasked.skip), dated.judge.reference) == (("incomplete",), True, "2024-03-05")


OLD_CASE = "- name: hi\n  prompt: Hi\n  expected_contains: [a]"


@pytest.mark.parametrize(
    ("old", "names"),
    [
        (HEAD, ["hi"]),
        (f"{HEAD}cases: # none yet", ["hi"]),
        (f"{HEAD}cases:\n{OLD_CASE}", ["hi", "hi_2"]),
        (f"{HEAD}cases:\n{textwrap.indent(OLD_CASE, '    ')}\n# the end\n", ["hi", "hi_2"]),
        (f"{HEAD}cases: []\n", None),
        (f"cases:\n{OLD_CASE}\n{HEAD}", None),
    ],
)
def test_cases_fit_the_suite_that_they_are_appended_to(tmp_path, old, names):
    (suite := tmp_path / "goldgate.yaml").write_text(old)
    (table := tmp_path / "a.csv").write_text("question,answer\nHi,Hello\n")
    if names is None:
        with pytest.raises(UsageError, match="nothing was added"):
            destination_at(suite, 2)
        return
    suite.write_text(old + convert(table, Choices(), lambda row: row, destination_at(suite, 2)).text)
    assert [case.name for case in load_suite(suite).cases] == names


def test_the_command_sees_where_its_output_goes(tmp_path):
    (suite := tmp_path / "goldgate.yaml").write_text(HEAD)
    (tmp_path / "a.csv").write_text("question,answer\nHi,Hello\n")
    with suite.open("a") as output:
        subprocess.run(
            [Path(sys.executable).with_name("goldgate"), "import", "a.csv"], cwd=tmp_path, stdout=output, check=True
        )
    assert load_suite(suite).cases[0].name == "hi"


@pytest.mark.parametrize(
    "wrap", [dict, lambda m: {"type": m["type"], "data": m}, lambda m: {"lc": 1, "type": "constructor", "kwargs": m}]
)
def test_langchain_messages_are_read_however_they_were_stored(imported, wrap):
    calls = [{"name": "find", "args": {"order": 7}, "id": "c"}]
    said = [("human", "Hi", {}), ("ai", "Hello", {}), ("human", "Where is 7?", {}), ("ai", "", {"tool_calls": calls})]
    said += [("tool", "19.5", {"tool_call_id": "c"}), ("ai", "It costs 19.50.", {})]
    log = [wrap({"type": kind, "content": text, "additional_kwargs": {}, **more}) for kind, text, more in said]
    result = imported({"messages": log})
    assert (result.case.name, len(result.case.history)) == ("where_is_7", 2)
    assert result.passes("19.5", [ToolCall("find", {"order": 7})])
    assert not result.passes("20", [ToolCall("find", {"order": 7})])
    assert not result.passes("19.5", [])


def test_contains_seeks_a_whole_item_where_the_answers_are_lists(imported):
    result = imported({"cases": [{"inputs": "q", "expected_output": ["tea"], "evaluators": [{"Contains": "tea"}]}]})
    assert [result.passes(answer) for answer in (["tea"], ["steak"], {"a": "tea"})] == [True, False, False]


def test_contains_json_wants_an_object(imported):
    result = imported(one_test(of_type("contains-json")))
    assert [result.passes(answer) for answer in ('[{"a": 1}]', "1", "[1]")] == [True, False, False]


def test_a_stray_assert_does_not_hide_the_tests_of_a_config(imported):
    result = imported({"prompts": ["{{q}}"], "tests": one_test(of_type("contains", "a")), "assert": []})
    assert result.passes("a")
    assert "NOT IMPORTED `assert`" in result.account


def test_a_rubric_may_be_about_one_field(imported):
    case = imported(one_test(of_type("llm-rubric", "Is kind", transform="output.answer"))).case
    assert case.judge == "Judge only the field `answer` of the answer. Is kind"


def test_an_adk_call_without_arguments_may_have_none(imported):
    result = imported([{"query": "q", "expected_tool_use": [{"tool_name": "list", "tool_input": {}}]}])
    assert [result.passes(calls=[ToolCall("list", args)]) for args in ({}, {"all": True})] == [True, False]


ROW = {"Question": "How much?", "Expected Answer": 0.1234567, "Owner": "ann"}


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("a.csv", "Question,Expected Answer,Owner\nHow much?,0.1234567,ann\n"),
        ("a.csv", "\ufeffOur cases;;\r\n;;\r\nQuestion;Expected Answer;Owner\r\nHow much?;0,1234567;ann\r\n"),
        ("a.txt", "query\tground_truth\tOwner\nHow much?\t0.1234567\tann\n"),
        ("a.jsonl", ROW),
        ("a.json", {"version": 1, "examples": [ROW]}),
        ("a.yaml", [ROW]),
        ("a.xlsx", workbook(About=[["Read me"]], Cases=[["Title"], list(ROW), list(ROW.values())])),
    ],
    ids=lambda value: value if len(value) < 8 and isinstance(value, str) else "",
)
def test_a_table_gives_the_same_case_however_it_is_saved(imported, name, file):
    (case,) = imported(file, name).cases
    assert (case.name, case.prompt, case.metadata) == ("how_much", "How much?", {"Owner": "ann"})
    assert [needle.number for needle in case.expected_contains] == [0.1234567]


@pytest.mark.parametrize(
    ("heading", "cell", "match", "good", "bad"),
    [
        ("answer", "No", None, "no, sorry", "I know"),
        ("answer", "5 km", None, "It is 5 km.", "15 km"),
        ("answer", "5 km", None, "5 km", "2.5 km"),
        ("answer", "$5", None, "It is $5.00.", "$5.99"),
        ("answer", "12,500", None, "12500", "12.5"),
        ("answer", '{"a": 1}', None, '{"a":1}', '{"a":2}'),
        ("answer", "It is in Paris", "contains", "Yes, it is in Paris.", "Paris"),
        ("answer", "Paris", "equals", "Paris", "In Paris"),
        ("label", "safe", None, "safe", "not safe"),
        ("keywords", "a, b", None, "B A", "a"),
        ("Must not contain", "sorry", None, "Yes", "sorry"),
    ],
)
def test_a_column_of_answers(imported, heading, cell, match, good, bad):
    result = imported(f"question\t{heading}\nHi\t{cell}\n", "a.tsv", match=match)
    assert (result.passes(good), result.passes(bad)) == (True, False)


def test_flags_names_and_columns_that_are_not_understood(imported):
    table = "Nr,Frage,Antwort,Kunde,severity,expected_mood,set\n"
    table += "".join(f"{n},Wo?,Das Paket ist schon da,7,urgent,calm,{s}\n" for n, s in ("1a", "1a", "2b", "3a"))
    with pytest.raises(UsageError, match=r"--prompt. The columns are `Nr`, `Frage`"):
        imported(table, "a.csv")
    columns = {"frage": "prompt", "Antwort": "expected", "Nr": "name", "Kunde": "input"}
    result = imported(table, "a.csv", columns=columns, where={"set": "a"})
    assert [case.name for case in result.cases] == ["1", "1_2", "3"]
    assert (result.case.input, result.case.judge.reference) == ({"Kunde": "7"}, "Das Paket ist schon da")
    assert result.case.metadata["severity"] == "urgent"
    assert "NOT IMPORTED `expected_mood`" in result.text


@pytest.mark.parametrize(
    ("name", "file", "said"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "question,answer\n", "no case was found"),
        ("a.csv", "question,answer\nHi,a, b\n", "a.csv:2: `b` is under no heading"),
        ("a.csv", b"question\ncaf\xe9\n", "a.csv:2: the file is not UTF-8"),
        ("a.jsonl", '{"question": "a"}\n{"question"\n', "a.jsonl:3: this is not valid JSON"),
        ("a.xlsx", b"PK\x03\x04", "cannot be read as an .xlsx"),
        ("a.yaml", "providers: [a]\ntests: [file://a.yaml, file://make.py]", "custom code"),
        ("a.yaml", "- file://a.yaml\n- vars: {}", "refers to itself"),
    ],
)
def test_a_file_that_cannot_be_imported_says_why(imported, name, file, said):
    with pytest.raises(UsageError, match=said):
        imported(file, name)


def said_by(role, text):
    return {"role": role, "content": text}


CALL = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"order": 7, "query": "late"}'}}
OPENING = [said_by("system", "Be kind."), said_by("user", "Hi"), said_by("assistant", "Which order?")]
ANSWER = said_by("assistant", "It costs 19.99.")
OPENAI = [*OPENING, said_by("user", "Order 7"), {"role": "assistant", "tool_calls": [CALL]}]
OPENAI += [{"role": "tool", "tool_call_id": "c", "content": '{"total": 19.99}'}, ANSWER]
ANTHROPIC = [
    *OPENAI[1:4],
    said_by("assistant", [{"type": "tool_use", "id": "c", "name": "find", "input": {"order": 7}}]),
]
ANTHROPIC += [said_by("user", [{"type": "tool_result", "tool_use_id": "c", "content": "19.99"}]), ANSWER]
GEMINI = [
    {"role": "model" if number % 2 else "user", "parts": [part]}
    for number, part in enumerate(
        [
            *({"text": text} for text in ("Hi", "Which order?", "Order 7")),
            {"functionCall": {"name": "find", "args": {"order": 7}}},
            {"functionResponse": {"name": "find", "response": {"total": 19.99}}},
            {"text": ANSWER["content"]},
        ]
    )
]
REQUESTS = [{"request": {"messages": OPENAI[:n]}, "response": {"choices": [{"message": OPENAI[n]}]}} for n in (4, 6)]


@pytest.mark.parametrize(
    "lines",
    [[{"messages": OPENAI}], [ANTHROPIC], [{"contents": GEMINI}], [m | {"session_id": 1} for m in OPENAI], REQUESTS],
)
def test_a_logged_conversation_becomes_a_case(imported, lines):
    result = imported("\n".join(map(json.dumps, lines)), "log.jsonl")
    assert [(case.prompt, list(case.history)) for case in result.cases] == [("Order 7", OPENING[1:])]
    assert result.passes("$19.99", [ToolCall("find", {"order": 7, "query": "other words"})])
    assert not result.passes("$19.99", [ToolCall("find", {"order": 8})])
    assert not result.passes("$20", [ToolCall("find", {"order": 7})])


def test_each_turn_of_a_log(imported):
    more = [said_by("user", [{"type": "text", "text": "This?"}, {"type": "image_url"}]), said_by("assistant", "Yes.")]
    first, _, last = imported([OPENAI + more], every_turn=True).cases
    assert first.expected_tools_called == ()
    assert [message["role"] for message in last.history[2:]] == ["user", "assistant", "tool", "assistant"]
    assert "picture" in last.skip
    # A log without any call may simply not record them.
    (case,) = imported([[said_by("user", "Cut \ud83d"), said_by("assistant", "It is on its way.")]]).cases
    assert (case.prompt, case.expected_tools_called, case.judge.reference) == ("Cut \ufffd", None, "It is on its way.")


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("Use {}.", "sk-" + "a1B2" * 8),
        ("Use {}", "AKIA" + "A1B2" * 4),
        ("My password is {}, thanks", "hunter22"),
        ("My PIN is {}", "4821"),
        ("Open postgres://ann:{}@db/shop", "s3cr3tpw"),
        ("Pay with {}", "4242 4242 4242 4242"),
        ("It is {}", "from-the-environment"),
        ("It is {}", "only-labelled-in-a-call"),
    ],
)
def test_secrets_stay_out_of_cases_from_logs(imported, text, secret):
    call = {"id": "c", "function": {"name": "login", "arguments": json.dumps({"password": "only-labelled-in-a-call"})}}
    messages = [
        said_by("user", f"My password is wrong. {text.format(secret)}"),
        {"role": "assistant", "tool_calls": [call]},
    ]
    result = imported([{"messages": messages, "note": secret}], known={"SHOP_TOKEN": "from-the-environment"})
    assert result.case.prompt.startswith("My password is wrong.")
    assert "[redacted" in result.case.prompt
    assert not any(part in result.text.lower() for part in (secret.lower(), secret.replace("-", "_").lower()))


@pytest.mark.parametrize("text", ["4242424242424242", "PIN: 4821", "db_pass=s3cr3tpw", "Bearer a1B2c3D4e5F6g7H8"])
def test_a_secret_is_found_with_nothing_else_suspicious_beside_it(text):
    assert "[redacted" in LogScrubber(Redactor({}))({"content": f"Use\n{text}"})["content"]


def test_a_table_of_logs_is_masked_too_but_a_ban_on_a_secret_stays(imported):
    assert "hunter22" not in imported("prompt,response\nMy password is hunter22,Thanks\n", "a.csv").text
    banned = imported("prompt,response,must_not_contain\nMy password is hunter22,Thanks,hunter22\n", "a.csv")
    assert banned.case.prompt == "My password is hunter22"


WORDS = st.sampled_from(
    ["", " ", "a", "gate", "no", "7", "(", "{{q}}", "[]", "a, b", "x\n#y", "\x00", "includes", "\\b"]
)
KEYS = st.sampled_from(
    ["name", "any", "regex", "args", "type", "role", "content", "prompt", "expected_tool", "", "max"]
)
VALUES = st.recursive(
    WORDS | st.sampled_from([None, True, 0, 1.5, -1]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


def some_of(keys, **fixed):
    chosen = st.dictionaries(st.sampled_from(keys.split()), VALUES, max_size=4)
    return st.builds(lambda some, always: some | always, chosen, st.fixed_dictionaries(fixed))


def few(items):
    return st.lists(items, min_size=1, max_size=3)


TYPES = "contains not-icontains-any contains-all equals regex is-json llm-rubric cost similar word-count assert-set "
TYPES += "trajectory:tool-used trajectory:tool-sequence not-trajectory:tool-args-match tool-call-f1"
ASSERTIONS = some_of("threshold weight assert", type=st.sampled_from(TYPES.split()), value=VALUES)
EVALUATORS = st.dictionaries(st.sampled_from(["Equals", "Contains", "LLMJudge", "ToolCorrectness"]), VALUES, max_size=1)
COLUMNS = "name answer input turns history skip tags severity tool_match expected_tools expected_tools_called judge "
COLUMNS += (
    "expected_contains expected_tool expected_fields expected_error metadata keywords other actual_output scenario"
)
MESSAGES = some_of("tool_calls parts", role=st.sampled_from(["user", "assistant", "tool"]), content=VALUES)
FILES = st.one_of(
    few(some_of(COLUMNS, question=VALUES)),
    few(some_of("description options", vars=some_of("q city"), **{"assert": few(ASSERTIONS)})),
    some_of("prompts defaultTest scenarios tests", providers=VALUES, prompts=VALUES),
    st.fixed_dictionaries(
        {"cases": few(some_of("name metadata expected_output", inputs=VALUES, evaluators=few(EVALUATORS)))}
    ),
    few(some_of("reference rubrics user_content", query=WORDS, expected_tool_use=VALUES)),
    few(some_of("id response", messages=few(MESSAGES))),
)


@settings(max_examples=200, suppress_health_check=list(HealthCheck))
@given(FILES)
@example(file=[{"question": "a", "answer": "b", "expected_error": "c"}, {"answer": True, "keywords": True}])
@example(file=[{"question": "a", "judge": "[]"}, {"question": "b", "must_contain": "[]"}])
def test_whatever_is_printed_loads_pasted_or_included(tmp_path, file):
    (tmp_path / "in.json").write_text(json.dumps(file))
    try:
        text = convert(tmp_path / "in.json", Choices(), LogScrubber(Redactor({})), Destination()).text
    except UsageError:
        return
    (tmp_path / "cases.yaml").write_text(text)
    (tmp_path / "a.yaml").write_text(f"{HEAD}include: cases.yaml\n")
    (tmp_path / "b.yaml").write_text(f"{HEAD}cases:\n  - name: own\n    prompt: a\n    judge: b\n{text}")
    assert load_suite(tmp_path / "a.yaml").cases == load_suite(tmp_path / "b.yaml").cases[1:]


def included(folder, name, file):
    (folder / name).write_bytes(
        file if isinstance(file, bytes) else (file if isinstance(file, str) else json.dumps(file)).encode()
    )
    (folder / "goldgate.yaml").write_text(f"{HEAD}include: {name}\n")
    return load_suite(folder / "goldgate.yaml")


@pytest.mark.parametrize(
    ("name", "file", "said"),
    [
        ("a.yaml", one_test(of_type("contains", "a")) * 34, "promptfoo"),
        ("a.json", OLDER_ADK, "ADK"),
        ("a.yaml", {"cases": [{"name": "a", "inputs": "b"}]}, "pydantic-evals"),
        ("a.csv", "input,actual_output,expected_output\na,b,c\n", "deepeval"),
        ("a.csv", "question,answer\na,b\n", "headings of its own"),
        ("a.csv", "prompt,expected_contains\na,b\nc,d\n", "no `name`"),
        ("a.json", [{"name": n, "prompt": "a", "judge": "b", "owner": "c"} for n in "ab"], "no key `owner`"),
        ("a.jsonl", {"messages": OPENAI}, "chat log"),
        ("a.xlsx", workbook(A=[["name", "prompt"], ["a", "b"]]), "workbook"),
    ],
    ids=range(9),
)
def test_including_a_foreign_file_points_to_import(tmp_path, name, file, said):
    with pytest.raises(UsageError) as raised:
        included(tmp_path, name, file)
    (mistake,) = raised.value.mistakes
    assert said in mistake.cause
    assert f"`goldgate import {tmp_path / name} > {tmp_path}/a-imported.yaml`" in mistake.cause


@pytest.mark.parametrize("key", ["assert", "inputs"])
def test_a_mistake_in_our_own_format_is_still_named(tmp_path, key):
    with pytest.raises(UsageError, match=f"a.yaml:1: unknown key `{key}`"):
        included(tmp_path, "a.yaml", {"cases": [{"name": "a", "prompt": "b", "judge": "c", key: "d"}]})


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("a.csv", "name;prompt;max_cost;max_tokens;Notes;# by\na;b;0,05;2.000;c;d\n"),
        ("a.jsonl", {"name": "a", "prompt": "b", "max_cost": 0.05, "max_tokens": 2000, "Notes": "c", "# by": "d"}),
        ("a.yaml", "- {name: a, prompt: b, max_cost: 0.05, max_tokens: 2000, comment: c, '# by': d}"),
    ],
)
def test_notes_are_ignored_and_decimal_commas_are_read(tmp_path, name, file):
    (case,) = included(tmp_path, name, file).cases
    assert (case.max_cost, case.max_tokens, case.metadata) == (0.05, 2000, None)


def test_from_a_log_to_a_run(project):
    project.agent("""
        def run(prompt, history):
            return {"output": "19.99", "tool_calls": [{"name": "find", "args": {"order": 7}}]}
    """)
    records = [
        {"id": "good", "messages": OPENAI},
        {"id": "mute", "messages": [said_by("user", "Key: sk-" + "a1" * 12)]},
    ]
    project.write("log.jsonl", "\n".join(map(json.dumps, records)))
    done = project.goldgate("import", "log.jsonl", "--name", "id")
    assert done.code == 0
    assert done.stderr.startswith("2 cases from `log.jsonl`, read as a chat log.\nDrafted 2 checks.\n1 case will be")
    assert done.stderr.endswith("in 1 record.\n")
    project.write("cases.yaml", done.stdout)
    project.write("goldgate.yaml", "agent: {python: 'agent:run'}\ninclude: cases.yaml\n")
    assert project.run().statuses == {"good": "passed", "mute": "skipped"}
