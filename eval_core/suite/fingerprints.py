"""Digests that tell whether part of a suite has changed. They are stored, so what goes into one must stay the same."""

import hashlib
from collections.abc import Mapping
from typing import Any

import msgspec

from eval_core.model.case import Case
from eval_core.model.suite import Judge, Suite

# Keys at their defaults add nothing to a digest, so new ones may be added.
_LABELS = ("name", "description", "capability", "tags", "severity", "trials", "skip", "quarantine", "triage")
_encode = msgspec.json.Encoder(order="sorted").encode


def digest(value: object) -> str:
    return hashlib.sha256(_encode(value)).hexdigest()[:20]


def case_fingerprint(case: Case, validator_digests: Mapping[str, str]) -> str:
    """Changes with anything that decides whether a trial passes."""
    content = msgspec.to_builtins(case)
    for label in _LABELS:
        content.pop(label, None)
    return digest(
        [content, [validator_digests.get(checks.validator) for checks in case.all_checks if checks.validator]]
    )


def harness_fingerprint(suite: Suite) -> str:
    return digest([msgspec.structs.replace(suite.agent, interpreter=None), suite.workspace, suite.judge])


def agent_fingerprint(suite: Suite) -> str:
    """Of the settings that bear on what a trial does."""
    agent = suite.agent
    return digest([agent.python, agent.command, agent.http, agent.tools, agent.setup])


def validator_question(reference: str, source_digest: str, expected: Any) -> str:
    return digest([reference, source_digest, expected])


def judge_question(judge: Judge, rubric: str) -> str:
    return digest([judge.model, judge.base_url, rubric])
