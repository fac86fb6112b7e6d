"""An upload through act's artifact server, which was written from GitHub's protocol by others: `make test-act`."""

import json
import sys
import zipfile
from pathlib import Path

import pytest

from tests.conftest import ROOT, echo, ok_cases
from tests.fake_github import TOKEN, FakeGitHub

pytestmark = pytest.mark.rig

WORKFLOW = f"""
    on: push
    jobs:
      gate:
        runs-on: ubuntu-latest
        steps:
          - uses: actions/checkout@v4
          - run: env INPUT_GITHUB-TOKEN={TOKEN} {sys.executable} -I {ROOT}/entrypoint.py
            id: gate
          - run: test "${{{{ steps.gate.outputs.verdict }}}}" = passed
"""


def test_an_uploaded_baseline_can_be_used(project, serve):
    project.agent(echo())
    project.suite(ok_cases(3))
    project.write(".github/workflows/goldgate.yml", WORKFLOW)
    project.write("event.json", json.dumps({"ref": "refs/heads/main", "repository": {"default_branch": "main"}}))
    project.commit()
    home, github = project.temp, FakeGitHub(project.root, serve)
    (home / "artifacts/42").mkdir(parents=True)
    clean = f"env -i PATH=/usr/bin:/bin HOME={home} ACT_DISABLE_VERSION_CHECK=1 DOCKER_HOST=unix://{home}/none.sock"
    act = f"""{Path(sys.executable).with_name("act")} push -e event.json
        -P ubuntu-latest=-self-hosted -s GITHUB_TOKEN=dummy
        --env GITHUB_API_URL={github.url} --env GITHUB_RUN_ID=42 --env GITHUB_REPOSITORY=o/r
        --action-offline-mode --no-cache-server --container-daemon-socket -
        --artifact-server-path {home}/artifacts --artifact-server-addr 127.0.0.1 --artifact-server-port 34567"""
    # act opens a socket to a public address as it starts, so it runs only where loopback is the one interface.
    assert [line.split(":")[0].strip() for line in Path("/proc/net/dev").read_text().splitlines()[2:]] == ["lo"]
    done = project.execute([*clean.split(), *act.split()])
    assert done.returncode == 0, done.stdout + done.stderr
    with zipfile.ZipFile(home / "artifacts/42/goldgate-baseline-goldgate/goldgate-baseline-goldgate.zip") as archive:
        archive.extract("report.json", project.root / "base")
    assert project.check().code == 0
