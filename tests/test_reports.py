"""What people and tools read."""

import json
import os
import pty
import random
import re
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import cmarkgfm
import pytest
import xmlschema
from cmarkgfm.cmark import Options
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from benchmarks import simulation as sim
from eval_core.console import inert
from eval_core.model.report import Verdict
from eval_core.model.run import Edit, Obstacle, Origin
from eval_core.model.text import quote
from eval_core.model.trace import Trace, TurnTrace
from eval_core.model.trial import CallExcerpt, CheckResult, Excerpt, Trial
from eval_core.portable.calls import ToolCall
from eval_core.render.excerpts import excerpt_of, figures_of
from eval_core.render.html import render_html
from eval_core.render.junit import render_junit
from eval_core.render.markdown import render_comment
from eval_core.render.terminal import render_terminal
from tests.conftest import GOLDGATE, OK, ROOT, echo, ok_cases

pytestmark = pytest.mark.warm

JUNIT = xmlschema.XMLSchema(ROOT / "tests/fixtures/junit.xsd")
HOSTILE = [
    *[
        "<b>",
        "</details>",
        "<!--",
        "</script>",
        "<img src=x onerror=alert(1)>",
        "]]>",
        "&amp;",
        "@someone",
        "#1",
        "GH-1",
    ],
    *[
        "|",
        "\\",
        "\\|",
        "`",
        "```",
        "`" * 90,
        "~~~",
        "\n",
        "\r",
        "\n\n",
        "    ",
        " ",
        "![x](y)",
        "www.example.com",
        "**",
    ],
    *["::error::", "##[error]", "\x1b[31m", "\0", "\ud800", "\ufffe", "\u2028", "你好", "😀", "a"],
]
TEXTS = st.lists(st.sampled_from(HOSTILE), min_size=1, max_size=8).map("".join)


class Page(HTMLParser):
    """The tags, and the text that is not code."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.prose, self._in_code = [], "", False
        self.feed(html)

    def handle_starttag(self, tag, _):
        self.tags.append(tag)
        self._in_code |= tag == "code"

    def handle_endtag(self, tag):
        self._in_code &= tag != "code"

    def handle_data(self, data):
        self.prose += "" if self._in_code else data

    @property
    def structure(self):
        return [tag for tag in self.tags if tag != "code"]


def rendered(markdown):
    return Page(cmarkgfm.github_flavored_markdown_to_html(markdown, options=Options.CMARK_OPT_UNSAFE))


def regression(cases=3):
    rng = random.Random(0)
    return sim.finish(sim.start(cases, sim.record([1] * cases, rng)), [0] + [1] * (cases - 1), rng)


def saturated(text, message):
    """A report with that text everywhere, as an untrusted artifact could have it."""
    report = regression()
    trace = Excerpt(output=text, calls=(CallExcerpt(text, text, text),), log=text)
    trial = Trial("failed", "round", "wrong_output", message, (CheckResult(text, "failed", message),), trace)
    case = replace(report.cases[0], name=f"a{text}", explanation=message, attempts=(trial,), capability=f"a{text}")
    return replace(
        report,
        suite_name=f"a{text}",
        cases=(case, *report.cases[1:]),
        verdict=Verdict("blocked", (message, message), (f"Note {message}",)),
        edits=(Edit(text, message, guarded=True),),
        obstacles=(Obstacle(message, text),),
        baseline=replace(report.baseline, commit=text, origin=Origin(message)),
    )


@given(TEXTS, st.booleans())
def test_any_text_leaves_the_comment_intact(text, is_quoted):
    page = rendered(render_comment(saturated(text, f"found {quote(text) if is_quoted else text}.")))
    assert page.structure == rendered(render_comment(saturated("a", "found `a`."))).structure
    assert not re.search(r"@someone|#1|GH-1|www\.", page.prose)


@given(TEXTS)
def test_any_text_gives_valid_xml_inert_html_and_a_harmless_log(text):
    report = saturated(text, f"found {quote(text)}")
    JUNIT.validate(render_junit(report))
    text = text.replace("\ud800", "?")  # as it arrives from a worker
    page = Page(b"".join(render_html(saturated(text, f"found {quote(text)}"))).decode())
    assert page.structure == Page(b"".join(render_html(saturated("a", "found `a`"))).decode()).structure
    log = inert("\n".join([text, *(line.text for line in render_terminal(report))]))
    assert not re.search(r"^\s*::|##\[|[\r\x1b]", log, re.MULTILINE)


def test_an_awkward_answer_from_a_real_agent(project):
    project.agent(f"def run(prompt):\n    print(text := {''.join(HOSTILE)!r})\n    return '::error::' + text")
    project.suite({"a": OK})
    result = project.run()
    assert result.cases["a"]["failure_reason"] == "wrong_output"
    JUNIT.validate(result.files["junit.xml"])
    assert "[31m" not in result.files["junit.xml"]
    assert "@someone" not in rendered(result.files["comment.md"]).prose
    assert not re.search(r"^\s*::|##\[", result.output, re.MULTILINE)


def test_a_long_comment_keeps_the_verdict_and_counts_what_it_left_out(project):
    project.agent("def run(prompt): return '错' * 2000")
    case = {"expected_contains": ["对" * 200] * 5, "severity": "critical"}
    project.suite({f"{'题' * 150}{n}": case for n in range(80)}, {"isolation": "reuse"})
    comment = project.run().files["comment.md"]
    assert len(comment.encode()) < 65_000
    assert "Blocked: 80 critical cases failed" in comment.splitlines()[0]
    left_out = int(re.search(r"(\d+) more rows were left out", comment)[1])
    assert rendered(comment).tags.count("tr") - 1 + left_out == 80


@pytest.mark.parametrize("after", [0, 900, 9000])
def test_the_comment_shows_calls_that_differ_late_as_different(after):
    def calling(verdict):
        trace = Trace((TurnTrace("", tool_calls=(ToolCall("note", ["x" * after, verdict, "y" * after]),)),))
        return excerpt_of(trace, figures_of(trace))

    report = regression()
    case = report.cases[0]
    before = replace(case.before, example=Trial("passed", trace=calling("yes")))
    case = replace(case, before=before, attempts=(Trial("failed", trace=calling("nay")),))
    old, new = re.findall(r"^[-+] note .*", render_comment(replace(report, cases=(case,))), re.MULTILINE)
    assert ('"yes"' in old and '"nay"' in new) == (after < 9000)


def outcomes(result):
    JUNIT.validate(result.files["junit.xml"])
    tests = ElementTree.fromstring(result.files["junit.xml"]).iter("testcase")
    return {test.get("name"): (test, test[0].tag if len(test) else None) for test in tests}


def test_junit_is_red_exactly_when_the_verdict_is(project):
    project.agent(echo("old", "held") + "\n    def check(actual, expected): return 1 / ('c0' not in BROKEN)")
    quarantine = {"reason": "x", "until": "2999-01-01"}
    cases = {"c0": OK, "judged": {"validator": "agent:check"}, "old": OK, "held": {**OK, "quarantine": quarantine}}
    project.suite(cases | {"later": {**OK, "skip": "not yet"}})
    for result in (project.record(), project.check()):
        assert [tag for _, tag in outcomes(result).values()] == [
            None,
            None,
            "skipped",
            "skipped",
            "skipped",
            "system-out",
        ]
    project.agent((project.root / "agent.py").read_text().replace("'old'", "'c0', 'old'"))
    tests = outcomes(project.check())
    assert [tag for _, tag in tests.values()] == ["failure", "error", "skipped", "skipped", "skipped", "failure"]
    failed = tests["c0"][0]
    assert (failed.get("file"), failed.get("line")) == ("goldgate.yaml", "3")
    assert "expected `ok` in the answer" in failed[0].text


def test_badges(project):
    project.agent(echo("c0"))
    project.suite(ok_cases(4))
    files = project.run().files
    assert json.loads(files["badge.json"]) == {
        "schemaVersion": 1,
        "label": "goldgate",
        "message": "blocked 3/4",
        "color": "cf222e",
    }
    assert ElementTree.fromstring(files["badge.svg"]).get("aria-label") == "goldgate: blocked 3/4"


def test_cost_is_compared_with_the_baseline(project):
    project.suite(ok_cases(2))
    for tokens, command in ((100, project.record), (300, project.check)):
        project.agent(
            f"def run(prompt): return {{'output': 'ok', 'tool_calls': [], 'usage': {{'total_tokens': {tokens}}}}}"
        )
        result = command()
    assert "one trial of every case takes 600 tokens, was 200" in result.files["comment.md"]


def test_a_terminal_gets_a_bar_and_a_log_gets_lines(project):
    project.agent(echo())
    project.suite(ok_cases(3))
    assert "\x1b" not in project.run().output
    ours, theirs = pty.openpty()
    environment = project.environment({"TERM": "xterm", "NO_COLOR": ""})
    subprocess.run([*GOLDGATE, "run"], cwd=project.root, env=environment, stdout=theirs, stderr=theirs, check=True)
    screen = os.read(ours, 1 << 16).decode()
    for descriptor in (ours, theirs):
        os.close(descriptor)
    assert "━" in screen
    assert "\x1b[1;32mPassed" in screen
