"""Digests that tell whether part of a suite has changed. They are stored, so what goes into one must stay the same."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from eval_core.model.case import Case
from eval_core.model.definition import DIGEST_PREFIX, normalised
from eval_core.model.suite import Judge, Suite
from eval_core.portable.validator_facts import ValidatorFacts

Redact = Callable[[str], str]

# Keys at their defaults add nothing to a digest, so new ones may be added.
_LABELS = {"name", "description", "capability", "tags", "severity", "trials", "skip", "quarantine", "triage", "replay"}
_LABELS |= {"strict", "metadata"}
_LATER_AGENT_KEYS = ("stream", "env_file", "directory")
_SHORT_BYTES = 400
_encode = msgspec.json.Encoder(order="sorted").encode


def digest(value: object) -> str:
    return hashlib.sha256(_encode(value)).hexdigest()[:20]


def define_case(case: Case, validators: Mapping[str, ValidatorFacts], redact: Redact) -> tuple[str, str]:
    """Its fingerprint, which changes with anything that decides whether a trial passes, and its definition."""
    content = _content(case)
    code = [found.digest for found in _facts(case, validators)] if validators else []
    encoded = _encode(content)
    fingerprint = hashlib.sha256(b"[%s,%s]" % (encoded, _encode(code))).hexdigest()[:20]
    if code or len(encoded) > _SHORT_BYTES or redact(text := encoded.decode()) != text:
        code_key = {"the validator's code": DIGEST_PREFIX + digest(code)} if code else {}
        return fingerprint, _definition(msgspec.json.decode(encoded) | code_key, redact)
    return fingerprint, text


def first_fingerprint(case: Case, validators: Mapping[str, ValidatorFacts]) -> str | None:
    """As the first version took it, for a case whose fingerprint has changed since: one with a validator."""
    facts = _facts(case, validators)
    return digest([_content(case), [found.first_digest for found in facts]]) if facts else None


def define_settings(suite: Suite, redact: Redact) -> str:
    keys = {f"agent.{key}": value for key, value in msgspec.to_builtins(suite.agent).items() if key != "interpreter"}
    keys |= {f"judge.{key}": value for key, value in msgspec.to_builtins(suite.judge or {}).items()}
    keys |= {"workspace": suite.workspace} if suite.workspace else {}
    # Its headers may hold a key that no variable does.
    keys |= {"agent.http": DIGEST_PREFIX + digest(suite.agent.http)} if suite.agent.http else {}
    return _definition(keys, redact)


def _content(case: Case) -> dict[str, Any]:
    content: dict[str, Any] = msgspec.to_builtins(case)
    for label in content.keys() & _LABELS:
        del content[label]
    return content


def _facts(case: Case, validators: Mapping[str, ValidatorFacts]) -> list[ValidatorFacts]:
    return [validators[checks.validator] for checks in case.all_checks if checks.validator]


def _definition(keys: dict[str, Any], redact: Redact) -> str:
    def kept(value: Any) -> Any:
        text = _encode(value).decode()
        return value if len(text) <= _SHORT_BYTES and redact(text) == text else DIGEST_PREFIX + digest(value)

    return _encode({key: kept(value) for key, value in normalised(keys).items()}).decode()


def harness_fingerprint(suite: Suite) -> str:
    return digest([msgspec.structs.replace(suite.agent, interpreter=None), suite.workspace, suite.judge])


def agent_fingerprint(suite: Suite) -> str:
    """Of the settings that bear on what a trial does."""
    agent = suite.agent
    later = {key: value for key in _LATER_AGENT_KEYS if (value := getattr(agent, key))}
    return digest([agent.python, agent.command, agent.http, agent.tools, agent.setup, *([later] if later else [])])


def validator_question(reference: str, source_digest: str, expected: Any) -> str:
    return digest([reference, source_digest, expected])


def judge_question(judge: Judge, rubric: str) -> str:
    return digest([judge.model, judge.base_url, rubric])
