"""A failure on both commits is an old one only if the base had a fair chance."""

import os

import pytest

from tests.conftest import OK, echo, ok_cases
from tests.fake_runner import Runner
from tests.test_fair_base import add_submodule, commit_base, commit_submodule, lfs_pointer

pytestmark = pytest.mark.warm(concurrency=2)


@pytest.fixture
def failing(project):
    """`c0` fails on both commits."""
    commit_base(project, "False", "dist\n*_pb2.py\nindex*\n*.log\n.env\nnode_modules")
    project.write("agent.py", (project.root / "agent.py").read_text() + "# edited")
    return project


@pytest.mark.parametrize(
    ("file", "advice"),
    [
        ("rules.json", "`git add` it"),
        ("api_pb2.py", "may be built from the change"),
        ("dist/prompt.txt", "may be built from the change"),
        ("index.json", "as it was before the change"),
        ("index/part", "as it was before the change"),
    ],
)
def test_what_the_base_lacks_is_named(failing, file, advice):
    failing.write(file, "here")
    result = failing.run("--against", "main")
    assert (result.code, "`c0` fails there" in result.reasons, advice in result.reasons) == (3, True, True), result


def test_an_old_failure_stays_one_beside_what_cannot_matter(failing):
    for name in (".env", "run.log", "dist/p-1.whl", "p.egg-info/PKG-INFO", "node_modules/a/index.js"):
        failing.write(name, "here")
    os.utime(failing.write("index.json", "older than the change"), (1, 1))
    assert [failing.run("--against", "main", "--out", "reports").code for _ in range(2)] == [0, 0]


def test_a_lack_does_not_matter_where_nothing_fails(failing):
    failing.write("rules.json", "here")
    failing.agent(echo())
    assert failing.run("--against", "main").code == 0


def test_a_case_cannot_leave_because_a_doubted_base_fails_it(failing):
    failing.write("rules.json", "here")
    failing.suite({"c1": OK})
    assert "`c0` fails there" in failing.run("--against", "main").reasons


def test_a_base_that_cannot_load_is_told_what_it_lacks(failing):
    failing.write("api_pb2.py", "")
    failing.agent("import api_pb2\n" + echo().replace("\n    ", "\n"))
    failing.commit()
    assert "it lacks `api_pb2.py`" in failing.run("--against", "main").reasons


def test_a_library_that_loads_a_workspace_package(failing):
    failing.write("node_modules/plugin/package.json", '{"peerDependencies": {"core": "*"}}')
    (failing.root / "node_modules/core").symlink_to("..")
    assert "`node_modules/plugin`" in failing.run("--against", "main").reasons


@pytest.mark.parametrize("start", ["python -I", "PYTHONPATH=src python", "cd {root}/. && python"])
def test_a_command_that_could_reach_the_change(project, start):
    project.agent("print('no' if input() == 'c0' else 'ok')")
    project.suite(ok_cases(2), {"command": f"{start.format(root=project.root)} agent.py"})
    project.commit()
    assert "a way to its own" in project.run("--against", "main").reasons


def test_what_a_workflow_cannot_give_the_base(project, serve):
    add_submodule(project)
    lfs_pointer(project, "model.bin", "old")
    project.write("settings.txt", "blank")
    project.write("fixture.txt", "old")
    project.write(".gitattributes", "fixture.txt export-ignore")
    commit_base(project, "False")
    project.write("prompts/system.txt", "new")
    commit_submodule(project)
    project.write("fixture.txt", "new")
    runner = Runner(project, serve).pull_request()
    for name in ("model.bin", "settings.txt"):
        project.write(name, "filled in")
    project.write(runner.files / "bin/git", "#!/bin/sh\nexit 127").chmod(0o755)
    result = runner.action({"PATH": f"{runner.files}/bin:{os.environ['PATH']}"})
    assert result.code == 3
    for lack in (
        "`prompts`, a submodule",
        "`model.bin`, whose LFS",
        "`settings.txt`, as an",
        "`fixture.txt`, which its",
    ):
        assert lack in result.files["report.json"]


def test_a_base_with_no_suite(project, serve):
    project.write("package.json", "{}")
    project.agent(echo("c0"))
    project.commit()
    project.suite(ok_cases(4))
    result = project.run("--against", "main")
    assert (result.code, "this change adds the suite" in result.stdout) == (0, True), result
    runner = Runner(project, serve).pull_request()
    assert (runner.action().code, "this change adds the suite" in runner.comment) == (0, True)
