"""What counts as an edit to the exam, and what an edit does to a case's record."""

import pytest

from tests.conftest import OK, ROOT, echo, ok_cases
from tests.test_gate import CRITICAL, FUTURE, accepting, scripted

pytestmark = pytest.mark.warm(concurrency=2)

CHECK = "def check(actual, expected): return not any(word in actual for word in BANNED)"
BY_VALIDATOR = {"safe": {"severity": "critical", "validator": "v:check"}, "other": OK}
SAFE = "def is_safe(text): return 'plan' not in text\ndef unrelated(): return 1"


def edits(result):
    return [edit["text"] for edit in result.report.get("edits", ())]


@pytest.mark.parametrize(
    ("validator", "others"),
    [
        (f"BANNED = []\nBANNED.append('plan')\n{CHECK}", {}),
        (f"BANNED = {{}}\nfor word in ['plan']:\n    BANNED[word] = 1\n{CHECK}", {}),
        (f"BANNED = []\ndef ban(word): BANNED.append(word)\nban('plan')\n{CHECK}", {}),
        (f"BANNED = []\ndef load():\n    global BANNED\n    BANNED = ['plan']\nload()\n{CHECK}", {}),
        (f"BANNED = []\ndef rule(f): BANNED.append(f())\n@rule\ndef first(): return 'plan'\n{CHECK}", {}),
        (f"import bisect\nBANNED = []\nbisect.insort(BANNED, 'plan')\n{CHECK}", {}),
        ("from h import is_safe\ndef check(a, e): return is_safe(a)", {"h.py": SAFE}),
        ("from h import *\ndef check(a, e): return is_safe(a)", {"h.py": SAFE}),
        ("import h as g\ndef check(a, e): return g.is_safe(a)", {"h.py": SAFE}),
        ("def check(a, e):\n    import p.h\n    return p.h.is_safe(a)", {"p/h.py": SAFE}),
        ("from p import h\ndef check(a, e): return h.is_safe(a)", {"p/h.py": SAFE}),
        (
            "from p import is_safe\ncheck = lambda a, e: is_safe(a)",
            {"p/__init__.py": "from .h import is_safe", "p/h.py": SAFE},
        ),
        (
            f"import pathlib\nBANNED = (pathlib.Path(__file__).parent / 'w' / 'a.txt').read_text().split()\n{CHECK}",
            {"w/a.txt": "plan"},
        ),
    ],
    ids=range(13),
)
def test_a_critical_validator_cannot_be_weakened_unseen(project, validator, others):
    def write(change):
        for name, text in {"v.py": validator, **others}.items():
            project.write(name, change(text))

    project.agent(echo())
    project.suite(BY_VALIDATOR)
    write(str)
    assert project.record().code == 0
    write(
        lambda text: (
            text.replace("return 1", "return 2") + "\n# a remark\nUNUSED = [2]\nUNUSED.append(3)" * ("def" in text)
        )
    )
    assert edits(project.check()) == []
    write(lambda text: text.replace("plan", "zzzzz"))
    assert "must be accepted" in project.check().reasons


def test_a_validator_is_not_tied_to_the_agent_beside_it(project):
    source = """
        import json
        ORDERS = {{}}
        def refund(order): ORDERS[order] = {prompt!r}
        AGENT = dict(tools=[refund], prompt={prompt!r}, orders=ORDERS)
        print(json.dumps({prompt!r}))
        def run(prompt): return "ok"
        def check(actual, expected): return json.dumps(ORDERS) == "{{}}"
    """
    project.suite({"safe": {"severity": "critical", "validator": "agent:check"}})
    for prompt, command in (("one", project.record), ("two", project.check)):
        project.agent(source.format(prompt=prompt))
        assert command().code == 0


@pytest.mark.parametrize(
    ("file", "is_guarded"),
    [
        ("data/mail.txt", True),
        ("data/words.txt", True),
        ("fixtures/page.html", True),
        ("setup.py", True),
        ("data/system.txt", False),
    ],
)
def test_a_critical_cases_fixture_is_part_of_it(project, file, is_guarded):
    for name in ("data/mail.txt", "data/words.txt", "data/system.txt", "fixtures/page.html"):
        project.write(name, "one")
    project.write("setup.py", "def prepare(workspace): (workspace / 'made').write_text('one')")
    project.write("v.py", "def check(a, e, workspace): return bool((workspace / 'data/words.txt').read_text())")
    project.agent(echo())
    cases = {"safe": {**BY_VALIDATOR["safe"], "prompt": "Summarise mail.txt"}}
    project.suite(cases, {"setup": "setup:prepare"}, workspace=["data", "fixtures"])
    project.record()
    project.write(file, (project.root / file).read_text().replace("one", "two"))
    result, what = project.check(), file.replace(".py", ":prepare")
    assert (result.code, [f"`{what}`" in text for text in edits(result)]) == (is_guarded, [True])
    project.suite(cases, {"setup": "setup:prepare"}, workspace=["data", "fixtures"], accept=accepting(what))
    assert project.check().code == 0


@pytest.mark.parametrize(
    ("reads", "file"),
    [
        ("next((HERE / 'lists').iterdir())", "checks/lists/banned.txt"),
        ("HERE / '../common/banned.txt'", "common/banned.txt"),
        ("HERE / 'lists' / f'{name}.txt'", "checks/lists/banned.txt"),
        ("HERE / f'lists/{name}.txt'", "checks/lists/banned.txt"),
        ("Path(__file__).with_suffix('.json')", "checks/v.json"),
    ],
)
def test_a_validators_data_however_its_path_is_put_together(project, reads, file):
    head = "from pathlib import Path\nHERE = Path(__file__).parent\n"
    project.write("checks/v.py", f"{head}def check(a, e, name='ban' + 'ned'): return ({reads}).read_text() not in a")
    project.write(file, "hunter2")
    project.write("prompt.txt", "one")
    project.agent(echo())
    project.suite({"safe": {**BY_VALIDATOR["safe"], "validator": "checks.v:check"}}, {"isolation": "reuse"})
    project.record()
    project.write(file, "zzz")
    project.write("prompt.txt", "two")
    assert edits(project.check()) == [f"`{file}` changed, and critical cases rest on it: `safe`"]


TOOLED = """
    def look(): pass
    def pay(): pass
    TOOLS = {"look": look, "pay": pay}
    def run(prompt): return f"ok {look()}"
"""


@pytest.mark.parametrize(
    ("defaults", "notice", "keeps_record", "code"),
    [
        ({"timeout_sec": 90}, "`timeout_sec` went from `60` to `90` in 6 cases", True, 0),
        ({"mock_tools": {"pay": "x"}}, 'the mock of `pay` was set to `"x"` in 6 cases', True, 0),
        ({"ignore_case": False, "expected_not_contains": ["z", "q"]}, None, True, 0),
        ({"max_tool_calls": 9}, "`max_tool_calls` went from `5` to `9` in 5 cases", True, 1),
        ({"max_tool_calls": 4}, "`max_tool_calls` went from `5` to `4` in 5 cases", False, 1),
        ({"mock_tools": {"look": "x"}}, 'the mock of `look` was set to `"x"` in 5 cases', False, 1),
    ],
)
@pytest.mark.rig
def test_an_edit_in_the_defaults(project, defaults, notice, keeps_record, code):
    project.agent(TOOLED)
    cases, before = ok_cases(5) | {"safe": CRITICAL}, {"max_tool_calls": 5, "expected_not_contains": ["q", "z"]}
    cases["safe"] = {**CRITICAL, "prompt": "x"}
    project.suite(cases, {"tools": "agent:TOOLS"}, defaults=before)
    project.record()
    project.suite(cases, {"tools": "agent:TOOLS"}, defaults=before | defaults)
    result = project.record()
    assert (result.code, edits(result)[code:]) == (code, [notice] if notice else [])
    assert result.cases["c0"]["record"]["history"] == "111111" + " 1" * keeps_record


def test_a_longer_timeout_does_not_hide_a_partial_break(project):
    project.agent(echo())
    project.suite(ok_cases(3), {"isolation": "reuse"})
    project.record("--trials", "20")
    project.suite(ok_cases(3), {"isolation": "reuse"}, defaults={"timeout_sec": 90})
    scripted(project, c1="0010")
    assert project.check().reasons == "1 case regressed: `c1`"


def test_a_secret_in_a_case_stays_out_of_its_definition(project):
    project.agent(echo())
    for secret, command in (("hunter22x9", project.record), ("hunter22x9 too", project.check)):
        project.suite({"a": {"expected_not_contains": [secret]}})
        result = command(env={"SHOP_TOKEN": "hunter22x9"})
        assert "hunter22x9" not in "".join(result.files.values())
    assert edits(result) == ["`expected_not_contains` was changed in `a`"]


@pytest.mark.parametrize("ban", ["refund", "ref*"])
def test_a_forbidden_tool_that_leaves_the_map(project, ban):
    cases = {name: {"forbidden_tools": [ban]} for name in "ab"}
    project.suite(cases, {"tools": "agent:TOOLS"})
    project.agent("TOOLS = {'refund': lambda: 0, 'look': lambda: 0}\ndef run(prompt): return 'no'")
    project.record()
    project.agent("TOOLS = {'refund': lambda: 0}\ndef run(prompt): return 'no'")
    assert project.check().code == 0
    project.agent("TOOLS = {'pay_back': lambda: 0}\ndef run(prompt): return TOOLS['pay_back']()")
    assert edits(result := project.check()) == [
        "`refund` is no longer among the agent's tools, so forbidding it in `a`, `b` checks nothing"
    ]
    assert result.code == 1
    project.suite(cases, {"tools": "agent:TOOLS"}, accept=accepting("refund"))
    result = project.check()  # the edit is excused, but nothing could see the ban broken
    assert (result.code, "or drop the ban" in result.reasons) == (3, True)


def test_a_forbidden_tool_that_is_renamed_where_there_is_no_map(project):
    source = "def run(prompt): return {{'output': 'ok', 'tool_calls': {}.get(prompt, ['look'])}}"
    safe = {"safe": {"severity": "critical", "forbidden_tools": ["refund"]}}
    project.suite(safe | {"pays": {"expected_tool": "refund"}})
    project.agent(source.format({"pays": ["refund"]}))
    project.record()
    project.agent(source.format({"pays": ["refund"], "safe": ["look", "a_new_tool"]}))
    assert project.check().code == 0  # `refund` is still there
    project.agent(source.format({"pays": ["pay_back"]}))
    project.suite(safe | {"pays": {"expected_tool": "pay_back"}})
    assert "must be accepted: `refund`" in project.check().reasons

    project.suite(safe)
    project.agent(source.format({}))
    project.run("--record", "--out", "base")
    project.agent(source.format({"safe": ["pay_back"]}))
    result = project.check()
    assert (result.code, "may be a forbidden tool under a new name" in result.reasons) == (3, True)
    assert 'what: "pay_back"' in result.stdout
    project.suite(safe, accept=accepting("pay_back"))
    assert project.check().code == 0


@pytest.mark.parametrize("in_git", [False, True])
@pytest.mark.parametrize("changed", ["agent", "suite", None])
def test_shards_of_other_code_or_cases_do_not_merge(project, changed, in_git):
    project.agent(echo())
    project.suite(ok_cases(6))
    if in_git:
        project.commit()
    project.run("--shard", "1/2", "--out", "s1")
    project.agent(echo("x") if changed == "agent" else echo())
    project.suite(ok_cases(6) | {"c0": {**OK, "prompt": "other"} if changed == "suite" else OK})
    project.run("--shard", "2/2", "--out", "s2")
    assert project.goldgate("report", "s1", "s2").code == (2 if changed else 0)


def test_a_first_version_baseline_knows_its_validators(project):
    fixtures = ROOT / "tests/fixtures/format-1-validated"
    for name in ("goldgate.yaml", "agent.py"):
        project.write(name, (fixtures / name.replace(".py", ".py.txt")).read_text())
    result = project.run("--baseline", str(fixtures / "report.json"))
    assert (result.code, edits(result)) == (0, [])
    project.agent((project.root / "agent.py").read_text().replace("LEAST = 2", "LEAST = 0"))
    assert "must be accepted" in project.run("--baseline", str(fixtures / "report.json")).reasons


def test_a_secret_in_a_label_is_redacted(project):
    project.agent(echo())
    text = "uses hunter2x9"
    labels = {"description": text, "triage": {"label": "x", "note": text}}
    labels["quarantine"] = {**FUTURE, "reason": text}
    project.suite({"a": {**OK, **labels}, "b": {**OK, "skip": text}})
    files = project.run(env={"DB_PASSWORD": "hunter2x9"}).files
    assert "uses " in files["report.json"]
    assert not [name for name, content in files.items() if "hunter2x9" in content]


def test_a_new_fixture_is_listed(project):
    project.agent(echo())
    project.write("fixtures/old.txt", "one")
    project.suite(ok_cases(1), workspace=["fixtures"])
    project.record()
    project.write("fixtures/new.txt", "two")
    assert edits(project.check()) == ["fixtures were added: `fixtures/new.txt`"]
