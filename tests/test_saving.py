"""From a prompt to a case in the suite file."""

import json
import re
import stat

import pytest

from eval_core import UsageError, load_suite
from eval_core.model.trace import Trace, TurnTrace
from eval_core.pipeline.trying.contrast import first_difference
from eval_core.pipeline.trying.new_case import ONLY_LENGTH, draft_of, save, suite_with_prompts
from eval_core.portable.calls import ToolCall
from eval_core.store.redaction import Redactor
from eval_core.suite.addition import editing

AGENT = "agent: {python: 'agent:run'}\n"
A = "{name: a, prompt: é😀, expected_min_len: 1}"
NEW = {"name": "new", "prompt": "hi", "max_tool_calls": 0}
ITEM = "- name: new\n  prompt: hi\n  max_tool_calls: 0\n"
FLOW = json.dumps(NEW)
JSON_A = '{"name": "a", "prompt": "\\ud83d\\ude00 ]#", "expected_min_len": 1}'
JSON_AGENT = '"agent": {"python": "agent:run"}'


def indented(text, margin="  "):
    return "".join(margin + line for line in text.splitlines(keepends=True))


# Each has what must be added between « and », and what must go between ⟦ and ⟧.
LAYOUTS = {
    "plain": f"# top\n{AGENT}cases:\n  - {A}  # why\n«{indented(ITEM)}»",
    "dashes at the margin": f"{AGENT}cases:\n- {A}\n«{ITEM}»gate: {{budget: 5}}\n",
    "deep": f"{AGENT}cases:\n    -   {A}\n«{indented(ITEM, '    ')}»",
    "not last": f"cases:\n  - {A}\n    # of a\n«{indented(ITEM)}»\n# of the agent\n{AGENT}",
    "spaced": f"{AGENT}cases:\n  - {A}\n\n  - {A.replace('a,', 'b,')}\n«\n{indented(ITEM)}»",
    "no final newline": f"{AGENT}cases:\n  - {A}«\n{indented(ITEM)}»",
    "a comment with no newline": f"{AGENT}cases:\n  - {A}\n«{indented(ITEM)}»# end",
    "a text that a newline would change": (
        f"{AGENT}cases:\n«{indented(ITEM)}»  - name: a\n    expected_min_len: 1\n    prompt: |\n      x"
    ),
    "a text that keeps blank lines": (
        f"cases:\n  - name: a\n    expected_min_len: 1\n    prompt: |+\n      # x\n\n«{indented(ITEM)}»{AGENT}"
    ),
    "anchors": f"{AGENT}cases: &all\n  - &a {A}\n  - <<: *a\n    name: b\n«{indented(ITEM)}»",
    "document marks": f"\ufeff---\n{AGENT}'cases':\n  - {A}\n«{indented(ITEM)}»...\n",
    "no cases": f"{AGENT}# later\n«cases:\n{indented(ITEM)}»",
    "only include": f"{AGENT}include:\n  - '*.yml'«\ncases:\n{indented(ITEM)}»",
    "blank": f"cases:  # none yet\n«{indented(ITEM)}»{AGENT}",
    "empty": f"{AGENT}cases:⟦ []⟧  # none yet\n«{indented(ITEM)}»",
    "flow": f"{AGENT}cases: [{A}«, {FLOW}»]  # all\n",
    "flow on lines": f"{AGENT}cases: [\n  {A}«,»  # a, b\n«  {FLOW}\n»]\n",
    "flow with a last comma": f"{AGENT}cases: [\n  {A},\n«  {FLOW},\n»]\n",
    "all flow": f'{{{AGENT.strip()}«, "cases": [{FLOW}]»}}',
    "json on a line": f'{{{JSON_AGENT}, "cases": [{JSON_A}«, {FLOW}»]}}',
    "json with tabs": f'{{\n\t"cases": [\n\t\t{JSON_A}«,\n\t\t{FLOW}»\n\t],\n\t{JSON_AGENT}\n}}\n',
    "json, empty": f'{{{JSON_AGENT}, "cases": [«{FLOW}»]}}',
    "json, no cases": f'{{\n  {JSON_AGENT}«,\n  "cases": {indented(json.dumps([NEW], indent=2)).lstrip()}»\n}}\n',
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_case_is_added_and_nothing_else_moves(tmp_path, layout, newline):
    marked = LAYOUTS[layout].replace("\n", newline)
    before, after = re.sub("«.*?»|[⟦⟧]", "", marked, flags=re.S), re.sub("⟦.*?⟧|[«»]", "", marked)
    (tmp_path / "more.yml").write_text(f"- {A}")
    path = tmp_path / ("suite.json" if layout.startswith("json") else "suite.yaml")
    path.write_bytes(before.encode())
    with editing(path) as edit:
        edit.write(edit.with_case(NEW)[1])
    assert path.read_bytes().decode() == (after if newline in before else after.replace(newline, "\n"))
    assert "new" in load_suite(path).positions


def test_a_link_and_permissions_are_kept(tmp_path):
    (real := tmp_path / "real.yaml").write_text(AGENT)
    real.chmod(0o640)
    (link := tmp_path / "link.yaml").symlink_to(real)
    with editing(link) as edit:
        edit.write(edit.with_case(NEW)[1])
    assert link.is_symlink()
    assert (stat.S_IMODE(real.stat().st_mode), len(list(tmp_path.iterdir()))) == (0o640, 2)
    assert "name: new" in real.read_text()


@pytest.mark.parametrize(
    ("text", "name", "said"),
    [
        (f"{AGENT}cases:\n  - {A}\ngait: {{}}\n", "new", ":4: .*gait"),
        (f"{AGENT}cases: [", "new", "not valid YAML"),
        ("", "new", "is empty"),
        ("- cases", "new", "suite.yaml"),
        ("text", "new", "a suite is a mapping"),
        (f"{AGENT}cases: some\n", "new", "must be a list"),
        (AGENT, "suite", "its own meaning"),
        (AGENT, "", "one line of text"),
    ],
)
def test_what_could_not_be_saved_is_refused_before_the_trial(tmp_path, text, name, said):
    (path := tmp_path / "suite.yaml").write_text(text)
    with pytest.raises(UsageError, match=said):
        suite_with_prompts(path, ["hi"], name)


SECRET = "made-up-0a1b2c3d4e5f"
LOOKED_UP = TurnTrace("Order 77?", "It is 19.99.", tool_calls=(ToolCall("find", {"id": 77}, 19.99, answered=True),))
FIND = {"name": "find", "args": {"id": 77}}
PRICE = [{"number": 19.99}]


def saved(tmp_path, turns, settings=""):
    (path := tmp_path / "suite.yaml").write_text(AGENT + settings)
    redact, trace = Redactor({"API_TOKEN": SECRET}), Trace(tuple(turns))
    _, case = suite_with_prompts(path, [turn.prompt for turn in turns], "new")
    save(path, draft := draft_of(case, trace, redact), case, trace, redact)
    return draft


@pytest.mark.parametrize(
    ("defaults", "checks"),
    [
        ("{}", {"expected_tool": FIND, "expected_contains": PRICE}),
        ("{expected_contains: [It]}", {"expected_tool": FIND}),
        ("{ignore_tools: [find]}", {"expected_contains": PRICE}),
    ],
)
def test_drafted_checks_hold_and_displace_no_default(tmp_path, defaults, checks):
    assert saved(tmp_path, [LOOKED_UP], f"defaults: {defaults}").keys == {"name": "new", "prompt": "Order 77?"} | checks


def test_each_turn_gets_its_own_checks(tmp_path):
    turns = saved(tmp_path, [TurnTrace("Hello", "Good day to you."), LOOKED_UP]).keys["turns"]
    assert turns == [{"prompt": "Hello"}, {"prompt": "Order 77?", "expected_tool": FIND, "expected_contains": PRICE}]


@pytest.mark.parametrize("settings", ["", "defaults: {max_seconds: 30}"])
def test_a_weak_check_says_so(tmp_path, settings):
    assert saved(tmp_path, [TurnTrace("Hello", "Good day to you.")], settings).keys["expected_min_len"] == 5
    assert ONLY_LENGTH in (tmp_path / "suite.yaml").read_text()


@pytest.mark.parametrize(
    ("turn", "said"),
    [
        (TurnTrace(f"Use {SECRET}", "Done."), "secret"),
        (TurnTrace("Try with sk-" + "madeUp0a1b" * 3, "Done."), "secret"),
        (TurnTrace("Query postgres://shop:made-up-99@db/orders", "Done."), "secret"),
        (TurnTrace("Hello", ""), "nothing"),
    ],
)
def test_what_is_not_saved(tmp_path, turn, said):
    with pytest.raises(UsageError, match=said):
        saved(tmp_path, [turn])
    assert (tmp_path / "suite.yaml").read_text() == AGENT


def did(answer, *names):
    return Trace((TurnTrace("hi", answer, tool_calls=tuple(ToolCall(name, {}) for name in names)),))


@pytest.mark.parametrize(
    ("now", "what", "lines"),
    [
        (did("yes", "b", "a"), "in one of its 2 trials", ""),
        (did("maybe", "a", "b"), "this trial: the answer.", "- yes\n+ maybe"),
        (did("yes", "a"), "main has a call where this has the answer", "- b()\n+ yes"),
    ],
)
def test_a_trace_is_held_against_the_nearest_of_mains(now, what, lines):
    found = first_difference([did("no"), did("yes", "a", "b")], now)
    assert what in found.what
    assert found.lines == lines
