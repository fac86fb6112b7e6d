"""No waiver, quarantine or bad hour outlives its cause. tests/test_life.py puts these together at random."""

import re

import pytest

from tests.conftest import OK, ok_cases
from tests.fake_runner import Runner
from tests.test_gate import FUTURE, accepting

pytestmark = pytest.mark.warm(concurrency=2)

AGENT = """
    import os, time
    WRONG, HANGS = {wrong!r}, {hangs!r}

    def run(prompt):
        if os.environ.get("HOUR") == "outage":
            raise RuntimeError("MODEL_API_KEY is not set")
        if prompt in HANGS or (os.environ.get("HOUR") == "slow" and prompt in ("c1", "c2")):
            raise TimeoutError
        apologises = os.environ.get("HOUR") == "bad" and prompt == "c1"
        return "wrong" if prompt in WRONG or apologises else "ok"
"""
CASES = ok_cases(6)
REUSED = {"isolation": "reuse"}


def agent(*wrong, hangs=()):
    return AGENT.format(wrong=wrong, hangs=hangs)


@pytest.fixture(params=["in git", pytest.param("with no git", marks=pytest.mark.rig)])
def main(request, project):
    project.agent(agent())
    project.suite(CASES, REUSED)
    project.has_git = request.param == "in git"
    if project.has_git:
        project.write(".gitignore", "base/")
        project.commit()
    assert project.record().code == 0
    return project


def push(project, hour=""):
    if project.has_git:
        project.commit()
    return project.record(env={"HOUR": hour})


def test_nothing_excuses_a_collapse(main):
    for what in (["suite"], ["c0", "c1", "c2", "c3"]):
        main.suite(CASES, REUSED, accept=accepting(*what))
        main.agent(agent("c0", "c1", "c2"))
        assert main.check().code == 0
        main.agent(agent("c0", "c1", "c2", "c3"))
        result = main.check()
        assert (result.code, 'what: "' in result.stdout) == (1, False)


def test_an_entry_excuses_only_its_own_change_though_main_did_not_record(main):
    main.agent(agent("c0"))
    main.suite(CASES, REUSED, accept=accepting("suite"))
    assert (main.check().code, push(main, "outage").code) == (0, 3)
    main.write("notes.md", "an innocent change")
    if main.has_git:
        main.git("add", "notes.md")
    assert main.check().code == (0 if main.has_git else 3)
    main.agent(agent("c0", "c3"))
    result = main.check()
    assert result.code == (1 if main.has_git else 3), result


@pytest.mark.parametrize("undone", ["a fix", "a critical case"])
def test_a_branch_cannot_undo_what_main_has_not_recorded(project, undone):
    project.write(".gitignore", "base/")
    project.agent(agent("c0"))
    project.suite(CASES, REUSED)
    project.commit()
    project.record()
    project.agent(agent())
    project.suite({**CASES, "safe": {**OK, "severity": "critical"}}, REUSED)
    project.commit()
    project.git("checkout", "-b", "change")
    project.write("notes.md", "an innocent change")
    project.commit()
    assert project.check().code == 0
    project.agent(agent("c0")) if undone == "a fix" else project.suite(CASES, REUSED)
    result = project.check()
    assert (result.code, "`c0`" in result.reasons, "`safe`" in result.reasons) == (
        1,
        undone == "a fix",
        undone != "a fix",
    )


def test_an_entry_on_the_default_branch_is_not_a_pull_requests_own(project):
    project.write(".gitignore", "base/")
    project.agent(agent())
    project.suite(CASES, REUSED)
    project.commit()
    project.record()
    project.git("checkout", "-q", "-b", "first")
    project.agent(agent("c0"))
    project.suite(CASES, REUSED, accept=accepting("suite"))
    project.commit()
    assert project.check().code == 0
    project.git("branch", "-f", "main")
    project.agent(agent("c0", "c3"))
    project.commit()
    assert project.check().report["verdict"]["reasons"] == ["1 case regressed: `c3`"]


def test_a_slow_hour_blames_nobody_and_hides_nothing(main):
    assert main.check(env={"HOUR": "slow"}).code == 3
    result = push(main, "slow")
    assert (result.code, result.report["recorded"]) == (3, not main.has_git)
    assert main.check().code == 0
    main.agent(agent("c1"))
    assert main.check().reasons == "1 case regressed: `c1`"
    assert main.check(env={"HOUR": "slow"}).code == 3
    main.agent(agent(hangs=["c1"]))
    assert main.check().code == (1 if main.has_git else 3)
    main.agent(agent())
    assert push(main).cases["c1"]["record"]["history"].startswith("111111")


def test_a_bad_hour_that_looks_like_wrong_answers(project):
    project.has_git = True
    project.write(".gitignore", "base/")
    project.agent(agent())
    project.suite(CASES, REUSED)
    assert (push(project).code, push(project, "bad").code) == (0, 1)
    assert project.check(env={"HOUR": "bad"}).code == 0
    project.agent(agent("c1"))
    result = project.check()
    assert result.code == 1
    assert re.search(r"the base commit passed (\d+) of \1 and this change 0", result.why("c1"))


def test_a_break_on_main_is_not_the_next_changes_and_cannot_be_dropped_quietly(main):
    main.agent(agent("c1"))
    assert (push(main).code, main.check().code, push(main).code) == (1, 0, 0)
    main.suite({name: case for name, case in CASES.items() if name != "c1"}, REUSED)
    assert "must be accepted: `c1`" in main.check().reasons
    main.suite(CASES, REUSED, accept=accepting("c1"))
    assert "last_good" not in push(main).cases["c1"]


def test_a_quarantine_keeps_the_record_for_when_it_ends(main):
    main.agent(agent("c1"))
    main.suite(CASES | {"c1": {**OK, "quarantine": FUTURE}}, REUSED, accept=accepting("c1"))
    assert [push(main).cases["c1"]["record"]["history"] for _ in range(2)] == ["111111"] * 2
    main.suite(CASES, REUSED)
    assert main.check().reasons == "1 case regressed: `c1`"
    main.suite(CASES | {"c1": {**OK, "quarantine": {**FUTURE, "until": "2020-01-01"}}}, REUSED)
    for result in (push(main), main.check()):
        assert result.reasons == "the quarantine of 1 failing case has expired: `c1`"


def test_one_change_adds_a_case_and_another_breaks_it(main):
    main.suite(CASES | {"fresh": OK}, REUSED)
    main.agent(agent("fresh"))
    assert push(main).reasons == "1 new case never passed: `fresh`"
    result = main.check()
    assert (result.code, "not yet fixed or accepted: `fresh`" in result.stdout) == (0, True)


def test_the_action_knows_whose_entry_it_is_though_main_never_ran(project, serve):
    runner = Runner(project, serve)
    project.agent(agent())
    project.suite(CASES | {"spare": OK}, REUSED)
    runner.push().action()
    project.agent(agent("c0"))
    project.suite(CASES, REUSED, accept=accepting("suite", "spare"))
    runner.push()
    result = runner.pull_request().action()
    assert (result.code, result.cases["c0"]["change"]) == (0, "accepted")
    assert "`spare` was removed, by an earlier change" in runner.comment
    project.agent(agent("c0", "c3"))
    assert runner.pull_request().action().reasons == "1 case regressed: `c3`"
    project.git("checkout", "-q", "-B", "main", "change")
    assert runner.push().action().reasons == "1 case regressed: `c3`"


def test_a_base_that_lacks_a_file_does_not_excuse_a_change(project):
    project.has_git = True
    project.write(".gitignore", "base/")
    project.agent(agent().replace("apologises =", "open(__file__ + '.data')\n        apologises ="))
    project.suite(CASES, REUSED)
    project.commit()
    project.write("agent.py.data", "neither tracked nor ignored")
    project.record()
    project.record(env={"HOUR": "bad"})
    project.agent("def run(prompt): return {'c1': 1 / (prompt != 'c1')} and 'ok'")
    assert project.check().reasons == "1 case regressed: `c1`"
