"""What a worker is told: of the suite."""

import os
import re
import sys
from collections.abc import Mapping
from typing import Any

import msgspec

from eval_core.errors import CannotJudge, UsageError
from eval_core.log import log
from eval_core.model.suite import Suite
from eval_core.portable.layout import ProjectCopy
from eval_core.portable.wire import Briefing
from eval_core.project.environment import Environment
from eval_core.project.workspace_files import workspace_sources

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def validators_of(suite: Suite) -> list[str]:
    return sorted({checks.validator for case in suite.cases for checks in case.all_checks if checks.validator})


def secret_variables(suite: Suite) -> list[str]:
    """Those that hold secrets, whatever they are called."""
    headers = (suite.agent.http and suite.agent.http.headers) or {}
    judge = [suite.judge.api_key_env] if suite.judge else []
    return [*suite.redact, *judge, *(name for value in headers.values() for name in _VARIABLE.findall(value))]


def briefing_for(suite: Suite, environment: Environment, with_agent: bool) -> Briefing:
    agent = msgspec.to_builtins(suite.agent)
    if with_agent and (http := agent.get("http")):
        for key in {"url", "ready"} & http.keys():
            http[key] = _expand(http[key], environment.variables)
            if not re.match(r"https?://[^/\s:]|https?://\[", http[key]):
                raise UsageError(f"{suite.file}: `agent.http.{key}` must start with http:// or https:// and a host.")
        http["headers"] = {
            name: _expand(value, environment.variables) for name, value in http.get("headers", {}).items()
        }
    references = [suite.agent.python, suite.agent.tools, suite.agent.setup] if with_agent else []
    forbidden: list[Any] = [call for case in suite.cases for part in case.all_checks for call in part.forbidden_tools]
    workspace = workspace_sources(suite)
    return Briefing(
        agent=agent,
        root=os.fspath(suite.root),
        moved=environment.moved,
        workspace=workspace,
        project=_project_copy(suite, environment, workspace) if with_agent and suite.agent.command else None,
        modules=[reference.partition(":")[0] for reference in (*references, *validators_of(suite)) if reference],
        mocked=sorted({name for case in suite.cases for name in case.mock_tools or ()}),
        forbidden=sorted({getattr(call, "name", call) for call in forbidden}),
        startup_sec=suite.agent.startup_sec,
        # Elsewhere, system libraries do not survive a fork.
        spawns=suite.agent.isolation == "spawn" or sys.platform != "linux",
    )


def _project_copy(suite: Suite, environment: Environment, workspace: dict[str, str | None]) -> ProjectCopy | None:
    from eval_core.project.launchers import names_a_script, needs_project
    from eval_core.project.project_copy import copy_for, set_aside

    if needs_project(suite, workspace):
        log.info("The command runs in a copy of the project")
        return copy_for(suite, environment, workspace)
    log.info("The command runs in a directory that has only the `workspace`")
    return set_aside(copy_for(suite, environment, {}), workspace) if names_a_script(suite, workspace) else None


def _expand(text: str, variables: Mapping[str, str]) -> str:
    if unset := [name for name in _VARIABLE.findall(text) if not variables.get(name)]:
        raise CannotJudge(f"`agent.http` needs `{unset[0]}` in the environment", in_agent=True)
    return _VARIABLE.sub(lambda match: variables[match[1]].strip(), text)
