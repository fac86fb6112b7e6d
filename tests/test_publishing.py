"""What a reviewer finds on GitHub: one comment, and the page one click from it."""

import itertools
import re
import zipfile
from io import BytesIO

import pytest

from eval_core.github import comment, releases
from eval_core.github.client import Client, GitHubError
from eval_core.github.event import read_event
from tests.conftest import echo, ok_cases
from tests.fake_github import BOT, TOKEN, days_kept
from tests.fake_runner import RUNS, Runner, as_github_shows, links_in

pytestmark = pytest.mark.warm

APP = "release-helper[bot]"
MARKUP = "| <img src=x> [click](https://elsewhere.example) <!-- </details>"


@pytest.fixture
def runner(project, serve):
    project.agent(echo())
    project.suite(ok_cases(3))
    return Runner(project, serve).push()


def client_of(runner):
    return Client(f"{runner.github.url}/repos/o/r", TOKEN)


def test_the_comment_leads_to_the_page_itself_or_else_to_the_zip(runner):
    def linked(result):
        assert links_in(runner.comment) == links_in(result.summary) == [result.outputs["report-url"]]
        number = result.outputs["report-url"].removeprefix(f"{RUNS}/{runner.run['id']}/artifacts/")
        (artifact,) = [artifact for artifact in github.artifacts if artifact["id"] == int(number)]
        return artifact, github.blobs[number]

    github = runner.github
    runner.action()
    runner.project.agent(echo("c1").replace('"wrong"', repr(MARKUP)))
    result = runner.pull_request().action()
    page, data = linked(result)
    assert (page["name"], page["created"]["mime_type"]) == ("goldgate-page-goldgate.html", "text/html")
    assert data == (result.out / "report.html").read_bytes()
    assert result.outputs["archive-url"].endswith(f"/{github.named('report')[-1]['id']}")
    assert days_kept(github.artifacts[-2:]) == [14, 14]

    marker, shown = as_github_shows(runner.comment).split("\n", 1)
    assert re.fullmatch("<!--[^>]*-->", marker)
    assert re.search(r"<strong>[^<]*Blocked.*<code>c1</code>", shown)
    assert "&lt;img src=x&gt;" in shown
    assert not re.search("<img|<!--", shown)
    assert shown.count("<details") == shown.count("</details>")
    assert not re.search(r"\*\*|`|\|", re.sub("<code.*?</code>", "", shown, flags=re.DOTALL))

    again, _ = linked(runner.action(env={"GITHUB_RUN_ATTEMPT": "2", "GITHUB_RETENTION_DAYS": "3"}))
    assert (again["name"], days_kept([again]), page in github.artifacts) == (page["name"], [3], False)

    github.artifact_versions = (4,)
    result = runner.pull_request().action()
    assert "report.html" in zipfile.ZipFile(BytesIO(linked(result)[1])).namelist()
    assert (result.code, "::warning" in result.stdout) == (1, False)


@pytest.mark.parametrize(
    ("login", "graphql_works"), [(APP, True), (BOT, True), (BOT, False), ("a-person", True), ("a-person", False)]
)
def test_each_kind_of_token_keeps_its_own_comment_and_no_other(runner, login, graphql_works):
    github, event = runner.github, read_event(runner.pull_request().variables)
    github.login = login
    github.permissions |= {"a person's token"} if login == "a-person" else set()
    github.faults["graphql"] = iter([(502, "")]) if graphql_works else itertools.repeat((200, {"errors": ["down"]}))
    planted = "<!-- goldgate key run 999 -->\nplanted"
    others = {APP, BOT, "a-person", "release-helper", "another[bot]"} - {login}
    for author in others:
        github.add_comment(planted, author)
    for run_id in (1, 2, 3):
        assert comment.upsert(client_of(runner), event, event.pull_request, "key", run_id, "ours")
    assert sorted((c["user"]["login"], c["body"]) for c in github.comments) == sorted(
        [*((author, planted) for author in others), (login, "<!-- goldgate key run 3 -->\nours")]
    )


def test_a_draft_release_that_is_slow_to_appear(runner, monkeypatch):
    monkeypatch.setattr(releases, "DRAFT_WAIT_SECONDS", [0] * len(releases.DRAFT_WAIT_SECONDS))
    runner.github.add_release("v1")
    runner.github.faults["GET releases$"] = itertools.repeat((200, []), 4)
    releases.attach(client_of(runner), "v1", "report.json", b"{}")
    assert [asset["name"] for asset in runner.github.releases[0]["assets"]] == ["report.json"]
    with pytest.raises(GitHubError, match="no release for v2 appeared"):
        releases.attach(client_of(runner), "v2", "report.json", b"{}")


def test_attaching_a_report_that_has_expired(runner):
    runner.project.commit()
    runner.start("push", "refs/tags/v1")
    runner.github.add_artifact("goldgate-report-goldgate", runner.run, b"", expired=True)
    result = runner.action(mode="attach")
    assert (result.code, "If it has expired" in result.summary) == (2, True), result
