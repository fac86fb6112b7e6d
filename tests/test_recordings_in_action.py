"""Recordings as artifacts, against the loopback GitHub."""

import io
import itertools
import os
import zipfile

import pytest
from msgspec.structs import replace

from eval_core.action import publish, sources
from eval_core.ci.context import Context, Inputs
from eval_core.ci.lookup import look_up_baseline
from eval_core.github import artifacts
from eval_core.model.run import Shard
from eval_core.pipeline.results import results_of, write_results
from tests.captured import AGENT
from tests.fake_github import TOKEN, runtime_token, zipped
from tests.fake_runner import Runner
from tests.providers import providing
from tests.test_recordings import built, packed, recorded, report, shards_of  # noqa: F401

pytestmark = pytest.mark.warm

NAME = "goldgate-recordings-goldgate"


class InProcess(Runner):
    """Takes the action's steps in this process, which is quicker."""

    def context(self, attempt=1, **inputs):
        token = runtime_token(self.run["id"], next(self.github.ids))
        service = {"ACTIONS_RESULTS_URL": self.github.url, "ACTIONS_RUNTIME_TOKEN": token}
        for name, value in (self.variables | service | {"GITHUB_RUN_ATTEMPT": str(attempt)}).items():
            self.monkeypatch.setenv(name, value)
        return Context(Inputs(github_token=TOKEN, **inputs))

    def publish(self, *names, attempt=1, **fields):
        made = replace(self.report, commit=self.variables["GITHUB_SHA"], **fields)
        return publish.publish(results_of(made, None, packed(*names) if names else None), self.context(attempt))

    def baseline(self, **inputs):
        """Of a pull request that is opened now."""
        stored = look_up_baseline(self.pull_request().context(**inputs), "check")
        self.github.requests.clear()
        return stored

    def members(self, kind):
        return zipfile.ZipFile(io.BytesIO(self.github.blobs[str(self.github.named(kind)[-1]["id"])])).namelist()


@pytest.fixture
def runner(project, serve, monkeypatch, report):  # noqa: F811
    monkeypatch.chdir(project.root)
    project.suite({"c0": {"expected_contains": "ok"}})
    runner = InProcess(project, serve)
    runner.monkeypatch, runner.report = monkeypatch, report
    return runner.push()


def test_they_go_up_first_alone_and_come_down_only_when_wanted(runner, capsys):
    assert runner.publish("c0") == 0
    assert [artifact["name"].split("-")[1] for artifact in runner.github.artifacts] == [
        "recordings",
        "baseline",
        "report",
        "page",
    ]
    assert ["expires_at" in artifact["created"] for artifact in runner.github.artifacts] == [False, False, True, True]
    assert runner.members("recordings") == ["recordings.zip"]
    assert "recordings.zip" not in runner.members("baseline") + runner.members("report")
    assert runner.baseline().recordings().of("c0") == built("c0")
    assert len(runner.github.requests) == 2
    assert "::warning" not in capsys.readouterr().out


def test_a_baseline_without_them_costs_no_call(runner, capsys):
    runner.publish()
    assert (runner.baseline().recordings(), runner.github.requests) == (None, [])
    assert "::warning" not in capsys.readouterr().out


def test_only_a_run_that_may_leave_a_baseline_uploads_them(runner):
    runner.publish("c0", mode="release")
    runner.pull_request().publish("c0")
    runner.publish("c0", recorded=False, shard=Shard(1, 2))
    assert [artifact for artifact in runner.github.artifacts if "recordings" in artifact["name"]] == []


def test_those_of_a_rerun_replace_the_first(runner):
    runner.publish("c0")
    runner.publish("c1", attempt=2)
    shelf = runner.baseline().recordings()
    assert (shelf.of("c0"), shelf.of("c1")) == (None, built("c1"))


def test_a_suite_that_is_renamed_keeps_them(runner):
    runner.publish("c0")
    runner.project.git("mv", "goldgate.yaml", "evals.yaml")
    assert runner.baseline(suite="evals.yaml").recordings().of("c0") == built("c0")


def of_another_run(github, artifact):
    artifact["workflow_run"] = github.add_run("push", "main", artifact["workflow_run"]["head_sha"])


def of_another_report(github, artifact):
    data = zipped({"recordings.zip": b"".join(packed("c0", "c1").blocks())})
    github.add_artifact(NAME, github.runs[artifact["workflow_run"]["id"]], data)


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (of_another_run, "never uploaded"),
        (of_another_report, "not made with that run's report"),
        (lambda github, artifact: artifact.update(expired=True), "expired"),
        (lambda github, artifact: github.blobs.update({str(artifact["id"]): b"PK"}), "does not match its digest"),
        (lambda github, _: github.faults.update({r"runs/\d+/artifacts": itertools.repeat((403, ""))}), "HTTP 403"),
    ],
)
def test_trouble_in_fetching_is_a_warning(runner, capsys, spoil, why):
    runner.publish("c0")
    spoil(runner.github, runner.github.named("recordings")[0])
    assert runner.baseline().recordings() is None
    (warning,) = [line for line in capsys.readouterr().out.splitlines() if line.startswith("::")]
    assert warning.startswith(f"::warning::The artifact {NAME}")
    assert why in warning


@pytest.mark.parametrize("trouble", ["refused", "too large"])
def test_trouble_in_uploading_is_a_warning(runner, capsys, monkeypatch, trouble):
    if trouble == "refused":
        runner.github.faults["CreateArtifact"] = iter([(403, "")])
    else:
        monkeypatch.setattr(artifacts, "MAX_ZIP_BYTES", 40_000)
    assert runner.publish("c0") == 0
    assert "::warning::The recordings were not uploaded" in capsys.readouterr().out
    assert runner.baseline().recordings() is None


def test_shards_are_joined_by_the_merge(runner):
    for results in shards_of(runner.report):
        assert publish.publish(results, runner.context()) == 0
    context = runner.context(mode="merge")
    assert publish.publish(sources.obtain(context), context) == 0
    shelf = runner.baseline().recordings()
    assert [shelf.of(f"c{n}") for n in range(4)] == [built("c0"), None, built("c2"), built("c3")]


def test_those_of_a_run_step_are_published_and_belong_to_the_workspaces_owner(runner):
    root = runner.project.root
    write_results(results_of(replace(runner.report, introduces_suite=True), None, packed("c0")), root / "made")
    context = runner.context(report="made/report.json")
    if os.geteuid() == 0:
        os.chown(root, 1001, 1001)
    assert publish.publish(sources.obtain(context), context) == 0
    assert (root / "goldgate-out/recordings.zip").stat().st_uid == root.stat().st_uid
    os.chown(root, os.geteuid(), -1)
    assert runner.baseline().recordings().of("c0") == built("c0")


@pytest.mark.own_network
def test_a_fork_without_a_key_passes_on_the_recordings_of_a_push(project, serve):
    runner = Runner(project, serve)
    project.agent(AGENT)
    project.suite({"stocks": {"prompt": "stock pears", "expected_contains": ["I found: 5"]}})
    with providing() as provider:
        assert runner.push().action(env=provider.variables).code == 0
        provider.served.clear()
        project.agent(AGENT.replace("converse", "talk"))
        keyless = {"OPENAI_BASE_URL": provider.variables["OPENAI_BASE_URL"]}
        result = runner.pull_request(fork=True).action(env=keyless)
        assert (result.code, result.report["summary"]["same"], provider.served) == (0, 1, []), result
        assert len(runner.github.named("recordings")) == 1
        assert runner.action(env=keyless, live="true").code == 3
        assert not any("/runs/" in line and line.endswith("/artifacts") for line in runner.github.requests)
