"""Starts the action as GitHub's runner would, for each kind of event."""

import json
import re

import cmarkgfm
import yaml
from cmarkgfm.cmark import Options

from tests.conftest import ENTRYPOINT, GOLDGATE, ROOT, Result
from tests.fake_github import ALL_PERMISSIONS, REPOSITORY_ID, TOKEN, FakeGitHub, runtime_token

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
RUNS = "https://github.example/o/r/actions/runs"


def as_github_shows(markdown):
    return cmarkgfm.github_flavored_markdown_to_html(markdown, options=Options.CMARK_OPT_UNSAFE)


def links_in(markdown):
    return re.findall(r'<a href="([^"]*)"', as_github_shows(markdown))


class Runner:
    def __init__(self, project, serve):
        self.project = project
        self.github = FakeGitHub(project.root, serve)
        self.files = project.root.parent / "runner"
        self.files.mkdir()
        self.pushed = "0" * 40
        self.command = ENTRYPOINT

    def start(self, event, ref, payload=None, head_branch=None, **origin):
        """Begins a workflow run on what is checked out."""
        sha = self.project.git("rev-parse", "HEAD")
        self.run = self.github.add_run(event, head_branch or ref.split("/", 2)[2], sha, **origin)
        (self.files / "event.json").write_text(json.dumps({"repository": {"default_branch": "main"}} | (payload or {})))
        self.variables = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self.github.url,
            "GITHUB_SERVER_URL": "https://github.example",
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_WORKSPACE": str(self.project.root),
            "GITHUB_WORKFLOW_REF": f"o/r/{self.run['path']}@{ref}",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(self.files / "event.json"),
            "GITHUB_OUTPUT": str(self.files / "output"),
            "GITHUB_STEP_SUMMARY": str(self.files / "summary"),
            "GITHUB_REF": ref,
            "GITHUB_SHA": sha,
            "GITHUB_RUN_ID": str(self.run["id"]),
            "GITHUB_RUN_ATTEMPT": "1",
        }
        return self

    def push(self, event="push", **origin):
        before, self.pushed = self.pushed, self.project.commit()
        self.github.permissions = set(ALL_PERMISSIONS)
        ref = f"refs/heads/{self.project.git('branch', '--show-current')}"
        return self.start(event, ref, {"before": before}, **origin)

    def pull_request(self, base="main", fork=False, event="pull_request", head="change"):
        """Commits the working tree to a branch, and checks out its test merge."""
        self.project.git("checkout", "-q", "-B", head)
        sha = self.project.commit()
        self.project.git("checkout", "-q", "--detach", base)
        self.project.git("merge", "-q", "--no-ff", "-m", "test merge", head)
        owner = "stranger" if fork else "o"
        pull = {"number": 7, "base": {"ref": base, "sha": "lagging"}}
        pull["head"] = {"sha": sha, "label": f"{owner}:{head}", "repo": {"full_name": f"{owner}/r"}}
        self.github.pulls[7] = pull
        self.github.permissions = {name for name in ALL_PERMISSIONS if not (fork and "write" in name)}
        self.start(event, "refs/pull/7/merge", {"pull_request": pull}, head, head_repository_id=REPOSITORY_ID + fork)
        self.run["head_sha"] = sha
        return self

    def action(self, env=None, **inputs):
        given = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()} | {"github-token": TOKEN}
        given |= {name.replace("_", "-"): value for name, value in inputs.items()}
        assert given.keys() == ACTION["inputs"].keys()
        variables = {f"INPUT_{name.upper()}": value for name, value in given.items()}
        variables["ACTIONS_RESULTS_URL"] = f"{self.github.url}/some/path/"
        variables["ACTIONS_RUNTIME_TOKEN"] = runtime_token(self.run["id"], next(self.github.ids))
        return self.step(self.command, variables | (env or {}))

    def run_step(self, *arguments, env=None):
        return self.step([*GOLDGATE, "run", *arguments], env or {})

    def step(self, command, variables):
        for name in ("output", "summary"):
            (self.files / name).write_text("")
        self.github.requests.clear()
        result = Result(self.execute(command, self.variables | variables), self.project.root / "goldgate-out")
        result.summary = (self.files / "summary").read_text()
        result.outputs = dict(line.split("=", 1) for line in (self.files / "output").read_text().splitlines())
        assert "signedUrlSecret" not in result.output + result.summary
        return result

    def execute(self, command, variables):
        return self.project.execute(command, variables)

    @property
    def comment(self):
        (comment,) = self.github.comments
        return comment["body"]
