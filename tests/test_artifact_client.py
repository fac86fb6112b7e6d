"""Our uploads beside those of GitHub's own client, both to the loopback GitHub: `make test-artifacts`."""

import json
import os
from pathlib import Path

import pytest

from eval_core.github.artifacts import Uploader
from tests.fake_github import FakeGitHub, days_kept, runtime_token

pytestmark = pytest.mark.rig

UPLOAD = """
const [library, name, days, skipArchive] = JSON.parse(process.argv[1]);
const { default: client } = await import(library);
await client.uploadArtifact(name, ["page.html"], ".", { retentionDays: days, skipArchive });
"""


class Listening(FakeGitHub):
    """`heard` has each request's kind and fields. Only the values that two zips of one file share are kept."""

    def results_service(self, request, method, body):
        self.heard.append((method, {key: type(v) if key in self.varying else v for key, v in body.items()}))
        return super().results_service(request, method, body)

    def respond_as_storage(self, request):
        kind = "blocklist" if "comp=blocklist" in request.path else "block"
        self.heard.append((request.command, kind, request.headers["x-ms-blob-content-type"]))
        return super().respond_as_storage(request)


@pytest.mark.parametrize(("days", "kept"), [(None, None), (7, 7), (14, 10)])
@pytest.mark.parametrize("is_unzipped", [False, True])
def test_both_send_the_same_requests(project, serve, is_unzipped, days, kept):
    page = project.write("page.html", "<p>A report</p>")
    name = page.name if is_unzipped else "reports"
    github = Listening(project.root, serve)
    github.varying = {"expires_at"} if is_unzipped else {"expires_at", "size", "hash"}
    token = runtime_token(github.add_run("push", "main", "0" * 40)["id"], 1)
    variables = {"ACTIONS_RESULTS_URL": github.url, "ACTIONS_RUNTIME_TOKEN": token, "GITHUB_RETENTION_DAYS": "10"}

    theirs = github.heard = []
    library = Path(os.environ["ARTIFACT_CLIENT"], "node_modules/@actions/artifact/lib/artifact.js").as_uri()
    arguments = json.dumps([library, name, days, is_unzipped])
    done = project.execute(["node", "--input-type=module", "-e", UPLOAD, arguments], variables)
    assert done.returncode == 0, done.stdout + done.stderr
    assert days_kept([github.artifacts.pop()]) == [kept]

    ours = github.heard = []
    uploader = Uploader(variables, is_rerun=False)
    if is_unzipped:
        uploader.upload_unzipped(name, page.read_bytes(), "text/html", days)
    else:
        uploader.upload(name, [page], days)
    assert (len(ours), ours, days_kept(github.artifacts)) == (4, theirs, [kept])
