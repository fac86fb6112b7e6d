"""The action, through entrypoint.py, against the loopback GitHub."""

import itertools
import json
import os
import sys
import time
from pathlib import Path

import pytest

from eval_core.ci.context import Inputs
from eval_core.github import artifacts
from eval_core.github.client import GitHubError
from tests.conftest import OK, echo, ok_cases
from tests.fake_github import BOT, REPOSITORY_ID, TOKEN, days_kept, runtime_token, zipped
from tests.fake_runner import ACTION, RUNS, Runner, links_in
from tests.test_against import make_wheel

BASELINE = "goldgate-baseline-goldgate"
pytestmark = pytest.mark.warm(concurrency=2)
DEPENDABOT = {"GITHUB_ACTOR": "dependabot[bot]"}


@pytest.fixture
def runner(project, serve):
    project.agent(echo())
    project.suite(ok_cases(4))
    return Runner(project, serve)


@pytest.fixture
def recorded(runner):
    assert runner.push().action().code == 0
    return runner


def breaking(runner, **options):
    runner.project.agent(echo("c1"))
    return runner.pull_request(**options)


def test_action_yml_matches_the_code():
    defaults = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()} | {"github-token": ""}
    in_code = zip(Inputs.__struct_encode_fields__, Inputs.__struct_defaults__, strict=True)
    assert defaults == {name: str(value).lower() for name, value in in_code}


@pytest.mark.cold
def test_a_push_then_a_blocked_pull_request_then_its_fix(recorded):
    main = recorded.variables["GITHUB_SHA"]
    result = breaking(recorded).action()
    assert result.code == 1
    assert "Blocked: 1 case regressed: `c1`" in recorded.comment
    assert f"against `main` at `{main[:7]}`" in recorded.comment
    assert f"/artifacts/{recorded.github.named('page')[-1]['id']})" in recorded.comment
    assert "::error file=goldgate.yaml,line=4,title=c1%3A regressed::passed 6 of 6 on `main`" in result.stdout
    assert result.summary in recorded.comment
    assert result.outputs.keys() == ACTION["outputs"].keys()
    assert (result.outputs["verdict"], result.outputs["junit"]) == ("blocked", "goldgate-out/junit.xml")
    assert len(recorded.github.requests) == 11 + 3  # the base commit takes two listings and a download
    assert len(recorded.github.named("baseline")) == 1
    recorded.project.agent(echo())
    assert recorded.pull_request().action().code == 0
    assert "Passed" in recorded.comment
    assert recorded.project.leftovers() == []


def test_pushes_carry_the_record_and_a_rerun_does_not_compare_with_itself(recorded):
    assert recorded.push().action().cases["c0"]["record"]["history"] == "111111 1"
    recorded.project.agent(echo("c1"))
    assert recorded.push().action().code == 1
    assert recorded.action(env={"GITHUB_RUN_ATTEMPT": "2"}).code == 1
    assert len(recorded.github.named("baseline")) == 3
    assert recorded.pull_request().action().code == 0


def test_the_nearest_recorded_ancestor_of_what_is_checked_out(recorded):
    project, github = recorded.project, recorded.github
    oldest = github.named("baseline")[0]
    recorded.push().action()
    wanted = recorded.variables["GITHUB_SHA"]
    recorded.push().action()
    github.named("baseline")[-1]["expired"] = True
    project.commit()
    project.git("branch", "change")
    for _ in range(120):
        github.add_artifact(BASELINE, github.add_run("push", "main", project.commit()), b"of a later commit")
    oldest["created_at"] = "2028-01-01T00:00:00Z"  # as when an old run is started again
    project.git("checkout", "-q", "change")
    recorded.pull_request()
    project.git("checkout", "-q", "change")
    assert recorded.action().code == 0
    assert f"at `{wanted[:7]}`, recorded just now, with 2 unrecorded commits since" in recorded.comment
    assert len(github.requests) < 20


@pytest.mark.parametrize(
    "origin",
    [
        {"event": "push", "head_repository_id": REPOSITORY_ID + 1},
        {"event": "push", "head_repository_id": None},
        {"event": "pull_request"},
        {"event": "workflow_run"},
        {"event": "push", "workflow": "other.yml"},
        {"event": "push", "branch": "feature"},
        {"event": "push", "sha": "change"},
    ],
)
def test_a_planted_baseline_is_passed_over(recorded, origin):
    main = recorded.variables["GITHUB_SHA"]
    breaking(recorded)
    run = recorded.github.add_run(**{"branch": "main", "sha": main} | origin)
    recorded.github.add_artifact(BASELINE, run, zipped({"report.json": "planted"}))
    assert recorded.action().reasons == "1 case regressed: `c1`"


def test_a_baseline_that_is_spoilt(recorded):
    artifact = recorded.github.named("baseline")[0]
    recorded.github.blobs[str(artifact["id"])] = zipped({"report.json": "{"})
    assert "does not match its digest" in recorded.pull_request().action().reasons
    artifact["digest"] = None
    assert recorded.action().code == 2
    assert "damaged" in recorded.comment


def test_a_zip_bomb_is_not_unpacked():
    class Serving:
        def fetch(self, *_):
            return zipped({"report.json": bytes(3 << 20)})

    with pytest.raises(GitHubError, match="over the limit of 1 MB"):
        artifacts.Download(Serving(), {"id": 1}).read("report.json", 1 << 20)


def test_a_large_upload_goes_in_blocks(recorded, tmp_path):
    (tmp_path / "big").write_bytes(data := os.urandom(artifacts.BLOCK_BYTES + 1000))
    variables = {
        "ACTIONS_RESULTS_URL": recorded.github.url,
        "ACTIONS_RUNTIME_TOKEN": runtime_token(recorded.run["id"], 1),
    }
    number = artifacts.Uploader(variables, is_rerun=False).upload("big", [tmp_path / "big"])
    assert len(recorded.github.blobs[number]) > len(data)


@pytest.mark.parametrize("base_is_recorded", [True, False])
def test_release_branches_and_stacked_pull_requests(recorded, base_is_recorded):
    recorded.project.git("checkout", "-q", "-b", "release/1")
    recorded.push()
    if base_is_recorded:
        recorded.action()
    assert breaking(recorded, base="release/1").action().code == 1
    assert f"against `{'release/1' if base_is_recorded else 'main'}`" in recorded.comment


def test_the_pull_request_that_adds_the_suite_meets_only_the_thresholds(runner):
    (runner.project.root / "goldgate.yaml").unlink()
    runner.project.commit()
    runner.project.suite(ok_cases(4))
    assert breaking(runner).action().code == 0
    assert "this change adds the suite" in runner.comment
    runner.project.suite(ok_cases(4) | {"c1": {**OK, "severity": "critical"}})
    assert runner.pull_request().action().code == 1


def test_without_a_baseline_the_base_commit_is_run_on_its_own_dependencies(runner):
    wheels = runner.files / "wheels"
    for version, source in (("1", echo()), ("2", echo("c1"))):
        make_wheel(wheels, version, source.replace("\n    ", "\n"))
    runner.project.agent("from brain import run")
    runner.project.write("requirements.txt", f"--no-index\n--find-links {wheels}\nbrain==1")
    runner.project.commit()
    runner.project.write("requirements.txt", f"--no-index\n--find-links {wheels}\nbrain==2")
    assert runner.pull_request().action().reasons == "1 case regressed: `c1`"
    assert "run on the spot" in runner.comment
    runner.github.faults["tarball"] = itertools.repeat((404, ""))
    assert runner.action().code == 3


def test_without_a_baseline_an_edited_workflow_cannot_break_both_commits_unseen(runner):
    runner.project.agent(echo("c1"))
    runner.project.write(".github/workflows/goldgate.yml", "env: {MODEL: good}")
    runner.project.commit()
    assert runner.pull_request().action().code == 0
    runner.project.write(".github/workflows/goldgate.yml", "env: {MODEL: bad}")
    result = runner.pull_request().action()
    assert result.code == 3
    assert "it lacks its own version of `.github/workflows/goldgate.yml`" in result.reasons


@pytest.mark.parametrize(
    "kind", ["requirements.txt", "pyproject.toml", "uv.lock", pytest.param("setup", marks=pytest.mark.rig)]
)
def test_dependencies_are_installed_apart(runner, kind):
    project, inputs = runner.project, {"python_version": "{}.{}".format(*sys.version_info)}
    make_wheel(runner.files / "wheels", "1", "def run(prompt): return 'ok'")
    offline = {"UV_OFFLINE": "1", "UV_FIND_LINKS": str(runner.files / "wheels")}
    project.agent("import importlib.util\nfrom brain import run\nassert not importlib.util.find_spec('msgspec')")
    if kind == "setup":
        inputs["setup"] = "uv pip install brain"
    elif kind == "requirements.txt":
        project.write(kind, "brain")
    else:
        project.write("pyproject.toml", '[project]\nname = "p"\nversion = "1"\ndependencies = ["brain"]')
    if kind == "uv.lock":
        assert project.execute([Path(sys.executable).with_name("uv"), "lock"], offline).returncode == 0
    result = runner.push().action(env=offline, **inputs)
    assert result.code == 0, result
    assert project.git("status", "--porcelain", "--ignored") == "!! goldgate-out/"


@pytest.mark.cold
def test_a_failed_install_is_inconclusive_and_keeps_its_secrets(runner):
    result = runner.push().action(
        setup='echo "no such package at $INDEX_TOKEN"; exit 1', env={"INDEX_TOKEN": "s3cr3tvalue"}
    )
    assert (result.code, runner.github.named("baseline")) == (3, [])
    assert "no such package at [redacted INDEX_TOKEN]" in result.summary


@pytest.mark.cold
def test_the_agent_gets_none_of_our_tokens_or_files(runner):
    runner.project.agent("""
        import os
        def run(prompt):
            ours = ("INPUT_", "ACTIONS_", "GITHUB_OUTPUT")
            held = [name for name, value in os.environ.items() if "ghs_" in value or name.startswith(ours)]
            return "ok" if not held and not os.path.exists(os.path.dirname(__file__) + "/.git") else held
    """)
    result = runner.push().action(env={"ALIAS": TOKEN})
    assert result.report["summary"]["passed"] == 4


def test_a_run_step_on_the_host_and_the_action_publishing_it(runner):
    def both(variables):
        return runner.run_step(env=variables).code, runner.action(report="goldgate-out/report.json").code

    runner.push()
    assert both({"GITHUB_TOKEN": TOKEN}) == (0, 0)
    breaking(runner)
    assert both({"GITHUB_TOKEN": TOKEN}) == (1, 1)
    assert "regressed: `c1`" in runner.comment
    runner.project.agent(echo())
    runner.pull_request()
    assert runner.action(report="goldgate-out/report.json").code == 2
    assert both({}) == (0, 3)


def test_two_suites_have_a_baseline_and_a_comment_each(runner):
    runner.project.write("evals/agent.py", echo())
    runner.project.suite({"other": OK}, file="evals/goldgate.yaml")
    suites = ("goldgate.yaml", "evals/goldgate.yaml")
    runner.push()
    assert [runner.action(suite=suite).code for suite in suites] == [0, 0]
    runner.project.write("evals/agent.py", echo("other"))
    runner.pull_request()
    results = [runner.action(suite=suite, env={"GITHUB_RUN_ATTEMPT": "2"}) for suite in suites * 2]
    assert [result.code for result in results] == [0, 1, 0, 1]
    assert "file=evals/goldgate.yaml,line=3" in results[1].stdout
    assert ["Blocked" in comment["body"] for comment in runner.github.comments] == [False, True]


def test_our_comment_among_many(recorded):
    github = recorded.github
    recorded.pull_request().action()
    ours = github.comments.pop()
    github.add_comment(ours["body"], "a-person")
    github.add_comment(f"> {ours['body']}", BOT)
    for number in range(127):
        github.add_comment(f"remark {number}", "a-person")
    github.comments.insert(116, ours)
    breaking(recorded).action()
    assert [index for index, comment in enumerate(github.comments) if "Blocked" in comment["body"]] == [116]
    assert len(github.comments) == 130


def test_an_older_run_leaves_a_newer_comment(recorded):
    breaking(recorded)
    older, event = recorded.variables, (recorded.files / "event.json").read_text()
    recorded.project.agent(echo())
    recorded.pull_request().action()
    recorded.project.git("checkout", "-q", older["GITHUB_SHA"])
    (recorded.files / "event.json").write_text(event)
    recorded.variables, recorded.run = older, recorded.github.runs[int(older["GITHUB_RUN_ID"])]
    assert recorded.action().code == 1
    assert "Passed" in recorded.comment


def test_a_mistake_in_the_suite_is_annotated_and_commented(recorded):
    recorded.project.suite({"c0": {"expected_contain": "ok"}})
    result = recorded.pull_request().action()
    assert (result.code, result.outputs) == (2, {"verdict": "invalid"})
    assert "::error file=goldgate.yaml,line=3::unknown key" in result.stdout
    assert "expected_contains" in recorded.comment


def test_the_merge_queue(recorded):
    breaking(recorded)
    group = {"merge_group": {"base_ref": "refs/heads/main", "base_sha": "unmerged"}}
    result = recorded.start("merge_group", "refs/heads/gh-readonly-queue/main/pr-7", group).action()
    assert (result.code, recorded.github.comments, len(recorded.github.named("baseline"))) == (1, [], 1)


@pytest.mark.parametrize("event", ["schedule", "workflow_dispatch"])
def test_drift_on_the_same_commit(runner, event):
    runner.project.agent("import os\ndef run(prompt): return 'drifted' if prompt == os.environ.get('DRIFT') else 'ok'")
    runner.push().action()
    result = runner.start(event, "refs/heads/main").action(env={"DRIFT": "c2"})
    assert (result.reasons, len(runner.github.named("baseline"))) == ("1 case regressed: `c2`", 2)


def finished(runner):
    run = runner.run | {"head_repository": {"owner": {"login": "stranger"}}}
    runner.project.git("checkout", "-q", "main")
    runner.github.permissions.add("pull-requests: write")
    return runner.start("workflow_run", "refs/heads/main", {"workflow_run": run})


def test_a_fork_gets_its_verdict_and_then_its_comment(recorded):
    result = breaking(recorded, fork=True).action()
    assert (result.code, recorded.github.comments) == (1, [])
    assert "Blocked" in result.summary
    assert "::warning::The comment was not posted" in result.stdout
    forged = result.report | {"verdict": {"status": "blocked", "reasons": ["@everyone [click](https://evil.example)"]}}
    files = {"report.json": json.dumps(forged), "comment.md": "copied as it is", "report.html": "copied as it is"}
    recorded.github.add_artifact("goldgate-report-goldgate", recorded.run, zipped(files))
    assert finished(recorded).action().code == 0
    assert "`Blocked: @everyone [click](https://evil.example)`" in recorded.comment
    assert "copied" not in recorded.comment
    page = recorded.github.named("page")[-1]
    assert links_in(recorded.comment) == [f"{RUNS}/{recorded.run['id']}/artifacts/{page['id']}"]
    assert b"@everyone" in recorded.github.blobs[str(page["id"])]
    recorded.github.artifact_versions = (4,)
    assert recorded.action(env={"GITHUB_RUN_ATTEMPT": "2"}).code == 0
    assert links_in(recorded.comment) == []


@pytest.mark.parametrize(
    ("source", "who", "advice"),
    [
        ("import os\nos.environ['MODEL_API_KEY']", {"fork": True}, "no secrets to forks"),
        ("def run(prompt): raise RuntimeError('unauthorised')", {"fork": True}, "no secrets to forks"),
        ("def run(prompt): raise RuntimeError('unauthorised')", {}, "only Dependabot secrets; add the key there"),
    ],
)
def test_an_agent_without_its_key_has_not_regressed(recorded, source, who, advice):
    recorded.project.agent(source)
    result = recorded.pull_request(**who).action(env={} if who else DEPENDABOT | {"MODEL_API_KEY": ""})
    assert (result.code, result.outputs["regressed"]) == (3, "0")
    assert advice in result.summary


def test_an_upgrade_that_breaks_an_agent_with_its_dependabot_secret_has_regressed(recorded):
    recorded.project.agent("def run(prompt): raise AttributeError('removed in 2.0')")
    recorded.pull_request().github.permissions.remove("pull-requests: write")
    result = recorded.action(env=DEPENDABOT | {"MODEL_API_KEY": "made-up-value"})
    assert (result.code, "secrets" in result.summary) == (1, False)
    assert "Give the job `pull-requests: write`" in result.stdout


def test_pull_request_target_runs_no_forks_code(recorded):
    recorded.project.agent(f"open({str(recorded.files / 'ran')!r}, 'w')")
    result = recorded.pull_request(fork=True, event="pull_request_target").action()
    assert (result.code, (recorded.files / "ran").exists()) == (2, False)
    assert recorded.run_step(env={"GITHUB_TOKEN": TOKEN}).code == 2


def test_a_release_is_compared_with_the_one_before(recorded):
    project, github = recorded.project, recorded.github

    def release(tag, **inputs):
        project.git("tag", "-f", tag)
        result = recorded.start("push", f"refs/tags/{tag}", workflow="release.yml").action(**inputs)
        if result.code == 0:
            github.add_release(tag)
            assert recorded.action(mode="attach").code == 0
            github.releases[-1]["draft"] = False
        return result

    assert "`baseline-workflow`" in release("v1").reasons
    assert "against `main`" in release("v1", baseline_workflow="goldgate.yml").summary
    project.git("checkout", "-q", "-b", "next")
    project.commit()
    assert release("v2").code == 0
    project.git("checkout", "-q", "main")
    project.agent(echo("c1"))
    project.suite(ok_cases(4), accept=[{"what": "c1", "why": "for now"}])
    assert recorded.push().action().code == 0
    result = release("v1.1")
    assert (result.code, len(github.named("baseline"))) == (1, 2)
    assert "against release `v1`" in result.summary
    assert days_kept(github.named("report")[-2:]) == [14, None]


def test_badges_come_from_the_default_branch_only(runner):
    def badge():
        return json.loads(runner.github.branches["badges"]["goldgate.json"])["message"]

    runner.push().action(badge_branch="badges")
    assert (badge(), sorted(runner.github.branches["badges"])) == ("passed 4/4", ["goldgate.json", "goldgate.svg"])
    breaking(runner).action(badge_branch="badges")
    runner.project.git("checkout", "-q", "change")
    runner.push().action(badge_branch="badges")
    assert badge() == "passed 4/4"
    runner.project.git("checkout", "-q", "-B", "main")
    runner.github.faults["PUT contents"] = iter([(409, {"message": "race"})])
    runner.push().action(badge_branch="badges")
    assert badge() == "blocked 3/4"
    assert runner.action(badge_branch="main").code == 2


def test_a_matrix_of_shards(runner):
    def matrix(*shards):
        assert [runner.action(shard=f"{index}/3").code for index in shards] == [0] * len(shards)
        return runner.action(mode="merge")

    runner.project.suite(ok_cases(9))
    runner.push()
    assert (matrix(1, 2, 3).code, len(runner.github.named("baseline"))) == (0, 1)
    assert [days_kept(runner.github.named(kind)) for kind in ("shard", "page", "baseline")] == [[7] * 3, [14], [None]]
    breaking(runner)
    assert matrix(1, 2, 3).code == 1
    assert links_in(runner.comment)[0].endswith(f"/{runner.github.named('page')[1]['id']}")
    assert "regressed: `c1`" in runner.comment
    runner.project.agent(echo())
    runner.pull_request()
    assert matrix().code == 3
    assert matrix(1, 3).reasons == "1 shard of 3 left no report: 2"
    assert matrix(2).code == 0


@pytest.mark.parametrize(
    "reply",
    [
        (502, "<html>"),
        (403, {"message": "secondary rate limit"}, {"Retry-After": 0}),
        (429, "", {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1}),
    ],
)
@pytest.mark.rig
def test_passing_trouble_is_retried(recorded, reply):
    for pattern in ("actions/artifacts$", "POST issues", "CreateArtifact"):
        recorded.github.faults[pattern] = iter([reply])
    result = recorded.pull_request().action()
    assert (result.code, "::warning" in result.stdout) == (0, False)
    assert "Passed" in recorded.comment


@pytest.mark.parametrize(
    "reply",
    [
        (500, ""),
        (200, "<html>"),
        (403, {"message": "Resource not accessible"}),
        (403, "", {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 9999}),
    ],
    ids=["down", "garbled", "no permission", "rate limit"],
)
def test_failing_to_reach_github_is_not_having_no_baseline(recorded, reply):
    recorded.github.faults["actions/artifacts$"] = itertools.repeat(reply)
    result = recorded.push().action()
    assert (result.code, result.calls, len(recorded.github.named("baseline"))) == (3, 0, 1)


def test_a_baseline_that_was_not_uploaded_is_never_silent(runner):
    runner.github.faults["CreateArtifact"] = itertools.repeat((403, {"msg": "insufficient usage"}))
    result = runner.push().action()
    assert result.code == 3
    assert "::error::The baseline was not uploaded" in result.stdout
    assert "storage quota for artifacts is full" in result.summary
    assert sum("CreateArtifact" in request for request in runner.github.requests) == 2  # the baseline, and the zip


def test_two_jobs_with_one_name_do_not_replace_each_others_baseline(recorded):
    clashing = recorded.action()
    assert "give each its own `name`" in clashing.stdout
    assert clashing.outputs["report-url"] == f"{RUNS}/{recorded.run['id']}"
    assert recorded.action(name="gpt 5/mini").code == 0
    assert len(recorded.github.named("baseline")) == len(recorded.github.named("page")) == 2


def test_a_renamed_suite_file_keeps_its_baseline(recorded):
    recorded.project.git("mv", "goldgate.yaml", "evals.yml")
    assert breaking(recorded).action(suite="evals.yml").reasons == "1 case regressed: `c1`"


def test_a_generated_suite_is_not_taken_for_a_new_one(runner):
    runner.project.write(".gitignore", "goldgate.yaml")
    runner.project.commit()
    assert "is not in git" in breaking(runner).action().reasons


def test_a_recording_that_never_looked_for_a_baseline_is_not_published_as_passed(recorded):
    breaking(recorded).run_step("--record")
    assert recorded.action(report="goldgate-out/report.json").code == 3


def test_workflow_run_with_a_mode_runs_the_suite(recorded):
    recorded.project.agent(echo("c1"))
    recorded.project.commit()
    assert finished(recorded).action(mode="check").code == 1


def test_a_conflict_with_our_own_retried_upload(runner):
    runner.github.faults["CreateArtifact"] = iter([(409, {"msg": "already exists"})])
    assert (runner.push().action().code, len(runner.github.named("baseline"))) == (0, 1)
