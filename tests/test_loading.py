import json
import re
import sys
import textwrap

import jsonschema
import pytest
import yaml

from eval_core import Case, ExpectedCall, Match, UsageError, load_suite
from eval_core.suite.fingerprints import define_case
from eval_core.suite.schema import suite_schema
from tests.conftest import GOLDGATE, OK, ROOT, echo

pytestmark = pytest.mark.warm

HEAD = "agent: {python: 'agent:run'}\n"


def load(project, text):
    return load_suite(project.write("goldgate.yaml", HEAD + textwrap.dedent(text).lstrip("\n")))


def mistakes(project, text):
    with pytest.raises(UsageError) as caught:
        load(project, text)
    return str(caught.value).replace(f"{project.root}/", "")


def one_case(keys):
    return "cases:\n  - name: a\n    prompt: hi\n" + textwrap.indent(keys, "    ")


def test_text_stays_as_typed(project):
    prompt = "Why does {{ cart.total }} show beside {# todo and ${HOME}?"
    project.agent(f"def run(prompt): return 'no: bay 0123, v1.10, 12:30' if prompt == {prompt!r} else ''")
    load(project, f"cases:\n- name: 007\n  prompt: '{prompt}'\n  expected_contains: [no, 0123, 1.10, 12:30, 0]")
    assert project.run().statuses == {"007": "passed"}


def test_data_is_typed_only_where_json_would_agree(project):
    suite = load(project, one_case("expected_output: [3, 1.5, true, null, no, 0123, 12:30, 2027-01-02, '3', {k: ~}]"))
    assert suite.cases[0].expected_output == [3, 1.5, True, None, "no", "0123", "12:30", "2027-01-02", "3", {"k": None}]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("expected_contain: [x]", ":5: unknown key `expected_contain`.*Did you mean `expected_contains`"),
        ("expected_tool: a\nexpected_tool: b", ":6: `expected_tool` was already given on line 5"),
        ('expected_contains: [""]', ":5: `expected_contains` has an empty value"),
        ("expected_contains:\n  - #4471", ":6: .*empty value.*starts with # needs quotes"),
        ("expected_contains: order #4471", ":5: YAML drops `#4471`"),
        ("expected_contains: []", ":3: `a` has no check"),
        ("expected_contains: [{any: []}]", ":5: .*exactly one of"),
        ("expected_contains: [{regex: '('}]", ":5: .*not a valid regular expression"),
        ("expected_contains: [{number: nan}]", ":5: `number` must be a number"),
        ("expected_contains: [!important]", ":5: .*(tag|YAML)"),
        ("expected_min_len: 0", ":5: .*at least 1"),
        ("expected_schema: {type: nope}", ":5: this is not a valid JSON Schema"),
        ("expected_files: {../x: true}", ":5: .*outside the workspace"),
        ("expected_tools_called: []\ntool_match: includes", ":6: .*can never fail"),
        ("expected_tool: a\nseverity: urgent", ":6: `severity` must be one of critical, high, medium, low"),
        ("expected_tool: a\nmin_pass_rate: 1", ":6: .*belongs under `gate`"),
        ("expected_tool: a\nskip: false", ":6: `skip` takes a reason"),
        ("expected_tool: a\nquarantine: {reason: x}", ":6: `until` is missing"),
        ("expected_tool: a\nquarantine: {reason: x, until: 01/02/2027}", ":6: .*such as 2027-03-31"),
        ("expected_tool: a\nmock_tools: {a: x}", ":6: mocks can stand in only for tracked tools"),
        ("expected_tool: a\nturns: [{prompt: a}]", "has both `prompt` and `turns`"),
        ("forbidden_tools: refund, wipe", ":5: `refund, wipe` is one name"),
        ("expected_schema: {type: object, requried: [a]}", ":5: .*Did you mean `required`"),
        ("validator: nocolon", ":5: .*module:name"),
        ("judge: polite", ":5: `judge` needs a model"),
        ("expected_tool: a\n\tseverity: low", ":6: this is not valid YAML"),
        ("expected_output: " + "[" * 60 + "]" * 60, ":5: this is nested more than 50"),
    ],
)
def test_a_mistake_names_its_line_and_fix(project, keys, expected):
    assert re.search(expected, mistakes(project, one_case(keys)))


def test_a_check_indented_under_input(project):
    text = "cases:\n- name: a\n  input:\n    q: hi\n    expected_contains: [x]\n"
    assert "goldgate.yaml:3: `a` has no check" in mistakes(project, text)
    assert "goldgate.yaml:4: `expected_contains` is indented under" in mistakes(project, text + "  expected_tool: t")


def test_all_mistakes_come_at_once(project):
    text = "gat: {}\ncases:\n- {name: a, prompt: x}\n- {name: b, prompt: x, trials: 0}\n- {prompt: x}"
    assert re.findall(r"yaml:(\d+):", mistakes(project, text)) == ["2", "4", "5", "6"]


BOMB = "\n  l0: &l0 x\n" + "".join(f"  l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 12))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces `ulimit -v`")
@pytest.mark.parametrize(
    ("value", "repeats", "said"),
    [(BOMB, 1, "aliases expand"), ("[1,", 5_000_000, "lines and separators"), ("x", 65 << 20, "over 64 MB")],
    ids=["aliases", "values", "size"],
)
def test_limits_are_refused_under_a_cap_on_memory(project, value, repeats, said):
    (project.root / "goldgate.yaml").write_text(HEAD + one_case("expected_output: " + value * repeats))
    done = project.execute(["sh", "-c", 'ulimit -v 200000; exec "$@"', "sh", *GOLDGATE, "run"])
    assert done.returncode == 2
    assert said in done.stderr


def test_defaults_anchors_and_merges(project):
    text = """
        defaults: {timeout_sec: 5, forbidden_tools: [drop]}
        cases:
          - &first {name: a, prompt: x, tags: smoke}
          - {<<: *first, name: b, timeout_sec: 9}
    """
    shared = {"prompt": "x", "tags": ("smoke",), "forbidden_tools": ("drop",)}
    assert load(project, text).cases == (
        Case(name="a", timeout_sec=5, **shared),
        Case(name="b", timeout_sec=9, **shared),
    )


def test_one_name_in_two_files(project):
    for name in ("one", "two"):
        project.write(f"cases/{name}.yaml", "- {name: renew-permit, prompt: x, expected_tool: t}")
    message = mistakes(project, "include: [cases/*.yaml]")
    assert "cases/two.yaml:1" in message
    assert "cases/one.yaml:1" in message


@pytest.mark.parametrize("arguments", [["--trials", "0"], ["--tag", "biling"], ["--case", "b"], ["--shard", "3/2"]])
def test_a_bad_selection_exits_2_and_records_nothing(project, arguments):
    project.agent(echo())
    project.suite({"a": {**OK, "capability": "billing"}})
    for result in (project.run(*arguments), project.record(*arguments)):
        assert (result.code, result.files) == (2, {})


@pytest.mark.parametrize("cases", ["[]", "[{name: a, prompt: x, expected_tool: t, skip: later}]"])
def test_nothing_to_run_exits_2(project, cases):
    project.write("goldgate.yaml", f"{HEAD}cases: {cases}")
    result = project.record()
    assert (result.code, result.files) == (2, {})


TABLE = (
    Case(name="route", prompt="How far?\nIn km.", expected_contains=("12,500 km",), severity="high", tags=("a", "b")),
    Case(name="问候", prompt="你好", expected_contains=("0123",), severity="low"),
)
CLEAN = """name,prompt,expected_contains,severity,tags
route,"How far?\nIn km.","12,500 km",high,"a, b"
问候,你好,0123,low,
"""
SEMICOLONS = """sep=;
name;prompt;expected_contains;severity;tags;
route;"How far?\nIn km.";12,500 km;high;a, b;
问候;你好;0123;low;;"""
ROWS = [
    {
        "name": "route",
        "prompt": "How far?\nIn km.",
        "Expected Contains": "12,500 km",
        "severity": "high",
        "tags": ["a", "b"],
    },
    {"name": "问候", "prompt": "你好", "expectedContains": ["0123"], "severity": "LOW", "tags": None},
]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("a.csv", CLEAN),
        ("a.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("a.csv", "Support cases, March,,\n\n" + CLEAN + ",,,,\n\n"),
        (
            "a.CSV",
            CLEAN.replace("name,prompt,expected_contains", "Name, PROMPT ,Expected Contains").replace("high", "High"),
        ),
        ("a.csv", SEMICOLONS),
        ("a.csv", SEMICOLONS.replace("tags;", "tags;Notes;# owner") + "check this;sales"),
        ("a.tsv", SEMICOLONS.replace("tags;", "tags 1;tags 2").replace("a, b;", "a;b").replace(";", "\t")),
        ("a.json", "\ufeff" + json.dumps(ROWS, indent="\t")),
        ("a.json", json.dumps({"cases": ROWS})),
        ("a.jsonl", "\r\n\r\n".join(map(json.dumps, ROWS))),
    ],
)
def test_tables_as_people_save_them(project, file, text):
    (project.root / file).write_bytes(text.encode())
    assert load(project, f"include: [{file}]").cases == TABLE


@pytest.mark.parametrize(
    ("file", "data", "expected"),
    [
        ("a.csv", b"name,prompt,expected_contains\na,b,12,500 km", "a.csv:2: `500 km` is under no heading"),
        ("a.csv", b"name,prompt,Expected Contain\na,b,c", "a.csv:1: unknown column .*`expected_contains`"),
        ("a.csv", b'name,prompt,expected_tool\na,"b,c\nd,e,f', "a.csv:2: this row's quotes do not pair up"),
        ("a.csv", b"a,b,c\n", "a.csv:1: no row of headings"),
        ("a.csv", b"name,prompt\na,caf\xe9", "a.csv:2: the file is not UTF-8"),
        (
            "a.jsonl",
            b'{"name": "a", "prompt": "b", "expected_tool": "t"}\n{"name": }',
            "a.jsonl:2: this is not valid JSON",
        ),
        ("a.json", b'[\n{"name": "a", "name": "b"}]', "a.json:2: `name` is given twice"),
        ("a.json", b"[" * 100_000, "a.json:1: this is nested more than"),
    ],
    ids=range(8),
)
def test_an_unclear_table_names_the_cause(project, file, data, expected):
    (project.root / file).write_bytes(data)
    assert re.search(expected, mistakes(project, f"include: [{file}]"))


def test_a_cell_is_one_item(project):
    project.agent("def run(prompt): return '12 stops over 500 km'")
    project.write("a.csv", 'name,prompt,expected_contains\nroute,x,"12,500 km"')
    load(project, "include: [a.csv]")
    assert project.run().statuses == {"route": "failed"}


def test_structured_items(project):
    keys = "expected_tools_called: [a, {name: b, args: {n: 3}}]\nexpected_contains: [{number: 12345678901234567891}]"
    case = load(project, one_case(keys)).cases[0]
    assert case.expected_tools_called == ("a", ExpectedCall("b", {"n": 3}))
    assert case.expected_contains == (Match(number=12345678901234567891),)


def test_the_editor_schema_agrees_with_the_loader():
    validator = jsonschema.Draft202012Validator(json.loads(suite_schema()))
    for path in (ROOT / "eval_core/cli/starter/goldgate.yaml", ROOT / "examples/assistant/goldgate.yaml"):
        validator.validate(yaml.safe_load(path.read_text()))
    assert not validator.is_valid(yaml.safe_load(HEAD + one_case("expected_contain: [x]")))
    assert validator.is_valid(yaml.safe_load(HEAD + one_case("expected_contains: 12")))


@pytest.mark.parametrize("word", ["false", "no", "off", "Off"])
def test_capture_and_replay_are_turned_off(project, word):
    suite = load(project, f"capture: {word}\nreplay: {word}\n" + one_case("expected_tool: a"))
    assert (suite.capture, suite.replay) == (False, False)


@pytest.mark.parametrize("host", ["ftp://llm.example", "a.example, b.example", "llm.example:port", "https://"])
def test_a_host_that_cannot_be_read(project, host):
    text = f"capture: {{hosts: ['*.fine.example', 'http://localhost:8000/v1', '{host}']}}\n"
    (said,) = mistakes(project, text + one_case("expected_tool: a")).splitlines()
    assert said.startswith(f"goldgate.yaml:2: `{host}` in `hosts` is no address")


def test_replay_of_a_case_is_a_label(project):
    project.write("more.csv", "Name,Prompt,Expected Tool,Replay\nb,hi,a,yes\nc,hi,a,FALSE\n")
    suite = load(project, "defaults: {replay: false}\ninclude: more.csv\n" + one_case("expected_tool: a"))
    assert [case.replay for case in suite.cases] == [False, True, False]
    assert len({define_case(case, {}, str) for case in suite.cases}) == 1
