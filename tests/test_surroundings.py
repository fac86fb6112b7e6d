"""Which changes to what both commits share are noticed."""

import pytest

from eval_core.pipeline.base.surroundings import Surveyor, is_local
from eval_core.store.redaction import Redactor
from eval_core.suite.load import load_suite

USUAL = {"ATTEMPTS": "8", "SHOP_URL": "http://127.0.0.1:40001", "DATABASE_URL": "postgres://me:hunter2hunter2@db/x"}


@pytest.fixture
def surveyor(project):
    project.write("cases.yaml", "- {name: b, prompt: b, expected_contains: b}")
    project.suite({"a": {"expected_contains": "a"}}, include=["cases.yaml"])
    suite = load_suite(project.root / "goldgate.yaml")
    return lambda variables=USUAL: Surveyor(suite, variables, Redactor(variables))


@pytest.mark.parametrize(
    ("change", "is_noticed"),
    [
        ({"ATTEMPTS": "1"}, True),
        ({"ATTEMPTS": ""}, True),
        ({"DEADLINE": "1"}, True),
        ({"SHOP_URL": "http://127.0.0.1:8000"}, True),
        ({"SHOP_URL": "http://127.0.0.1:40002"}, False),
        ({"DATABASE_URL": ""}, False),
        ({"CACHE_URL": "redis://me:hunter3hunter3@cache"}, False),
        ({"SHOP_TOKEN": "x", "DB_PASS": "x"}, False),
        ({"OPENAI_BASE_URL": "http://elsewhere"}, False),
        ({"GITHUB_REF": "x", "PATH": "x", "HOSTNAME": "x", "ImageVersion": "x", "PR_NUMBER": "7"}, False),
    ],
)
def test_variables(surveyor, change, is_noticed):
    said = surveyor(USUAL | change).changed_variables(surveyor().survey([]))
    assert said == (f"the variable `{min(change)}` changed" if is_noticed else "")


def test_a_variable_in_a_file_counts_and_a_secret_leaves_no_digest(surveyor, project):
    recorded = surveyor(USUAL | {"SHOP_TOKEN": "x"}).survey([])
    assert {name for name, digest in recorded.variables.items() if digest} == {"ATTEMPTS", "SHOP_URL"}
    project.write(".env", "ATTEMPTS=1")
    assert "`ATTEMPTS`" in surveyor().changed_variables(recorded)


def test_a_variable_is_exempt_once_the_baseline_says_that_it_varies(surveyor, project):
    project.suite({"a": {"expected_contains": "a"}}, varying_variables=["STAMP"])
    suite = load_suite(project.root / "goldgate.yaml")
    first, second = (Surveyor(suite, USUAL | {"STAMP": stamp}, Redactor({})) for stamp in "12")
    assert second.changed_variables(first.survey([])) == ""
    assert "`STAMP`" in second.changed_variables(surveyor().survey([]))


def test_configuration_counts_only_with_a_local_server(surveyor, project):
    local, remote = (surveyor().survey(["api.openai.com", host]) for host in ("localhost", "gateway.example"))
    project.write("venv3/pyvenv.cfg", "x")
    others = "goldgate.yaml cases.yaml agent.py out/report.json out/badge.json package-lock.json .cache/a.json"
    for name in [*others.split(), "node_modules/a/package.json", "venv3/a.json"]:
        project.write(name, "x")
    assert surveyor().changed_files(local) == ""
    for name in ("gateway.yaml", "deploy/Modelfile", "Dockerfile.llm", ".github/workflows/ci.yml"):
        file = project.write(name, "x")
        assert surveyor().changed_files(local) == f"`{name}` changed, and the model's server is local"
        assert surveyor().changed_files(remote) == ""
        file.unlink()


def test_which_hosts_the_job_may_run():
    assert all(map(is_local, ["127.0.0.1", "::1", "10.0.0.7", "litellm", "host.docker.internal", "box.local"]))
    assert not any(map(is_local, ["api.openai.com", "8.8.8.8", "local.example"]))
