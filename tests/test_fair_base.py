"""The base commit gets what the checkout has beyond git, and none of the change's code."""

import hashlib
import itertools
import os

import pytest

from eval_core.project.base import untracked
from tests.conftest import OK, echo, ok_cases
from tests.fake_github import TOKEN
from tests.fake_runner import Runner

pytestmark = pytest.mark.warm(concurrency=2)

REGRESSED = "1 case regressed: `c0`"
MANY = [f"large/{number}" for number in range(untracked.MOST_COPIED_FILES + 1)]


def commit_base(project, condition, ignored=""):
    """An agent that passes `c0` only where the condition holds. It never raises, so nothing looks amiss."""
    project.write(".gitignore", ignored)
    project.agent(f"""
        import os, pathlib
        HERE = pathlib.Path(__file__).parent
        def read(name): return (HERE / name).read_text() if (HERE / name).is_file() else None
        def run(prompt): return "ok" if prompt != "c0" or ({condition}) else "sorry"
    """)
    project.suite(ok_cases(2))
    project.commit()


@pytest.fixture(params=["against", "action", "run step"])
def judge(request, project, serve):
    """Commits a change that breaks `c0`, writes files as an earlier step would, and compares with the base."""
    runner = Runner(project, serve)

    def compare(files=(), env=None):
        project.agent(echo("c0"))
        runner.pull_request()
        for name in files:
            project.write(name, "here")
        if request.param == "against":
            return project.run("--against", "main", env=env)
        return (
            runner.action(env)
            if request.param == "action"
            else runner.run_step(env={"GITHUB_TOKEN": TOKEN, **(env or {})})
        )

    return compare


def test_untracked_data_is_lent(project, judge):
    files = [".env.local", "index.json", "deep/store/db", "mixed/data.csv", "keys/login.json", "pkg/_version.py", *MANY]
    project.write("deep/tracked", "")
    ignored = "index.json\nstore/\nmixed/\nlarge/\n_version.py"
    commit_base(project, f"all(read(n) == 'here' for n in {files}) and not read('mixed/fetch.py')", ignored)
    assert judge([*files, "mixed/fetch.py"], {"LOGIN": "keys/login.json"}).reasons == REGRESSED


def test_the_changes_code_is_not_lent(project, judge):
    built = ["dist/prompt.txt", "out/prompt.txt", "api_pb2.py", "old.pyc", "client/deep/api.js"]
    project.write("out/.keep", "")
    commit_base(project, f"not any(map(read, {[*built, 'added.txt', 'new.py']}))", "\n".join(built))
    project.write("added.txt", "here")
    assert judge([*built, "new.py"]).reasons == REGRESSED


def test_a_file_that_is_not_yet_added_is_part_of_the_change_except_in_a_workflow(project):
    commit_base(project, "not read('override.txt')")
    project.write("override.txt", "here")
    assert project.run("--against", "main").reasons == REGRESSED
    assert project.run("--against", "main", env={"GITHUB_ACTIONS": "true"}).code == 0


def test_links_lead_to_the_bases_own_files(project, judge):
    links = {
        "node_modules/core": "../packages/core",
        "node_modules/@acme/core": project.root / "packages/core",
        "large/deep/core": "../../packages/core",
    }
    project.write("packages/core/index.js", "old")
    project.write("../outside/data", "outside")
    (project.root / "tracked").symlink_to(project.root / "packages/core")
    (project.root / "beside").symlink_to("../outside")
    condition = f"all(read(n + '/index.js') == 'old' for n in {[*links, 'tracked']}) and read('beside/data')"
    condition += " and read('node_modules/left-pad/index.js') and not read('node_modules/copied/index.js')"
    project.write("package.json", '{"dependencies": {"copied": "file:packages/core"}}')
    commit_base(project, condition, "node_modules\nlarge")
    for name, target in links.items():
        (project.root / name).parent.mkdir(parents=True, exist_ok=True)
        (project.root / name).symlink_to(target)
    project.write("packages/core/index.js", "new")
    assert judge(["node_modules/left-pad/index.js", "node_modules/copied/index.js", *MANY]).reasons == REGRESSED


def test_small_files_are_copied_and_large_folders_linked(project):
    commit_base(project, "(HERE / 'large').is_symlink() and (HERE / 'state.db').write_text('spoilt')", "large\n*.db")
    project.agent(echo("c0"))
    for name in ("state.db", *MANY):
        project.write(name, "here")
    assert project.run("--against", "main").reasons == REGRESSED
    assert {(project.root / name).read_text() for name in ("state.db", *MANY)} == {"here"}


def test_nothing_is_written_through_a_link_of_the_base(project):
    (outside := project.root.with_name("outside")).mkdir()
    (project.root / "data").symlink_to(outside)
    commit_base(project, "True", "*.db")
    (project.root / "data").unlink()
    project.write("data/tracked", "")
    project.commit()
    project.write("data/state.db", "here")
    assert project.run("--against", "HEAD~").code == 0
    assert os.listdir(outside) == []


@pytest.mark.rig
def test_each_commits_setup_builds_its_own(project, serve):
    project.write("prompt.txt", "old")
    commit_base(project, "read('large/0') == 'old'", "large")
    project.write("prompt.txt", "new")
    runner = Runner(project, serve).pull_request()
    for name in MANY:
        project.write(name, "here")
    assert runner.action(setup="cp prompt.txt large/0").reasons == REGRESSED


def add_submodule(project):
    project.write("prompts/system.txt", "old")
    project.git("-C", "prompts", "init", "-q")
    commit_submodule(project)


def commit_submodule(project):
    project.git("-C", "prompts", "add", "-A")
    project.git("-C", "prompts", "commit", "-qm", "change")


@pytest.mark.parametrize("is_bumped", [False, True])
def test_a_submodule_is_at_the_bases_commit(project, judge, is_bumped):
    add_submodule(project)
    commit_base(project, "read('prompts/system.txt') == 'old'")
    if is_bumped:
        project.write("prompts/system.txt", "new")
        commit_submodule(project)
    assert judge().reasons == REGRESSED


def test_a_submodule_where_there_is_no_git(project, serve):
    add_submodule(project)
    commit_base(project, "read('prompts/system.txt') == 'old' and not (HERE / 'prompts/.git').exists()")
    project.agent(echo("c0"))
    runner = Runner(project, serve).pull_request()
    project.write(runner.files / "bin/git", "#!/bin/sh\nexit 127").chmod(0o755)
    assert runner.action({"PATH": f"{runner.files}/bin:{os.environ['PATH']}"}).reasons == REGRESSED


def lfs_pointer(project, name, content):
    oid = hashlib.sha256(content.encode()).hexdigest()
    project.write(name, f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n")
    return f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"


def test_lfs_content_comes_from_the_checkout_or_its_store(project, judge):
    lfs_pointer(project, "same.bin", "here")
    stored = lfs_pointer(project, "changed.bin", "old")
    commit_base(project, "(read('same.bin'), read('changed.bin')) == ('here', 'old')")
    project.write(stored, "old")
    assert judge(["same.bin", "changed.bin"]).reasons == REGRESSED


def test_what_the_archive_leaves_out(project, judge):
    project.write(".gitattributes", "fixture.txt export-ignore")
    project.write("fixture.txt", "here")
    commit_base(project, "read('fixture.txt')")
    assert judge().reasons == REGRESSED


def test_a_rewritten_and_renamed_suite_in_a_pull_request(project, serve):
    project.agent(echo())
    project.suite({"c0": OK, "safe": {**OK, "severity": "critical"}})
    project.commit()
    (project.root / "goldgate.yaml").unlink()
    project.suite(ok_cases(12), file="evals.yaml")
    runner = Runner(project, serve).pull_request()
    assert "`safe`" in runner.action(suite="evals.yaml").reasons
    runner.github.faults["git/trees"] = itertools.repeat((200, {"tree": [], "truncated": True}))
    assert "more files than GitHub will list" in runner.action(suite="evals.yaml").reasons
