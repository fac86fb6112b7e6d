"""The action's inputs, and all that follows from them and the event."""

import hashlib
import os
import re
from collections.abc import Mapping
from typing import Literal

import msgspec
from msgspec import Struct

from eval_core.errors import UsageError
from eval_core.github.client import Client
from eval_core.github.event import TRUSTED_EVENTS, Event, read_event
from eval_core.model.run import Mode, Shard
from eval_core.project import git

_OURS = re.compile(r"INPUT_.*|ACTIONS_.*|GH_TOKEN|GITHUB_(TOKEN|ENV|PATH|OUTPUT|STATE|STEP_SUMMARY|EVENT_PATH)")


class Inputs(Struct, frozen=True, rename="kebab"):
    """As action.yml describes them."""

    suite: str = "goldgate.yaml"
    github_token: str = ""
    mode: Literal["auto", "check", "record", "release", "merge", "attach"] = "auto"
    python_version: str = ""
    setup: str = ""
    tags: str = ""
    live: bool = False
    shard: str = ""
    report: str = ""
    name: str = ""
    baseline_workflow: str = ""
    comment: bool = True
    badge_branch: str = ""
    out: str = "goldgate-out"


def read_inputs(variables: Mapping[str, str]) -> Inputs:
    given = {name: variables.get(f"INPUT_{name.upper()}", "").strip() for name in Inputs.__struct_encode_fields__}
    try:
        return msgspec.convert({name: value for name, value in given.items() if value}, Inputs, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"An input of the action is wrong: {error}. See its action.yml.") from None


class Context:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.event: Event = read_event(os.environ)
        self.client = Client(f"{self.event.api_url}/repos/{self.event.repository}", inputs.github_token)
        self.commit = git.head_commit(self.event.workspace) or self.event.sha
        self.suite_path = self.inside_workspace(inputs.suite)
        self.key = _key(inputs.name or self.suite_path)

    def inside_workspace(self, path: str) -> str:
        """Relative to it, which is how the host knows the file too."""
        resolved = (self.event.workspace / path).resolve()
        if not resolved.is_relative_to(self.event.workspace):
            raise UsageError(f"{path}: this is outside the workspace. Give a path within the checkout.")
        return str(resolved.relative_to(self.event.workspace))

    def artifact_name(self, kind: str, suite_path: str | None = None) -> str:
        return f"goldgate-{kind}-{_key(self.inputs.name or suite_path or self.suite_path)}"

    def recordings_name(self, shard: Shard | None, suite_path: str | None = None) -> str:
        return self.artifact_name(f"recordings{shard.index}of{shard.count}" if shard else "recordings", suite_path)

    @property
    def asset_name(self) -> str:
        return f"{self.artifact_name('report')}.json"

    @property
    def is_trusted_branch_run(self) -> bool:
        """Whether what is checked out is the branch commit that GitHub will credit our artifacts to."""
        return self.event.name in TRUSTED_EVENTS and self.event.branch is not None and self.commit == self.event.sha

    def may_leave_baseline(self, mode: Mode) -> bool:
        return mode == "record" and self.is_trusted_branch_run

    def agent_variables(self) -> dict[str, str]:
        token = self.inputs.github_token
        return {k: v for k, v in os.environ.items() if not _OURS.fullmatch(k) and not (token and token in v)}

    def refuse_unsafe_event(self) -> None:
        pull = self.event.pull_request
        if self.event.name == "workflow_run" and self.commit != self.event.sha:
            origin = self.event.payload["workflow_run"].get("head_repository") or {}
            if origin.get("full_name") != self.event.repository:
                raise UsageError("goldgate refuses to run a fork's code under workflow_run, which holds your secrets.")
        if self.event.name == "pull_request_target" and pull and (pull.is_fork or self.commit == self.event.sha):
            raise UsageError(
                "goldgate refuses to run under pull_request_target: it would hand your secrets to a fork's code, "
                "or test the base in place of the change. Use pull_request, and workflow_run to comment on forks."
            )


def context_of_run_step(suite: str) -> Context:
    """For the command, which has variables in place of the action's inputs."""
    inputs = Inputs(
        suite=suite,
        github_token=os.environ["GITHUB_TOKEN"],
        name=os.environ.get("GOLDGATE_NAME", ""),
        baseline_workflow=os.environ.get("GOLDGATE_BASELINE_WORKFLOW", ""),
    )
    context = Context(inputs)
    context.refuse_unsafe_event()
    return context


def _key(name: str) -> str:
    """Tells suites apart in artifact names, badge files and the comment's marker."""
    stem = name.removesuffix(".yaml")
    slug = re.sub(r"[^A-Za-z0-9_.]+", "-", stem).strip("-.")[:80]
    return slug if slug == stem else f"{slug}-{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("-")
