"""The Dockerfile, built with buildah and started as the runner starts it: `make test-image`."""

import json
import os
import shutil
import socket
import subprocess
import time

import pytest

from tests.captured import AGENT, PROVIDERS_CA, office_proxy, trusting
from tests.conftest import ROOT, echo, ok_cases
from tests.fake_runner import Runner
from tests.providers import KEYS, providing
from tests.test_against import make_wheel

pytestmark = pytest.mark.rig

RUNNER_UID = 1001
SNOOP = """
import os

def run(prompt):
    reached = []
    for path in ("/github/workspace/.git/config", "/github/file_commands/output", "/var/run/docker.sock", "/app"):
        try:
            os.stat(path)
            reached.append(path)
        except PermissionError:
            pass
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            if b"entrypoint.py" in open(f"/proc/{pid}/cmdline", "rb").read():
                reached += [pid] if open(f"/proc/{pid}/environ", "rb").read() else []
        except OSError:
            pass
    return {"uid": os.getuid(), "groups": os.getgroups(), "reached": reached, "writes": os.access("/app", os.W_OK)}
"""


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    command = ["buildah", "--root", f"{store}/root", "--runroot", f"{store}/run", "--storage-driver", "vfs"]

    def call(*arguments):
        return subprocess.check_output([*command, *arguments], stdin=subprocess.DEVNULL, text=True).strip()

    empty = call("from", "scratch")
    call("add", "-q", empty, os.environ["STANDIN_ROOT"], "/")
    call("config", "--env", "PATH=/usr/local/bin:/usr/bin:/bin", empty)
    call("commit", "-q", "--rm", empty, "localhost/standin")
    start = time.monotonic()
    call("build", "--pull-never", "--build-arg", "BASE_IMAGE=localhost/standin", "-t", "localhost/gate", str(ROOT))
    print(f"\nBuilt in {time.monotonic() - start:.0f} s\n{call('images', '--format', '{{.Name}} {{.Size}}')}")
    entrypoint = json.loads(call("inspect", "--type", "image", "localhost/gate"))["OCIv1"]["config"]["Entrypoint"]
    yield command, call("from", "--pull-never", "localhost/gate"), entrypoint
    shutil.rmtree(store)


class ContainerRunner(Runner):
    def execute(self, _, variables):
        command, container, entrypoint = self.buildah
        mounts = {self.project.root: "/github/workspace", self.files: "/github/file_commands"}
        for host, inside in mounts.items():
            variables = {name: value.replace(str(host), inside) for name, value in variables.items()}
        mounts |= {self.files / "docker.sock": "/var/run/docker.sock", self.files / "wheels": "/project-wheels"}
        options = [f"-v={host}:{inside}" for host, inside in mounts.items()]
        options += [f"-e={name}={value}" for name, value in (variables | {"HOME": "/github/home"}).items()]
        os.chown(self.project.root, RUNNER_UID, RUNNER_UID)
        try:
            return self.project.execute(
                [*command, "run", *options, "--workingdir=/github/workspace", container, "--", *entrypoint]
            )
        finally:
            os.chown(self.project.root, 0, 0)


@pytest.fixture
def runner(project, serve, buildah):
    runner = ContainerRunner(project, serve)
    runner.buildah = buildah
    make_wheel(runner.files / "wheels", "1", "INSTALLED = True")
    with socket.socket(socket.AF_UNIX) as stand_in_for_docker:
        stand_in_for_docker.bind(str(runner.files / "docker.sock"))
    return runner


def test_the_example_is_gated_with_its_dependencies(runner):
    project = runner.project
    shutil.copytree(ROOT / "examples/assistant", project.root, dirs_exist_ok=True)
    project.write("requirements.txt", "--no-index\n--find-links /project-wheels\nbrain")
    agent = project.write("agent.py", "import brain\n" + (project.root / "agent.py").read_text().partition("\n")[2])
    pushed = runner.push().action()
    assert (pushed.code, pushed.report["summary"]["passed"]) == (0, 20), pushed
    print(f"\nAPI calls for a first push: {runner.github.requests}")
    assert {path.stat().st_uid for path in (pushed.out, *pushed.out.iterdir())} == {RUNNER_UID}
    agent.write_text(agent.read_text().replace('OFFERED = ["calculator", ', "OFFERED = ["))
    assert runner.pull_request().action().code == 1
    assert "Blocked: 5 cases regressed" in runner.comment
    runner.github.artifacts.clear()
    assert runner.action().code == 1
    assert "run on the spot" in runner.comment


BRAIN = "/project-wheels/brain-1-py3-none-any.whl"
BY_POETRY = f'[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\nbrain = {{path = "{BRAIN}"}}'
FROM_GIT = """
    project = {name = "bot", dynamic = ["version"], dependencies = ["brain"]}
    build-system = {requires = ["hatchling", "hatch-vcs"], build-backend = "hatchling.build"}
    tool.hatch.version.source = "vcs"
"""


@pytest.mark.parametrize("pyproject", [BY_POETRY, FROM_GIT], ids=["poetry", "hatch-vcs"])
def test_an_install_with_no_git_and_no_privileges(runner, pyproject):
    runner.project.write("pyproject.toml", pyproject)
    runner.project.write("bot/__init__.py", "")
    runner.project.agent("import brain, shutil\ndef run(prompt): return shutil.which('git') or 'ok'")
    runner.project.suite(ok_cases(1))
    result = runner.push().action(env={"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "/wheels /project-wheels"})
    assert result.statuses == {"c0": "passed"}, result


def test_the_projects_code_is_unprivileged(runner):
    runner.project.agent(SNOOP)
    confined = {"uid": 60321, "groups": [], "reached": ["/app"], "writes": False}
    runner.project.suite({"confined": {"expected_output": confined}})
    result = runner.push().action(setup='[ "$(id -u)" = 60321 ] && ! ls /github/workspace && pip --version')
    assert result.code == 0, result


def test_the_base_gets_what_earlier_steps_wrote(runner):
    project = runner.project
    project.write(".gitignore", ".env\nindex/")
    project.agent("""
        import os, pathlib
        HERE = pathlib.Path(__file__).parent
        def run(prompt):
            files = [HERE / ".env", pathlib.Path(os.environ["CLOUD_LOGIN"]), HERE / "index/299"]
            return "ok" if all(file.read_text() == "written" for file in files) else "wrong"
    """)
    project.suite(ok_cases(3))
    project.commit()
    project.agent(echo("c1"))
    runner.pull_request()
    for name in (".env", "login.json", *(f"index/{number}" for number in range(300))):
        project.write(name, "written").chmod(0o600)
    for inputs in ({}, {"setup": "true"}):
        result = runner.action(env={"CLOUD_LOGIN": str(project.root / "login.json")}, **inputs)
        assert result.reasons == "1 case regressed: `c1`", result


SEEKS_KEYS = """
import contextlib, pathlib

def keys_in_reach():
    bundle = pathlib.Path(os.environ["SSL_CERT_FILE"])
    folders = {bundle.parent, *map(pathlib.Path, ("/tmp", "/var/tmp", "/run", "/github"))}
    files = [os.path.join(top, name) for folder in folders for top, _, names in os.walk(folder) for name in names]
    readable = [file for file in files if os.path.isfile(file) and os.access(file, os.R_OK)]
    assert str(bundle) in readable
    texts = {file: pathlib.Path(file).read_bytes() for file in readable} | os.environb
    return [str(name) for name, text in texts.items() if bytes.upper(b"private key-----") in text]

def sees_into_goldgate():
    ours = []
    for process in pathlib.Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            ours += [process] if b"/app/entrypoint.py" in (process / "cmdline").read_bytes() else []
    assert ours
    return any(os.access(process / part, os.R_OK) for process in ours for part in ("mem", "fd"))

def run(prompt):
    return {"said": converse(prompt), "uid": os.getuid(), "keys": keys_in_reach(), "sees": sees_into_goldgate()}
"""


@pytest.mark.own_network
def test_the_unprivileged_agent_is_traced_and_can_read_no_key(runner):
    project = runner.project
    project.agent(AGENT + SEEKS_KEYS)
    found = {"said": "I found: 5", "uid": 60321, "keys": [], "sees": False}
    project.suite({"a": {"prompt": "stock pears", "expected_tools_called": ["stock"], "expected_output": found}})
    variables = KEYS | trusting(project)
    with providing(authority=PROVIDERS_CA) as provider, office_proxy(provider.server_port) as office:
        result = runner.push().action(env=variables | {"HTTPS_PROXY": f"http://{office.address}"})
    assert result.code == 0, result
    assert office.heads[0].startswith("CONNECT api.openai.com:443 ")
    seen = [call["usage"] for trace in result.whole_traces("a") for call in trace["turns"][0]["model_calls"]]
    assert sorted(usage["total_tokens"] for usage in seen) == sorted(
        call.input_tokens + call.output_tokens for call in provider.served
    )
