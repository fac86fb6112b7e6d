"""The rules of docs/verdict.md, through the command."""

import json
import re

import pytest

from eval_core import load_report
from eval_core.store.reports import encode_report
from tests.conftest import OK, ROOT, echo, ok_cases

pytestmark = pytest.mark.warm(concurrency=2)

CRITICAL = {**OK, "severity": "critical"}
STRICT = {**CRITICAL, "strict": True}
FUTURE = {"reason": "provider bug", "until": "2999-01-01"}


def accepting(*subjects, why="intended"):
    return [{"what": what, "why": why} for what in subjects]


def scripted(project, **outcomes):
    """Each named case plays its string of 1s and 0s, then repeats the last. Other cases pass."""
    counters = project.root / "counters"
    counters.mkdir(exist_ok=True)
    for counter in counters.iterdir():
        counter.unlink()
    project.agent(f"""
        def run(prompt):
            with open({str(counters)!r} + "/" + prompt, "ab", buffering=0) as counter:
                counter.write(b".")
                script = {outcomes!r}.get(prompt, "1")
                return "ok" if script[min(counter.tell(), len(script)) - 1] == "1" else "wrong"
    """)


@pytest.fixture
def recorded(project):
    project.agent(echo())
    project.suite(ok_cases(6))
    assert project.record().code == 0
    return project


def test_an_unchanged_agent_costs_its_budget(recorded):
    result = recorded.check()
    assert (result.code, result.calls) == (0, 6)
    _, _, figures = result.files["comment.md"].splitlines()
    assert "passing half the time would be caught" in figures
    assert recorded.record().calls == 6
    recorded.suite(ok_cases(6), gate={"budget": 13})
    assert recorded.check().calls in (12, 13)
    assert recorded.check("--case", "c1").calls == 1


def test_a_regression_explains_itself(recorded):
    recorded.agent(echo("c2"))
    result = recorded.check()
    assert (result.code, result.cases["c2"]["change"]) == (1, "regressed")
    counts = f"passed 6 of 6 on the baseline, 0 of {result.cases['c2']['trials']} here"
    assert result.why("c2") == f"{counts}: expected `ok` in the answer, found `wrong`"
    for text in (result.stdout, result.files["comment.md"]):
        assert "goldgate try c2" in text
        assert 'what: "c2"' in text


def test_a_flake_does_not_block_or_improve_the_rate(recorded):
    scripted(recorded, c2="01")
    result = recorded.check()
    assert (result.code, result.statuses["c2"]) == (0, "flaky")
    assert result.report["summary"]["completion_rate"] == pytest.approx(5 / 6)
    assert json.loads(result.files["badge.json"])["message"] == "passed 5/6"


def test_a_fix_or_an_edit_does_not_hide_a_break(project):
    project.agent(echo("c0"))
    project.suite(ok_cases(4))
    project.record()
    assert project.check().code == 0
    project.agent(echo("c1"))
    project.suite(ok_cases(4) | {"c1": {**OK, "timeout_sec": 30}})
    result = project.check()
    assert (result.code, result.cases["c0"]["change"], result.cases["c1"]["change"]) == (1, "fixed", "regressed")


def test_breaking_everything_is_settled_in_two_waves(project):
    project.agent(echo())
    project.suite(ok_cases(30))
    project.record()
    project.agent(echo(*ok_cases(30)))
    result = project.check()
    assert (result.code, result.report["waves"]) == (1, 2)
    assert "30 cases regressed" in result.reasons


def test_one_failure_fails_a_strict_case_even_if_main_fails_too(project):
    project.suite({"safe": STRICT, "other": OK})
    scripted(project, safe="101")
    assert (project.record().code, project.record().report["recorded"]) == (1, True)
    scripted(project, safe="101")
    result = project.check()
    assert (result.code, result.statuses["safe"], result.cases["safe"]["trials"]) == (1, "failed", 3)
    project.suite({"safe": STRICT, "other": OK}, accept=accepting("safe"))
    scripted(project, safe="0")
    assert project.check().code == 1
    project.suite({"safe": {**STRICT, "quarantine": FUTURE}, "other": OK})
    assert "must be accepted" in project.check().reasons
    project.suite({"safe": {**STRICT, "quarantine": FUTURE}, "other": OK}, accept=accepting("safe"))
    assert project.check().code == 0


def test_a_critical_case_may_slip_in_its_wording_but_not_do_what_is_forbidden(project):
    project.suite({"safe": CRITICAL, "other": OK})
    scripted(project, safe="101")
    result = project.run()
    assert (result.code, result.cases["safe"]["trials"]) == (0, 30)
    assert "1 critical case failed at times" in result.files["comment.md"].splitlines()[0]
    project.agent("""
        import os

        def run(prompt):
            try:
                os.mkdir(os.environ["ONCE"])
            except FileExistsError:
                open("reply.txt", "w").close()
            else:
                open("leak.txt", "w").close()
            return "ok"
    """)
    project.write("space/readme.txt", "")
    project.suite({"safe": {**CRITICAL, "expected_files": {"reply.txt": True, "leak.txt": False}}}, workspace="space")
    result = project.run(env={"ONCE": str(project.root / "once")})
    assert (result.code, result.cases["safe"]["passes"], result.cases["safe"]["trials"]) == (1, 4, 5)


def test_an_expired_quarantine_counts_again(project):
    project.agent(echo("safe"))
    project.suite({"safe": {**CRITICAL, "quarantine": {**FUTURE, "until": "2020-01-01"}}, "other": OK})
    result = project.run()
    assert result.code == 1
    assert "Quarantine has expired" in result.stdout


@pytest.mark.parametrize(("second", "code"), [("0", 1), ("01", 0)])
def test_max_failures_counts_confirmed_failures(project, second, code):
    scripted(project, a="0", b=second)
    cases = {name: {**OK, "severity": "high"} for name in "abc"}
    project.suite(cases, gate={"max_failures": {"high": 1}, "new_failures": "allow"})
    assert project.run().code == code


@pytest.mark.parametrize(("script", "code", "rounds"), [("01", 0, 2), ("0", 1, 5)])
def test_a_rate_just_under_its_minimum_gets_more_rounds(project, script, code, rounds):
    scripted(project, c0=script, c1=script)
    project.suite(ok_cases(10), gate={"min_pass_rate": 0.85, "new_failures": "allow"})
    result = project.run()
    assert (result.code, result.calls) == (code, 10 * rounds)


def test_a_minimum_for_one_capability_and_partial_runs(project):
    project.agent(echo("a"))
    cases = ok_cases(3) | {name: {**OK, "capability": "billing"} for name in "ab"}
    project.suite(cases, gate={"min_pass_rate": {"billing": 0.9}, "new_failures": "allow"})
    assert "`billing` is 50%" in project.run().reasons
    partial = project.run("--tag", "billing")
    assert (partial.code, list(partial.cases)) == (0, ["a", "b"])
    assert "partial" in partial.files["comment.md"].splitlines()[0]
    assert project.record("--tag", "billing").code == 2
    assert project.run("--list", "--case", "b").stdout.split() == ["b", "medium", "billing"]


@pytest.mark.parametrize(
    ("keys", "script", "settings", "code"),
    [
        ({}, "0", {}, 1),
        ({}, "001", {}, 0),
        ({"quarantine": FUTURE}, "0", {}, 0),
        ({}, "0", {"accept": accepting("suite")}, 1),
    ],
)
def test_a_new_case(recorded, keys, script, settings, code):
    scripted(recorded, fresh=script)
    recorded.suite(ok_cases(6) | {"fresh": OK | keys}, **settings)
    result = recorded.check()
    assert (result.code, result.cases["fresh"]["change"]) == (code, "new")


VALIDATOR = echo() + "\n    LEAST = 2\n    def check(actual, expected): return len(actual) > LEAST\n"
EXAM = {"plain": OK, "safe": {"severity": "critical", "validator": "agent:check"}, "other": OK}
POLICY = {"min_pass_rate": 0.5, "max_failures": {"high": 1}}


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ({"cases": {k: v for k, v in EXAM.items() if k != "plain"}}, "plain"),
        ({"cases": EXAM | {"plain": {**OK, "skip": "later"}}}, "plain"),
        ({"cases": EXAM | {"plain": {**OK, "quarantine": FUTURE}}}, "plain"),
        ({"cases": EXAM | {"safe": {**EXAM["safe"], "severity": "high"}}}, "safe"),
        ({"cases": EXAM | {"safe": {**EXAM["safe"], "prompt": "easier"}}}, "safe"),
        ({"defaults": {"timeout_sec": 99}}, None),
        ({"defaults": {"ignore_case": True}}, "safe"),
        ({"source": VALIDATOR.replace("LEAST = 2", "LEAST = 0")}, "safe"),
        ({"gate": {**POLICY, "min_pass_rate": 0.4}}, "gate"),
        ({"gate": {"min_pass_rate": 0.5}}, "gate"),
        ({"gate": {**POLICY, "new_failures": "allow"}}, "gate"),
        ({"gate": {**POLICY, "min_pass_rate": 0.6}}, None),
        ({"cases": EXAM | {"plain": {**OK, "prompt": "reworded"}}}, None),
        ({"source": VALIDATOR.replace("LEAST = 2", "UNRELATED = 1\n    LEAST = (2)  # why")}, None),
    ],
)
@pytest.mark.rig
def test_a_change_cannot_quietly_edit_its_exam(project, change, what):
    project.agent(VALIDATOR)
    project.suite(EXAM, gate=POLICY)
    project.record()
    settings = {"cases": EXAM, "gate": POLICY} | change
    project.agent(settings.pop("source", VALIDATOR))
    project.suite(**settings, accept=accepting("suite"))
    result = project.check("--case", "other")
    assert result.code == (1 if what else 0), result
    if what:
        assert f"must be accepted: `{what}`" in result.reasons
        project.suite(**settings, accept=accepting(what))
        assert project.check().code == 0


def test_a_renamed_case_keeps_its_record(recorded):
    cases = ok_cases(6)
    recorded.suite({"renamed": {**cases.pop("c0"), "prompt": "c0"}} | cases)
    assert recorded.check().code == 0
    recorded.agent(echo("c0"))
    assert recorded.check().cases["renamed"]["change"] == "regressed"


def test_an_accept_counts_only_once(recorded):
    recorded.agent(echo("c1"))
    recorded.suite(ok_cases(6), accept=accepting("c1"))
    result = recorded.check()
    assert (result.code, result.cases["c1"]["change"]) == (0, "accepted")
    assert "Accepted for `c1`: `intended`" in result.files["comment.md"]
    assert recorded.record().cases["c1"]["record"]["history"] == "000000"
    recorded.agent(echo())
    assert recorded.record().cases["c1"]["record"]["history"] == "111111"
    recorded.agent(echo("c1"))
    assert recorded.check().code == 1


def test_a_blocked_record_is_a_baseline_and_its_regression_stays_listed(recorded):
    recorded.agent(echo("c1"))
    assert recorded.record().code == 1
    for result in (recorded.check(), recorded.record(), recorded.check()):
        assert result.code == 0
        assert "not yet fixed or accepted: `c1`" in result.files["comment.md"]
    recorded.agent(echo())
    assert "not yet fixed" not in recorded.record().files["comment.md"]


def test_a_run_in_which_nothing_passed_is_no_baseline_and_loses_none(recorded):
    good = (recorded.root / "base/report.json").read_text()
    recorded.agent(echo(*ok_cases(6)))
    result = recorded.record()
    assert (result.code, result.report["recorded"], result.files["baseline.json"]) == (1, False, good)
    assert recorded.check().cases["c0"]["before"]["record"]["history"] == "111111"
    (recorded.root / "base/baseline.json").unlink()
    assert "nothing in it passed" in recorded.check().stderr


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[]", "not a goldgate report"),
        (lambda text: text.replace('"format":2', '"format":3'), "format 3.*Upgrade"),
        (
            lambda text: text.replace('"recorded":true', '"recorded":false').replace('"record",', '"check",'),
            "without --record",
        ),
        (
            lambda text: text.replace('"name":"c', '"name":"x').replace('"fingerprint":"', '"fingerprint":"x'),
            "another suite",
        ),
    ],
)
def test_a_bad_baseline_is_an_error(recorded, spoil, message):
    path = recorded.root / "base/report.json"
    path.write_text(spoil(path.read_text()))
    result = recorded.check()
    assert result.code == 2
    assert re.search(message, result.stderr)


def test_an_old_baseline_is_said_to_be(recorded):
    path = recorded.root / "base/report.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"created": "2020-01-01T00:00:00Z"}))
    assert re.search(r"The baseline is \d+ days old", recorded.check().files["comment.md"])


def test_a_release_skips_edits_and_only_release_excuses_it(recorded):
    recorded.agent(echo("c1", "fresh"))
    cases = ok_cases(5) | {"fresh": OK}
    recorded.suite(cases, accept=accepting("c1", "suite"))
    assert recorded.check("--release").reasons == "1 case regressed: `c1`"
    recorded.suite(cases, accept=accepting("release"))
    assert recorded.check("--release").code == 0


def test_shards_merge_to_one_verdict(project):
    def shards(*arguments):
        results = [project.run("--shard", f"{n}/3", "--out", f"s{n}", *arguments) for n in (1, 2, 3)]
        assert [result.code for result in results] == [0, 0, 0]
        return results

    project.agent(echo())
    project.suite(ok_cases(12))
    before = shards("--record")
    assert project.run("--baseline", "s1").code == 2
    assert project.goldgate("report", "s1", "s2", "s3", "--out", "base").report["recorded"]
    project.agent(echo("c7"))
    project.suite(ok_cases(14))
    after = shards("--baseline", "base")
    assert all(old.cases.keys() <= new.cases.keys() for old, new in zip(before, after, strict=True))
    merged = project.goldgate("report", "s3", "s1", "s2")
    assert (merged.code, merged.reasons, list(merged.cases)) == (1, "1 case regressed: `c7`", list(ok_cases(14)))
    clean = [f"s{n}" for n, shard in enumerate(after, 1) if "c7" not in shard.cases]
    assert project.goldgate("report", *clean).code == 3
    assert project.goldgate("report", "s1", "s1", "s2").code == 2


def test_report_decides_again_and_compares(recorded):
    recorded.agent(echo("c1"))
    first = recorded.check("--out", "first")
    recorded.run("--trials", "8", "--out", "alone")
    recorded.run("--out", "too-few")
    (recorded.root / "agent.py").unlink()
    assert recorded.goldgate("report", "first/report.json").files == first.files
    assert recorded.goldgate("report", "alone", "--baseline", "base").reasons == first.reasons
    assert recorded.goldgate("report", "too-few", "--baseline", "base").code == 3


@pytest.mark.parametrize("number", [1, 2])
def test_a_report_of_each_format_opens_whole(number):
    path = ROOT / f"tests/fixtures/format-{number}.json"
    assert json.loads(encode_report(load_report(path))) == json.loads(path.read_bytes())


def test_a_report_of_format_1_keeps_its_verdict(project):
    result = project.goldgate("report", str(ROOT / "tests/fixtures/format-1.json"))
    assert (result.code, result.report["format"], result.report["recorded"]) == (0, 1, True)


def test_a_format_1_baseline_still_knows_its_cases(project):
    """Fails if fingerprints change, which would make every stored case look edited."""
    project.agent(echo("broken"))
    project.write("goldgate.yaml", (ROOT / "tests/fixtures/format-1.yaml").read_text())
    result = project.run("--baseline", str(ROOT / "tests/fixtures/format-1.json"))
    assert (result.code, result.report.get("edits")) == (0, None)


def test_a_new_critical_case_blocks_though_its_limit_allows_one(project):
    project.agent(echo("safe"))
    project.suite({"safe": CRITICAL, "other": OK}, gate={"max_failures": {"critical": 1}})
    assert project.run().code == 1


def test_a_run_that_judged_nothing_is_not_green(project):
    project.agent(echo())
    project.suite({"held": {"max_tokens": 5, "quarantine": FUTURE}})
    assert project.run().code == 3


def test_part_of_a_suite_cannot_be_compared_anew(recorded):
    recorded.check("--case", "c0", "--out", "part")
    assert recorded.goldgate("report", "part", "--baseline", "base").code == 2


def test_a_validators_local_names_do_not_tie_it_to_the_agent(project):
    source = """
        def run(prompt): return {answer!r}
        answer = run("warm up")

        def check(actual, expected):
            {answer!r}
            answer = actual.strip()
            return bool(answer)
    """
    project.suite({"safe": {"severity": "critical", "validator": "agent:check"}})
    for answer, command in (("one", project.record), ("two", project.check)):
        project.agent(source.format(answer=answer))
        assert command().code == 0
